"""The probability that a causal language model gives to a continuation of masked prompts."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch

from interplay._utils.progress import progress
from interplay.adapters.text import prefixes
from interplay.adapters.text.game import Replacements
from interplay.adapters.text.token_model import Embedded
from interplay.adapters.text.tokens import Group
from interplay.backends.torch import placement
from interplay.core.batching import Batcher
from interplay.core.outputs import as_outputs
from interplay.core.subsets import Floats, Integers, Masks

_LONGEST_WORD = 8  # tokens
_MOST_LOGITS = 1 << 24
_CHUNK, _WORTHWHILE = 384, 0.75  # tokens in one packed pass; the share of the tokens that packing must come under


class Causal(Embedded):
    _targets: list[Integers]
    _shares = False

    def aim(self, targets: list[str], score: Callable[[Any], Any] | None, share_prefixes: bool) -> str:
        """Fix the continuations, and return their name."""
        self.post, self._keeps = score, "logits_to_keep" in self.network.takes
        self._limit = self.network.longest(self.tokenizer)
        self._targets = [np.zeros(1, np.int64)] if score else [self._encode(t) for t in targets] or [self._next_word()]
        length = len(self.tokens.ids) + max(map(len, self._targets)) - 1
        if length > self._limit:
            raise ValueError(
                f"The prompt and the target have {length + 1:,} tokens, and the model takes at most {self._limit:,}."
            )
        self._most_kept = max(_MOST_LOGITS // self.network.embedding.weight.shape[0], 1)
        self.passes.size = min(self.passes.size, max(self._most_kept // max(map(len, self._targets)), 1))
        window = getattr(self.network.model.config.get_text_config(), "sliding_window", None) or np.inf
        self._shares = share_prefixes and length <= window and self._sharing_is_right()
        self.route = "shared prefixes" if self._shares else "every prompt run whole"
        self.batcher = Batcher(min(64 * self.passes.size, 4096)) if self._shares else self.batcher
        return " vs ".join(repr(self.tokenizer.decode(ids)) for ids in self._targets)

    def _encode(self, target: str) -> Integers:
        """A target that starts with a word is a new word, unless the prompt ends in a space or a line break."""
        prompt = self.texts[0]
        target = " " * (target[0].isalnum() and target[0].isascii() and not prompt[-1].isspace()) + target
        start, whole, alone = self.tokenizer(
            [prompt, prompt + target, target], add_special_tokens=False, verbose=False
        )["input_ids"]
        if not (ids := whole[len(start) :] if whole[: len(start)] == start else alone):
            raise ValueError(f"The target {target!r} has no tokens.")
        return np.array(ids)

    def _next_word(self) -> Integers:
        ids: list[int] = []
        while len(ids) < _LONGEST_WORD and len(self.tokens.ids) + len(ids) <= self._limit:
            token = int(self._logits(np.append(self.tokens.ids, ids).astype(np.int64)[None], None, 1)[0, 0].argmax())
            so_far, longer = self.tokenizer.decode(ids), self.tokenizer.decode([*ids, token])
            continues = so_far[-1:].isalnum() and longer[len(so_far) :][:1].isalnum()
            if so_far.strip() and not continues and not so_far.endswith("\ufffd"):  # or a character is incomplete
                break
            ids.append(token)
        return np.array(ids)

    def _sharing_is_right(self) -> bool:
        """Recurrent layers, position biases and the like ignore a tree's mask. One small trial tells."""
        kept = np.ones((3, len(self.spans)), bool)
        kept[1, len(self.spans) // 2], kept[2, -1] = False, False
        groups, target = list(self.groups(kept, None)), self._targets[0]
        plain, tolerance = (
            self._plain(groups, target, None),
            2e-4 + 50 * torch.finfo(placement(self.network.model)["dtype"]).eps,
        )
        try:
            return bool(
                np.allclose(self._packed(self._tree(groups, target), target, None), plain, tolerance, tolerance)
            )
        except (RuntimeError, TypeError, ValueError, IndexError, AssertionError):
            return False

    def _logits(self, ids: Integers, noise: Any, keep: Any, **options: Any) -> Any:
        """Only at the places `keep`, or at that many last ones."""
        with self.network.running(noise):
            options |= {"logits_to_keep": keep} if self._keeps else {}
            logits = self.network.model(input_ids=self.network.tensor(ids), use_cache=False, **options).logits
        return logits if self._keeps else logits[:, -keep:] if isinstance(keep, int) else logits[:, keep]

    def _values(self, logits: Any, wanted: Integers) -> Floats:
        """For rows of logits, the log-probability of each wanted token, exact even where it is close to 0."""
        if self.post is not None:
            return as_outputs(self.post(logits), len(logits))[:, 0]
        logits, at = logits.float(), self.network.tensor(wanted)[:, None]
        own = logits.gather(1, at)[:, 0]
        return -np.logaddexp(0, as_outputs(logits.scatter_(1, at, -torch.inf).logsumexp(1) - own, len(own))[:, 0])

    def outputs(self, kept: Masks, replacements: Replacements | None, noises: tuple[int, ...]) -> Floats:
        groups, noise, found = list(self.groups(kept, replacements)), self.noise(noises), []
        for target in self._targets:
            tree = self._tree(groups, target) if self._shares else []
            tokens = sum(ids.size + len(ids) * (len(target) - 1) for _, ids, _ in groups)
            saves = tree and sum(len(chunk.ids) for chunk in tree) < _WORTHWHILE * tokens
            found.append(self._packed(tree, target, noise) if saves else self._plain(groups, target, noise))
        if self.post is not None:
            return found[0][:, None]
        return np.stack([found[1] if len(found) > 1 else np.log(-np.expm1(np.minimum(found[0], -1e-300))), found[0]], 1)

    def _extended(self, groups: Sequence[Group], target: Integers) -> list[Group]:
        """The prompts, each followed by all of the target but its last token."""

        def followed(rows: Integers, tail: Integers) -> Integers:
            return np.hstack([rows, np.tile(tail, (len(rows), 1))])

        return [
            (rows, followed(ids, target[:-1]), followed(places, np.full(len(target) - 1, -1)))
            for rows, ids, places in groups
        ]

    def _plain(self, groups: Sequence[Group], target: Integers, noise: Any) -> Floats:
        def forward(ids: Integers, places: Integers, noise: Any) -> Floats:
            logits = self._logits(ids, self.laid(noise, places), len(target))
            return self._values(logits.flatten(0, 1), np.tile(target, len(ids))).reshape(len(ids), -1).sum(1)

        return self.plainly(self._extended(groups, target), noise, forward)

    def _tree(self, groups: Sequence[Group], target: Integers) -> list[prefixes.Chunk]:
        longest = max(ids.shape[1] for _, ids, _ in groups) + len(target) - 1
        size = max(min(max(_CHUNK, 3 * longest), self._limit), longest)
        return prefixes.pack(self._extended(groups, target), len(target), int(size), self._most_kept)

    def _packed(self, tree: list[prefixes.Chunk], target: Integers, noise: Any) -> Floats:
        found, dtype = np.empty(sum(len(chunk.rows) for chunk in tree)), placement(self.network.model)["dtype"]
        with progress("Running the model") as update:
            for done, chunk in enumerate(tree, 1):
                blind = self.network.tensor(~chunk.sees)[None, None]
                mask = torch.zeros(blind.shape, dtype=dtype, device=blind.device).masked_fill_(
                    blind, torch.finfo(dtype).min
                )
                options = {"attention_mask": mask, "position_ids": self.network.tensor(chunk.depths[None])}
                keep = self.network.tensor(chunk.ends.ravel())
                logits = self._logits(chunk.ids[None], self.laid(noise, chunk.places[None]), keep, **options)[0]
                found[chunk.rows] = (
                    self._values(logits, np.tile(target, len(chunk.rows))).reshape(chunk.ends.shape).sum(1)
                )
                update(done / len(tree))
        return found
