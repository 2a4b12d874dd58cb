"""The target and the scale of each row of a table, which may depend on what the model returns for it."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from interplay._utils.types import ModelInput
from interplay.adapters.tabular.options import TabularOptions
from interplay.backends.predictor import Predictor
from interplay.core.readout import Readout, Returns, with_both_classes
from interplay.core.readout_choice import choose_readout, lie_in_unit_range
from interplay.core.subsets import Floats, Integers


class Predictions(NamedTuple):
    """What the model says of some rows.

    Attributes:
        outputs: Its output vectors. Any readout turns them into scores.
        readouts: The distinct readouts of the rows' games, such as one for each class that is predicted.
        readout_of_row: For each row, the index of its own among them.
        scores: Each row's prediction under its own readout. It is NaN while none of several targets is chosen.
    """

    outputs: Floats
    readouts: list[Readout]
    readout_of_row: Integers
    scores: Floats


@dataclass(frozen=True, eq=False)
class Readouts:
    """Chooses the readouts of rows from the user's options.

    Attributes:
        example_outputs: The model's outputs for a few background rows.
        as_input: Makes the model's input of one row.
    """

    predictor: Predictor
    example_outputs: Floats
    options: TabularOptions
    as_input: Callable[[ModelInput], ModelInput]

    def of_row(self, row: ModelInput, output: Floats) -> Readout:
        """`output` is the model's for the row, in shape (1, outputs)."""
        decide = None if self.predictor.decide is None else partial(self._predicted_class, row)
        readout = self._choose(output, decide)
        if decide is None or not readout.has_own_rule or readout.decided is not None:
            return readout
        with suppress(ValueError):  # With a target of the user's, a prediction that is no class does no harm.
            readout = replace(readout, decided=decide())
        return readout

    def of_rows(self, rows: Floats, outputs: Floats) -> Predictions:
        """What `of_row` gives for each row. Mostly, it is asked once for each predicted class."""
        groups = self._groups(rows, outputs)
        _, first_rows, group_of_row = np.unique(groups, return_index=True, return_inverse=True)
        numbers: dict[Readout, int] = {}
        number_of_group = [
            numbers.setdefault(self.of_row(rows[index], outputs[index, None]), len(numbers)) for index in first_rows
        ]
        readout_of_row = np.array(number_of_group, np.int64)[group_of_row]
        scores = np.full(len(rows), np.nan)
        order = np.argsort(readout_of_row, kind="stable")
        for readout, members in zip(numbers, np.split(order, np.bincount(readout_of_row).cumsum()), strict=False):
            if readout.column is not None:
                scores[members] = readout(outputs[members])
        return Predictions(outputs, list(numbers), readout_of_row, scores)

    def common(self, any_target: bool) -> Readout | None:
        usual, follows_prediction = self._usual
        if usual is None or not follows_prediction:
            return usual
        return usual if any_target and not usual.has_own_rule else None  # Such a readout holds the row's class.

    def _groups(self, rows: Floats, outputs: Floats) -> Integers:
        """Numbers that are equal only for rows with the same readout."""
        usual, follows_prediction = self._usual
        if usual is None:
            return np.arange(len(rows))
        if not follows_prediction:
            return np.zeros(len(rows), np.int64)
        if self.predictor.decide is None or self.options.score is not None:
            return with_both_classes(outputs, usual.returns).argmax(1)
        return np.array([self._predicted_class(row) for row in rows])

    @cached_property
    def _usual(self) -> tuple[Readout | None, bool]:
        """The readout that all rows have but for their predicted class, if there is one, and whether that counts."""
        questions = []

        def decide() -> int:
            questions.append(True)
            return 0

        examples = self.example_outputs
        readout = self._choose(examples[:1], decide, may_always_ask=True)
        # Floors follow the smallest probability. What was inferred from outputs that look like probabilities, or like
        # their logarithms, one more row can refute.
        was_inferred = readout.request is not None and readout.request.returns is None
        may_be_refuted = (was_inferred and lie_in_unit_range(examples)) or (
            readout.centred and readout.returns == "logits"
        )
        if readout.request is not None:  # A local function cannot be pickled.
            readout = replace(readout, request=readout.request._replace(decide=None))
        has_own_rule = self.predictor.decide is not None and self.options.score is None
        readout = replace(readout, has_own_rule=has_own_rule, decided=None)
        return (None if readout.floors or may_be_refuted else readout), bool(questions)

    def _choose(self, output: Floats, decide: Callable[[], int] | None, may_always_ask: bool = False) -> Readout:
        options = self.options
        predictor = self.predictor
        examples = np.vstack([output, self.example_outputs])
        if options.score is not None:
            returns: Returns | None = options.returns or "values"
            decide = decide if may_always_ask else None  # The model's own rule is not about the user's scores.
            readout = choose_readout(
                examples, options.target, options.output, returns, options.classes, is_table=True, decide=decide
            )
        elif options.classes is None and predictor.is_one_logit:
            # A regressor's prediction is read as a probability. There is no class to name.
            scale = predictor.scale if options.output is None else options.output
            readout = Readout("labels", scale or "log-odds", as_classifier=scale == "probability")
            readout = readout if options.target is None else readout.with_target(options.target)
        else:
            readout = choose_readout(
                examples,
                predictor.target if options.target is None else options.target,
                predictor.scale if options.output is None else options.output,
                options.returns or predictor.returns,
                predictor.classes if options.classes is None else options.classes,
                predictor.floor,
                is_table=True,
                decide=decide,
            )
        if readout.returns == "values" and readout.scale == "margin" and not predictor.margin:
            raise ValueError(
                "No link function is known for this model, so it has no output='margin'. Leave out output= to explain "
                "what it returns, or say with returns= that those are logits, probabilities or margins."
            )
        return readout

    def _predicted_class(self, row: ModelInput) -> int:
        decide = self.predictor.decide
        assert decide is not None
        return decide(self.as_input(row))
