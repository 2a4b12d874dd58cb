import _thread
import logging
import pickle
import threading
import time
import traceback
from collections import Counter
from contextlib import ExitStack

import numpy as np
import pytest

import interplay as ip
from interplay.core.subsets import all_masks
from tests.fake_server import FakeServer, Response, chat_response

KEY = "sk-0123/secret+key"
CHAT = [ip.Part("wiki", "Ada did."), ip.Part("news", "Ada, we hear."), ip.Part("a", "A."), ip.Part("b", "B."), "Who?"]
MASKS = all_masks(4)
TRUTH = MASKS[:, :2].any(1).astype(float).tolist()


def replying(request, number=0):
    prompt = request.body["messages"][-1]["content"]
    return chat_response("Ada built it." if "Ada" in prompt else "Nobody knows.", n_read=len(prompt))


@pytest.fixture
def serve():
    with ExitStack() as stack:
        yield lambda respond=replying: stack.enter_context(FakeServer(respond))


def n_asked_twice(server):
    return sum(count - 1 for count in Counter(str(request.body) for request in server.received).values())


def test_replies_give_the_planted_sources_and_the_cost_is_known_first(serve, capsys):
    server = serve()
    endpoint = ip.Endpoint(server.url, "fake", options={"seed": 3})
    game = ip.answer(endpoint, CHAT)
    cost = ip.estimate(game)
    assert len(server.received) == 1
    result = ip.explain(game)
    assert list(map(str, result.citation.sources)) == ["either of wiki, news"]
    assert result.facts.route == "from the server's replies"
    assert endpoint.n_calls == len(server.received) <= cost.calls
    assert endpoint.input_tokens == sum(len(each.body["messages"][0]["content"]) for each in server.received)
    assert 0.5 < cost.tokens / (endpoint.input_tokens + endpoint.output_tokens) < 2
    assert "Sending 15 requests of about" in capsys.readouterr().err
    assert server.received[0].body.items() >= {"model": "fake", "temperature": 0, "seed": 3}.items()
    n_calls = endpoint.n_calls
    ip.explain_each(game)
    ip.explain(game.span("Ada", against="Nobody"))
    assert endpoint.n_calls == n_calls


def test_the_window_stays_full_behind_a_slow_request(serve):
    all_arrived = threading.Event()
    waits = []

    def respond(request, number):
        if number == 1:
            waits.append(all_arrived.wait(20))
        if number == 15:
            all_arrived.set()
        return replying(request)

    server = serve(respond)
    assert ip.answer(ip.Endpoint(server.url, "fake", concurrency=2), CHAT)(MASKS).tolist() == TRUTH
    assert waits == [True]
    assert server.most_open == 2


def test_noise_is_measured_by_requests_of_its_own_which_are_cached_too(serve, tmp_path):
    server = serve(lambda request, number: chat_response(f"{np.random.default_rng(number).normal():.3f}"))

    def explain():
        return ip.explain(ip.answer(ip.Endpoint(server.url, "fake", cache=tmp_path / "cache.db"), CHAT, score=float))

    first = explain()
    n_requests = len(server.received)
    assert 0.3 < first.score_noise < 2
    assert explain() == first
    assert len(server.received) == n_requests


def test_a_rate_limit_is_waited_out(serve):
    limit = Response({"error": "slow down"}, 429, (("retry-after", "0.01"),))
    server = serve(lambda request, number: limit if number in (0, 3, 4) else replying(request))
    endpoint = ip.Endpoint(server.url, "fake")
    assert ip.answer(endpoint, CHAT)(MASKS).tolist() == TRUTH
    assert (endpoint.n_calls, len(server.received)) == (16, 19)
    server.respond = lambda request, number: limit
    with pytest.raises(ip.EndpointError, match=r"429.*concurrency=") as caught:
        ip.answer(ip.Endpoint(server.url, "fake", retries=1), CHAT)
    assert (caught.value.status, len(server.received)) == (429, 21)


def test_a_time_out_is_retried_and_then_reported(serve):
    over = threading.Event()

    def respond(request, number):
        if number < 2:
            over.wait(20)
        return replying(request)

    server = serve(respond)
    with pytest.raises(ip.EndpointError, match="timeout="):
        ip.answer(ip.Endpoint(server.url, "fake", timeout=0.5, retries=0), CHAT)
    assert ip.answer(ip.Endpoint(server.url, "fake", timeout=0.5), CHAT).text == "Ada built it."
    over.set()


@pytest.mark.parametrize("fault", ["failure", "Ctrl-C"])
@pytest.mark.parametrize("kept_in", ["memory", "cache=", "cached"])
def test_no_request_is_paid_twice_after_a_stop_halfway(serve, tmp_path, fault, kept_in):
    def respond(request, number):
        if number == 6 and fault == "failure":
            return Response({"error": "broken"}, 500)
        if number == 6:
            _thread.interrupt_main()
        time.sleep(0.15 if number >= 6 and not has_stopped else 0)
        return replying(request)

    def new_game():
        cache = tmp_path / "cache.db"
        endpoint = ip.Endpoint(
            server.url, "fake", concurrency=3, retries=0, cache=cache if kept_in == "cache=" else None
        )
        game = ip.answer(endpoint, CHAT)
        return game.cached(cache) if kept_in == "cached" else game

    has_stopped = False
    server = serve(respond)
    game = new_game()
    with pytest.raises(ip.EndpointError if fault == "failure" else KeyboardInterrupt):
        game(MASKS)
    has_stopped = True
    assert len(server.received) < 16
    assert (game if kept_in == "memory" else new_game())(MASKS).tolist() == TRUTH
    # `cached` comes too late for the request that makes the game.
    assert n_asked_twice(server) == (fault == "failure") + (kept_in == "cached")


def test_a_cache_tells_models_options_and_keys_apart(serve, tmp_path):
    server = serve()

    def n_requests(name="fake", key=None, **options):
        endpoint = ip.Endpoint(server.url, name, options=options)
        ip.answer(endpoint, CHAT).span("Ada").cached(tmp_path / "cache.db", key)(MASKS)
        return endpoint.n_calls

    assert [n_requests(), n_requests(), n_requests("other"), n_requests(seed=1)] == [16, 1, 16, 16]
    assert [n_requests(key="2"), n_requests(key="2")] == [16, 1]


def test_a_run_folder_needs_no_key(serve, tmp_path):
    endpoint = ip.Endpoint(serve().url, "fake", api_key=KEY)
    games = ip.answer_many(endpoint, [CHAT, CHAT[1:]])
    assert ip.estimate(games).tokens > 0
    assert len(ip.explain_many(games, out=tmp_path)) == 2
    assert not [file for file in tmp_path.rglob("*.*") if b"secret" in file.read_bytes()]
    with pytest.raises(ValueError, match="model"):
        ip.explain_many(ip.answer_many(ip.Endpoint(endpoint.base_url, "other"), [CHAT, CHAT[1:]]), out=tmp_path)


def test_a_batch_past_the_cap_is_refused_whole(serve):
    server = serve()
    endpoint = ip.Endpoint(server.url, "fake", max_calls=15)
    game = ip.answer(endpoint, CHAT)
    with pytest.raises(ip.EndpointError, match="15 more requests, and 14 of max_calls=15"):
        game(MASKS)
    assert len(server.received) == 1
    endpoint.max_calls = 16
    assert game(MASKS).tolist() == TRUTH


def test_fields_that_a_reasoning_model_refuses_are_left_out(serve):
    def respond(request, number):
        if "max_tokens" in request.body:
            return Response({"error": {"message": "Unsupported parameter. Use 'max_completion_tokens'."}}, 400)
        if "temperature" in request.body:
            return Response({"error": {"message": "Unsupported value: 'temperature' does not support 0."}}, 400)
        return replying(request)

    server = serve(respond)
    assert ip.answer(ip.Endpoint(server.url, "fake"), CHAT, max_tokens=9)(MASKS).tolist() == TRUTH
    assert (len(server.received), server.received[-1].body["max_completion_tokens"]) == (18, 9)
    with pytest.raises(ip.EndpointError, match="temperature"):
        ip.answer(ip.Endpoint(server.url, "fake", options={"temperature": 0.5}), CHAT)


def test_a_call_of_a_tool_is_a_reply(serve):
    call = {"function": {"name": "search", "arguments": '{"for": "Ada"}'}}
    server = serve(lambda request, number: chat_response(None, tool_calls=[call]))
    tools = [{"type": "function", "function": {"name": "search"}}]
    assert ip.answer(ip.Endpoint(server.url, "fake"), CHAT, tools=tools).text == 'search({"for": "Ada"})'
    assert server.received[0].body["tools"] == tools


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("<html>", "no completion"),
        ({"choices": []}, "no completion"),
        ({"choices": [{}]}, "no message"),
        ({"choices": [{"message": {"content": ""}, "finish_reason": "length"}]}, "Raise max_tokens="),
    ],
)
def test_an_answer_without_a_reply_is_refused(serve, body, problem):
    with pytest.raises(ip.EndpointError, match=problem):
        ip.answer(ip.Endpoint(serve(lambda request, number: Response(body)).url, "fake"), CHAT)


def test_the_key_is_in_no_result_cache_log_or_pickle(serve, tmp_path, caplog):
    caplog.set_level(logging.DEBUG)
    server = serve(lambda request, number: chat_response(f"You sent {request.headers['authorization']}."))
    endpoint = ip.Endpoint(server.url, "fake", api_key=KEY, cache=tmp_path / "cache.db")
    game = ip.answer(endpoint, CHAT)
    ip.explain(game).save(tmp_path / "result.json")
    assert server.received[0].headers["authorization"] == f"Bearer {KEY}"
    assert game.text == "You sent Bearer [key]."
    assert not [file for file in tmp_path.iterdir() if b"secret" in file.read_bytes()]
    assert "secret" not in f"{caplog.text} {endpoint} {vars(endpoint)}"
    with pytest.raises(TypeError, match="cannot be pickled"):
        pickle.dumps(game)


@pytest.mark.parametrize("status", [200, 400, 401, 500])
def test_the_key_is_in_no_error(serve, status):
    said = f"{KEY} {KEY.replace('/', '%2F').replace('+', '%2B')} " + KEY.replace("/", "\\/")
    server = serve(lambda request, number: Response(said, status))
    endpoint = ip.Endpoint(server.url, "fake", api_key=KEY, retries=0)
    with pytest.raises(ip.EndpointError) as caught:
        ip.answer(endpoint, CHAT)
    assert caught.value.__cause__ is None
    assert "openai" not in type(caught.value.__context__).__module__
    frames = traceback.StackSummary.extract(traceback.walk_tb(caught.tb.tb_next), capture_locals=True)
    assert "secret" not in f"{caught.value} {frames.format()}"


def test_nothing_goes_to_another_address_and_no_credentials_come_from_the_environment(serve, monkeypatch):
    other = serve()
    server = serve(lambda request, number: Response("", 307, (("location", other.url + "/chat/completions"),)))
    for name in "API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID":
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: ambient\nAuthorization: ambient")
    for name in "OPENAI_BASE_URL", "http_proxy", "all_proxy":
        monkeypatch.setenv(name, other.url)
    monkeypatch.setenv("no_proxy", "")
    for key in None, KEY:
        with pytest.raises(ip.EndpointError, match="redirects"):
            ip.answer(ip.Endpoint(server.url, "fake", api_key=key), CHAT)
    assert not other.received
    assert [request.headers.get("authorization") for request in server.received] == [None, f"Bearer {KEY}"]
    assert "ambient" not in str(server.received)


@pytest.mark.parametrize(
    ("address", "options", "problem"),
    [
        ("http://me:secret@{}", {}, "no credentials"),
        ("http://{}?key=secret", {}, "no credentials"),
        ("secret", {}, "address of a server"),
        ("http://{}", {"api_key": "secret\nkey"}, "api_key must"),
        ("http://{}", {"concurrency": 0}, "concurrency"),
        ("http://{}", {"route": "score"}, "Did you mean"),
        ("http://{}", {"route": "scores"}, "needs tokenizer="),
        ("http://{}", {"options": {"stream": True}}, "cannot set"),
    ],
)
def test_bad_settings_are_refused_without_a_request(serve, address, options, problem):
    server = serve()
    with pytest.raises(ValueError, match=problem) as caught:
        ip.answer(ip.Endpoint(address.format(server.url.removeprefix("http://")), "fake", **options), CHAT)
    assert "secret" not in str(caught.value)
    assert not server.received


# The route of token scores. The planted model gives a token −1, or −0.25 after a prompt with "Ada" in it.

ANSWER = "Åda 建 it. Yes."


@pytest.fixture(scope="module")
def tokenizer():
    """Most of its tokens are single bytes, so that they break characters up."""
    import tokenizers
    import transformers

    backend = tokenizers.ByteLevelBPETokenizer()
    backend.train_from_iterator(["one two three four five it Yes"] * 2, special_tokens=["<s>"], show_progress=False)
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=backend._tokenizer, bos_token="<s>")
    turns = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}"
    tokenizer.chat_template = "<s>" + turns + "assistant:{{ '\\n' }}"
    return tokenizer


def scoring(tokenizer, adds_start=False, spoil=lambda choice: None):
    def respond(request, number):
        if "messages" in request.body:
            return replying(request)
        prompt = request.body["prompt"]
        ids = tokenizer.encode("<s>" * adds_start + prompt)
        assert ids.count(tokenizer.bos_token_id) == 1 or "echo" not in request.body
        choice = {"text": ANSWER}
        if request.body.get("echo"):
            tokens = [tokenizer.decode([token]).replace("\ufffd", "") for token in ids] + ["!"]
            numbers = [None] + [-0.25 if "Ada" in prompt else -1.0] * (len(ids) - 1) + [-7.0]
            rivals = [None] + [{f"after {token}": -0.1} for token in tokens[:-1]]
            entries = {"tokens": tokens, "token_logprobs": numbers, "top_logprobs": rivals}
            choice = {"text": prompt + "!", "logprobs": entries}
            spoil(choice)
        return Response({"choices": [choice], "usage": {"prompt_tokens": len(ids), "completion_tokens": 1}})

    return respond


@pytest.mark.parametrize("adds_start", [False, True])
def test_token_scores_are_those_of_the_answer_alone(serve, tokenizer, tmp_path, adds_start):
    server = serve(scoring(tokenizer, adds_start))

    def new_game():
        return ip.answer(ip.Endpoint(server.url, "fake", tokenizer=tokenizer, cache=tmp_path / "cache.db"), CHAT)

    game = new_game()
    per_token = np.where(TRUTH, -0.25, -1)
    assert (game.text, game.facts.route) == (ANSWER, "from the server's token scores")
    assert game(MASKS) == pytest.approx(per_token * len(tokenizer.encode(ANSWER)))
    assert game.span("建")(MASKS) == pytest.approx(per_token * 3)
    assert game.span("Åda", against="it")(MASKS) == pytest.approx(per_token * (4 - len(tokenizer.encode("it"))))
    result = ip.explain(game)
    assert list(map(str, result.citation.sources)) == ["either of wiki, news"]
    n_requests = len(server.received)
    assert ip.explain(new_game()) == result
    assert len(server.received) == n_requests


def change(name, how):
    return lambda choice: choice["logprobs"].update({name: how(choice["logprobs"][name])})


FAULTS = {
    "does not echo": lambda choice: choice.update(text="!"),
    "gives no log-probabilities": lambda choice: choice.update(logprobs=None),
    "entries are not those": lambda choice: choice.update(logprobs={"tokens": ["!"], "token_logprobs": [-1]}),
    "not those of the tokens": change("tokens", lambda tokens: [f"{token}x" for token in tokens]),
    "no log-probability for some": change("token_logprobs", lambda numbers: [*numbers[:-2], -9999.0, -1]),
    "for some of its tokens": change("token_logprobs", lambda numbers: [None] * len(numbers)),
    "neighbouring tokens": change("top_logprobs", lambda rivals: [*rivals[1:], None]),
}


@pytest.mark.parametrize("problem", FAULTS)
def test_a_server_that_does_not_score_is_found_out(serve, tokenizer, problem):
    server = serve(scoring(tokenizer, spoil=FAULTS[problem]))
    with pytest.warns(UserWarning, match=problem):
        game = ip.answer(ip.Endpoint(server.url, "fake", tokenizer=tokenizer), CHAT)
    assert (game.facts.route, game(MASKS).tolist()) == ("from the server's replies", TRUTH)
    with pytest.raises(ip.EndpointError, match=problem):
        ip.answer(ip.Endpoint(server.url, "fake", tokenizer=tokenizer, route="scores"), CHAT)


@pytest.mark.parametrize("status", [404, 500])
def test_a_server_that_refuses_to_echo_is_asked_for_replies(serve, tokenizer, status):
    server = serve(lambda request, number: replying(request) if "chat" in request.path else Response("", status))
    with pytest.warns(UserWarning, match=str(status)):
        assert ip.answer(ip.Endpoint(server.url, "fake", retries=0), CHAT, tokenizer=tokenizer).text == "Ada built it."


def test_every_echo_is_checked(serve, tokenizer):
    server = serve(scoring(tokenizer))
    game = ip.answer(ip.Endpoint(server.url, "fake", tokenizer=tokenizer), CHAT)
    server.respond = scoring(tokenizer, spoil=FAULTS["gives no log-probabilities"])
    with pytest.raises(ip.EndpointError, match="has not scored"):
        game(MASKS)
