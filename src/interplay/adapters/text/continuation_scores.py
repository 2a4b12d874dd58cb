"""From the tokens of prompts to the probabilities of the tokens that continue them, by the quickest right route."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np
import torch

from interplay.adapters.text.language_model import LanguageModel
from interplay.adapters.text.readings import Reading, fetch
from interplay.adapters.text.sequences import Sequences
from interplay.adapters.text.tree_runner import Branches, TreeRunner
from interplay.core.batching import Batcher
from interplay.core.fast_path import FastPathCheck
from interplay.core.outputs import as_outputs
from interplay.core.subsets import Floats, Integers

_SHARED = "shared prefixes"
_WHOLE = "every prompt run whole"

# The tokens in a pass of whole prompts, on a processor and on any other device.
_CPU_TOKENS = 2048
_OTHER_TOKENS = 16384
# The logits in a pass that computes those of every position.
_MAX_PLAIN_LOGITS = 1 << 27
# A prompt with more logits than this does not fit the plain call. It is trimmed even in a check, as `generate` does.
_MAX_CHECKED_LOGITS = 1 << 29
# Up to this many prompts take the plain route, since checking a shortcut would cost more than it saves.
_FEW_PROMPTS = 2
# A pass costs as much as this many more tokens, for reading the weights.
_PASS_OVERHEAD = 32
# A packed pass is checked if it is this many times as large as any that was.
_GROWTH_TO_CHECK = 2
# Deletion makes prompts of many lengths, and more prompts share more. So this many passes are asked for at once.
_PASSES_PER_BATCH = 8
_PASSES_PER_SHARING_BATCH = 64
_MAX_SHARING_BATCH = 4096
_MAX_SHARING_TOKENS = 1 << 22
# The routes may differ by this share of the scores' spread. Half precision rounds by more, whichever route is taken.
_TOLERANCE = 1e-3
_HALF_PRECISION_TOLERANCE = 0.02
# They may also differ by this many units of rounding in the largest logit. Float32 has more steps that round.
_ROUNDING_UNITS = 64
_HALF_PRECISION_ROUNDING_UNITS = 2


class Scorer:
    """Takes readings after prompts.

    The plain route is the model's own call on each whole prompt. There are two shortcuts, each held to it by a
    `FastPathCheck`: computing logits only where they are read, and computing shared prefixes once.

    Args:
        model: The language model.
        readings: What to read after each prompt.
        n_tokens: The length of the unmasked prompt.
        trees: What computes shared prefixes once, if they may be shared.
        batch_size: The most whole prompts in a pass.
        reads_log_odds: Whether the numbers are on the logits' scale, and so round as those do.
        n_context: About how many tokens all prompts start with.

    Attributes:
        batcher: How many prompts to ask for at once.
        has_shared: Whether any numbers have come from shared prefixes.
    """

    def __init__(
        self,
        model: LanguageModel,
        readings: Sequence[Reading],
        n_tokens: int,
        trees: TreeRunner | None = None,
        batch_size: int | None = None,
        reads_log_odds: bool = True,
        n_context: int = 0,
    ) -> None:
        self._model = model
        self._readings = readings
        self._longest_stem = max(len(reading.stem) for reading in readings)
        length = self._checked_length(n_tokens)

        tokens_per_pass = _CPU_TOKENS if model.network.is_on_cpu else _OTHER_TOKENS
        n_trimmed = min(tokens_per_pass // length, model.max_positions // (self._longest_stem + 1))
        n_plain = min(tokens_per_pass, _MAX_PLAIN_LOGITS // model.n_logits) // length
        self._trimmed_passes = Batcher(max(n_trimmed, 1), batch_size)
        self._plain_passes = Batcher(max(n_plain, 1), batch_size)

        is_half = model.dtype.itemsize <= 2
        tolerance = _HALF_PRECISION_TOLERANCE if is_half else _TOLERANCE
        self._trees = trees if length <= model.window else None
        self._rounding = 0.0
        if trees is not None and reads_log_odds:
            units = _HALF_PRECISION_ROUNDING_UNITS if is_half else _ROUNDING_UNITS
            self._rounding = units * torch.finfo(model.dtype).eps * trees.logit_size
        self._trimming = FastPathCheck(tolerance)
        self._sharing = FastPathCheck(tolerance, self._rounding)
        self.has_shared = False
        self._known: list[tuple[Sequences, Floats]] = []
        self._deepest_checked = -1
        self._largest_checked = 0

        n_per_pass = self._trimmed_passes.size
        n_new_per_pass = batch_size or max(tokens_per_pass // max(length - n_context, 1), 1)
        n_shared = min(
            _PASSES_PER_SHARING_BATCH * n_new_per_pass, _MAX_SHARING_BATCH, _MAX_SHARING_TOKENS // length + 1
        )
        self.batcher = Batcher(n_shared if self._trees else _PASSES_PER_BATCH * n_per_pass, first_paced=n_per_pass)

    @property
    def is_sharing(self) -> bool:
        return self._trees is not None and not self._sharing.has_fallen_back

    @property
    def route(self) -> str:
        """How the scores have been computed so far."""
        if self.is_sharing:
            return _SHARED
        return f"{_WHOLE}, after some with {_SHARED}" if self.has_shared else _WHOLE

    def __call__(self, prompts: Sequences, noise: torch.Tensor | None = None) -> Floats:
        """The numbers of all readings side by side, for each prompt. `noise` has a vector for each place."""
        length = self._checked_length(prompts.longest)
        if len(prompts) <= _FEW_PROMPTS:
            outputs = self._plain(prompts, noise)
            if noise is None and not self.has_shared and len(self._known) < _FEW_PROMPTS:
                self._known.append((prompts, outputs))
            return outputs
        if self._trees is None or self._sharing.has_fallen_back or length > self._model.window:
            return self._trimmed(prompts, noise)
        return self._shared(self._trees, prompts, noise)

    def shares_rightly(self) -> bool:
        """Whether shared prefixes give the numbers that the first prompts got by the plain route."""
        prompts, expected = self._known[0]
        if self._trees is not None:
            with suppress(Exception):  # A model that the route does not suit may fail in any way.
                found = self._trees.read(Branches.of(prompts, self._readings), self._readings, None)
                return np.allclose(found, expected, rtol=_TOLERANCE / 10, atol=self._rounding)
        return False

    def _checked_length(self, n_prompt_tokens: int) -> int:
        """The tokens that the model is given. It only predicts a continuation's last one."""
        length = n_prompt_tokens + self._longest_stem
        if length > self._model.max_tokens:
            raise ValueError(
                f"The prompt and the target have {length + 1:,} tokens, and the model takes at most "
                f"{self._model.max_tokens:,}. Shorten them."
            )
        return length

    def _shared(self, trees: TreeRunner, prompts: Sequences, noise: torch.Tensor | None) -> Floats:
        """The first prompts that were scored, usually the unmasked one, join the first tree as a check for free."""
        known = self._known if noise is None else []
        packed = Sequences.joined([prompts, *(each for each, _ in known)])
        branches = Branches.of(packed, self._readings)

        def plain(rows: Integers) -> Floats:
            is_new = rows < len(prompts)
            parts = [self._plain(prompts.take(rows[is_new]), noise)] if is_new.any() else []
            if known:
                parts.append(np.vstack([outputs for _, outputs in known])[rows[~is_new] - len(prompts)])
            return np.vstack(parts)

        n_nodes = len(branches.tree.ids) - branches.tree.trunk
        n_whole = sum(prompts.lengths.sum() + len(prompts) * (len(stem) + _PASS_OVERHEAD) for stem, _ in self._readings)
        suspects = self._suspects(trees, branches, packed, n_known=len(packed) - len(prompts))
        outputs = self._sharing.run(
            len(packed), lambda: trees.read(branches, self._readings, noise), plain, suspects, n_nodes / n_whole
        )
        self.has_shared |= not self._sharing.has_fallen_back
        self._known = []
        return outputs[: len(prompts)]

    def _suspects(self, trees: TreeRunner, branches: Branches, prompts: Sequences, n_known: int) -> list[int]:
        """The prompts that sharing is likeliest to get wrong, unless as hard ones have been checked.

        The longest may pass a limit of the model's attention. One at the end of a large pass has most branches before
        it, and may go on in the next. The last `n_known` cost nothing to check.
        """
        suspects = list(range(len(prompts) - n_known, len(prompts)))
        self._deepest_checked = prompts.lengths[suspects].max(initial=self._deepest_checked)
        if prompts.longest > self._deepest_checked:
            self._deepest_checked = prompts.longest
            suspects.append(int(prompts.lengths.argmax()))
        tree = branches.tree
        pass_size = min(len(tree.ids) - tree.trunk, trees.passes.size)
        if pass_size > _GROWTH_TO_CHECK * self._largest_checked:
            self._largest_checked = pass_size
            last_nodes = branches.read[0][:, -1]
            in_order = last_nodes.argsort()
            place = int(np.searchsorted(last_nodes[in_order], tree.trunk + pass_size))
            suspects.append(in_order[min(place, len(prompts) - 1)])
        return suspects

    def _trimmed(self, prompts: Sequences, noise: torch.Tensor | None) -> Floats:
        if not self._model.can_trim_logits:
            return self._plain(prompts, noise)
        return self._trimming.run(
            len(prompts),
            lambda: self._whole(prompts, noise, trim=True),
            lambda rows: self._plain(prompts.take(rows), noise),
            cost=prompts.longest / (2 * prompts.longest + _PASS_OVERHEAD),
        )

    def _plain(self, prompts: Sequences, noise: torch.Tensor | None) -> Floats:
        is_too_long = prompts.longest * self._model.n_logits > _MAX_CHECKED_LOGITS
        return self._whole(prompts, noise, trim=is_too_long)

    def _whole(self, prompts: Sequences, noise: torch.Tensor | None, trim: bool) -> Floats:
        parts, orders = zip(*(self._read_whole(prompts, each, noise, trim) for each in self._readings), strict=True)
        return as_outputs(fetch(parts, orders), len(prompts))

    def _read_whole(
        self, prompts: Sequences, reading: Reading, noise: torch.Tensor | None, trim: bool
    ) -> tuple[torch.Tensor, Integers]:
        """The numbers and their order, as `fetch` takes them. Prompts of one length run together, so none is padded."""
        passes = self._trimmed_passes if trim else self._plain_passes
        steps = np.arange(reading.n_steps)
        numbers = []

        def run_group(ids: Integers, places: Integers) -> None:
            def run_pass(part: slice) -> Floats:
                vectors = None if noise is None else noise[self._model.network.tensor(places[part])]
                logits = self._model.last_logits(ids[part], reading.n_steps, vectors, trim)
                numbers.append(reading.read(logits.flatten(0, 1), np.tile(steps, len(logits))))
                return np.empty(0)

            passes.run(len(ids), run_pass)

        groups = list(prompts.followed_by(reading.stem).by_length())
        for _, ids, places in groups:
            run_group(ids, places)
        places_of_rows = np.concatenate([rows for rows, _, _ in groups]).argsort()
        return torch.cat(numbers), places_of_rows[:, None] * reading.n_steps + steps
