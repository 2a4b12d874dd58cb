"""Where each mask is a long prompt or a paid request, the seed alone decides the masks, and they come at once."""

import numpy as np
import pytest

import interplay as ip
from interplay.core.regrouping import focused


class CostlyGame(ip.Game):
    """Records the masks that are new in each call of a method."""

    def __init__(self, score, n_players, is_noisy=False, can_perturb=False):
        def perturb(seed):
            return CostlyGame(lambda masks: score(masks) + 0.01 * masks[:, 0], n_players)

        super().__init__(score, n_players, perturb if can_perturb else None)
        self.calls = []
        self._is_noisy = is_noisy

    is_costly = True

    @property
    def may_be_noisy(self):
        return self._is_noisy

    def evaluate(self, masks):
        new = {mask.tobytes() for mask in masks}.difference(*self.calls)
        if new:
            self.calls.append(new)
        return super().evaluate(masks)

    def repeat(self, masks):
        self.calls.append({mask.tobytes() for mask in masks})
        return super().repeat(masks)


def either(masks):
    return -10 + 9.7 * (masks[:, 0] | masks[:, 2])


def noisy_votes(seed):
    rng = np.random.default_rng(seed)
    return lambda masks: (rng.random(len(masks)) < 0.1 + 0.8 * masks[:, 1]).astype(float)


@pytest.mark.parametrize(("n_players", "n_masks"), [(3, 8), (6, 64), (7, 64), (10, 64), (12, 80), (20, 128), (60, 224)])
def test_the_default_is_one_call_of_full_rounds(n_players, n_masks):
    game = CostlyGame(either, n_players)
    assert ip.estimate(game, timed=False).masks == n_masks
    assert ip.explain(game).masks == n_masks
    assert list(map(len, game.calls)) == [n_masks]


@pytest.mark.parametrize("n_players", [5, 10, 40])
@pytest.mark.parametrize("budget", [None, 96, 400])
def test_the_scores_do_not_decide_the_masks(n_players, budget):
    scores = [either, noisy_votes(0), lambda masks: np.zeros(len(masks))]
    games = [CostlyGame(score, n_players, is_noisy=True) for score in scores]
    for game in games:
        result = ip.explain(game, ip.Concise(budget=budget))
        assert result.masks == ip.estimate(game, ip.Concise(budget=budget), timed=False).masks <= (budget or np.inf)
        assert len(game.calls) == 2
        assert len(game.calls[1]) == 16
    assert games[0].calls == games[1].calls == games[2].calls


@pytest.mark.parametrize("n_players", [5, 10])
def test_a_rerun_takes_eight_masks_more(n_players):
    game = CostlyGame(either, n_players, can_perturb=True)
    result = ip.explain(game)
    assert result.masks == ip.estimate(game, timed=False).masks == ip.explain(game, reruns=0).masks + 8
    assert result.churn == 0


def test_a_focus_is_costly_too():
    assert focused(CostlyGame(either, 10), [0, 1]).is_costly
    assert not focused(ip.Game(either, 10), [0, 1]).is_costly
