"""PyTorch modules in every form, ONNX Runtime sessions and Keras models, against their own calls."""

import os

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from skl2onnx import to_onnx
from skl2onnx.common.data_types import FloatTensorType
from sklearn import cluster, compose, ensemble, linear_model, preprocessing, svm
from sklearn.pipeline import make_pipeline
from torch import nn

import interplay as ip
from tests.zoo.tables import FRAME, MIXED, NAMED, REAL, THREE, TWO, X, assert_conforms, centred

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")
ROWS = torch.tensor(X).float()
CODES = torch.randint(300, (20, 3), generator=torch.Generator().manual_seed(0))


def network(*first):
    torch.manual_seed(0)
    return nn.Sequential(*first, nn.LazyLinear(4) if first else nn.Linear(3, 4), nn.Tanh(), nn.Linear(4, 3)).eval()


def last_output(module):
    return lambda rows: module(torch.as_tensor(np.array(rows)))[:, -1].detach().double()


def offloaded(module):
    import accelerate

    return accelerate.cpu_offload(module, "cpu")


def exported(module, batch=None):
    shapes = None if batch is None else ({0: batch},)
    return torch.export.export(module, (ROWS[:5],), dynamic_shapes=shapes)


FORMS = {
    "compiled": lambda module: torch.compile(module, backend="eager"),
    "scripted": torch.jit.script,
    "traced": lambda module: torch.jit.trace(module, ROWS[:2]),
    "frozen": lambda module: torch.jit.freeze(torch.jit.script(module)),
    "frozen in double precision": lambda module: torch.jit.freeze(torch.jit.script(module.double())),
    "exported": lambda module: exported(module, torch.export.Dim("n")).module(),
    "exported for five rows": lambda module: exported(module).module(),
    "exported for some rows": lambda module: exported(module, torch.export.Dim("n", min=3, max=9)).module(),
    "a program": exported,
    "offloaded": offloaded,
    "parallel": nn.DataParallel,
}


@pytest.mark.parametrize("form", FORMS)
def test_deployed_modules(form):
    assert_conforms(FORMS[form](network()), last_output(network()), ROWS, "prediction", target=2)


def test_several_outputs_of_a_fixed_batch_go_to_score():
    class Both(nn.Module):
        def forward(self, rows):
            return rows.sum(1), {"product": rows.prod(1)}

    module = exported(Both()).module()
    assert_conforms(module, lambda rows: rows.prod(1), ROWS, score=lambda out: out[1]["product"])
    with pytest.raises(ValueError, match="score="):
        ip.tabular(module, ROWS[0], ROWS)


@pytest.mark.parametrize(
    "rows", [CODES, CODES.int(), CODES.numpy().astype("int16"), pd.DataFrame(CODES.numpy())], ids=range(4)
)
def test_integer_codes_reach_an_embedding_as_integers_and_a_linear_layer_as_floats(rows):
    embedded = network(nn.Embedding(300, 2), nn.Flatten())
    embedded(CODES)
    assert_conforms(embedded, lambda d: last_output(embedded)(np.array(d, "int64")), rows, target=2)
    assert_conforms(network(), lambda d: last_output(network())(np.array(d, "float32")), rows, target=2)


def test_codes_are_not_rounded_to_half_precision():
    class Lookup(nn.Module):
        def __init__(self):
            super().__init__()
            self.table = nn.Parameter((torch.arange(302.0) % 2).bfloat16())

        def forward(self, codes):
            return self.table[codes.long()].sum(1)

    codes = CODES % 40 + 260
    assert_conforms(Lookup(), lambda d: (d % 2).sum(1), codes.numpy())


def test_a_module_for_floats_does_not_truncate_an_array_of_integers():
    class Halving(nn.Module):
        def forward(self, rows):
            rows = rows.clone()
            rows[:, 0] = rows[:, 0] / 2
            return rows.sum(1)

    assert_conforms(Halving(), lambda d: d @ [0.5, 1, 1], CODES.numpy())


def test_a_frame_that_mixes_booleans_and_numbers():
    rows = FRAME.assign(c=FRAME.c > 0)
    assert_conforms(network(), lambda d: last_output(network())(d.to_numpy("float32")), rows, target=2)


def session(model, rows=X, **options):
    example = rows if isinstance(rows, pd.DataFrame) else rows.astype("float32")
    return onnxruntime.InferenceSession(to_onnx(model, example[:1], **options).SerializeToString())


@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize("labels", [NAMED, THREE + 1], ids=["names", "from one"])
def test_an_onnx_classifier_keeps_its_classes(labels, zipmap):
    model = linear_model.LogisticRegression().fit(X, labels)
    graph = session(model, options={"zipmap": zipmap})
    options = {"target": model.classes_[0], "output": "probability"}
    assert_conforms(graph, lambda d: model.predict_proba(d)[:, 0], **options)
    own = list(model.classes_).index(model.predict(X[-1:])[0])
    assert_conforms(graph, lambda d: centred(model.decision_function(d))[:, own], scale="margin")


def test_score_gets_what_a_session_returns_by_place_or_by_name():
    model = linear_model.LogisticRegression().fit(X, NAMED)
    for key in 1, "output_probability":
        assert_conforms(
            session(model),
            lambda d: model.predict_proba(d)[:, 2],
            score=lambda out, key=key: [row["z"] for row in out[key]],
        )


def test_onnx_outputs_that_are_named_probabilities_but_are_none():
    model = svm.LinearSVC().fit(X, TWO)
    assert_conforms(session(model), model.decision_function, scale="prediction")
    means = cluster.KMeans(2, random_state=0).fit(X)
    assert_conforms(session(means), lambda d: means.transform(d)[:, 1], scale="prediction", target=1, atol=1e-4)


@pytest.mark.parametrize("batch", [None, 1, 7])
def test_an_onnx_regressor_with_any_batch_size(batch):
    model = ensemble.GradientBoostingRegressor(n_estimators=3).fit(X, REAL)
    assert_conforms(session(model, initial_types=[("rows", FloatTensorType([batch, 3]))]), model.predict)


def test_an_onnx_input_for_each_column():
    rows = MIXED.astype({"a": "float32", "b": "float32", "kind": object})
    encoder = compose.make_column_transformer((preprocessing.OneHotEncoder(), ["kind"]), remainder="passthrough")
    model = make_pipeline(encoder, linear_model.Ridge()).fit(rows, REAL)
    graph = session(model, rows)
    assert_conforms(graph, model.predict, rows)
    shuffled = MIXED.assign(label=REAL).iloc[:, ::-1]
    assert ip.tabular(graph, shuffled[:1], shuffled)([1] * 3) == pytest.approx(model.predict(rows[:1]), abs=1e-5)


@pytest.fixture(scope="module")
def keras():
    os.environ.setdefault("KERAS_BACKEND", "torch")
    return pytest.importorskip("keras")


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("width", "activation", "loss", "scale", "expected"),
    [
        (1, None, "mse", "prediction", lambda out: out[:, 0]),
        (1, "sigmoid", "mse", "prediction", lambda out: out[:, 0]),
        (1, "sigmoid", "binary_crossentropy", "log-odds", lambda out: np.log(out / (1 - out))[:, 0]),
        (3, None, "mse", "prediction", lambda out: out[:, 2]),
        (3, "softmax", None, "margin", lambda out: centred(np.log(out))[:, 2]),
        (3, "sigmoid", "binary_crossentropy", "prediction", lambda out: out[:, 2]),
        (3, None, "BinaryCrossentropy", "log-odds", lambda out: out[:, 2]),
        (3, None, "SparseCategoricalCrossentropy", "margin", lambda out: out[:, 2]),
    ],
)
def test_keras_models(keras, width, activation, loss, scale, expected):
    layers = [keras.layers.Dense(4, "tanh"), keras.layers.Dropout(0.5), keras.layers.Dense(width, activation)]
    model = keras.Sequential([keras.Input((3,)), *layers])
    if loss is not None:
        model.compile(loss=loss if loss.islower() else getattr(keras.losses, loss)(from_logits=True))
    for given in model, model.predict:
        options = {"target": 2} if width > 1 else {}
        assert_conforms(given, lambda d: expected(model.predict(d, verbose=0)), FRAME, scale, **options)


@pytest.mark.heavy
def test_keras_inputs_and_outputs_by_name(keras):
    inputs = {"b": keras.Input((1,), name="b"), "code": keras.Input((1,), dtype="int32", name="code")}
    embedded = keras.layers.Flatten()(keras.layers.Embedding(3, 2)(inputs["code"])) * inputs["b"]
    model = keras.Model(inputs, [keras.layers.Dense(1, name=name)(embedded) for name in ("price", "risk")])
    rows = FRAME[["b"]].assign(code=THREE)

    def risk(d):
        return model.predict({name: d[[name]].to_numpy() for name in d}, verbose=0)[1]

    for key in 1, "risk":
        assert_conforms(model, risk, rows, score=lambda out, key=key: out[key])
    with pytest.raises(ValueError, match="'price', 'risk'"):
        ip.tabular(model, rows[:1], rows)
