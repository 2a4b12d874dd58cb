"""What a game says about itself, as plain data that results copy and save."""

from typing import Any

from msgspec import Struct

# The on-manifold paper's share for texts and pictures. That for tables is the default of `Facts.salience`.
NETWORK_SALIENCE = 0.05
# The route of a tree ensemble that counts only a part of the background. For the whole, "exact, " comes before it.
LEAVES_ROUTE = "from the trees' leaves"
COEFFICIENTS_ROUTE = "from the model's coefficients"
# The scale of an answer whose model only replies.
WORD_OVERLAP_SCALE = "share of words unchanged"


class Span(Struct, frozen=True, array_like=True):
    """Characters `start` to `end` of the text at index `text` in `Facts.texts`."""

    text: int
    start: int
    end: int


class Passage(Struct, frozen=True, array_like=True):
    """A player of a chat: the name of the part that it is or lies in, the role of its message, and its text."""

    part: str
    role: str
    text: str


class Turn(Struct, frozen=True, array_like=True):
    """A message of a chat, without its template. `start` is where the one that is explained lies in `Facts.texts`."""

    role: str
    text: str
    start: int | None = None


class AnswerFacts(Struct, frozen=True, omit_defaults=True):
    """A language model's answer, and the prompt that it was given.

    Attributes:
        text: The whole answer.
        start: The first character that is explained.
        end: The character after the last.
        passages: What each of the prompt's own players is.
        question: What always stays of the user's last message.
        alternative: The words that those characters are contrasted with.
    """

    text: str
    start: int
    end: int
    passages: tuple[Passage, ...]
    question: str = ""
    alternative: str | None = None


class Truth(Struct, frozen=True):
    """For the game of a loss: the true label as the model names it, and the class or number that it predicts."""

    label: str | bool | int | float
    predicted: str | bool | int | float


class Outcome(Struct, frozen=True, omit_defaults=True):
    """What a classifier makes of the input, and which classes the score is about. Classes are named as targets are.

    Attributes:
        target: The class that a positive effect favours.
        n_classes: The number of classes, or of independent labels. It is 0 for a contrast of a language model's words.
        rival: The class that a negative effect favours: the other of two, or the second of a contrast.
        predicted: The class that the model predicts. It is None for independent labels, and for a model with a
            decision rule of its own that was not asked.
        probability: That of the predicted class, if the model has probabilities.
        target_probability: That of `target`.
        is_contrast: Whether the user chose the rival, so that the score is about those two classes alone.
        is_multilabel: Whether each label has a probability of its own.
        subject: The word whose tag is predicted, where the classes are not those of the whole input.
        has_own_rule: Whether the model's class need not be the likeliest, as under a tuned threshold.
        has_one_stand_in: Whether a score with players removed is that of one input, and not a mean over several.
    """

    target: str
    n_classes: int
    rival: str | None = None
    predicted: str | None = None
    probability: float | None = None
    target_probability: float | None = None
    is_contrast: bool = False
    is_multilabel: bool = False
    subject: str | None = None
    has_own_rule: bool = False
    has_one_stand_in: bool = False


class Grid(Struct, frozen=True, omit_defaults=True):
    """Where the players lie in rows and columns. A result that has one plots as a heat map by default.

    Attributes:
        rows: The rows' labels, from the top.
        n_columns: The number of columns. Column k reaches from k to k + 1.
        blocks: Rectangles (player, top, bottom, left, right), without the row `bottom` and the column `right`. A player
            may have several.
        axis: What the columns are.
        ticks: Places along the columns, with their labels. By default the columns are numbered.
        traces: For each row, values that are drawn as a line across it, evenly spaced.

    Example:
        >>> import interplay as ip
        >>> grid = ip.Grid(("north", "south"), 2, blocks=((0, 0, 1, 0, 1), (1, 0, 1, 1, 2), (2, 1, 2, 0, 2)))
        >>> game = ip.Game(lambda masks: masks.all(axis=1), 3, facts=ip.Facts(grid=grid))
        >>> ip.explain(game).plot_kinds[0]
        'grid'
    """

    rows: tuple[str, ...]
    n_columns: int
    blocks: tuple[tuple[int, int, int, int, int], ...]
    axis: str = ""
    ticks: tuple[tuple[float, str], ...] = ()
    traces: tuple[tuple[float, ...], ...] = ()

    def __post_init__(self) -> None:
        if not self.blocks:
            raise ValueError("A grid needs at least one block.")
        for block in self.blocks:
            player, top, bottom, left, right = block
            if player < 0 or not 0 <= top < bottom <= len(self.rows) or not 0 <= left < right <= self.n_columns:
                raise ValueError(f"The block {block} is not within {len(self.rows)} rows and {self.n_columns} columns.")
        if len(self.traces) not in (0, len(self.rows)):
            raise ValueError(f"The grid has {len(self.traces)} traces for {len(self.rows)} rows.")


class Facts(Struct, frozen=True, omit_defaults=True):
    """What a game's score and players are. Results keep a copy, and views print it.

    Attributes:
        score: The scale: "log-odds", "probability", "margin", "prediction" and so on.
        target: The class, output or contrast explained.
        masking: What stands in for a removed player.
        noise: How the input is perturbed.
        salience: The share of the largest effect from which an effect is salient.
        floor: What stands in for a probability of exactly 0.
        values: Each player's value, as text.
        typed_values: The same unrounded, as values of JSON, where the players are a table's columns.
        texts: The input, if it is one text or a pair.
        spans: Where each of the input's players is in `texts`.
        picture: The input as the model saw it, as a PNG.
        segments: A 16-bit PNG. A pixel holds one more than the index of its player, or 0 for context.
        places: After a focus or a grouping, each player's indices among the input's own players.
        context: How many players a focus left in place.
        zoom: After a zoom, what the players are, in words. Those with several `places` are the whole ones.
        imputer_errors: The error on held-out rows of each imputer that was tried, best first.
        rounding: The rounding in a score, from a model in half precision.
        route: How the scores were computed, where there is more than one way.
        probability: The target's probability for the input, where the score is a margin and so does not tell it.
        device: Where a PyTorch model ran, such as "cpu" or "cuda:0".
        precision: The float type in which it scored the masks. The prediction and the baseline are in its own.
        answer: For the game of a language model's answer, the answer and the parts of its prompt.
        truth: For the game of a loss, the true label and the model's prediction.
        grid: Where the input's players lie, for a heat map.
        outcome: For a classifier, what it predicts. None for other games, and in files from before it was recorded.
        notes: What a reader must know about the input. A result's own notes start with these.
        turns: If the text is a chat in its template, the chat's messages.

    Example:
        >>> import interplay as ip
        >>> facts = ip.Facts(score="profit", values=("high", "low"))
        >>> game = ip.Game(lambda masks: masks.sum(axis=1), ["price", "cost"], facts=facts)
        >>> ip.explain(game).facts.score
        'profit'
    """

    score: str = "score"
    target: str | None = None
    masking: str | None = None
    noise: str | None = None
    salience: float = 0.2
    floor: float | None = None
    values: tuple[str, ...] = ()
    texts: tuple[str, ...] = ()
    spans: tuple[Span, ...] = ()
    picture: bytes = b""
    segments: bytes = b""
    places: tuple[tuple[int, ...], ...] = ()
    context: int = 0
    imputer_errors: dict[str, float] | None = None
    rounding: float | None = None
    route: str | None = None
    probability: float | None = None
    zoom: str | None = None
    device: str | None = None
    precision: str | None = None
    answer: AnswerFacts | None = None
    truth: Truth | None = None
    grid: Grid | None = None
    typed_values: tuple[Any, ...] = ()
    outcome: Outcome | None = None
    notes: tuple[str, ...] = ()
    turns: tuple[Turn, ...] = ()
