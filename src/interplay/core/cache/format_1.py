"""Taking over the outputs that format 1 kept for a game.

Format 1 knew a game by its players, its facts and its outputs for three masks, so another model could pass for it.
A game therefore takes its outputs over only after a spot check, and from then on they belong to its content alone.
The facts hold display text. The files in `tests/saved/format_1` fail if a rewording would orphan their keys.
"""

import re
from dataclasses import replace
from itertools import chain, combinations, islice
from typing import NamedTuple

import msgspec
import numpy as np

from interplay.core.cache.disk import Format1Keys
from interplay.core.cache.file import CacheFile, child_namespace, from_bytes, make_key, outputs_agree
from interplay.core.evaluator import Evaluator, every_pair
from interplay.core.facts import LEAVES_ROUTE, Facts
from interplay.core.readout import SCALES, Readout, with_both_classes
from interplay.core.readout_choice import MAX_FLOOR, choose_readout
from interplay.core.subsets import Floats, Masks

# Keys are digests, so stored masks can only be found by trying those that methods score: near either end.
_MAX_TRIED = 12_000
_MAX_TRIED_VALUES = 1 << 23
_MAX_REMOVED = 3
# The spot check runs one in this many of the stored rows that were found, up to a limit.
_FOUND_PER_CHECK = 8
_MAX_CHECKED = 16
# The facts that format 1 had. They are part of its keys, and later ones must not be.
_FORMAT_1_FACTS = (
    *("score", "target", "masking", "noise", "salience", "floor", "values", "texts", "spans", "picture", "segments"),
    *("places", "context", "imputer_errors", "rounding", "route"),
)


class Format1Identity(NamedTuple):
    """What format 1 knew a game by, besides its players and its facts."""

    summary: object  # The user's key, or the prediction to six digits. For a table, also the row and the means.
    probes: Floats | None  # The outputs for three masks; None with a key.
    is_bare: bool


def readout_of_the_day(readout: Readout) -> Readout:
    """A readout under the defaults of format 1: the predicted class in log-odds, and one floor for all classes."""
    request = readout.request
    if request is None:
        return readout
    old = choose_readout(**request._asdict(), is_table=False)
    scale = request.output or SCALES[old.returns][0]
    floors: tuple[float, ...] = ()
    if old.returns in ("probabilities", "votes") and scale == "log-odds":
        examples = with_both_classes(request.examples, old.returns)
        smallest = float(examples[examples > 0].min(initial=1))
        floors = (min(request.floor, MAX_FLOOR, smallest / 2),) * examples.shape[1]
    return replace(old, scale=scale, floors=floors)


def adopt(
    file: CacheFile,
    owner: bytes,
    evaluator: Evaluator,
    players: tuple[str, ...],
    facts: Facts,
    identity: Format1Identity,
) -> Format1Keys | None:
    """The keys of format 1 that answer for the game whose namespace is `owner`, if there are any."""
    # An adapter that now builds other model inputs for some masks says so, as a spot check may miss them.
    if not getattr(evaluator.adapter, "has_format_1_inputs", True):
        return None
    if facts.route == LEAVES_ROUTE:  # Format 1 called the leaves exact on a part of the background too.
        facts = msgspec.structs.replace(facts, route=f"exact, {LEAVES_ROUTE}")
    if facts.typed_values:  # Format 1 wrote a date with its time, even at midnight.
        pairs = zip(facts.values, facts.typed_values, strict=True)
        texts = (f"{text} 00:00:00" if typed == f"{text}T00:00:00" else text for text, typed in pairs)
        facts = msgspec.structs.replace(facts, values=tuple(texts))
    facts = Facts(**{name: getattr(facts, name) for name in _FORMAT_1_FACTS})
    if facts.picture:  # Format 1 gave a region's position in words alone, without the figures in brackets.
        facts = msgspec.structs.replace(facts, values=tuple(re.sub(r" \(x .*?\)", "", text) for text in facts.values))
    namespace = make_key(msgspec.json.encode((players, facts, identity.summary)))
    if identity.probes is not None:
        namespace = _namespace_with_probes(file, namespace, identity.probes)
    keys = Format1Keys(namespace, identity.is_bare)
    is_vouched_for = identity.probes is None
    if file.format_1_owner(namespace) is None and (
        is_vouched_for or _passes_spot_check(file, keys, evaluator, len(players))
    ):
        file.claim_format_1(namespace, owner)
    return keys if file.format_1_owner(namespace) == owner else None


def holds_outputs(file: CacheFile, keys: Format1Keys | None, evaluator: Evaluator, n_players: int) -> bool:
    """Whether anything is stored under these keys. Every method scored the empty mask, or some near the full one."""
    if keys is None:
        return False
    masks = np.vstack([_likely_masks(n_players, n_players), np.ones(n_players, bool)])
    rows = evaluator.rows(masks, *every_pair(len(masks), 1))
    return bool(file.get([*keys.of(rows.batch(slice(None))), make_key(keys.namespace + b"fingerprint")]))


def _namespace_with_probes(file: CacheFile, namespace: bytes, probes: Floats) -> bytes:
    """Games that were alike but for their probes formed a chain of namespaces. The earliest files have no probes."""
    while True:
        stored = file.get_vector(make_key(namespace + b"fingerprint"))
        if stored is None or outputs_agree(stored, probes):
            return namespace
        namespace = child_namespace(namespace, "next")


def _passes_spot_check(file: CacheFile, keys: Format1Keys, evaluator: Evaluator, n_players: int) -> bool:
    """Whether the model still gives what is stored for each sample alone, and for a few other masks."""
    n_samples, sample_width = evaluator.samples.shape
    masks = _likely_masks(n_players, min(_MAX_TRIED, _MAX_TRIED_VALUES // max(n_players, sample_width)))
    others = np.arange(1, len(masks))
    empty_rows = evaluator.rows(masks, *every_pair(1, n_samples))
    other_rows = evaluator.rows(masks, others, others % n_samples)
    for rows in empty_rows, other_rows:
        row_keys = keys.of(rows.batch(slice(None)))
        stored = file.get(row_keys)
        found = np.flatnonzero([key in stored for key in row_keys])
        if rows is other_rows:
            found = np.random.default_rng(0).permutation(found)[: min(len(found) // _FOUND_PER_CHECK, _MAX_CHECKED)]
        if len(found):
            expected = from_bytes([stored[row_keys[index]] for index in found])
            if not outputs_agree(expected, evaluator.run_uncached(rows.take(found))):
                return False
    return True


def _likely_masks(n_players: int, limit: int) -> Masks:
    """The empty mask, and then those with one to three players removed."""
    removals = chain.from_iterable(combinations(range(n_players), size) for size in range(1, _MAX_REMOVED + 1))
    chosen = [tuple(range(n_players)), *islice(removals, limit)]
    masks = np.ones((len(chosen), n_players), bool)
    for mask, removed in zip(masks, chosen, strict=True):
        mask[list(removed)] = False
    return masks
