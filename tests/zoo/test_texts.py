"""Masked scores of text models, against each model called by hand on the masked text."""

import copy
import os

import numpy as np
import pytest
import tokenizers
import torch
import transformers
from torch import nn

import interplay as ip
from interplay.core.subsets import all_masks

ARCHITECTURES = """
albert bert big_bird bigbird_pegasus biogpt bloom camembert canine convbert ctrl data2vec-text deberta deberta-v2
distilbert electra ernie esm falcon flaubert funnel gemma gemma2 gemma3_text gpt2 gpt_bigcode gpt_neox gptj llama
longformer mbart megatron-bert mistral mixtral mobilebert modernbert mpnet mpt olmo2 opt phi phi3 qwen2 qwen3
rembert roberta roformer squeezebert t5 xlm xlm-roberta xlnet
""".split()  # noqa: SIM905
# Each configuration takes those of these that it knows.
SIZES = {
    16: "hidden_size embedding_size d_model n_embd dim emb_dim intermediate_size d_ff d_inner ffn_dim hidden_dim "
    "encoder_ffn_dim decoder_ffn_dim pooler_hidden_size word_embed_proj_dim true_hidden_size intra_bottleneck_size",
    1: "num_hidden_layers num_layers n_layer n_layers encoder_layers decoder_layers num_decoder_layers",
    2: "num_attention_heads num_key_value_heads num_heads n_head n_heads "
    "encoder_attention_heads decoder_attention_heads",
    8: "head_dim d_head d_kv rotary_dim attention_window",
    0.5: "initializer_range init_std",
}
SETTINGS = {"mobilebert": {"initializer_range": 0.15}}  # It has no layer norm, and would saturate.
TEXT = "the film is not bad!"
PAIR = "good film", "not bad"
CORPUS = ["The film is not bad, not bad at all (really).", "An unbelievable film: good!", "film is good"]


def tiny(architecture, auto=transformers.AutoModelForSequenceClassification, **settings):
    known = transformers.AutoConfig.for_model(architecture).to_dict()
    sizes = {name: size for size, names in SIZES.items() for name in names.split() if name in known}
    tokens = {"vocab_size": 400, "pad_token_id": 0, "bos_token_id": 2, "eos_token_id": 3, "decoder_start_token_id": 0}
    torch.manual_seed(0)
    return auto.from_config(transformers.AutoConfig.for_model(architecture, **sizes | tokens | settings)).eval()


def written(text, mask, stand_in="[MASK]"):
    """The words of a text, each of one token, with stand-ins or deleted."""
    words = [word if kept else stand_in for word, kept in zip(text.rstrip("!").split(), mask, strict=True)]
    return " ".join(filter(None, words)) + "!" * text.endswith("!")


def written_pair(mask):
    return written(PAIR[0], mask[:2]), written(PAIR[1], mask[2:], "[UNK]")


@torch.no_grad()
def by_hand(call, tokenizer, inputs, **options):
    """The log-odds of the second class."""
    outputs = [call(tokenizer(*texts, return_tensors="pt", **options)) for texts in inputs]
    return np.array([getattr(output, "logits", output).double().diff().item() for output in outputs])


def by_keywords(model):
    return lambda encoding: model(**encoding)


@pytest.mark.parametrize("architecture", ARCHITECTURES)
def test_architectures(architecture, wordpiece):
    masks = all_masks(5)[[31, 3, 9, 22, 30]]
    for dtype, tolerance in (torch.float32, 1e-4), (torch.bfloat16, 0.03):
        model = tiny(architecture, **SETTINGS.get(architecture, {})).to(dtype)
        for masking, stand_in in (None, "[MASK]"), ("deletion", ""):
            game = ip.text(model, TEXT, tokenizer=wordpiece, target=1, masking=masking)
            expected = by_hand(by_keywords(model), wordpiece, [[written(TEXT, mask, stand_in)] for mask in masks])
            np.testing.assert_allclose(game(masks), expected, atol=tolerance * max(np.abs(expected).max(), 1))
        assert game.can_perturb == (architecture != "canine")  # It hashes characters, and has no table.
        if game.can_perturb and dtype == torch.float32:
            assert (game.perturbed(0)(masks) != game(masks)).any()


def trained(family):
    special = ["<pad>", "<unk>", "<s>", "</s>", "<mask>"]
    if family == "byte-level BPE":
        backend = tokenizers.ByteLevelBPETokenizer()
        backend.train_from_iterator(CORPUS, min_frequency=1, special_tokens=special, show_progress=False)
    elif family == "SentencePiece":
        backend = tokenizers.SentencePieceBPETokenizer()
        backend.train_from_iterator(CORPUS, min_frequency=1, special_tokens=special, show_progress=False)
    else:
        backend = tokenizers.BertWordPieceTokenizer()
        backend.train_from_iterator(CORPUS, min_frequency=1, special_tokens=[*special, "[UNK]"], show_progress=False)
    backend = tokenizers.Tokenizer.from_str(backend.to_str())
    backend.post_processor = tokenizers.processors.TemplateProcessing(
        "<s> $A </s>", "<s> $A </s> $B:1 </s>:1", [("<s>", 2), ("</s>", 3)]
    )
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=backend, pad_token="<pad>", unk_token="<unk>", mask_token="<mask>"
    )


@pytest.mark.parametrize("family", ["WordPiece", "byte-level BPE", "SentencePiece"])
def test_deletion_gives_the_text_that_a_person_would_have_typed(family):
    tokenizer, model = trained(family), tiny("bert")
    game = ip.text(model, "The film is bad, (really good)", tokenizer=tokenizer, masking="deletion", target=1)
    typed = {
        (0, 1, 1, 1, 1, 1): "film is bad, (really good)",
        (0, 0, 1, 0, 1, 1): "is, (really good)",
        (1, 1, 1, 1, 0, 1): "The film is bad, (good)",
        (1, 0, 0, 1, 1, 0): "The bad, (really)",
    }
    expected = by_hand(by_keywords(model), tokenizer, [[text] for text in typed.values()])
    np.testing.assert_allclose(game(list(typed)), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("family", "masked", "edits_ids"),
    [
        ("WordPiece", "The <mask> is not <mask>, <mask>", True),
        ("byte-level BPE", "The<mask> is not<mask>,<mask>", True),
        ("SentencePiece", "The<mask> is not<mask>,<mask>", False),  # A comma after a stand-in starts a new word.
    ],
)
def test_stand_ins_give_the_tokens_of_the_masked_text(family, masked, edits_ids):
    tokenizer, model = trained(family), tiny("bert")
    text = "The film is not at, bad" if family == "SentencePiece" else "The film is not bad, bad"
    game = ip.text(model, text, tokenizer=tokenizer, target=1)
    if family == "SentencePiece":
        masked = masked.replace(",<mask>", "," + "<mask>" * len(tokenizer.tokenize("bad")))
    assert game([1, 0, 1, 1, 0, 0]) == pytest.approx(by_hand(by_keywords(model), tokenizer, [[masked]]), abs=1e-5)
    assert (game.facts.route is None) == edits_ids


@pytest.mark.parametrize("family", ["WordPiece", "byte-level BPE", "SentencePiece"])
def test_noise_follows_a_word_through_deletion(family):
    class Last(nn.Module):
        def __init__(self):
            super().__init__()
            self.table = nn.Embedding.from_pretrained(torch.zeros(400, 1))

        def forward(self, input_ids):
            return self.table(input_ids)[:, -2]

    game = ip.text(Last(), "The film is not", tokenizer=trained(family), masking="deletion").perturbed(0)
    scores = game([[1, 1, 1, 1], [0, 0, 1, 1], [1, 0, 0, 1]])
    assert scores[0] != 0
    assert (scores == scores[0]).all()


class Logits(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, input_ids, attention_mask, token_type_ids):
        return self.model(input_ids, attention_mask, token_type_ids).logits


def peft_model(model, method, **settings):
    peft = pytest.importorskip("peft")
    wrapped = peft.get_peft_model(model, getattr(peft, method)(task_type="SEQ_CLS", **settings))
    return wrapped.eval()


def offloaded(model, folder):
    return pytest.importorskip("accelerate").disk_offload(model, folder, execution_device="cpu")


def in_order(encoding):
    return encoding.input_ids, encoding.attention_mask, encoding.token_type_ids


WRAPPERS = {
    "LoRA": lambda model, *_: peft_model(model, "LoraConfig", init_lora_weights=False),
    "prompt tuning": lambda model, *_: peft_model(model, "PromptTuningConfig", num_virtual_tokens=2),
    "compiled": lambda model, *_: torch.compile(model, backend="eager"),
    "parallel": lambda model, *_: nn.DataParallel(model),
    "offloaded": lambda model, _, folder: offloaded(model, folder),
    "traced": lambda model, example, _: torch.jit.trace(Logits(model), in_order(example), check_trace=False),
    "exported": lambda model, example, _: torch.export.export(Logits(model), (), dict(example)).module(),
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", WRAPPERS)
def test_wrappers_get_the_token_types_of_a_pair(name, wordpiece, tmp_path):
    model = WRAPPERS[name](tiny("bert"), wordpiece(*PAIR, return_tensors="pt"), tmp_path)
    masks = all_masks(4)
    expected = by_hand(by_keywords(model), wordpiece, map(written_pair, masks))
    game = ip.text(model, PAIR, tokenizer=wordpiece, target=1)
    np.testing.assert_allclose(game(masks), expected, atol=1e-4)
    assert game.can_perturb == (name not in ("traced", "exported"))
    assert (ip.explain(game).churn is not None) == game.can_perturb


class Head(nn.Module):
    def __init__(self):
        super().__init__()
        self.bert, self.head = tiny("bert", transformers.AutoModel), nn.Linear(16, 2)

    def logits(self, *args, **inputs):
        return self.head(self.bert(*args, **inputs).pooler_output)


class Named(Head):
    def forward(self, token_type_ids, attention_mask, input_ids, labels=None):
        return {"logits": self.logits(input_ids, attention_mask, token_type_ids), "loss": labels}


class OtherNames(Head):
    def forward(self, ids, segments, mask):
        return self.logits(ids, mask, segments)


class Optional(Head):
    def forward(self, x, labels=None, mask=None, segments=None):
        return self.logits(x, attention_mask=mask, token_type_ids=segments)


class Keywords(Head):
    def forward(self, **inputs):
        return self.logits(**inputs)


class Together(Head):
    def forward(self, batch):
        return self.logits(**batch)


class Subclass(transformers.BertPreTrainedModel):
    def __init__(self):
        body = Head()
        super().__init__(body.bert.config)
        self.bert, self.head = body.bert, body.head

    logits = Head.logits
    forward = OtherNames.forward


@pytest.mark.parametrize("head", [Named, OtherNames, Optional, Keywords, Together, Subclass])
def test_own_heads(head, wordpiece):
    model, masks = head().eval(), all_masks(4)
    game = ip.text(model, PAIR, tokenizer=wordpiece, target=1)
    expected = by_hand(lambda encoding: model.logits(**encoding), wordpiece, map(written_pair, masks))
    np.testing.assert_allclose(game(masks), expected, atol=1e-5)
    assert game.facts.noise == "0.01 on word embeddings"


class Small(nn.Module):
    def __init__(self, batch_first=True):
        super().__init__()
        torch.manual_seed(0)
        self.positions, self.words = nn.Embedding(32, 4), nn.Embedding(32, 4)
        self.lstm = nn.LSTM(4, 2, batch_first=batch_first)

    def forward(self, input_ids: torch.Tensor, attention_mask: torch.Tensor):
        vectors = self.positions(attention_mask.cumsum(1)) + self.words(input_ids)
        return (self.lstm(vectors)[0] * attention_mask[..., None]).mean(1)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ["two tables", "scripted", "mixes the rows of a batch", "padded"])
def test_small_modules(kind, wordpiece):
    model = Small(batch_first=kind != "mixes the rows of a batch").eval()
    model = torch.jit.script(model) if kind == "scripted" else model
    options = {"padding": "max_length", "max_length": 12} if kind == "padded" else {}
    masks = all_masks(5)
    for masking, stand_in in (None, "[MASK]"), ("deletion", ""):
        game = ip.text(model, TEXT, tokenizer=wordpiece, target=1, tokenizer_options=options, masking=masking)
        inputs = [[written(TEXT, mask, stand_in)] for mask in masks]
        expected = by_hand(lambda given: model(given.input_ids, given.attention_mask), wordpiece, inputs, **options)
        np.testing.assert_allclose(game(masks), expected, atol=1e-6)
    assert game.can_perturb == (kind != "scripted")
    if game.can_perturb:  # The noise is on the words, and all of them are gone.
        bare = ip.text(model, "not bad", tokenizer=wordpiece, target=1)
        assert bare.perturbed(0)([0, 0]) == bare([0, 0])


def test_a_decoder_without_a_padding_token(wordpiece):
    model, masks = tiny("llama", pad_token_id=None), all_masks(5)
    expected = by_hand(by_keywords(model), wordpiece, [[written(TEXT, mask)] for mask in masks])
    np.testing.assert_allclose(ip.text(model, TEXT, tokenizer=wordpiece, target=1)(masks), expected, atol=1e-5)


def test_noise_finds_a_table_that_only_shares_the_named_ones_weights(wordpiece):
    model = tiny("t5", transformers.AutoModelForTextEncoding)
    game = ip.text(model, TEXT, tokenizer=wordpiece, score=lambda output: output.last_hidden_state[:, 1, 0])
    assert game.perturbed(0)([1] * 5) != game([1] * 5)


def test_a_tokenizer_without_offsets():
    tokenizer, model = transformers.ByT5Tokenizer(), tiny("bert")
    game = ip.text(model, "not so bad", tokenizer=tokenizer, target=1)
    assert game([0, 1, 1]) == pytest.approx(by_hand(by_keywords(model), tokenizer, [["so bad"]]), abs=1e-5)
    assert not game.can_perturb


class Shouting(transformers.TextClassificationPipeline):
    def preprocess(self, inputs, **options):
        return super().preprocess(inputs.replace("[MASK] bad", "good"), **options)


@pytest.mark.parametrize(
    ("settings", "parameters"),
    [
        ({}, {}),
        ({"num_labels": 3}, {"function_to_apply": "sigmoid", "top_k": 2}),
        ({"num_labels": 3}, {"function_to_apply": "none"}),
        ({"num_labels": 3, "problem_type": "multi_label_classification"}, {}),
        ({"num_labels": 3, "problem_type": "multi_label_classification"}, {"function_to_apply": "softmax"}),
        ({"num_labels": 1}, {}),
        ({"num_labels": 1, "problem_type": "regression"}, {}),
        ({}, {"add_special_tokens": False}),
        ({}, {"padding": "max_length", "max_length": 12, "truncation": True}),
        ({}, {"pipeline_class": Shouting}),
    ],
    ids=str,
)
def test_classification_pipelines(settings, parameters, wordpiece):
    pipeline = transformers.pipeline("sentiment-analysis", tiny("bert", **settings), tokenizer=wordpiece, **parameters)
    label = pipeline(TEXT, top_k=None)[0]["label"]
    is_raw = parameters.get("function_to_apply") == "none" or settings.get("problem_type") == "regression"
    game = ip.text(pipeline, TEXT, output=None if is_raw else "probability")
    answers = pipeline([written(TEXT, mask) for mask in all_masks(5)], top_k=None)
    expected = [entry["score"] for answer in answers for entry in answer if entry["label"] == label]
    np.testing.assert_allclose(game(all_masks(5)), expected, atol=1e-5)
    assert game.can_perturb == ("pipeline_class" not in parameters)


class OwnZeroShot(transformers.ZeroShotClassificationPipeline):
    pass


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"multi_label": True},
        {"hypothesis_template": "the film is {}"},
        {"candidate_labels": "good"},
        {"pipeline_class": OwnZeroShot},
    ],
    ids=str,
)
def test_zero_shot_pipelines(parameters, wordpiece):
    names = {"contradiction": 0, "neutral": 1, "entailment": 2}
    model = tiny("bert", label2id=names, id2label=dict(enumerate(names)))
    parameters = {"candidate_labels": ["good", "bad", "unbelievable"]} | parameters
    pipeline = transformers.pipeline("zero-shot-classification", model, tokenizer=wordpiece, **parameters)
    label = pipeline("not bad film")["labels"][0]
    game = ip.text(pipeline, "not bad film", output="probability")
    answers = pipeline([written("not bad film", mask) for mask in all_masks(3)])
    expected = [answer["scores"][answer["labels"].index(label)] for answer in answers]
    np.testing.assert_allclose(game(all_masks(3)), expected, atol=1e-5)
    assert ip.explain(game).facts.target == label
    assert game.can_perturb == ("pipeline_class" not in parameters)


def text_pipeline(name):
    from sklearn import ensemble, linear_model, model_selection, naive_bayes, pipeline, svm
    from sklearn.feature_extraction.text import TfidfVectorizer

    final = {
        "logistic": linear_model.LogisticRegression(),
        "search": linear_model.LogisticRegression(),
        "svm": svm.LinearSVC(),
        "bayes": naive_bayes.MultinomialNB(),
        "forest": ensemble.RandomForestClassifier(5, random_state=0),
        "ridge": linear_model.Ridge(),
    }[name]
    model = pipeline.make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), final)
    if name == "search":
        model = model_selection.GridSearchCV(model, {"logisticregression__C": [1, 2]}, cv=2)
    return model.fit(["not bad", "bad film", "the film is good", "is not good"], [1, 0, 1, 0])


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("logistic", lambda model, texts: model.decision_function(texts)),
        ("search", lambda model, texts: model.decision_function(texts)),
        ("svm", lambda model, texts: model.decision_function(texts)),
        ("bayes", lambda model, texts: np.diff(model.predict_log_proba(texts))[:, 0]),
        ("forest", lambda model, texts: model.predict_proba(texts)[:, 1]),
        ("ridge", lambda model, texts: model.predict(texts)),
    ],
)
def test_scikit_learn_pipelines(name, call):
    model, masks = text_pipeline(name), all_masks(5)
    game = ip.text(model, TEXT, target=None if name == "ridge" else 1)
    np.testing.assert_allclose(game(masks), call(model, [written(TEXT, mask, "") for mask in masks]), atol=1e-9)


def test_an_onnx_session_with_a_tokenizer(wordpiece):
    parser, runtime = pytest.importorskip("onnx.parser"), pytest.importorskip("onnxruntime")
    graph = parser.parse_model("""<ir_version: 9, opset_import: ["": 13]>
        classifier (int32[n, t] token_type_ids, int64[n, t] input_ids) => (float[n, 1] logits) <int64[1] axis = {1}> {
            ids = Cast<to = 1>(input_ids)
            types = Cast<to = 1>(token_type_ids)
            sum = Add(ids, types)
            sines = Sin(sum)
            logits = ReduceSum(sines, axis)
        }""")
    session = runtime.InferenceSession(graph.SerializeToString())
    expected = []
    for mask in all_masks(4):
        given = wordpiece(*written_pair(mask), return_tensors="np")
        feed = {"input_ids": given.input_ids, "token_type_ids": given.token_type_ids.astype(np.int32)}
        expected.append(session.run(None, feed)[0].item())
    np.testing.assert_allclose(ip.text(session, PAIR, tokenizer=wordpiece)(all_masks(4)), expected, atol=1e-5)


@pytest.mark.heavy
def test_a_keras_model_of_fixed_length(wordpiece):
    os.environ.setdefault("KERAS_BACKEND", "torch")
    keras = pytest.importorskip("keras")
    layers = keras.layers
    model = keras.Sequential(
        [keras.Input((12,), dtype="int32"), layers.Embedding(32, 4), layers.Flatten(), layers.Dense(2, "softmax")]
    )
    options = {"padding": "max_length", "max_length": 12}
    game = ip.text(model, TEXT, tokenizer=wordpiece, tokenizer_options=options, masking="deletion", target=1)
    ids = wordpiece([written(TEXT, mask, "") for mask in all_masks(5)], return_tensors="np", **options).input_ids
    np.testing.assert_allclose(game(all_masks(5)), np.diff(np.log(model.predict(ids, verbose=0)))[:, 0], atol=1e-5)
    with pytest.raises(ValueError, match="Pad as in training"):
        ip.text(model, TEXT, tokenizer=wordpiece)


def test_sentence_transformers(wordpiece, tmp_path):
    library = pytest.importorskip("sentence_transformers")
    tiny("bert", num_labels=1).save_pretrained(tmp_path)
    copy.deepcopy(wordpiece).save_pretrained(tmp_path)
    reranker, masks = library.CrossEncoder(str(tmp_path)), all_masks(4)
    expected = reranker.predict([written_pair(mask) for mask in masks])
    np.testing.assert_allclose(ip.text(reranker, PAIR, output="probability")(masks), expected, atol=1e-5)
    with pytest.raises(ValueError, match="at most 6"):
        ip.text(library.CrossEncoder(str(tmp_path), max_length=6), PAIR)

    encoder = library.SentenceTransformer(str(tmp_path))
    expected = encoder.encode([written(TEXT, mask) for mask in all_masks(5)])[:, 3]
    np.testing.assert_allclose(ip.text(encoder, TEXT, score=lambda v: v[:, 3])(all_masks(5)), expected, atol=1e-5)


@pytest.mark.heavy
def test_an_onnx_session_that_takes_strings():
    converter, runtime = pytest.importorskip("skl2onnx"), pytest.importorskip("onnxruntime")
    model, masks = text_pipeline("logistic"), all_masks(5)
    strings = [("text", converter.common.data_types.StringTensorType([None, 1]))]
    graph = converter.to_onnx(model, initial_types=strings, options={type(model[0]): {"locale": "C"}})
    session = runtime.InferenceSession(graph.SerializeToString())
    _, answers = session.run(None, {"text": [[written(TEXT, mask, "")] for mask in masks]})
    game = ip.text(session, TEXT, target=1, output="probability")
    np.testing.assert_allclose(game(masks), [answer[1] for answer in answers], atol=1e-6)


@pytest.mark.filterwarnings("ignore")
def test_an_own_head_that_was_compiled_and_has_run(wordpiece):
    model = torch.compile(Optional().eval(), backend="eager")
    expected = by_hand(lambda given: model(given.input_ids, None, *in_order(given)[1:]), wordpiece, [PAIR])
    assert ip.text(model, PAIR, tokenizer=wordpiece, target=1)([1] * 4) == pytest.approx(expected, abs=1e-5)
