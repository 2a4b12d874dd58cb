"""What every result has: who played, how it was made, what it cost, and the ways to show and keep it."""

from os import PathLike
from typing import TYPE_CHECKING, Any

from msgspec import Struct
from msgspec.structs import astuple

from interplay.core.facts import Facts
from interplay.core.subsets import Floats
from interplay.results.terms import Effects

if TYPE_CHECKING:
    import pandas as pd


class Record(Struct, frozen=True, kw_only=True, dict=True, tag_field="kind", tag=str.lower):
    """Anything that can be printed, plotted and saved."""

    players: tuple[str, ...]
    facts: Facts

    def check(self) -> None:
        """Raise ValueError where the parts of a loaded record contradict each other."""
        if not self.players or len(self.facts.values) not in (0, len(self.players)):
            raise ValueError("its facts do not match its players")
        for field in astuple(self):
            for part in field if isinstance(field, tuple) else [field]:
                if isinstance(part, Effects):
                    part.check(len(self.players))

    def to_json(self) -> str:
        from interplay.results.files import encode

        return encode(self).decode()

    def save(self, path: str | PathLike[str]) -> None:
        """Write versioned JSON. The file is whole or as it was, whatever happens on the way."""
        from interplay.results.files import save

        save(self, path)

    def plot(self, kind: str | None = None, *, ax: Any = None, most: int | None = None) -> Any:
        """Draw on a Matplotlib `ax`, or on a new figure, and return it. `most` limits the terms or players shown."""
        from interplay.views.plots import plot

        return plot(self, kind, ax, most)

    def __rich__(self) -> Any:
        from interplay.views.terminal import render

        return render(self)

    def __repr__(self) -> str:
        from interplay.views.terminal import as_text

        return as_text(self)


class Result(Record, frozen=True, kw_only=True, dict=True):
    """What a method makes of a game."""

    prediction: float
    method: str = ""
    options: dict[str, Any] = {}
    seed: int = 0
    masks: int = 0  # scored, the checks included
    calls: int = 0  # rows of model input
    notes: tuple[str, ...] = ()  # what a reader must know to trust the result

    def player_totals(self) -> Floats:
        raise NotImplementedError

    @property
    def totals(self) -> "pd.Series":
        """One number for each player: its Shapley value, or else its Banzhaf value or its relevance."""
        import pandas as pd

        return pd.Series(self.player_totals(), index=list(self.players), name="total")

    @property
    def places(self) -> tuple[tuple[int, ...], ...]:
        """Each player's places among the input's own players. They differ after a focus or a grouping."""
        return self.facts.places or tuple((place,) for place in range(len(self.players)))

    def check(self) -> None:
        super().check()
        n = len(self.players)
        if len(self.facts.places) not in (0, n):
            raise ValueError("its facts do not match its players")
        if self.facts.spans and not all(0 <= place < len(self.facts.spans) for group in self.places for place in group):
            raise ValueError("a player has no place in its texts")
        if any(not 0 <= span.text < len(self.facts.texts) for span in self.facts.spans):
            raise ValueError("a player lies outside its texts")

    def to_html(self, path: str | PathLike[str] | None = None) -> str:
        """A report in one file, which makes no network request. It is returned and, given a path, written."""
        from interplay.views.report import to_html

        return to_html(self, path)

    def export(self, path: str | PathLike[str]) -> None:
        """Write the terms as a .csv or a .parquet file."""
        from interplay.views.exports import export

        export(self, path)

    def to_shap(self) -> Any:
        """Each player's total as a `shap.Explanation`."""
        from interplay.views.exports import to_shap

        return to_shap(self)

    def to_shapiq(self) -> Any:
        """The terms as `shapiq.InteractionValues`."""
        from interplay.views.exports import to_shapiq

        return to_shapiq(self)

    def _repr_html_(self) -> str:
        from interplay.views.report import framed

        return framed(self)
