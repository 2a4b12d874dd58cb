import re

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace
from rich.console import Console

import interplay as ip


def test_an_explanation_reads_as_words_then_totals_with_their_pieces():
    game = ip.Game(
        lambda m: 4.0 * m[:, :2].all(1) - 3 * m[:, 1:].any(1) - 1,
        ["not", "bad", "thin"],
        facts=ip.Facts("log-odds", "POSITIVE", "[MASK]"),
    )
    assert str(ip.explain(game)).splitlines()[:19] == [
        "The model gives POSITIVE a probability of 50 %.",
        "Pushing toward POSITIVE most: “not” (+2.00) and “bad” (+0.50).",
        "Pushing away from POSITIVE most: “thin” (−1.50).",
        "Only together do “not” and “bad” push toward POSITIVE by a further 4.00.",
        "Either “bad” or “thin” is enough to push away from POSITIVE by a further 3.00.",
        "Trust in this explanation is high: it reproduces 100 % of how the score varies as parts are removed.",
        "",
        "   total            + toward POSITIVE, − away from POSITIVE",
        "   +2.00  ████      not",
        "                      +2.00 only together with bad",
        "   −1.50  ███       thin",
        "                      −1.50 either is enough, with bad",
        "   +0.50  █         bad",
        "                      +2.00 only together with not · −1.50 either is enough, with thin",
        "",
        "  effect            acting together, of which the totals above hold shares",
        "   +4.00  ████████  not AND bad  (only together)",
        "   −3.00  ██████    bad OR thin  (either is enough)",
        "",
    ]


def test_our_own_words_are_explained_or_gone(result):
    text = str(replace(result, notes=(), options={}))
    assert not re.search("mask|player|shielded|synergy|fidelity|churn|salient|SII", text)


def test_values_appear_as_they_were_written():
    rows = pd.DataFrame({"code": ["007", "1", "2", "3"], "age": [np.nan, 1, 2, 3]})
    result = ip.explain(ip.tabular(lambda x: 2.0 * (x.code == "007") + x.age.isna(), rows.iloc[[0]], rows))
    assert "code = 007 (+1.50) and age = missing (+0.75)" in str(result)


def test_a_number_keeps_its_side_of_right_to_left_words():
    result = ip.explain(ip.Game(lambda masks: masks @ [2.0, 1], ["שלום", "עולם"]))
    assert "“שלום”\u200e (+2.00)" in str(result)
    assert "\u200e" not in result.summary


def test_names_stay_text():
    names = ["[bold]x[/bold]", ":smile:", "<script>", "a\x1b[2Jb\n", "\u202eabc"]
    console = Console(force_terminal=True, width=200, color_system=None)
    with console.capture() as captured:
        console.print(ip.explain(ip.Game(lambda masks: masks.sum(1), names)))
    assert all(name in captured.get() for name in [*names[:3], r"a\x1b[2Jb\n", r"\u202eabc"])
    assert "\x1b" not in captured.get()


def test_a_long_result_says_what_it_left_out():
    e = ip.explain(ip.Game.from_table(np.random.default_rng(0).normal(size=1024)), ip.Harsanyi())
    assert re.search(r"1,0\d\d more in .terms", str(e))
    assert "2 more parts, in sum" in str(e)
    assert len(str(e).splitlines()) < 45


def test_every_kind_of_record_prints_the_same_after_saving(record, tmp_path):
    record.save(tmp_path / "r.json")
    assert ip.load(tmp_path / "r.json") == record
    assert str(ip.load(tmp_path / "r.json")) == str(record) != ""


def numbers(text):
    return [float(number.replace("−", "-")) for number in re.findall(r"(?:^| )([+−]\d+\.\d+) ", text)]


@pytest.mark.parametrize("name", ["curve", "sampled curve", "odd", "long text", "indices"])
def test_the_printed_totals_add_up_and_so_do_the_pieces_of_each(results, name):
    e = results[name]
    table = str(e).split("\n\n")[1].splitlines()[1:]
    totals, pieces = [], []
    for line in table:
        if line[:12].strip():
            totals.append(numbers(line)[0])
            pieces.append([])
        else:
            pieces[-1] += numbers(line)
    assert e.baseline + sum(totals) == pytest.approx(e.prediction, abs=0.05)
    assert any(pieces)
    assert all(sum(own) == pytest.approx(total) for total, own in zip(totals, pieces, strict=True) if own)


def test_the_curve_is_a_row_of_which_totals_have_shares(results):
    assert all(words in str(results["curve"]) for words in ("curve: diminishing returns", "its share of the curve"))


def test_intervals_and_noise_are_printed_only_where_there_are_any(results):
    e = results["sampled curve"]
    assert f"{e.totals.max():+.2f}  ±{(e.total_intervals.high - e.totals)[e.totals.idxmax()]:.2f}" in str(e)
    assert f"varies by about {e.score_noise:.2g} between calls" in " ".join(str(e).split())
    assert not re.search("±|95 %|between calls", str(results["three"]))


def test_a_player_without_a_value_of_the_users_method_is_not_printed_as_zero(results):
    assert "+0.00" not in str(results["own values"])
