"""The tokens that a language model gets, for each family of tokenizers."""

import copy
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, normalizers, pre_tokenizers, processors

import interplay as ip
from interplay.adapters.text import words
from interplay.adapters.text.causal_model import CausalModel
from interplay.adapters.text.continuations import encode_continuation, space_between
from interplay.adapters.text.masked_prompts import MaskedPrompts
from interplay.adapters.text.prompts import content_of, prompt_format
from interplay.core.cache.file import CacheFile
from interplay.core.subsets import all_masks

CHATML = (
    "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}<|end|>{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)
TRIMMING = "{{ bos_token }}" + CHATML.replace("m.content", "m.content | trim")
NO_LINE_BREAK = CHATML.replace("\n", "<|sep|>")
LLAMA_2 = (
    "{{ bos_token }}{% for m in messages %}{% if m.role == 'user' %}[INST] {{ m.content }} [/INST]"
    "{% else %} {{ m.content }}{{ eos_token }}{% endif %}{% endfor %}"
)
SPECIAL = ["<s>", "</s>", "<|start|>", "<|end|>", "<|sep|>"]
ASK = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": " Is it 1984 now?\n"}]


def make_tokenizer(family, around="<s> $A", template=None):
    """Its tokens are characters, and a space merges with a letter after it."""
    space = "Ġ" if family == "bytes" else "▁"
    alphabet = pre_tokenizers.ByteLevel.alphabet() if family == "bytes" else [*map(chr, range(10, 127)), space]
    merges = [(space, letter) for letter in sorted(alphabet) if letter.isascii() and letter.isalpha()]
    tokens = [*SPECIAL, *sorted(alphabet), *map("".join, merges)]
    backend = Tokenizer(models.BPE({token: index for index, token in enumerate(tokens)}, merges))
    if family == "bytes":
        backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        backend.decoder = decoders.ByteLevel()
    elif family == "metaspace":
        backend.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
    else:
        backend.normalizer = normalizers.Sequence([normalizers.Prepend(space), normalizers.Replace(" ", space)])
    backend.post_processor = processors.TemplateProcessing(around, special_tokens=[("<s>", 0), ("</s>", 1)])
    backend.add_special_tokens(SPECIAL)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, bos_token="<s>", eos_token="</s>", chat_template=template
    )


families = pytest.mark.parametrize("family", ["bytes", "metaspace", "prepend"])


@pytest.fixture(scope="module")
def model():
    torch.manual_seed(0)
    config = transformers.GPT2Config(vocab_size=400, n_embd=16, n_layer=1, n_head=2, initializer_range=0.3)
    return transformers.GPT2LMHeadModel(config).eval()


def next_logit(logits):
    return logits[:, 70]


def assert_model_gets(ids, game, mask, model):
    assert game(mask) == pytest.approx(model(torch.tensor([ids])).logits[0, -1, 70].item(), abs=1e-4)


@families
@pytest.mark.parametrize(
    ("mask", "typed"),
    [([0, 1, 1, 1], "was born, 1984"), ([1, 1, 0, 1], "He was, 1984"), ([1, 0, 1, 0], "He born,")],
)
def test_deletion_gives_the_tokens_of_the_typed_text(model, family, mask, typed):
    tokenizer = make_tokenizer(family)
    game = ip.completion(model, "He was born, 1984", tokenizer=tokenizer, score=next_logit)
    assert_model_gets(tokenizer(typed)["input_ids"], game, mask, model)


@pytest.mark.parametrize("around", ["$A", "<s> $A", "<s> $A </s>"])
def test_there_is_one_start_token_and_no_end_token(model, around):
    tokenizer = make_tokenizer("bytes", around)
    game = ip.completion(model, "<s>Go on", tokenizer=tokenizer, score=next_logit)
    assert game.players == ("Go", "on")
    assert_model_gets([0, *tokenizer.encode("Go on", add_special_tokens=False)], game, [1, 1], model)
    assert_model_gets([0], ip.completion(model, "Go", tokenizer=tokenizer, score=next_logit), [0], model)


def test_a_tokenizer_without_offsets_deletes_words(model):
    tokenizer = transformers.ByT5Tokenizer()
    game = ip.completion(model, "Go on now", tokenizer=tokenizer, score=next_logit)
    assert_model_gets(tokenizer.encode("Go now", add_special_tokens=False), game, [1, 0, 1], model)
    assert not game.can_perturb
    for option in {"noise": 0.1}, {"masking": "unknown"}:
        with pytest.raises(ValueError, match="no offsets"):
            ip.completion(model, "Go on now", tokenizer=tokenizer, **option)


@families
@pytest.mark.parametrize("template", [CHATML, TRIMMING, LLAMA_2, CHATML.replace("m.content", "m.content | upper")])
def test_a_masked_chat_goes_through_its_template(model, family, template):
    tokenizer = make_tokenizer(family, template=template)
    game = ip.completion(model, ASK, tokenizer=tokenizer, score=next_logit)
    assert game.players == ("Is", "it", "1984", "now")
    masked = [ASK[0], {"role": "user", "content": " it now?\n"}]
    ids = tokenizer.apply_chat_template(masked, add_generation_prompt=True)["input_ids"]
    assert_model_gets(ids, game, [0, 1, 0, 1], model)


@pytest.mark.parametrize("template", [CHATML, TRIMMING])
def test_the_assistants_message_is_continued(model, template):
    tokenizer = make_tokenizer("bytes", template=template)
    chat = [*ASK, {"role": "assistant", "content": "It is not"}]
    masked = [*ASK, {"role": "assistant", "content": "It not"}]
    ids = tokenizer.apply_chat_template(masked, continue_final_message=True)["input_ids"]
    assert_model_gets(ids, ip.completion(model, chat, tokenizer=tokenizer, score=next_logit), [1, 0, 1], model)
    assert ip.completion(model, chat, tokenizer=tokenizer, target="so").facts.target == "' so'"


def test_a_message_that_the_template_drops_is_refused(model):
    tokenizer = make_tokenizer("bytes", template="{{ messages[0].content }}")
    with pytest.raises(ValueError, match="leaves the last message out"):
        ip.completion(model, ASK, tokenizer=tokenizer)


@families
@pytest.mark.parametrize("template", [CHATML, NO_LINE_BREAK, LLAMA_2])
def test_an_answer_has_the_tokens_that_its_template_gives_it(family, template):
    tokenizer = make_tokenizer(family, template=template)
    asked = tokenizer.apply_chat_template(ASK, add_generation_prompt=True)["input_ids"]
    answered = tokenizer.apply_chat_template([*ASK, {"role": "assistant", "content": "Yes it is"}])["input_ids"]
    assert asked + encode_continuation(prompt_format(None, tokenizer, True), ASK, "Yes it is") == answered[:-1]


@families
def test_a_prompt_that_ends_in_a_space_gets_no_second_one(family):
    tokenizer = make_tokenizer(family)
    ids = encode_continuation(prompt_format(None, tokenizer, False), "It is ", "so")
    assert tokenizer.convert_ids_to_tokens(ids) == ["s", "o"]


@pytest.mark.parametrize(
    "typed",
    [
        *["was |Émile", "это |Москва", "수도는 |서울", "राजधानी |दिल्ली", "هي |القاهرة", "in |1984", "Done. |Then"],
        *["首都是|北京", "日本の|東京", "เมือง|ไทย", "答案：|B", "用|Python", "is|, and", "is| so", "is\n|so", "is |so"],  # noqa: RUF001
        *['said "|Hello', "said “|Hello", "sagte „|Hallo", "said '|Hi", '{"name":"|Ann', "f(|x", "run `|ls"],
        *['"Go," |she', "“Go” |she", "„Geh“ |sagte", "the dogs' |bowl", '5" |nails', "f(x) |is", "a - |b", "5€ |or"],
        *["costs $|5", "well-|known", "de l'|eau", "¿|Qué", "and/|or"],
    ],
)
def test_the_space_before_a_target_is_the_one_a_person_would_type(typed):
    before, target = typed.split("|")
    prompt = before if typed == "is |so" else before.removesuffix(" ")
    assert prompt + space_between(prompt, target) == before


def test_a_target_that_the_tokenizer_cannot_spell_is_refused(model, wordpiece):
    with pytest.raises(ValueError, match="cannot spell"):
        ip.completion(model, "the film is", tokenizer=wordpiece, target="splendid")


@pytest.mark.parametrize("prompt", ["a b, a b a", [{"role": "user", "content": " a b, a b a "}]])
def test_a_kept_token_keeps_its_noise(prompt):
    tokenizer = make_tokenizer("bytes", template=TRIMMING)
    is_chat = not isinstance(prompt, str)
    prompts = MaskedPrompts(prompt_format(None, tokenizer, is_chat), prompt, words.find([content_of(prompt)]), None)
    tokens = prompts.tokens(all_masks(5), with_places=True)
    original = tokenizer(prompts.rendered, add_special_tokens=not is_chat)
    place_of_word = [original.char_to_token(span.start) for span in prompts.spans]
    context = set(range(-1, len(prompts.ids))) - set(place_of_word)
    for mask, places, length in zip(all_masks(5), tokens.places, tokens.lengths, strict=True):
        assert set(places[:length]) - context == set(np.array(place_of_word)[mask])


@pytest.mark.parametrize(
    "settings",
    [
        {"prefix": "Story: "},
        {"add_special_tokens": False},
        {"documents": [{"text": "Notes"}]},
        {"tokenizer_encode_kwargs": {"think": "Hm"}},
        {"continue_final_message": True},
    ],
)
@pytest.mark.parametrize("chat", [False, True])
def test_a_pipeline_keeps_its_settings(model, settings, chat):
    tokenizer = make_tokenizer("bytes", template="{{ think }}{{ documents[0].text if documents }}" + CHATML)
    pipeline = transformers.pipeline("text-generation", copy.deepcopy(model), tokenizer=tokenizer, **settings)
    game = ip.completion(pipeline, "Go on now", chat=chat, score=next_logit)
    given = [{"role": "user", "content": "Go now"}] if chat else "Go now"
    [generated] = pipeline(given, max_new_tokens=1, return_tensors=True)
    assert_model_gets(generated["generated_token_ids"][:-1], game, [1, 0, 1], model)


def test_a_pipeline_that_cuts_the_prompt_is_refused(model):
    options = {"tokenizer": make_tokenizer("bytes"), "tokenizer_encode_kwargs": {"truncation": True, "max_length": 4}}
    with pytest.raises(ValueError, match="cuts, pads or rewrites"):
        ip.completion(transformers.pipeline("text-generation", copy.deepcopy(model), **options), "Go on now")


@pytest.mark.parametrize("content", ["m.content", "m.content + ''", "m.content | map(attribute='text') | join"])
def test_content_as_a_list_of_text_parts(model, content):
    tokenizer = make_tokenizer("bytes", template="{% for m in messages %}<s>{{ " + content + " }}{% endfor %}")
    chat = [{"role": "user", "content": [{"type": "text", "text": text}]} for text in ("Hi", "Go on now")]
    game = ip.completion(model, chat, tokenizer=tokenizer, score=next_logit)
    assert_model_gets(tokenizer.encode("<s>Hi<s>Go now", add_special_tokens=False), game, [1, 0, 1], model)


def test_a_cache_of_format_1_is_declined(model, tmp_path, monkeypatch):
    def look_up(*args):
        raise AssertionError("Format 1 was searched.")

    monkeypatch.setattr(CacheFile, "format_1_owner", look_up)
    path = shutil.copy(Path(__file__).parents[2] / "saved/format_1/text_cache.db", tmp_path)
    game = ip.completion(model, "Go on now", tokenizer=make_tokenizer("bytes"), target="so")
    assert game.cached(path)([1, 0, 1]) == pytest.approx(game([1, 0, 1]))
    monkeypatch.setattr(CausalModel, "has_format_1_inputs", True)
    with pytest.raises(AssertionError, match="searched"):
        ip.completion(model, "Go on", tokenizer=make_tokenizer("bytes"), target="so").cached(path)([1, 0])
