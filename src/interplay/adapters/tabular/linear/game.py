"""The game of a row under a linear model: from its coefficients where they can give it, and else from the model."""

from functools import cached_property, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from msgspec.structs import replace

from interplay._utils.progress import counting
from interplay.adapters.tabular.game import RowGame
from interplay.core.evaluator import Evaluator
from interplay.core.facts import COEFFICIENTS_ROUTE, Facts
from interplay.core.game import DEFAULT_BUDGET, Game
from interplay.core.imputed_game import ImputedGame
from interplay.core.protocols import Evaluation
from interplay.core.readout import Readout
from interplay.core.subsets import Floats, Masks

if TYPE_CHECKING:
    from interplay.adapters.tabular.linear.form import Contributions, LinearForm


class _Sum(NamedTuple):
    totals: Floats
    baseline: float


class AdditiveGame(ImputedGame):
    """A game whose score may be a sum over its kept players, and then needs no row of model input."""

    _found: "list[Contributions | None]"  # The contributions, once they are known. All copies share them.

    def _find_contributions(self) -> "Contributions | None":
        raise NotImplementedError

    def _exact_facts(self, facts: Facts) -> Facts:
        raise NotImplementedError

    def _assemble(
        self, players: tuple[str, ...], evaluator: Evaluator, readout: Readout, facts: Facts, can_perturb: bool
    ) -> None:
        super()._assemble(players, evaluator, readout, facts, can_perturb)
        vars(self).pop("_sum", None)  # A copy may have another readout.
        vars(self).setdefault("_found", [])

    @cached_property
    def _sum(self) -> _Sum | None:
        found = self._found
        if not found:
            found.append(self._find_contributions())
        weights = None if found[0] is None else self._readout.linear_weights(len(found[0].baseline))
        if found[0] is None or weights is None:
            return None
        return _Sum(weights @ found[0].amounts[0], float(self._readout(found[0].baseline[None])[0]))

    @property
    def facts(self) -> Facts:
        return super().facts if self._sum is None else self._exact_facts(super().facts)

    @property
    def n_samples(self) -> int:
        return super().n_samples if self._sum is None else 1

    @property
    def default_budget(self) -> float:
        return super().default_budget if self._sum is None else DEFAULT_BUDGET

    def table_rows(self) -> float:
        return super().table_rows() if self._sum is None else 0

    def evaluate(self, masks: Masks) -> Evaluation:
        if self._sum is None:
            return super().evaluate(masks)
        with counting(len(masks)):
            # Unlike a product of matrices, this gives a mask the same last bits in any batch.
            scores = self._sum.baseline + np.einsum("mn,n->m", masks, self._sum.totals)
        return Evaluation(scores, np.zeros(len(masks), np.int64))

    def shapley_values(self) -> tuple[Floats, float] | None:
        return None if self._sum is None else (self._sum.totals.copy(), self._sum.baseline)

    def pair_interactions(self) -> Floats:
        return np.zeros((len(self.players), len(self.players)))

    def rerun(self, seed: int) -> Game:
        return super().rerun(seed) if self._sum is None else self.perturbed(seed)

    def _without_closed_form(self) -> Game:
        game = self._copy(self._evaluator, self._readout)
        game._found = [None]
        game._raw_variants = {}
        return game

    @property
    def _has_no_closed_form(self) -> bool:
        return any(each is None for each in self._found)


class LinearGame(AdditiveGame, RowGame):
    """Outputs for each sample always come from the model."""

    def __init__(
        self,
        evaluator: Evaluator,
        readout: Readout,
        rounding: float | None,
        form: "LinearForm",
        original_output: Floats | None = None,
    ) -> None:
        RowGame.__init__(self, evaluator, readout, rounding, original_output)
        self._form = form

    def _find_contributions(self) -> "Contributions | None":
        adapter = self._adapter
        outputs = None if self._original_output is None else self._original_output[None]
        run = partial(adapter.setup.model.outputs, call=adapter.call)
        return self._form.contributions(adapter.row[None], outputs, run)

    def _exact_facts(self, facts: Facts) -> Facts:
        return closed_form_facts(facts, len(self._form.background_rows), len(self._adapter.setup.background.rows))

    def _on_other_input(self, evaluator: Evaluator) -> Game:
        if self._has_no_closed_form:
            return super()._on_other_input(evaluator)
        return LinearGame(evaluator, self._readout, self._facts.rounding, self._form)


def closed_form_facts(facts: Facts, n_used: int, n_background: int) -> Facts:
    route = f"exact, {COEFFICIENTS_ROUTE}" if n_used == n_background else COEFFICIENTS_ROUTE
    return replace(facts, masking=f"{n_used:,} of {n_background:,} background rows (marginal)", route=route)
