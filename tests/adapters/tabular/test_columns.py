"""The model gets exactly the row, less the removed players."""

import datetime as dt
from decimal import Decimal

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import torch
import xgboost
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeRegressor

import interplay as ip
from interplay.adapters.tabular.background import Background
from interplay.adapters.tabular.columns import Columns

NAN = float("nan")
HUGE = [2**53 + 1, 2**53 + 2, -(2**63), 7]
INSTANTS = pd.to_datetime(["2024-03-31 00:59:59.000000001", "2024-03-31 01:00:00.000000002", None], utc=True)
DECIMALS = [Decimal("0.10"), Decimal("12345678901234567.89"), None]

PANDAS_COLUMNS = {
    "float": pd.Series([0.1, NAN, np.inf, -2.5]),
    "float32": pd.Series([0.1, NAN, 3.3], dtype="float32"),
    "float16": pd.Series([0.1, 65000, -65000], dtype="float16"),
    "uint8": pd.Series([0, 255, 17], dtype="uint8"),
    "huge": pd.Series(HUGE),
    "uint64": pd.Series([2**64 - 1, 2**64 - 2], dtype="uint64"),
    "bool": pd.Series([True, False]),
    "complex": pd.Series([1j, 2 + 0.5j]),
    "Int16": pd.Series([1, None, -300], dtype="Int16"),
    "Int64": pd.Series([*HUGE, None], dtype="Int64"),
    "Float32": pd.Series([0.1, None, 2], dtype="Float32"),
    "boolean": pd.Series([True, None, False], dtype="boolean"),
    "string": pd.Series(["a", None, ""], dtype="string"),
    "text": pd.Series(["a", None, "1"]),
    "text objects": pd.Series(["a", None, NAN, pd.NA], dtype=object),
    "objects": pd.Series([1, 1.0, True, "1", None, NAN, pd.NaT, (1, 2), [1], {"a": 1}], dtype=object),
    "decimal": pd.Series([*DECIMALS, Decimal("0.1")]),
    "category": pd.Series(pd.Categorical(["s", None, "m"], ["xl", "s", "m"], ordered=True)),
    "integer category": pd.Series(pd.Categorical([3, None, 1], [3, 2, 1])),
    "interval": pd.Series(pd.cut([1, 5, 9], 3)),
    "zoned": pd.Series(INSTANTS.tz_convert("Europe/Paris")),
    "seconds": pd.Series(["2020-01-01", None, "2500-01-01"], dtype="datetime64[s]"),
    "date": pd.Series([dt.date(2020, 1, 1), None]),
    "duration": pd.Series(pd.to_timedelta([1, None, 10**15])),
    "period": pd.Series(pd.period_range("2020-01", periods=2, freq="M")),
    "sparse": pd.Series([0, 0, 4], dtype="Sparse[int]"),
}
ARROW_COLUMNS = {
    "arrow float": pa.array([0.1, NAN, None, 4.0]),
    "arrow float32": pa.array([0.1, NAN, None], pa.float32()),
    "arrow int8": pa.array([1, None, -128], pa.int8()),
    "arrow huge": pa.array([*HUGE, None]),
    "arrow bool": pa.array([True, None, False]),
    "arrow text": pa.array(["a", None, ""]),
    "arrow bytes": pa.array([b"a\0", None]),
    "arrow decimal": pa.array(DECIMALS),
    "arrow zoned": pa.array(INSTANTS.tz_convert("Asia/Tokyo")),
    "arrow date": pa.array([dt.date(2020, 1, 1), None]),
    "arrow list": pa.array([[1, 2], [], None]),
    "arrow dictionary": pa.array(["x", None, "y"]).dictionary_encode(),
}
PANDAS_COLUMNS |= {name: pd.Series(pd.arrays.ArrowExtensionArray(values)) for name, values in ARROW_COLUMNS.items()}
POLARS_COLUMNS = {name: pl.Series(values) for name, values in ARROW_COLUMNS.items()} | {
    "enum": pl.Series(["s", None, "m"], dtype=pl.Enum(["xl", "s", "m"])),
    "struct": pl.Series([{"a": 1, "b": "x"}, {"a": None, "b": "y"}]),
    "int128": pl.Series([2**100, None, 1], dtype=pl.Int128),
    "null": pl.Series([None, None]),
}


def recorded(row, background, mask=None, perturb=False, **options):
    """The batches that the model gets for one mask, by default the one that keeps all."""
    seen = []
    game = ip.tabular(lambda rows: seen.append(rows) or np.zeros(len(rows)), row, background, **options)
    if mask is None:
        return seen[-1:]
    seen.clear()
    (game.perturbed(0) if perturb and game.facts.noise else game)(mask)
    return seen


def received(row, background, **options):
    """What the model gets for the row, which must be the same if the row comes after the set-up."""
    batch = recorded(row, background, **options)[0]
    seen = []
    ip.TabularModel(lambda rows: seen.append(rows) or np.zeros(len(rows)), background, **options).game(row)
    assert described(seen[-1]) == described(batch)
    return batch


def described(batch):
    if hasattr(batch, "columns"):
        names = batch.column_names if isinstance(batch, pa.Table) else batch.columns
        table = pl.from_arrow(batch) if isinstance(batch, pa.Table) else batch
        return type(batch), [(name, repr(table[name].dtype), cells(table, name)) for name in names]
    return type(batch), batch.dtype, repr(batch.tolist())


def cells(table, name):
    """A column's values in a form that tells None from NaN, 1 from 1.0, and each nanosecond from the next."""
    column = table[name]
    if isinstance(column, pl.Series):
        return list(map(repr, column.to_physical() if column.dtype.is_temporal() else column.to_list()))
    if isinstance(column.dtype, pd.ArrowDtype):
        return list(map(repr, pa.array(column).to_pylist()))
    return list(map(repr, column))


def random_table(library, rng):
    pool = PANDAS_COLUMNS if library == "pandas" else POLARS_COLUMNS
    names = rng.permutation(list(pool))[:8].tolist()
    picks = {name: rng.integers(len(pool[name]), size=30) for name in names}
    if library == "pandas":
        return pd.DataFrame({name: pool[name].iloc[picks[name]].reset_index(drop=True) for name in names})
    return pl.DataFrame({name: pool[name].gather(picks[name]) for name in names})


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_the_model_receives_the_users_values_and_dtypes(library, seed):
    rng = np.random.default_rng(seed)
    table = random_table(library, rng)
    names = list(table.columns)
    row = table[:1]
    background = table[1:]
    forms = [row, row[names[::-1]], table.iloc[0] if library == "pandas" else row]
    imputer = ["marginal", "mean", "shift", "trees", "neighbours", ip.Baseline(table[5:6])][seed % 6]
    mask = rng.permutation(8) < 4

    for form in forms:
        whole = received(form, background)
        assert list(whole.dtypes) == list(table.dtypes)
        assert all(cells(whole, name) == cells(row, name) for name in names)
    for batch in recorded(row, background, mask, imputer=imputer):
        assert type(batch) is type(table)
        assert list(batch.columns) == names
        assert list(batch.dtypes) == list(table.dtypes)
        for name, is_kept in zip(names, mask, strict=True):
            if is_kept:
                assert set(cells(batch, name)) == set(cells(row, name))
            elif imputer not in ("mean", "shift"):
                assert set(cells(batch, name)) <= set(cells(background, name))
    for batch in recorded(row, background, mask, perturb=True, imputer=imputer):
        assert list(batch.dtypes) == list(table.dtypes)


@pytest.mark.parametrize("imputer", ["marginal", "mean", "shift", "gaussian", "copula", "trees", "conditional"])
def test_stand_ins_fit_narrow_types(imputer):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {
            "byte": rng.choice([0, 1, 254, 255], 60).astype("uint8"),
            "half": rng.choice([-65000, 65000], 60).astype("float16"),
            "nullable": pd.array(rng.choice([-128, 127, None], 60), "Int8"),
        }
    )
    draws = pd.concat(recorded(rows[:1], rows, [False] * 3, imputer=imputer))
    assert list(draws.dtypes) == list(rows.dtypes)
    assert np.isfinite(draws.half).all()


def test_polars_keeps_nan_and_null_apart_in_every_score():
    rows = pl.DataFrame({"a": [NAN, None, None, 1.0], "b": [1.0, 2, 3, 4]})

    def model(frame):
        return frame["a"].fill_nan(10).fill_null(-10).to_numpy() * frame["b"].to_numpy()

    masks = [[1, 1], [0, 1], [1, 0], [0, 0]]
    for row in rows[:1], rows.row(0), rows.row(0, named=True):
        assert ip.tabular(model, row, rows)(masks).tolist() == [10, -2.25, 25, -9]
    assert ip.tabular(model, rows.row(1, named=True), rows)(masks)[0] == -20


def test_an_arrow_table_reaches_the_model_as_one():
    table = pa.table({"a": [1, None], "b": [0.5, None]})
    assert received(table[1:], table).equals(table[1:])


@pytest.mark.parametrize(
    "labels",
    [[0, 1, 2], [2, 1, 0], [10, 1, 0], list("abc"), pd.MultiIndex.from_tuples(["ax", "ay", "bx"], names=["p", "q"])],
    ids=str,
)
def test_labels_match_by_label(labels):
    rows = pd.DataFrame(np.arange(6.0).reshape(2, 3), columns=labels)
    backwards = rows[:1].iloc[:, ::-1]
    series = backwards.iloc[0]
    for row in backwards, series, series.to_dict(), [series], [series.to_dict()], [0, 1, 2]:
        pd.testing.assert_frame_equal(received(row, rows), rows[:1])
    with pytest.raises(ValueError, match="two columns named"):
        received(pd.concat([series, series.iloc[:1]]), rows)


def test_labels_that_do_not_match_are_refused_unless_they_are_placeholders():
    assert received(pd.Series([5, 6]), pd.DataFrame({"a": [1], "b": [2]})).to_numpy().tolist() == [[5, 6]]
    with pytest.raises(ValueError, match="no column 2"):
        received(pd.Series([5, 6]), pd.DataFrame({1: [1], 2: [2]}))
    with pytest.raises(ValueError, match="no column 'Age'"):
        received({"age": 1}, pd.DataFrame({"age": [1], "Age": [2]}))
    with pytest.raises(ValueError, match="no column 0"):
        received([5, 6], pd.DataFrame({1: [1], 2: [2]}), groups={"g": [0, 2]})


def test_a_labelled_row_finds_the_columns_of_an_array():
    background = np.zeros((2, 2))
    assert received({"b": 2, "a": 1}, background, names=["a", "b"]).tolist() == [[1, 2]]
    assert received({1: 2, 0: 1}, background).tolist() == [[1, 2]]


def test_a_row_without_labels_is_in_the_backgrounds_order():
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 3)), columns=list("abc"))
    model = LinearRegression().fit(rows, rows @ [1, 10, 100])
    backwards = rows[list("cba")].to_numpy()
    game = ip.tabular(model, backwards[0], rows[list("cba")], imputer=ip.Baseline(backwards[1]))
    np.testing.assert_allclose(game([[1, 1, 1], [0, 0, 0]]), model.predict(rows[:2]))


def test_an_imputers_array_is_in_the_order_of_the_removed_columns():
    class Labels:
        def sample(self, row, removed, draws, rng):
            return np.tile(removed, (draws, 1))

    rows = pd.DataFrame([[5.0, 6.0]], columns=[1, 0])
    assert recorded(rows, rows, [False, False], imputer=Labels())[0].iloc[0].to_dict() == {1: 1, 0: 0}


@pytest.mark.parametrize(
    ("row", "background", "dtype"),
    [
        (np.array([2.5, 1]), "int64", "float64"),
        (np.array([2.5, 1], "float32"), "int64", "float32"),
        (np.array([2.0, 1]), "int8", "int8"),
        (np.array([300, -1]), "uint8", "int64"),
        ([300, 1], "uint8", "int64"),
        (np.array([0.1, 1]), "float32", "float64"),
        ([1e300, 1], "float32", "float64"),
        ([2**53 + 1, 1], "int64", "int64"),
        ([2**53 + 1, 0.5], "int64", "object"),
        (np.array([0.5, 1]), "bool", "float64"),
        (np.array([0.5, 2]), "bool", "float64"),
        ([1, 0], "bool", "bool"),
        (np.array(["long", "1"]), "U1", "U4"),
        (np.array(["2020-01-01", "2021-01-01"], "M8[D]"), "M8[D]", "M8[D]"),
        ([torch.tensor(0.5), torch.tensor(1.0)], "float32", "float32"),
        ([2**60, 1], "int8", "int64"),
    ],
)
def test_an_arrays_dtype_widens_only_as_far_as_the_row_needs(row, background, dtype):
    rows = received(row, np.array([[0, 1], [1, 0]]).astype(background))
    assert rows.dtype == dtype
    assert rows.tolist() == [list(row)]


def test_python_floats_take_the_backgrounds_precision():
    assert received([0.1], np.zeros((2, 1), "float32")).dtype == np.float32


@pytest.mark.parametrize(
    ("value", "background", "dtype"),
    [
        (2.5, pd.Series([1], dtype="Int8"), "Float64"),
        (2.5, pd.Series([1], dtype="int8[pyarrow]"), "double[pyarrow]"),
        (2**60 + 1, pd.Series([1], dtype="int32"), "int64"),
        (2.5, pd.Series([2**60 + 1]), "object"),
        (2**60 + 1, pd.Series([2.5]), "object"),
        (np.float64(0.1), pd.Series([1], dtype="float32"), "float64"),
        (2, pd.Series(pd.cut([1, 5], 2)), "category"),
        (True, pd.Series([0, 1], dtype="category"), "category"),
        (5, pd.Series(["a"], dtype="string"), "object"),
        (None, pd.Series([True]), "object"),
        (INSTANTS[0], pd.Series(INSTANTS.as_unit("s")), "datetime64[ns, UTC]"),
        (Decimal("0.125"), PANDAS_COLUMNS["arrow decimal"], "decimal128(38, 3)[pyarrow]"),
    ],
)
def test_a_frames_column_widens_for_the_rows_value(value, background, dtype):
    column = received({"a": value}, background.to_frame("a")).a
    assert str(column.dtype) == dtype
    assert column.tolist() == [value]


@pytest.mark.parametrize(
    ("row", "background", "cause"),
    [
        ({"a": "many"}, {"a": [1]}, "'a' holds numbers"),
        (pd.DataFrame({"a": INSTANTS[:1]}), {"a": [1]}, "'a' holds numbers"),
        ({"a": "yes"}, {"a": [True]}, "'a': 'yes' would change"),
        ({"a": INSTANTS[0].tz_convert("Asia/Tokyo")}, {"a": INSTANTS}, "time zone"),
        ({"a": INSTANTS[0].tz_localize(None)}, {"a": INSTANTS}, "time zone"),
        (pd.Series({"a": 2**60 + 1, "b": 0.5}), {"a": [2**60 + 1], "b": [0.5]}, r"iloc\[\[0\]\]"),
    ],
)
def test_a_value_that_would_change_is_refused(row, background, cause):
    with pytest.raises(ValueError, match=cause):
        received(row, pd.DataFrame(background))
    with pytest.raises(ValueError, match=cause):
        ip.TabularModel(lambda rows: np.zeros(len(rows)), pd.DataFrame(background)).game(row)


def test_a_users_stand_in_is_not_truncated():
    rows = pd.DataFrame({"a": [1, 2], "b": [3, 4]}, dtype="uint8")
    batch = recorded(rows[:1], rows, [False, True], imputer=ip.Baseline(rows.mean()))[0]
    assert batch.to_numpy().tolist() == [[1.5, 3]]
    assert batch.b.dtype == np.uint8
    assert recorded([1, 3], rows.to_numpy(), [False, True], imputer=ip.Baseline([-1, 0]))[0].tolist() == [[-1, 3]]


@pytest.mark.parametrize("dtype", [torch.int32, torch.bool, torch.float16, torch.bfloat16, torch.float64], ids=str)
def test_tensors_keep_their_dtype(dtype):
    rows = torch.tensor([[0.1, 3.3], [7, 0]]).to(dtype)
    batch = received(rows[0], rows)
    assert batch.dtype == dtype
    assert torch.equal(batch, rows[:1])


@pytest.mark.parametrize("dtype", [float, int])
def test_a_masked_array_keeps_its_mask_and_what_lies_under_it(dtype):
    rows = np.ma.masked_less(np.array([[-999, 1], [4, -5], [8, 3]], dtype), 0)
    batch = recorded(rows[0], rows, [True, False])[0]
    assert batch.dtype == dtype
    assert batch.data.tolist() == [[-999, 1], [-999, -5], [-999, 3]]
    assert batch.tolist() == [[None, 1], [None, None], [None, 3]]
    assert recorded(rows[0], rows, [False, False], imputer="mean")[0].tolist() == [[6, 2]]


def test_an_unseen_category_reaches_the_model_and_leaves_the_others_their_codes():
    rows = pd.DataFrame({"kind": pd.Categorical(["v", "u"], ["v", "u"]), "x": [0.0, 1.0]})
    kinds = received({"kind": "a", "x": 0}, rows).kind
    assert (kinds.tolist(), kinds.cat.categories.tolist()) == (["a"], ["v", "u", "a"])
    assert recorded({"kind": "a", "x": 0}, rows, [False, True])[0].kind.cat.categories.tolist() == ["v", "u"]

    sizes = pl.DataFrame({"size": pl.Series(["s", "l"], dtype=pl.Enum(["s", "l"]))})
    medium = pl.DataFrame({"size": pl.Series(["m"], dtype=pl.Enum(["s", "m", "l"]))})
    assert received(medium, sizes).schema == medium.schema
    assert received({"size": "m"}, sizes)["size"].to_list() == ["m"]


@pytest.mark.parametrize(
    "model",
    [
        lightgbm.LGBMRegressor(n_estimators=3, verbose=-1, n_jobs=1),
        xgboost.XGBRegressor(n_estimators=3, enable_categorical=True, n_jobs=1),
        make_pipeline(make_column_transformer((OneHotEncoder(), ["kind"]), ("passthrough", ["x"])), LinearRegression()),
        make_pipeline(
            make_column_transformer((OneHotEncoder(), ["kind"]), ("passthrough", ["x"])),
            DecisionTreeRegressor(max_depth=3),
        ),
    ],
    ids=["lightgbm", "xgboost", "linear", "tree"],
)
@pytest.mark.filterwarnings("ignore:.*failed")
def test_an_unseen_category_never_fails_the_other_rows(model, tmp_path):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"kind": pd.Categorical(rng.choice(["u", "v"], 200)), "x": rng.normal(size=200)})
    model.fit(rows, rows.x + (rows.kind == "u"))
    new = pd.DataFrame({"kind": pd.Categorical(["u", "a", "v"]), "x": [0.0, 1, 2]})
    run = ip.explain_many(ip.tabular_many(model, new, rows), ip.Shapley(), out=tmp_path / "run")
    for place in 0, 2:
        expected = model.predict(new[place : place + 1].astype({"kind": str}).astype(rows.dtypes))
        assert run[place].prediction == pytest.approx(expected[0], abs=1e-5)


def test_other_rows_have_statistics_of_their_own():
    rows = np.arange(100.0)[:, None]
    background = Background(Columns(rows, rows[0]), None)
    assert background.moments[0] == 49.5
    assert len(background.distinct_values[0]) == 100
    part = background.with_rows(rows[:11])
    assert part.moments[0] == 5
    assert len(part.distinct_values[0]) == 11
    assert background.moments[0] == 49.5
