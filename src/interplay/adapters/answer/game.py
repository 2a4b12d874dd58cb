"""The game of an answer: its players are the parts of a chat, and its targets the answer's sentences."""

from typing import Self, cast

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from interplay._utils.types import FilePath, Target
from interplay.adapters.answer.chat import Chat, Messages
from interplay.adapters.answer.chat_model import ChatModel
from interplay.adapters.answer.spans import Range, SpanReadout, find_span
from interplay.backends.compute_options import in_precision
from interplay.core.evaluator import Evaluator
from interplay.core.facts import NETWORK_SALIENCE, AnswerFacts, Facts
from interplay.core.game import Game
from interplay.core.identity.digests import check_key
from interplay.core.imputed_game import ImputedGame
from interplay.core.masker import NoStandIns
from interplay.core.precision import Bfloat16Evaluator
from interplay.core.readout import Readout
from interplay.core.subsets import Masks, as_masks, end_masks

# The error of bfloat16 is measured on the whole prompt, the empty one and two others. Two at a time need no checks.
_N_TRIAL_MASKS = 4
# It may move a token's log-probability by this much, in the root mean square. That is far below any citation's effect.
_MAX_TOKEN_ERROR = 0.1


class AnswerGame(ImputedGame):
    """What `answer` returns. Its score is that of the whole answer, and its `targets` are the answer's sentences.

    Attributes:
        text: The answer.

    Example:
        >>> import interplay as ip
        >>> def model(messages):
        ...     return "It is in Lyon." if "Lyon" in messages[-1]["content"] else "I do not know."
        >>> game = ip.answer(model, [ip.Part("wiki", "The mill is in Lyon."), "Where is the mill?"])
        >>> game.text
        'It is in Lyon.'
        >>> game.messages([False])
        [{'role': 'user', 'content': 'Where is the mill?'}]
    """

    def __init__(
        self,
        chat_model: ChatModel,
        chat: Chat,
        text: str,
        output: str | None,
        precision: str,
        contrast: tuple[Range, str] | None = None,
    ) -> None:
        self.text = text
        self._chat_model = chat_model
        self._chat = chat
        self._output = output
        self._precision = precision
        self._contrast = contrast
        self._bfloat16_variants: dict[tuple[str, int], Game] = {}

        if contrast is None:
            scoring = chat_model.scoring(chat, text, None)
        else:
            (start, end), alternative = contrast
            scoring = chat_model.scoring(chat, text[:end], text[:start] + alternative)
        if scoring.readout is not None and output is not None:
            raise ValueError("output= applies only to a model that scores the answer's tokens. Leave it out.")
        readout = scoring.readout or SpanReadout.of(text, scoring.ranges, output or "log-probability")
        if contrast is not None:
            readout = readout.contrasted(*contrast)
            if scoring.readout is None:
                _require_rivals(text[slice(*contrast[0])], contrast[1])

        evaluator = Evaluator(scoring.adapter, NoStandIns("deletion"), np.zeros((1, 0)), scoring.batcher)
        evaluator.remember(end_masks(len(chat.players))[:1], scoring.original_output[None])
        answer = AnswerFacts(text, 0, len(text), chat.passages, chat.question)
        facts = replace(scoring.facts, salience=NETWORK_SALIENCE, answer=answer)
        super().__init__(chat.players, evaluator, readout, facts, scoring.original_output)

    def _assemble(
        self, players: tuple[str, ...], evaluator: Evaluator, readout: Readout, facts: Facts, can_perturb: bool
    ) -> None:
        read = cast(SpanReadout, readout)
        start, end = read.span or (0, len(self.text))
        answer = replace(cast(AnswerFacts, facts.answer), start=start, end=end, alternative=read.alternative)
        super()._assemble(players, evaluator, readout, replace(facts, answer=answer), can_perturb)

    def span(self, span: str | Range, against: str | None = None) -> "AnswerGame":
        """Make the game of some words of the answer, given the words before them.

        Args:
            span: Words that occur once in the answer, or their (start, end).
            against: Other words in their place. The score is then the log-odds of the one against the other.

        Returns:
            A game that shares this one's model calls. A contrast makes calls of its own.
        """
        if against is None:
            [game] = self.for_targets([cast(Target, span)]).values()
            return cast(AnswerGame, game)
        return answer_game(self._chat_model, self._chat, self.text, (span, against), None, self._precision)

    def messages(self, mask: ArrayLike | None = None) -> Messages:
        """Show the chat that the model gets.

        Args:
            mask: For each player, whether it is kept; by default all are.

        Returns:
            Plain messages, without the removed parts.
        """
        n_players = len(self.players)
        return self._chat.messages(end_masks(n_players)[0] if mask is None else as_masks(mask, n_players)[0])

    def prompt(self, mask: ArrayLike | None = None) -> str | None:
        """Show `messages` as the model's template writes them.

        Args:
            mask: For each player, whether it is kept; by default all are.

        Returns:
            The text, or None for a server or a function that applies its own template.
        """
        return self._chat_model.render(self.messages(mask))

    def cached(self, path: FilePath, key: str | None = None) -> Game:
        chat_model = None if self._parent else self._chat_model.cached(path, key if key is None else check_key(key))
        if chat_model is None:
            return super().cached(path, key)
        return AnswerGame(chat_model, self._chat, self.text, self._output, self._precision, self._contrast)

    @property
    def is_costly(self) -> bool:
        return True

    def _measured_error(self, evaluator: Bfloat16Evaluator, masks: Masks) -> float | None:
        """Every token shows the error, so a few masks will do. All tokens decide, so that all spans share calls."""
        try:
            pairs = [evaluator.in_both_precisions(two) for two in np.split(masks[:_N_TRIAL_MASKS], _N_TRIAL_MASKS // 2)]
        except Exception:  # A model that does not suit bfloat16 may fail in any way.
            return None
        found, expected = (np.vstack(outputs) for outputs in zip(*pairs, strict=True))
        errors = found - expected
        if not np.sqrt(np.mean(errors**2)) <= _MAX_TOKEN_ERROR:
            return None
        # The tokens' errors add up as independent ones do, unless the scores themselves show more.
        scores = self._readout(expected)
        readout = cast(SpanReadout, self._readout)
        tokens = np.arange(errors.shape[1])
        read = tokens[readout.is_read] if readout.alternative is None else tokens
        by_token = [readout(expected + errors * (tokens == token)) - scores for token in read]
        variance = max(np.square(by_token).sum(0).mean(), np.mean((self._readout(found) - scores) ** 2))
        return float(np.sqrt(variance))

    def _with_bfloat16(self, evaluator: Evaluator) -> Self:
        game = super()._with_bfloat16(evaluator)
        game._raw_variants = self._bfloat16_variants
        return game

    def _on_other_input(self, evaluator: Evaluator) -> Game:
        game = self._copy(evaluator, self._readout)
        game._original_output = None
        game._raw_variants = {}
        game._bfloat16_variants = {}
        return game


def _require_rivals(words: str, alternative: str) -> None:
    """The probability of some tokens includes that of all that start with them."""
    shorter, longer = sorted([words, alternative], key=len)
    if longer.startswith(shorter):
        raise ValueError(
            f"{longer!r} starts with {shorter!r}, so the model need not choose between them. Add the word or the mark "
            "that follows to both."
        )


def answer_game(
    chat_model: ChatModel, chat: Chat, text: str, target: Target, output: str | None, precision: str
) -> AnswerGame:
    """The game of the whole answer, of a span, or of a pair of a span and its alternative."""
    contrast = None
    if isinstance(target, tuple | list) and len(target) == 2 and isinstance(target[1], str):
        span, alternative = find_span(text, target[0]), target[1]
        if not alternative.strip() or alternative == text[slice(*span)]:
            raise ValueError(f"The alternative to {text[slice(*span)]!r} must be other words, not {alternative!r}.")
        if output not in (None, "log-odds"):
            raise ValueError("The score of a contrast is its log-odds, so output= cannot apply. Leave it out.")
        contrast = span, alternative
    elif target is not None:
        find_span(text, target)  # A wrong one is refused before the model runs.
    whole = AnswerGame(chat_model, chat, text, output, precision, contrast)
    game = cast(AnswerGame, in_precision(whole, chat_model.module, precision))
    return game if target is None or contrast is not None else game.span(cast(Range, target))
