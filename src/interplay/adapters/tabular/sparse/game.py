"""The game of one sparse row."""

import copy
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
from msgspec.structs import replace
from scipy import sparse

from interplay._utils.types import Model, ModelInput, ScoreFunction
from interplay.adapters.tabular.display import format_number, plain_number
from interplay.adapters.tabular.game import budget_in_rows
from interplay.adapters.tabular.linear.form import TOLERANCE, Contributions
from interplay.adapters.tabular.linear.game import AdditiveGame, closed_form_facts
from interplay.adapters.tabular.sparse.rare import RareEntries
from interplay.adapters.tabular.sparse.rows import Entries, SparseColumns, SparseRow, entries_of
from interplay.backends.predictor import Predictor
from interplay.core.adapter import Adapter, Batch, Identity
from interplay.core.evaluator import Evaluator
from interplay.core.facts import Facts
from interplay.core.outputs import as_outputs
from interplay.core.rare_values import BackgroundMasker, RareValues
from interplay.core.readout import Readout
from interplay.core.subsets import Floats, Integers, Masks

# The name of the player that stands for all the columns that the row does not store.
ABSENT = "(absent columns)"
# The rows of one explanation are made from at most this many entries in all (python -m benchmarks limits).
MAX_BUILT_ENTRIES = 1 << 34


class SparseMasker(BackgroundMasker):
    """Removed columns take what a row of `rows` has there: its value, or its gap. A sample is that row's number.

    Args:
        rows: The background, or one baseline row.
        n_samples: How many of them a score averages.
        name: For a baseline row, what it is.
    """

    def __init__(self, rows: sparse.csr_array, n_samples: int, name: str | None = None) -> None:
        self.rows = rows
        self.n_rows: int = rows.shape[0]
        self.n_samples = min(n_samples, self.n_rows)
        self.name = name or f"{self.n_samples:,} of {self.n_rows:,} background rows (marginal)"
        self.independent_name = name or f"draws from {self.n_rows:,} background rows (marginal)"
        self._rare = RareEntries(rows)
        self._probed_columns = np.zeros(0, np.int64)

    def for_row(self, row: SparseRow) -> "SparseMasker":
        """A copy whose probes are about this row's players."""
        other = copy.copy(self)
        other._probed_columns = row.columns
        return other

    def rare_values_beside(self, samples: Floats) -> RareValues | None:
        if self.is_exhaustive:
            return None
        return self._rare.probes(self._probed_columns, len(samples), samples[:, 0].astype(np.intp))

    def rare_values_among(self, n_draws: int) -> RareValues:
        return self._rare.probes(self._probed_columns if self.n_rows > 1 else self._probed_columns[:0], n_draws, None)

    def fill(self, original: ModelInput, removed: Masks, samples: Floats) -> sparse.csr_array:
        return self.rows[samples[:, 0].astype(np.intp)]

    def draw(self, n_samples: int, rng: np.random.Generator) -> Floats:
        return rng.integers(self.n_rows, size=(n_samples, 1)).astype(float)

    def draw_for_game(self, rng: np.random.Generator) -> Floats:
        chosen = np.arange(self.n_rows) if self.is_exhaustive else rng.choice(self.n_rows, self.n_samples, False)
        return chosen[:, None].astype(float)

    @property
    def is_exhaustive(self) -> bool:
        return self.n_samples == self.n_rows

    @property
    def unsampled_share(self) -> float:
        return 1 - self.n_samples / self.n_rows

    def identity(self) -> object:
        return "sparse rows", self._rare.digest


class LinearPart(NamedTuple):
    """A linear model over `n_rows` rows of stand-ins.

    Attributes:
        weights: Its coefficients, in shape (columns, outputs).
        means: Each column's mean.
        at_means: What the coefficients make of those.
        baseline: The outputs there, which include the intercept.
        size: The size of all that is added up in them, of which rounding is a share.
    """

    weights: Floats
    means: Floats
    at_means: Floats
    baseline: Floats
    size: Floats
    n_rows: int


@dataclass(frozen=True, eq=False)
class SparseSetup:
    """All that the games of one model and sparse background share."""

    model: Model
    predictor: Predictor
    score: ScoreFunction | None
    columns: SparseColumns

    def outputs(self, rows: ModelInput) -> Floats:
        outputs = self.predictor(rows)
        return as_outputs(outputs if self.score is None else self.score(outputs), rows.shape[0])


@dataclass(frozen=True, eq=False)
class SparseAdapter(Adapter):
    setup: SparseSetup
    row: SparseRow

    def outputs(self, batch: Batch) -> Floats:
        return self.setup.outputs(masked_rows(self.setup.columns, self.row, batch))

    def predict(self, inputs: ModelInput) -> Floats:
        columns = self.setup.columns
        rows = columns.read(inputs, "row")
        return self.setup.outputs(columns.assemble([entries_of(rows)], rows.shape[0]))

    @property
    def row_limit(self) -> tuple[int, str, str]:
        background = self.setup.columns.background
        n_entries = len(self.row.columns) + background.nnz // background.shape[0]
        cause = f"rows with {n_entries:,} entries, the row's own and a background row's"
        return MAX_BUILT_ENTRIES // max(n_entries, 1), cause, "drop the columns that the model does not need"

    def identity(self) -> Identity:
        setup = self.setup
        way_of_calling = setup.predictor.call, setup.predictor.returns, setup.score
        container = setup.columns.container.__name__, str(setup.columns.background.dtype)
        return Identity(setup.model, (way_of_calling, container), tuple(self.row))


def masked_rows(columns: SparseColumns, row: SparseRow, batch: Batch) -> ModelInput:
    """The row's entries where their players are kept, and the stand-ins' entries where theirs are removed."""
    rows, kept = np.nonzero(batch.kept[:, : len(row.columns)])
    parts = [Entries(rows, row.columns[kept], row.values[kept])]
    for layer, samples in enumerate(batch.samples):
        distinct, sample_of_row = np.unique(samples, axis=0, return_inverse=True)
        stand_ins = batch.masker.fill(row, batch.hidden, distinct)
        entries, positions = _repeated(stand_ins, sample_of_row.ravel())
        players = _players_of(stand_ins.indices, row)[positions]
        is_used = ~batch.kept[entries.rows, players]
        if batch.layers is not None:
            is_used &= batch.layers[entries.rows, players] == layer
        parts.append(Entries._make(field[is_used] for field in entries))
    return columns.assemble(parts, len(batch))


def _repeated(matrix: sparse.csr_array, chosen: Integers) -> tuple[Entries, Integers]:
    """The entries of the chosen rows, and the position of each among the matrix's."""
    counts = np.diff(matrix.indptr)[chosen]
    positions = np.arange(counts.sum()) + np.repeat(matrix.indptr[chosen] - (counts.cumsum() - counts), counts)
    return Entries(np.arange(len(chosen)).repeat(counts), matrix.indices[positions], matrix.data[positions]), positions


def _players_of(columns: Integers, row: SparseRow) -> Integers:
    places = np.searchsorted(row.columns, columns)
    is_stored = np.append(row.columns, -1)[places] == columns
    return np.where(is_stored, places, len(row.columns))


class SparseGame(AdditiveGame):
    """It cannot be perturbed. Under a linear model, its scores come from the coefficients."""

    def __init__(
        self,
        evaluator: Evaluator,
        readout: Readout,
        original_output: Floats,
        has_absent_player: bool,
        linear: LinearPart | None,
    ) -> None:
        self._adapter = cast(SparseAdapter, evaluator.adapter)
        self._linear = linear
        columns = self._adapter.setup.columns
        row = self._adapter.row
        players = columns.names_of(row.columns)
        numbers = row.values.tolist()
        texts = list(map(format_number, numbers))
        values = list(map(plain_number, numbers))
        if has_absent_player:
            players.append(ABSENT)
            texts.append("")
            values.append(None)
        facts = Facts(values=tuple(texts), typed_values=tuple(values))
        super().__init__(players, evaluator, readout, facts, original_output)
        self.training_size = columns.background.shape[0]

    @property
    def default_budget(self) -> float:
        if self._sum is not None:
            return super().default_budget
        return budget_in_rows(len(self.players))

    def sample_values(self) -> Floats:
        """The player of all absent columns has no one value, and gets 0."""
        samples = self._evaluator.samples
        row = self._adapter.row
        stand_ins = self._evaluator.masker.fill(row, np.ones((len(samples), len(self.players)), bool), samples)
        values = np.zeros((len(samples), len(self.players)))
        # SciPy's own choice of columns takes memory for every column of the matrix.
        entries = entries_of(cast(sparse.csr_array, stand_ins))
        players = _players_of(entries.columns, row)
        is_stored = players < len(row.columns)
        values[entries.rows[is_stored], players[is_stored]] = entries.values[is_stored]
        return np.nan_to_num(values, posinf=0, neginf=0)

    def _find_contributions(self) -> Contributions | None:
        linear = self._linear
        if linear is None:
            return None
        row = self._adapter.row
        weights = linear.weights[row.columns].T
        values = row.values.astype(float)
        means = linear.means[row.columns]
        # Keeping the absent columns absent takes their means away.
        of_absent = weights @ means - linear.at_means
        amounts = np.column_stack([weights * (values - means), of_absent])[:, : len(self.players)]
        misfit = np.abs(linear.baseline + amounts.sum(axis=1) - self.original_output())
        if not (misfit <= TOLERANCE * (linear.size + np.abs(weights) @ np.abs(values))).all():
            return None
        return Contributions(amounts[None], linear.baseline)

    def _exact_facts(self, facts: Facts) -> Facts:
        masker = cast(SparseMasker, self._evaluator.masker)
        exact = closed_form_facts(facts, cast(LinearPart, self._linear).n_rows, masker.n_rows)
        return exact if masker.n_rows > 1 else replace(exact, masking=masker.name)
