import numpy as np
import pytest
import torch
import transformers

import interplay as ip
from interplay.core.subsets import all_masks
from tests.support import from_hub

GPT2, SMOL = "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "Unsurprisingly, the Eiffel Tower stands in"


@pytest.fixture(scope="module", params=[GPT2, SMOL])
def lm(request):
    model = from_hub(transformers.AutoModelForCausalLM.from_pretrained, request.param, dtype=torch.float32)
    return {"model": model, "tokenizer": transformers.AutoTokenizer.from_pretrained(request.param)}


@pytest.fixture(scope="module")
def tokenizer():
    return from_hub(transformers.AutoTokenizer.from_pretrained, GPT2)


def tiny(config, **options):
    torch.manual_seed(0)
    return transformers.AutoModelForCausalLM.from_config(
        config(vocab_size=50257, initializer_range=0.3, **options)
    ).eval()


def log_probability(model, tokenizer, prompt, target):
    start, ids = len(tokenizer(prompt)["input_ids"]), tokenizer(prompt + target, return_tensors="pt")["input_ids"]
    with torch.no_grad():
        return float(model(ids).logits[0, start - 1 : -1].log_softmax(1).gather(1, ids[0, start:, None]).sum())


@pytest.mark.parametrize(("masking", "target"), [("deletion", "central Paris, France"), ("unknown", "Paris")])
def test_shared_prefixes_give_the_plain_scores(lm, masking, target):
    games = [
        ip.completion(prompt=PROMPT, **lm, masking=masking, target=target, share_prefixes=share)
        for share in (True, False)
    ]
    assert [game.facts.route for game in games] == ["shared prefixes", "every prompt run whole"]
    np.testing.assert_allclose(*(game.perturbed(0)(all_masks(6)) for game in games), atol=1e-3)


@pytest.mark.parametrize("target", [" Paris", " the Champ de Mars"])
def test_scores_are_the_models_own_probabilities(lm, target):
    game = ip.completion(prompt=PROMPT, **lm, target=target, output="log-probability")
    expected = log_probability(**lm, prompt="Unsurprisingly, Eiffel stands in", target=target)
    assert game(all_masks(6)[32:])[0b10101] == pytest.approx(expected, abs=1e-3)
    contrast = ip.completion(prompt=PROMPT, **lm, target=(target, " Rome"))
    assert contrast([1, 0, 1, 0, 1, 1]) == pytest.approx(
        expected - log_probability(**lm, prompt="Unsurprisingly, Eiffel stands in", target=" Rome"), abs=1e-3
    )


def test_the_default_target_is_the_whole_next_word(lm):
    game = ip.completion(prompt="We saw the Eiffel Tower. We climbed the", **lm)
    assert game.facts.target in ("' Eiffel'", "' tower'", "' stairs'", "' steps'")
    p = np.exp(log_probability(**lm, prompt=game.facts.texts[0], target=game.facts.target.strip("'")))
    assert game([1] * 8) == pytest.approx(np.log(p / (1 - p)), abs=1e-3)


def test_a_chat_template_is_context(lm):
    if lm["tokenizer"].chat_template is None:
        with pytest.raises(ValueError, match="no chat template"):
            ip.completion(prompt="Hi", **lm, chat=True)
        return
    game = ip.completion(
        prompt="Be brief. Name a colour.", **lm, chat=True, players="sentences", target="Red", output="log-probability"
    )
    assert game.players == ("Be brief.", "Name a colour.")
    rendered = lm["tokenizer"].apply_chat_template(
        [{"role": "user", "content": "Be brief."}], tokenize=False, add_generation_prompt=True
    )
    assert game([1, 0]) == pytest.approx(log_probability(**lm, prompt=rendered, target="Red"), abs=1e-3)


@pytest.mark.parametrize(
    ("config", "options"),
    [
        (transformers.BloomConfig, {"hidden_size": 16, "n_layer": 1, "n_head": 2}),
        (transformers.MambaConfig, {"hidden_size": 16, "num_hidden_layers": 1}),
        (
            transformers.MistralConfig,
            {
                "hidden_size": 16,
                "intermediate_size": 16,
                "num_hidden_layers": 1,
                "num_attention_heads": 2,
                "num_key_value_heads": 2,
                "sliding_window": 3,
            },
        ),
    ],
)
def test_architectures_that_cannot_share_take_the_plain_route(tokenizer, config, options):
    model = tiny(config, **options)
    game = ip.completion(model, PROMPT, tokenizer=tokenizer, target=" Paris", output="log-probability")
    assert game.facts.route == "every prompt run whole"
    assert game(all_masks(6))[-1] == pytest.approx(log_probability(model, tokenizer, PROMPT, " Paris"), abs=1e-3)


def test_spans_scores_methods_and_limits(tokenizer):
    options = {
        "model": tiny(transformers.GPT2Config, n_embd=16, n_layer=1, n_head=2, n_positions=16),
        "tokenizer": tokenizer,
    }
    game = ip.completion(
        prompt="one two three four", **options, players=[(0, 7), "four"], score=lambda logits: logits[:, 5]
    )
    assert game.players == ("one two", "four")
    assert game([1, 0]) == pytest.approx(
        options["model"](**tokenizer("one two three", return_tensors="pt")).logits[0, -1, 5].item(), abs=1e-5
    )
    for method in ip.OnManifold(), ip.PredDiff("pairs"):
        assert len(ip.explain(ip.completion(prompt="one two three", **options), method).terms) >= 3
    for prompt, target in ("word " * 20, None), ("word " * 12, "a b c d e f"):
        with pytest.raises(ValueError, match="takes at most 16"):
            ip.completion(prompt=prompt, target=target, **options)
