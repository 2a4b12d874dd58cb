"""Which players and pairs a run's page shows, with their summaries over all inputs."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from interplay.batch.effects import Names, SetEffects
from interplay.batch.moments import Reader
from interplay.batch.selection import Selection
from interplay.batch.summaries import summarise
from interplay.core.subsets import Floats, Integers
from interplay.views.runs import formatting as run_formatting
from interplay.views.runs.story import MEASURE_PAIRS, TargetStory

MAX_PLAYERS = 300
MAX_LARGER_SETS = 120
MAX_MATRIX_PLAYERS = 15
# The extremes of these are in the sample, and the cohorts are compared on them.
LEADING_PLAYERS = 20
LEADING_PAIRS = 10


class ShownSets:
    """The strongest sets of one target, and every pair of the matrix. They are in the order of their strengths."""

    def __init__(self, story: TargetStory) -> None:
        self._story = story
        summary = story.summary if story.facts.answer is None else _with_signs_counted(story)
        singles = summary[summary.order == 1]
        self.n_players = len(singles)
        self.matrix_players = self._players_of_matrix(summary)
        lines = [singles.head(MAX_PLAYERS), summary[summary.order > 1].head(MAX_LARGER_SETS), self._cells(summary)]
        shown = pd.concat([each for each in lines if len(each)] or [summary])
        self.summary = shown[~shown.players.map(frozenset).duplicated()].reset_index(drop=True)
        self.sets: list[Names] = self.summary.players.tolist()
        self.names = run_formatting.set_names(self.sets)
        orders = self.summary.order.to_numpy()
        has_effect = (self.summary.strength > 0).to_numpy()
        players, pairs = (np.flatnonzero((orders == order) & has_effect) for order in (1, 2))
        self.leading: list[int] = [*players[:LEADING_PLAYERS], *pairs[:LEADING_PAIRS]]

    def _players_of_matrix(self, summary: pd.DataFrame) -> list[str]:
        """Those of the strongest pairs come first. Words and parts of chats rarely meet twice, and get no matrix."""
        facts = self._story.facts
        if facts.texts or facts.answer is not None:
            return []
        players = [name for (name,) in summary.players[summary.order == 1]]
        strongest = summary.players[(summary.order == 2) & (summary.strength > 0)].head(MAX_LARGER_SETS)
        chosen = list(dict.fromkeys(chain(*strongest, players)))[:MAX_MATRIX_PLAYERS]
        return [name for name in players if name in chosen] if len(chosen) > 1 else []

    def _cells(self, summary: pd.DataFrame) -> pd.DataFrame:
        """A pair that no input lists needs another pass, which tells a proven 0 from what was not measured."""
        wanted = {frozenset(pair): pair for row in self._matrix_pairs() for pair in row}
        found = summary[summary.players.map(frozenset).isin(wanted.keys())]
        missing = [wanted[key] for key in sorted(wanted.keys() - set(map(frozenset, found.players)), key=sorted)]
        if not missing:
            return found
        completed = summarise(self._story.selection, missing)
        added = completed[completed.players.isin(missing)]
        return pd.concat([found, added]) if len(found) else added

    def _matrix_pairs(self) -> list[list[Names]]:
        players = self.matrix_players
        return [[(first, second) for first in players[:row]] for row, second in enumerate(players)]

    def matrix(self) -> dict[str, object] | None:
        """The players' names, and under the diagonal each pair's place among the sets."""
        if not self.matrix_players:
            return None
        place_of = {frozenset(players): place for place, players in enumerate(self.sets)}
        return {
            "players": [self.names[place_of[frozenset([name])]] for name in self.matrix_players],
            "cells": [[place_of[frozenset(pair)] for pair in row] for row in self._matrix_pairs()],
        }

    def note_on_pairs(self) -> str:
        story = self._story
        if story.facts.answer is not None:
            return ""
        if not story.measures_pairs:
            return f"Pairs were not measured, which does not mean that there are none. {MEASURE_PAIRS}"
        larger = self.summary[self.summary.order > 1]
        if larger.unlisted.any():
            return f"This method lists only the larger pairs of each {story.nouns.input}. {MEASURE_PAIRS}"
        return "" if larger.strength.any() else f"No {story.nouns.player}s were found to act together."

    @cached_property
    def leading_effects(self) -> Floats:
        """All inputs × the leading sets."""
        return self.effects(self._story.selection.numbers, self.leading)

    def effects(self, numbers: Integers, places: Sequence[int]) -> Floats:
        """Inputs × sets. It is NaN where a set was not measured, and for a word that a text lacks."""
        sets = [self.sets[place] for place in places]
        return _read(self._story.selection.of(numbers), sets, self._story) * self._story.sign_of(sets)

    def described(self, column_of: dict[str, int]) -> list[dict[str, object]]:
        """Each set for the script. `column_of` gives the place of a player's values among the page's columns."""
        described = []
        line: Any
        for line, name in zip(self.summary.itertuples(), self.names, strict=True):
            is_measured = not np.isnan(line.strength)
            described.append(
                {
                    "name": name,
                    "order": line.order,
                    "columns": [column_of[player] for player in line.players if player in column_of],
                    "strength": line.strength,
                    "strengthText": run_formatting.strength(line.strength, line.unlisted) if is_measured else "–",
                    "interval": run_formatting.interval(line.low, line.high) if is_measured else "",
                    "positive": int(line.positive),
                    "negative": int(line.negative),
                    "unlisted": int(line.unlisted),
                }
            )
        return described


def _with_signs_counted(story: TargetStory) -> pd.DataFrame:
    """A summary of answers counts citations, and is ranked by them."""
    summary = story.summary.sort_values("strength", ascending=False, kind="stable")
    effects = _read(story.selection, summary.players.tolist(), story)
    return summary.assign(positive=(effects > 0).sum(axis=0), negative=(effects < 0).sum(axis=0))


def _read(selection: Selection, sets: Sequence[Names], story: TargetStory) -> Floats:
    if not sets:
        return np.zeros((len(selection.numbers), 0))
    if story.facts.answer is not None or not story.facts.texts:
        return SetEffects(selection).matrix(sets)
    values, is_known = (sparse.csr_array(each).toarray() for each in Reader(selection, sets).read(selection.numbers))
    return np.where(is_known, values, np.nan)
