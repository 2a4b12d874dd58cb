"""A game's background rows match each column, and do not tie columns together."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import interplay as ip

RNG = np.random.default_rng(0)
BACKGROUNDS = {
    "two flags": RNG.integers(2, size=(5000, 2)),
    "fifteen flags": RNG.integers(2, size=(5000, 15)),
    "categories": RNG.integers(5, size=(5000, 4)),
    "two numbers": RNG.normal(size=(5000, 2)),
    "mixed": np.column_stack([RNG.integers(2, size=(5000, 2)), RNG.normal(size=(5000, 2))]),
    "twenty numbers": RNG.normal(size=(5000, 20)),
}


def standard_errors_off(rows, columns):
    """How far the baseline of a product of columns is off, in standard errors of 100 independent draws."""
    centres = rows.mean(0)

    def product(x):
        return np.sign(x - centres)[:, columns].prod(1)

    nobody = np.zeros((1, rows.shape[1]), bool)
    baselines = np.array([ip.tabular(product, rows[0], rows, seed=seed)(nobody)[0] for seed in range(12)])
    return 10 * (baselines - product(rows).mean()) / product(rows).std()


@pytest.mark.parametrize("name", BACKGROUNDS)
def test_columns_are_matched_and_their_products_are_as_under_random_draws(name):
    rows = BACKGROUNDS[name].astype(float)
    first = range(min(rows.shape[1], 3))
    products = [list(columns) for size in (2, 3) for columns in combinations(first, size)]
    assert np.mean(standard_errors_off(rows, [0]) ** 2) < 0.3
    assert np.mean([standard_errors_off(rows, columns) ** 2 for columns in products]) < 2


def test_an_and_of_two_categories_is_found_with_its_baseline():
    rows = pd.DataFrame(BACKGROUNDS["two flags"], columns=["city", "plan"]).map("ab".__getitem__)

    def both(frame):
        return ((frame.city == "a") & (frame.plan == "a")).to_numpy(float)

    games = [ip.tabular(both, {"city": "a", "plan": "a"}, rows, seed=seed) for seed in range(20)]
    results = [ip.explain(game, reruns=0) for game in games]
    assert sum(abs(result.baseline - both(rows).mean()) <= result.baseline_half_width for result in results) >= 17
    assert all(("and", (0, 1)) in result.listed.as_dict() for result in results)


def test_examples_of_few_entries_are_not_tied_together():
    examples = ip.Examples(BACKGROUNDS["two flags"], 100)
    chosen = np.hstack([examples.draw_for_game(np.random.default_rng(seed))[:, 0] for seed in range(10)]).astype(int)
    assert BACKGROUNDS["two flags"][chosen].prod(1).mean() == pytest.approx(0.25, abs=0.03)
