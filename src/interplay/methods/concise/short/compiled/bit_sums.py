"""Sums over the masks that switch a term on, from one bit for each mask.

A row of bits is an array of 64-bit words. Bit b of word w belongs to mask 64·w + b.
"""

from collections.abc import Sequence

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from interplay._utils.numba import aligned_zeros, kernel
from interplay.core.subsets import Floats, Integers, Masks
from interplay.methods.concise.terms import Term

_WORD_BITS = 64
# Weights that differ by less than this share are the same but for rounding.
_SAME_WEIGHT = 1e-13


class PackedMasks:
    """Weighted masks, as a row of bits for each player.

    Args:
        masks: Shape (masks, players).
        weights: One for each mask. Products are quickest where neighbouring masks weigh the same.
    """

    def __init__(self, masks: Masks, weights: Floats) -> None:
        self._n_masks, n_players = masks.shape
        self._n_words = -(-self._n_masks // _WORD_BITS)
        by_word = np.zeros((self._n_words, n_players), np.uint64)
        _pack(np.ascontiguousarray(masks).view(np.uint8), by_word)
        self._kept_and_removed = np.ascontiguousarray([by_word.T, ~by_word.T])
        self._all_words = np.arange(self._n_words)

        self._weights = aligned_zeros((self._n_words * _WORD_BITS,), np.float64)
        self._weights[: self._n_masks] = weights
        in_words = self._weights.reshape(self._n_words, _WORD_BITS)
        is_even = np.ptp(in_words, axis=1) <= _SAME_WEIGHT * in_words[:, 0]
        self._word_weights = np.where(is_even, in_words[:, 0], 0)
        self._uneven_words = np.flatnonzero(~is_even)

    def bits(self, terms: Sequence[Term]) -> np.ndarray:
        """Shape (terms, words): the masks that switch each term on. A term without members is always on."""
        bits = np.empty((len(terms), self._n_words), np.uint64)
        _switch_on(self._kept_and_removed, _listed(terms), bits)
        return bits

    def unpacked(self, bits: np.ndarray) -> Masks:
        """Shape (rows of bits, masks)."""
        return np.unpackbits(bits.view(np.uint8), axis=1, count=self._n_masks, bitorder="little").view(np.bool_)

    def gram(self, bits: np.ndarray) -> Floats:
        """For each two rows, the weight of the masks that are in both."""
        gram = np.empty((len(bits), len(bits)))
        _gram(bits, self._word_weights, self._uneven_words, self._weights, gram)
        return gram

    def weighted(self, values: Floats, dtype: type = np.float64) -> np.ndarray:
        """Values with masks along the last axis, times their weights, and padded to whole words."""
        padded = aligned_zeros((*values.shape[:-1], len(self._weights)), dtype)
        np.multiply(values, self._weights[: self._n_masks], out=padded[..., : self._n_masks], casting="same_kind")
        return padded

    def sums(self, bits: np.ndarray, weighted: np.ndarray) -> Floats:
        """Shape (rows of `weighted`, rows of bits): the sum of each over the masks of each."""
        sums = np.empty((len(weighted), len(bits)))
        _sums(bits, self._all_words, weighted, sums)
        return sums

    def child_sums(self, parents: Sequence[Term], weighted: np.ndarray) -> Floats:
        """Shape (parents, players): the sum over the masks where that AND child is on, or that OR child is off.

        It is NaN for a player that the parent has already.
        """
        sums = np.empty((len(parents), self._kept_and_removed.shape[1]))
        scratch = np.empty(self._n_words, np.uint64)
        _child_sums(self._kept_and_removed, _listed(parents), self._all_words, weighted, scratch, sums)
        return sums


def _listed(terms: Sequence[Term]) -> Integers:
    """For each term in turn: 1 for OR or 0 for AND, the number of its members, and those."""
    numbers: list[int] = []
    for is_or, members in terms:
        numbers += (is_or, len(members), *members)
    return np.fromiter(numbers, np.int64, len(numbers))


@intrinsic
def _count_bits(_context, word):  # type: ignore[no-untyped-def]
    def generate(_context, builder, _signature, arguments):  # type: ignore[no-untyped-def]
        return builder.ctpop(arguments[0])

    return types.uint64(word), generate


@intrinsic
def _add_in_any_order(_context, total, term):  # type: ignore[no-untyped-def]
    """An addition that the compiler may reorder, so that a loop of them becomes SIMD."""

    def generate(_context, builder, _signature, arguments):  # type: ignore[no-untyped-def]
        return builder.fadd(*arguments, flags=("reassoc",))

    return types.float64(total, term), generate


@intrinsic
def _sum_where_both(_context, first, second, words, values):  # type: ignore[no-untyped-def]
    """The sum of the values whose bit is set in two rows, within some words. Each word selects from one vector."""

    def generate(context, builder, signature, arguments):  # type: ignore[no-untyped-def]
        first, second, words, values = (
            context.make_array(kind)(context, builder, argument)
            for kind, argument in zip(signature.args, arguments, strict=True)
        )
        vector = ir.VectorType(context.get_value_type(signature.return_type), _WORD_BITS)
        vectors = builder.bitcast(values.data, vector.as_pointer())
        totals = cgutils.alloca_once_value(builder, ir.Constant(vector, None))
        with cgutils.for_range(builder, words.nitems) as loop:
            word = builder.load(builder.gep(words.data, [loop.index]))
            both = builder.and_(*(builder.load(builder.gep(row.data, [word])) for row in (first, second)))
            is_set = builder.bitcast(both, ir.VectorType(ir.IntType(1), _WORD_BITS))
            before = builder.load(totals)
            after = builder.fadd(before, builder.load(builder.gep(vectors, [word]), align=1))
            builder.store(builder.select(is_set, after, before), totals)

        lanes = builder.load(totals)
        while half := lanes.type.count // 2:
            indices = ir.VectorType(ir.IntType(32), half)
            halves = (ir.Constant(indices, list(range(start, start + half))) for start in (0, half))
            lanes = builder.fadd(*(builder.shuffle_vector(lanes, lanes, chosen) for chosen in halves))
        return builder.extract_element(lanes, ir.Constant(ir.IntType(32), 0))

    return values.dtype(first, second, words, values), generate


@kernel
def _pack(masks: np.ndarray, by_word: np.ndarray) -> None:
    for mask in range(len(masks)):
        word = mask // _WORD_BITS
        bit = np.uint64(mask % _WORD_BITS)
        for player in range(masks.shape[1]):
            by_word[word, player] |= np.uint64(masks[mask, player] != 0) << bit


@kernel
def _all_of(rows: np.ndarray, members: Integers, bits: np.ndarray) -> None:
    for word in range(len(bits)):
        bits[word] = ~np.uint64(0)
    for member in members:
        for word in range(len(bits)):
            bits[word] &= rows[member, word]


@kernel
def _switch_on(kept_and_removed: np.ndarray, listed: Integers, bits: np.ndarray) -> None:
    """An AND term is "all kept", and an OR term is "not all removed"."""
    start = 0
    for term in range(len(bits)):
        is_or = listed[start]
        stop = start + 2 + listed[start + 1]
        _all_of(kept_and_removed[is_or], listed[start + 2 : stop], bits[term])
        if is_or:
            for word in range(bits.shape[1]):
                bits[term, word] = ~bits[term, word]
        start = stop


@kernel
def _gram(bits: np.ndarray, word_weights: Floats, uneven_words: Integers, weights: Floats, gram: Floats) -> None:
    """Where a word's masks weigh the same, it is enough to count them."""
    for row in range(len(bits)):
        for column in range(row + 1):
            total = _sum_where_both(bits[row], bits[column], uneven_words, weights)
            for word in range(len(word_weights)):
                n_in_both = _count_bits(bits[row, word] & bits[column, word])
                total = _add_in_any_order(total, word_weights[word] * n_in_both)
            gram[row, column] = total
            gram[column, row] = total


@kernel
def _sums(bits: np.ndarray, words: Integers, weighted: np.ndarray, sums: Floats) -> None:
    for row in range(len(weighted)):
        for term in range(len(bits)):
            sums[row, term] = _sum_where_both(bits[term], bits[term], words, weighted[row])


@kernel
def _child_sums(
    kept_and_removed: np.ndarray, listed: Integers, words: Integers, weighted: np.ndarray, bits: np.ndarray, sums: Floats
) -> None:
    start = 0
    for parent in range(len(sums)):
        rows = kept_and_removed[listed[start]]
        stop = start + 2 + listed[start + 1]
        members = listed[start + 2 : stop]
        _all_of(rows, members, bits)
        for player in range(len(rows)):
            sums[parent, player] = _sum_where_both(bits, rows[player], words, weighted)
        for member in members:
            sums[parent, member] = np.nan
        start = stop
