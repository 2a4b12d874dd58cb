"""Large players made of a game's own: the sentences of its words, or areas of its regions."""

import io
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, pairwise

import numpy as np

from interplay.core.facts import Facts, Span
from interplay.core.subsets import Floats, Integers, Members

# A sentence of more words than this is cut into passages.
_MAX_SENTENCE_WORDS = 30
# Short sentences are joined until there are at most this many groups, with at least this many words on average.
_MAX_GROUPS = 128
_MIN_MEAN_SIZE = 3
# With k of the g areas split, n regions leave g + k·n/g players, which is least at g = √(k·n). This is the usual k.
_USUAL_SPLITS = 3
_MAX_NAME_CHARACTERS = 24


@dataclass(frozen=True)
class Coarsening:
    """A partition of a game's players into groups of neighbours.

    Attributes:
        groups: Each group's players, in order.
        names: A short name for each group.
        small: What one of the game's players is, such as "word".
        large: What a group is, such as "sentence".
    """

    groups: tuple[Members, ...]
    names: tuple[str, ...]
    small: str
    large: str


def coarsen(facts: Facts, n_players: int) -> Coarsening:
    """Group the players by where the facts say that they are."""
    if facts.texts and len(facts.spans) == n_players:
        return _sentences(facts.texts, facts.spans)
    if facts.segments:
        return _areas(facts.segments, n_players)
    raise ValueError(
        "zoom splits the sentences of a text or the areas of a picture, and this game has neither. "
        "To explain fewer players, keep the most relevant with focus=12, or group a table's columns with groups={...}."
    )


# Texts


@lru_cache(maxsize=8)
def _sentences(texts: tuple[str, ...], spans: tuple[Span, ...]) -> Coarsening:
    from interplay._utils.segmentation import sentence_ranges, word_ranges

    ranges = [sentence_ranges(text) for text in texts]
    starts = [[start for start, _ in of_text] for of_text in ranges]
    sentence_of = [(span.text, np.searchsorted(starts[span.text], span.start, "right")) for span in spans]
    sentences = [tuple(members) for _, members in groupby(range(len(spans)), sentence_of.__getitem__)]
    are_words = all(len(word_ranges(texts[span.text][span.start : span.end])) <= 1 for span in spans)
    if not are_words and all((span.start, span.end) in ranges[span.text] for span in spans):
        raise ValueError(
            "zoom splits sentences into their words, but the players are whole sentences. Leave out players=."
        )

    gaps = [texts[a.text][a.end : b.start] for a, b in pairwise(spans)]
    groups = _joined([passage for sentence in sentences for passage in _passages(sentence, gaps)], spans)
    names = []
    for members in groups:
        first, last = spans[members[0]], spans[members[-1]]
        names.append(_quoted(texts[first.text][first.start : last.end]))
    # A word that shares a token with its neighbour is one player with it, which does not change what most are.
    n_phrases = sum(len(texts[span.text][span.start : span.end].split()) > 1 for span in spans)
    small = "part" if 2 * n_phrases > len(spans) else "word"
    return Coarsening(tuple(groups), tuple(names), small, "sentence" if groups == sentences else "passage")


def _passages(members: Members, gaps: list[str]) -> Iterator[Members]:
    """Halve a long sentence until it is short: at the punctuation nearest to its middle, or else at the middle."""
    count = len(members)
    if count <= _MAX_SENTENCE_WORDS:
        yield members
        return

    def awkwardness(cut: int) -> tuple[bool, int]:
        has_mark = bool(gaps[members[cut - 1]].strip())
        return not has_mark, abs(2 * cut - count)

    cut = min(range(count // 4, count - count // 4 + 1), key=awkwardness)
    yield from _passages(members[:cut], gaps)
    yield from _passages(members[cut:], gaps)


def _joined(groups: list[Members], spans: tuple[Span, ...]) -> list[Members]:
    """Join the shortest neighbours, such as the lines of a list, while the groups are too many to save anything."""
    sizes = np.array([len(members) for members in groups])
    texts = np.array([spans[members[0]].text for members in groups])
    max_groups = max(min(_MAX_GROUPS, len(spans) // _MIN_MEAN_SIZE), len(set(texts)))
    while len(sizes) > max_groups:
        first = np.where(texts[:-1] == texts[1:], sizes[:-1] + sizes[1:], math.inf).argmin()
        sizes[first] += sizes[first + 1]
        sizes = np.delete(sizes, first + 1)
        texts = np.delete(texts, first + 1)
    return [tuple(range(start, end)) for start, end in pairwise([0, *sizes.cumsum().tolist()])]


def _quoted(passage: str) -> str:
    """A passage's first words, in quotation marks."""
    line = " ".join(passage.split())
    if len(line) > _MAX_NAME_CHARACTERS:
        beginning = line[:_MAX_NAME_CHARACTERS]
        line = (beginning.rpartition(" ")[0] or beginning).rstrip(",;:") + "…"
    return f"“{line}”"


# Pictures


@lru_cache(maxsize=8)
def _areas(segments: bytes, n_regions: int) -> Coarsening:
    """Ward's clustering of the regions' centres, in which only areas that touch may merge."""
    from PIL import Image
    from sklearn.cluster import AgglomerativeClustering

    n_areas = min(round(math.sqrt(_USUAL_SPLITS * n_regions)), n_regions // _MIN_MEAN_SIZE)
    area_of = np.zeros(n_regions, int)
    if n_areas > 1:
        labels = np.asarray(Image.open(io.BytesIO(segments), formats=["PNG"]), np.int64) - 1
        centres = _centres(labels, n_regions)
        area_of = AgglomerativeClustering(n_areas, connectivity=_neighbours(labels, centres)).fit_predict(centres)
    groups = sorted(tuple(np.flatnonzero(area_of == area).tolist()) for area in np.unique(area_of))
    return Coarsening(tuple(groups), tuple(f"area {index}" for index in range(len(groups))), "region", "area")


def _centres(labels: Integers, n_regions: int) -> Floats:
    """The labels are a thumbnail. A region that is too small to show there lies with the next one that does."""
    bins = labels.ravel() + 1
    sizes = np.bincount(bins, minlength=n_regions + 1)[1:]
    sums = np.stack([np.bincount(bins, axis.ravel(), n_regions + 1)[1:] for axis in np.indices(labels.shape)], axis=1)
    visible = np.flatnonzero(sizes)
    if not len(visible):
        return np.column_stack([np.zeros(n_regions), np.arange(n_regions)])
    shown = visible[np.searchsorted(visible, np.arange(n_regions)).clip(max=len(visible) - 1)]
    return np.asarray(sums[shown] / sizes[shown, None])


def _neighbours(labels: Integers, centres: Floats) -> object:
    """The sparse matrix of regions that touch. Islands in the context are linked to what is nearest."""
    from scipy.sparse import csgraph, csr_array
    from scipy.spatial.distance import cdist

    touches = np.zeros((len(centres) + 1,) * 2, bool)  # The last row and column take the context.
    touches[labels[:-1], labels[1:]] = True
    touches[labels[:, :-1], labels[:, 1:]] = True
    neighbours = csr_array((touches | touches.T)[:-1, :-1])
    n_islands, island_of = csgraph.connected_components(neighbours)
    if n_islands == 1:
        return neighbours
    bridges = (1 + cdist(centres, centres)) * (island_of[:, None] != island_of)
    return neighbours + csgraph.minimum_spanning_tree(bridges).astype(bool)
