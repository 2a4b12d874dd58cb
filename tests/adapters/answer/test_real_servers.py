"""`make endpoint` installs the servers that these tests start, and converts the model for them."""

import os
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

import interplay as ip
from interplay.core.subsets import all_masks

FOLDER = Path(os.environ.get("INTERPLAY_LLAMA", ""))
pytestmark = pytest.mark.skipif("INTERPLAY_LLAMA" not in os.environ, reason="`make endpoint` runs these")

CHAT = [
    {"role": "system", "content": "Be brief."},
    {
        "role": "user",
        "content": [ip.Part("wiki", "The mill is in Lyon."), ip.Part("sky", "It rains."), "Which city is the mill in?"],
    },
]
MASKS = all_masks(2)
ROPE_BASE = "100000"  # The converter misses it in a configuration of Transformers 5.


@contextmanager
def serving(program, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    place = ["--model", FOLDER / "model.gguf", "--host", "127.0.0.1", "--port", str(port)]
    with subprocess.Popen([FOLDER / "bin" / program, *arguments, *place], stderr=subprocess.DEVNULL) as server:
        try:
            while not is_listening(port):
                assert server.poll() is None, "The server has ended."
                time.sleep(0.1)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            server.kill()


def is_listening(port):
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", port)) == 0


def test_llama_cpp_python_scores_as_the_local_model_does():
    options = "--n_threads 1 --n_threads_batch 1 --n_ctx 128 --logits_all true --interrupt_requests false"
    with serving("python", "-m", "llama_cpp.server", *options.split(), "--rope_freq_base", ROPE_BASE) as url:
        endpoint = ip.Endpoint(url, "smollm2", tokenizer=FOLDER / "model", route="scores", concurrency=2)
        for text in None, "In Lyon, 里昂. Voilà!":
            local = ip.answer(FOLDER / "model", CHAT, text=text, max_tokens=8, precision="float32")
            served = ip.answer(endpoint, CHAT, text=text, max_tokens=8)
            assert served.text == local.text
            for span in (0, len(local.text)), "Lyon":
                scores = served.span(span)(MASKS), local.span(span)(MASKS)
                np.testing.assert_allclose(*scores, atol=0.05)


def test_llama_cpp_does_not_echo_and_is_asked_for_replies():
    options = f"--threads 1 --ctx-size 512 --api-key local-secret --rope-freq-base {ROPE_BASE}"
    with serving("llama-server", *options.split()) as url:
        ip.answer(ip.Endpoint(url, "smollm2", api_key="local-secret", retries=10), CHAT, max_tokens=1)  # 503 at first
        endpoint = ip.Endpoint(url, "smollm2", api_key="local-secret", tokenizer=FOLDER / "model", retries=0)
        with pytest.warns(UserWarning, match="replies are used"):
            game = ip.answer(endpoint, CHAT, max_tokens=12)
        result = ip.explain(game.span("Lyon"))
        assert result.facts.route == "from the server's replies"
        assert list(map(str, result.citation.sources)) == ["wiki"]
        assert endpoint.input_tokens > endpoint.output_tokens > 0
        with pytest.raises(ip.EndpointError, match="refuses the key"):
            ip.answer(ip.Endpoint(url, "smollm2", api_key="another-secret"), CHAT)
