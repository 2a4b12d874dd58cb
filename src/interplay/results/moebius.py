"""AND and OR terms restated as AND terms alone, which is the Möbius transform."""

import warnings
from collections import defaultdict
from itertools import combinations

import numpy as np

from interplay.core.subsets import Floats, Members, and_effects, player_count, to_members
from interplay.results.curve import Curve
from interplay.results.terms import Terms

# Up to this many players, any function is restated through a table of all subsets.
MAX_TABLE_PLAYERS = 20
_ROUNDING_SHARE = 1e-9  # An effect under this share of the largest is rounding error.


def and_terms_of_table(table: Floats) -> dict[Members, float]:
    """The AND terms of the scores of all masks, less the baseline."""
    effects = and_effects(table)
    codes = np.flatnonzero(np.abs(effects) > _ROUNDING_SHARE * np.abs(effects).max())
    return dict(zip(to_members(codes, player_count(table)), effects[codes].tolist(), strict=True))


def and_terms_by_expansion(
    terms: Terms, singles: Floats, curve: Curve | None, last_step: float
) -> dict[Members, float]:
    """The AND terms of some terms, one more effect for each player, a straightened curve, and a step at the input."""
    widest = int(terms.orders[terms.is_or].max(initial=0))
    if widest > MAX_TABLE_PLAYERS:
        raise ValueError(
            f"shapiq has no OR, and an OR term of {widest} players would take 2^{widest} − 1 AND terms. "
            "Use to_shap() for the totals, or export() for the terms as they are."
        )
    if curve is not None:
        singles = singles + curve.straightened()
    values: dict[Members, float] = defaultdict(float)
    if last_step:
        values[tuple(range(len(singles)))] = last_step
    values |= {(player,): effect for player, effect in enumerate(singles.tolist()) if effect}
    for (kind, members), effect in terms.as_dict().items():
        if kind == "and":
            values[members] += effect
            continue
        # By inclusion and exclusion, an OR term is the alternating sum of the AND terms of its subsets.
        for size in range(1, len(members) + 1):
            for subset in combinations(members, size):
                values[subset] += effect * (-1) ** (size + 1)
    return dict(values)


def warn_of_what_is_lost(n_players: int, has_curve: bool, has_first_step: bool) -> None:
    """Tell the caller of `to_shapiq` about the rows that an expansion cannot restate."""
    changes = []
    if has_curve:
        changes.append("the curve is straightened into the single effects")
    if has_first_step:
        changes.append("the remainder's step from the empty mask is added to the baseline")
    if changes:
        warnings.warn(
            f"shapiq holds AND terms alone, and these rows would take up to 2^{n_players} of them. So "
            f"{', and '.join(changes)}. The values still add up to the prediction.",
            stacklevel=5,
        )
