"""What the inputs of a run show as a whole."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from interplay.batch import targets
from interplay.batch.answers import Answers
from interplay.batch.run.frames import RunFrames
from interplay.batch.summaries import summarise


class RunSummaries(RunFrames):
    """The members of `Run` that rank sets of players over all inputs."""

    def summary(self, inputs: Iterable[object] | None = None) -> pd.DataFrame:
        """Rank sets of players by how much they matter, for each target apart.

        A single player's effect is its total. A larger set's merges AND and OR, and leaves out a curve.

        Args:
            inputs: Numbers of inputs, or one truth value for each; by default all.

        Returns:
            For each `target`, one row for each set, by `strength`, its mean |effect| over that target's `inputs`, with
            a 95 % interval. `positive` and `negative` count its signs. `unlisted` counts the inputs where the set was
            cut or not measured. If there are any, `strength` is a lower bound, `high` allows for the most that the set
            can be there, which may be infinite, and `effect` is the mean over the other inputs.

            For answers, one row for each name of a part instead: in how many answers it was `present`, was a `source`
            and worked `against`. Its means are over the answers that have it, without the `unlisted` ones where a focus
            left it out. `effect_low` and `effect_high` are the 95 % interval of `effect`, its mean total.
        """
        return self._of_inputs(inputs)._summary()

    def _summary(self, also: Iterable[Sequence[str]] = ()) -> pd.DataFrame:
        """The sets in `also` get a row even if no input lists them."""
        if self.has_answers:
            return self._answers().summary()
        also = list(also)
        summaries = [summarise(run._selection, also) for run in self._by_target.values()]
        labels = targets.as_index(list(self._by_target)).repeat(list(map(len, summaries)))
        return pd.concat(summaries, ignore_index=True).assign(target=labels)

    @property
    def has_answers(self) -> bool:
        """Whether all results are those of answers, so that summaries go by the names of parts."""
        return self._selection.has_answers

    def _answers(self) -> Answers:
        if not self.has_answers:
            raise ValueError("Only a run of answers has citations. Use summary() for this one.")
        return Answers(pa.concat_tables(self._selection.listed.tables("parts")).to_pandas())

    @property
    def verdicts(self) -> pd.Series:
        """For each answer: "cited", "not from the context" or "unclear". It is missing for a method without terms."""
        return self._answers().verdicts()

    def cited_pairs(self, inputs: Iterable[object] | None = None) -> pd.DataFrame:
        """Count the answers that cite two parts as one.

        Args:
            inputs: As for `summary`.

        Returns:
            One row for each such pair of names: in how many answers both were `present`, `either` was enough, both were
            needed `together`, and the two worked `against` the answer.
        """
        return self._of_inputs(inputs)._answers().pairs()

    def by_order(self) -> pd.Series:
        """The summed strength of the listed sets of each size; with several targets, by target and size.

        Returns:
            A series with one number for each size.
        """
        if self.has_answers:
            raise ValueError("A run of answers is summed up by the names of parts, not by orders. Use cited_pairs().")
        keys = ["target", "order"] if len(self._by_target) > 1 else ["order"]
        return self.summary().sort_values("order").groupby(keys, sort=False, dropna=False).strength.sum()

    def effects(self, players: Sequence[str] | str) -> pd.DataFrame:
        """The effect of one player, or of a set, on each input, largest first, beside those players' values.

        It is NaN where the set was cut or not measured. With several targets, a last column says whose effect it is.
        Of answers, it lists those that have the part, or that cite the pair as one.

        Args:
            players: A player's name, or the names of a set.

        Returns:
            A frame with one row for each input.
        """
        return self.effects_of([[players] if isinstance(players, str) else players])[0]

    def effects_of(self, sets: Sequence[Sequence[str]], most: int | None = None) -> list[pd.DataFrame]:
        """Give `effects` for several sets.

        Args:
            sets: The players of each.
            most: How many inputs to keep for each, from the largest effect down; by default all.

        Returns:
            One frame for each set.
        """
        if self.has_answers:
            return [frame.iloc[:most] for frame in map(self._answers().effects, sets)]
        stored = list(map(self._stored_names, sets))
        parts = {label: run._effects.largest(stored, most) for label, run in self._by_target.items()}
        frames = []
        for position in range(len(sets)):
            own = [part[position] for part in parts.values()]
            frame = pd.concat(own)
            if len(parts) > 1:
                labels = targets.as_index(list(parts)).repeat(list(map(len, own)))
                frame.insert(frame.shape[1], "target", labels, allow_duplicates=True)
                frame = frame.iloc[np.argsort(-np.abs(frame.iloc[:, 0].to_numpy()), kind="stable")[:most]]
            frames.append(frame.set_axis(self._labels_of(frame.index.to_numpy())))
        return frames
