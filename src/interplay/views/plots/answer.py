"""The plot of an answer's sentences × parts."""

from collections import Counter

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle
from rich.cells import cell_len

from interplay.core.subsets import Floats
from interplay.results.by_target import Explanations
from interplay.results.result import Result
from interplay.views import formatting
from interplay.views.plots import canvas
from interplay.views.shortening import short_labels
from interplay.views.story.cited_answer import CitedAnswer, Claim

_MAX_CLAIMS = 30
_LABEL_WIDTH = 40  # characters, on each of about two lines
_MAX_LEVEL_NAME = 9  # If a part's name is wider, all are slanted.
_COLUMN_WIDTH = 0.75  # inches
_MIN_WIDTH = 5.2
_FRAME_MARGIN = (0.05, 0.15)  # between a cell and its frame, in columns and in lines
_KIND_WORDS = {"alone": "", "either": "either", "together": "together"}


def citations(results: Explanations[Result], ax: Axes | None, most: int = 12) -> Axes:
    """Each part's total for each sentence. The cells that are cited have a frame, and say how."""
    answer = CitedAnswer(results.in_answer_order())
    claims = answer.claims[:_MAX_CLAIMS]
    totals = np.array([claim.result.player_totals() for claim in claims])
    players = _strongest_players(answer, totals, most)
    totals = totals[:, players]
    scale = float(np.abs(totals).max()) or 1.0

    names = [answer.names[player] for player in players]
    widest = max(map(cell_len, names))
    is_slanted = widest > _MAX_LEVEL_NAME
    names_height = (
        canvas.CHARACTER_WIDTH * widest * np.sin(np.radians(canvas.SLANTED["rotation"])) if is_slanted else 0.0
    )
    width = max(_COLUMN_WIDTH * len(players) + 0.5, _MIN_WIDTH)
    labels = _row_labels(claims, answer.names, players)
    ax, centres = canvas.labelled_rows(ax, labels, width, names_height + 2 * canvas.LINE_HEIGHT, min_lines=2)
    canvas.draw_cells(ax, totals, centres, scale)
    top = 0.0
    for claim, row, centre in zip(claims, totals, centres, strict=True):
        height = 2 * (centre - top)
        marks = _marks(claim)
        for column, (player, total) in enumerate(zip(players, row, strict=True)):
            word, is_against = marks.get(player, ("", False))
            canvas.write_in_cell(ax, column, centre, f"{formatting.signed(total, scale)}\n{word}".strip())
            if player in marks:
                _frame(ax, column, top, height, is_against)
        top += height

    slant = canvas.SLANTED if is_slanted else {}
    ax.set_xticks(range(1, len(names) + 1), [canvas.literal(name) for name in names], **canvas.font(names), **slant)
    ax.tick_params(axis="x", length=0)
    ax.spines["bottom"].set_visible(False)
    ax.set_xlabel(
        "solid frame: a source · dashed: works against it\neither: one is enough · together: all are needed",
        fontsize=canvas.FONT_SIZE,
    )
    lines = [f"Each part's share of the {answer.score} (Shapley value)", "+ supports the sentence, − works against it"]
    if len(players) < len(answer.names):
        lines.append(f"the {len(players)} strongest of {len(answer.names):,} parts")
    if len(claims) < len(answer.claims):
        lines.append(f"the first {len(claims)} of {len(answer.claims):,} sentences")
    canvas.set_title(ax, "\n".join(canvas.wrapped(line, canvas.TITLE_WIDTH) for line in lines))
    return ax


def citations_of_one(result: Result, ax: Axes | None, most: int = 12) -> Axes:
    """The same for one span, or for the whole answer."""
    return citations(Explanations({"answer": result}), ax, most)


def _strongest_players(answer: CitedAnswer, totals: Floats, limit: int) -> list[int]:
    """The cited players and then those with the largest totals, in the prompt's order."""
    cited = answer.cited_players
    strengths = np.abs(totals).max(axis=0)
    ranking = sorted(range(len(strengths)), key=lambda player: (player not in cited, -strengths[player]))
    return sorted(ranking[:limit])


def _row_labels(claims: list[Claim], names: list[str], shown: list[int]) -> list[str]:
    """Each claim's words, and what its row cannot show."""
    texts = [claim.result.facts.target if claim.alternative else claim.text for claim in claims]
    labels = []
    for claim, text in zip(claims, short_labels([text or "" for text in texts], 2 * _LABEL_WIDTH - 10), strict=True):
        lines = canvas.wrapped(f"[{claim.number}] {text}", _LABEL_WIDTH).splitlines()
        remarks = [claim.verdict, claim.result.fidelity_warning]
        left_out = [names[player] for player in _marks(claim) if player not in shown]
        if left_out:
            remarks.append(f"cited, but not shown: {', '.join(left_out)}")
        lines += [canvas.wrapped(f"({remark})", _LABEL_WIDTH) for remark in remarks if remark]
        labels.append("\n".join(lines))
    return labels


def _marks(claim: Claim) -> dict[int, tuple[str, bool]]:
    """For each cited player, the word for its kind of source, and whether it works against the claim."""
    n_of_kind = Counter(link.source.kind for link in claim.links)
    marks = {}
    for number, (source, is_against, _) in enumerate(claim.links, start=1):
        word = _KIND_WORDS[source.kind]
        if word and n_of_kind[source.kind] > 1:
            word += f" {number}"
        marks.update(dict.fromkeys(source.indices, (word, is_against)))
    return marks


def _frame(ax: Axes, column: int, top: float, height: float, is_against: bool) -> None:
    across, down = _FRAME_MARGIN
    corner = (column + 0.5 + across, top + down)
    style = "--" if is_against else "-"
    ax.add_patch(Rectangle(corner, 1 - 2 * across, height - 2 * down, fill=False, linewidth=1.2, linestyle=style))
