import copy

import numpy as np
import pytest
import torch
import transformers

import interplay as ip
from interplay.core.subsets import all_masks
from tests.support import from_hub, shared

VOCABULARY = {word: place for place, word in enumerate(["<pad>", "<unk>", "not", "bad", "at", "all", "!"])}


def log_odds(model, tokenizer, *texts):
    with torch.no_grad():
        logits = model(**tokenizer(*texts, return_tensors="pt")).logits[0]
    return float(logits[1] - logits[0])


class Lstm(torch.nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.lstm, self.head = torch.nn.LSTM(8, 8, 2, batch_first=True, dropout=0.5), torch.nn.Linear(8, 2)

    def forward(self, vectors):
        return self.head(self.lstm(vectors)[0][:, -1])


@pytest.mark.parametrize(
    ("masking", "masked", "printed"),
    [
        (None, "the [MASK] [MASK] [MASK] film, [MASK] bad!", "[MASK]"),
        ("padding", "the [PAD] [PAD] [PAD] film, [PAD] bad!", "[PAD]"),
        ("unknown", "the [UNK] [UNK] [UNK] film, [UNK] bad!", "[UNK]"),
        ("deletion", "the film, bad!", "deletion"),
    ],
)
def test_whole_words_are_masked(tiny_bert, wordpiece, masking, masked, printed):
    game = ip.text(tiny_bert, "the unbelievable film, not bad!", tokenizer=wordpiece, masking=masking, target="glad")
    assert game(all_masks(5))[0b10101] == pytest.approx(log_odds(tiny_bert, wordpiece, masked), abs=1e-4)
    assert f"with {printed}" in str(ip.explain(game))


def test_players_are_words_with_offsets_into_the_original(tiny_bert, wordpiece):
    text = "  The Cafe\u0301, the café 👩‍👩‍👧 isn't 3.5-star 好看!"
    game = ip.text(tiny_bert, text, tokenizer=wordpiece)
    assert game.players == ("The", "Cafe\u0301", "the", "café", "👩‍👩‍👧", "isn't", "3.5-star", "好看")
    assert tuple(text[span.start : span.end] for span in game.facts.spans) == game.players


def test_repeated_words_are_told_apart():
    e = ip.explain(ip.text(lambda texts: [text.endswith("the") * 1.0 for text in texts], "the cat the", mask_token="_"))
    assert e.terms.indices.tolist() == [(2,)]
    assert "█  the#2" in str(e)


def test_picked_words_leave_the_others_as_context(tiny_bert, wordpiece):
    game = ip.text(tiny_bert, "the film is not bad", tokenizer=wordpiece, players=["bad", 1], target=1)
    assert game.players == ("film", "bad")
    assert game([0, 0]) == pytest.approx(log_odds(tiny_bert, wordpiece, "the [MASK] is not [MASK]"), abs=1e-4)


@pytest.mark.parametrize(
    ("masking", "masked"), [("mask", ("[MASK] film", "[MASK] bad")), ("deletion", ("film", "bad"))]
)
def test_sentence_pairs(tiny_bert, wordpiece, masking, masked):
    game = ip.text(tiny_bert, ("good film", "not bad"), tokenizer=wordpiece, masking=masking, target=1)
    assert game([0, 1, 0, 1]) == pytest.approx(log_odds(tiny_bert, wordpiece, *masked), abs=1e-4)


def test_noise_goes_on_kept_words_only_and_leaves_the_model_as_found(tiny_bert, wordpiece):
    model = copy.deepcopy(tiny_bert).train()
    game = ip.text(model, "not bad", tokenizer=wordpiece)
    plain, noisy, twice = (g(all_masks(2)) for g in (game, game.perturbed(1), game.perturbed(1).perturbed(1)))
    assert plain[0] == pytest.approx(noisy[0], abs=1e-6)
    assert np.abs(plain - noisy)[1:].min() > 1e-5
    assert (twice != noisy)[1:].all()
    assert np.abs(plain - noisy).max() < 0.5
    assert model.training
    assert not model.get_input_embeddings()._forward_hooks
    np.testing.assert_array_equal(noisy, ip.text(tiny_bert, "not bad", tokenizer=wordpiece).perturbed(1)(all_masks(2)))


def test_tokenizer_options_are_honoured_and_nothing_is_cut(tiny_bert, wordpiece):
    left = copy.deepcopy(wordpiece)
    left.padding_side = "left"
    scores = [
        ip.text(tiny_bert, "not bad film", tokenizer=t, masking="deletion")(all_masks(3)) for t in (left, wordpiece)
    ]
    np.testing.assert_array_equal(*scores)
    bare = ip.text(tiny_bert, "not bad", tokenizer=wordpiece, target=1, tokenizer_options={"add_special_tokens": False})
    assert bare([1, 1]) == pytest.approx(
        log_odds(tiny_bert, lambda *t, **o: wordpiece(*t, add_special_tokens=False, **o), "not bad"), abs=1e-4
    )
    with pytest.raises(ValueError, match="42 tokens, and the model takes at most 32"):
        ip.text(tiny_bert, "bad " * 40, tokenizer=wordpiece, tokenizer_options={"truncation": True})


@pytest.mark.parametrize("inside", [True, False])
def test_plain_pytorch_models_over_embeddings(inside):
    lstm = Lstm()
    embedding = torch.nn.Embedding(len(VOCABULARY), 8)
    model, options = (torch.nn.Sequential(embedding, lstm), {}) if inside else (lstm, {"embedding": embedding})
    game = ip.text(model, "Not bad, truly!", tokenizer=VOCABULARY, target=1, **options)
    e = ip.explain(game, ip.OnManifold())
    logits = lstm.eval()(embedding(torch.tensor([[2, 0, 1, 6]])))[0].tolist()
    assert game([1, 0, 1]) == pytest.approx(logits[1] - logits[0], abs=1e-6)
    assert (e.facts.masking, e.certificate.converged) == ("<pad>", True)
    assert e.churn is not None
    assert np.isfinite(
        ip.text(model, "not bad", tokenizer=VOCABULARY, masking="deletion", **options).perturbed(0)(all_masks(2))
    ).all()


def test_a_function_of_strings_works_without_noise():
    seen = []
    game = ip.text(lambda texts: seen.extend(texts) or [4.0 * ("not bad" in text) for text in texts], "not bad at all")
    e = ip.explain(game)
    assert e.terms[["players", "kind"]].to_numpy().tolist() == [[("not", "bad"), "and"]]
    assert {"not at all", "bad at", ""} <= set(seen)
    assert len(seen) - 2 == len(set(seen)) == e.masks  # the first two are repeated, to see that they repeat
    assert (e.churn, e.facts.masking) == (None, "deletion")


def test_a_25_word_sentence_takes_at_most_2048_masks(tiny_bert, wordpiece):
    assert ip.explain(ip.text(tiny_bert, "the film is not bad " * 5, tokenizer=wordpiece)).masks <= 2048


def test_a_folder_loads_and_an_untrained_head_is_refused(tiny_bert, wordpiece, tmp_path):
    for name, model in ("trained", tiny_bert), ("headless", tiny_bert.bert):
        model.save_pretrained(tmp_path / name)
        wordpiece.save_pretrained(tmp_path / name)
    state = torch.get_rng_state()
    assert ip.text(tmp_path / "trained", "not bad", target=1)([1, 1]) == pytest.approx(
        log_odds(tiny_bert, wordpiece, "not bad"), abs=1e-5
    )
    with pytest.raises(ValueError, match="not trained as a text classifier"):
        ip.text(tmp_path / "headless", "not bad")
    assert torch.equal(state, torch.get_rng_state())


def test_a_decoder_without_mask_or_padding_tokens_deletes():
    tokenizer = from_hub(transformers.AutoTokenizer.from_pretrained, "distilbert/distilgpt2")
    model = transformers.GPT2ForSequenceClassification(transformers.GPT2Config(n_embd=8, n_layer=1, n_head=1)).eval()
    game = ip.text(model, "an unbelievably dull film", tokenizer=tokenizer, target=1)
    assert game(all_masks(4))[0b1001] == pytest.approx(log_odds(model, tokenizer, "an film"), abs=1e-5)
    with pytest.raises(ValueError, match="no mask token"):
        ip.text(model, "dull", tokenizer=tokenizer, masking="mask")


def test_distilbert_scores_match_the_reference(distilbert):
    game = ip.text(distilbert, "the plot is thin but the acting is not bad")
    np.testing.assert_allclose(
        game(all_masks(10)[::11]), np.load(shared("games/perturbed/sentence_a.npy"))[0, ::11], atol=1e-3
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"text": " … "}, "no players"),
        ({"players": ["god"]}, "no word 'god'"),
        ({"players": [7]}, "from 0 to 1"),
        ({"masking": "blank"}, "no masking 'blank'"),
        ({"target": "angry"}, "no class 'angry'.*'sad', 'glad'"),
        ({"tokenizer": None}, "needs tokenizer="),
        ({"text": "a " * 200_000}, "limit is 200,000"),
    ],
)
def test_bad_input_names_the_cause(tiny_bert, wordpiece, options, cause):
    with pytest.raises(ValueError, match=cause):
        ip.text(**{"model": tiny_bert, "text": "not bad", "tokenizer": wordpiece} | options)


def test_the_halves_of_a_pair_get_different_stand_ins(tiny_bert, wordpiece):
    pair = "good film", "not bad"
    game = ip.text(tiny_bert, pair, tokenizer=wordpiece, target=1)
    assert game([0] * 4) == pytest.approx(log_odds(tiny_bert, wordpiece, "[MASK] [MASK]", "[UNK] [UNK]"), abs=1e-5)
    assert game.facts.masking == "[MASK] and [UNK]"
    assert ip.text(tiny_bert, pair, tokenizer=wordpiece, players=["not", "bad"]).facts.masking == "[MASK]"
    deleting = ip.text(tiny_bert, pair, tokenizer=wordpiece, target=1, masking="deletion")
    assert deleting([1, 1, 0, 0]) == pytest.approx(log_odds(tiny_bert, wordpiece, "good film", ""), abs=1e-5)


@pytest.mark.parametrize(
    ("head", "task"),
    [
        ("BertForMultipleChoice", "multiple-choice"),
        ("BertForMaskedLM", "fill-mask"),
        ("BertLMHeadModel", "text-generation"),
    ],
)
def test_a_model_for_another_task_is_refused_by_that_task(tiny_bert, wordpiece, tmp_path, head, task):
    model = getattr(transformers, head)(copy.deepcopy(tiny_bert.config))
    model.save_pretrained(tmp_path)
    forms = [tmp_path, model]
    if task in ("fill-mask", "text-generation"):
        forms.append(transformers.pipeline(task, model, tokenizer=copy.deepcopy(wordpiece)))
    for form in forms:
        with pytest.raises(ValueError, match=f"is for {task}"):
            ip.text(form, "not bad", tokenizer=wordpiece)


@pytest.mark.parametrize("head", ["BertModel", "BertForMaskedLM"])
def test_an_encoder_by_name_is_read_by_a_score(tiny_bert, wordpiece, tmp_path, head):
    model = getattr(transformers, head)(copy.deepcopy(tiny_bert.config)).eval()
    model.save_pretrained(tmp_path)
    wordpiece.save_pretrained(tmp_path)
    expected = model.base_model(**wordpiece("[MASK] bad", return_tensors="pt")).last_hidden_state[0, 0, 0].item()
    games = ip.text_many(tmp_path, ["not bad"], score=lambda output: output.last_hidden_state[:, 0, 0])
    assert games[0]([0, 1]) == pytest.approx(expected, abs=1e-5)


def test_a_score_gets_what_a_pipeline_returns(tiny_bert, wordpiece):
    pipeline = transformers.pipeline("text-classification", tiny_bert, tokenizer=wordpiece)
    game = ip.text(pipeline, "not bad", score=lambda answers: [answer["score"] for answer in answers])
    assert game([0, 1]) == pytest.approx(pipeline("[MASK] bad")[0]["score"])


def test_a_pipeline_in_training_mode_is_explained_without_dropout_and_says_so(tiny_bert, wordpiece):
    model = copy.deepcopy(tiny_bert).train()
    pipeline = transformers.pipeline("text-classification", model, tokenizer=wordpiece, function_to_apply="sigmoid")
    result = ip.explain(ip.text(pipeline, "not bad", output="probability"), ip.Shapley())
    assert "training mode" in str(result)
    assert model.training
    model.eval()
    assert result.prediction == pytest.approx(pipeline("not bad")[0]["score"], abs=1e-6)
    assert not ip.explain(ip.text(pipeline, "not bad"), ip.Shapley()).notes


def test_many_texts_keep_a_pipelines_parameters(tiny_bert, wordpiece, tmp_path):
    def explain(**parameters):
        pipeline = transformers.pipeline("text-classification", tiny_bert, tokenizer=wordpiece, **parameters)
        games = ip.text_many(pipeline, ["not bad", "good"], output="probability")
        return pipeline("not bad")[0]["score"], ip.explain_many(games, out=tmp_path)[0].prediction

    expected, found = explain(function_to_apply="sigmoid")
    assert found == pytest.approx(expected, abs=1e-6)
    with pytest.raises(ValueError, match="differs in"):
        explain()


def test_zero_shot_labels_may_be_given_as_classes(tiny_bert, wordpiece, tmp_path):
    model = copy.deepcopy(tiny_bert)
    model.config.label2id = {"contradiction": 0, "entailment": 1}
    pipeline = transformers.pipeline("zero-shot-classification", model, tokenizer=wordpiece)
    game = ip.text(pipeline, "not bad", classes=["good", "bad"], output="probability").cached(tmp_path / "cache.db")
    assert game([1, 1]) == pytest.approx(pipeline("not bad", ["good", "bad"])["scores"][0], abs=1e-6)
    with pytest.raises(ValueError, match="zero-shot pipeline needs labels"):
        ip.text(pipeline, "not bad")


def test_a_text_that_would_be_cut_is_refused(tiny_bert, wordpiece):
    cutting = {"truncation": True, "max_length": 5}
    pipeline = transformers.pipeline("text-classification", tiny_bert, tokenizer=wordpiece, **cutting)
    for model, options in (pipeline, {}), (tiny_bert, {"tokenizer": wordpiece, "tokenizer_options": cutting}):
        assert len(ip.text(model, "is not bad", **options).players) == 3
        with pytest.raises(ValueError, match="6 tokens, and the model takes at most 5"):
            ip.text(model, "film is not bad", **options)
    # RoBERTa's first two positions are not for tokens.
    sizes = {"hidden_size": 12, "num_hidden_layers": 1, "intermediate_size": 4, "vocab_size": 32}
    roberta = transformers.RobertaForSequenceClassification(
        transformers.RobertaConfig(max_position_embeddings=7, **sizes)
    )
    with pytest.raises(ValueError, match="at most 5"):
        ip.text(roberta, "film is not bad", tokenizer=wordpiece)


@pytest.mark.parametrize(
    "options",
    [
        {"noise": 0.1},
        {"tokenizer": VOCABULARY},
        {"embedding": torch.nn.Embedding(1, 1)},
        {"tokenizer_options": {"add_special_tokens": False}},
        {"mask_token": "_", "masking": "deletion"},
        {"mask_token": "_", "imputer": "conditional"},
    ],
    ids=lambda options: " ".join(options),
)
def test_options_that_do_not_apply_to_a_function_are_refused(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))}= do(es)? not apply"):
        ip.text(lambda texts: list(map(len, texts)), "not bad", **options)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"mask_token": "_"}, "mask_token= does not apply"),
        ({"embedding": torch.nn.Embedding(1, 1)}, "no part of the model"),
        ({"tokenizer_options": {"max_lenght": 3}}, "'max_lenght' cannot apply"),
        ({"tokenizer_options": {"is_split_into_words": True}}, "cannot apply"),
        ({"tokenizer": VOCABULARY, "tokenizer_options": {"padding": True}}, "does not apply to a mapping"),
    ],
)
def test_options_that_do_not_apply_to_a_network_are_refused(tiny_bert, wordpiece, options, cause):
    with pytest.raises(ValueError, match=cause):
        ip.text(tiny_bert, "not bad", **{"tokenizer": wordpiece} | options)


def test_noise_that_cannot_be_added_is_refused_only_if_asked_for():
    model = torch.nn.EmbeddingBag(len(VOCABULARY), 2)
    assert ip.explain(ip.text(model, "not bad", tokenizer=VOCABULARY)).churn is None
    with pytest.raises(ValueError, match="noise= cannot apply"):
        ip.text(model, "not bad", tokenizer=VOCABULARY, noise=0.1)


def test_a_parameter_of_unknown_meaning_is_not_guessed(wordpiece):
    class Padded(torch.nn.Embedding):
        def forward(self, ids, mask):  # Nothing says whether this marks the tokens or the padding.
            return super().forward(ids).masked_fill(mask[..., None], 0).sum(1)

    with pytest.raises(ValueError, match=r"'mask'.*Name the parameters"):
        ip.text(Padded(32, 2), "not bad", tokenizer=wordpiece)
