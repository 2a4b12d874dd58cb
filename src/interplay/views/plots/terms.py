"""Terms as every plot draws them: with the sign and the relation that the result's story gives them."""

from interplay.results.result import Result
from interplay.results.rows import Row
from interplay.views import formatting
from interplay.views.plots import canvas
from interplay.views.story.entries import Decomposition

_PAIR_RELATIONS = ("reinforce", "overlap")


class DrawnTerms:
    """Some rows of a result.

    Attributes:
        rows: The rows. PredDiff's pairs have their signs turned, so that a colour means the same for every method.
        relations: For each, "reinforce", "overlap" or nothing. AND and OR say theirs by their names.
        note: What a title must say about turned signs, if anything.
    """

    def __init__(self, result: Result, rows: list[Row]) -> None:
        decomposition = Decomposition(result, formatting.names(result))
        self.rows: list[Row] = []
        self.relations: list[str] = []
        for row in rows:
            interaction = decomposition.interaction(row) if row.joiner else None
            is_turned = interaction is not None and interaction.effect != row.effect
            turned = row._replace(effect=-row.effect, interval=tuple(-bound for bound in row.interval[::-1]))
            self.rows.append(turned if is_turned else row)
            has_relation = interaction is not None and interaction.relation in _PAIR_RELATIONS
            has_evidence = row.effect != 0 and not (row.interval and row.interval[0] <= 0 <= row.interval[1])
            self.relations.append(interaction.relation if interaction and has_relation and has_evidence else "")
        self.note = canvas.REVERSED_NOTE if self.rows != rows else ""

    def labels(self, names: list[str]) -> list[str]:
        labels = [canvas.row_label(row, names) for row in self.rows]
        return [f"{label} ({word})" if word else label for label, word in zip(labels, self.relations, strict=True)]
