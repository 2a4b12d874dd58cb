"""A result as a reader needs it: words first, then each player's total and the pieces that make it up.

The terminal, the pages and the plots all tell this one story. All its strings are plain, printable text.
"""

from functools import cached_property

from interplay.results.result import Result
from interplay.views import formatting
from interplay.views.story.entries import MEANINGS, Decomposition, Entry, Interaction, Piece, has_own_numbers
from interplay.views.story.heading import heading_of
from interplay.views.story.sentences import Narrator
from interplay.views.story.signs import Signs, probability_of, probability_text, scale_meaning
from interplay.views.story.trust import Trust

__all__ = [
    "MEANINGS",
    "Entry",
    "Interaction",
    "Piece",
    "Signs",
    "Story",
    "Trust",
    "probability_of",
    "probability_text",
    "scale_meaning",
]

MAX_INTERACTIONS = 8


class Story:
    """What a result says. Each part is made when it is first asked for.

    Example:
        >>> import interplay as ip
        >>> game = ip.Game(lambda masks: 4.0 * (masks[:, 0] & masks[:, 1]) - masks[:, 1], ["not", "bad"])
        >>> story = Story.of(ip.explain(game))
        >>> story.heading
        'The score is 3.00.'
        >>> [(piece.label, round(piece.effect, 2)) for piece in story.entries[1].pieces]
        [('of its own', -1.0), ('only together with not', 2.0)]
    """

    def __init__(self, result: Result) -> None:
        self.result = result
        self._decomposition = Decomposition(result, formatting.names(result))

    @classmethod
    def of(cls, result: Result) -> "Story":
        return cls(result)

    @cached_property
    def heading(self) -> str:
        """What the model predicts and how surely, and what is explained if that is something else."""
        return heading_of(self.result)

    @cached_property
    def findings(self) -> list[str]:
        """The sentences between the heading and the verdict: what pushed, and what acts together."""
        return Narrator(self.result, self._decomposition).sentences()

    @cached_property
    def trust(self) -> Trust:
        return Trust.of(self.result)

    @property
    def sentences(self) -> list[str]:
        """The heading, the findings and the verdict on trust."""
        return [self.heading, *self.findings, self.trust.sentence]

    @cached_property
    def signs(self) -> Signs:
        return Signs.of(self.result.facts)

    @cached_property
    def entries(self) -> list[Entry]:
        """One for each player, the largest total first."""
        return self._decomposition.entries(formatting.labels(self.result))

    @cached_property
    def interactions(self) -> list[Interaction]:
        """The largest few. An estimate whose interval includes 0 is not among them."""
        return self.largest_interactions(MAX_INTERACTIONS)

    def largest_interactions(self, limit: int) -> list[Interaction]:
        """`interactions`, up to another number."""
        return self._decomposition.interactions(limit)

    @property
    def has_known_signs(self) -> bool:
        """Whether `signs` hold for these numbers. Those of a user's own index may mean anything."""
        return not has_own_numbers(self.result)
