import re

import numpy as np
import pytest
from msgspec.structs import replace
from rich.console import Console

import interplay as ip


def test_an_explanation_reads_as_terms_beside_totals():
    game = ip.Game(
        lambda m: 4.0 * m[:, :2].all(1) - 3 * m[:, 1:].any(1) - 1,
        ["not", "bad", "thin"],
        facts=ip.Facts("log-odds", "POSITIVE", "[MASK]"),
    )
    assert str(ip.explain(game)).splitlines()[:9] == [
        "POSITIVE   log-odds +0.00 (p = 0.500)    all masked −1.00",
        "",
        "  effect            term            total  player",
        "   +4.00  ████████  not AND bad     +2.00  not",
        "   −3.00  ██████    bad OR thin     −1.50  thin",
        "                                    +0.50  bad",
        "",
        "  2 terms explain 100 % of the variation over masks · 100 % near the input · churn not measured",
        "  16 masks with [MASK] · Concise(terms=10, others=True, budget=None) · seed 0",
    ]


def test_names_stay_text():
    names = ["[bold]x[/bold]", ":smile:", "<script>", "a\x1b[2Jb\n", "\u202eabc"]
    console = Console(force_terminal=True, width=200, color_system=None)
    with console.capture() as captured:
        console.print(ip.explain(ip.Game(lambda masks: masks.sum(1), names)))
    assert all(name in captured.get() for name in [*names[:3], r"a\x1b[2Jb\n", r"\u202eabc"])
    assert "\x1b" not in captured.get()


def test_a_long_result_says_what_it_left_out():
    e = ip.explain(ip.Game.from_table(np.random.default_rng(0).normal(size=1024)), ip.Harsanyi())
    assert "1,003 smaller terms" in str(e)
    assert len(str(e).splitlines()) < 45


def test_every_kind_of_record_prints_the_same_after_saving(record, tmp_path):
    record.save(tmp_path / "r.json")
    assert ip.load(tmp_path / "r.json") == record
    assert str(ip.load(tmp_path / "r.json")) == str(record) != ""


def printed_effects(e):
    return [float(line.split()[0].replace("−", "-")) for line in str(e).splitlines() if re.search("[█▏▎▍▌▋▊▉]", line)]


@pytest.mark.parametrize("name", ["curve", "sampled curve", "noise", "odd"])
def test_the_printed_rows_add_up(results, name):
    e = results[name]
    assert e.baseline + sum(printed_effects(e)) == pytest.approx(e.prediction, abs=0.05)


def test_the_curve_is_a_row_that_the_caption_counts(results):
    text = str(results["curve"])
    assert "curve: diminishing returns" in text
    assert "4 terms, a curve and the small effects explain" in text
    assert "5 small single effects" in text
    assert "other player" not in text


def test_intervals_and_noise_are_printed_only_where_there_are_any(results):
    e = results["sampled curve"]
    first = e.terms[e.terms.kind == "and"].iloc[0]
    assert f"{first.effect:+.2f}  ±{first.high - first.effect:.2f}" in str(e)
    assert f"{e.totals.max():+.2f}  ±{(e.total_intervals.high - e.totals)[e.totals.idxmax()]:.2f}" in str(e)
    assert f"varies by {e.score_noise:.2g} between calls" in str(e)
    assert not re.search("±|95 %|between calls", str(results["three"]))


def test_a_result_without_terms_says_the_true_reason(results):
    assert "none: the score does not depend on the players" in str(results["constant"])
    assert "fidelity undefined: the score does not vary" in str(results["constant"])
    assert "none: no term has evidence" in str(results["noise"])
    assert "unexplained remainder" in str(results["noise"])
    assert "none: the method found no term" in str(results["own nothing"])
    assert "fidelity not measured" in str(results["own nothing"])
    only_whole = ip.explain(ip.Game(lambda masks: 1.0 * masks.all(1), 60), ip.Concise(budget=600))
    assert "fidelity undefined" in str(only_whole)
    assert not re.search("does not depend|no mask changed", str(only_whole))


@pytest.mark.parametrize("fidelity", [0.0, -3.0])
def test_a_fidelity_that_is_not_positive_explains_none(results, fidelity):
    assert "2 terms explain none of the variation" in str(replace(results["three"], fidelity=fidelity))
