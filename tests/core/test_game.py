import io

import numpy as np
import pytest

import interplay as ip
from interplay._utils import progress
from interplay.core.subsets import all_masks


@pytest.mark.parametrize("n", [5, 70])
def test_masks_stream_in_batches_and_none_is_scored_twice(n):
    batches = []
    game = ip.Game(lambda masks: batches.append(masks) or masks @ np.arange(n), n, batch_size=8)
    masks = np.random.default_rng(0).random((60, n)) < 0.5
    for asked in masks[:40], masks, masks[::-1]:
        np.testing.assert_array_equal(game(asked), asked @ np.arange(n))
    assert max(map(len, batches)) == 8
    assert sum(map(len, batches)) == len(np.unique(masks, axis=0))


def test_a_second_explanation_pays_nothing_and_reports_the_same():
    seen = []

    def make(shift):
        return ip.Game(
            lambda masks: seen.append(len(masks)) or masks.sum(1) ** 2 + shift * masks[:, 0], 6, lambda seed: make(0.1)
        )

    game = make(0)
    first = ip.explain(game)
    # To see any noise, 40 masks are repeated of the table that has few values, and four of the other.
    assert sum(seen) == first.masks == first.calls == 2 * 64 + 40 + 4
    assert ip.explain(game) == first
    assert sum(seen) == first.calls


def test_scores_paid_for_before_an_interruption_are_kept():
    seen = []

    def score(masks):
        seen.append(len(masks))
        if len(seen) == 3:
            raise KeyboardInterrupt
        return masks.sum(1)

    game = ip.Game(score, 5, batch_size=4)
    with pytest.raises(KeyboardInterrupt):
        game(all_masks(5))
    np.testing.assert_array_equal(game(all_masks(5)), all_masks(5).sum(1))
    assert sum(seen) == 32 + 4


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: ip.Game(lambda m: np.where(m[:, 1], np.nan, 0), ["a", "b"]), "nan for the mask that keeps 'b'"),
        (lambda: ip.Game(lambda m: np.full(len(m), np.inf), 2), "inf for the mask that keeps no player"),
        (lambda: ip.Game(lambda m: m * 1.0, 2), r"shape \(4,\), but got shape \(4, 2\)"),
        (lambda: ip.Game(lambda m: 1.0, 2), r"got shape \(\)"),
        (lambda: ip.Game(lambda m: ["a"] * len(m), 2), "real numbers"),
        (lambda: ip.Game(np.sum, []), "no players"),
        (lambda: ip.Game(np.sum, 10**12), "limit is 4,096"),
        (lambda: ip.Game(lambda m: m.sum(1), 2, lambda seed: ip.Game(np.sum, 3)), "same 2 players"),
        (lambda: ip.Game.from_table([1, 2, 3]), r"2\*\*n"),
        (lambda: ip.Game.from_table([1, np.nan]), "NaN"),
        (lambda: ip.Game.from_table([1, 2], [[1, 2, 3, 4]]), r"shape \(K, 2\)"),
        (lambda: ip.Game.from_table([1, 2], players=["a", "b"]), "1 players, not 2"),
    ],
)
def test_bad_games_name_the_cause(make, cause):
    with pytest.raises(ValueError, match=cause):
        ip.explain(make())


@pytest.mark.parametrize("masks", [np.ones((2, 3), bool), [[2, 0]]])
def test_bad_masks_are_refused(masks):
    with pytest.raises(ValueError, match="Masks must"):
        ip.Game.from_table([0, 1, 2, 3])(masks)


def test_stored_tables_are_never_passed_off_as_fresh():
    game = ip.Game.from_table([0, 1], [[0, 2], [0, 3]])
    assert [game.perturbed(seed)([[1]])[0] for seed in (0, 1)] == [2, 3]
    with pytest.raises(ValueError, match="stores 2"):
        game.perturbed(2)
    assert ip.explain(game, ip.OnManifold(perturbations=2)).churn is None
    assert ip.explain(game, ip.Harsanyi(), reruns=5).masks == 6


@pytest.mark.parametrize(("patience", "shown"), [(0, True), (60, False)])
def test_only_long_work_shows_a_bar(monkeypatch, patience, shown):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr("sys.stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(progress, "_DELAY_SECONDS", patience)
    ip.Game(lambda masks: masks.sum(1), 5, batch_size=4)(all_masks(5))
    assert ("Running the model" in terminal.getvalue()) == shown
