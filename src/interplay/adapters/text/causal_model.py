"""The probability that a causal language model gives to a continuation of masked prompts."""

import copy
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import cast

import numpy as np
import torch

from interplay._utils.types import Model, ModelInput, ScoreFunction
from interplay._utils.validation import check_float, check_int
from interplay.adapters.text import continuations
from interplay.adapters.text.continuation_scores import Scorer
from interplay.adapters.text.game import example_outputs
from interplay.adapters.text.language_model import LanguageModel
from interplay.adapters.text.masked_prompts import MaskedPrompts
from interplay.adapters.text.noise import LANGUAGE_MODEL_NOISE, PromptNoise
from interplay.adapters.text.prompts import content_of, vocabulary_of, with_content
from interplay.adapters.text.readings import Continuations, Reading
from interplay.adapters.text.sequences import Sequences
from interplay.adapters.text.text_model import Replacements, TextModel, span_bounds
from interplay.adapters.text.tree_runner import Branches, TreeRunner
from interplay.backends.bfloat16 import BuiltOnCopy, gains_from_bfloat16
from interplay.core.adapter import Identity
from interplay.core.outputs import as_outputs
from interplay.core.subsets import Floats, Integers, Masks, end_masks

# A copy in bfloat16 runs the context this many times: once to keep it, and for its checks.
_CONTEXT_PASSES = 3


class CausalModel(TextModel):
    """Its outputs are two log-probabilities: of the rival or of anything else, and of the target.

    With a `score`, the one output is what that makes of the next token's logits.

    Attributes:
        target_names: The continuations, as results name them.
        examples: The outputs for the unmasked prompt, by the plain call.
    """

    has_format_1_inputs = False

    def __init__(
        self,
        language_model: LanguageModel,
        prompts: MaskedPrompts,
        masking: str,
        noise: float | None,
        targets: Sequence[str],
        add_space: bool | None,
        score: ScoreFunction | None,
        share_prefixes: bool,
        batch_size: int | None,
    ) -> None:
        self.texts = (prompts.text,)
        self.spans = prompts.spans
        self.masking = masking
        self._prompts = prompts
        self._tokenizer = prompts.format.tokenizer
        self._score = score
        if noise is None:
            noise = LANGUAGE_MODEL_NOISE if prompts.is_traceable else 0
        self.noise_std = check_float("noise", noise, minimum=0)
        if self.noise_std:
            prompts.require_traceable("noise", "Leave noise= out.")
        if len(prompts.ids) > language_model.max_tokens:
            raise ValueError(
                f"The prompt has {len(prompts.ids):,} tokens, and the model takes at most "
                f"{language_model.max_tokens:,}. Shorten it."
            )

        self._run_on(language_model)
        self._batch_size = None if batch_size is None else check_int("batch_size", batch_size, minimum=1)
        self._trees = self._new_trees() if share_prefixes and len(prompts.ids) <= language_model.window else None

        # A long prompt is dear. So its next word comes from shared prefixes, if one plain call then bears them out.
        # Their agreement also shows that the model is repeatable.
        is_guessed = not targets and score is None and self._trees is not None
        self._set_targets(self._encode(targets, add_space, self._guess_token if is_guessed else self._next_token))
        self.examples = self.outputs(end_masks(len(self.spans))[:1], None, ())
        if not self._scorer.shares_rightly():
            if is_guessed:
                self._set_targets(self._encode(targets, add_space, self._next_token))
            self.examples = example_outputs(self, with_empty=False)

    @property
    def route(self) -> str:  # type: ignore[override]
        own = self._scorer
        quick = (self._in_bfloat16.latest or self)._scorer
        if quick.route == own.route or not own.has_shared:
            return quick.route
        return f"{own.route}; in bfloat16, {quick.route}"

    def outputs(self, kept: Masks, replacements: Replacements | None, noise_seeds: tuple[int, ...]) -> Floats:
        noise = self._noise.of(noise_seeds)
        return self._outputs(self._prompts.tokens(kept, replacements, with_places=noise is not None), noise)

    def predict(self, texts: Iterable[ModelInput]) -> Floats:
        prompt_format = self._prompts.format
        rendered = prompt_format.render([with_content(self._prompts.prompt, content_of(text)) for text in texts])
        return self._outputs(Sequences.of([encoded.ids for encoded in prompt_format.encode(rendered)]), None)

    def gains_from_bfloat16(self, n_rows: int) -> bool:
        n_context = self._prompts.n_context if self._scorer.is_sharing else 0
        n_tokens = len(self._prompts.ids) - n_context + max(map(len, self._targets.ids), default=1)
        return gains_from_bfloat16(self.model, n_rows - _CONTEXT_PASSES * n_context // n_tokens, n_tokens)

    def in_bfloat16(self) -> "CausalModel":
        language_model = self._language_model.in_bfloat16()
        return self._in_bfloat16.get(language_model.network.model, partial(self._copy_on, language_model))

    def _copy_on(self, language_model: LanguageModel) -> "CausalModel":
        other = copy.copy(self)
        other._run_on(language_model)
        other._trees = other._new_trees() if self._scorer.is_sharing else None
        other._set_targets(self._targets.ids)
        return other

    def _run_on(self, language_model: LanguageModel) -> None:
        self.model = language_model.network.model
        self._language_model = language_model
        self._noise = PromptNoise(language_model.network, self.noise_std, np.ones(len(self._prompts.ids), bool))
        self._in_bfloat16: BuiltOnCopy[CausalModel] = BuiltOnCopy()

    def identity(self) -> Identity:
        prompts = self._prompts
        setup = self._score, prompts.format.identity(), self.masking, self.noise_std
        prompt = prompts.prompt, prompts.rendered, span_bounds(self.spans), prompts.ids
        return Identity((self.model, vocabulary_of(self._tokenizer)), setup, (prompt, self._targets.ids))

    def _new_trees(self) -> TreeRunner | None:
        max_tokens = self._batch_size and self._batch_size * len(self._prompts.ids)
        return TreeRunner.if_possible(self._language_model, max_tokens)

    def _set_targets(self, targets: Sequence[Sequence[int]]) -> None:
        self._targets = Continuations(targets)
        self.target_names = [repr(self._tokenizer.decode(ids)) for ids in targets]
        readings = self._targets.readings() if self._score is None else [Reading((), self._read_next_token)]
        self._scorer = self._new_scorer(readings)
        self.batcher = self._scorer.batcher

    def _new_scorer(self, readings: Sequence[Reading]) -> Model:
        return Scorer(
            self._language_model,
            readings,
            len(self._prompts.ids),
            self._trees,
            self._batch_size,
            reads_log_odds=self._score is None,
            n_context=self._prompts.n_context,
        )

    def _outputs(self, prompts: Sequences, noise: torch.Tensor | None) -> Floats:
        numbers = self._scorer(prompts, noise)
        if self._score is not None:
            return numbers
        target, *rivals = (tokens.sum(1) for tokens in self._targets.log_probabilities(numbers))
        # log(1 − p), kept finite where p rounds to 1.
        rival = rivals[0] if rivals else np.log(-np.expm1(np.minimum(target, -1e-300)))
        return np.stack([rival, target], 1)

    def _read_next_token(self, logits: torch.Tensor, steps: Integers) -> torch.Tensor:
        scores = cast(ScoreFunction, self._score)(logits)
        if isinstance(scores, torch.Tensor) and scores.shape == (len(logits),):
            return scores.detach()[:, None].clone()  # A view would keep all logits alive.
        numbers = as_outputs(scores, len(logits))
        if numbers.shape[1] != 1:
            raise ValueError(f"score must give one number for each prompt, not {numbers.shape[1]:,}.")
        return torch.tensor(numbers)

    def _encode(
        self, targets: Sequence[str], add_space: bool | None, next_token: Callable[[Sequence[int]], int]
    ) -> list[list[int]]:
        prompts = self._prompts
        if self._score is not None:
            return []
        if not targets:
            room = self._language_model.max_tokens - len(prompts.ids) + 1
            return [continuations.next_word(self._tokenizer, next_token, room)]
        spellings = continuations.spellings(prompts.format, prompts.prompt, targets, add_space)
        encoded = spellings[0] if len(spellings) == 1 else max(spellings, key=self._log_probability_of_any)
        return self._distinct(targets, encoded)

    def _distinct(self, targets: Sequence[str], encoded: list[list[int]]) -> list[list[int]]:
        if len(encoded) == 2 and encoded[0] == encoded[1]:
            raise ValueError(f"The targets {tuple(targets)!r} are the same tokens after this prompt. Change one.")
        return encoded

    def _log_probability_of_any(self, targets: list[list[int]]) -> float:
        return float(np.logaddexp.reduce([self._log_probability(ids) for ids in targets]))

    def _log_probability(self, target: list[int]) -> float:
        """Of a continuation of the whole prompt."""
        ids = np.array([[*self._prompts.ids, *target[:-1]]])
        if ids.shape[1] > self._language_model.max_tokens:
            return -np.inf
        [logits] = self._language_model.last_logits(ids, len(target), None, trim=True)
        return float(logits.float().log_softmax(1)[range(len(target)), target].sum())

    def _guess_token(self, so_far: Sequence[int]) -> int:
        prompt = Sequences.of([[*self._prompts.ids, *so_far]])
        readings = [Reading((), lambda logits, steps: logits.argmax(1, keepdim=True))]
        if self._trees is not None and prompt.longest <= self._language_model.window:
            with suppress(Exception):  # A model that the route does not suit may fail in any way.
                return int(self._trees.read(Branches.of(prompt, readings), readings, None).item())
        return self._next_token(so_far)

    def _next_token(self, so_far: Sequence[int]) -> int:
        ids = np.array([[*self._prompts.ids, *so_far]])
        return int(self._language_model.last_logits(ids, 1, None, trim=True).argmax())
