"""Plots of a whole run. None mixes the effects on different classes."""

from collections.abc import Iterable, Sequence
from typing import cast

from matplotlib.axes import Axes

from interplay._utils.validation import check_choice, check_int
from interplay.batch.run import Run
from interplay.views.plots.runs import answers, beeswarm, dependence, pairs, review, strengths
from interplay.views.plots.runs.subject import Subject

# What the second argument is, for the kinds that need one.
_NEEDS = {
    "dependence": "a player, or a set of them",
    "pair": "two players",
    "partners": "a player",
    "cohorts": "a column's name, or a value for each input",
    "versus": "a run or inputs",
}
_KINDS = ["beeswarm", "summary", "importance", "pairs", "orders", "mistakes", *_NEEDS]
_KINDS_OF_ANSWERS = ["summary", "versus", "dependence", "orders"]  # The last two explain why they do not apply.
_KIND_OF_OPTION = {"colour": "dependence", "bins": "cohorts", "names": "versus"}


def plot_run(
    run: Run,
    kind: str | None,
    of: Run | Iterable[object] | None,
    ax: Axes | None,
    most: int,
    *,
    colour: str | bool | None,
    bins: int | Sequence[float] | None,
    names: tuple[str, str] | None,
) -> Axes:
    kind = kind or _default_kind(run)
    check_choice("plot of this run called", kind, _KINDS_OF_ANSWERS if run.has_answers else _KINDS)
    most = check_int("most", most, minimum=1)
    for option, value in {"colour": colour, "bins": bins, "names": names}.items():
        if value is not None and kind != _KIND_OF_OPTION[option]:
            raise ValueError(f"{option}= is for the {_KIND_OF_OPTION[option]} plot, not for {kind!r}. Leave it out.")
    if of is None and kind in _NEEDS:
        raise ValueError(f"The {kind} plot needs a second argument: {_NEEDS[kind]}.")
    if of is not None and kind not in (*_NEEDS, "mistakes"):
        raise ValueError(f"The {kind} plot takes no second argument. To draw some inputs, select() them first.")

    inputs = cast(Iterable[object], of)
    players = [of] if isinstance(of, str) else cast(Sequence[str], of)
    match kind:
        case "summary" if run.has_answers:
            return answers.parts(run, ax, most)
        case "summary" | "importance":
            return strengths.summary(run, ax, most, only_players=kind == "importance")
        case "versus":
            return strengths.versus(run, inputs, names, ax, most)
        case "mistakes":
            return review.mistakes(run, of, ax, most)
        case "cohorts":
            return review.cohorts(run, inputs, bins, ax, most)
        case "partners":
            return strengths.partners(Subject.of_one_target(run), cast(str, of), ax, most)
        case "beeswarm":
            return beeswarm.beeswarm(Subject.of_one_target(run), ax, most)
        case "dependence":
            return dependence.dependence(Subject.of_one_target(run), list(players), colour, ax)
        case "pair":
            return pairs.pair(Subject.of_one_target(run), list(players), ax)
        case "pairs":
            return pairs.matrix(Subject.of_one_target(run), ax, most)
        case _:
            return strengths.orders(Subject.of_one_target(run), ax)


def _default_kind(run: Run) -> str:
    """A beeswarm has room for one target, and needs columns that all inputs share."""
    is_table = run.description.get("players") is not None and not run.has_answers
    return "beeswarm" if is_table and len(run.targets) <= 1 else "summary"
