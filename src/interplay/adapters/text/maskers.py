"""Words that stand in for the removed ones. A masker's `fill` returns an array (rows, players) of strings."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple, TypeAlias, final

import numpy as np

from interplay._utils.types import FilePath, Model, Preprocessor
from interplay._utils.validation import check_int
from interplay.adapters.text import words
from interplay.backends import huggingface
from interplay.core.adapter import check_stand_ins
from interplay.core.facts import Span
from interplay.core.masker import ConvertingMasker, Masker
from interplay.core.subsets import Floats, Integers, Masks, runs_of_equal_masks

# Every token of a pass is projected on the whole vocabulary, so passes are small.
_TOKENS_PER_PASS = 512
_CANDIDATES_PER_GAP = 256
_MAX_REMEMBERED_GAPS = 1 << 14


@final
@dataclass(frozen=True)
class MaskedLanguageModel:
    """Fills each removed word with a word drawn from a masked language model, given the kept ones.

    Words are drawn apart from each other, among the 256 likeliest that are one token.

    Args:
        model: A Hugging Face name, folder, pipeline or model. The default is for English.
        tokenizer: The tokenizer of a model that is loaded already.
        draws: How many draws a score averages.

    Example:
        >>> import interplay as ip
        >>> from transformers import BertConfig, BertForMaskedLM, BertTokenizer
        >>> vocabulary = "[PAD] [UNK] [CLS] [SEP] [MASK] the not bad good".split()
        >>> tokenizer = BertTokenizer(vocab={word: index for index, word in enumerate(vocabulary)})
        >>> config = BertConfig(vocab_size=9, hidden_size=12, num_hidden_layers=1, intermediate_size=12)
        >>> imputer = ip.MaskedLanguageModel(BertForMaskedLM(config), tokenizer, draws=4)
        >>> game = ip.text(lambda texts: [len(text.split()) for text in texts], "not bad", imputer=imputer)
        >>> game([[False, True]])  # The removed word is replaced, not deleted.
        array([2.])
    """

    model: Model = "distilbert/distilbert-base-uncased"
    tokenizer: Preprocessor = None
    draws: int = 16

    def __post_init__(self) -> None:
        check_int("draws", self.draws, minimum=2)


ImputerOption: TypeAlias = FilePath | MaskedLanguageModel | Masker


class _LoadedModel(NamedTuple):
    model: Model
    tokenizer: Preprocessor
    # The tokens that are whole words.
    words: np.ndarray
    word_ids: Integers


class _Distribution(NamedTuple):
    """For each gap of one mask, its likeliest words as indices in `_LoadedModel.words`."""

    candidates: Integers
    cumulative_probabilities: Floats


@lru_cache(maxsize=1)
def _load(imputer: MaskedLanguageModel, device: str) -> _LoadedModel:
    device = device if huggingface.is_name(imputer.model) else "auto"
    model, tokenizer = huggingface.load(imputer.model, imputer.tokenizer, huggingface.MASKED_LM, device)
    if getattr(tokenizer, "mask_token", None) is None:
        raise ValueError("A masked language model needs tokenizer=, with a mask token.")
    special = set(tokenizer.all_special_ids)
    ids = [token for token in range(len(tokenizer)) if token not in special]
    # A token starts a word if, after another word, it is decoded with a space before it.
    anchor = tokenizer("the", add_special_tokens=False)["input_ids"]
    spellings = [text.partition(" ")[2] for text in tokenizer.batch_decode([[*anchor, token] for token in ids])]
    is_word = [spelling.isalnum() for spelling in spellings]
    return _LoadedModel(model, tokenizer, np.array(spellings, object)[is_word], np.array(ids)[is_word])


class LanguageModelMasker(Masker):
    """A sample is a uniform number for each player, which picks a word from that gap's distribution."""

    def __init__(self, imputer: MaskedLanguageModel, texts: Sequence[str], spans: Sequence[Span], device: str) -> None:
        from interplay.adapters.text.network import Network

        self._loaded = _load(imputer, device)
        model, tokenizer, _, _ = self._loaded
        self.name = f"words from {getattr(model, 'name_or_path', '') or type(model).__name__} (conditional)"
        self.n_samples = imputer.draws
        self._network = Network(model)
        self._texts = texts
        self._spans = spans
        self._distributions: dict[bytes, _Distribution] = {}
        n_tokens = len(tokenizer(*texts, verbose=False)["input_ids"])
        max_tokens = self._network.max_tokens(tokenizer)
        if n_tokens > max_tokens or any(tokenizer.mask_token in text for text in texts):
            raise ValueError(
                f"The masked language model takes a text of at most {max_tokens:,} tokens, without its own mask token."
            )
        self._masks_per_pass = max(_TOKENS_PER_PASS // n_tokens, 1)

    def draw(self, n_samples: int, rng: np.random.Generator) -> Floats:
        return rng.random((n_samples, len(self._spans)))

    def fill(self, original: list[str], removed: Masks, samples: Floats) -> np.ndarray:
        runs = [(rows, mask) for rows, mask in runs_of_equal_masks(removed) if mask.any()]
        indices = np.zeros(removed.shape, np.intp)
        for start in range(0, len(runs), self._masks_per_pass):
            some_runs = runs[start : start + self._masks_per_pass]
            if len(self._distributions) * len(self._spans) > _MAX_REMEMBERED_GAPS:
                self._distributions.clear()
            self._predict([mask for _, mask in some_runs if mask.tobytes() not in self._distributions])
            for rows, mask in some_runs:
                candidates, cumulative = self._distributions[mask.tobytes()]
                picks = (samples[rows][:, mask, None] > cumulative[:, :-1]).sum(-1)
                indices[rows, mask] = candidates[np.arange(len(candidates)), picks]
        return self._loaded.words[indices]

    def identity(self) -> object:
        return self._loaded.model, self._loaded.words

    def _predict(self, masks: list[Masks]) -> None:
        if not masks:
            return
        model, tokenizer, _, word_ids = self._loaded
        with_gaps = [
            words.rewrite(self._texts, self._spans, [tokenizer.mask_token if is_gap else None for is_gap in mask])
            for mask in masks
        ]
        firsts_and_seconds = map(list, zip(*with_gaps, strict=True))
        inputs = tokenizer(*firsts_and_seconds, padding=True, padding_side="right", return_tensors="pt")
        with self._network.running(None):
            logits = model(**inputs.to(self._network.device)).logits
        for mask, text_logits, ids in zip(masks, logits, inputs["input_ids"], strict=True):
            gap_logits = text_logits[ids == tokenizer.mask_token_id][:, word_ids]
            likeliest = gap_logits.topk(min(_CANDIDATES_PER_GAP, len(word_ids)))
            cumulative = likeliest.values.cpu().double().softmax(1).cumsum(1)
            self._distributions[mask.tobytes()] = _Distribution(likeliest.indices.cpu().numpy(), cumulative.numpy())


def _fill(masker: Masker, original: list[str], removed: Masks, samples: Floats) -> np.ndarray:
    filled = check_stand_ins(masker.fill(list(original), removed.copy(), samples), removed.shape).astype(object)
    if not all(isinstance(word, str) and word.strip() for word in filled[removed]):
        raise ValueError("The masker must give a word for each removed one. To delete words, use masking='deletion'.")
    return filled


def make_masker(imputer: ImputerOption, texts: Sequence[str], spans: Sequence[Span], device: str) -> Masker:
    """The masker for a user's `imputer=`. One that is given by name is loaded on the `device`."""
    if isinstance(imputer, Masker):
        return ConvertingMasker(imputer, partial(_fill, imputer))
    if huggingface.is_name(imputer):
        imputer = MaskedLanguageModel() if imputer == "conditional" else MaskedLanguageModel(imputer)
    if not isinstance(imputer, MaskedLanguageModel):
        raise TypeError(
            "imputer must be 'conditional', the name of a masked language model, an ip.MaskedLanguageModel or an "
            "ip.Masker."
        )
    return LanguageModelMasker(imputer, texts, spans, device)
