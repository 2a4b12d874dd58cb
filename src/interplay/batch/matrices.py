"""The exact Shapley values of a chunk of rows as matrices, and a row's result built from them on demand."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from msgspec import Struct
from msgspec.structs import replace

from interplay.adapters.tabular.display import PlayerValues
from interplay.core.readout import with_figures
from interplay.core.subsets import Floats
from interplay.methods.shapley.method import known_listing
from interplay.results.estimates import Attribution, Estimates


class Layout(Struct, frozen=True):
    """What the rows of a chunk share. It is part of the format of run folders.

    Attributes:
        templates: For each target in the chunk, a result without any row's numbers and values.
        pairs: The players of each column of the pairs, or None if pairs were not measured. Any other pair is 0.
        player_columns: The columns of each player.
        numeric: Which columns are shown as numbers.
        classes: The names of a classifier's classes, if the chunk has a matrix of outcomes. Older ones have none.
    """

    templates: tuple[Attribution, ...]
    pairs: tuple[tuple[int, int], ...] | None
    player_columns: tuple[tuple[int, ...], ...]
    numeric: tuple[bool, ...]
    classes: tuple[str, ...] = ()

    @property
    def players(self) -> tuple[str, ...]:
        return self.templates[0].players

    def pair_names(self) -> list[tuple[str, str]]:
        players = self.players
        return [(players[first], players[second]) for first, second in self.pairs or ()]


class Matrices(NamedTuple):
    """One target's share of an exact chunk. `results` is the table of that name, without players, values and JSON."""

    layout: Layout
    results: pa.Table
    totals: Floats
    pairs: Floats | None
    outcomes: Floats | None = None  # A classifier's `OUTCOME_FIGURES`.


def build_result(
    layout: Layout,
    figures: dict[str, Any],
    totals: Floats,
    pairs: Floats | None,
    outcome: Floats | None,
    values: PlayerValues,
) -> Attribution:
    """What `explain` gives for a row, from its line of each table and its players' values."""
    template = next(each for each in layout.templates if each.facts.target == figures["target"])
    pair_matrix = None
    if pairs is not None:
        first, second = np.reshape(layout.pairs or np.zeros(0, int), (-1, 2)).T
        pair_matrix = np.zeros((len(totals), len(totals)))
        pair_matrix[first, second] = pairs
        pair_matrix[second, first] = pairs
    listing = known_listing(template.index, totals, pair_matrix)
    facts = replace(template.facts, values=values.texts, typed_values=values.typed)
    if facts.outcome is not None and outcome is not None:
        facts = replace(facts, outcome=with_figures(facts.outcome, outcome, layout.classes.__getitem__))
    notes = tuple(figures["notes"] or ())
    return replace(
        template,
        facts=replace(facts, noise=figures["noise"], probability=figures["probability"], notes=notes),
        notes=notes,
        prediction=figures["prediction"],
        baseline=figures["baseline"],
        listed=Estimates.ranked(listing.sets, listing.values),
    )
