"""What the readers make of a file, without the explanation."""

import datetime
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler

from interplay.cli.readers.schema import read_model_input
from interplay.cli.readers.tables import FileOptions
from interplay.cli.readers.texts import read_texts

TEXTS = [
    "Slow; too long",
    'He said "no", twice',
    "NA",
    "null",
    "007",
    "two\nlines, 1",
    " a|b\tc",
    "review",
    "1,5",
    "#1",
]
SALES = pd.DataFrame({"shop": list("abcdef"), "sold": [3, 1, 4, 1, 5, 9], "price": [2.5, 7.25, 1.5, 8.0, 2.75, 1.0]})
CLEAN = SALES.to_csv(index=False)


@pytest.fixture(autouse=True)
def scratch(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)


def save(content, name="rows.csv", **options):
    path = Path(name)
    if isinstance(content, str):
        path.write_bytes(content.encode())
    elif path.suffix == ".xlsx":
        content.to_excel(path, index=False, **options)
    elif path.suffix == ".parquet":
        content.to_parquet(path)
    else:
        content.to_csv(path, index=False, **options)
    return path


def read(path, model=len, **options):
    return read_model_input(model, path, FileOptions(**options), [])[0]


@pytest.mark.parametrize("columns", [["review"], ["id", "review"], ["review", "id"]], ids=" ".join)
@pytest.mark.parametrize(
    ("name", "options"),
    [*[("t.csv", {"sep": sep}) for sep in ",;\t|"], ("t.csv", {"quoting": 1}), ("t.xlsx", {}), ("t.parquet", {})],
    ids=str,
)
def test_a_column_gives_exactly_its_texts(columns, name, options):
    path = save(pd.DataFrame({"review": TEXTS, "id": range(10)})[columns], name, **options)
    assert read_texts(path, "Review", FileOptions()) == TEXTS


def test_lines_are_texts_and_a_table_needs_its_column():
    assert read_texts(save('NA\r\n\r\n"a, b\re\u0301\u2028c\n', "t.txt"), None, FileOptions()) == [
        "NA",
        '"a, b',
        "é\u2028c",
    ]
    assert read_texts(save('id, review\n1, "a, b"\n'), "review", FileOptions()) == ["a, b"]
    with pytest.raises(ValueError, match="--column"):
        read_texts(save("review\ngood\n"), None, FileOptions())


@pytest.mark.parametrize(
    "content",
    [
        "Review\n\nid,review\n1,good\n2,bad\n",
        "Review,\nid,review\n1,good\n2,bad\n",
        '"the\nid";review\n1;good\n2;bad\n',
        "review,label\ngood,\nbad,\n",
    ],
    ids=["title", "padded title", "wrapped name", "no labels"],
)
def test_the_header_and_the_last_text_are_told_from_what_resembles_them(content):
    assert read_texts(save(content), "review", FileOptions()) == ["good", "bad"]


@pytest.mark.parametrize("last", ['he said "no"', 'a disk of 5"', "no quote"])
def test_a_stray_quote_merges_no_rows(last):
    texts = ["good", '"never closed', "bad", last, "fine"]
    path = save("review\tlabel\n" + "".join(f"{text}\t1\n" for text in texts), "t.tsv")
    with pytest.raises(ValueError, match=r"line 3: a quote.*--no-quoting"):
        read_texts(path, "review", FileOptions())
    assert read_texts(path, "review", FileOptions(quoting=False)) == texts


@pytest.mark.parametrize(
    "content",
    [
        SALES.to_csv(index=False, sep=";", decimal=","),
        "Sales,,\n\n" + CLEAN.replace("\n", "\r"),
        "sep=;\n" + SALES.to_csv(index=False, sep=";"),
        CLEAN.replace("\n", ",\n").replace("price,", "price"),
        CLEAN.replace("d,1", "\ufeffshop,sold,price\n \nd,1"),
    ],
    ids=range(5),
)
def test_a_model_without_column_names_gets_the_clean_rows(content):
    pd.testing.assert_frame_equal(read(save(content)), SALES)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (CLEAN + "Total,23,\n", "line 8: 'Total'"),
        (CLEAN + "Average,3.8,3.8\n", "line 8: 'Average'"),
        (CLEAN + "Gesamt,23,23\n", "line 8: it is the total"),
        (CLEAN + ",23,23\n", "line 8: it is the total"),
        (CLEAN.replace("\n", "\nAll shops,23,23\n", 1), "line 2: it is the total"),
        (CLEAN + "\nSource: the till,,\n", "line 9: 'Source: the till' looks like a note"),
        (CLEAN.replace("d,1", "Subtotal,8,11.25\nd,1"), "line 5: it looks like a subtotal"),
        (CLEAN + "Source: the till\n", "line 8: it has 1 cells"),
        (CLEAN.replace("shop,", ""), "line 2: it has 3 cells"),
        (CLEAN.replace("2.5", "(2.5)").replace("1.5", "1.5-"), r"line 2: .*'\(2.5\)'"),
        ("5.1,3.5\n4.9,3.0\n", "line 1: it holds numbers"),
        ("x\n1,5\n2,5\n", "line 2: it holds numbers"),
    ],
    ids=range(12),
)
def test_rows_that_are_not_data_are_named(content, cause):
    with pytest.raises(ValueError, match=cause):
        read(save(content))


def test_rows_that_only_look_so_can_be_kept():
    assert len(read(save(CLEAN + "Total,23,23\n"), keep_rows=True)) == 7
    assert len(read(save("0,1\n1,2\n3,5\n4,7\n"))) == 3


def test_a_path_is_no_pattern():
    save("a,b\n9,9\n", "rows1.csv")
    for name in "rows[1].csv", "rows[1].xlsx", "rows[1].parquet":
        pd.testing.assert_frame_equal(read(save(SALES, name)), SALES)


def test_a_workbooks_cells_keep_their_types():
    rows = pd.DataFrame(
        {
            "weight": [1.125, 2.375, "3,5"],
            "code": ["007", "12", "NA"],
            "count": [1, 2, 3],
            "day": [datetime.datetime(2024, 2, day) for day in (1, 2, 3)],
            "lift": [True, False, True],
        }
    )
    pd.testing.assert_frame_equal(read(save(rows, "rows.xlsx")), rows.assign(weight=[1.125, 2.375, 3.5]))


def test_the_sheet_with_the_models_columns_is_read():
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"Notes": ["none"]}).to_excel(book, sheet_name="About")
        SALES.to_excel(book, sheet_name="Sales", startrow=2)
    model = LinearRegression().fit(SALES[["sold"]], SALES.price)
    pd.testing.assert_frame_equal(read(Path("book.xlsx"), model), SALES[["sold"]])


rng = np.random.default_rng(0)
POLICIES = pd.DataFrame(
    {"age": rng.integers(1, 4, 60), "cover": ["none", "NA", "full"] * 20, "zone": ["01", "1", "2.0", "3"] * 15}
)
CLAIMS = (POLICIES.cover == "none") ^ (POLICIES.zone == "01")
WORDS = ["cover", "zone"]


def encoded(*steps, columns=WORDS):
    return make_column_transformer((make_pipeline(*steps), columns), remainder=StandardScaler())


def imputer():
    return SimpleImputer(strategy="most_frequent")


def classifier():
    return make_pipeline(encoded(imputer(), OneHotEncoder()), LogisticRegression())


class Wrapper:
    def fit(self, rows, labels):
        self.inner = classifier().fit(rows, labels)
        return self

    def predict(self, rows):
        return self.inner.predict(rows)


@pytest.mark.parametrize("name", ["rows.csv", "rows.xlsx", "rows.parquet"])
@pytest.mark.parametrize(
    "make",
    [
        classifier,
        lambda: make_pipeline(
            encoded(FunctionTransformer(np.asarray), OrdinalEncoder(), columns=[2, 1]), LinearRegression()
        ),
        lambda: make_pipeline(encoded(imputer()), encoded(OneHotEncoder(), columns=slice(0, 2)), LinearRegression()),
        lambda: make_pipeline(
            encoded(imputer()).set_output(transform="pandas"),
            encoded(OneHotEncoder(), columns=["pipeline__zone", "pipeline__cover"]),
            LinearRegression(),
        ),
        lambda: make_pipeline(make_union(encoded(imputer(), OneHotEncoder())), LinearRegression()),
        lambda: make_pipeline(FrozenEstimator(encoded(imputer(), OneHotEncoder()).fit(POLICIES)), LinearRegression()),
        lambda: GridSearchCV(classifier(), {"logisticregression__C": [1]}, cv=2),
        lambda: CalibratedClassifierCV(classifier(), cv=2),
        lambda: VotingClassifier([("a", classifier())], voting="soft"),
        lambda: StackingClassifier([("a", classifier())], cv=2),
        lambda: TransformedTargetRegressor(classifier()),
        lambda: HistGradientBoostingClassifier(max_iter=1, categorical_features=WORDS),
        Wrapper,
    ],
    ids=range(13),
)
def test_categories_stay_text_wherever_the_encoder_is(make, name):
    rows = read(save(POLICIES, name), make().fit(POLICIES, CLAIMS))
    assert rows.to_dict("list") == POLICIES.to_dict("list")


def test_the_pipeline_that_a_function_calls_is_found():
    model = classifier().fit(POLICIES, CLAIMS)
    assert read(save(POLICIES), lambda rows: model.predict(rows)).to_dict("list") == POLICIES.to_dict("list")


@pytest.mark.parametrize(
    "booster",
    [
        xgboost.XGBClassifier(n_estimators=3, enable_categorical=True),
        lightgbm.LGBMClassifier(n_estimators=3, min_child_samples=2, min_data_per_group=2, verbose=-1),
    ],
    ids=["xgboost", "lightgbm"],
)
def test_a_wrapped_booster_gets_its_categories(booster):
    typed = POLICIES.astype(dict.fromkeys(WORDS, "category"))
    model = CalibratedClassifierCV(booster, cv=2).fit(typed, CLAIMS)
    np.testing.assert_allclose(model.predict_proba(read(save(POLICIES), model)), model.predict_proba(typed))


def test_texts_for_a_vectorizer_and_an_imputers_own_word_stay():
    rows = pd.DataFrame({"note": ["NA", "007", "null", "12"], "job": ["?", "cook", "cook", "vet"]})
    jobs = make_pipeline(SimpleImputer(missing_values="?", strategy="most_frequent"), OneHotEncoder())
    model = make_pipeline(make_column_transformer((CountVectorizer(), "note"), (jobs, ["job"])), LinearRegression())
    assert read(save(rows), model.fit(rows, range(4))).to_dict("list") == rows.to_dict("list")


def test_numbers_that_a_step_turns_into_categories_stay_numbers():
    to_words = FunctionTransformer(lambda rows: rows.map(lambda age: "old" if age > 2 else "young"))
    model = make_pipeline(to_words, OneHotEncoder(), LinearRegression()).fit(POLICIES[["age"]], CLAIMS)
    pd.testing.assert_frame_equal(read(save(POLICIES), model), POLICIES[["age"]])


def test_a_code_that_a_spreadsheet_made_a_number_matches():
    model = make_pipeline(OneHotEncoder(), LinearRegression()).fit(pd.DataFrame({"zone": ["01", "02"]}), [0, 1])
    assert list(read(save(pd.DataFrame({"zone": [2, 1]}), "rows.xlsx"), model).zone) == ["02", "01"]
