"""Scores that a user gives directly, as a function of masks or as tables."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from interplay._utils.awaiting import resolved
from interplay._utils.validation import format_names
from interplay.core.adapter import Adapter, Batch, Identity
from interplay.core.outputs import as_real_array
from interplay.core.subsets import Floats, Masks, player_count


class ScoreAdapter(Adapter):
    """A bare game's `score`, which is model and input in one."""

    def __init__(
        self,
        score: Callable[[Masks], ArrayLike],
        perturb: Callable[[int], object] | None,
        players: tuple[str, ...],
        n_targets: int,
    ) -> None:
        self._score = score
        self._perturb = perturb
        self._players = players
        self._n_targets = n_targets

    def outputs(self, batch: Batch) -> Floats:
        scores = _as_numbers(resolved(self._score(batch.kept.copy())), "The scores")
        n_masks = len(batch)
        expected = (n_masks,) if self._n_targets == 1 else (n_masks, self._n_targets)
        if scores.shape not in (expected, (n_masks, self._n_targets)):
            hint = " Name several columns with targets=." if self._n_targets == 1 and scores.ndim == 2 else ""
            raise ValueError(f"{n_masks} masks need scores of shape {expected}, but got shape {scores.shape}.{hint}")
        scores = scores.reshape(n_masks, -1)
        if not np.isfinite(scores).all():
            row, column = np.argwhere(~np.isfinite(scores))[0]
            kept = format_names(self._players[player] for player in np.flatnonzero(batch.kept[row]))
            raise ValueError(
                f"The score is {scores[row, column]} for the mask that keeps {kept or 'no player'}. Scores must be "
                "finite (not NaN or infinite): check how the model treats masked inputs, or mask in another way."
            )
        return scores

    def identity(self) -> Identity:
        return Identity(model=(self._score, self._perturb), setup=self._n_targets, input=self._players)


def check_tables(values: ArrayLike, perturbed: ArrayLike | None) -> tuple[Floats, Floats]:
    """A table of 2**n scores, and a matrix with one row for each perturbed table."""
    table = _as_numbers(values, "The table")
    if table.ndim != 1 or table.size < 2 or table.size != 1 << player_count(table):
        raise ValueError(f"A table is a vector of 2**n scores for n ≥ 1 players, but its shape is {table.shape}.")
    copies = np.zeros((0, table.size)) if perturbed is None else _as_numbers(perturbed, "The perturbed tables")
    if copies.ndim != 2 or copies.shape[1] != table.size:
        raise ValueError(f"perturbed must have shape (K, {table.size}), but its shape is {copies.shape}.")
    for name, array in ("The table", table), ("perturbed", copies):
        if not np.isfinite(array).all():
            first = np.argwhere(~np.isfinite(array))[0].tolist()
            raise ValueError(f"{name} holds NaN or an infinite score, first at {first}. All must be finite.")
    return table, copies


def _as_numbers(values: ArrayLike, name: str) -> Floats:
    """A copy, since the user may go on to change their array."""
    try:
        return as_real_array(values).copy()
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of real numbers: {error}") from None
