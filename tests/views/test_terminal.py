import numpy as np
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
        "  8 masks with [MASK] · Concise(terms=10, others=True, budget=None) · seed 0",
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
