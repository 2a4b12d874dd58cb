"""Sparse interactions that an input shares with its perturbed copies."""

from dataclasses import dataclass

import numpy as np

from interplay._utils.validation import (
    check_float,
    check_int,
)
from interplay.core.game import Game
from interplay.core.subsets import Floats
from interplay.methods.base import cost_of_tables, require_table
from interplay.methods.certified.base import Certified
from interplay.methods.context import RunContext

LIMIT = 14
MOST_PERTURBATIONS = 63
# A table has jumped when a score moves by this share of the input's range of scores, or by the smaller share and
# several times as far as in the other tables. Ordinary noise on real models stayed under 0.5 and under 3.5 times.
_JUMP, _LONE_JUMP, _LONE_FACTOR = 0.6, 0.15, 4


@dataclass(frozen=True)
class OnManifold(Certified):
    """The input and `perturbations` noisy copies, decomposed together.

    For each set, the `top` largest effects across the tables count in full and the others with weight `rest`.
    Each table's split may depart from the shared one by `tau` times the mean |v(N) − v(∅)|. Its noise term is
    bounded by `noise_tau` times that mean: by default the same share, and 0 turns the term off.
    """

    perturbations: int = 3
    top: int = 1
    rest: float = 0.1
    tau: float = 0.02
    noise_tau: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_int("perturbations", self.perturbations, 1, MOST_PERTURBATIONS)
        check_int("top", self.top, 1, self.perturbations + 1)
        check_float("rest", self.rest, 0, 1)
        check_float("tau", self.tau, 0)
        if self.noise_tau is not None:
            check_float("noise_tau", self.noise_tau, 0)

    def can_rerun(self, game: Game) -> bool:
        return game.max_perturbations >= self.perturbations

    def cost(self, game: Game, reruns: int, screened: int = 0) -> tuple[int, float]:
        return cost_of_tables(
            self, game, LIMIT, (1 + self.perturbations) * (1 + reruns * (game.max_perturbations == np.inf))
        )

    def settings(self, tables: Floats) -> tuple[int, float, float, float]:
        unit = float(np.abs(tables[:, -1] - tables[:, 0]).mean())
        noise_tau = self.tau if self.noise_tau is None else self.noise_tau
        return min(self.top, len(tables)), self.rest, self.tau * unit, noise_tau * unit

    def tables(self, game: Game, context: RunContext) -> tuple[Floats, tuple[str, ...]]:
        """A copy on which the model jumps would spread over every table's terms, so it is redrawn."""
        require_table(self, game, LIMIT)
        if not game.can_perturb:
            raise ValueError(
                "OnManifold needs perturbed inputs, and this game cannot be perturbed: it has no continuous columns, "
                "no embeddings and no perturb=. Use Sparsest() or Concise()."
            )
        if not self.can_rerun(game):
            raise ValueError(
                f"OnManifold needs {self.perturbations} perturbed tables, and this game stores {game.max_perturbations}. "
                f"Pass perturbations={game.max_perturbations}."
            )
        original, copies, jumped = context.table(game), list[Floats](), np.zeros(0, bool)
        while np.count_nonzero(~jumped) < self.perturbations and len(copies) < 2 * self.perturbations:
            if (seed := context.perturbation_seed(game)) is None:
                break
            copies.append(context.table(game.perturbed(seed)))
            if len(copies) >= self.perturbations:
                jumped = _jumps(original, np.array(copies))
        calm = [table for table, jump in zip(copies, jumped, strict=True) if not jump][: self.perturbations]
        note = (
            f"The model jumped on {np.count_nonzero(jumped)} of {len(copies)} perturbed inputs. Those were left out "
            f"and {len(calm)} were used, so the terms may not hold under every small change."
        )
        return np.array([original, *calm]), (note,) if jumped.any() else ()


def _jumps(original: Floats, copies: Floats) -> np.ndarray:
    moves, span = np.abs(copies - copies[:, :1] - (original - original[0])).max(1), np.ptp(original)
    usual = np.array([np.median(np.delete(moves, k)) for k in range(len(moves))]) if len(moves) > 1 else np.inf
    return (moves > _JUMP * span) | (moves > _LONE_JUMP * span) & (moves > _LONE_FACTOR * usual)
