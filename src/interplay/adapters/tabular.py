"""Games from a model and a row of a table."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from interplay import checks
from interplay.adapters import estimators
from interplay.adapters.columns import Columns
from interplay.adapters.imputers import Sampler, fit_imputer
from interplay.adapters.noise import Noise
from interplay.adapters.readout import Readout, Returns, choose_readout
from interplay.adapters.running import Batcher, as_outputs, is_torch
from interplay.adapters.table import Table
from interplay.facts import Facts
from interplay.game import Game
from interplay.subsets import Floats, Integers, Masks, to_keys

_PROBED_ROWS = 32
_MOST_VALUES = 1 << 22  # in a batch of model input, and of mask-draw pairs in a batch of masks


def tabular(
    model: Any,
    row: Any,
    background: Any,
    *,
    target: Any = None,
    output: str | None = None,
    groups: Mapping[Any, Any] | None = None,
    imputer: Any = None,
    noise: float | Noise = 0.05,
    score: Callable[[Any], Any] | None = None,
    returns: Returns | None = None,
    classes: Sequence[Any] | None = None,
    names: Sequence[str] | None = None,
    seed: int = 0,
    batch_size: int | None = None,
) -> Game:
    """The game of a row's columns. `background` is rows like it, which say what a removed column could have been.

    `model` is a scikit-learn, XGBoost or LightGBM model, a PyTorch module, or a function from rows to outputs.
    `target` is a class (default: the predicted one) or a pair to contrast. `output` is the scale (default: the one
    on which the model adds up). `groups` maps a name to columns that form one player. `imputer` says what stands
    in for removed columns (default: background rows). `score` turns the model's outputs into the number to
    explain. `returns` and `classes` describe a function's outputs, and `names` an array's columns.
    """
    setup = TabularModel(
        model, row, background, target, output, groups, imputer, noise, score, returns, classes, names, seed, batch_size
    )
    if len(rows := setup.table.columns.rows) != 1:
        raise ValueError(f"tabular explains one row, but got {len(rows)}. Pass one, such as rows.iloc[[0]].")
    return setup.game(rows[0])


class TabularModel:
    """All that the games of one model and background share."""

    def __init__(
        self,
        model: Any,
        rows: Any,
        background: Any,
        target: Any = None,
        output: str | None = None,
        groups: Mapping[Any, Any] | None = None,
        imputer: Any = None,
        noise: float | Noise = 0.05,
        score: Callable[[Any], Any] | None = None,
        returns: Returns | None = None,
        classes: Sequence[Any] | None = None,
        names: Sequence[str] | None = None,
        seed: int = 0,
        batch_size: int | None = None,
    ) -> None:
        self.model = model = estimators.unwrap(model)
        expected = estimators.feature_names(model, getattr(background, "columns", ()))
        columns = Columns(background, rows, expected, names)
        self.table, self.noise = Table(columns, groups), noise if isinstance(noise, Noise) else Noise(noise)
        self.sampler = fit_imputer("marginal" if imputer is None else imputer, self.table)
        self.seeds = self.sampler.representative(np.random.default_rng(checks.whole("seed", seed, 0)))
        cached = 8192 if is_torch(model) else 32768  # a network's layers should stay in the processor's cache
        self.batcher = Batcher(min(cached, _MOST_VALUES // len(columns.names)) if batch_size is None else batch_size)
        self._probed = self.table.sample[:: -(-len(self.table.sample) // _PROBED_ROWS)]
        self.predictor = estimators.predictor(model, columns.decode(self._probed), output)
        self._score, self._target = score, target
        self._output = "margin" if output is None and self.predictor.margin else output
        self._returns = "values" if score else returns or self.predictor.returns
        self._classes = None if score else self.predictor.classes if classes is None else classes

    def outputs(self, rows: Floats) -> Floats:
        outputs = self.predictor(self.table.columns.decode(rows))
        return as_outputs(outputs if self._score is None else self._score(outputs), len(rows))

    def game(self, row: Floats) -> "TabularGame":
        rows = np.vstack([row, self._probed])
        samples = self.batcher.run(len(rows), lambda batch: self.outputs(rows[batch]))
        readout = choose_readout(
            samples, self._target, self._output, self._returns, self._classes, self.predictor.floor
        )
        return TabularGame(self, row, readout, self.sampler, self.seeds)


class TabularGame(Game):
    def __init__(self, setup: TabularModel, row: Floats, readout: Readout, sampler: Sampler, seeds: Floats) -> None:
        self.setup, self.row, self.readout, self.sampler, self.seeds = setup, row, readout, sampler, seeds
        table, moves = setup.table, bool(setup.noise.spreads(row, setup.table).any())
        facts = Facts(
            score=readout.scale,
            target=readout.target,
            masking=sampler.name,
            noise=str(setup.noise) if moves else None,
            floor=readout.floor,
            values=table.values(row),
        )
        self.draws, self.allowance = len(seeds), max(Game.allowance - 1000, 400 * len(table.players))
        batch_size = max(_MOST_VALUES // self.draws, 1)
        super().__init__(
            lambda masks: self._evaluate(masks)[0],
            table.players,
            self._noisy if moves else None,
            facts=facts,
            batch_size=batch_size,
        )
        # What does not depend on the mask is filled in once.
        self._fills = None if sampler.conditional else sampler.fill(row, np.ones((self.draws, len(row)), bool), seeds)

    def _noisy(self, seed: int, redraw: bool = False) -> "TabularGame":
        rng = np.random.default_rng(seed)
        row = self.setup.noise.added(self.row, self.setup.table, rng)
        seeds = self.sampler.representative(rng) if redraw else self.seeds
        return TabularGame(self.setup, row, self.readout, self.sampler, seeds)

    def rerun(self, seed: int) -> Game:
        return self._noisy(seed, redraw=True)

    def _scores(self, masks: Masks, mask_of: Integers, draw_of: Integers) -> Floats:
        """The score of one model row for each pair of a mask and a draw."""
        kept = masks.take(self.setup.table.owner, 1)

        def work(batch: slice) -> Floats:
            keep, draws = kept.take(mask_of[batch], 0), draw_of[batch]
            fills = (
                self.sampler.fill(self.row, ~keep, self.seeds[draws])
                if self._fills is None
                else self._fills.take(draws, 0)
            )
            return self.readout(self.setup.outputs(np.where(keep, self.row, fills)))

        return self.setup.batcher.run(len(mask_of), work)

    def _evaluate(self, masks: Masks) -> tuple[Floats, Integers | int]:
        """Where a draw has the row's own value, keeping and removing make the same model row, which is scored once."""
        count, differs = len(masks), self._differences()
        if differs is None or differs.all():
            pairs = np.divmod(np.arange(count * self.draws), self.draws)
            return self._scores(masks, *pairs).reshape(count, -1).mean(1), self.draws
        keys = to_keys(masks)
        found = [np.unique(keys & players, return_index=True, return_inverse=True)[1:] for players in to_keys(differs)]
        mask_of, sizes = np.concatenate([first for first, _ in found]), [len(first) for first, _ in found]
        scores = np.split(self._scores(masks, mask_of, np.repeat(np.arange(self.draws), sizes)), np.cumsum(sizes)[:-1])
        total = sum((part[places] for part, (_, places) in zip(scores, found, strict=True)), np.zeros(count))
        return total / self.draws, np.bincount(mask_of, minlength=count)

    def table_calls(self) -> float:
        differs = self._differences()
        return super().table_calls() if differs is None else float((2.0 ** differs.sum(1)).sum())

    def _differences(self) -> Masks | None:
        """For each draw, the players in which it differs from the row."""
        if self._fills is None or len(self.players) > 63:
            return None
        differs = (self._fills != self.row) & ~(np.isnan(self._fills) & np.isnan(self.row))
        return differs @ (self.setup.table.owner[:, None] == np.arange(len(self.players)))

    def estimates(self, masks: Masks, draws: int, rng: np.random.Generator) -> tuple[Floats, int]:
        """Each mask and the complement that follows it share their draws, and every draw is used equally often.

        A draw's own score, in proportion to the players removed, serves as a control variate. For an additive
        model the noise of such a pair then cancels, so it cannot be mistaken for an interaction.
        """
        rounds = np.tile(np.arange(self.draws), (len(masks) * draws // self.draws + 1, 1))
        shared = rng.permuted(rounds, axis=1).ravel()[: -(-len(masks) // 2) * draws].reshape(-1, draws)
        draw_of = shared.repeat(2, 0)[: len(masks)]
        scores = self._scores(masks, np.arange(len(masks)).repeat(draws), draw_of.ravel()).reshape(draw_of.shape)
        alone = self._scores(np.zeros_like(masks[:1]), np.zeros(self.draws, np.int64), np.arange(self.draws))
        control = (1 - masks.mean(1)) * (alone - alone.mean())[draw_of].mean(1)
        return scores.mean(1) - control, scores.size + self.draws
