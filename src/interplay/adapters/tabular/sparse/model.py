"""A model and its sparse background, set up once for the games of any number of rows."""

import numpy as np
from scipy import sparse

from interplay._utils.types import Model, ModelInput
from interplay.adapters.tabular.calling import predictor_for
from interplay.adapters.tabular.imputers import Baseline, ImputerOption, Marginal
from interplay.adapters.tabular.linear.form import TOLERANCE
from interplay.adapters.tabular.options import TabularOptions
from interplay.adapters.tabular.prepared import EXAMPLE_ROWS, require_one_row
from interplay.adapters.tabular.readouts import Readouts
from interplay.adapters.tabular.row_model import CallModel, call_directly
from interplay.adapters.tabular.sparse.game import LinearPart, SparseAdapter, SparseGame, SparseMasker, SparseSetup
from interplay.adapters.tabular.sparse.rows import SparseColumns, SparseRow, SparseRows, entries_of
from interplay.backends import estimators
from interplay.backends.compute_options import in_precision
from interplay.backends.devices import on_device
from interplay.backends.linear import coefficients, has_coefficients
from interplay.core.batching import FIRST_PAID_BATCH, Batcher
from interplay.core.evaluator import Evaluator
from interplay.core.game import MAX_PLAYERS, Game
from interplay.core.imputed_game import draw_samples
from interplay.core.outputs import require_repeatable
from interplay.core.subsets import Floats

# One player is kept for the absent columns.
MAX_STORED = MAX_PLAYERS - 1
# A batch has at most this many rows, and about this many entries.
_BATCH_ROWS = 8192
_BATCH_ENTRIES = 1 << 20


class SparseModel:
    """Makes the games of sparse rows.

    Args:
        model: The user's model, which gets rows in CSR format.
        background: A sparse matrix or array of SciPy's.
        options: Those of `tabular`.
    """

    def __init__(self, model: Model, background: ModelInput, options: TabularOptions) -> None:
        if options.groups:
            raise ValueError(
                "groups= does not apply to sparse rows, whose players differ from row to row. Leave it out."
            )
        model = on_device(model, options.device)
        self._options = options
        self._columns = columns = SparseColumns(background, options.names)
        self._masker = _fit_masker(options.imputer, columns)
        self._samples = draw_samples(self._masker, options.seed)
        self._stored_by_stand_ins = np.unique(self._masker.rows.indices)
        self._entries_per_stand_in = self._masker.rows.nnz // self._masker.n_rows

        step = -(-columns.background.shape[0] // EXAMPLE_ROWS)
        examples = columns.background[::step]
        has_score = options.score is not None
        predictor = predictor_for(model, self._as_input(examples), options.output, options.returns, has_score)
        self._setup = SparseSetup(estimators.unwrap(model), predictor, options.score, columns)
        self._first_paced = FIRST_PAID_BATCH if estimators.library(self._setup.model) is None else None
        example_outputs = self._run(examples)
        require_repeatable(example_outputs[::2], self._run(examples[::2]), None)
        self._readouts = Readouts(predictor, example_outputs, options, columns.as_input)
        self._linear = self._read_linear(examples, example_outputs) if options.use_leaves and not has_score else None

    def rows(self, rows: ModelInput) -> SparseRows:
        return SparseRows(self._columns.read(rows, "row"))

    def game_of(self, row: ModelInput) -> Game:
        """The game of a row of the user's."""
        rows = self.rows(row)
        require_one_row(len(rows))
        return self.game(next(iter(rows)))

    def game(self, row: SparseRow, call: CallModel = call_directly) -> Game:
        """The game of one of the `rows`. It makes its own calls, whatever `call` is."""
        n_stored = len(row.columns)
        if n_stored > MAX_STORED:
            raise ValueError(
                f"The row stores {n_stored:,} entries, and the limit is {MAX_STORED:,}, since each is a player. Drop "
                "stored zeros with eliminate_zeros() if the model ignores them, or pass dense rows with groups=."
            )
        original_output = self._setup.outputs(self._columns.as_input(row))
        readout = self._readouts.of_row(row, original_output)
        batcher = self._batcher(n_stored + self._entries_per_stand_in)
        batcher.allow_for(original_output.size)
        evaluator = Evaluator(SparseAdapter(self._setup, row), self._masker.for_row(row), self._samples, batcher)
        # A game needs a player. Otherwise the absent columns are one only if a stand-in can fill any of them.
        has_absent = not n_stored or not self._stores_all_of_the_stand_ins(row)
        game = SparseGame(evaluator, readout, original_output[0], has_absent, self._linear)
        return in_precision(game, self._setup.model, self._options.precision)

    def _stores_all_of_the_stand_ins(self, row: SparseRow) -> bool:
        needed = self._stored_by_stand_ins
        return len(needed) <= len(row.columns) and bool(np.isin(needed, row.columns).all())

    def _batcher(self, entries_per_row: int) -> Batcher:
        size = min(_BATCH_ROWS, _BATCH_ENTRIES // (entries_per_row + 1) + 1)
        return Batcher(size, self._options.batch_size, self._first_paced)

    def _as_input(self, rows: sparse.csr_array) -> ModelInput:
        return self._columns.assemble([entries_of(rows)], rows.shape[0])

    def _run(self, rows: sparse.csr_array) -> Floats:
        batcher = self._batcher(rows.nnz // rows.shape[0])
        return batcher.run(rows.shape[0], lambda part: self._setup.outputs(self._as_input(rows[part])))

    def _read_linear(self, examples: sparse.csr_array, outputs: Floats) -> LinearPart | None:
        """None unless the model is linear in the columns themselves, and its coefficients give these outputs."""
        steps, estimator = estimators.split_pipeline(self._setup.model)
        if steps or not has_coefficients(estimator):
            return None
        weights = coefficients(estimator, self._columns.width)
        if weights.shape != (self._columns.width, outputs.shape[1]):
            return None
        intercept = self._run(sparse.csr_array((1, self._columns.width), dtype=examples.dtype))[0]
        sizes = abs(examples) @ np.abs(weights) + np.abs(intercept)
        if not (np.abs(examples @ weights + intercept - outputs) <= TOLERANCE * sizes).all():
            return None
        # The whole background counts, unless the user has asked for a number of rows.
        rows = self._masker.rows
        if isinstance(self._options.imputer, Marginal):
            rows = rows[self._samples[:, 0].astype(np.intp)]
        means = np.bincount(rows.indices, rows.data, self._columns.width) / rows.shape[0]
        at_means = means @ weights
        size = np.abs(means) @ np.abs(weights) + np.abs(intercept)
        return LinearPart(weights, means, at_means, at_means + intercept, size, rows.shape[0])


def _fit_masker(imputer: ImputerOption | None, columns: SparseColumns) -> SparseMasker:
    if imputer is None or (isinstance(imputer, str) and imputer == "marginal"):
        imputer = Marginal()
    if isinstance(imputer, Marginal):
        return SparseMasker(columns.background, imputer.draws)
    if not isinstance(imputer, Baseline) or imputer.row is None:
        raise ValueError(
            "Sparse rows take only imputers that keep them sparse: 'marginal', ip.Marginal(draws), ip.Baseline(row) "
            "with a sparse row, or ip.Baseline({}), which makes a removed entry absent."
        )
    row = columns.read(imputer.row, "baseline")
    if row.shape[0] != 1:
        raise ValueError(f"A baseline is one row, not {row.shape[0]}.")
    return SparseMasker(row, 1, "a fixed baseline row" if row.nnz else "absent entries")
