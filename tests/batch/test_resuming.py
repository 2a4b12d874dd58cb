import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsRegressor

import interplay as ip
from tests.batch.support import ROWS, games

FRAME = pd.DataFrame(ROWS[:60, :3], columns=list("abc"))
CLASSIFIER = LogisticRegression().fit(FRAME, np.where(FRAME.a > 0, "yes", "no"))


def test_a_retrained_model_is_refused_though_the_first_rows_agree(tmp_path):
    labels = ROWS[:, 0].copy()
    old = KNeighborsRegressor(1).fit(ROWS, labels.copy())
    labels[250] *= 100
    ip.explain_many(ip.tabular_many(old, ROWS[:4], ROWS[:5]), out=tmp_path)
    with pytest.raises(ValueError, match="differs in its model"):
        ip.explain_many(ip.tabular_many(KNeighborsRegressor(1).fit(ROWS, labels), ROWS[:4], ROWS[:5]), out=tmp_path)


def test_the_refusal_gives_a_key_with_which_a_mended_model_goes_on(tmp_path):
    texts = ["a b", "c"]
    with pytest.warns(UserWarning, match="1 of 2 inputs failed"):
        ip.explain_many(
            ip.text_many(lambda batch: [len(t) * ("c" not in t or None) for t in batch], texts), out=tmp_path
        )
    mended = ip.text_many(lambda batch: list(map(len, batch)), texts)
    with pytest.raises(ValueError, match="go on with key=") as refusal:
        ip.explain_many(mended, out=tmp_path)
    key = str(refusal.value).split("'")[-2]
    assert [e.prediction for e in ip.explain_many(mended, out=tmp_path, key=key)] == [3, 1]
    with pytest.raises(ValueError, match="differs in its model"):
        ip.explain_many(mended, out=tmp_path, key="another")


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        ({}, {"noise": ip.Noise(0.05), "imputer": "marginal", "batch_size": 7, "seed": np.int64(0)}, True),
        ({}, {"output": "log-odds", "groups": {}, "use_leaves": False, "target": None}, True),
        ({"target": "yes"}, {"target": 1}, True),
        ({"imputer": "gaussian"}, {"imputer": ip.Gaussian(100)}, True),
        ({"groups": {"g": ["a", "b"]}}, {"groups": {"g": ("b", "a")}}, True),
        ({"imputer": ip.Baseline(FRAME.iloc[1])}, {"imputer": ip.Baseline(FRAME.iloc[1].to_dict())}, True),
        ({"imputer": ip.Baseline(FRAME.iloc[1])}, {"imputer": ip.Baseline(FRAME.iloc[1] + 1e-9)}, False),
        ({"score": lambda y: y[:, 1]}, {"score": lambda y: y[:, 1].clip(-9, 9)}, False),
        ({"groups": {"g": ["a", "b"]}}, {"groups": {"h": ["a", "b"]}}, False),
        ({"imputer": ip.Marginal(20)}, {"imputer": ip.Marginal(20), "seed": 1}, False),
        ({"imputer": ip.Marginal(20)}, {"imputer": ip.Marginal(21)}, False),
        ({"target": "yes"}, {"target": "no"}, False),
        ({"target": CLASSIFIER.predict(FRAME[:1])[0]}, {}, False),
        ({}, {"output": "probability"}, False),
    ],
)
def test_a_run_goes_on_exactly_if_its_settings_are_equal_in_meaning(tmp_path, first, second, is_same):
    def run(options):
        return ip.explain_many(ip.tabular_many(CLASSIFIER, FRAME[:3], FRAME, **options), ip.Shapley(), out=tmp_path)

    results = list(run(first))
    if is_same:
        assert list(run(second)) == results
    else:
        with pytest.raises(ValueError, match="differs in its settings"):
            run(second)


def test_texts_and_pictures_are_known_by_their_content(tmp_path, tiny_bert, wordpiece):
    from PIL import Image

    def texts(**options):
        return ip.text_many(tiny_bert, ["not bad", "good"], tokenizer=wordpiece, **options)

    def pictures(name, **options):
        return ip.image_many(lambda batch: batch.sum((1, 2, 3)), [tmp_path / name], **options)

    for name, level in ("a.png", 9), ("copy.png", 9), ("b.png", 10):
        Image.fromarray(level * np.eye(40, dtype=np.uint8)).save(tmp_path / name)
    labels = np.tile(np.arange(40) // 20, (40, 1))
    moved = labels.copy()
    moved[20, 19] = 1
    for folder, first, same, others in [
        ("texts", texts(), texts(masking="mask", noise=0.01, players="words"), [texts(masking="deletion")]),
        (
            "pictures",
            pictures("a.png", segments=labels),
            pictures("copy.png", segments=labels, imputer="mean"),
            [pictures("b.png", segments=labels), pictures("a.png", segments=moved)],
        ),
    ]:
        assert list(ip.explain_many(first, out=tmp_path / folder)) == list(ip.explain_many(same, out=tmp_path / folder))
        for other in others:
            with pytest.raises(ValueError, match="holds a run that differs"):
                ip.explain_many(other, out=tmp_path / folder)


def test_a_list_of_games_is_known_by_every_game(tmp_path):
    def listed(*weights):
        return [ip.Game(lambda masks, weight=weight: weight * masks.sum(1), 2) for weight in weights]

    for _ in range(2):
        assert len(ip.explain_many(listed(1, 2, 3, 4), out=tmp_path)) == 4
    with pytest.raises(ValueError, match="differs in its model"):
        ip.explain_many(listed(1, 2, 3, 5), out=tmp_path)


def test_a_model_that_reads_a_file_needs_a_key(tmp_path):
    (weight := tmp_path / "weight").write_text("2")
    many = ip.text_many(lambda texts: [float(weight.read_text()) * len(text) for text in texts], ["a b"])
    with pytest.raises(ValueError, match="key="):
        ip.explain_many(many, out=tmp_path / "run")
    assert ip.explain_many(many, out=tmp_path / "run", key="weights 1")[0].prediction == 6


def test_the_description_holds_no_values(tmp_path):
    rows = pd.DataFrame({"salary": [61234.0, 98765], "diagnosis": ["flu", "asthma"]})
    many = ip.tabular_many(lambda d: d.salary / 7, rows[:1], rows, imputer=ip.Baseline(rows.iloc[1]))
    ip.explain_many(many, out=tmp_path, key="private name")
    assert not [word for word in ("asthma", "98765", "private") if word in (tmp_path / "run.json").read_text()]


def test_what_no_input_could_pass_is_refused_before_any_work(tmp_path):
    wide = np.random.default_rng(0).normal(size=(50, 30))
    with pytest.raises(ValueError, match="limit is 16"):
        ip.explain_many(ip.tabular_many(lambda x: x[:, 0], wide, wide), ip.OnManifold(), out=tmp_path / "run")
    with pytest.raises(ValueError, match="Choose one with target="):
        ip.explain_many(games(returns="values", score=lambda y: np.c_[y, y]), out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_folder_of_nothing_but_errors_takes_other_settings(tmp_path):
    many = ip.text_many(lambda texts: list(map(len, texts)), ["word " * 30])
    with pytest.warns(UserWarning, match="limit is 20"):
        ip.explain_many(many, ip.Harsanyi(), out=tmp_path)
    assert len(ip.explain_many(many, ip.Harsanyi(), out=tmp_path, focus=3)[0].players) == 3


def test_the_key_of_a_stored_model_is_no_use_to_one_with_other_outputs(tmp_path):
    def run(weight, key=None):
        return ip.explain_many(ip.tabular_many(lambda x: weight * x[:, 0], ROWS[:2], ROWS[:5]), out=tmp_path, key=key)

    stored_key = run(1).description["model"]
    for key in None, stored_key:
        with pytest.raises(ValueError, match=r"differs in its model\. Choose another folder\.$"):
            run(2, key)
