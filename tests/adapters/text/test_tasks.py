"""Tags, answer spans and matches with a query, against each library's own answer for texts masked by hand."""

import copy

import numpy as np
import pytest
import torch
import transformers

import interplay as ip
from interplay.core.subsets import all_masks
from tests.support import from_hub

TAGS = ["O", "B-LOC", "B-PER"]
SENTENCE = "the film is unbelievable not bad"
QUESTION = "good cafe"
N_TOKENS = {"unbelievable": 3}


@pytest.fixture(scope="module")
def make(tiny_bert, wordpiece, tmp_path_factory):
    """Makes a tiny BERT with some head, and gives it with the folder that it is saved in."""

    def made(head, labels):
        config = copy.deepcopy(tiny_bert.config)
        config.id2label = dict(enumerate(labels))
        config.label2id = {label: index for index, label in enumerate(labels)}
        torch.manual_seed(1)
        model = getattr(transformers, head)(config).eval()
        folder = tmp_path_factory.mktemp(head)
        model.save_pretrained(folder)
        copy.deepcopy(wordpiece).save_pretrained(folder)
        return model, str(folder)

    return made


@pytest.fixture(scope="module")
def tagger(make):
    return make("BertForTokenClassification", TAGS)


@pytest.fixture(scope="module")
def extractor(make):
    return make("BertForQuestionAnswering", ["start", "end"])


@pytest.fixture(scope="module")
def reranker(make):
    return make("BertForSequenceClassification", ["LABEL_0"])


@pytest.fixture(scope="module")
def library():
    return pytest.importorskip("sentence_transformers")


@pytest.fixture(scope="module")
def embedder(make, library, tmp_path_factory):
    from sentence_transformers.sentence_transformer import modules

    _, encoder = make("BertModel", TAGS)
    parts = [modules.Transformer(encoder), modules.Pooling(16, include_prompt=False), modules.Dense(16, 8)]
    prompts = {"query": "good, ", "document": "cafe! "}
    model = library.SentenceTransformer(modules=parts, prompts=prompts, similarity_fn_name="euclidean", device="cpu")
    folder = str(tmp_path_factory.mktemp("embedder"))
    model.save(folder, create_model_card=False)
    return model, folder


def written(text, mask, stand_in):
    pairs = zip(text.split(), mask, strict=True)
    return " ".join(filter(None, (word if kept else stand_in * N_TOKENS.get(word, 1) for word, kept in pairs)))


@pytest.mark.parametrize("masking", ["mask", "deletion"])
def test_each_tag_of_a_word_is_read_at_its_first_token(tagger, wordpiece, masking):
    model, folder = tagger
    game = ip.text(folder, SENTENCE, tag_of="unbelievable", masking=masking, output="probability")
    is_deleting = masking == "deletion"
    assert ("unbelievable" in game.players) != is_deleting
    masks = all_masks(len(game.players))
    expected = []
    for mask in np.insert(masks, 3, True, 1) if is_deleting else masks:
        text = written(SENTENCE, mask, "" if is_deleting else "[MASK]")
        place = 1 + (mask[:3].sum() if is_deleting else 3)
        expected.append(model(**wordpiece(text, return_tensors="pt")).logits[0, place].softmax(0).tolist())
    by_tag = game.for_targets()
    assert list(by_tag) == TAGS
    assert by_tag["B-PER"].facts.target == "unbelievable: B-PER"
    np.testing.assert_allclose(np.stack([each(masks) for each in by_tag.values()], 1), expected, atol=1e-5)


@pytest.mark.parametrize("strategy", ["first", "max", "average"])
def test_a_pipeline_keeps_its_way_with_sub_words(tagger, wordpiece, strategy):
    options = {"aggregation_strategy": strategy, "ignore_labels": []}
    pipeline = transformers.pipeline("ner", tagger[0], tokenizer=copy.deepcopy(wordpiece), **options)
    pipeline_words = copy.copy(pipeline)
    pipeline_words.group_entities = list  # Neighbours with one tag would be joined.
    game = ip.text(pipeline, SENTENCE, tag_of="unbelievable", masking="deletion", output="probability")
    by_tag = game.for_targets()
    for mask in all_masks(5)[::3]:
        found = pipeline_words(written(SENTENCE, np.insert(mask, 3, True), ""))[mask[:3].sum()]
        assert by_tag[found["entity"]](mask) == pytest.approx(found["score"], abs=1e-5)


def test_the_default_word_is_the_first_entity(tagger, wordpiece):
    model = copy.deepcopy(tagger[0])
    planted = torch.zeros(10, 3)
    planted[:, 0] = 50
    planted[[5, 7], 1] = 100  # The second token of "unbelievable" does not count, and "not" comes after it.
    model.classifier.register_forward_hook(lambda module, inputs, logits: logits + planted[: logits.shape[1]])
    assert ip.text(model, SENTENCE, tokenizer=wordpiece).facts.target == "not: B-LOC"
    with pytest.raises(ValueError, match="finds no entity"):
        ip.text(model, "the film", tokenizer=wordpiece)


def test_a_word_must_be_found_once(tagger, tiny_bert, wordpiece):
    def game(word, model=tagger[0]):
        return ip.text(model, "bad film, bad cafe", tokenizer=wordpiece, tag_of=word, target="O")

    assert game("bad#2").prediction() == game((10, 13)).prediction() != game("bad#1").prediction()
    for word, message in ("bad", "2 times"), ("fil", "not in the text"), ("bad#3", "not in the text"):
        with pytest.raises(ValueError, match=message):
            game(word)
    with pytest.raises(ValueError, match="only to a token classifier"):
        game("film", tiny_bert)


@torch.no_grad()
def span_log_probabilities(model, tokenizer, question, context):
    """Of each first and last token of the context, among its tokens and [CLS]."""
    inputs = tokenizer(question, context, return_tensors="pt")
    output = model(**inputs)
    candidates = [0, *(index for index, text in enumerate(inputs.sequence_ids()) if text == 1)]
    starts, ends = (
        each[0, candidates].double().log_softmax(0)[1:] for each in (output.start_logits, output.end_logits)
    )
    return (starts[:, None] + ends).numpy()


@pytest.mark.parametrize("masking", [None, "deletion"])
def test_an_answer_span_keeps_its_place(extractor, wordpiece, masking):
    model, folder = extractor
    pair = QUESTION, SENTENCE
    game = ip.text(folder, pair, target="unbelievable not", masking=masking)
    masks = all_masks(len(game.players))[::3]
    expected = []
    for mask in np.insert(masks, [5, 5], True, 1) if masking else masks:
        question = written(QUESTION, mask[:2], "" if masking else "[MASK]")
        context = written(SENTENCE, mask[2:], "" if masking else "[UNK]")
        first = mask[2:5].sum() if masking else 3
        expected.append(span_log_probabilities(model, wordpiece, question, context)[first, first + 3])
    np.testing.assert_allclose(game(masks), expected - np.log(-np.expm1(expected)), atol=1e-4)


def test_the_default_span_is_the_likeliest_and_spans_can_be_contrasted(extractor, wordpiece):
    model, _ = extractor
    context = "the film is not bad"
    table = span_log_probabilities(model, wordpiece, QUESTION, context)
    best = np.where(np.tri(5, k=-1, dtype=bool), -np.inf, table)
    first, last = np.unravel_index(best.argmax(), best.shape)
    game = ip.text(model, (QUESTION, context), tokenizer=wordpiece, output="probability")
    assert game.facts.target == repr(" ".join(context.split()[first : last + 1]))
    assert game.prediction() == pytest.approx(np.exp(best.max()), abs=1e-5)
    contrast = ip.text(model, context, query=QUESTION, tokenizer=wordpiece, target=("not bad", (4, 8)))
    assert (contrast.facts.target, contrast.players) == ("'not bad' vs 'film'", tuple(context.split()))
    assert contrast.prediction() == pytest.approx(table[3, 4] - table[1, 1], abs=1e-4)
    with pytest.raises(ValueError, match=r"\(question, context\)"):
        ip.text(model, context, tokenizer=wordpiece)


@pytest.mark.parametrize(("masking", "stand_in"), [(None, "[MASK]"), ("deletion", "")])
def test_a_reranker_holds_its_query(reranker, library, masking, stand_in):
    masks = all_masks(6)[1::3]
    loaded = library.CrossEncoder(reranker[1], device="cpu")
    pairs = [(QUESTION, written(SENTENCE, mask, stand_in)) for mask in masks]
    expected = loaded.predict(pairs, activation_fn=torch.nn.Identity())
    for form in reranker[1], loaded:
        game = ip.text(form, SENTENCE, query=QUESTION, masking=masking)
        assert (game.players, game.facts.target) == (tuple(SENTENCE.split()), "match with 'good cafe'")
        assert game.can_perturb
        np.testing.assert_allclose(game(masks), expected, atol=1e-4)


@pytest.mark.parametrize(("masking", "stand_in"), [(None, "[MASK]"), ("deletion", "")])
def test_embeddings_are_prompted_pooled_and_compared_as_the_library_does(embedder, masking, stand_in):
    model, folder = embedder
    masks = all_masks(6)[::3]
    passages = model.encode_document([written(SENTENCE, mask, stand_in) for mask in masks])
    expected = model.similarity(model.encode_query([QUESTION]), passages)[0]
    for form in folder, model:
        game = ip.text(form, SENTENCE, query=QUESTION, masking=masking)
        assert (game.facts.score, game.can_perturb) == ("negative Euclidean distance", True)
        np.testing.assert_allclose(game(masks), expected, atol=1e-4)


def test_an_embedder_that_rewrites_its_text_is_called_itself(embedder, library):
    class Doubling(library.SentenceTransformer):
        def encode_document(self, texts, **options):
            return super().encode_document([f"{text} {text}" for text in texts], **options)

    model = Doubling(modules=list(embedder[0]), device="cpu")
    game = ip.text(model, "not bad", query=QUESTION)
    expected = model.similarity(model.encode_query([QUESTION]), model.encode_document(["not [MASK]"]))
    assert game([1, 0]) == pytest.approx(expected.item(), abs=1e-5)


def test_pooling_is_never_guessed(make, embedder, wordpiece):
    encoder, folder = make("BertModel", TAGS)
    with pytest.raises(ValueError, match="how its vectors are pooled"):
        ip.text(encoder, "not bad", tokenizer=wordpiece, query=QUESTION)
    with pytest.raises(ValueError, match="was not trained as"):
        ip.text(folder, "not bad", query=QUESTION)
    with pytest.raises(ValueError, match="query="):
        ip.text(embedder[1], "not bad")


# Each task's options, another choice of them, and some inputs of one length.
PASSAGES = ["the film is bad", "bad cafe is good", "not bad the film"]
TASKS = {
    "tagger": ({"tag_of": "bad", "target": "O"}, {"tag_of": "film"}, PASSAGES),
    "extractor": ({"target": "bad"}, {"target": "film"}, [(QUESTION, passage) for passage in PASSAGES]),
    "reranker": ({"query": QUESTION}, {"query": "bad cafe"}, PASSAGES),
    "embedder": ({"query": QUESTION}, {"query": "bad cafe"}, PASSAGES),
}


@pytest.mark.parametrize("task", TASKS)
def test_every_task_has_precision_noise_a_cache_and_data_sets(task, request, tmp_path):
    _, folder = request.getfixturevalue(task)
    options, other_choice, inputs = TASKS[task]
    game = ip.text(folder, inputs[0], **options)
    masks = all_masks(len(game.players))
    exact = game(masks)
    for other in game.perturbed(0), ip.text(folder, inputs[0], precision="bfloat16", **options):
        assert 0 < np.abs(other(masks) - exact).mean() < 0.1 * np.ptp(exact)

    def cached(**changes):
        stored = ip.text(folder, inputs[0], **options | changes).cached(tmp_path / "cache")
        n_before = stored.n_model_rows
        return stored(masks), stored.n_model_rows - n_before

    assert cached()[1] > 0
    assert cached()[1] == 0
    fresh = ip.text(folder, inputs[0], **options | other_choice)
    np.testing.assert_allclose(cached(**other_choice)[0], fresh(masks), atol=1e-5)

    results = ip.explain_many(ip.text_many(folder, inputs, **options), ip.Shapley())
    for text, result in zip(inputs, results, strict=True):
        alone = ip.explain(ip.text(folder, text, **options), ip.Shapley())
        np.testing.assert_allclose(result.totals, alone.totals, atol=1e-4)


def test_real_tags_and_spans():
    pipeline = from_hub(transformers.pipeline, "ner", "dslim/bert-base-NER", aggregation_strategy="first")
    sentence = "She flew to Tallinn on Monday"
    game = ip.text(pipeline, sentence, masking="deletion", output="probability")
    assert game.facts.target == "Tallinn: B-LOC"
    assert game([0, 0, 1, 1, 0]) == pytest.approx(pipeline("to Tallinn on")[0]["score"], abs=1e-5)

    name = "distilbert/distilbert-base-cased-distilled-squad"
    model = from_hub(transformers.AutoModelForQuestionAnswering.from_pretrained, name)
    game = ip.text(model, ("Who built it?", "In 1901 Ada Keller built the bridge."), tokenizer=name)
    assert game.facts.target == "'Ada Keller'"


def test_real_matches(library):
    query, passage, masked = "who built the bridge", "Ada built the bridge", "Ada [MASK] the bridge"
    name = "cross-encoder/ms-marco-MiniLM-L6-v2"
    expected = from_hub(library.CrossEncoder, name).predict([(query, masked)])[0]
    assert ip.text(name, passage, query=query)([1, 0, 1, 1]) == pytest.approx(expected, abs=1e-4)

    name = "sentence-transformers/all-MiniLM-L6-v2"
    model = from_hub(library.SentenceTransformer, name)
    expected = model.similarity(model.encode_query(query), model.encode_document(masked)).item()
    game = ip.text(name, passage, query=query)
    assert game.facts.score == "cosine similarity"
    assert game([1, 0, 1, 1]) == pytest.approx(expected, abs=1e-5)


def test_a_run_does_not_go_on_with_another_query(reranker, tmp_path):
    ip.explain_many(ip.text_many(reranker[1], PASSAGES, query=QUESTION), ip.Shapley(), out=tmp_path)
    with pytest.raises(ValueError, match="settings"):
        ip.explain_many(ip.text_many(reranker[1], PASSAGES, query="bad cafe"), ip.Shapley(), out=tmp_path)
