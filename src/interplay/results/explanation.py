"""The result of an AND-OR method."""

import math
from typing import TYPE_CHECKING

import numpy as np
from msgspec import Struct
from numpy.typing import ArrayLike

from interplay.core.subsets import Floats, Masks, as_masks
from interplay.results.result import Result
from interplay.results.terms import Effects, Terms

if TYPE_CHECKING:
    import pandas as pd


class Certificate(Struct, frozen=True):
    """The optimum of the method's linear program lies between `lower_bound` and `objective`."""

    objective: float
    lower_bound: float
    converged: bool
    iterations: int

    @property
    def gap(self) -> float:
        return 1 - self.lower_bound / self.objective if self.objective else 0.0


class Scored(Struct, frozen=True):
    """Some of the model's own scores. The first `uniform` masks are all there are, or a uniform sample."""

    packed: bytes = b""  # a row of bits for each mask, with player i as bit i
    scores: tuple[float, ...] = ()
    uniform: int = 0

    @classmethod
    def of(cls, masks: Masks, scores: Floats, uniform: int) -> "Scored":
        return cls(np.packbits(masks, 1, "little").tobytes(), tuple(scores.tolist()), uniform)

    def masks(self, n: int) -> Masks:
        rows = np.frombuffer(self.packed, np.uint8).reshape(len(self.scores), -(-n // 8))
        return np.unpackbits(rows, 1, n, "little").view(np.bool_)


class Explanation(Result, frozen=True, kw_only=True, dict=True):
    """AND and OR terms with `baseline + terms.effect.sum() + residual == prediction`."""

    baseline: float  # the score with every player removed
    listed: Terms
    others: Effects = Effects((), ())  # the single effects in the row for the other players
    # The largest Banzhaf interactions of two and three players. They merge AND and OR, and come before any cut.
    joint: Effects = Effects((), ())
    shapley: tuple[float, ...] = ()
    fidelity: float = 1.0
    near_fidelity: float = 1.0
    churn: float | None = None
    scored: Scored = Scored()
    sampled: bool = False
    certificate: Certificate | None = None
    noise_bound: float = 0.0  # how far the method's noise term may take `predict` from a score
    tolerance: float = 0.0  # how much further the small effects left out may take it
    perturbed: tuple[Terms, ...] = ()  # of the perturbed inputs that were solved with this one

    def check(self) -> None:
        super().check()
        self.scored.masks(len(self.players))
        if len(self.shapley) != len(self.players) or any(len(members) != 1 for members in self.others.indices):
            raise ValueError("its totals do not match its players")

    @property
    def terms(self) -> "pd.DataFrame":
        """One row a term, largest first: players, indices, order, effect and kind."""
        frame = self.listed.frame(self.players)
        if len(self.others):
            indices = tuple(sorted(self.others.members.tolist()))
            names = tuple(self.players[index] for index in indices)
            frame.loc[len(frame)] = [names, indices, 1, math.fsum(self.others.effects), "others"]
            frame = frame.sort_values("effect", key=abs, ascending=False, kind="stable", ignore_index=True)
        return frame

    @property
    def perturbed_terms(self) -> "list[pd.DataFrame]":
        return [terms.frame(self.players) for terms in self.perturbed]

    def player_totals(self) -> Floats:
        """Shapley values: exact after a whole table, and estimates after sampling."""
        return np.array(self.shapley)

    @property
    def residual(self) -> float:
        return self.prediction - math.fsum((self.baseline, *self.listed.effects, *self.others.effects))

    def predict(self, masks: ArrayLike) -> Floats:
        """The scores that the terms imply."""
        kept = as_masks(masks, len(self.players))
        return self.baseline + self.listed.sums(kept) + np.einsum("mn,n->m", kept, self.others.singles(kept.shape[1]))
