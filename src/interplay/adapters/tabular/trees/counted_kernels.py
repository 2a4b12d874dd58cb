"""The compiled loops of `counted`, and the arrays that they work on."""

from typing import NamedTuple, cast

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from numpy.typing import NDArray

from interplay._utils.numba import kernel, prefetch
from interplay.adapters.tabular.trees.nodes import Indices, Nodes
from interplay.adapters.tabular.trees.paths import Paths, as_index, as_int, count_bits, goes_left
from interplay.core.subsets import Floats, Integers, Masks

Patterns = NDArray[np.uint32]

# A pattern has this many bits.
MAX_SLOTS = 32
# Up to this many slots, all patterns are taken to occur, if there are several rows for each.
_FEW_SLOTS = 7
# One row's shares are fetched from memory this many leaves before they are needed.
_LEAVES_AHEAD = 24
# For a plain False, Numba would compile a second copy of the kernel that gets it.
_NO_PAIRS = cast(bool, np.False_)


class Counts(NamedTuple):
    """The background at the leaves of some trees."""

    order: Indices  # their nodes, depth first
    # By leaf, in that order:
    leaves: Indices  # its node
    n_slots: Indices
    players: Indices  # (leaves, slots)
    starts: Integers  # where its entries start; a last one marks the end
    # By entry:
    patterns: Patterns
    n_rows: Indices  # that fail exactly this pattern


class Tables(NamedTuple):
    """The shares of the slots, for the patterns of the background. A leaf without a table has empty ranges."""

    lookup_starts: Integers
    lookup: Indices  # for each leaf, a hash table from a pattern to its number among the leaf's entries
    share_starts: Integers
    shares: Floats  # for each leaf, (entries, slots)


class CrossScratch(NamedTuple):
    passes: Integers  # (words, slots + 1): as bits, the patterns that lack each slot, and last all patterns
    slots: Patterns  # of one entry
    sizes: Patterns  # by pattern
    found: Patterns  # the patterns that are disjoint from that entry
    gains: Floats  # by pattern found
    of_failed_slot: Floats  # by pattern


# In the kernels, x & (x − 1) is the pattern x without its lowest slot, and multiplying by a boolean avoids a branch.


@kernel
def _find(lookup: Indices, listed: Patterns, n_slots: int, pattern: int) -> int:
    """The place in a hash table that holds the pattern's number in `listed`, or else the −1 where it belongs."""
    if len(lookup) >> n_slots:  # Every pattern has a place of its own.
        return pattern
    place = (pattern * 0x9E3779B97F4A7C1 >> 36) & (len(lookup) - 1)
    while lookup[as_index(place)] >= 0 and listed[as_index(lookup[as_index(place)])] != pattern:
        place = (place + 1) & (len(lookup) - 1)
    return place


@kernel
def _number_patterns(patterns: Patterns, n_slots: int, lookup: Indices, distinct: Patterns) -> int:
    """List the distinct patterns, put each one's number in its place, and return how many. `lookup` is left empty."""
    if n_slots <= _FEW_SLOTS and 4 << n_slots <= len(patterns):
        for pattern in range(1 << n_slots):
            distinct[pattern] = pattern
        return 1 << n_slots
    n_distinct = 0
    for row in range(len(patterns)):
        place = as_index(_find(lookup, distinct, n_slots, as_int(patterns[row])))
        if lookup[place] < 0:
            lookup[place] = n_distinct
            distinct[n_distinct] = patterns[row]
            n_distinct += 1
        patterns[row] = lookup[place]
    # Taking out the last first leaves no gap in the search for an earlier one.
    for number in range(n_distinct - 1, -1, -1):
        lookup[_find(lookup, distinct, n_slots, as_int(distinct[number]))] = -1
    return n_distinct


@kernel
def _fail_rows(nodes: Nodes, paths: Paths, node: int, columns: Floats, stack: Patterns, top: int) -> int:
    """Visit a node with the rows in `columns` (features, rows), and return the new top of the stack.

    `stack` has an entry for each node that waits to be visited: the pattern that every row fails on the way there. A
    leaf's entry is the one just above the new top.
    """
    if paths.depth[node] == 0:
        top = 0
        for row in range(columns.shape[1]):
            stack[0, row] = 0
    if nodes.left[node] < 0:
        return top - 1

    # The right child takes over this node's entry, and the left child goes on top of it. A row that goes left fails
    # this slot for the right child, and the other way round.
    patterns = stack[top]
    left_patterns = stack[top + 1]
    values = columns[nodes.feature[node]]
    bit = np.uint32(1 << paths.slot[node])
    if nodes.category_start[node] < 0:
        # This is `goes_left` for a numerical split, in a form that the compiler can vectorise.
        cut = nodes.threshold[node]
        missing_left = nodes.missing_left[node]
        for row in range(len(values)):
            fails_right = bit * ((values[row] <= cut) | (missing_left & (values[row] != values[row])))
            pattern = patterns[row]
            left_patterns[row] = pattern | (bit ^ fails_right)
            patterns[row] = pattern | fails_right
    else:
        for row in range(len(values)):
            fails_right = bit * goes_left(nodes, node, values[row])
            pattern = patterns[row]
            left_patterns[row] = pattern | (bit ^ fails_right)
            patterns[row] = pattern | fails_right
    return top + 1


@kernel
def fail_one_row(nodes: Nodes, paths: Paths, inner_nodes: Indices, row: Floats, out: Patterns) -> None:
    for index in range(len(inner_nodes)):
        node = as_index(inner_nodes[index])
        bit = 1 << paths.slot[node]
        fails_right = bit * goes_left(nodes, node, row[as_index(nodes.feature[node])])
        pattern = out[node]
        out[as_index(nodes.left[node])] = pattern | (bit ^ fails_right)
        out[as_index(nodes.right[node])] = pattern | fails_right


@kernel
def count(
    nodes: Nodes,
    paths: Paths,
    columns: Floats,
    counts: Counts,
    stack: Patterns,
    lookup: Indices,
    distinct: Patterns,
    scratch: Indices,
) -> bool:
    """Fill in the players and entries of `counts`, and say whether there was room for them."""
    tally = scratch[0]
    player_in_slot = scratch[1]
    leaf = 0
    top = 0
    n_entries = 0
    for node in counts.order:
        top = _fail_rows(nodes, paths, node, columns, stack, top)
        if nodes.left[node] >= 0:
            player_in_slot[paths.slot[node]] = paths.player[node]
            continue
        for slot in range(counts.n_slots[leaf]):
            counts.players[leaf, slot] = player_in_slot[slot]

        numbers = stack[top + 1]
        n_distinct = _number_patterns(numbers, counts.n_slots[leaf], lookup, distinct)
        if n_entries + n_distinct > len(counts.patterns):
            return False
        for number in range(n_distinct):
            tally[number] = 0
        for row in range(len(numbers)):
            tally[numbers[row]] += 1
        for number in range(n_distinct):
            counts.patterns[n_entries] = distinct[number]
            counts.n_rows[n_entries] = tally[number]
            n_entries += tally[number] > 0
        leaf += 1
        counts.starts[leaf] = n_entries
    return True


@kernel
def _list_disjoint(counts: Counts, leaf: int, failed: int, entries: Integers) -> int:
    """List the leaf's entries that share no slot with `failed`. With any other, no mask reaches the leaf."""
    n_found = 0
    for entry in range(counts.starts[leaf], counts.starts[leaf + 1]):
        entries[as_index(n_found)] = entry
        n_found += counts.patterns[as_index(entry)] & failed == 0
    return n_found


@kernel
def _cross(
    counts: Counts, leaf: int, failed: int, with_pairs: bool, shares: Floats, entries: Integers, weights: Floats
) -> None:
    """Set the shares of the k slots. With pairs, that of slots i > j follows at k + i (i − 1) / 2 + j.

    The k numbers after the pairs are scratch: the share of a pair of that slot and any failed one.
    """
    n_slots = counts.n_slots[leaf]
    mixed = n_slots * (n_slots + 1) // 2
    for place in range(mixed + n_slots if with_pairs else n_slots):
        shares[place] = 0
    f = count_bits(failed) + 2
    of_failed_slot = 0.0
    of_failed_pair = 0.0
    for found in range(_list_disjoint(counts, leaf, failed, entries)):
        entry = as_index(entries[found])
        remaining = as_int(counts.patterns[entry])
        n_rows = counts.n_rows[entry]
        b = count_bits(remaining) + 2
        gain = n_rows * weights[b - 1, f]
        of_failed_slot -= n_rows * weights[b, f - 1]
        of_failed_pair += n_rows * weights[b, f - 2]
        while remaining:
            slot = trailing_zeros(remaining)
            remaining &= remaining - 1
            shares[as_index(slot)] += gain
            if with_pairs:
                shares[mixed + slot] -= n_rows * weights[b - 1, f - 1]
                partners = remaining
                while partners:
                    later = trailing_zeros(partners)
                    partners &= partners - 1
                    shares[n_slots + later * (later - 1) // 2 + slot] += n_rows * weights[b - 2, f]

    place = n_slots
    for slot in range(n_slots):
        is_failed = failed >> slot & 1
        shares[slot] += of_failed_slot * is_failed
        for earlier in range(slot if with_pairs else 0):
            if failed >> earlier & 1:
                shares[place] = of_failed_pair if is_failed else shares[mixed + slot]
            elif is_failed:
                shares[place] = shares[mixed + earlier]
            place += 1


@kernel
def _cross_many(
    counts: Counts, leaf: int, failed: Patterns, shares: Floats, scratch: CrossScratch, weights: Floats
) -> None:
    """`_cross` without pairs, for many patterns at once. `shares` is (slots, patterns).

    At a deep leaf hardly one pair of patterns in a hundred is disjoint, so they are tested 64 at a time.
    """
    passes, slots, sizes, found, gains, of_failed_slot = scratch
    n_slots = counts.n_slots[leaf]
    n_words = (len(failed) + 63) >> 6
    for word in range(n_words):
        patterns = failed[64 * word : 64 * word + 64]
        passes[word, MAX_SLOTS] = -1 if len(patterns) == 64 else (1 << len(patterns)) - 1
        for slot in range(n_slots):
            bits = 0
            for place in range(len(patterns)):
                bits |= (patterns[place] >> slot & 1) << place
            passes[word, slot] = ~bits
    for number in range(len(failed)):
        sizes[number] = count_bits(as_int(failed[number])) + 2
        of_failed_slot[number] = 0
    for slot in range(n_slots):
        for number in range(len(failed)):
            shares[slot, number] = 0

    for entry in range(counts.starts[leaf], counts.starts[leaf + 1]):
        remaining = as_int(counts.patterns[entry])
        n_kept = 0
        while remaining:
            slots[as_index(n_kept)] = trailing_zeros(remaining)
            remaining &= remaining - 1
            n_kept += 1

        n_found = 0
        for word in range(n_words):
            disjoint = passes[word, MAX_SLOTS]
            remaining = as_int(counts.patterns[entry])
            while remaining:
                disjoint &= passes[word, as_index(trailing_zeros(remaining))]
                remaining &= remaining - 1
            # Listing four bits at a time, whether they are there or not, makes the loop easy to predict.
            place = n_found
            n_found += count_bits(disjoint)
            while True:
                for _ in range(4):
                    found[as_index(place)] = 64 * word + trailing_zeros(disjoint)
                    disjoint &= disjoint - 1
                    place += 1
                if not disjoint:
                    break

        n_rows = counts.n_rows[entry]
        for place in range(n_found):
            size = sizes[found[place]]
            gains[place] = n_rows * weights[n_kept + 1, size]
            of_failed_slot[found[place]] -= n_rows * weights[n_kept + 2, as_index(size - 1)]
        for kept in range(n_kept if n_found else 0):
            of_slot = shares[slots[kept]]
            for place in range(n_found):
                of_slot[found[place]] += gains[place]

    for slot in range(n_slots):
        for number in range(len(failed)):
            shares[slot, number] += of_failed_slot[number] * (failed[number] >> slot & 1)


@kernel
def tabulate(counts: Counts, tables: Tables, entries: Integers, weights: Floats) -> None:
    for leaf in range(len(counts.leaves)):
        lookup = tables.lookup[tables.lookup_starts[leaf] : tables.lookup_starts[leaf + 1]]
        listed = counts.patterns[counts.starts[leaf] : counts.starts[leaf + 1]]
        n_slots = counts.n_slots[leaf]
        for number in range(len(listed) if len(lookup) else 0):
            pattern = as_int(listed[number])
            lookup[_find(lookup, listed, n_slots, pattern)] = number
            shares = tables.shares[tables.share_starts[leaf] + number * n_slots :]
            _cross(counts, leaf, pattern, _NO_PAIRS, shares, entries, weights)


@kernel
def _find_shares(counts: Counts, tables: Tables, leaf: int, failed: int) -> int:
    """Where the shares for a pattern start in the tables, or −1 if they are not there."""
    lookup = tables.lookup[tables.lookup_starts[leaf] : tables.lookup_starts[leaf + 1]]
    if not len(lookup):
        return -1
    place = _find(lookup, counts.patterns[counts.starts[leaf] :], counts.n_slots[leaf], failed)
    number = lookup[as_index(place)]
    return (tables.share_starts[leaf] + number * counts.n_slots[leaf]) | -as_int(number < 0)


@kernel
def add_one_rows_values(
    counts: Counts,
    tables: Tables,
    fails: Patterns,
    values: Floats,
    out: Floats,
    scratch: tuple[Integers, Floats, Integers],
    weights: Floats,
) -> None:
    """Add to `out` (targets, players). The time goes into waiting for memory, so shares are asked for early."""
    starts, crossed, entries = scratch
    n_leaves = len(counts.leaves)
    for leaf in range(n_leaves):
        starts[leaf] = _find_shares(counts, tables, leaf, as_int(fails[as_index(counts.leaves[leaf])]))
    for leaf in range(n_leaves):
        coming = starts[as_index(min(leaf + _LEAVES_AHEAD, n_leaves - 1))]
        prefetch(tables.shares, coming)
        prefetch(tables.shares, coming + 5)
        node = as_index(counts.leaves[leaf])
        if starts[leaf] >= 0:
            shares = tables.shares[starts[leaf] :]
        else:
            _cross(counts, leaf, as_int(fails[node]), _NO_PAIRS, crossed, entries, weights)
            shares = crossed
        for target in range(len(out)):
            value = values[node, target]
            for slot in range(counts.n_slots[leaf] if value else 0):
                out[target, as_index(counts.players[leaf, slot])] += value * shares[slot]


@kernel
def add_values(
    nodes: Nodes,
    paths: Paths,
    counts: Counts,
    tables: Tables,
    columns: Floats,
    values: Floats,
    pair_columns: Indices,
    out: Floats,
    scratch: tuple[Patterns, Indices, Patterns, Floats, Floats, Integers, CrossScratch],
    weights: Floats,
) -> None:
    """Add to `out` (targets, columns, rows). At each leaf, the rows that fail the same pattern share the work."""
    stack, lookup, distinct, distinct_shares, crossed, entries, cross_scratch = scratch
    with_pairs = len(pair_columns) > 0
    leaf = -1
    top = 0
    for node in counts.order:
        top = _fail_rows(nodes, paths, node, columns, stack, top)
        if nodes.left[node] >= 0:
            continue
        leaf += 1
        n_slots = counts.n_slots[leaf]
        numbers = stack[top + 1]
        n_distinct = _number_patterns(numbers, n_slots, lookup, distinct)
        is_crossed_at_once = not with_pairs and tables.lookup_starts[leaf] == tables.lookup_starts[leaf + 1]
        if is_crossed_at_once:
            _cross_many(counts, leaf, distinct[:n_distinct], distinct_shares, cross_scratch, weights)
        for number in range(0 if is_crossed_at_once else n_distinct):
            failed = as_int(distinct[number])
            start = _find_shares(counts, tables, leaf, failed)
            if start >= 0:
                shares = tables.shares[start:]
            else:
                _cross(counts, leaf, failed, with_pairs, crossed, entries, weights)
                shares = crossed
            for place in range(n_slots * (n_slots + 1) // 2 if with_pairs else n_slots):
                distinct_shares[place, number] = shares[place]

        for target in range(len(out)):
            value = values[node, target]
            place = n_slots
            for slot in range(n_slots if value else 0):
                player = counts.players[leaf, slot]
                _add_to_rows(value, distinct_shares[slot], numbers, out[target, player])
                for earlier in range(slot if with_pairs else 0):
                    column = pair_columns[player, counts.players[leaf, earlier]]
                    _add_to_rows(value, distinct_shares[place], numbers, out[target, column])
                    place += 1


@kernel
def _add_to_rows(value: float, shares: Floats, numbers: Patterns, out: Floats) -> None:
    for row in range(len(numbers)):
        out[row] += value * shares[numbers[row]]


@kernel
def _players_of(counts: Counts, leaf: int, pattern: int) -> int:
    player_set = 0
    for slot in range(counts.n_slots[leaf]):
        player_set |= (pattern >> slot & 1) << counts.players[leaf, slot]
    return player_set


@kernel
def translate_patterns(counts: Counts, out: Patterns) -> None:
    for leaf in range(len(counts.leaves)):
        for entry in range(counts.starts[leaf], counts.starts[leaf + 1]):
            out[entry] = _players_of(counts, leaf, as_int(counts.patterns[entry]))


@kernel
def add_dividends(
    counts: Counts,
    player_sets: Patterns,
    fails: Patterns,
    values: Floats,
    out: Floats,
    entries: Integers,
    amounts: Floats,
) -> None:
    """The game "B kept and F removed" has the dividend (−1)^|R| on B ∪ R for each R ⊆ F, and no others."""
    for leaf in range(len(counts.leaves)):
        node = counts.leaves[leaf]
        if values[node] == 0:
            continue
        failed = as_int(fails[node])
        n_found = _list_disjoint(counts, leaf, failed, entries)
        for found in range(n_found):
            entry = as_index(entries[found])
            amounts[found] = values[node] * counts.n_rows[entry]
            entries[found] = player_sets[entry]
        failed_players = _players_of(counts, leaf, failed)
        subset = 0
        for _ in range(1 << count_bits(failed) if n_found else 0):
            sign = 1 - 2 * (count_bits(subset) & 1)
            for found in range(n_found):
                out[as_index(entries[found] | subset)] += sign * amounts[found]
            subset = (subset - failed_players) & failed_players  # The next larger one.


@kernel
def sum_over_subsets(counts: Counts, starts: Integers, out: Indices) -> None:
    for leaf in range(len(counts.leaves)):
        table = out[starts[leaf] : starts[leaf + 1]]
        if not len(table):
            continue
        for entry in range(counts.starts[leaf], counts.starts[leaf + 1]):
            table[counts.patterns[entry]] = counts.n_rows[entry]
        for slot in range(counts.n_slots[leaf]):
            bit = 1 << slot
            for block in range(0, len(table), 2 * bit):
                for pattern in range(block, block + bit):
                    table[as_index(pattern + bit)] += table[as_index(pattern)]


@kernel
def add_scores(
    nodes: Nodes,
    paths: Paths,
    counts: Counts,
    subset_counts: tuple[Integers, Indices],
    fails: Patterns,
    values: Floats,
    kept: Masks,
    out: Floats,
    scratch: tuple[Patterns, Patterns, Integers],
) -> None:
    """Add the score of each mask in `kept` (players, masks).

    Row d of `stack` holds, for every mask, the slots that it keeps on the current path down to depth d.
    """
    starts, n_rows_within = subset_counts
    stack, lists, entries = scratch
    open_masks, open_slots, n_reaching = lists[0], lists[1], lists[2]
    leaf = -1
    for node in counts.order:
        kept_slots = stack[paths.depth[node]]
        if nodes.left[node] >= 0:
            child_kept_slots = stack[paths.depth[node] + 1]
            keeps_player = kept[paths.player[node]]
            bit = np.uint32(1 << paths.slot[node])
            for mask in range(len(out)):
                child_kept_slots[mask] = kept_slots[mask] | bit * keeps_player[mask]
            continue

        leaf += 1
        failed = fails[node]
        value = values[node]
        if value == 0:
            continue
        table = n_rows_within[starts[leaf] : starts[leaf + 1]]
        if len(table):
            for mask in range(len(out)):
                out[mask] += value * (table[kept_slots[mask]] * (kept_slots[mask] & failed == 0))
            continue

        # Without a table, the masks that remove all of F are crossed with the background's patterns.
        n_open = 0
        for mask in range(len(out)):
            open_masks[n_open] = mask
            open_slots[n_open] = kept_slots[mask]
            n_reaching[mask] = 0
            n_open += kept_slots[mask] & failed == 0
        for found in range(_list_disjoint(counts, leaf, as_int(failed), entries)):
            pattern = counts.patterns[entries[found]]
            n_rows = np.uint32(counts.n_rows[entries[found]])
            for place in range(n_open):
                n_reaching[place] += n_rows * (open_slots[place] & pattern == pattern)
        for place in range(n_open):
            out[open_masks[place]] += value * n_reaching[place]
