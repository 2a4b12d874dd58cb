"""The results for several targets of one game."""

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Generic, TypeVar, cast

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from interplay._utils.types import FilePath
from interplay._utils.validation import check_choice, format_names, unknown_name_error
from interplay.results import file_format, replies
from interplay.results.citation_table import citation_table
from interplay.results.estimates import Attribution, Relevance
from interplay.results.explanation import Explanation
from interplay.results.result import NO_CITATIONS, TABLES, Result

if TYPE_CHECKING:
    import pandas as pd
    import shap
    from matplotlib.axes import Axes
    from rich.console import RenderableType

    from interplay.results.citations import Citation

PlainLabel = str | bool | int | float
PlainTarget = PlainLabel | tuple[PlainLabel, PlainLabel]
SavedResult = Explanation | Attribution | Relevance

R = TypeVar("R", bound=Result, covariant=True)
Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value", bound=Result)


class Explanations(Mapping[Hashable, R], Generic[R]):
    """A read-only mapping from each target to its result, as `explain_each` returns it.

    A target is a label, or a tuple of two labels for a contrast. A lookup also takes the label as text, or the name
    that the result shows, such as "class 0". The results share their model calls, so their `masks` and `calls` do not
    add up.

    Attributes:
        players: The players' names, the same for all targets.
        target_names: The name that views show for each target.
        summary: A few plain sentences on all of them. Each result has its own too.
        totals: A frame of players × targets.
        terms: The terms of all targets in one frame, with a leading `target` column.
        citations: For the sentences or spans of an answer, the `Citation` of each, in the answer's order.
        citation_table: The same as a frame, with a row for each source: text, start, end, verdict, direction ("for"
            or "against"), kind, players, indices and effect. A sentence without any has one row, with no effect.

    Example:
        >>> import interplay as ip
        >>> up = ip.explain(ip.Game(lambda masks: masks @ [1.0, 2.0], ["a", "b"]))
        >>> down = ip.explain(ip.Game(lambda masks: masks @ [-3.0, -1.0], ["a", "b"]))
        >>> results = ip.Explanations.from_results({"up": up, "down": down})
        >>> results.totals.round(2)
        target   up  down
        a       1.0  -3.0
        b       2.0  -1.0
        >>> results["down"].prediction
        -4.0
    """

    __slots__ = ("_aliases", "_names", "_results")

    def __init__(self, results: Mapping[Key, R]) -> None:
        if not isinstance(results, Mapping):
            raise TypeError(f"results must map each target to its result, but it is a {type(results).__name__}.")
        self._results: dict[Hashable, R] = {_plain_target(target): result for target, result in results.items()}
        _check_results(self._results)
        self._names = _distinct_names(self._results)
        self._aliases = _aliases(self._results)

    @staticmethod
    def from_results(results: Mapping[Key, Value]) -> "Explanations[Value]":
        """Collect results over the same players.

        Args:
            results: Each target's `Explanation`, `Attribution` or `Relevance`. A target is a str, an int, a bool, a
                float, or a tuple of two of them.

        Returns:
            The mapping, in the order given.
        """
        return Explanations(results)

    def __getitem__(self, target: object) -> R:
        key = tuple(target) if isinstance(target, list) else target
        if isinstance(key, Hashable):
            if key in self._results:
                return self._results[key]
            if key in self._aliases:
                return self._results[self._aliases[key]]
        raise KeyError(str(unknown_name_error("target", target, self._results)))

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Explanations):
            return list(self._results.items()) == list(other._results.items())
        return super().__eq__(other)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), (self._results,)

    @property
    def players(self) -> tuple[str, ...]:
        return next(iter(self._results.values())).players

    @property
    def target_names(self) -> tuple[str, ...]:
        return self._names

    @property
    def summary(self) -> str:
        from interplay.views.story.targets import sentences_of

        return " ".join(sentences_of(self))

    @property
    def totals(self) -> "pd.DataFrame":
        import pandas as pd

        values = np.column_stack([result.player_totals() for result in self._results.values()])
        return pd.DataFrame(values, index=list(self.players), columns=self._target_index())

    @property
    def terms(self) -> "pd.DataFrame":
        import pandas as pd

        frames = [result.terms for result in self._results.values()]
        # An empty frame has no types of its own, and would blur those of the others.
        filled = [frame for frame in frames if len(frame)]
        terms = pd.concat(filled or frames[:1], ignore_index=True)
        terms.insert(0, "target", self._target_index().repeat([len(frame) for frame in frames]))
        return terms

    @property
    def has_citations(self) -> bool:
        """Whether all results are AND-OR explanations of one answer to one prompt."""
        answers = [result.facts.answer if result.has_citations else None for result in self._results.values()]
        subjects = {answer and (answer.text, answer.passages, answer.question) for answer in answers}
        return len(subjects) == 1 and None not in subjects

    def in_answer_order(self) -> list[Explanation]:
        """Sort the explanations of an answer by where their words are.

        Returns:
            The results, in the order of `citations`.
        """
        if not self.has_citations:
            raise ValueError(NO_CITATIONS)
        results = cast(list[Explanation], list(self._results.values()))
        return sorted(results, key=lambda result: result.citation.span)

    @property
    def citations(self) -> "tuple[Citation, ...]":
        return tuple(result.citation for result in self.in_answer_order())

    @property
    def citation_table(self) -> "pd.DataFrame":
        return citation_table(self.citations)

    def _target_index(self) -> "pd.Index":
        import pandas as pd

        has_one_type = len({type(target) for target in self}) == 1
        return pd.Index(list(self), dtype=None if has_one_type else object, name="target", tupleize_cols=False)

    def to_json(self) -> str:
        """Encode all results.

        Returns:
            The text that `save` writes.
        """
        return file_format.encode(SavedExplanations.of(self)).decode()

    def to_dict(self) -> dict[str, Any]:
        """Describe all results for another program.

        Returns:
            The "summary" and, under "results", each one's `to_dict` with its target as the "label".
        """
        results = [{"label": target} | result._reply() for target, result in self._results.items()]
        return replies.strict({"kind": "explanations", "summary": self.summary, "results": results})

    def save(self, path: FilePath) -> None:
        """Write versioned JSON that `load` opens. The file is whole or as it was, whatever happens on the way.

        Args:
            path: The file to write.
        """
        file_format.save(SavedExplanations.of(self), path)

    def export(self, path: FilePath, *, table: str = "terms") -> None:
        """Write a table.

        Args:
            path: A file that ends in .csv or .parquet.
            table: "terms", or "citations" for the `citation_table` of an answer.
        """
        from interplay.views.exports import export_citations, export_targets

        check_choice("table", table, TABLES)
        if table == "citations":
            export_citations(self, path)
        else:
            export_targets(self, path)

    def to_shap(self) -> "shap.Explanation":
        """Convert the results for shap.

        Returns:
            The totals, of shape (players, targets), with `target_names` as the names of the outputs.
        """
        from interplay.views.exports import targets_to_shap

        return targets_to_shap(self)

    def plot(self, kind: str | None = None, *, ax: "Axes | None" = None, most: int | None = None) -> "Axes":
        """Draw the totals as a heat map of players × targets, without showing it.

        Args:
            kind: "heatmap", or "citations", which is the default for an answer and marks each sentence's sources.
            ax: The Matplotlib axes to draw on; by default those of a new figure.
            most: A limit on the players shown.

        Returns:
            The axes.
        """
        from interplay.views.plots import Plots, plot
        from interplay.views.plots.answer import citations
        from interplay.views.plots.by_target import heatmap

        plots: Plots = {"citations": citations} if self.has_citations else {}
        return plot(self, plots | {"heatmap": heatmap}, kind, ax, most)

    def to_html(self, path: FilePath | None = None) -> str:
        """Make a report in one file, which makes no network request.

        Args:
            path: Where to write it, if anywhere.

        Returns:
            The page: the table of totals, and each target's terms, fidelity and churn. For an answer, its sentences
            and their sources.
        """
        from interplay.views.pages.answer import answer_page
        from interplay.views.pages.by_target import targets_page
        from interplay.views.pages.rendering import write_page

        page = answer_page(self.in_answer_order()) if self.has_citations else targets_page(self)
        return write_page(page, path)

    def _repr_html_(self) -> str:
        from interplay.views.pages.by_target import notebook_frame

        return notebook_frame(self)

    def __rich__(self) -> "RenderableType":
        from interplay.views.terminal.answer import render_answer
        from interplay.views.terminal.by_target import render_targets

        return render_answer(self.in_answer_order()) if self.has_citations else render_targets(self)

    def __repr__(self) -> str:
        from interplay.views.terminal.rendering import plain

        return plain(self.__rich__())


def target_text(target: Hashable) -> str:
    """A label as text, or a contrast as "a vs b"."""
    return " vs ".join(map(str, target)) if isinstance(target, tuple) else str(target)


def _plain_target(target: object) -> PlainTarget:
    """The target in Python's own types, which a file can hold."""
    if isinstance(target, tuple) and len(target) == 2:
        return _plain_label(target[0]), _plain_label(target[1])
    return _plain_label(target)


def _plain_label(label: object) -> PlainLabel:
    if isinstance(label, np.generic):
        label = label.item()
    if not isinstance(label, PlainLabel):
        raise TypeError(f"A target is a str, an int, a bool, a float, or a tuple of two of them, not {label!r}.")
    if isinstance(label, float) and not math.isfinite(label):
        raise ValueError(f"A target that is a number must be finite, not {label!r}.")
    return label


def _check_results(results: Mapping[Hashable, Result]) -> None:
    if not results:
        raise ValueError("There are no results, and at least one target is needed.")
    first_target, first = next(iter(results.items()))
    for target, result in results.items():
        if not isinstance(result, SavedResult):
            raise TypeError(
                f"The result for {target!r} must be an Explanation, an Attribution or a Relevance, "
                f"not {type(result).__name__}."
            )
        if result.players != first.players or result.facts.places != first.facts.places:
            raise ValueError(
                f"All targets need the same players, but {first_target!r} has {format_names(first.players)} and "
                f"{target!r} has {format_names(result.players)}."
            )


def _distinct_names(results: Mapping[Hashable, Result]) -> tuple[str, ...]:
    """The results' own names or, where those do not tell the targets apart, the labels."""
    own_names = tuple(result.facts.target or target_text(target) for target, result in results.items())
    for names in own_names, tuple(map(target_text, results)):
        if len(set(names)) == len(names):
            return names
    return tuple(map(repr, results))


def _aliases(results: Mapping[Hashable, Result]) -> dict[Hashable, Hashable]:
    """The other names of each target, unless ambiguous. A label as text wins over a result's name."""
    aliases: dict[Hashable, Hashable] = {}
    own_names = [result.facts.target for result in results.values()]
    texts = [target_text(target) for target in results]
    pairs_of_texts = [tuple(map(str, target)) if isinstance(target, tuple) else None for target in results]
    for names in own_names, texts, pairs_of_texts:
        counts = Counter[Hashable](names)
        for name, target in zip(names, results, strict=True):
            if name is not None and counts[name] == 1:
                aliases[name] = target
    return aliases


class SavedExplanations(Struct, frozen=True, omit_defaults=True, tag_field="kind", tag="explanations"):
    """`Explanations` as a file holds them. A picture that all results share is stored once, here."""

    targets: tuple[PlainTarget, ...]
    results: tuple[SavedResult, ...]
    picture: bytes = b""
    segments: bytes = b""

    @classmethod
    def of(cls, explanations: Explanations[Result]) -> "SavedExplanations":
        targets = cast(tuple[PlainTarget, ...], tuple(explanations))
        results = cast(tuple[SavedResult, ...], tuple(explanations.values()))
        pictures = {(result.facts.picture, result.facts.segments) for result in results}
        if len(pictures) > 1 or not results[0].facts.picture:
            return cls(targets, results)
        picture, segments = pictures.pop()
        return cls(targets, tuple(_with_picture(result, b"", b"") for result in results), picture, segments)

    def restore(self) -> Explanations[Result]:
        """Rebuild the mapping, or raise ValueError if the file contradicts itself."""
        if not len(set(self.targets)) == len(self.targets) == len(self.results):
            raise ValueError("its targets do not match its results")
        results = self.results
        if self.picture:
            results = tuple(_with_picture(result, self.picture, self.segments) for result in results)
        for result in results:
            result.check()
        return Explanations(dict(zip(self.targets, results, strict=True)))


def _with_picture(result: SavedResult, picture: bytes, segments: bytes) -> SavedResult:
    return replace(result, facts=replace(result.facts, picture=picture, segments=segments))
