"""Taking readings after prompts, with each of their prefixes computed once."""

import math
import threading
import weakref
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch

from interplay.adapters.text import prefixes
from interplay.adapters.text.language_model import LanguageModel, largest
from interplay.adapters.text.prefixes import Tree
from interplay.adapters.text.readings import Reading, fetch
from interplay.adapters.text.sequences import Sequences
from interplay.adapters.text.tree_pass import KeysAndValues, TreePass
from interplay.core.batching import Batcher
from interplay.core.subsets import Floats, Integers

# The tokens in a pass. More would leave a processor's caches, and fewer would leave another device idle.
_CPU_TOKENS = 768
_OTHER_TOKENS = 16384
# A wide row attends to much that is masked, and narrow rows need many copies of their ancestors' keys. The sum of the
# two is least at a multiple of the root of the prompts' length.
_WIDTH_PER_ROOT = 3
_MIN_WIDTH = 48
# The rows of a pass have at most this many keys for each token of a full pass.
_MAX_KEYS_PER_TOKEN = 16
# Logits that must not move may move by this share of their size. Experts round differently as their batches change.
_UNMOVED = 1e-5
# Keys and values are large, and a list of games may be long. Only this many runners keep theirs in each thread.
_RECENT_RUNNERS = 4

_this_thread = threading.local()


class Branches(NamedTuple):
    """The tree of some prompts and of all stems after them.

    Attributes:
        tree: Its nodes.
        read: For each reading, the node of each prompt and step.
    """

    tree: Tree
    read: list[Integers]

    @classmethod
    def of(cls, prompts: Sequences, readings: Sequence[Reading]) -> "Branches":
        tree = prefixes.build_tree(Sequences.joined([prompts.followed_by(reading.stem) for reading in readings]))
        read = [
            np.take_along_axis(paths, prompts.lengths[:, None] - 1 + np.arange(reading.n_steps), axis=1)
            for paths, reading in zip(np.split(tree.paths, len(readings)), readings, strict=True)
        ]
        return cls(tree, read)


class _Trunk(NamedTuple):
    """What all prompts of the last batch started with: ids and places in shape (tokens, 2), and their noise."""

    tokens: Integers
    noise: torch.Tensor | None
    keys_and_values: KeysAndValues


class TreeRunner:
    """Runs a model on trees of prefixes. The keys and values of their common start are kept from batch to batch.

    Attributes:
        passes: The nodes in a pass.
        logit_size: How large the model's logits are.
    """

    def __init__(self, model: LanguageModel, run_pass: TreePass, logit_size: float, max_tokens: int | None) -> None:
        self._model = model
        self._run_pass = run_pass
        self.logit_size = logit_size
        default_tokens = _CPU_TOKENS if model.network.is_on_cpu else _OTHER_TOKENS
        self.passes = Batcher(min(default_tokens, max_tokens or default_tokens))
        # The trunk without noise is kept while perturbed games come and go.
        self._trunks: dict[bool, _Trunk] = {}

    @classmethod
    def if_possible(cls, model: LanguageModel, max_tokens: int | None = None) -> "TreeRunner | None":
        """A runner with at most `max_tokens` in a pass, if the model follows trees."""
        if not model.takes_any_mask:
            return None
        for skips_last_mlp in True, False:
            try:
                run_pass = TreePass(model, skips_last_mlp)
                logits = _trial(model, run_pass)
            except Exception:  # A model that takes no such mask or cache may fail in any way.
                continue
            if not logits.isnan().any():
                size = float(largest(logits[0], dim=(0, 1, 2)))
                untouched, repositioned = largest(logits[1] - logits[0], dim=(1, 2))
                return cls(model, run_pass, size, max_tokens) if untouched <= _UNMOVED * size < repositioned else None
        return None

    def read(self, branches: Branches, readings: Sequence[Reading], noise: torch.Tensor | None) -> Floats:
        """The numbers of all readings side by side, for each prompt. `noise` has a vector for each place."""
        tree = branches.tree
        trunk = np.stack([tree.ids[: tree.trunk], tree.places[: tree.trunk]], axis=1)
        n_known, earlier = self._recall(trunk[: min(nodes.min() for nodes in branches.read)], noise)
        wanted = [_Wanted(nodes) for nodes in branches.read]
        all_read = np.unique(np.hstack(branches.read))
        numbers: list[list[torch.Tensor]] = [[] for _ in readings]
        width, max_nodes = self._shape(tree)
        start = n_known

        def run(part: slice) -> Floats:
            """Only a pass that succeeds moves `start`, so that a smaller one can follow if memory runs out."""
            nonlocal start, earlier
            while start < n_known + part.stop:
                first = np.searchsorted(all_read, start)
                too_many_logits = all_read[first + self._model.max_positions :][:1]
                stop = int(min(n_known + part.stop, start + max_nodes, *too_many_logits))
                read = all_read[first : np.searchsorted(all_read, stop)]
                plan = prefixes.plan_pass(tree, start, stop, width)
                # A pass through context reads nothing, but not every module takes an empty input.
                positions = read - start if len(read) else np.zeros(1, np.int64)
                logits, later = self._run_pass(tree, plan, earlier, positions, noise)
                found = [self._take(*each, logits, read) for each in zip(readings, wanted, strict=True)]
                for so_far, new in zip(numbers, found, strict=True):
                    so_far += new
                start = stop
                earlier = later
            return np.empty(0)

        self.passes.run(len(tree.ids) - n_known, run)
        self._keep(_Trunk(trunk, noise, earlier))
        return fetch([torch.cat(parts) for parts in numbers], [each.order for each in wanted])

    def _keep(self, trunk: _Trunk) -> None:
        self._trunks[trunk.noise is None] = trunk
        alive = (reference() for reference in getattr(_this_thread, "runners", ()))
        recent = [self, *(runner for runner in alive if runner is not None and runner is not self)]
        for runner in recent[_RECENT_RUNNERS:]:
            runner._trunks = {}
        _this_thread.runners = list(map(weakref.ref, recent[:_RECENT_RUNNERS]))

    def _recall(self, tokens: Integers, noise: torch.Tensor | None) -> tuple[int, KeysAndValues]:
        """How many of these first tokens are known, and their keys and values."""
        trunk = self._trunks.get(noise is None)
        if trunk is None or trunk.noise is not noise:
            return 0, []
        n_known = int(prefixes.common_length(trunk.tokens, tokens))
        return n_known, [tuple(states[:, :n_known] for states in layer) for layer in trunk.keys_and_values]

    def _shape(self, tree: Tree) -> tuple[int, int]:
        """The most nodes in a row, and in a pass."""
        n_ancestors = int(tree.depths.max())
        best_width = max(_WIDTH_PER_ROOT * math.isqrt(n_ancestors), _MIN_WIDTH)
        # Some models apply their own limits to the keys of a row, whatever its mask says.
        width = int(min(best_width, self._model.max_tokens - n_ancestors, self._model.window - n_ancestors))
        n_rows = max(_MAX_KEYS_PER_TOKEN * self.passes.size // (n_ancestors + width), 1)
        return width, n_rows * width

    def _take(self, reading: Reading, wanted: "_Wanted", logits: torch.Tensor, nodes: Integers) -> list[torch.Tensor]:
        """A reading's numbers from the logits of these nodes, if it has any there."""
        is_here = np.isin(wanted.nodes, nodes)
        if not is_here.any():
            return []
        positions = np.searchsorted(nodes, wanted.nodes[is_here])
        if not np.array_equal(positions, np.arange(len(logits))):
            logits = logits[self._model.network.tensor(positions).to(logits.device)]
        return [reading.read(logits, wanted.steps[is_here])]


class _Wanted:
    """The distinct pairs of a node and a step that a reading needs, in order, and which each prompt and step has."""

    def __init__(self, nodes: Integers) -> None:
        n_steps = nodes.shape[1]
        pairs, order = np.unique(nodes * n_steps + np.arange(n_steps), return_inverse=True)
        self.nodes, self.steps = np.divmod(pairs, n_steps)
        self.order = order.reshape(nodes.shape)


def _trial(model: LanguageModel, run_pass: TreePass) -> torch.Tensor:
    """Logits that tell whether a model keeps branches apart, and takes its positions from the position ids.

    Two copies of a small tree are run. In one, the first branch has other tokens, and the second must not move. Its
    third has other positions, and must move. The copies have one shape and so round alike, which makes the test exact
    in any precision. Convolutions, recurrent layers and position biases fail it.

    Returns:
        Shape (copies, the second and third branch, 2, vocabulary).
    """
    ids = model.some_tokens(9)
    tree = Tree(
        ids=ids[:7],
        places=np.zeros(7, np.int64),
        depths=np.array([0, 1, 2, 1, 2, 1, 2]),
        subtree_ends=np.array([7, 3, 3, 5, 5, 7, 7]),
        paths=np.array([[0, 1, 2], [0, 3, 4], [0, 5, 6]]),
        trunk=1,
    )
    changed = tree._replace(ids=ids[[0, 7, 8, 3, 4, 5, 6]], depths=np.array([0, 1, 2, 1, 2, 3, 6]))
    plan = prefixes.plan_pass(tree, 0, 7, max_width=4)  # The second branch starts in one row and ends in the next.
    logits = [run_pass(each, plan, [], np.arange(3, 7), None)[0] for each in (tree, changed)]
    return torch.stack(logits).float().unflatten(1, (2, 2))
