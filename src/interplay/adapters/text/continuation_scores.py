"""From the tokens of prompts to the probabilities of the tokens that continue them, by the quickest right route."""

from collections.abc import Sequence

import numpy as np
import torch

from interplay._utils.progress import progress
from interplay.adapters.text import prefixes
from interplay.adapters.text.language_model import LanguageModel
from interplay.adapters.text.readings import Reading
from interplay.adapters.text.sequences import Sequences
from interplay.core.batching import Batcher
from interplay.core.referee import Referee
from interplay.core.subsets import Floats, Integers

_SHARED = "shared prefixes"
_WHOLE = "every prompt run whole"

# The tokens in a pass of whole prompts, on a processor and on any other device.
_CPU_TOKENS = 2048
_OTHER_TOKENS = 16384
# The logits in a pass. A pass that computes those of every position may have more.
_MAX_LOGITS = 1 << 24
_MAX_PLAIN_LOGITS = 1 << 27
# A prompt with more logits than this does not fit the plain call. It is trimmed even in a check, as `generate` does.
_MAX_CHECKED_LOGITS = 1 << 29
# A packed pass has this many tokens, or this many times those of the longest prompt.
_PACKED_TOKENS = 384
_PACKED_PROMPTS = 3
# Packing is used where it leaves at most this share of the tokens.
_WORTHWHILE_SHARE = 0.75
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
# The routes may differ by this share of the scores' spread. Half precision rounds by more, whichever route is taken.
_TOLERANCE = 1e-3
_HALF_PRECISION_TOLERANCE = 0.02


class Scorer:
    """Takes readings after prompts.

    The plain route is the model's own call on each whole prompt. There are two shortcuts, each held to it by a
    referee: computing logits only where they are read, and computing shared prefixes once.

    Args:
        model: The language model.
        readings: What to read after each prompt.
        n_tokens: The length of the unmasked prompt.
        share_prefixes: Whether prefixes may be shared.
        batch_size: The most whole prompts in a pass.

    Attributes:
        batcher: How many prompts to ask for at once.
    """

    def __init__(
        self,
        model: LanguageModel,
        readings: Sequence[Reading],
        n_tokens: int,
        share_prefixes: bool = True,
        batch_size: int | None = None,
    ) -> None:
        self._model = model
        self._readings = readings
        self._longest_stem = max(len(reading.stem) for reading in readings)
        length = self._checked_length(n_tokens)

        self._max_positions = max(_MAX_LOGITS // model.n_logits, 1)
        tokens_per_pass = _CPU_TOKENS if model.network.is_on_cpu else _OTHER_TOKENS
        n_trimmed = min(tokens_per_pass // length, self._max_positions // (self._longest_stem + 1))
        n_plain = min(tokens_per_pass, _MAX_PLAIN_LOGITS // model.n_logits) // length
        self._trimmed_passes = Batcher(max(n_trimmed, 1), batch_size)
        self._plain_passes = Batcher(max(n_plain, 1), batch_size)

        tolerance = _TOLERANCE if model.dtype.itemsize > 2 else _HALF_PRECISION_TOLERANCE
        self._trimming = Referee(tolerance)
        self._sharing = Referee(tolerance)
        self._can_share = share_prefixes and length <= model.window and model.follows_trees()
        self._has_shared = False
        self._known: tuple[Sequences, Floats] | None = None
        self._deepest_checked = -1
        self._largest_checked = 0

        n_per_pass = self._trimmed_passes.size
        n_shared = min(_PASSES_PER_SHARING_BATCH * n_per_pass, _MAX_SHARING_BATCH)
        self.batcher = Batcher(n_shared if self._can_share else _PASSES_PER_BATCH * n_per_pass, first_paced=n_per_pass)

    @property
    def route(self) -> str:
        """How the scores have been computed so far."""
        if self._can_share and not self._sharing.has_given_way:
            return _SHARED
        return f"{_WHOLE}, after some with {_SHARED}" if self._has_shared else _WHOLE

    def __call__(self, prompts: Sequences, noise: torch.Tensor | None = None) -> Floats:
        """The numbers of all readings side by side, for each prompt. `noise` has a vector for each place."""
        length = self._checked_length(prompts.longest)
        if len(prompts) <= _FEW_PROMPTS:
            outputs = self._plain(prompts, noise)
            if noise is None and not self._has_shared:
                self._known = self._known or (prompts, outputs)
            return outputs
        if not self._can_share or self._sharing.has_given_way or length > self._model.window:
            return self._trimmed(prompts, noise)
        return self._shared(prompts, noise)

    def _checked_length(self, n_prompt_tokens: int) -> int:
        """The tokens that the model is given. It only predicts a continuation's last one."""
        length = n_prompt_tokens + self._longest_stem
        if length > self._model.max_tokens:
            raise ValueError(
                f"The prompt and the target have {length + 1:,} tokens, and the model takes at most "
                f"{self._model.max_tokens:,}. Shorten them."
            )
        return length

    def _shared(self, prompts: Sequences, noise: torch.Tensor | None) -> Floats:
        """The first prompts that were scored, usually the unmasked one, join the first trees as a check for free."""
        known = self._known if noise is None else None
        packed = prompts if known is None else prompts.with_rows(known[0])
        trees = self._pack(packed)
        n_packed = sum(len(chunk.ids) for chunks in trees for chunk in chunks)
        n_whole = sum(prompts.lengths.sum() + len(prompts) * len(stem) for stem, _ in self._readings)
        if n_packed > _WORTHWHILE_SHARE * n_whole:
            return self._trimmed(prompts, noise)

        def fast() -> Floats:
            return np.hstack([self._read_trees(*each, noise) for each in zip(trees, self._readings, strict=True)])

        def plain(rows: Integers) -> Floats:
            is_new = rows < len(prompts)
            parts = [self._plain(prompts.take(rows[is_new]), noise)] if is_new.any() else []
            if known is not None:
                parts.append(known[1][rows[~is_new] - len(prompts)])
            return np.vstack(parts)

        cost = n_packed / (n_whole + _PASS_OVERHEAD * len(prompts) * len(trees))
        outputs = self._sharing.run(len(packed), fast, plain, self._suspects(trees), cost)
        self._has_shared |= not self._sharing.has_given_way
        self._known = None
        return outputs[: len(prompts)]

    def _pack(self, prompts: Sequences) -> list[list[prefixes.Chunk]]:
        """The trees of each reading."""
        length = prompts.longest + self._longest_stem
        size = min(max(_PACKED_TOKENS, _PACKED_PROMPTS * length), self._model.max_tokens, self._model.window)
        return [
            prefixes.pack(prompts.followed_by(stem), len(stem) + 1, int(max(size, length)), self._max_positions)
            for stem, _ in self._readings
        ]

    def _suspects(self, trees: list[list[prefixes.Chunk]]) -> list[int]:
        """The prompts that packing is likeliest to get wrong, unless as hard ones have been checked.

        The longest may pass a limit of the model's attention. A long one near the end of the largest pass has most
        branches before it.
        """
        chunks = [chunk for chunks in trees for chunk in chunks]
        suspects = []
        deepest = max(chunks, key=lambda chunk: chunk.depths.max())
        if deepest.depths.max() > self._deepest_checked:
            self._deepest_checked = deepest.depths.max()
            suspects.append(deepest.rows[deepest.lengths.argmax()])
        largest = max(chunks, key=lambda chunk: len(chunk.ids))
        if len(largest.ids) > _GROWTH_TO_CHECK * self._largest_checked:
            self._largest_checked = len(largest.ids)
            suspects.append(largest.rows[largest.lengths >= np.median(largest.lengths)][-1])
        return suspects

    def _read_trees(self, chunks: list[prefixes.Chunk], reading: Reading, noise: torch.Tensor | None) -> Floats:
        outputs = []
        with progress("Running the model") as update:
            for chunk in chunks:
                [logits] = self._model.tree_logits([chunk], self._noise_at(noise, chunk.places[None]))
                outputs.append(reading.read(logits))
                update(len(outputs) / len(chunks))
        return np.concatenate(outputs)[np.concatenate([chunk.rows for chunk in chunks]).argsort()]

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
        return np.hstack([self._read_whole(prompts, reading, noise, trim) for reading in self._readings])

    def _read_whole(self, prompts: Sequences, reading: Reading, noise: torch.Tensor | None, trim: bool) -> Floats:
        """Prompts of one length run together, so none is padded."""
        passes = self._trimmed_passes if trim else self._plain_passes
        n_last = len(reading.stem) + 1

        def run_group(ids: Integers, places: Integers) -> Floats:
            def run_pass(part: slice) -> Floats:
                logits = self._model.last_logits(ids[part], n_last, self._noise_at(noise, places[part]), trim)
                return reading.read(logits)

            return passes.run(len(ids), run_pass)

        groups = list(prompts.followed_by(reading.stem).by_length())
        outputs = np.concatenate([run_group(ids, places) for _, ids, places in groups])
        return outputs[np.concatenate([rows for rows, _, _ in groups]).argsort()]

    def _noise_at(self, noise: torch.Tensor | None, places: Integers) -> torch.Tensor | None:
        return None if noise is None else noise[self._model.network.tensor(places)]
