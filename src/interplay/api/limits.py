"""Refusing, before any mask is scored, an explanation whose sizes multiply to more than can be done.

The suite `limits` in `benchmarks/` measures each limit.
"""

import math

from interplay.api.arguments import planned_cost, time_limit
from interplay.core.evaluator import MAX_KEPT_VALUES
from interplay.core.game import Game
from interplay.core.loss_game import LossGame
from interplay.methods.base import Method
from interplay.methods.screening import Focus
from interplay.results.result import Result

MAX_TARGETS = 10_000
# Each sentence of an answer has a fit of its own, whose time grows with the parts.
MAX_PARTS_TIMES_SENTENCES = 1 << 17
# Up to this many targets may each call the model for the rows whose outputs there is no room to keep.
_FEW_TARGETS = 16


def check_target_count(game: Game, n_targets: int, focus: Focus) -> None:
    """Refuse too many targets, before their games are made."""
    if game.facts.answer is None:
        if n_targets > MAX_TARGETS:
            raise ValueError(
                f"There are {n_targets:,} targets, and the limit is {MAX_TARGETS:,} at once. Name some with targets=, "
                "or explain one with target= (--target)."
            )
        return
    n_parts = len(game.players) if focus is None else 1
    most = min(MAX_TARGETS, MAX_PARTS_TIMES_SENTENCES // n_parts)
    if n_targets > most:
        raise ValueError(
            f"There are {n_targets:,} sentences to explain, and with {len(game.players):,} parts the limit is "
            f"{most:,}. Name some with targets= (--span), explain the answer as one with explain (--whole), or join "
            "some parts."
        )


def check_size(game: Game, n_targets: int, method: Method[Result], reruns: int, focus: Focus, pick: str) -> None:
    """Refuse a plan whose outputs cannot be kept, or whose rows take too long to build."""
    n_outputs = len(game.targets)
    if isinstance(game, LossGame):
        n_outputs = len(game.source.targets)
        n_targets = game.n_classes_read
    # With one sample, every mask's outputs are kept. With more, only those that several targets share.
    # `n_samples` is asked last, since a game of trees has to read them to know it.
    has_many_outputs = n_outputs > _FEW_TARGETS and (n_targets > _FEW_TARGETS or game.n_samples == 1)
    row_limit = game._evaluator.adapter.row_limit
    if not (has_many_outputs or row_limit) or math.isfinite(time_limit(method)):
        return
    cost = planned_cost(game, method, reruns, focus, pick)
    if cost is None:
        return
    n_rows = cost[1]
    fewer_rows = "Score fewer masks, as with Concise(budget=) (--budget) or focus="
    if has_many_outputs and n_rows * n_outputs > MAX_KEPT_VALUES:
        raise ValueError(
            f"{type(method).__name__} would keep {n_outputs:,} outputs for each of {n_rows:,} rows of model input, and "
            f"the limit is {MAX_KEPT_VALUES:,} numbers, or {MAX_KEPT_VALUES // n_outputs:,} such rows. {fewer_rows}, "
            "or have the model return only the outputs that matter."
        )
    if row_limit and n_rows > row_limit[0]:
        most, cause, way_out = row_limit
        raise ValueError(
            f"{type(method).__name__} would take {n_rows:,} rows of model input, and the limit is "
            f"{most:,} for {cause}. {fewer_rows}, or {way_out}."
        )
