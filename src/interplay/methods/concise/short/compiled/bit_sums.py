"""Sums over the masks that switch a term on, from one bit for each mask.

A row of bits is an array of 64-bit words. Bit b of word w belongs to mask 64·w + b.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from interplay._utils.numba import kernel
from interplay.core.subsets import Floats, Integers, Masks
from interplay.methods.concise.terms import Term

_WORD_BITS = 64
_WORD = ir.IntType(_WORD_BITS)
# A term is multiplied with this many others at once, as one SIMD vector.
_BLOCK_TERMS = 16
# Weights that differ by less than this share are the same but for rounding.
_SAME_WEIGHT = 1e-13


class PackedMasks:
    """Weighted masks, as a row of bits for each player.

    Args:
        masks: Shape (masks, players).
        weights: One for each mask. Products are quickest where many masks weigh the same.
    """

    def __init__(self, masks: Masks, weights: Floats) -> None:
        self._n_masks = len(masks)
        self._weights = weights
        self._kept_and_removed = _packed(masks, np.arange(len(masks)))
        self._n_words = self._kept_and_removed.shape[2]

        # In a second order, all masks of a word weigh the same, so that it is enough to count them.
        order = np.argsort(weights, kind="stable")
        ascending = weights[order]
        starts = np.flatnonzero(np.diff(ascending, prepend=-1) > _SAME_WEIGHT * ascending)
        counts = np.diff(starts, append=len(masks))
        n_words = -(-counts // _WORD_BITS)
        first_places = _WORD_BITS * (n_words.cumsum() - n_words)
        places = np.empty(len(masks), np.int64)
        places[order] = np.arange(len(masks)) + (first_places - starts).repeat(counts)
        self._by_weight = _packed(masks, places)
        self._word_weights = ascending[starts].repeat(n_words)

    def indicators(self, terms: Sequence[Term]) -> Masks:
        """Shape (terms, masks): where each term is on."""
        as_bytes = _bits(self._kept_and_removed, _listed(terms), len(terms)).view(np.uint8)
        return np.unpackbits(as_bytes, axis=1, count=self._n_masks, bitorder="little").view(np.bool_)

    def gram(self, terms: Sequence[Term], rows: Floats) -> Floats:
        """The weighted products among the terms' indicators, followed by some `rows` of a number for each mask.

        A term without members is always on.
        """
        n_terms = len(terms)
        listed = _listed(terms)
        n_blocks = -(-n_terms // _BLOCK_TERMS)
        bits = _bits(self._by_weight, listed, n_blocks * _BLOCK_TERMS)
        blocks = np.ascontiguousarray(bits.reshape(n_blocks, _BLOCK_TERMS, bits.shape[1]).swapaxes(1, 2))
        gram = np.empty((n_terms + len(rows),) * 2)
        _fill_overlaps(bits[:n_terms], blocks, self._word_weights, gram)

        weighted = self.weighted(rows)
        _fill_sums(_bits(self._kept_and_removed, listed, n_terms), weighted, gram)
        gram[n_terms:, n_terms:] = weighted[:, : self._n_masks] @ rows.T
        return gram

    def weighted(self, values: Floats, dtype: type = np.float64) -> np.ndarray:
        """Values with masks along the last axis, times their weights, and padded to whole words."""
        padded = np.empty((*values.shape[:-1], self._n_words * _WORD_BITS), dtype)
        padded[..., self._n_masks :] = 0
        np.multiply(values, self._weights, out=padded[..., : self._n_masks], casting="same_kind")
        return padded

    def child_sums(self, parents: Sequence[Term], weighted: np.ndarray) -> Floats:
        """Shape (parents, players): the sum over the masks where that AND child is on, or that OR child is off.

        It is NaN for a player that the parent has already.
        """
        sums = np.empty((len(parents), self._kept_and_removed.shape[1]))
        listed = _listed(parents)
        bits = _bits(self._kept_and_removed, listed, len(parents))
        _fill_child_sums(self._kept_and_removed, listed, bits, weighted, sums)
        return sums


def _packed(masks: Masks, places: Integers) -> np.ndarray:
    """Shape (2, players, words): who is kept, and who is removed. A place that no mask takes is set in neither."""
    n_words = int(places.max()) // _WORD_BITS + 1
    kept = np.zeros((n_words, masks.shape[1]), np.uint64)
    taken = np.zeros(n_words, np.uint64)
    _pack(np.ascontiguousarray(masks).view(np.uint8), places, kept, taken)
    return np.ascontiguousarray([kept.T, kept.T ^ taken])


def _bits(kept_and_removed: np.ndarray, listed: Integers, n_rows: int) -> np.ndarray:
    """A row for each listed term, followed by empty ones."""
    bits = np.zeros((n_rows, kept_and_removed.shape[2]), np.uint64)
    _switch_on(kept_and_removed, listed, bits)
    return bits


def _listed(terms: Sequence[Term]) -> Integers:
    """For each term in turn: 1 for OR or 0 for AND, the number of its members, and those."""
    numbers: list[int] = []
    for is_or, members in terms:
        numbers += (is_or, len(members), *members)
    return np.fromiter(numbers, np.int64, len(numbers))


def _arrays(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> list[Any]:
    """An intrinsic's arguments, with their `data` and `nitems`."""
    pairs = zip(signature.args, arguments, strict=True)
    return [context.make_array(kind)(context, builder, argument) for kind, argument in pairs]


def _load(builder: ir.IRBuilder, array: Any, index: ir.Value, kind: ir.Type) -> ir.Value:
    """Read an array as a sequence of values of that kind."""
    return builder.load(builder.gep(builder.bitcast(array.data, kind.as_pointer()), [index]), align=1)


def _repeated(builder: ir.IRBuilder, value: ir.Value) -> ir.Value:
    one = builder.insert_element(ir.Constant(ir.VectorType(value.type, 1), None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(one, one, ir.Constant(ir.VectorType(ir.IntType(32), _BLOCK_TERMS), None))


@intrinsic
def _overlaps(_context: Any, bits: Any, block: Any, word_weights: Any) -> Any:
    """The weight of the masks that a row shares with each column of a block, of shape (words, terms), as a tuple."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        bits, block, word_weights = _arrays(context, builder, signature, arguments)
        words = ir.VectorType(_WORD, _BLOCK_TERMS)
        floats = ir.VectorType(ir.DoubleType(), _BLOCK_TERMS)
        name = f"llvm.ctpop.v{_BLOCK_TERMS}i{_WORD_BITS}"
        count_bits = cgutils.get_or_insert_function(builder.module, ir.FunctionType(words, [words]), name)
        totals = cgutils.alloca_once_value(builder, ir.Constant(floats, None))
        with cgutils.for_range(builder, bits.nitems) as loop:
            own = _repeated(builder, _load(builder, bits, loop.index, _WORD))
            counts = builder.call(count_bits, [builder.and_(own, _load(builder, block, loop.index, words))])
            weight = _repeated(builder, _load(builder, word_weights, loop.index, floats.element))
            shared = builder.fmul(weight, builder.sitofp(counts, floats))
            builder.store(builder.fadd(builder.load(totals), shared), totals)
        lanes = builder.load(totals)
        values = [builder.extract_element(lanes, ir.IntType(32)(lane)) for lane in range(_BLOCK_TERMS)]
        return context.make_tuple(builder, signature.return_type, values)

    return types.UniTuple(types.float64, _BLOCK_TERMS)(bits, block, word_weights), generate


@intrinsic
def _sum_where_both(_context: Any, first: Any, second: Any, values: Any) -> Any:
    """The sum of the values whose bit is set in two rows. Each word selects from one vector of values."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        first, second, values = _arrays(context, builder, signature, arguments)
        vector = ir.VectorType(context.get_value_type(signature.return_type), _WORD_BITS)
        totals = cgutils.alloca_once_value(builder, ir.Constant(vector, None))
        with cgutils.for_range(builder, first.nitems) as loop:
            both = builder.and_(*(_load(builder, row, loop.index, _WORD) for row in (first, second)))
            is_set = builder.bitcast(both, ir.VectorType(ir.IntType(1), _WORD_BITS))
            before = builder.load(totals)
            after = builder.fadd(before, _load(builder, values, loop.index, vector))
            builder.store(builder.select(is_set, after, before), totals)

        lanes = builder.load(totals)
        while half := lanes.type.count // 2:
            indices = ir.VectorType(ir.IntType(32), half)
            halves = (ir.Constant(indices, list(range(start, start + half))) for start in (0, half))
            lanes = builder.fadd(*(builder.shuffle_vector(lanes, lanes, chosen) for chosen in halves))
        return builder.extract_element(lanes, ir.Constant(ir.IntType(32), 0))

    return values.dtype(first, second, values), generate


@kernel
def _pack(masks: np.ndarray, places: Integers, kept: np.ndarray, taken: np.ndarray) -> None:
    for mask in range(len(masks)):
        word = places[mask] // _WORD_BITS
        bit = np.uint64(places[mask] % _WORD_BITS)
        taken[word] |= np.uint64(1) << bit
        for player in range(masks.shape[1]):
            kept[word, player] |= np.uint64(masks[mask, player] != 0) << bit


@kernel
def _switch_on(kept_and_removed: np.ndarray, listed: Integers, bits: np.ndarray) -> None:
    """An AND term is "all kept", and an OR term is "not all removed"."""
    start = 0
    term = 0
    while start < len(listed):
        is_or = listed[start]
        stop = start + 2 + listed[start + 1]
        row = bits[term]
        kept = kept_and_removed[0, 0]
        removed = kept_and_removed[1, 0]
        for word in range(len(row)):
            row[word] = kept[word] | removed[word]
        for place in range(start + 2, stop):
            member = kept_and_removed[is_or, listed[place]]
            for word in range(len(row)):
                row[word] &= member[word]
        if is_or:
            for word in range(len(row)):
                row[word] ^= kept[word] | removed[word]
        start = stop
        term += 1


@kernel
def _fill_overlaps(bits: np.ndarray, blocks: np.ndarray, word_weights: Floats, gram: Floats) -> None:
    for block in range(len(blocks)):
        first = block * _BLOCK_TERMS
        for row in range(first, len(bits)):
            overlaps = _overlaps(bits[row], blocks[block], word_weights)
            for lane in range(min(_BLOCK_TERMS, len(bits) - first)):
                gram[row, first + lane] = overlaps[lane]
                gram[first + lane, row] = overlaps[lane]


@kernel
def _fill_sums(bits: np.ndarray, weighted: Floats, gram: Floats) -> None:
    for row in range(len(weighted)):
        for term in range(len(bits)):
            total = _sum_where_both(bits[term], bits[term], weighted[row])
            gram[len(bits) + row, term] = total
            gram[term, len(bits) + row] = total


@kernel
def _fill_child_sums(
    kept_and_removed: np.ndarray, listed: Integers, bits: np.ndarray, weighted: np.ndarray, sums: Floats
) -> None:
    start = 0
    for parent in range(len(sums)):
        is_or = listed[start]
        stop = start + 2 + listed[start + 1]
        if is_or:
            for word in range(bits.shape[1]):
                bits[parent, word] = ~bits[parent, word]
        for player in range(sums.shape[1]):
            sums[parent, player] = _sum_where_both(bits[parent], kept_and_removed[is_or, player], weighted)
        for place in range(start + 2, stop):
            sums[parent, listed[place]] = np.nan
        start = stop
