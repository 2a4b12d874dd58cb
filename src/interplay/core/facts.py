"""What a game says about itself, as plain data that results copy and save."""

from msgspec import Struct


class Span(Struct, frozen=True, array_like=True):
    """Characters `start` to `end` of the text at place `text` in `Facts.texts`."""

    text: int
    start: int
    end: int


class Facts(Struct, frozen=True, omit_defaults=True):
    score: str = "score"  # the scale: "log-odds", "probability", "margin", "prediction" and so on
    target: str | None = None  # the class or contrast explained
    masking: str | None = None  # what stands in for a removed player
    noise: str | None = None  # how the input is perturbed
    salience: float = 0.2  # the share of the largest effect from which one is salient
    floor: float | None = None  # what stands in for a probability of exactly 0
    values: tuple[str, ...] = ()  # of each player, as text
    texts: tuple[str, ...] = ()
    spans: tuple[Span, ...] = ()  # of each of the input's players
    picture: bytes = b""  # PNG, as the model saw it
    segments: bytes = b""  # 16-bit PNG: one more than each pixel's place among the input's players, or 0 for context
    places: tuple[tuple[int, ...], ...] = ()  # of each player among the input's, after a focus or grouping
    context: int = 0  # players that a focus left in place
    imputer_errors: dict[str, float] | None = None  # on held-out rows, of the imputers that were tried, best first
    rounding: float | None = None  # in a score, from a model in half precision
    route: str | None = None  # how the scores were computed, where there is more than one way
