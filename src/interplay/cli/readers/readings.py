"""Choosing between the readings of a column, such as the code 02134 and the number 2134, by asking the model."""

import warnings
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd

from interplay._utils.types import Model, ModelInput
from interplay.backends import estimators
from interplay.core.outputs import as_outputs
from interplay.core.subsets import Floats, Masks

# The model's outputs for some rows, or None if it refuses them.
Ask: TypeAlias = Callable[[pd.DataFrame], Floats | None]

_SAMPLED_ROWS = 256
_FIRST_ROWS = 16  # These show whether a model uses a column, and are tried singly if it refuses a sample.
_UNSEEN_WORDS = ("unseen-word", "a word that no model has seen")
_ROUNDING = 1e-6
_LOST_IN_PARSING = r"\s*(?:[+-]?0\d+|true|false|TRUE|FALSE)\s*"


@dataclass
class Readings:
    """A column's cells, and what they are as numbers, truth values and missing values.

    Attributes:
        text: Each cell as the file spells it.
        parsed: Its value.
        starts_as_text: Whether the text is taken unless the model prefers the values.
    """

    text: pd.Series
    parsed: pd.Series
    starts_as_text: bool = False

    def __post_init__(self) -> None:
        self.has_words = pd.api.types.infer_dtype(self.parsed) == "string"
        self.is_missing_word = self.parsed.isna() & self.text.notna()
        # The cells whose spelling their value does not give back. Among numbers, NA is no such loss.
        self.is_lost = self.is_missing_word if self.has_words else self.text.str.fullmatch(_LOST_IN_PARSING, na=False)

    def sample(self) -> pd.Index:
        """Rows with as many different cells as there is room for, and the doubtful cells first."""
        repeats = self.text.groupby(self.text, dropna=False).cumcount()
        return self.text.index[np.lexsort([~(self.is_lost | self.is_missing_word), repeats])[:_SAMPLED_ROWS]]

    def alternatives(self) -> list[pd.Series]:
        if self.starts_as_text:
            return [self.parsed]
        if self.has_words or not self.is_missing_word.any():
            return [self.text]
        return [self.text.mask(self.is_missing_word), self.text]


def ask_model(model: Model, as_input: Callable[[pd.DataFrame], ModelInput], rows: pd.DataFrame) -> Floats | None:
    """The outputs of the model's own call, or None if it refuses the rows."""
    with suppress(Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        model_input = as_input(rows)
        outputs = estimators.own_predictor(model, model_input)(model_input)
        is_several = isinstance(outputs, list) and np.ndim(outputs[0]) == 2
        return as_outputs(np.hstack(outputs) if is_several else outputs, len(rows))
    return None


def choose_readings(rows: pd.DataFrame, readings: dict[Hashable, Readings], ask: Ask, has_own_code: bool) -> None:
    """Put into `rows` the reading of each column that the model was made for.

    Args:
        rows: The table, with the reading that each column starts with.
        readings: Of the columns that nothing has settled yet.
        ask: Calls the model.
        has_own_code: Whether some part of the model may take plain numbers as text without declaring it.
    """
    doubtful = [name for name, each in readings.items() if each.starts_as_text or each.is_lost.any()]
    # The model may refuse both readings of a column only because it needs another column as text.
    other_texts = {name: readings[name].text for name in doubtful}
    for name in doubtful:
        del other_texts[name]
        _choose(rows, name, readings[name], other_texts, ask)
    plain = [name for name, each in readings.items() if name not in doubtful and not each.has_words]
    if not has_own_code or not plain:
        return
    head = rows.head(_FIRST_ROWS)
    outputs = ask(head)
    for name in plain:
        others = np.roll(head[name], 1)
        if others.dtype.kind in "if":
            others += 1  # The first rows may all hold one value.
        changed = None if outputs is None else ask(_with(head, {name: others}))
        if changed is None or _alike(changed, outputs).all():  # A model that responds to the numbers takes numbers.
            _choose(rows, name, readings[name], {}, ask)


def _choose(
    rows: pd.DataFrame, name: Hashable, readings: Readings, other_texts: dict[Hashable, pd.Series], ask: Ask
) -> None:
    sample = rows.loc[readings.sample()]
    tables = [sample]
    if other_texts:
        tables.append(_with(sample, other_texts))
    if readings.is_lost.any():  # Or it refuses a row, for a reason of that row's own.
        tables += [sample[place : place + 1] for place in range(min(len(sample), _FIRST_ROWS))]
    for alternative in readings.alternatives():
        pair = (alternative, rows[name]) if readings.starts_as_text else (rows[name], alternative)
        for table in tables:
            chosen = _compare(table, name, *pair, readings, ask)
            if chosen is not None:
                rows[name] = chosen
                break


def _compare(
    table: pd.DataFrame, name: Hashable, parsed: pd.Series, text: pd.Series, readings: Readings, ask: Ask
) -> pd.Series | None:
    """The reading that the model prefers, or None if it refuses both."""
    as_parsed = ask(_with(table, {name: parsed}))
    as_text = ask(_with(table, {name: text}))
    if as_parsed is None:
        return None if as_text is None else text
    if as_text is None:
        return parsed
    default = text if readings.starts_as_text else parsed
    differ = ~_alike(as_parsed, as_text)
    is_lossy = readings.is_lost.any()
    if not differ.any() and (readings.has_words or not is_lossy):
        return default

    # A reading means nothing to the model if it scores as a word that the model has never seen.
    unseen, other_unseen = (ask(_with(table, {name: word})) for word in _UNSEEN_WORDS)
    if not differ.any():  # If no sampled code matters, one outside the sample may.
        return text if _alike(as_text, unseen).all() and parsed.dtype.kind in "if" else default
    if _alike(as_text, unseen)[differ].all():
        return parsed
    if _alike(as_parsed, unseen)[differ].all():
        return text
    # A model that has one answer for all unseen words, and another for this spelling, was fitted on the spelling.
    has_vocabulary = unseen is not None and _alike(unseen, other_unseen).all()
    is_missing = parsed[table.index[differ]].isna().all()
    if (has_vocabulary and is_lossy) or (is_missing and (has_vocabulary or unseen is None)):
        return text
    if not is_lossy and not readings.starts_as_text:
        return default
    line = table.index[differ][0]
    raise ValueError(
        f"Line {line}: the model takes {text[line]!r} in column {name!r} both as text and as {parsed[line]}, and "
        f"scores them differently. Say which it was fitted on, with --text {name!r} or --parse {name!r}."
    )


def _with(table: pd.DataFrame, columns: dict[Hashable, object] | dict[Hashable, pd.Series]) -> pd.DataFrame:
    table = table.copy()
    for name, values in columns.items():
        table[name] = values
    return table


def _alike(outputs: Floats, others: Floats | None) -> Masks:
    """For each row, whether two calls agree but for rounding."""
    if others is None or others.shape != outputs.shape:
        return np.zeros(len(outputs), bool)
    return np.asarray(np.isclose(outputs, others, rtol=_ROUNDING, atol=0).all(1))
