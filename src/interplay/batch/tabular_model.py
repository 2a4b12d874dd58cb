"""A table's model that is set up once, for rows that come later."""

from collections.abc import Iterable
from typing import Any, final

from interplay._utils.types import Label, Model, ModelInput
from interplay.adapters.tabular.model import sparse_model
from interplay.adapters.tabular.one_row import RowEncoder
from interplay.adapters.tabular.prepared import PreparedModel, require_one_row
from interplay.adapters.tabular.reading import is_arrow_table, is_sparse
from interplay.adapters.tabular.sources import as_source
from interplay.batch.inputs import Games, row_games, sparse_games, tabular_options
from interplay.core.game import Game
from interplay.core.loss_game import with_label


@final
class TabularModel:
    """A model and its background, set up once to explain any row, as a service does.

    It can be pickled if the model can, and used from any number of threads. No row changes it. The model must not be
    refitted afterwards.

    Args:
        model: As for `tabular`.
        background: As for `tabular`.
        **options: Those of `tabular`.

    Example:
        >>> import pandas as pd
        >>> import interplay as ip
        >>> rows = pd.DataFrame({"price": [3.0, 1.0], "sold": [5, 1]})
        >>> prepared = ip.TabularModel(lambda d: d.price * d.sold, rows)
        >>> ip.explain(prepared.game({"sold": 2, "price": 4.0})).prediction
        8.0
        >>> [result.prediction for result in ip.explain_many(prepared.games(rows))]
        [15.0, 1.0]
    """

    def __init__(self, model: Model, background: ModelInput, **options: Any) -> None:
        self._options = options
        settings = tabular_options(options)
        self._sparse = sparse_model(model, background, settings) if is_sparse(background) else None
        if self._sparse is not None:
            return
        self._keeps_arrow_types = is_arrow_table(background)
        self._prepared = PreparedModel(model, None, background, settings)
        self._prepared.warm_up()
        self._encoder = RowEncoder(self._prepared.columns)

    def game(self, row: ModelInput, *, label: Label = None) -> Game:
        """Make the game of one row.

        Args:
            row: As for `tabular`. It may hold categories, gaps and numbers that the background does not.
            label: As for `tabular`.

        Returns:
            A game with one player for each column or group.
        """
        if self._sparse is not None:
            return with_label(self._sparse.game_of(row), label)
        known = self._encoder.encode(row)
        if known is not None and known[1].all():
            return with_label(self._prepared.game_of_late_row(known[0][0]), label)
        prepared, encoded = self._prepared.including(row, known)
        require_one_row(len(encoded))
        return with_label(prepared.game_of_late_row(encoded[0]), label)

    def games(self, rows: ModelInput, *, labels: Iterable[object] | None = None) -> Games:
        """Make the game of each of some rows. A long table is encoded only as its games are needed.

        Args:
            rows: A table; or the path of a Parquet file or folder, or an Arrow dataset, of any size.
            labels: The true label of each, to explain the loss as `label=` does. A Series is matched by its index.

        Returns:
            The games, for `explain_many`. They can also be indexed and iterated over.
        """
        if self._sparse is not None:
            return sparse_games(self._sparse, rows, self._options).with_labels(labels)
        rows = as_source(rows, self._keeps_arrow_types)
        prepared, encoded = self._prepared.including(rows)
        return row_games(prepared, rows, encoded, self._options, self.games).with_labels(labels)
