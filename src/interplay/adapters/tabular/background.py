"""The background of a table: its encoded rows, statistics of each column, and which columns form a player.

Imputers and noise read what they need to know about the data from here, such as which columns are categories.
Each statistic is computed on first use.
"""

import copy
from collections.abc import Hashable, Mapping
from functools import cached_property
from numbers import Integral

import numpy as np

from interplay._utils.validation import check_groups, unknown_name_error
from interplay.adapters.tabular.columns import Columns, transposed
from interplay.adapters.tabular.display import PlayerValues, player_values
from interplay.core.subsets import Floats, Integers, Masks

# Statistics other than the moments use at most this many rows, so that a huge background costs little more.
_MAX_SAMPLE_ROWS = 20_000
# How many rows' deviations from the mean are held at once.
_VARIANCE_BLOCK_ROWS = 1024

# A value is a point mass if one row in this many has it. So a column also has at most this many point masses.
_POINT_MASS_ONE_IN = 10
# A point mass must also occur this often, or every value of a tiny background would be one.
_MIN_POINT_MASS_COUNT = 3

# Fewer rows than this may hold only whole floats by accident.
_MIN_ROWS_TO_INFER_INTEGERS = 10

# A column of numbers has few values if it has at most `limit` distinct ones, with on average `rows_per_value` rows
# for each. Either (limit, rows_per_value) will do: more values are believed to be categories on more evidence.
_FEW_VALUES_RULES = ((12, 2), (64, 100))
# Integers are ordinal codes if they start at 0 or 1 and end at most here.
_MAX_ORDINAL_CODE = 64
# Ordinal codes leave few gaps: the largest is at most this many times the number of distinct ones.
_MAX_ORDINAL_SPAN = 1.5

# The search for related columns is quadratic in the columns, so it reads only this many rows and columns.
_MAX_RELATED_ROWS = 5000
_MAX_RELATED_COLUMNS = 300
# With fewer rows for each value, any column could seem to be a function of this one.
_MIN_ROWS_PER_RELATED_VALUE = 10


class Background:
    """The encoded background rows, what they say about each column, and the players.

    Args:
        columns: The encoded table.
        groups: Each group's name and its columns, by name or by index. A group is one player, and so is each
            column that is in no group.

    Attributes:
        rows: The encoded background rows.
        players: The players' names, in the order of their first columns.
        player_columns: For each player, the indices of its columns.
        player_of_column: For each column, the index of its player.
    """

    def __init__(self, columns: Columns, groups: Mapping[Hashable, object] | None) -> None:
        self.columns = columns
        self.rows = columns.background
        self.players, self.player_columns = _find_players(columns, groups or {})
        self.player_of_column: Integers = np.empty(len(columns.names), np.int64)
        for player, members in enumerate(self.player_columns):
            self.player_of_column[members] = player

    @cached_property
    def sample(self) -> Floats:
        """The rows that statistics are computed from: all, or a fixed random subset of a large background."""
        if len(self.rows) <= _MAX_SAMPLE_ROWS:
            return self.rows
        chosen = np.random.default_rng(0).choice(len(self.rows), _MAX_SAMPLE_ROWS, replace=False)
        return self.rows[chosen]

    def shuffled(self, max_rows: int) -> Floats:
        """Up to `max_rows` rows of the sample, in a fixed random order."""
        order = np.random.default_rng(0).permutation(len(self.sample))
        return self.sample[order[:max_rows]]

    def with_rows(self, rows: Floats) -> "Background":
        """A copy that holds other rows. It keeps the kind of each column, and computes all statistics from them."""
        other = copy.copy(self)
        for name, attribute in vars(Background).items():
            if isinstance(attribute, cached_property):
                vars(other).pop(name, None)
        other.rows = rows
        other.discrete = self.discrete
        other.integer_valued = self.integer_valued
        return other

    def with_columns(self, columns: Columns) -> "Background":
        """A copy for wider columns, in which the rows are encoded alike. It keeps the statistics that are known."""
        other = copy.copy(self)
        other.columns = columns
        return other

    @cached_property
    def value_counts(self) -> list[tuple[Floats, Integers]]:
        """For each column, its sorted distinct values in the sample, without NaN, and how often each occurs."""
        return [np.unique(values[~np.isnan(values)], return_counts=True) for values in transposed(self.sample)]

    @cached_property
    def seen_categories(self) -> dict[int, frozenset[int]]:
        """For each column of text or categories, the codes that any row has."""
        columns = self.columns
        coded = [column for column in np.flatnonzero(~columns.numeric).tolist() if columns.dtypes[column].kind in "OU"]
        counts = {column: np.bincount(self.rows[:, column].astype(np.intp)) for column in coded}
        return {column: frozenset(np.flatnonzero(counts[column]).tolist()) for column in coded}

    @cached_property
    def distinct_values(self) -> list[Floats]:
        """For each column, its sorted distinct finite values in the sample."""
        return [values[np.isfinite(values)] for values, _ in self.value_counts]

    @cached_property
    def point_masses(self) -> Floats:
        """The values that many rows share exactly, such as a capital gain of 0. Each column is padded with NaN."""
        masses = np.full((_POINT_MASS_ONE_IN, len(self.player_of_column)), np.nan)
        min_count = max(len(self.sample) / _POINT_MASS_ONE_IN, _MIN_POINT_MASS_COUNT)
        for column, (values, counts) in enumerate(self.value_counts):
            common = values[counts >= min_count]
            masses[: len(common), column] = common
        return masses

    @cached_property
    def integer_valued(self) -> Masks:
        """Which columns hold only integers or codes, be it by their dtype or by their values."""
        by_dtype = self.columns.integer_typed
        by_values = np.array([(values == values.round()).all() for values in self.distinct_values])
        if len(self.sample) < _MIN_ROWS_TO_INFER_INTEGERS:
            return by_dtype
        return by_dtype | by_values

    @cached_property
    def discrete(self) -> Masks:
        """Which columns hold categories: anything but numbers, and numbers with few values or that are codes."""
        n_rows = len(self.sample)
        max_values = max(min(limit, n_rows // rows_per_value) for limit, rows_per_value in _FEW_VALUES_RULES)
        has_few_values = np.array([len(values) <= max_values for values in self.distinct_values])
        counts_up = np.array([_look_like_ordinal_codes(values, n_rows) for values in self.distinct_values])
        return ~self.columns.numeric | has_few_values | (self.integer_valued & counts_up)

    @cached_property
    def moments(self) -> tuple[Floats, Floats]:
        """The mean and the standard deviation of each column's finite values, over all rows."""
        finite = np.isfinite(self.rows)
        counts = finite.sum(axis=0)
        values = self.rows if finite.all() else np.where(finite, self.rows, 0)
        means = np.divide(values.sum(axis=0), counts, out=np.full(len(counts), np.nan), where=counts > 0)

        centres = np.nan_to_num(means)
        sum_of_squares = np.zeros(len(self.player_of_column))
        for start in range(0, len(values), _VARIANCE_BLOCK_ROWS):
            block = slice(start, start + _VARIANCE_BLOCK_ROWS)
            squares = values[block] - centres
            squares[~finite[block]] = 0
            np.square(squares, out=squares)
            # Carrying the total in the block's first row adds the rows strictly in order. So the block size does
            # not change the last bit, on which the keys of cached scores depend.
            squares[0] += sum_of_squares
            sum_of_squares = squares.sum(axis=0)
        return means, np.sqrt(sum_of_squares / np.maximum(counts, 1))

    def distance_scales(self) -> Floats:
        """What to divide each column's differences by: its standard deviation, or 1 if it is constant."""
        _, stds = self.moments
        return np.where(stds > 0, stds, 1)

    def describe_players(self, row: Floats) -> PlayerValues:
        """Each player's value in an encoded row."""
        return player_values(*self.columns.describe(row), self.columns.names, self.player_columns)


def _find_players(columns: Columns, groups: Mapping[Hashable, object]) -> tuple[list[str], list[list[int]]]:
    """The players' names, and each one's columns. A group takes the position of its first column."""
    # A column may be given by the name that results show, or by its own label, which wins where they clash.
    index_of_name: dict[object, int] = {name: index for index, name in enumerate(columns.names)}
    index_of_name |= {label: index for index, label in enumerate(columns.labels)}
    # Among integer labels, an integer that is none of them is a mistake, and not an index.
    takes_indices = not any(isinstance(label, Integral) for label in columns.labels)

    def column_index(member: object) -> int:
        if member in index_of_name:
            return index_of_name[member]
        if takes_indices and isinstance(member, Integral) and 0 <= int(member) < len(columns.names):
            return int(member)
        raise unknown_name_error("column", member, columns.names)

    checked = check_groups(groups, column_index, columns.names)
    group_of = {column: group for group, members in checked.items() for column in members}
    names = []
    player_columns = []
    for column, name in enumerate(columns.names):
        if column not in group_of:
            names.append(name)
            player_columns.append([column])
            continue
        group = group_of[column]
        if column == checked[group][0]:
            names.append(str(group))
            player_columns.append(checked[group])
    return names, player_columns


def _look_like_ordinal_codes(distinct_values: Floats, n_rows: int) -> bool:
    """Whether a column's values repeat, and count up from 0 or 1 with few gaps."""
    if not 0 < len(distinct_values) < n_rows / 2:
        return False
    largest_code = min(_MAX_ORDINAL_CODE, _MAX_ORDINAL_SPAN * len(distinct_values))
    return bool(distinct_values[0] in (0, 1) and distinct_values[-1] <= largest_code)


def related_columns(background: Background) -> list[list[str]]:
    """Pairs of columns, of different players, of which one is a function of the other.

    Such columns are better explained as one group.
    """
    rows = background.shuffled(_MAX_RELATED_ROWS)[:, :_MAX_RELATED_COLUMNS]
    owner = background.player_of_column[:_MAX_RELATED_COLUMNS]

    # ranks[c, r] is the rank of row r's value among the distinct values of column c.
    # first_rows[c][k] is the first row in which column c has its value of rank k.
    ranks = np.empty(rows.T.shape, np.int16)
    first_rows = []
    for column, values in enumerate(rows.T):
        _, first, ranks[column] = np.unique(values, return_index=True, return_inverse=True)
        first_rows.append(first)
    varies = np.array([len(first) > 1 for first in first_rows])

    pairs = set()
    for column, first in enumerate(first_rows):
        related = _functions_of(column, ranks, first) & varies & (owner != owner[column])
        for other in np.flatnonzero(related).tolist():
            pairs.add((min(column, other), max(column, other)))
    names = background.columns.names
    return [[names[a], names[b]] for a, b in sorted(pairs)]


def _functions_of(column: int, ranks: np.ndarray, first_rows: Integers) -> Masks:
    """Which columns are a function of `column`, whose distinct values first occur in `first_rows`."""
    n_values = len(first_rows)
    n_rows = ranks.shape[1]
    if n_values <= n_rows / _MIN_ROWS_PER_RELATED_VALUE:
        # A function of the column has the same value in each row as in the first row that agrees on the column.
        first_agreeing_rows = first_rows[ranks[column]]
        return (ranks.take(first_agreeing_rows, axis=1) == ranks).all(axis=1)
    # Where values hardly repeat, only a strictly monotonic function can be recognised.
    increasing = (ranks == ranks[column]).all(axis=1)
    decreasing = (ranks + ranks[column] == n_values - 1).all(axis=1)
    return increasing | decreasing
