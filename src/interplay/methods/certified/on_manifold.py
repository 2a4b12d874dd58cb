"""The `OnManifold` method: sparse AND and OR terms that an input shares with slightly perturbed copies of itself."""

import math
from dataclasses import dataclass
from typing import final

import numpy as np
from numpy.typing import NDArray

from interplay._utils.validation import check_float, check_int
from interplay.core.game import Game
from interplay.core.subsets import Floats
from interplay.methods.background_error import cost_with_background_error
from interplay.methods.base import cost_of_tables, require_table
from interplay.methods.certified.base import Certified, GameTables, Settings
from interplay.methods.context import RunContext

# Each further player doubles every table, and more than doubles the solver's time.
_MAX_PLAYERS = 16
# With the original input's, that makes 64 tables in one linear program.
MAX_PERTURBATIONS = 63

# The model has jumped on a perturbed input if a score moves by this share of the original's range of scores.
# Ordinary noise on real models stayed under 0.5.
_JUMP_SHARE = 0.6
# It has also jumped at this smaller share, if that is so many times as far as on the other perturbed inputs.
# Ordinary noise stayed under 3.5 times.
_OUTLIER_SHARE = 0.15
_OUTLIER_FACTOR = 4
# To replace those on which it jumps, up to this many perturbed inputs are tried for each that is wanted.
_MAX_TRIES_PER_PERTURBATION = 2


@final
@dataclass(frozen=True)
class OnManifold(Certified):
    """Decompose the input and some noisy copies of it together, so that they share their AND and OR terms.

    It scores all 2**n masks of each, for up to 16 players, and needs a game that can be perturbed. `explain` returns
    an `Explanation` with the input's `terms`, the copies' `perturbed_terms`, and a `certificate` that bounds their
    distance from the optimum. A copy on which the model jumps is replaced, and the result's `notes` say so.

    This is Eq. 6 of "Extracting Robust On-Manifold Interactions Encoded by Neural Networks", and Eq. 5 with `rest=0`.

    Args:
        perturbations: The number of noisy copies.
        top: For each set and kind, this many of the largest effects across the tables count in full in the objective.
        rest: The weight of the other effects, from 0 to 1.
        tau: How far each table's split into AND and OR may depart from the shared one, as a share of the tables' mean
            |v(N) − v(∅)|.
        noise_tau: How much of each score may be left unexplained as noise, as a share of the same mean. By default it
            is `tau`, and 0 makes the terms exact.
        gap: The solver stops once its objective is proved to be within this share of the optimum.
        iterations: The most iterations that it may take. If they run out, it gives a `ConvergenceWarning`.

    Example:
        >>> import interplay as ip
        >>> import numpy as np
        >>> scores = np.array([0.0, 0.0, 0.0, 3.0, 1.0, 1.0, 1.0, 4.0])  # 3·(0 AND 1) + player 2
        >>> game = ip.Game.from_table(scores, [0.99 * scores, 1.01 * scores, 1.02 * scores])
        >>> result = ip.explain(game, ip.OnManifold(), reruns=0)
        >>> result.terms.indices.tolist(), result.terms.effect.round(1).tolist()
        ([(0, 1), (2,)], [3.0, 1.0])
        >>> len(result.perturbed_terms)
        3
    """

    perturbations: int = 3
    top: int = 1
    rest: float = 0.1
    tau: float = 0.02
    noise_tau: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_int("perturbations", self.perturbations, minimum=1, maximum=MAX_PERTURBATIONS)
        check_int("top", self.top, minimum=1, maximum=self.perturbations + 1)
        check_float("rest", self.rest, minimum=0, maximum=1)
        check_float("tau", self.tau, minimum=0)
        if self.noise_tau is not None:
            check_float("noise_tau", self.noise_tau, minimum=0)

    def can_rerun(self, game: Game) -> bool:
        return game.max_perturbations >= self.perturbations

    def cost(self, game: Game, n_reruns: int, n_screening_masks: int = 0) -> tuple[int, float]:
        # A stored perturbation has none of its own, so a game of stored tables is not rerun.
        n_runs = 1 + n_reruns if game.max_perturbations == math.inf else 1
        n_tables = n_runs * (1 + self.perturbations)
        return cost_with_background_error(game, cost_of_tables(self, game, _MAX_PLAYERS, n_tables))

    def settings(self, tables: Floats) -> Settings:
        mean_total_effect = float(np.abs(tables[:, -1] - tables[:, 0]).mean())
        noise_tau = self.tau if self.noise_tau is None else self.noise_tau
        return Settings(
            top=min(self.top, len(tables)),
            rest=self.rest,
            split_bound=self.tau * mean_total_effect,
            noise_bound=noise_tau * mean_total_effect,
        )

    def tables(self, game: Game, context: RunContext) -> GameTables:
        require_table(self, game, _MAX_PLAYERS)
        self._require_perturbations(game)
        original = context.table(game)
        perturbed, jumped = self._score_perturbations(game, context, original)
        # Through the shared split, a jump in one table would spread over the terms of all.
        usable = [table for table, has_jumped in zip(perturbed, jumped, strict=True) if not has_jumped]
        used = usable[: self.perturbations]
        tables = np.array([original, *used])
        if not jumped.any():
            return GameTables(tables)
        note = (
            f"The model jumped on {np.count_nonzero(jumped)} of {len(perturbed)} perturbed inputs. Those were left out "
            f"and {len(used)} were used, so the terms may not hold under every small change."
        )
        return GameTables(tables, (note,))

    def _require_perturbations(self, game: Game) -> None:
        if not game.can_perturb:
            raise ValueError(
                "OnManifold needs perturbed inputs, and this game cannot be perturbed: it has no continuous columns, "
                "no embeddings and no perturb=. Use Sparsest() or Concise()."
            )
        if game.max_perturbations < self.perturbations:
            raise ValueError(
                f"OnManifold needs {self.perturbations} perturbed tables, and this game stores "
                f"{game.max_perturbations}. Pass perturbations={game.max_perturbations}."
            )

    def _score_perturbations(
        self, game: Game, context: RunContext, original: Floats
    ) -> tuple[list[Floats], NDArray[np.bool_]]:
        """Score perturbed tables until enough are free of jumps. Return all of them, and which ones jumped."""
        perturbed: list[Floats] = []
        jumped = np.zeros(0, bool)
        for _ in range(_MAX_TRIES_PER_PERTURBATION * self.perturbations):
            seed = context.perturbation_seed(game)
            if seed is None:
                break
            perturbed.append(context.table(game.perturbed(seed)))
            if len(perturbed) >= self.perturbations:
                jumped = _find_jumps(original, np.array(perturbed))
                if np.count_nonzero(~jumped) >= self.perturbations:
                    break
        return perturbed, jumped


def _find_jumps(original: Floats, perturbed: Floats) -> NDArray[np.bool_]:
    """For each perturbed table, whether a score in it is too far from the original's. A common shift does not count."""
    distances = np.abs(perturbed - perturbed[:, :1] - (original - original[0])).max(axis=1)
    score_range = np.ptp(original)
    is_far = distances > _JUMP_SHARE * score_range
    if len(perturbed) == 1:
        return is_far
    median_of_others = np.array([np.median(np.delete(distances, k)) for k in range(len(distances))])
    is_outlier = (distances > _OUTLIER_SHARE * score_range) & (distances > _OUTLIER_FACTOR * median_of_others)
    return is_far | is_outlier
