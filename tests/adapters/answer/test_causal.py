import copy
import pickle

import numpy as np
import pytest
import torch
import transformers

import interplay as ip
from interplay.core.subsets import all_masks
from tests.support import from_hub

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
RULES, WIKI, NEWS = "Be brief.", "Ada built the mill in Lyon.", "The mill is red."
QUESTION = "Question: Who built it?"
ANSWER = "Ada built it in Lyon. It is red."
CHAT = [
    {"role": "system", "content": ip.Part("rules", RULES)},
    {"role": "user", "content": [ip.Part("wiki", WIKI), ip.Part("news", NEWS), QUESTION]},
]
TEN_PARTS = [*(ip.Part(f"note {i}", f"The ferry {i} leaves at dawn.") for i in range(10)), QUESTION]


@pytest.fixture(scope="module")
def tokenizer():
    return from_hub(transformers.AutoTokenizer.from_pretrained, SMOL)


@pytest.fixture(scope="module")
def model(tokenizer):
    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2}
    return transformers.LlamaForCausalLM(
        transformers.LlamaConfig(vocab_size=len(tokenizer), initializer_range=0.3, **sizes)
    ).eval()


@pytest.fixture(scope="module")
def smol():
    return from_hub(transformers.AutoModelForCausalLM.from_pretrained, SMOL, dtype=torch.float32)


def by_hand(tokenizer, mask):
    messages = [{"role": "system", "content": RULES}] if mask[0] else []
    texts = [text for text, kept in zip([WIKI, NEWS, QUESTION], [*mask[1:], True], strict=True) if kept]
    messages.append({"role": "user", "content": "\n\n".join(texts)})
    return tokenizer.apply_chat_template(messages, tokenize=False, add_generation_prompt=True)


def log_probability(model, tokenizer, prompt, answer):
    start = len(tokenizer(prompt)["input_ids"])
    ids = tokenizer(prompt + answer, return_tensors="pt")["input_ids"]
    with torch.no_grad():
        return float(model(ids).logits[0, start - 1 : -1].log_softmax(1).gather(1, ids[0, start:, None]).sum())


def test_every_span_has_the_models_own_score_under_every_mask(model, tokenizer):
    game = ip.answer(model, CHAT, text=ANSWER, tokenizer=tokenizer)
    masks = all_masks(3)

    def up_to(text):
        return np.array([log_probability(model, tokenizer, by_hand(tokenizer, mask), text) for mask in masks])

    assert [game.prompt(mask) for mask in masks] == [by_hand(tokenizer, mask) for mask in masks]
    first, second = game.for_targets().values()
    np.testing.assert_allclose(game(masks), up_to(ANSWER), atol=1e-3)
    np.testing.assert_allclose(first(masks), up_to("Ada built it in Lyon."), atol=1e-3)
    np.testing.assert_allclose(second(masks), game(masks) - first(masks), atol=1e-9)
    lyon = up_to("Ada built it in Lyon")
    np.testing.assert_allclose(game.span("Lyon")(masks), lyon - up_to("Ada built it in"), atol=1e-3)
    contrast = game.span("Lyon", against="Tallinn")
    np.testing.assert_allclose(contrast(masks), lyon - up_to("Ada built it in Tallinn"), atol=1e-3)
    assert (contrast.facts.target, contrast.facts.score) == ("Lyon vs Tallinn", "log-odds")
    assert game.facts.route == "shared prefixes"


def test_other_scales_follow_from_the_log_probability(model, tokenizer):
    log_p, p, log_odds = (
        ip.answer(model, CHAT, text=ANSWER, target="Lyon", tokenizer=tokenizer, output=output).prediction()
        for output in (None, "probability", "log-odds")
    )
    assert (p, log_odds) == pytest.approx((np.exp(log_p), np.log(p / (1 - p))))


def test_the_answer_is_the_models_likeliest(model, tokenizer):
    ids = tokenizer(by_hand(tokenizer, [1, 1, 1]), return_tensors="pt")["input_ids"]
    written = model.generate(ids, max_new_tokens=5, do_sample=False)[0, ids.shape[1] :]
    assert ip.answer(model, CHAT, tokenizer=tokenizer, max_tokens=5).text == tokenizer.decode(written).strip()


@pytest.mark.parametrize("precision", ["float32", "bfloat16", "chosen"])
def test_sentences_and_later_spans_cost_no_further_calls(model, tokenizer, precision, monkeypatch):
    monkeypatch.setattr("interplay.adapters.answer.local.gains_from_bfloat16", lambda *args: True)
    asked = precision.replace("chosen", "auto")
    game = ip.answer(model, TEN_PARTS, text=ANSWER, tokenizer=tokenizer, precision=asked)
    whole = ip.explain(game)
    n_rows = game.n_model_rows
    sentences = ip.explain_each(game)
    span = ip.explain(game.span("Lyon"))
    assert game.n_model_rows == n_rows < 90
    assert whole.facts.precision == span.facts.precision == precision.replace("chosen", "bfloat16")
    assert sum(result.prediction for result in sentences.values()) == pytest.approx(whole.prediction)
    assert whole.prediction == pytest.approx(game.prediction())
    assert (span.citation.text, span.churn is None) == ("Lyon", False)


def test_a_cache_serves_every_span_and_no_other_answer(model, tokenizer, tmp_path):
    def game(text, **options):
        return ip.answer(model, TEN_PARTS, text=text, tokenizer=tokenizer, **options).cached(tmp_path / "c.db", "tiny")

    ip.explain(game(ANSWER))
    again, other = game(ANSWER, target="Lyon"), game("Bob built it in Lyon. It is red.")
    ip.explain(again)
    ip.explain(other)
    assert again.n_model_rows == 0 < other.n_model_rows


def test_a_game_pickles_and_its_results_reopen(model, tokenizer, tmp_path):
    game = pickle.loads(pickle.dumps(ip.answer(model, CHAT, text=ANSWER, tokenizer=tokenizer)))
    results = ip.explain_each(game)
    results.save(tmp_path / "r.json")
    assert ip.load(tmp_path / "r.json") == results
    assert results["It is red."].citation.span == (22, 32)


@pytest.mark.parametrize("method", [ip.Shapley(), ip.PredDiff(), ip.Harsanyi(), ip.Sparsest(), ip.OnManifold()])
def test_every_method_explains_an_answer(model, tokenizer, method):
    game = ip.answer(model, CHAT, text=ANSWER, tokenizer=tokenizer)
    assert ip.explain(game, method).prediction == pytest.approx(game.prediction())


def test_a_model_without_a_template_reads_the_messages_as_plain_text(model, tokenizer):
    plain = copy.deepcopy(tokenizer)
    plain.chat_template = None
    game = ip.answer(model, CHAT, text="Ada", tokenizer=plain)
    prompt = "\n\n".join([RULES, WIKI, NEWS, QUESTION])
    assert game.prompt() == prompt
    assert game.prediction() == pytest.approx(log_probability(model, plain, prompt, " Ada"), abs=1e-3)


def test_a_part_that_the_template_leaves_out_is_refused(model, tokenizer):
    template = "{% for m in messages if m.role == 'user' %}{{ m.content }}\n{% endfor %}"
    with pytest.raises(ValueError, match="leaves the part 'rules' out"):
        ip.answer(model, CHAT, text=ANSWER, tokenizer=tokenizer, template_options={"chat_template": template})


def test_a_prompt_that_is_too_long_is_refused(model, tokenizer):
    with pytest.raises(ValueError, match="takes at most 2,048"):
        ip.answer(model, [ip.Part("long", "word " * 3000), QUESTION], tokenizer=tokenizer)


def test_a_real_model_cites_either_of_two_passages_that_give_one_fact(smol, tokenizer):
    chat = [
        ip.Part("wiki", "The Varn bridge was built by Ada Kessler."),
        ip.Part("weather", "It rains a lot in spring."),
        ip.Part("news", "Ada Kessler, who built the Varn bridge, is well."),
        "Who built the Varn bridge?",
    ]
    game = ip.answer(smol, chat, text="Ada Kessler", tokenizer=tokenizer)
    assert list(map(str, ip.explain(game).citation.sources)) == ["either of wiki, news"]


def test_a_contrast_with_its_own_start_is_refused(model, tokenizer):
    with pytest.raises(ValueError, match="'120' starts with '12'"):
        ip.answer(model, CHAT, text="It is 120.", target=("120", "12"), tokenizer=tokenizer)


def test_a_logged_tool_call_is_read_and_tools_that_the_template_drops_are_refused(model, tokenizer):
    call = {"role": "assistant", "content": None, "tool_calls": [{"function": {"name": "f", "arguments": {}}}]}
    chat = [{"role": "user", "content": "Why?"}, call, {"role": "tool", "content": "Rain."}]
    assert "Rain." in ip.answer(model, chat, text=ANSWER, tokenizer=tokenizer).prompt()
    with pytest.raises(ValueError, match="knows no tools"):
        ip.answer(model, chat, text=ANSWER, tokenizer=tokenizer, tools=[{"name": "f"}])


def test_an_answer_that_is_cut_off_says_so(model, tokenizer):
    with pytest.warns(UserWarning, match="cut off after 3 tokens"):
        ip.answer(model, CHAT, tokenizer=tokenizer, max_tokens=3)
