"""Which columns a model takes as text or as categories, found by following each column through the model's parts."""

import inspect
from collections.abc import Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeAlias

import pandas as pd

from interplay._utils.types import Model
from interplay.adapters.tabular.columns import name_key
from interplay.backends import estimators
from interplay.backends.boosters import booster_of
from interplay.backends.onnx import is_session
from interplay.backends.wrappers import is_own_code
from interplay.cli.readers.cells import MISSING

# For each input of a part of the model, the file's column that it is. None stands for one that was computed.
_Sources: TypeAlias = list[Hashable | None]

_SAMPLED_ROWS = 1000  # The rows in which LightGBM's categories are looked for.
_PART_METHODS = ("predict", "predict_proba", "decision_function", "transform")


@dataclass
class ColumnEncoding:
    """What a model knows of one column.

    Attributes:
        categories: In the model's order. There are none where it takes any text, or keeps only their hashes.
        needs_dtype: Whether the model tells categories by the column's type, as XGBoost and LightGBM do.
    """

    categories: list[Hashable] = field(default_factory=list)
    needs_dtype: bool = False


def find_encodings(model: Model, cells: pd.DataFrame) -> tuple[dict[Hashable, ColumnEncoding], bool]:
    """The encoding of each input column that has one, and whether some part is code that declares none."""
    tracer = _Tracer(cells)
    tracer.follow(model, list(cells.columns))
    return tracer.encodings, tracer.has_own_code


class _Tracer:
    def __init__(self, cells: pd.DataFrame) -> None:
        self.cells = cells
        self.encodings: dict[Hashable, ColumnEncoding] = {}
        self.has_own_code = False
        self._missing_words: dict[Hashable, str] = {}
        self._open: set[int] = set()  # The parts that are being followed. One may refer to its owner.

    def follow(self, part: Model, sources: _Sources) -> _Sources:
        """Record the encodings inside a part, and return the sources of its outputs."""
        if isinstance(part, str) or id(part) in self._open:
            return sources
        self._open.add(id(part))
        outputs = self._follow(part, self._inputs(part, sources))
        self._open.remove(id(part))
        return outputs

    def _follow(self, part: Model, sources: _Sources) -> _Sources:
        state = getattr(part, "__dict__", {})
        self.has_own_code |= is_own_code(part)
        if "steps" in state and estimators.library(part):
            for _, step in part.steps:
                sources = self.follow(step, sources)
            return sources
        if "transformers_" in state and "output_indices_" in state:
            return self._follow_columns(part, sources)
        if "transformer_list" in state:
            return [output for _, branch in part.transformer_list for output in self.follow(branch, sources)]

        encodings = dict(_own_encodings(part, sources, self.cells))
        for source, encoding in encodings.items():
            if source in self.cells:
                known = self.encodings.setdefault(source, ColumnEncoding())
                known.categories = list(dict.fromkeys([*known.categories, *encoding.categories]))
                if source in self._missing_words:  # An imputer before the encoder has to see its own word.
                    known.categories.append(self._missing_words[source])
                known.needs_dtype |= encoding.needs_dtype
        if encodings:
            return []
        if isinstance(state.get("missing_values"), str):
            self._missing_words.update(dict.fromkeys(sources, part.missing_values))
        for inner in _inner_parts(part):
            # The user's own code may pass on any columns, so only their names can be trusted.
            self.follow(inner, sources if estimators.library(part) else [None] * len(sources))
        return _output_sources(part, sources)

    def _inputs(self, part: Model, sources: _Sources) -> _Sources:
        """The sources, made to agree with what the part knows of its inputs. A user's own step may have moved them."""
        names = _ask(part, "feature_names_in_")
        if names is None:
            names = _ask(part, "feature_names_")  # CatBoost's.
        count = len(names) if names is not None else _ask(part, "n_features_in_") or len(sources)
        if count != len(sources):
            sources = [None] * count
        if names is None:
            return sources
        return [name if name in self.cells else source for name, source in zip(names, sources, strict=True)]

    def _follow_columns(self, transformer: Model, sources: _Sources) -> _Sources:
        from sklearn.utils import _safe_indexing  # It is public and documented, in spite of its name.

        places = pd.DataFrame([range(len(sources))], columns=_ask(transformer, "feature_names_in_"))
        outputs: _Sources = []
        for name, branch, columns in transformer.transformers_:
            span = transformer.output_indices_[name]
            if width := span.stop - span.start:
                chosen = _safe_indexing(places, columns, axis=1).to_numpy().ravel()
                found = self.follow(branch, [sources[place] for place in chosen])
                outputs += found if len(found) == width else [None] * width
        return outputs


def _ask(part: Model, name: str) -> Model:
    """An attribute, or None. A part that is not fitted, such as a search's template, may raise any error."""
    with suppress(Exception):
        return getattr(part, name)
    return None


def _inner_parts(part: Model) -> Iterator[Model]:
    """The models that a wrapper holds, or that a function refers to."""
    if inspect.ismethod(part):
        yield part.__self__
        return
    held = getattr(part, "__dict__", {})
    if inspect.isfunction(part):
        variables = inspect.getclosurevars(part)
        held = {**variables.globals, **variables.nonlocals}
    for value in held.values():
        for item in value if isinstance(value, list | tuple) else [value]:
            is_data = isinstance(item, pd.DataFrame | pd.Series | type) or inspect.ismodule(item)
            if not is_data and any(hasattr(type(item), name) for name in _PART_METHODS):
                yield item


def _output_sources(step: Model, sources: _Sources) -> _Sources:
    """A step's outputs are the inputs of the same names. One that names none is taken to keep them in place."""
    if _ask(step, "get_feature_names_out") is None:
        return sources
    names = _ask(step, "feature_names_in_")
    if names is None:
        names = [f"x{place}" for place in range(len(sources))]
    source_of = dict(zip(names, sources, strict=False))
    with suppress(Exception):
        return [source_of.get(name) for name in step.get_feature_names_out(names)]
    return sources


def _own_encodings(part: Model, sources: _Sources, cells: pd.DataFrame) -> Iterator[tuple[Hashable, ColumnEncoding]]:
    state = getattr(part, "__dict__", {})
    library = estimators.library(part)
    if "categories_" in state:
        yield from zip(sources, (ColumnEncoding(list(values)) for values in part.categories_), strict=False)
    elif library == "sklearn" and hasattr(part, "build_analyzer") and len(sources) == 1:
        yield sources[0], ColumnEncoding()
    elif library == "xgboost" and (state.get("_Booster") or "handle" in state):
        yield from _xgboost_encodings(booster_of(part), sources, cells)
    elif library == "lightgbm" and (state.get("_Booster") or "pandas_categorical" in state):
        yield from _lightgbm_encodings(booster_of(part), sources, cells)
    elif library == "catboost" and part.is_fitted():
        places = [*part.get_cat_feature_indices(), *part.get_text_feature_indices()]
        yield from ((sources[place], ColumnEncoding()) for place in places)
    elif library == "statsmodels" and (frame := _ask(_ask(_ask(part, "model"), "data"), "frame")) is not None:
        # A formula's model keeps the frame that it was fitted on.
        for name, column in pd.DataFrame(frame).items():
            if column.dtype.kind == "O" and name in cells:
                yield name, ColumnEncoding(list(column.dropna().unique()))
    elif is_session(part):
        types = [node.type for node in part.get_inputs()]
        if len(types) == 1:
            types *= len(sources)
        pairs = zip(sources, types, strict=False)
        yield from ((source, ColumnEncoding()) for source, kind in pairs if kind == "tensor(string)")


def _xgboost_encodings(
    booster: Model, sources: _Sources, cells: pd.DataFrame
) -> Iterator[tuple[Hashable, ColumnEncoding]]:
    """XGBoost stores categories from version 3.1. Without them, only a typed file can give their order."""
    stored = booster.get_categories(export_to_arrow=True) if hasattr(booster, "get_categories") else None
    if stored is not None and not stored.empty():
        for source, (_, values) in zip(sources, stored.to_arrow(), strict=False):
            if values is not None:
                # XGBoost cuts text beyond ASCII short, which makes it useless for matching.
                is_cut_short = values.type == "string" and not values.buffers()[-1].to_pybytes().isascii()
                yield source, ColumnEncoding([] if is_cut_short else values.to_pylist(), needs_dtype=True)
        return
    for source, kind in zip(sources, booster.feature_types or [], strict=False):
        if kind == "c" and source in cells and booster.feature_names and not cells.attrs.get("typed"):
            raise ValueError(
                f"The model numbers the categories of {source!r}, and does not say which is which. "
                "Save the frame that it was fitted on as Parquet, or fit it with XGBoost 3.1 or later."
            )


def _lightgbm_encodings(
    booster: Model, sources: _Sources, cells: pd.DataFrame
) -> Iterator[tuple[Hashable, ColumnEncoding]]:
    """LightGBM stores a list for each categorical column, but not which column that is.

    It declares only the unordered columns, so the others are recognised by their cells.
    """
    category_lists = booster.pandas_categorical or []
    declared = booster.params.get("categorical_column") or booster.params.get("categorical_feature") or []
    words = {name_key(value) for values in category_lists for value in values if isinstance(value, str)} - MISSING
    found = [source for index, source in enumerate(sources) if index in declared]
    if len(found) != len(category_lists):
        sample = cells.head(_SAMPLED_ROWS)
        spelled = {name for name, column in sample.items() if not words.isdisjoint(map(name_key, column))}
        found = [source for index, source in enumerate(sources) if index in declared or source in spelled]
    if len(found) == len(category_lists):
        yield from zip(found, (ColumnEncoding(values, needs_dtype=True) for values in category_lists), strict=True)
