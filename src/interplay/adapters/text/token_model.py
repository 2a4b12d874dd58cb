"""A PyTorch model that reads a text as tokens."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from interplay._utils.validation import (
    check_float,
)
from interplay.adapters.text.game import Reader, Replacements
from interplay.adapters.text.network import Network
from interplay.adapters.text.tokens import MASKINGS, Group, Vocabulary, stand_in, token_ids, tokenize
from interplay.adapters.text.words import as_texts, find
from interplay.core.batching import Batcher
from interplay.core.facts import Span
from interplay.core.outputs import as_outputs
from interplay.core.subsets import Floats, Masks

_TOKENS_A_BATCH = 2048


class Embedded(Reader):
    def __init__(
        self,
        network: Network,
        tokenizer: Any,
        texts: tuple[str, ...],
        spans: list[Span],
        masking: str | None,
        sigma: float | None,
        options: Mapping[str, Any],
        batch_size: int | None,
    ) -> None:
        if tokenizer is None:
            raise ValueError(
                "A PyTorch model needs tokenizer=: a Hugging Face tokenizer, or a mapping from words to ids."
            )
        tokenizer = Vocabulary(tokenizer) if isinstance(tokenizer, Mapping) else tokenizer
        self.tokenizer: Any = tokenizer
        self.network, self.texts, self._options = network, texts, options
        self.tokens = tokenize(tokenizer, texts, spans, network.longest(tokenizer), **options)
        self.spans, transformer = self.tokens.spans, network.is_transformer
        # A transformer finds the end of its input by padding, so padding is no safe default for it.
        self._stand_in, self.masking = stand_in(tokenizer, masking, ["mask"] if transformer else MASKINGS)
        self.empty = (
            getattr(tokenizer, "bos_token_id", None) or stand_in(tokenizer, None, ["padding", "unknown"])[0] or 0
        )
        self.sigma = check_float("noise", (0.01 if transformer else 0.05) if sigma is None else sigma, 0)
        tokens = _TOKENS_A_BATCH * (1 if transformer and network.device.type == "cpu" else 8)
        self.passes = Batcher(max(tokens // max(len(self.tokens.ids), 1), 1) if batch_size is None else batch_size)
        # Inputs run in groups of equal length, so many are taken at once to fill the groups.
        self.batcher = Batcher(self.passes.size * (1 if self._stand_in is not None else 8))

    def groups(self, kept: Masks, replacements: Replacements | None) -> Iterator[Group]:
        if replacements is None:
            return self.tokens.masked(kept, self._stand_in, self.empty)
        spaced = [span.start > 0 and self.texts[span.text][span.start - 1] == " " for span in self.spans]
        spelled = [
            {p: " " * spaced[p] + row[p] for p in np.flatnonzero(~mask).tolist()}
            for mask, row in zip(kept, replacements, strict=True)
        ]
        ids = token_ids(self.tokenizer, {word for row in spelled for word in row.values()})
        return self.tokens.rewritten([{player: ids[word] for player, word in row.items()} for row in spelled])

    def noise(self, seeds: tuple[int, ...]) -> Any:
        return self.network.noise(self.sigma, ~self.tokens.special, seeds) if seeds else None

    def outputs(self, kept: Masks, replacements: Replacements | None, noises: tuple[int, ...]) -> Floats:
        return self.plainly(list(self.groups(kept, replacements)), self.noise(noises), self._forward)

    def plainly(self, groups: Sequence[Group], noise: Any, forward: Callable[..., Floats]) -> Floats:
        def run(ids: np.ndarray, places: np.ndarray) -> Floats:
            return self.passes.run(len(ids), lambda rows: forward(ids[rows], places[rows], noise))

        outputs = np.concatenate([run(ids, places) for _, ids, places in groups])
        return outputs[np.concatenate([rows for rows, _, _ in groups]).argsort()]

    def laid(self, noise: Any, places: np.ndarray) -> Any:
        """The noise of each token."""
        return None if noise is None else noise[self.network.tensor(places)]

    def _forward(self, ids: np.ndarray, places: np.ndarray, noise: Any) -> Floats:
        types = None if self.tokens.types is None else self.tokens.types[places]
        return self._read(self.network(ids, types, self.laid(noise, places)), len(ids))

    def _read(self, outputs: Any, count: int) -> Floats:
        return as_outputs(outputs if self.post is None else self.post(outputs), count)

    def other_outputs(self, texts: Any) -> Floats:
        limit, found = self.network.longest(self.tokenizer), []
        for parts in map(as_texts, texts):
            tokens = tokenize(self.tokenizer, parts, find(parts, "sentences"), limit, **self._options)
            found.append(
                self._read(
                    self.network(tokens.ids[None], None if tokens.types is None else tokens.types[None], None), 1
                )
            )
        return np.concatenate(found)
