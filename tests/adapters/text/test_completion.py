import numpy as np
import pytest
import torch
import transformers

import interplay as ip
from interplay.adapters.text.continuation_scores import Scorer
from interplay.adapters.text.continuations import next_word
from interplay.adapters.text.language_model import LanguageModel
from interplay.adapters.text.network import Network
from interplay.adapters.text.readings import Continuations
from interplay.adapters.text.sequences import Sequences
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


def test_a_copy_in_bfloat16_shares_though_some_attention_scores_are_large(tokenizer):
    model = from_hub(transformers.AutoModelForCausalLM.from_pretrained, "distilbert/distilgpt2", dtype=torch.float32)
    quick, own = (ip.completion(model, PROMPT, tokenizer=tokenizer, precision=each) for each in ("bfloat16", "float32"))
    np.testing.assert_allclose(quick(all_masks(6)), own(all_masks(6)), atol=0.3)
    assert quick.facts.route == "shared prefixes"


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
    [turn] = game.facts.turns
    assert (turn.role, turn.text) == ("user", "Be brief. Name a colour.")
    assert game.facts.texts[0].startswith(turn.text, turn.start)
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


@pytest.fixture(scope="module")
def small():
    return tiny(transformers.GPT2Config, n_embd=16, n_layer=1, n_head=2)


@pytest.mark.parametrize("fault", ["differs", "raises"])
def test_sharing_that_goes_wrong_in_a_later_batch_gives_way(tokenizer, fault):
    model = tiny(transformers.GPT2Config, n_embd=16, n_layer=1, n_head=2)

    def fail_on_large_trees(module, args, output):
        is_large_tree = len(output) > 1 and output.shape[1] > 20
        if is_large_tree and fault == "raises":
            raise NotImplementedError
        return output * (1.2 if is_large_tree else 1)

    model.transformer.ln_f.register_forward_hook(fail_on_large_trees)
    options = {"tokenizer": tokenizer, "target": "ten"}
    game = ip.completion(model, "one two three four five six seven eight", **options)
    plain = ip.completion(model, "one two three four five six seven eight", **options, share_prefixes=False)
    game(all_masks(8)[31::32])
    assert game.facts.route == "shared prefixes"
    np.testing.assert_allclose(game(all_masks(8)), plain(all_masks(8)), atol=1e-4)
    for method in ip.Harsanyi(), ip.PredDiff():
        assert ip.explain(game, method).facts.route == "every prompt run whole, after some with shared prefixes"


def test_logits_that_are_trimmed_wrongly_are_not_used(tokenizer):
    class OffByOne(transformers.GPT2LMHeadModel):
        def forward(self, input_ids, logits_to_keep=0, **options):
            logits = super().forward(input_ids, **options).logits
            return {"logits": logits.roll(1, 1)[:, -logits_to_keep:] if logits_to_keep else logits}

    model = OffByOne(transformers.GPT2Config(n_embd=16, n_layer=1, n_head=2, initializer_range=0.3)).eval()
    game = ip.completion(model, "say one two", tokenizer=tokenizer, score=lambda logits: logits[:, 5])
    texts = ["say", "say one", "say two", "one two"]
    expected = [model(**tokenizer(text, return_tensors="pt"))["logits"][0, -1, 5].item() for text in texts]
    np.testing.assert_allclose(game([[1, 0, 0], [1, 1, 0], [1, 0, 1], [0, 1, 1]]), expected, atol=1e-4)


@pytest.mark.parametrize("target", [("Paris", "Rome"), ("New York", "New Delhi"), ("Paris", "New Delhi")])
def test_a_contrast_is_the_difference_of_its_targets(small, tokenizer, target):
    def scores(target):
        return ip.completion(small, PROMPT, tokenizer=tokenizer, target=target, output="log-probability")(all_masks(6))

    np.testing.assert_allclose(scores(target), scores(target[0]) - scores(target[1]), atol=1e-4)


def test_each_token_of_a_continuation_has_its_own_score(small, tokenizer):
    answer = Continuations([[7, 8, 9]])
    scorer = Scorer(LanguageModel(Network(small), tokenizer), answer.readings(), n_tokens=4)
    prompts = [[1, 2, 3, 4], [1, 2, 3], [1, 2, 3, 5]]
    [found] = answer.log_probabilities(scorer(Sequences.of(prompts)))
    for prompt, row in zip(prompts, found, strict=True):
        expected = small(torch.tensor([[*prompt, 7, 8]])).logits[0, -3:].log_softmax(1)[range(3), [7, 8, 9]]
        np.testing.assert_allclose(row, expected.detach(), atol=1e-4)


def test_an_imputers_words_are_written_into_the_prompt(small, tokenizer):
    class Thing(ip.Masker):
        def fill(self, original, removed, samples):
            return np.full(removed.shape, "thing")

    game = ip.completion(small, "In 1984, Ann", tokenizer=tokenizer, target="ran", imputer=Thing(), output="log-odds")
    p = np.exp(log_probability(small, tokenizer, "thing thing, Ann", " ran"))
    assert game([0, 0, 1]) == pytest.approx(np.log(p / (1 - p)), abs=1e-4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"score": sum, "target": "a"}, "cannot apply"),
        ({"score": sum, "output": "probability"}, "cannot apply"),
        ({"score": lambda logits: logits[:, :2]}, "one number"),
        ({"imputer": "conditional", "masking": "deletion"}, "cannot apply"),
        ({"masking": "mask"}, "no mask token"),
        ({"noise": -1}, "noise"),
        ({"target": ()}, "a pair"),
        ({"target": ("Paris", " Paris")}, "same tokens"),
        ({"tokenizer": None}, "needs tokenizer="),
        ({"prompt": ["one", "two"]}, "list of messages"),
        ({"prompt": [{"content": "one"}]}, "list of messages"),
        ({"prompt": "<|endoftext|>"}, "no players"),
    ],
)
def test_what_cannot_apply_is_refused(small, tokenizer, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ip.completion(small, **{"prompt": PROMPT, "tokenizer": tokenizer} | options)


def test_other_tasks_are_refused(tiny_bert, wordpiece):
    with pytest.raises(TypeError, match="not a BertForSequenceClassification"):
        ip.completion(tiny_bert, "the film", tokenizer=wordpiece)
    with pytest.raises(ValueError, match="text-classification"):
        ip.completion(transformers.pipeline("text-classification", tiny_bert, tokenizer=wordpiece), "the film")


def test_a_cache_tells_apart_what_the_model_gets(small, tokenizer, tmp_path):
    for options in {"target": "a"}, {"target": "b"}, {"target": "a", "masking": "unknown"}:
        game = ip.completion(small, "one two", tokenizer=tokenizer, **options)
        for key in None, "small":
            np.testing.assert_allclose(game.cached(tmp_path / "c.db", key)(all_masks(2)), game(all_masks(2)), atol=1e-4)


@pytest.mark.parametrize(
    ("prompt", "target", "add_space", "scored"),
    [
        ("Visit www.google.", "com", None, "com"),
        ("pi is 3.", "14", None, "14"),
        ("It rained all day.", "Then", None, " Then"),
        ("Visit www.google.", "com", True, " com"),
        ("It is un", "fair", False, "fair"),
    ],
)
def test_a_space_in_doubt_is_settled_by_the_model_or_the_user(lm, prompt, target, add_space, scored):
    game = ip.completion(prompt=prompt, **lm, target=target, add_space=add_space, output="log-probability")
    assert game.facts.target == repr(scored)
    if add_space is not False:
        assert game.prediction() == pytest.approx(log_probability(**lm, prompt=prompt, target=scored), abs=1e-3)


def test_a_default_target_ends_at_a_line_break(tokenizer):
    [line_break] = tokenizer.encode("\n")
    assert next_word(tokenizer, lambda so_far: line_break, 100) == [line_break]
