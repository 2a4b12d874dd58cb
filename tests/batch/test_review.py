"""The questions of a model review, on planted models."""

import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.ensemble import GradientBoostingClassifier, GradientBoostingRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import interplay as ip
from interplay.batch import moments

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame(RNG.normal(size=(80, 3)), RNG.permutation(1000)[:80], ["signal", "bias", "idle"])
ZERO = 0 * ROWS[:1]  # Against it, a linear model's effects are its weights times the values.
TRUTH = pd.Series(np.where(ROWS.signal > 0, "yes", "no"), ROWS.index)
THREE = pd.Series(np.array(["ant", "bee", "cat"])[np.digitize(ROWS.signal, [-0.5, 0.5])], ROWS.index)
WRONG, CORRECT = ([side, f"{side}_low", f"{side}_high", f"n_{side}"] for side in ("wrong", "correct"))


def explained(model, rows=ROWS, background=ZERO, method=None, *, out=None, targets=None, **options):
    games = ip.tabular_many(model, rows, background, **options)
    return ip.explain_many(games, method or ip.Shapley("SII"), out=out, targets=targets, parallel=False)


def biased(rows):
    return rows.signal + rows.bias


def classified(**options):
    return explained(biased, returns="logits", classes=["no", "yes"], **options)


def line(frame, *players, **cells):
    is_it = np.array([each == players for each in frame.players])
    for name, value in cells.items():
        is_it &= frame[name] == value
    assert is_it.sum() == 1
    return frame[is_it].iloc[0]


def figures(values):
    return pytest.approx([values.mean(), *stats.ttest_1samp(values, 0).confidence_interval(), len(values)])


@pytest.fixture(autouse=True)
def small_slices(monkeypatch):
    monkeypatch.setattr(moments, "_SLICE_CELLS", 12)
    monkeypatch.setattr(moments, "_SLICE_TEXTS", 2)


@pytest.fixture(scope="module")
def binary():
    return classified()


# The loss of many inputs


def test_labels_go_by_their_index_and_give_the_models_log_loss():
    model = GradientBoostingClassifier(n_estimators=5, random_state=0).fit(ROWS, THREE)
    games = ip.TabularModel(model, ROWS).games(ROWS[:20], labels=THREE.sort_index())
    run = ip.explain_many(games, ip.Shapley())
    expected = log_loss(THREE[:20], model.predict_proba(ROWS[:20]), labels=model.classes_)
    assert run.inputs.prediction.mean() == pytest.approx(expected, abs=1e-5)
    assert run[3] == ip.explain(games[3], ip.Shapley())
    assert run[3].facts.truth.label == THREE.iloc[3]
    assert run.targets == ()
    assert "positive makes the prediction worse" in " ".join(str(run).split())


@pytest.mark.parametrize(
    ("rows", "labels", "message"),
    [
        (ROWS, TRUTH.reset_index(drop=True), "lacks the rows"),
        (ROWS, TRUTH.to_numpy()[:5], "80 inputs, but labels= has 5"),
        (ROWS, TRUTH.set_axis([1] * 80), "repeats"),
        (ROWS, "yes", "a value for each input"),
        (ROWS, pd.get_dummies(TRUTH), "one column"),
        (ROWS.to_numpy(), TRUTH.reset_index(drop=True).sample(frac=1, random_state=0), "without an index"),
    ],
)
def test_labels_that_do_not_match_are_refused(rows, labels, message):
    with pytest.raises((ValueError, TypeError), match=message):
        ip.tabular_many(lambda x: np.asarray(x)[:, 0], rows, rows, labels=labels)


def test_labels_in_the_wrong_place_are_refused():
    with pytest.raises(ValueError, match="labels= with many"):
        ip.tabular_many(biased, ROWS, ROWS, label=TRUTH)


def test_labels_are_part_of_a_folders_identity(tmp_path):
    first = classified(rows=ROWS[:4], labels=TRUTH, out=tmp_path)
    assert classified(rows=ROWS[:4], labels=TRUTH[:4].tolist(), out=tmp_path) == first
    changed = TRUTH[:4].copy()
    changed.iloc[3] = "no" if changed.iloc[3] == "yes" else "yes"
    for labels in changed, None:
        with pytest.raises(ValueError, match="differs in its"):
            classified(rows=ROWS[:4], labels=labels, out=tmp_path)
    assert len(classified(rows=ROWS[:6], labels=TRUTH, out=tmp_path)) == 6


def test_an_input_without_a_label_fails_alone(tmp_path):
    with pytest.warns(UserWarning, match="1 of 3 inputs failed.*label is missing"):
        run = classified(rows=ROWS[:3], labels=[None, "yes", "no"], out=tmp_path)
    assert run.totals.signal.isna().tolist() == [True, False, False]


# Mistakes


def test_the_column_that_misleads_leads_the_mistakes(binary):
    found = binary.mistakes(TRUTH.sort_index())
    assert found.players[:2].tolist() == [("bias",)] * 2
    says_yes = biased(ROWS) > 0
    for predicted, label, sign, says in ("yes", "no", 1, says_yes), ("no", "yes", -1, ~says_yes):
        row = line(found, "bias", label=label, predicted=predicted)
        assert row[WRONG].tolist() == figures(sign * ROWS.bias[says & (label == TRUTH)])
        assert row[CORRECT].tolist() == figures(sign * ROWS.bias[says & (predicted == TRUTH)])
        assert line(found, "signal", label=label).wrong_high < 0


@pytest.mark.parametrize("options", [{"target": "no"}, {"target": "predicted"}, {"targets": "all"}])
def test_mistakes_do_not_depend_on_which_of_two_classes_was_explained(binary, options):
    def in_order(frame):
        return frame.sort_values(["label", "players"], ignore_index=True)

    pd.testing.assert_frame_equal(in_order(classified(**options).mistakes(TRUTH)), in_order(binary.mistakes(TRUTH)))


@pytest.mark.parametrize("targets", [None, "all"])
def test_each_kind_of_mistake_among_three_classes_has_its_own_lines(targets):
    model = LogisticRegression().fit(ROWS.assign(signal=ROWS.signal - ROWS.bias), THREE)
    predicted = model.predict(ROWS)
    found = explained(model, targets=targets).mistakes(THREE)
    confusion = pd.crosstab(THREE.to_numpy(), predicted).stack()
    mistaken = {cell: n for cell, n in confusion.items() if n and cell[0] != cell[1]}
    assert found.groupby(["label", "predicted"]).n_wrong.max().to_dict() == mistaken
    label, wrong = next(iter(mistaken))
    weight = model.coef_[list(model.classes_).index(wrong), 1]
    expected = weight * ROWS.bias[(label == THREE) & (predicted == wrong)].mean()
    assert line(found, "bias", label=label, predicted=wrong).wrong == pytest.approx(expected)
    with pytest.raises(ValueError, match="does not say which is predicted"):
        explained(model, ROWS[:3], target="ant").mistakes(THREE)


def test_a_regressors_mistakes_are_too_high_or_too_low():
    run = explained(biased)
    found = run.mistakes(ROWS.signal, tolerance=1)
    too_low = line(found, "bias", predicted="too low")
    assert too_low[WRONG].tolist() == figures(-ROWS.bias[ROWS.bias < -1])
    assert too_low[CORRECT].tolist() == figures(-ROWS.bias[ROWS.bias.abs() <= 1])
    assert run.mistakes(ROWS.signal).groupby("predicted").n_wrong.max().sum() == 8
    assert run.mistakes(biased(ROWS), tolerance=1e-6).empty


def test_a_run_of_the_loss_knows_its_mistakes(tmp_path):
    classified(labels=TRUTH, out=tmp_path)
    run = ip.Run(tmp_path)
    found = run.mistakes()
    assert found.players[0] == ("bias",)
    missed = (TRUTH == "yes") & (biased(ROWS) < 0)
    row = line(found, "bias", label="yes", predicted="no")
    assert row[WRONG].tolist() == figures(run.totals.bias[missed])
    assert row.n_correct == ((TRUTH == "yes") & ~missed).sum()
    squared = explained(biased, labels=ROWS.signal)
    too_low = line(squared.mistakes(tolerance=1), "bias", predicted="too low")
    assert too_low[WRONG].tolist() == figures(squared.totals.bias[ROWS.bias < -1])
    with pytest.raises(ValueError, match="has its labels already"):
        run.mistakes(TRUTH)


def sentiment(texts):
    words = [text.lower().split() for text in texts]
    return [[0, 2.0 * ("good" in each) - 2.0 * ("bad" in each) + 3.0 * ("spielberg" in each)] for each in words]


TEXTS = pd.Series(["good film", "bad film", "bad Spielberg film", "spielberg is bad", "good spielberg"], list("vwxyz"))
STARS = pd.Series([1, 0, 0, 0, 1], TEXTS.index)


def explained_texts(model=sentiment, **options):
    return ip.explain_many(ip.text_many(model, TEXTS, classes=["negative", "positive"], **options), ip.Shapley("SII"))


def test_a_word_counts_in_the_texts_that_have_it():
    found = explained_texts().mistakes(STARS)
    first = found.iloc[0]
    assert (first.label, first.predicted, first.players) == ("negative", "positive", ("spielberg",))
    assert (first.wrong, first.n_wrong, first.n_correct) == (pytest.approx(3), 2, 1)
    assert np.isnan(first.correct_low)  # One text has no interval.
    assert np.isnan(line(found, "bad").correct)
    assert explained_texts(labels=STARS[::-1]).mistakes().players[0] == ("spielberg",)


def test_wrong_labels_are_refused(binary):
    with pytest.raises(ValueError, match="no class 'maybe'"):
        binary.mistakes(TRUTH.replace("yes", "maybe"))
    with pytest.raises(ValueError, match="pass the true labels"):
        binary.mistakes()
    with pytest.raises(ValueError, match="for a regressor"):
        binary.mistakes(TRUTH, tolerance=1)


# Cohorts


def test_cohorts_have_signed_means_and_lead_with_what_differs(binary):
    group = pd.Series(np.where(ROWS.bias > 0, "007", "None"), ROWS.index).mask(ROWS.idle > 1)
    found = binary.cohorts(group.sort_index())
    assert found.cohort[:3].tolist() == ["007", "None", "(missing)"]
    assert found.players[:3].tolist() == [("bias",)] * 3
    assert found.loc[1, "effect":"n"].tolist() == figures(ROWS.bias[group == "None"])
    assert found.loc[2, "effect":"n"].tolist() == figures(ROWS.bias[group.isna()])


@pytest.mark.parametrize(
    ("values", "bins", "sizes"),
    [
        (np.arange(80), None, {"0 to 19": 20, "20 to 39": 20, "40 to 59": 20, "60 to 79": 20}),
        (np.arange(80.0), [10, 70.5], {"under 10": 10, "10 to under 70.5": 61, "70.5 or more": 9}),
        (np.arange(80).clip(65), None, {"65": 66, "66 to 79": 14}),
        (np.arange(80).clip(0, 12), None, {"0 to 11": 12, "12": 68}),
        (np.arange(80) % 2, None, {0: 40, 1: 40}),
        (np.arange(80) < 10, None, {False: 70, True: 10}),
        (pd.array([None] * 80, "Int64"), 2, {"(missing)": 80}),
        (pd.Categorical(["low", "high"] * 40, ["low", "middle", "high"]), None, {"low": 40, "high": 40}),
        ([1, "one"] * 40, None, {1: 40, "one": 40}),
    ],
)
def test_numbers_are_binned_and_categories_stay(binary, values, bins, sizes):
    found = binary.cohorts(values, bins=bins)[: len(sizes)]
    assert list(zip(found.cohort, found.n, strict=True)) == list(sizes.items())


def test_cohorts_of_a_column_keep_the_targets_apart():
    found = classified(targets="all").cohorts("bias", bins=[0])
    expected = ROWS.bias[ROWS.bias >= 0].mean()
    assert line(found, "bias", cohort="0 or more", target="yes").effect == pytest.approx(expected)
    assert line(found, "bias", cohort="0 or more", target="no").effect == pytest.approx(-expected)


def test_bad_cohorts_are_refused(binary):
    with pytest.raises(ValueError, match="Did you mean 'bias'"):
        binary.cohorts("bais")
    with pytest.raises(ValueError, match="bins= cuts numbers"):
        binary.cohorts(TRUTH, bins=2)


# Two versions


def test_a_change_of_sign_leads_two_versions():
    matplotlib.use("Agg")
    old = explained(lambda d: 2 * d.signal + d.bias)
    new = explained(lambda d: -2 * d.signal + 1.1 * d.bias, ROWS.sort_index())
    found = old.versus(new)
    assert found.players[:2].tolist() == [("signal",), ("bias",)]
    assert found.distance[:2].tolist() == pytest.approx([4 * ROWS.signal.abs().mean(), 0.1 * ROWS.bias.abs().mean()])
    assert found.loc[0, "change":"n"].tolist() == figures(-4 * ROWS.signal)
    assert found.difference[0] == pytest.approx(0)
    assert old.versus(new, paired=False).players[0] == ("bias",)
    assert max(bar.get_width() for bar in old.plot("versus", new).patches) == pytest.approx(found.distance[0])


def test_a_pair_that_one_version_did_not_measure_has_no_change():
    old = explained(lambda d: d.signal * d.bias)
    row = line(old.versus(explained(biased, method=ip.Shapley())), "signal", "bias")
    assert row.n == 0
    assert row[["distance", "change"]].isna().all()


def test_versions_of_other_rows_scales_or_classes_are_refused(binary):
    others = {
        "one has 80 and the other 5": binary[:5],
        "lacks the rows": classified(rows=ROWS.reset_index(drop=True)),
        "differ in the column 'idle'": classified(rows=ROWS.assign(idle=1.0)),
        "log-odds and probability": classified(output="probability"),
        "different groups": classified(groups={"both": ["signal", "bias"]}),
        "different classes": classified(target="predicted"),
    }
    for message, other in others.items():
        with pytest.raises(ValueError, match=message):
            binary.versus(other)
    assert binary.versus(classified(rows=ROWS.astype("float32"))).distance.max() < 1e-6
    with pytest.raises(ValueError, match="their labels"):
        explained(biased, ROWS[:3], labels=[1, 2, 3]).versus(explained(biased, ROWS[:3], labels=[1, 2, 4]))


def test_two_versions_of_a_text_model():
    old = explained_texts(target=1)
    new = explained_texts(lambda texts: sentiment([text.lower().replace("spielberg", "") for text in texts]), target=1)
    first = old.versus(new).iloc[0]
    assert (first.players, first.change, first.n) == (("spielberg",), pytest.approx(-3), 3)


# Partners


def test_the_planted_partner_is_the_strongest():
    found = explained(lambda d: 3 * d.signal + d.bias * (d.idle - 0.1 * d.signal)).partners("bias")
    product = ROWS.bias * ROWS.idle
    assert found.partner.tolist() == ["idle", "signal"]
    assert found.strength[0] == pytest.approx(product.abs().mean())
    assert found.loc[0, "effect":"n"].tolist() == figures(product)
    assert (found.positive[0], found.negative[0]) == ((product > 0).sum(), (product < 0).sum())


def test_partners_that_were_not_measured_are_refused(binary):
    with pytest.raises(ValueError, match=r"ip.Shapley\('SII'\)"):
        explained(biased, ROWS[:3], method=ip.Shapley()).partners("bias")
    with pytest.raises(ValueError, match="no player 'sex'"):
        binary.partners("sex")


def test_the_partners_of_a_word():
    games = ip.text_many(lambda texts: [4.0 * ("ot" in t and "bad" in t) for t in texts], ["Not bad", "bad, not so"])
    first = ip.explain_many(games).partners("Bad").iloc[0]
    assert (first.partner, first.effect, first.n) == ("not", pytest.approx(4), 2)


def test_a_folder_of_a_tree_ensembles_matrices_agrees_with_its_frames(tmp_path):
    model = GradientBoostingRegressor(n_estimators=10, random_state=0).fit(ROWS, ROWS.signal * ROWS.bias)
    run = explained(model, background=ROWS, out=tmp_path)
    pair = run.pair("signal", "bias")
    assert run.partners("bias").loc[0, "effect":"n"].tolist() == figures(pair)
    row = line(run.cohorts(TRUTH), "signal", "bias", cohort="yes")
    assert row["effect":"n"].tolist() == figures(pair[TRUTH == "yes"])
    assert run.versus(run).distance.max() == 0
    fewer = ROWS.drop(columns="bias")
    without = explained(GradientBoostingRegressor(n_estimators=2).fit(fewer, ROWS.signal), fewer, fewer)
    assert line(run.versus(without), "bias").distance == pytest.approx(run.totals.bias.abs().mean())
