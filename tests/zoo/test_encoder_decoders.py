"""Tiny random encoder-decoder models: the scores of masked prompts against the model's own with `labels=`."""

import itertools

import numpy as np
import pytest
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, processors

import interplay as ip
from tests.support import from_hub

PARTS = {"a": "it was a long day", "b": "so we all went home by the big red bus", "c": "at work"}
QUESTION = "was it late"
ANSWER = "very late . we went home ."
MASKS = np.array(list(itertools.product([True, False], repeat=3)))
SPECIAL = ["<s>", "<pad>", "</s>", "<unk>", "<de>", "<fr>"]
WORDS = list(dict.fromkeys([*SPECIAL, *" ".join([*PARTS.values(), QUESTION, ANSWER]).split()]))

SHARED = {"vocab_size": len(WORDS), "d_model": 32, "pad_token_id": 1, "eos_token_id": 2}
T5 = SHARED | {"d_kv": 8, "d_ff": 32, "num_layers": 2, "num_heads": 4, "decoder_start_token_id": 1}
BART = SHARED | {"bos_token_id": 0, "init_std": 0.15, "max_position_embeddings": 64, "forced_eos_token_id": None}
for side in "encoder", "decoder":
    BART |= {f"{side}_layers": 2, f"{side}_attention_heads": 4, f"{side}_ffn_dim": 32}

# Each architecture's options, and how its tokenizer frames a text.
ZOO = {
    "t5": (T5, "$A </s>"),
    "longt5": (T5 | {"encoder_attention_type": "transient-global", "local_radius": 3}, "$A </s>"),
    "bart": (BART, "<s> $A </s>"),
    "mbart": (BART, "$A </s> <de>"),
    "m2m_100": (BART, "<de> $A </s>"),
    "marian": (BART | {"decoder_start_token_id": 1, "decoder_vocab_size": len(WORDS)}, "$A </s>"),
    "pegasus": (BART | {"decoder_start_token_id": 1}, "$A </s>"),
}


def tiny(name):
    options, frame = ZOO[name]
    backend = Tokenizer(models.WordLevel({word: index for index, word in enumerate(WORDS)}, "<unk>"))
    backend.pre_tokenizer = pre_tokenizers.Whitespace()
    backend.post_processor = processors.TemplateProcessing(frame, special_tokens=list(zip(SPECIAL, itertools.count())))
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, eos_token="</s>", pad_token="<pad>", unk_token="<unk>", model_max_length=8
    )
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(name, **options)
    return transformers.AutoModelForSeq2SeqLM.from_config(config).eval(), tokenizer


def own_scores(model, tokenizer, prompt, text, opening=None):
    """The log-probability of each token of the text, from the model's call with labels."""
    encoding = tokenizer(text_target=text, return_special_tokens_mask=True, return_tensors="pt")
    labels = encoding["input_ids"]
    if opening is not None:
        labels[0, 0] = opening
    with torch.no_grad():
        logits = model(input_ids=tokenizer(prompt, return_tensors="pt")["input_ids"], labels=labels).logits
    return logits.log_softmax(2).gather(2, labels[..., None])[..., 0][encoding["special_tokens_mask"] == 0].numpy()


def prompt_of(mask):
    return "\n\n".join([*itertools.compress(PARTS.values(), mask), QUESTION])


def answer_game(model, tokenizer, **options):
    chat = [*(ip.Part(name, text) for name, text in PARTS.items()), QUESTION]
    return ip.answer(model, chat, tokenizer=tokenizer, **{"text": ANSWER} | options)


@pytest.mark.parametrize("name", ZOO)
def test_an_answer_has_the_models_own_token_scores(name):
    model, tokenizer = tiny(name)
    game = answer_game(model, tokenizer)
    expected = np.array([own_scores(model, tokenizer, prompt_of(mask), ANSWER) for mask in MASKS])
    assert np.ptp(expected.sum(1)) > 0.01
    np.testing.assert_allclose(game(MASKS), expected.sum(1), atol=1e-4)
    np.testing.assert_allclose(game.span("we went")(MASKS), expected[:, 3:5].sum(1), atol=1e-4)


def test_a_contrast_is_the_difference_of_two_outputs():
    model, tokenizer = tiny("bart")
    game = answer_game(model, tokenizer, target=("late", "long day"))
    own, rival = (
        np.array([own_scores(model, tokenizer, prompt_of(mask), text).sum() for mask in MASKS])
        for text in ("very late", "very long day")
    )
    np.testing.assert_allclose(game(MASKS), own - rival, atol=1e-4)


def test_a_forced_first_token_is_context_and_the_answer_is_the_models_own():
    model, tokenizer = tiny("m2m_100")
    french = WORDS.index("<fr>")
    model.generation_config.forced_bos_token_id = french
    is_special = torch.arange(len(WORDS)) < len(SPECIAL)
    model.lm_head.register_forward_hook(lambda module, inputs, logits: logits - 20 * is_special)
    game = answer_game(model, tokenizer, text=None, max_tokens=4)
    source = tokenizer(prompt_of(MASKS[0]), return_tensors="pt")["input_ids"]
    written = model.generate(source, max_new_tokens=5)
    assert game.text == tokenizer.decode(written[0, 2:])
    expected = [own_scores(model, tokenizer, prompt_of(mask), game.text, french).sum() for mask in MASKS]
    np.testing.assert_allclose(game(MASKS), expected, atol=1e-4)


def test_a_multilingual_model_needs_its_language():
    model, tokenizer = tiny("m2m_100")
    tokenizer.tgt_lang = None
    with pytest.raises(ValueError, match="tgt_lang="):
        answer_game(model, tokenizer)


def test_only_absolute_positions_limit_the_prompt():
    chat = [ip.Part("long", "day " * 600), QUESTION]
    model, tokenizer = tiny("t5")
    game = ip.answer(model, chat, tokenizer=tokenizer, text=ANSWER)
    assert game([[True]])[0] == pytest.approx(own_scores(model, tokenizer, game.prompt(), ANSWER).sum(), abs=1e-4)
    model, tokenizer = tiny("bart")
    with pytest.raises(ValueError, match="605 tokens, and the model takes at most 64"):
        ip.answer(model, chat, tokenizer=tokenizer, text=ANSWER)


def test_a_tokenizer_without_offsets_still_finds_spans():
    tokenizer = transformers.ByT5Tokenizer()
    torch.manual_seed(0)
    model = transformers.T5ForConditionalGeneration(transformers.T5Config(**T5 | {"vocab_size": 384})).eval()
    game = answer_game(model, tokenizer, text="so é late", target="é")
    expected = [own_scores(model, tokenizer, prompt_of(mask), "so é late")[3:5].sum() for mask in MASKS]
    np.testing.assert_allclose(game(MASKS), expected, atol=1e-4)


@pytest.mark.parametrize("name", ["t5", "bart"])
def test_a_folder_in_bfloat16_with_noise(name, tmp_path):
    model, tokenizer = tiny(name)
    model.save_pretrained(tmp_path)
    tokenizer.save_pretrained(tmp_path)
    exact = answer_game(model, tokenizer)(MASKS)
    game = answer_game(tmp_path, None)
    np.testing.assert_allclose(game(MASKS), exact, atol=1e-4)
    for other in answer_game(tmp_path, None, precision="bfloat16"), game.perturbed(0):
        assert 1e-4 < np.abs(other(MASKS) - exact).max() < 1


@pytest.mark.parametrize("name", ["t5", "bart", "mbart"])
def test_a_completion_explains_an_output_by_the_words_of_its_source(name):
    model, tokenizer = tiny(name)
    sources = [" ".join(itertools.compress(QUESTION.split(), mask)) for mask in MASKS]
    own, rival = (
        np.array([own_scores(model, tokenizer, source, text).sum() for source in sources])
        for text in ("at work", "day")
    )
    game = ip.completion(model, QUESTION, tokenizer=tokenizer, target="at work", output="log-probability")
    assert game.players == ("was", "it", "late")
    np.testing.assert_allclose(game(MASKS), own, atol=1e-4)
    assert 0 < np.abs(game.perturbed(0)(MASKS) - own).max() < 1
    contrast = ip.completion(model, QUESTION, tokenizer=tokenizer, target=("at work", "day"))
    np.testing.assert_allclose(contrast(MASKS), own - rival, atol=1e-4)


def test_a_real_models_whole_output_is_the_default_target():
    name = "google-t5/t5-small"
    model = from_hub(transformers.AutoModelForSeq2SeqLM.from_pretrained, name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    task = "translate English to German: "
    game = ip.completion(name, f"{task}The house is old.", players=["house", "old"], output="log-probability")
    assert game.facts.target == "'Das Haus ist alt.'"
    sources = ["The house is old.", "The is old.", "The house is.", "The is."]
    expected = [own_scores(model, tokenizer, task + source, "Das Haus ist alt.").sum() for source in sources]
    np.testing.assert_allclose(game([[1, 1], [0, 1], [1, 0], [0, 0]]), expected, atol=1e-3)
