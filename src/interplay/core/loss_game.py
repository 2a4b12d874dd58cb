"""The game whose score is the loss of another game's score, as in SAGE (Covert, Lundberg and Lee, 2020).

The mean over samples comes first, and then the loss. So every score is from the inner game, by its own fast route and
through its caches.
"""

from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Self, cast

import numpy as np
from msgspec.structs import replace

from interplay._utils.types import FilePath, Label, Target
from interplay.core.evaluator import Evaluator
from interplay.core.facts import Facts, Truth
from interplay.core.game import Game
from interplay.core.imputed_game import ImputedGame
from interplay.core.loss import Labelled, ProbabilityLoss, choose_loss
from interplay.core.protocols import Evaluation, SampleOutputs, SupportsSamples
from interplay.core.rare_values import ProbeRows, RareValues
from interplay.core.readout import Readout
from interplay.core.sample_outputs import ScoresAsOutputs
from interplay.core.slopes import check_presences, score_gradient
from interplay.core.subsets import Floats, Integers, Masks


def loss(game: Game, label: Label) -> Game:
    """Make the game of a model's loss, given the true label. This is what an adapter's `label=` does.

    A mask's score is the log loss of a classifier, or the squared error of a regressor, for its mean prediction under
    that mask. A positive effect makes the prediction worse.

    Args:
        game: From an adapter, or your own `Game`, whose score counts as a regressor's prediction.
        label: The true class, which takes the place of the game's target, or the true number.

    Returns:
        A game of the same players.

    Example:
        >>> import interplay as ip
        >>> game = ip.loss(ip.Game(lambda masks: masks @ [3.0, 1.0], ["size", "age"]), 3.0)
        >>> game([[False, False], [True, False], [True, True]])
        array([9., 0., 1.])
    """
    if not isinstance(game, Game):
        raise TypeError(f"This takes a game, such as ip.tabular(model, row, background), not {type(game).__name__}.")
    if isinstance(game, LossGame):
        raise ValueError("This is the game of a loss already. Make it again without label=.")
    if game.facts.answer is not None:
        raise ValueError("An answer has no label. To explain the answer that would have been right, pass it as text=.")
    labelled = choose_loss(game._readout, label, is_averaged=len(game._evaluator.samples) > 1)
    return LossGame(_reading(game, game._evaluator, labelled.readout), labelled)


def with_label(game: Game, label: Label) -> Game:
    """The game of the loss, or without a label the game itself."""
    return game if label is None else loss(game, label)


def _reading(game: Game, evaluator: Evaluator, readout: Readout) -> Game:
    """Copies share their perturbed games, and those would keep the readout of the first copy to ask."""
    copy = game._copy(evaluator, readout)
    copy._raw_variants = {}
    return copy


class LossGame(Game):
    """The loss of `source`, which scores the true class or a regressor's output."""

    def __init__(self, source: Game, labelled: Labelled) -> None:
        self.source = source
        self._labelled = labelled
        self._loss = labelled.loss
        self._of_sources: dict[Game, Game] = {}
        self._parts = list(source.for_targets().values()) if self._loss.reads_all_classes else [source]
        self._assemble(source.players, source._evaluator, source._readout, source._facts, source.can_perturb)
        self._max_perturbations = source.max_perturbations

    @property
    def n_classes_read(self) -> int:
        return len(self._parts)

    def _copy(self, evaluator: Evaluator, readout: Readout) -> Self:
        return type(self)(_reading(self.source, evaluator, readout), self._labelled)

    @property
    def facts(self) -> Facts:
        inner = self._parts[0].facts
        floor = inner.floor
        if isinstance(self._loss, ProbabilityLoss) and self._readout.returns == "votes":
            floor = self._loss.floor
        is_one_of_several = self._readout.returns in ("values", "labels")
        return replace(
            inner,
            score=self._loss.name,
            # The losses of all classes are one quantity, so that a run may average them.
            target=inner.target if is_one_of_several else None,
            truth=self._truth,
            probability=None,
            outcome=None,
            floor=floor,
        )

    @cached_property
    def _truth(self) -> Truth:
        source = self.source
        predicted = (
            self._labelled.predicted(source.original_output())
            if isinstance(source, ImputedGame)
            else source.prediction()
        )
        return Truth(_plain(self._labelled.label), _plain(predicted))

    # Scores

    def _inner_scores(self, masks: Masks) -> Floats:
        return np.column_stack([part.evaluate(masks).scores for part in self._parts])

    def evaluate(self, masks: Masks) -> Evaluation:
        evaluations = [part.evaluate(masks) for part in self._parts]
        scores = np.column_stack([evaluation.scores for evaluation in evaluations])
        return Evaluation(self._loss(scores), evaluations[0].rows)  # The classes share their rows.

    def prediction(self) -> float:
        return float(self._loss(np.array([[part.prediction() for part in self._parts]]))[0])

    @property
    def may_be_noisy(self) -> bool:
        return self.source.may_be_noisy

    def repeat(self, masks: Masks) -> Floats | None:
        outputs = self._evaluator.repeated_outputs(masks)
        if outputs is None:
            return None
        return self._loss(np.column_stack([part._readout(outputs) for part in self._parts]))

    def slopes(self, presences: Floats) -> Floats | None:
        points = check_presences(presences, len(self.players))
        if len(self._parts) > 1:
            return None
        if not len(points):
            return points
        readout = self._readout

        def gradient(outputs: Floats) -> Floats:
            return self._loss.gradient(readout(outputs)[:, None]) * score_gradient(readout, outputs)

        name = f"{self._loss} of {readout.returns} {readout.scale} {readout.column}"
        return self._evaluator.slopes(points, gradient, name)

    def sample_outputs(self) -> SampleOutputs:
        if self.n_samples > 1:
            raise ValueError(
                "PredDiff averages over draws of its own, so it cannot explain the loss of a mean over samples. Use "
                "Concise() or Shapley(). For a classifier, PredDiff with target= set to the true class and no label= "
                "explains the negative log loss in bits."
            )
        return ScoresAsOutputs(self)

    # Samples. A sample's score is the loss's tangent at the mask's mean, so that they average to the mask's score, and
    # their spread is the error of that score (the delta method).

    @property
    def n_samples(self) -> int:
        return self._parts[0].n_samples

    @property
    def can_subsample(self) -> bool:
        return False

    @property
    def _sampled(self) -> SupportsSamples:
        return cast(SupportsSamples, self._parts[0])

    @property
    def unsampled_share(self) -> float:
        return self._sampled.unsampled_share

    def balance(self) -> Floats | None:
        return self._sampled.balance()

    def sample_values(self) -> Floats | None:
        return self._sampled.sample_values()

    def sample_differs(self) -> Masks | None:
        return self._sampled.sample_differs()

    def rare_values(self) -> RareValues | None:
        return self._sampled.rare_values()

    def block_scores(self, masks: Masks) -> Floats:
        return self._on_tangent(self._inner_scores(masks), lambda part: part.block_scores(masks))

    def sample_scores(self, masks: Masks, mask_of_row: Integers, sample_of_row: Integers) -> Floats:
        means = self._inner_scores(masks)[mask_of_row]
        return self._on_tangent(means, lambda part: part.sample_scores(masks, mask_of_row, sample_of_row))[:, 0]

    def probe_scores(self, rows: ProbeRows) -> Floats | None:
        scores = {part: part.probe_scores(rows) for part in cast(list[SupportsSamples], self._parts)}
        if any(each is None for each in scores.values()):
            return None
        return self._on_tangent(self._inner_scores(rows.masks), lambda part: cast(Floats, scores[part]))[:, 0]

    def _on_tangent(self, means: Floats, scores_of: Callable[[SupportsSamples], Floats]) -> Floats:
        """`means` has a row for each row of the scores that `scores_of` gives for a part."""
        gradient = self._loss.gradient(means)
        losses = self._loss(means)[:, None]
        for column, part in enumerate(self._parts):
            deviations = scores_of(cast(SupportsSamples, part)).reshape(len(means), -1) - means[:, [column]]
            losses = losses + gradient[:, [column]] * deviations
        return losses

    # Cost

    @property
    def default_budget(self) -> float:
        return self._parts[0].default_budget

    @property
    def is_network(self) -> bool:
        return self._parts[0].is_network

    @property
    def is_costly(self) -> bool:
        return self._parts[0].is_costly

    def table_rows(self) -> float:
        return self._parts[0].table_rows()

    # Other games

    def perturbed(self, seed: int) -> Game:
        return self._of(self.source.perturbed(seed))

    def rerun(self, seed: int) -> Game:
        return self._of(self.source.rerun(seed))

    def _of(self, source: Game) -> Game:
        if source not in self._of_sources:
            self._of_sources[source] = LossGame(source, self._labelled)
        return self._of_sources[source]

    @property
    def targets(self) -> tuple[Label, ...]:
        return ()

    @property
    def target(self) -> Label:
        return None

    def for_targets(self, targets: Iterable[Target] | None = None) -> dict[Label, Game]:
        if targets is not None:
            raise ValueError("A loss is one number for all classes. Leave out targets= or the label.")
        return {self._loss.name: self}

    def cached(self, path: FilePath, key: str | None = None) -> Game:
        return LossGame(self.source.cached(path, key), self._labelled)

    def settings(self) -> dict[str, object]:
        return self.source.settings() | {"loss": self._loss.name, "label": self._labelled.label}


def _plain(label: Label) -> str | bool | int | float:
    """What a result file can hold."""
    return label if isinstance(label, str | bool | int | float) else str(label)
