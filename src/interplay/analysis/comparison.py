"""What changed between two explanations."""

import math
from typing import Literal, NamedTuple, cast

from interplay._utils.validation import format_names
from interplay.analysis.alignment import CURVE, Estimate, TermKey, estimates_of
from interplay.core.facts import Facts
from interplay.core.game import Game
from interplay.results.comparison import Changes, Comparison
from interplay.results.curve import Curve
from interplay.results.explanation import Explanation
from interplay.results.result import Result

_ZERO = Estimate(0.0, 0.0)
_OTHER_KIND = {"and": "or", "or": "and"}


class _Change(NamedTuple):
    """A row on both sides. A side is None if the row is neither listed there nor proven to be 0."""

    key: TermKey
    before: Estimate | None
    after: Estimate | None

    @property
    def is_one_sided(self) -> bool:
        return self.before is None or self.after is None

    @property
    def size(self) -> float:
        """The size of its larger side."""
        return max(abs(side.effect) for side in (self.before, self.after) if side is not None)

    @property
    def effect(self) -> float:
        return 0.0 if self.before is None or self.after is None else self.after.effect - self.before.effect

    @property
    def half_width(self) -> float | None:
        return None if self.before is None or self.after is None else _combined_half_width(self.before, self.after)


def require_alike(a: Game | Result, b: Game | Result) -> None:
    """Refuse to set two games or results side by side unless they have the same players and the same score."""
    if a.players != b.players or a.facts.places != b.facts.places:
        raise ValueError(
            f"The players differ: {format_names(a.players)} against {format_names(b.players)}. Give both the same."
        )
    score_a = _score_name(a.facts)
    score_b = _score_name(b.facts)
    if score_a != score_b:
        raise ValueError(
            f"The scores differ: {score_a} against {score_b}. Give both games the same target= and output=."
        )


def _score_name(facts: Facts) -> str:
    return f"{facts.score} of {facts.target}" if facts.target else facts.score


def compare(a: Explanation, b: Explanation) -> Comparison:
    """Split the change in score from one explanation to another into changes of terms.

    Args:
        a: The result of an AND-OR method, such as that for a clean input.
        b: Another over the same players and the same score, such as that for an adversarial input.

    Returns:
        Each term's effect before and after, largest change first. With the changes in the baseline and in the
        residual, these changes sum exactly to the change in score. A term that only one side lists has no change,
        unless the other proves it to be 0: by an exact fit, or because one of its players is a dummy.

    Example:
        >>> import interplay as ip
        >>> a = ip.explain(ip.Game.from_table([0, 1, 2, 3]), ip.Harsanyi())
        >>> b = ip.explain(ip.Game.from_table([0, 1, 2, 7]), ip.Harsanyi())
        >>> largest = ip.compare(a, b).terms.iloc[0]
        >>> print(largest.players, largest.kind, round(largest.change, 2))
        ('x0', 'x1') and 4.0
    """
    if not isinstance(a, Explanation) or not isinstance(b, Explanation):
        raise TypeError("compare takes two results of AND-OR methods.")
    require_alike(a, b)
    in_a = estimates_of(a)
    in_b = estimates_of(b)
    if not (a.is_decomposition and b.is_decomposition):  # The kinds that those choose are part of what they measure.
        _restate_pairs(in_b, b, like=in_a)
    changes = [_Change(key, _look_up(key, in_a, a), _look_up(key, in_b, b)) for key in in_a | in_b]
    compared, uncompared = _split(changes, a.curve or b.curve)
    changes = compared + uncompared
    curve_members = tuple(sorted({player for side in (a, b) if side.curve for player in side.curve.members}))
    half_widths = tuple(change.half_width for change in compared) + (None,) * len(uncompared)
    return Comparison(
        players=a.players,
        facts=a.facts,
        predictions=(a.prediction, b.prediction),
        baseline_change=b.baseline - a.baseline,
        listed=Changes(
            indices=tuple(change.key[1] or curve_members for change in changes),
            effects=tuple(change.effect for change in compared) + (0.0,) * len(uncompared),
            kinds=tuple(cast(Literal["and", "or", "curve"], change.key[0]) for change in changes),
            before=tuple(None if change.before is None else change.before.effect for change in changes),
            after=tuple(None if change.after is None else change.after.effect for change in changes),
            half_widths=half_widths if any(half_widths) else None,
        ),
        n_uncompared=len(uncompared),
        total_changes=tuple((b.player_totals() - a.player_totals()).tolist()),
        fidelities=(a.fidelity, b.fidelity),
    )


def _split(changes: list[_Change], curve: Curve | None) -> tuple[list[_Change], list[_Change]]:
    """The changes that are known and the others, each largest first.

    A fit that lacks a term spreads it over the terms of that term's players, and one that lacks the curve has flatter
    single effects. A difference that this could account for is no evidence of a change.
    """
    uncompared = [change for change in changes if change.is_one_sided]
    lacking = [(set(change.key[1]), change.size) for change in uncompared]
    if curve is not None and any(change.key == CURVE for change in uncompared):
        lacking += [({player}, abs(curve.weights[player])) for player in curve.members]
    compared: list[_Change] = []
    for change in changes:
        if change.is_one_sided:
            continue
        members = set(change.key[1])
        doubt = sum(size for players, size in lacking if members and members <= players)
        (uncompared if 0 < abs(change.effect) <= doubt else compared).append(change)
    compared.sort(key=lambda change: -abs(change.effect))
    uncompared.sort(key=lambda change: (not change.is_one_sided, -change.size))
    return compared, uncompared


def _look_up(key: TermKey, estimates: dict[TermKey, Estimate], explanation: Explanation) -> Estimate | None:
    if key in estimates:
        return estimates[key]
    _, members = key
    is_zero = explanation.is_complete or explanation.is_dummy[list(members)].any()
    return _ZERO if is_zero else None


def _restate_pairs(estimates: dict[TermKey, Estimate], explanation: Explanation, like: dict[TermKey, Estimate]) -> None:
    """Give a pair the kind that it has in `like`, in place, where the two state one interaction in different ways.

    a OR b = a + b − (a AND b), so a fit that lists one of them may list the other after the slightest change.
    """
    for (kind, members), pair in list(estimates.items()):
        if len(members) != 2:
            continue
        other = _OTHER_KIND[kind], members
        is_of_other_kind = other in like and other not in estimates and (kind, members) not in like
        if not is_of_other_kind or like[other].effect * pair.effect > 0:
            continue
        del estimates[kind, members]
        estimates[other] = Estimate(-pair.effect, pair.half_width)
        for player in members:
            single = _look_up(("and", (player,)), estimates, explanation)
            if single is not None:
                estimates["and", (player,)] = Estimate(single.effect + pair.effect, _combined_half_width(single, pair))


def _combined_half_width(first: Estimate, second: Estimate) -> float | None:
    """That of the sum or the difference of two independent estimates."""
    if first.half_width is None or second.half_width is None:
        return None
    return math.hypot(first.half_width, second.half_width)
