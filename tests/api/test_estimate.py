import numpy as np
import pytest

import interplay as ip
from interplay.methods.sampling import additivity, missed
from tests.support import AND_OR_METHODS, name_of

METHODS = [*AND_OR_METHODS, ip.PredDiff("pairs"), ip.Shapley()]
ROWS = np.random.default_rng(0).normal(size=(200, 14))


@pytest.mark.parametrize("method", METHODS, ids=name_of)
@pytest.mark.parametrize("columns", [5, 14])
def test_an_estimate_bounds_what_is_spent(method, columns):
    game = ip.tabular(lambda x: np.tanh(x.sum(1)), ROWS[0, :columns], ROWS[:, :columns], imputer=ip.Marginal(30))
    focus = 7 if isinstance(method, ip.OnManifold) else None
    cost, e = ip.estimate(game, method, focus=focus), ip.explain(game, method, focus=focus)
    # Only a model that seems additive pays for the whole check of that, and only an estimate allows for every dummy.
    n_checked = 2 * additivity.MAX_ROWS + 0.1 * e.calls if isinstance(method, ip.Concise) else 0
    n_checked += missed.max_rows(game) if isinstance(method, ip.Shapley) else 0
    assert e.masks <= cost.masks <= 1.2 * e.masks
    assert e.calls <= cost.calls <= 1.2 * e.calls + n_checked
    assert cost.seconds > 0


def test_an_untimed_estimate_scores_nothing():
    assert ip.estimate(ip.Game(lambda masks: pytest.fail("scored"), 10), ip.Sparsest(), timed=False) == ip.Cost(
        1024, 1024, None
    )


@pytest.mark.parametrize(("per_call", "per_mask"), [(0.25, 0), (0, 0.01), (1.0, 0.001)])
def test_the_time_of_a_call_is_told_from_that_of_a_mask(monkeypatch, per_call, per_mask):
    clock = [0.0]

    def score(masks):
        clock[0] += per_call + per_mask * len(masks)
        return masks.sum(1)

    monkeypatch.setattr("time.perf_counter", lambda: clock[0])
    seconds = ip.estimate(ip.Game(score, 10, batch_size=64), ip.Harsanyi()).seconds
    assert seconds == pytest.approx(16 * per_call + 1024 * per_mask)
