"""An explanation of an answer, read as citations: which parts it rests on, and how."""

import math
from typing import Literal, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from interplay.core.facts import WORD_OVERLAP_SCALE, Facts
from interplay.core.subsets import Floats, Masks, Members
from interplay.results.evidence import Scored
from interplay.results.terms import Terms

SourceKind: TypeAlias = Literal["alone", "either", "together"]
Verdict: TypeAlias = Literal["cited", "not from the context", "unclear"]

# A source changes the score by at least this much: on a logarithmic scale, and as a share of the range of any other.
# benchmarks/constants/citations.py shows what these constants do.
_MIN_NATS = 1.5
_MIN_SHARE_OF_RANGE = 0.25
# Any passage moves each token a little. So beyond a span of this many bytes, the least effect grows as their root.
_SHORT_SPAN_BYTES = 30
# Where the main source is missing, the score is low and unsteady. So a source that is weaker than this share of the
# strongest must also matter beside it.
_MIN_SHARE_OF_STRONGEST = 0.3
# Two parts stand in for each other if one of them loses this share of its effect beside the other. They act only
# together if each loses this share without the other.
_MIN_DEPENDENCE = 0.6
# To stand in for the other, each must also bring this share of their joint effect by itself.
_MIN_SHARE_ALONE = 0.4
# That must hold whichever other parts are there, up to this share. Otherwise a third part decides it.
_MAX_SHORTFALL = 0.15
# Rows that reproduce less than this share of the variation on other masks are a guess, and cite nothing.
_MIN_FIDELITY = 0.1
# Noise between calls is known only roughly, so up to this multiple of it is not held against the parts.
_NOISE_MARGIN = 1.5
# A reply that has less than this share of a span's words does not say it.
_MIN_SHARE_SAID = 0.5
# Effects are means over this many random choices of the other parts.
_N_CONTEXTS = 256
_MAX_CANDIDATES = 12

_PREFIXES = {"alone": "", "either": "either of ", "together": "only together: "}


class Fit(Protocol):
    """What citations read of an `Explanation`."""

    @property
    def players(self) -> tuple[str, ...]: ...
    @property
    def facts(self) -> Facts: ...
    @property
    def prediction(self) -> float: ...
    @property
    def baseline(self) -> float: ...
    @property
    def listed(self) -> Terms: ...
    @property
    def shapley(self) -> tuple[float, ...]: ...
    @property
    def fidelity(self) -> float | None: ...
    @property
    def scores_vary(self) -> bool: ...
    @property
    def scored(self) -> Scored: ...
    @property
    def score_noise(self) -> float | None: ...
    def predict(self, masks: ArrayLike) -> Floats: ...
    def total_half_widths(self) -> Floats: ...


class Source(NamedTuple):
    """One part, or several that act as one.

    Attributes:
        kind: "alone"; "either" if any one of the parts is enough; or "together" if all are needed.
        parts: The players' names.
        indices: Their places among the players.
        effect: What the score gains from all of them against none, on average over the other parts.

    Example:
        >>> import interplay as ip
        >>> print(ip.Source("together", ("wiki", "news"), (0, 2), 9.5))
        only together: wiki, news
    """

    kind: SourceKind
    parts: tuple[str, ...]
    indices: Members
    effect: float

    def __str__(self) -> str:
        return _PREFIXES[self.kind] + ", ".join(self.parts)


class Citation(NamedTuple):
    """What a sentence, a span or a whole answer rests on.

    Attributes:
        text: Its words.
        span: Their (start, end) in the answer.
        verdict: "cited" if it has sources. "not from the context" if no part matters for it. "unclear" if the
            parts matter but the scores do not show which, or if a focus left some untested.
        sources: What makes it likelier, the strongest first.
        against: What makes it less likely, the strongest first.

    Example:
        >>> import interplay as ip
        >>> game = ip.answer(lambda messages: "Paris.", [ip.Part("weather", "It rains."), "The capital of France?"])
        >>> ip.explain(game).citation.verdict
        'not from the context'
    """

    text: str
    span: tuple[int, int]
    verdict: Verdict
    sources: tuple[Source, ...]
    against: tuple[Source, ...]


def cite(explanation: Fit) -> Citation:
    """Read the function that the rows describe, so that it makes no difference which rows describe it."""
    answer = explanation.facts.answer
    if answer is None:
        raise ValueError("Only the explanation of an ip.answer game has citations.")
    text = answer.text[answer.start : answer.end]
    least = _least_effect(explanation, text)
    contexts = _contexts(explanation)
    groups = _clear_groups(explanation, contexts, list(range(len(explanation.players))), least)
    groups = [group for group in groups if _matters_beside(explanation, contexts, group, groups[0], least)]
    while needed := _needed_beside(explanation, contexts, groups, least):
        groups = sorted(groups + needed, key=lambda group: -abs(group.effect))
    sources = tuple(group for group in groups if group.effect > 0)
    against = tuple(group for group in groups if group.effect < 0)
    verdict: Verdict = "cited"
    if not sources:
        # The parts outside a focus were never removed, so any of them may be the source.
        is_open = explanation.facts.context > 0 or is_unsaid(explanation) or _has_unexplained_effect(explanation, least)
        verdict = "unclear" if is_open else "not from the context"
    return Citation(text, (answer.start, answer.end), verdict, sources, against)


def is_unsaid(explanation: Fit) -> bool:
    """Whether the words are not in the model's reply to the whole prompt, so that replies cannot show their source."""
    return explanation.facts.score == WORD_OVERLAP_SCALE and explanation.prediction < _MIN_SHARE_SAID


def effect_of(explanation: Fit, source: Source) -> float:
    """The effect that the same parts have in another explanation of the same players."""
    return _source(explanation, _contexts(explanation), source.kind, list(source.indices)).effect


def _contexts(explanation: Fit) -> Masks:
    return np.random.default_rng(0).random((_N_CONTEXTS, len(explanation.players))) < 0.5


def _clear_groups(explanation: Fit, contexts: Masks, players: list[int], least: float) -> list[Source]:
    """The groups of some players whose effect is large enough and has evidence, the strongest first."""
    groups = [group for group in _groups(explanation, contexts, players) if abs(group.effect) >= least]
    return [group for group in groups if _has_evidence(explanation, group) and _is_checked(explanation, group)]


def _needed_beside(explanation: Fit, contexts: Masks, groups: list[Source], least: float) -> list[Source]:
    """Further sources, where those found are not enough. In a AND (b OR c OR d), the OR is clear only beside a."""
    sources = [group for group in groups if group.effect > 0]
    if not sources:
        return []
    with_sources = contexts.copy()
    with_sources[:, [player for source in sources for player in source.indices]] = True
    cited = {player for group in groups for player in group.indices}
    others = [player for player in range(len(explanation.players)) if player not in cited]
    least = max(least, _MIN_SHARE_OF_STRONGEST * sources[0].effect)
    if _source(explanation, with_sources, "together", others).effect < least:
        return []
    needed = [group for group in _clear_groups(explanation, with_sources, others, least) if group.effect > 0]
    on_average = [_source(explanation, contexts, group.kind, list(group.indices)) for group in needed]
    return [group for group in on_average if group.effect > 0]


def _has_evidence(explanation: Fit, group: Source) -> bool:
    """Whether one of its players is in a listed term, or has a total whose interval excludes 0."""
    players = list(group.indices)
    if np.isin(players, explanation.listed.members).any():
        return True
    if not explanation.shapley:  # A rerun has no totals.
        return False
    return bool((np.abs(explanation.shapley) > explanation.total_half_widths())[players].any())


def _is_checked(explanation: Fit, group: Source) -> bool:
    """Where any of many parts is enough, few masks lack them all, and a fit can take a bystander for one of them."""
    if explanation.fidelity is not None:
        return explanation.fidelity >= _MIN_FIDELITY
    # If the random masks all have one score, only removing single parts shows anything, and that hides an OR.
    return explanation.scores_vary or group.kind != "either"


def _has_unexplained_effect(explanation: Fit, least: float) -> bool:
    """Whether the parts together raise the score by as much as a source would, or move it in ways that no row says."""
    noise = explanation.score_noise or 0.0
    variance = np.var(explanation.scored.scores) if explanation.scored.scores else 0.0
    unexplained = variance * (1 - np.clip(explanation.fidelity or 0, 0, 1)) - (_NOISE_MARGIN * noise) ** 2
    rise = explanation.prediction - explanation.baseline - 2 * _NOISE_MARGIN * noise
    # A part that is there half of the time and adds e spreads the scores by e / 2.
    return bool(max(rise, 2 * np.sqrt(max(unexplained, 0))) >= least)


def _matters_beside(explanation: Fit, contexts: Masks, group: Source, strongest: Source, least: float) -> bool:
    if abs(group.effect) >= _MIN_SHARE_OF_STRONGEST * abs(strongest.effect):
        return True
    with_strongest = contexts.copy()
    with_strongest[:, strongest.indices] = True
    effect = _source(explanation, with_strongest, group.kind, list(group.indices)).effect
    return bool(effect * np.sign(group.effect) >= least)


def _least_effect(explanation: Fit, text: str) -> float:
    if explanation.facts.score.startswith("log-"):
        n_bytes = len(text.encode(errors="replace"))
        return _MIN_NATS * math.sqrt(max(n_bytes / _SHORT_SPAN_BYTES, 1))
    seen = [explanation.prediction, explanation.baseline, *explanation.scored.scores]
    lowest = 0.0 if explanation.facts.score == "probability" else min(seen)
    return _MIN_SHARE_OF_RANGE * (max(seen) - lowest) or np.inf


def _groups(explanation: Fit, contexts: Masks, players: list[int]) -> list[Source]:
    """The players with the largest effects, joined where they depend on each other, the strongest first."""
    from scipy.sparse.csgraph import connected_components

    sizes = np.array([abs(_source(explanation, contexts, "alone", [player]).effect) for player in players])
    candidates = np.take(players, np.argsort(-sizes, kind="stable")[:_MAX_CANDIDATES])
    kinds = np.full((len(candidates), len(candidates)), "alone", object)
    for first, second in zip(*np.triu_indices(len(candidates), 1), strict=True):
        kinds[first, second] = _kind_of_pair(
            explanation, contexts, [candidates[first], candidates[second]], sizes.max()
        )

    groups = []
    is_grouped = np.zeros(len(candidates), bool)
    linked: tuple[SourceKind, ...] = ("either", "together")
    for kind in linked:
        _, labels = connected_components(kinds == kind, directed=False)
        for label in np.flatnonzero(np.bincount(labels) > 1):
            groups.append(_source(explanation, contexts, kind, candidates[labels == label].tolist()))
            is_grouped |= labels == label
    groups += [_source(explanation, contexts, "alone", [player]) for player in candidates[~is_grouped].tolist()]
    return sorted(groups, key=lambda group: -abs(group.effect))


def _kind_of_pair(explanation: Fit, contexts: Masks, pair: list[int], largest_effect: float) -> SourceKind:
    neither, first, second, both = (_scores(explanation, contexts, pair, kept) for kept in np.ndindex(2, 2))
    # Each effect has one value for each context, and is positive in the direction of the pair's mean effect.
    sign = np.sign((both - neither).mean())
    joint = sign * (both - neither)
    without_other = sign * (np.array([first, second]) - neither)
    beside_other = sign * (both - np.array([second, first]))

    mean_without, mean_beside = without_other.mean(1), beside_other.mean(1)
    least = _MIN_SHARE_OF_STRONGEST * max(joint.mean(), largest_effect)
    is_each_enough = mean_without.min() > max(least, _MIN_SHARE_ALONE * joint.mean())
    if is_each_enough and (mean_beside <= (1 - _MIN_DEPENDENCE) * mean_without).any():
        return "either" if _holds_throughout(without_other, joint) else "alone"
    if mean_beside.min() > least and (mean_without <= (1 - _MIN_DEPENDENCE) * mean_beside).all():
        return "together" if _holds_throughout(beside_other, joint) else "alone"
    return "alone"


def _holds_throughout(effects: Floats, joint: Floats) -> bool:
    """Whether both parts bring their share in nearly all contexts where the pair matters.

    In a OR (b AND c), b brings half on average, but nothing without c. So it does not stand in for a.
    """
    needed = _MIN_SHARE_ALONE * joint.clip(0)
    shortfalls = needed - effects.clip(0, needed)
    return bool(shortfalls.mean(1).max() <= _MAX_SHORTFALL * needed.mean())


def _source(explanation: Fit, contexts: Masks, kind: SourceKind, players: list[int]) -> Source:
    players = sorted(players)
    effects = _scores(explanation, contexts, players, True) - _scores(explanation, contexts, players, False)
    return Source(kind, tuple(explanation.players[player] for player in players), tuple(players), float(effects.mean()))


def _scores(explanation: Fit, contexts: Masks, players: list[int], kept: bool | tuple[int, ...]) -> Floats:
    masks = contexts.copy()
    masks[:, players] = kept
    return explanation.predict(masks)
