"""The contract between adapters and methods: masks in, scores out."""

import copy
import dataclasses
import math
from collections.abc import Callable, Iterable, Sequence
from numbers import Integral
from typing import Self

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from interplay._utils.types import FilePath, Label, Target
from interplay._utils.validation import check_int, format_names
from interplay.core.batching import FIRST_PAID_BATCH, Batcher
from interplay.core.cache.disk import DiskCache, namespace_with_probes
from interplay.core.cache.file import CacheFile, make_key
from interplay.core.cache.format_1 import Format1Identity, adopt, holds_outputs, readout_of_the_day
from interplay.core.evaluator import Evaluator
from interplay.core.facts import Facts
from interplay.core.identity.digests import Digests, ModelGuard, identify, probe_masks, probe_rows
from interplay.core.identity.fingerprint import fingerprint
from interplay.core.masker import NoStandIns
from interplay.core.precision import trial_masks
from interplay.core.protocols import Evaluation
from interplay.core.readout import Readout, as_labels
from interplay.core.score_function import ScoreAdapter, check_tables
from interplay.core.subsets import Floats, Masks, as_masks, player_count, to_keys

MAX_PLAYERS = 4096
_BATCH_SIZE = 4096
DEFAULT_BUDGET = 100_000  # rows of model input


class Game:
    """A model's score on every subset of an input's parts. The adapters make games, and so can you.

    Args:
        score: Takes a boolean array (masks, players), True where a player is kept. It returns one number for each
            mask or, with `targets`, one for each mask and target. It gets no mask twice, apart from
            a few that measure its noise. It may be async.
        players: Their names, or their count.
        perturb: Takes a seed, and returns the same game on a slightly changed input. Churn and `OnManifold` need it.
        targets: Names for the columns that `score` returns. `explain_each` explains all from the same calls.
        facts: How results name the score and the players' values.
        batch_size: The most masks that `score` gets at once; by default 4,096.

    Attributes:
        players: The players' names.

    Example:
        >>> import interplay as ip
        >>> game = ip.Game(lambda masks: 4.0 * masks[:, :2].all(axis=1), ["not", "bad", "film"])
        >>> game([[True, True, False], [True, False, True]])
        array([4., 0.])
        >>> ip.explain(game).terms.players[0]
        ('not', 'bad')
    """

    def __init__(
        self,
        score: Callable[[Masks], ArrayLike],
        players: int | Iterable[object],
        perturb: "Callable[[int], Game] | None" = None,
        *,
        targets: Sequence[Label] | None = None,
        facts: Facts | None = None,
        batch_size: int | None = None,
    ) -> None:
        if not callable(score):
            raise TypeError("score must be a function from masks to scores. For 2**n scores, use Game.from_table.")
        names = player_names(players)
        facts = facts or Facts()
        readout = _readout_of_columns(targets, facts)
        adapter = ScoreAdapter(score, perturb, names, n_targets=len(readout.labels) or 1)
        batcher = Batcher(_BATCH_SIZE, batch_size, FIRST_PAID_BATCH)
        evaluator = Evaluator(adapter, NoStandIns(""), np.zeros((1, 0)), batcher)
        self._assemble(names, evaluator, readout, facts, can_perturb=perturb is not None)
        self._perturb = perturb

    def _assemble(
        self, players: tuple[str, ...], evaluator: Evaluator, readout: Readout, facts: Facts, can_perturb: bool
    ) -> None:
        """A game is players, an evaluator and a readout."""
        self.players = players
        self._evaluator = evaluator
        self._readout = readout
        self._facts = facts if facts.target == readout.name else replace(facts, target=readout.name)
        self._max_perturbations = math.inf if can_perturb else 0
        # Perturbed games by their kind and seed: as they were made, which all copies of this game share, and as this
        # copy hands them out, with its own target and caches.
        self._raw_variants: dict[tuple[str, int], Game] = {}
        self._variants: dict[tuple[str, int], Game] = {}
        # For the game of one target, the game whose model calls it shares with the others.
        self._parent: Game | None = None

    @staticmethod
    def from_table(
        values: ArrayLike, perturbed: ArrayLike | None = None, players: Iterable[object] | None = None
    ) -> "Game":
        """Make a game from all its scores.

        Args:
            values: The 2**n scores, with player i as bit i of the index.
            perturbed: The scores of K perturbed inputs, with shape (K, 2**n).
            players: Their names.

        Returns:
            A game that can be perturbed with the seeds 0 to K − 1.
        """
        return _TableGame(values, perturbed, players)

    def __repr__(self) -> str:
        return f"<Game of {len(self.players)} players: {format_names(self.players)}>"

    # Scores

    @property
    def facts(self) -> Facts:
        """What the score, the masking and the players' values are."""
        return self._facts

    def __call__(self, masks: ArrayLike) -> Floats:
        """The scores of masks of shape (m, players). While no target is chosen, there is a column for each."""
        masks = as_masks(masks, len(self.players))
        if not len(masks):
            return np.zeros(0)
        if self._readout.column is None:
            return np.stack([game(masks) for game in self.for_targets().values()], axis=1)
        return self.evaluate(masks).scores

    def evaluate(self, masks: Masks) -> Evaluation:
        """The scores of a boolean array of masks, and the rows of model input that each needs."""
        self.require_target()
        scores = self._evaluator.outputs(masks, self._readout)
        return Evaluation(scores, np.ones(len(masks), np.int64))

    def prediction(self) -> float:
        """The score of the input itself."""
        return float(self([True] * len(self.players))[0])

    @property
    def may_be_noisy(self) -> bool:
        """Whether nothing rules out that a mask's score differs between calls."""
        return True

    def repeat(self, masks: Masks) -> Floats | None:
        """The scores of masks from a second call to the model, or None if a cache answers for it and has none."""
        return self._evaluator.repeated_outputs(masks, self._readout)

    # Cost

    @property
    def n_samples(self) -> int:
        """The rows of model input that a score averages."""
        return len(self._evaluator.samples)

    @property
    def can_subsample(self) -> bool:
        """Whether some of the samples estimate a score without the others, as they do for a plain mean."""
        return True

    @property
    def default_budget(self) -> float:
        """The rows of model input that a method may spend unasked."""
        return DEFAULT_BUDGET

    @property
    def is_network(self) -> bool:
        """Whether each mask is one pass of a PyTorch network over a text or a picture, so that people wait for it."""
        return False

    @property
    def is_costly(self) -> bool:
        """Whether each mask is a long prompt or a paid request.

        `Concise` then takes a few dozen masks, and asks for them at once. The seed alone decides which.
        """
        return False

    @property
    def batch_size(self) -> int:
        """The most rows that the model gets at once."""
        return self._evaluator.batcher.size

    @property
    def n_model_rows(self) -> int:
        """The rows that the model has really been run on so far, for this game and for all that were made from it."""
        return self._evaluator.n_rows

    def table_rows(self) -> float:
        """The rows of model input that all 2**n masks need.

        Returns:
            Their number.
        """
        return float(self.n_samples * 2 ** min(len(self.players), 1000))  # A float ends near 2**1023.

    def quickened(self, n_rows: int) -> "tuple[Game, float]":
        """This game in a lower precision, if that is much faster and hardly changes its scores; else itself.

        The scores of the full and the empty mask stay the model's own. Perturbed games inherit the precision.

        Args:
            n_rows: About how many rows of model input will be asked for.

        Returns:
            The game, and the standard deviation of its scores' error, as measured on real masks.
        """
        return self._quickened(n_rows, trial_masks(len(self.players)))

    def _quickened(self, n_rows: int, masks: Masks) -> "tuple[Game, float]":
        """`masks` are the `trial_masks` of the game that was asked, which may be one over groups of these players."""
        return self, 0.0

    # Perturbation

    @property
    def max_perturbations(self) -> float:
        """How many perturbed games there are: none, the number that is stored, or infinitely many."""
        return self._max_perturbations

    @property
    def can_perturb(self) -> bool:
        """Whether there is a perturbed game, which churn and `OnManifold` need."""
        return self.max_perturbations > 0

    def perturbed(self, seed: int) -> "Game":
        """The same game on a noisy input. The same seed gives the same game.

        Args:
            seed: Picks the noise.

        Returns:
            A game of the same players.
        """
        return self._variant("perturbed", seed)

    def rerun(self, seed: int) -> "Game":
        """A perturbed game in which every other random choice, such as the background rows, is made anew too.

        Args:
            seed: Picks the noise and the other choices.

        Returns:
            A game of the same players.
        """
        return self.perturbed(seed)

    def _variant(self, kind: str, seed: int) -> "Game":
        if not self.can_perturb:
            raise ValueError("This game cannot be perturbed: it has no numbers or embeddings to add noise to.")
        seed = check_int("seed", seed, minimum=0)
        if (kind, seed) not in self._variants:
            if self._parent is None:
                if (kind, seed) not in self._raw_variants:
                    self._raw_variants[kind, seed] = self._make_variant(kind, seed)
                game = self._raw_variants[kind, seed]
                game = game._copy(game._evaluator.inheriting(self._evaluator, kind, seed), game._readout)
            else:
                game = self._parent._variant(kind, seed)._for_target(self.target)
            self._variants[kind, seed] = game
        return self._variants[kind, seed]

    def _make_variant(self, kind: str, seed: int) -> "Game":
        game = self._perturb(seed) if self._perturb else None
        if not isinstance(game, Game) or len(game.players) != len(self.players):
            raise ValueError(f"perturb must return a Game of the same {len(self.players)} players, not {game!r}.")
        if self.targets and game.targets != self.targets:
            raise ValueError(f"perturb must return a Game with the same targets, {format_names(self.targets)}.")
        return game

    # Targets

    @property
    def targets(self) -> tuple[Label, ...]:
        """The model's classes, labels or outputs. It is empty if the model gives a single number."""
        return self._readout.labels

    @property
    def target(self) -> Label:
        """The one of the `targets`, or the pair of them, that this game scores; None if there is none."""
        return self._readout.target

    def require_target(self) -> None:
        """Refuse a game that has several targets, of which none is chosen."""
        self._readout.require_column()

    def for_targets(self, targets: Iterable[Target] | None = None) -> "dict[Label, Game]":
        """One game for each target, all of which share their model calls.

        Args:
            targets: Labels, or pairs of labels to contrast; by default all `targets`.

        Returns:
            The games by target. A model that gives a single number has one, under the name of that number.
        """
        if targets is None and not self.targets:
            return {self._facts.target or self._facts.score: self}
        if isinstance(targets, str) or not isinstance(targets, Iterable | None):
            raise TypeError(f"targets must be a list, as in targets=[{targets!r}].")
        parent = self._parent or self._copy(self._evaluator.sharing(), self._readout)
        games = [parent._for_target(target) for target in (self.targets if targets is None else targets)]
        if not games:
            raise ValueError("targets is empty. Name at least one, or leave it out to get all.")
        return {game.target: game for game in games}

    def _for_target(self, target: Target) -> "Game":
        game = self._copy(self._evaluator, self._readout.with_target(target))
        game._parent = self
        return game

    def _copy(self, evaluator: Evaluator, readout: Readout) -> Self:
        """This game with another evaluator of the same model, or with another readout."""
        game = copy.copy(self)
        game._assemble(self.players, evaluator, readout, self._facts, self.can_perturb)
        game._max_perturbations = self._max_perturbations
        game._raw_variants = self._raw_variants
        return game

    # Stored work

    def cached(self, path: FilePath, key: str | None = None) -> "Game":
        """Keep the model's outputs in a file, so that a later, longer or interrupted run pays for none of them twice.

        Games may share a file. They are told apart by the content of their model, input and masking.

        Args:
            path: An SQLite file, which is made if there is none.
            key: A name for the model, in place of its content. One that calls a service needs it. For a bare `Game`,
                it stands for all of `score`, the input included.

        Returns:
            The same game, reading and writing the file.
        """
        if self._parent is not None:
            return self._parent.cached(path, key)._for_target(self.target)
        digests = identify(self._evaluator, len(self.players), key)
        file = CacheFile(path)
        namespace = make_key(f"{digests.model} {digests.setup} {digests.input}".encode())
        if digests.probes is not None:
            namespace = namespace_with_probes(file, namespace, digests.probes.ravel())
        format_1 = None
        if file.has_format_1:
            identity = self._format_1_identity(key, digests.probes)
            facts = with_format_1_defaults(self).facts
            format_1 = adopt(file, namespace, self._evaluator, self.players, facts, identity)
        guard = ModelGuard(self._evaluator, len(self.players), digests)
        has_format_1_outputs = holds_outputs(file, format_1, self._evaluator, len(self.players))
        cache = DiskCache(file, namespace, guard, format_1, has_format_1_outputs=has_format_1_outputs)
        is_in_use = cache.is_in_use() or has_format_1_outputs
        is_own = is_in_use and not cache.in_bfloat16().is_in_use()
        evaluator = self._evaluator.with_disk_cache(dataclasses.replace(cache, has_only_own_precision=is_own))
        if digests.probes is not None and len(evaluator.samples) == 1:
            evaluator.remember(probe_masks(len(self.players)), digests.probes)
        return self._copy(evaluator, self._readout)

    def settings(self) -> dict[str, object]:
        """What decides the scores besides the model, the input and the masking, as plain data."""
        readout = self._readout
        return {
            "returns": readout.returns,
            "scale": readout.scale,
            "targets": self.targets,
            "target": self.target,
            "as classifier": readout.as_classifier,
            "samples": len(self._evaluator.samples),
        }

    def _without_closed_form(self) -> "Game":
        """The game as it was while a linear model was called like any other, for work that was begun then."""
        return self

    def _format_1_identity(self, key: str | None, probes: Floats | None) -> Format1Identity:
        if probes is None:
            return Format1Identity(key, None, is_bare=True)
        return Format1Identity(f"{probes[0, 0]:.6g}", probes.ravel(), is_bare=True)


def probe_outputs(game: Game) -> Floats:
    """The outputs that `identify_games` records, from the model itself."""
    return game._evaluator.run_uncached(probe_rows(game._evaluator, len(game.players)))


def begin_explanation(game: Game) -> None:
    game._evaluator.begin_explanation()


def without_closed_form(game: Game) -> Game:
    return game._without_closed_form()


def with_format_1_defaults(game: Game) -> Game:
    """The game with the target and the scale that the same options gave when format 1 was written."""
    game = without_closed_form(game)
    readout = readout_of_the_day(game._readout)
    if readout is game._readout or game._parent is not None:
        return game
    return game._copy(game._evaluator, readout)


def identify_games(game: Game, others: Sequence[Game], key: str | None) -> Digests:
    """Identify a game, or it and `others` as a whole. Only the first one's model is called."""
    evaluators = [each._evaluator for each in others]
    namespaces = [evaluator.namespace for evaluator in evaluators]
    if key is None and others and all(namespaces):  # Their caches have identified them, perhaps by keys.
        key = fingerprint(namespaces)
    return identify(game._evaluator, len(game.players), key, evaluators)


class _TableGame(Game):
    """A game whose scores are all known, so that no mask costs anything."""

    def __init__(self, values: ArrayLike, perturbed: ArrayLike | None, players: Iterable[object] | None) -> None:
        table, copies = check_tables(values, perturbed)
        n_players = player_count(table)
        names = player_names(n_players if players is None else players)
        if len(names) != n_players:
            raise ValueError(f"{table.size} scores are a table of {n_players} players, not {len(names)}.")

        def perturb(seed: int) -> Game:
            if seed >= len(copies):
                raise ValueError(f"This game stores {len(copies)} perturbed tables, so seeds end at {len(copies) - 1}.")
            return _TableGame(copies[seed], None, names)

        super().__init__(lambda masks: table[to_keys(masks)], names, perturb)
        self._table = table
        self._max_perturbations = len(copies)

    @property
    def default_budget(self) -> float:
        return math.inf

    @property
    def may_be_noisy(self) -> bool:
        return False

    def evaluate(self, masks: Masks) -> Evaluation:
        return Evaluation(self._table[to_keys(masks)], np.ones(len(masks), np.int64))


def _readout_of_columns(targets: Sequence[Label] | None, facts: Facts) -> Readout:
    if targets is None:
        return Readout("values", facts.score, name=facts.target)
    if isinstance(targets, str) or not isinstance(targets, Iterable):
        raise TypeError(f"targets must be a list with a name for each column that score returns, not {targets!r}.")
    labels = as_labels(list(targets))
    if (
        not labels
        or not all(isinstance(label, str | int | float) for label in labels)
        or len(set(labels)) < len(labels)
    ):
        raise ValueError(f"targets must be one or more different names, not {list(labels)!r}.")
    readout = Readout("values", facts.score, labels, column=None)
    return readout.with_columns(0) if len(labels) == 1 else readout


def check_player_count(count: int) -> None:
    if count < 1:
        raise ValueError("There are no players, and a game needs at least one.")
    if count > MAX_PLAYERS:
        raise ValueError(f"There are {count:,} players, and the limit is {MAX_PLAYERS:,}. Group them into fewer.")


def player_names(players: int | Iterable[object]) -> tuple[str, ...]:
    """The names that were given or, for a count, x0, x1 and so on."""
    if isinstance(players, Integral) and not isinstance(players, bool):
        check_player_count(int(players))
        return tuple(f"x{index}" for index in range(players))
    if isinstance(players, str) or not isinstance(players, Iterable):
        raise TypeError(f"players must be a list of names or a count, not {players!r}.")
    names = tuple(map(str, players))
    check_player_count(len(names))
    return names
