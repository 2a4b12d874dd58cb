"""The probability that a causal language model gives to a continuation of masked prompts."""

from collections.abc import Mapping, Sequence

import numpy as np
import torch

from interplay._utils.progress import progress
from interplay._utils.types import Preprocessor, ScoreFunction
from interplay.adapters.text import prefixes
from interplay.adapters.text.network import Network
from interplay.adapters.text.text_model import Replacements
from interplay.adapters.text.token_model import TokenModel
from interplay.adapters.text.tokens import TokenBatch
from interplay.backends.torch import placement
from interplay.core.adapter import Identity
from interplay.core.batching import Batcher
from interplay.core.facts import Span
from interplay.core.outputs import as_outputs
from interplay.core.subsets import Floats, Integers, Masks

_MAX_WORD_TOKENS = 8
_MAX_LOGITS = 1 << 24  # in one pass
# A packed pass has this many tokens, or this many times those of the longest prompt.
_PACKED_TOKENS = 384
_PACKED_PROMPTS = 3
# Packing is used where it leaves at most this share of the tokens.
_WORTHWHILE_SHARE = 0.75
# More masks share more prefixes, so this many passes' worth is asked for at once, up to a limit.
_PASSES_PER_SHARING_BATCH = 64
_MAX_SHARING_BATCH = 4096
# The two routes agree if they differ by this much, plus this many units of the model's rounding.
_SHARING_TOLERANCE = 2e-4
_SHARING_ROUNDING_UNITS = 50


class CausalModel(TokenModel):
    """Its outputs are two log-probabilities: of the rival or of anything else, and of the target.

    With a `score`, the one output is what that makes of the next token's logits.

    Attributes:
        target_name: The continuations, as results name them.
    """

    def __init__(
        self,
        network: Network,
        tokenizer: Preprocessor,
        prompt: str,
        spans: list[Span],
        masking: str | None,
        noise: float | None,
        tokenizer_options: Mapping[str, object],
        score: ScoreFunction | None,
        batch_size: int | None,
        targets: Sequence[str],
        share_prefixes: bool,
    ) -> None:
        super().__init__(network, tokenizer, (prompt,), spans, masking, noise, tokenizer_options, score, batch_size)
        if score is not None:
            self._targets = [np.zeros(1, np.int64)]  # Any one token, so that one position is read.
        else:
            self._targets = [self._encode(target) for target in targets] or [self._next_word()]
        self.target_name = " vs ".join(repr(self._tokenizer.decode(ids)) for ids in self._targets)
        target_length = max(map(len, self._targets))
        length = len(self._tokens.ids) + target_length - 1
        if length > self._max_tokens:
            raise ValueError(
                f"The prompt and the target have {length + 1:,} tokens, and the model takes at most "
                f"{self._max_tokens:,}."
            )
        self._max_positions = max(_MAX_LOGITS // network.embedding.weight.shape[0], 1)
        self._passes.size = min(self._passes.size, max(self._max_positions // target_length, 1))

        window = getattr(network.model.config.get_text_config(), "sliding_window", None) or np.inf
        self._shares_prefixes = share_prefixes and length <= window and self._sharing_is_right()
        self.route = "shared prefixes" if self._shares_prefixes else "every prompt run whole"
        if self._shares_prefixes:
            size = min(_PASSES_PER_SHARING_BATCH * self._passes.size, _MAX_SHARING_BATCH)
            self.batcher = Batcher(size, first_paced=self._passes.size)

    def outputs(self, kept: Masks, replacements: Replacements | None, noise_seeds: tuple[int, ...]) -> Floats:
        groups = self._groups(kept, replacements)
        noise = self._draw_noise(noise_seeds)
        first, *rivals = (self._score_target(groups, target, noise) for target in self._targets)
        if self._score is not None:
            return first[:, None]
        # log(1 − p), kept finite where p rounds to 1.
        rival = rivals[0] if rivals else np.log(-np.expm1(np.minimum(first, -1e-300)))
        return np.stack([rival, first], 1)

    def identity(self) -> Identity:
        identity = super().identity()
        return identity._replace(input=(identity.input, self._targets))

    # The continuation

    def _encode(self, target: str) -> Integers:
        """A target that starts with a word is a new word, unless the prompt ends in a space or a line break."""
        prompt = self.texts[0]
        if target[0].isalnum() and target[0].isascii() and not prompt[-1].isspace():
            target = " " + target
        encoded = self._tokenizer([prompt, prompt + target, target], add_special_tokens=False, verbose=False)
        prompt_ids, joined_ids, target_ids = encoded["input_ids"]
        if joined_ids[: len(prompt_ids)] == prompt_ids:
            target_ids = joined_ids[len(prompt_ids) :]
        if not target_ids:
            raise ValueError(f"The target {target!r} has no tokens.")
        return np.array(target_ids)

    def _next_word(self) -> Integers:
        """Greedy tokens, up to the end of a word."""
        ids: list[int] = []
        while len(ids) < _MAX_WORD_TOKENS and len(self._tokens.ids) + len(ids) <= self._max_tokens:
            sequence = np.append(self._tokens.ids, ids).astype(np.int64)
            token = int(self._logits(sequence[None], None, 1)[0, 0].argmax())
            so_far = self._tokenizer.decode(ids)
            added = self._tokenizer.decode([*ids, token])[len(so_far) :]
            word_goes_on = so_far[-1:].isalnum() and added[:1].isalnum()
            character_is_incomplete = so_far.endswith("\ufffd")
            if so_far.strip() and not word_goes_on and not character_is_incomplete:
                break
            ids.append(token)
        return np.array(ids)

    # The two routes

    def _score_target(self, groups: Sequence[TokenBatch], target: Integers, noise: torch.Tensor | None) -> Floats:
        if self._shares_prefixes:
            chunks = self._pack(groups, target)
            n_unpacked = sum(ids.size + len(ids) * (len(target) - 1) for _, ids, _ in groups)
            if sum(len(chunk.ids) for chunk in chunks) < _WORTHWHILE_SHARE * n_unpacked:
                return self._score_packed(chunks, target, noise)
        return self._score_unpacked(groups, target, noise)

    def _sharing_is_right(self) -> bool:
        """Recurrent layers, position biases and the like ignore a tree's attention mask. One small trial tells."""
        kept = np.ones((3, len(self.spans)), bool)
        kept[1, len(self.spans) // 2] = False
        kept[2, -1] = False
        groups = self._groups(kept, None)
        target = self._targets[0]
        expected = self._score_unpacked(groups, target, None)
        tolerance = _SHARING_TOLERANCE + _SHARING_ROUNDING_UNITS * torch.finfo(placement(self.model)["dtype"]).eps
        try:
            packed = self._score_packed(self._pack(groups, target), target, None)
        except (RuntimeError, TypeError, ValueError, IndexError, AssertionError):
            return False
        return bool(np.allclose(packed, expected, tolerance, tolerance))

    def _score_unpacked(self, groups: Sequence[TokenBatch], target: Integers, noise: torch.Tensor | None) -> Floats:
        def forward(ids: Integers, places: Integers, noise: torch.Tensor | None) -> Floats:
            logits = self._logits(ids, self._token_noise(noise, places), len(target))
            return self._sum_over_target(logits.flatten(0, 1), target)

        return self._run_unpacked(_followed_by(groups, target), noise, forward)

    def _pack(self, groups: Sequence[TokenBatch], target: Integers) -> list[prefixes.Chunk]:
        longest = max(ids.shape[1] for _, ids, _ in groups) + len(target) - 1
        size = min(max(_PACKED_TOKENS, _PACKED_PROMPTS * longest), self._max_tokens)
        return prefixes.pack(_followed_by(groups, target), len(target), int(max(size, longest)), self._max_positions)

    def _score_packed(self, chunks: list[prefixes.Chunk], target: Integers, noise: torch.Tensor | None) -> Floats:
        scores = np.empty(sum(len(chunk.rows) for chunk in chunks))
        dtype = placement(self.model)["dtype"]
        tensor = self._network.tensor
        with progress("Running the model") as update:
            for n_done, chunk in enumerate(chunks, start=1):
                is_hidden = tensor(~chunk.attention_mask)[None, None]
                attention_mask = torch.zeros(is_hidden.shape, dtype=dtype, device=is_hidden.device)
                attention_mask.masked_fill_(is_hidden, torch.finfo(dtype).min)
                logits = self._logits(
                    chunk.ids[None],
                    self._token_noise(noise, chunk.places[None]),
                    tensor(chunk.ends.ravel()),
                    attention_mask=attention_mask,
                    position_ids=tensor(chunk.depths[None]),
                )
                scores[chunk.rows] = self._sum_over_target(logits[0], target)
                update(n_done / len(chunks))
        return scores

    def _logits(
        self, ids: Integers, noise: torch.Tensor | None, positions: int | torch.Tensor, **options: torch.Tensor
    ) -> torch.Tensor:
        """The logits at some `positions`, or at that many last ones."""
        network = self._network
        with network.running(noise):
            if "logits_to_keep" in network.arguments:
                return self.model(
                    input_ids=network.tensor(ids), use_cache=False, logits_to_keep=positions, **options
                ).logits
            logits = self.model(input_ids=network.tensor(ids), use_cache=False, **options).logits
        return logits[:, -positions:] if isinstance(positions, int) else logits[:, positions]

    def _sum_over_target(self, logits: torch.Tensor, target: Integers) -> Floats:
        """The target's log-probability after each prompt, from one row of logits for each prompt and target token."""
        if self._score is not None:
            return self._read(logits, len(logits))[:, 0]
        n_prompts = len(logits) // len(target)
        logits = logits.float()
        wanted = self._network.tensor(np.tile(target, n_prompts))[:, None]
        wanted_logits = logits.gather(1, wanted)[:, 0]
        # Going through the odds against the token keeps a log-probability exact even where it is close to 0.
        log_odds_against = logits.scatter_(1, wanted, -torch.inf).logsumexp(1) - wanted_logits
        log_probabilities = -np.logaddexp(0, as_outputs(log_odds_against, len(logits))[:, 0])
        return log_probabilities.reshape(n_prompts, -1).sum(1)


def _followed_by(groups: Sequence[TokenBatch], target: Integers) -> list[TokenBatch]:
    """The prompts, each followed by all of the target but its last token. Those tokens get no noise."""

    def append(rows: Integers, tail: Integers) -> Integers:
        return np.hstack([rows, np.tile(tail, (len(rows), 1))])

    no_place = np.full(len(target) - 1, -1)
    return [(rows, append(ids, target[:-1]), append(places, no_place)) for rows, ids, places in groups]
