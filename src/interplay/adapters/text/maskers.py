"""A masked language model as the imputer for words."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from interplay._utils.validation import (
    check_int,
)
from interplay.adapters.text import words
from interplay.backends import huggingface
from interplay.core.facts import Span
from interplay.core.masker import Masker
from interplay.core.subsets import Floats, Masks, runs_of_equal_masks

_TOKENS_A_BATCH, _MOST_PROJECTED = 2048, 512
_CANDIDATES, _MOST_REMEMBERED = 256, 1 << 14  # words for each gap; gaps


@dataclass(frozen=True)
class MaskedLanguageModel:
    """Fills each removed word with a word drawn from `model`, given the kept ones. The default model is for English.

    Words are drawn apart from each other, among the 256 likeliest that are one token.
    """

    model: Any = "distilbert/distilbert-base-uncased"
    tokenizer: Any = None
    draws: int = 16

    def __post_init__(self) -> None:
        check_int("draws", self.draws, 2)


@lru_cache(maxsize=1)
def _load(imputer: MaskedLanguageModel) -> tuple[Any, Any, list[str], np.ndarray]:
    """The model, its tokenizer, and the spellings and ids of the tokens that are whole words."""
    model, tokenizer = huggingface.model_and_tokenizer(
        imputer.model, imputer.tokenizer, "AutoModelForMaskedLM", "a masked language model"
    )
    if getattr(tokenizer, "mask_token", None) is None:
        raise ValueError("A masked language model needs tokenizer=, with a mask token.")
    anchor, special = tokenizer("the", add_special_tokens=False)["input_ids"], set(tokenizer.all_special_ids)
    ids = [token for token in range(len(tokenizer)) if token not in special]
    spelled = [text.partition(" ")[2] for text in tokenizer.batch_decode([[*anchor, token] for token in ids])]
    whole = [place for place, word in enumerate(spelled) if word.isalnum()]
    return model, tokenizer, [spelled[place] for place in whole], np.array(ids)[whole]


class Filler(Masker):
    def __init__(self, imputer: MaskedLanguageModel, texts: Sequence[str], spans: Sequence[Span]) -> None:
        from interplay.adapters.text.network import Network

        model, self._tokenizer, self.vocabulary, self._ids = _load(imputer)
        self._network, self._texts, self._spans, self.n_samples = Network(model), texts, spans, imputer.draws
        self._known: dict[bytes, tuple[np.ndarray, Floats]] = {}
        self.name = f"words from {getattr(model, 'name_or_path', '') or type(model).__name__} (conditional)"
        length = len(self._tokenizer(*texts, verbose=False)["input_ids"])
        if length > (limit := self._network.longest(self._tokenizer)) or any(
            self._tokenizer.mask_token in t for t in texts
        ):
            raise ValueError(
                f"The masked language model takes a text of at most {limit:,} tokens, without its own mask token."
            )
        self._batch = max(min(_TOKENS_A_BATCH, _MOST_PROJECTED) // length, 1)

    def draw(self, count: int, rng: np.random.Generator) -> Floats:
        return rng.random((count, len(self._spans)))

    def fill(self, hidden: Masks, seeds: Floats) -> np.ndarray:
        """For each hidden player, a place in `vocabulary`."""
        stretches, out = (
            [(rows, mask) for rows, mask in runs_of_equal_masks(hidden) if mask.any()],
            np.zeros(hidden.shape, np.intp),
        )
        for start in range(0, len(stretches), self._batch):
            part = stretches[start : start + self._batch]
            if len(self._known) * len(self._spans) > _MOST_REMEMBERED:
                self._known.clear()
            self._predict([mask for _, mask in part if mask.tobytes() not in self._known])
            for rows, mask in part:
                candidates, cumulative = self._known[mask.tobytes()]
                picks = (seeds[rows][:, mask, None] > cumulative[:, :-1]).sum(-1)
                out[rows, mask] = candidates[np.arange(len(candidates)), picks]
        return out

    def _predict(self, masks: list[Masks]) -> None:
        if not masks:
            return
        token = self._tokenizer.mask_token
        gapped = [words.rewrite(self._texts, self._spans, [token if gap else None for gap in mask]) for mask in masks]
        inputs = self._tokenizer(
            *map(list, zip(*gapped, strict=True)), padding=True, padding_side="right", return_tensors="pt"
        )
        with self._network.running(None):
            logits = self._network.model(**inputs.to(self._network.device)).logits
        for mask, row, ids in zip(masks, logits, inputs["input_ids"], strict=True):
            likeliest = row[ids == self._tokenizer.mask_token_id][:, self._ids].topk(min(_CANDIDATES, len(self._ids)))
            self._known[mask.tobytes()] = (
                likeliest.indices.cpu().numpy(),
                likeliest.values.cpu().double().softmax(1).cumsum(1).numpy(),
            )
