"""The game of an adapter that is written on the public extension points."""

import dataclasses
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from interplay._utils.types import Label, Target
from interplay.backends.backend import Backend
from interplay.backends.compute_options import in_precision
from interplay.backends.torch import rounding
from interplay.core.adapter import Adapter, SupportsNoise
from interplay.core.batching import FIRST_PAID_BATCH, Batcher
from interplay.core.evaluator import Evaluator, every_pair
from interplay.core.facts import Facts
from interplay.core.game import Game, player_names
from interplay.core.imputed_game import ImputedGame, draw_samples
from interplay.core.masker import Masker, NoStandIns
from interplay.core.outputs import as_outputs, require_repeatable
from interplay.core.readout import Readout, Returns
from interplay.core.readout_choice import choose_readout
from interplay.core.subsets import end_masks


def adapt(
    adapter: Adapter,
    players: int | Iterable[object],
    masker: Masker | None = None,
    *,
    target: Target = None,
    output: str | None = None,
    returns: Returns | None = None,
    classes: Sequence[Label] | None = None,
    facts: Facts | None = None,
    seed: int = 0,
    batch_size: int | None = None,
) -> Game:
    """Make the game of your own adapter. It gets batching, caching, targets and every method.

    Args:
        adapter: The model and the input. If its `model` is a `Backend`, the game takes from it the device, the
            precision, and what the outputs are.
        players: Their names, or their count.
        masker: Makes the stand-ins of `batch.masked`. An adapter that removes players by itself needs none.
        target: A class or an output, or a pair to contrast; by default the predicted class.
        output: The scale: "log-odds", "probability", "margin" or "prediction".
        returns: What the outputs are: "logits", "probabilities", "votes", "labels", "margins" or "values".
        classes: The outputs' names.
        facts: The players' `values` and `grid`, and the name of the `noise`, for results to show. With
            returns="values", its `score` and `target` say what those are.
        seed: Picks the masker's samples.
        batch_size: The most rows in a batch; by default the adapter's `default_batch_size`.

    Returns:
        A game. The model has been run twice on the input and on the input with all players removed.

    Example:
        >>> import numpy as np
        >>> import interplay as ip
        >>> class Product(ip.Adapter):
        ...     def outputs(self, batch):
        ...         return batch.masked(np.array([2.0, 3.0])).prod(axis=1)
        >>> class Ones(ip.Masker):
        ...     def fill(self, original, removed, samples):
        ...         return np.ones(removed.shape)
        >>> ip.adapt(Product(), ["a", "b"], Ones())([[True, True], [False, True]])
        array([6., 3.])
    """
    if not isinstance(adapter, Adapter) or not isinstance(masker, Masker | None):
        raise TypeError("adapt takes an instance of an ip.Adapter subclass, the players, and an ip.Masker or None.")
    names = player_names(players)
    facts = facts or Facts()
    if len(facts.values) not in (0, len(names)):
        raise ValueError(f"The facts have {len(facts.values)} values for {len(names)} players.")
    if facts.grid is not None and any(block[0] >= len(names) for block in facts.grid.blocks):
        raise ValueError(f"The grid has a block for a player beyond the {len(names)} that there are.")
    model = getattr(adapter, "model", None)
    backend = model if isinstance(model, Backend) else None
    module = None if backend is None else backend.module

    masker = masker or NoStandIns(facts.masking or "deletion")
    batcher = Batcher(adapter.default_batch_size, batch_size, FIRST_PAID_BATCH)
    evaluator = Evaluator(adapter, masker, draw_samples(masker, seed), batcher)
    ends = evaluator.rows(end_masks(len(names)), *every_pair(2, 1))
    examples = evaluator.run_uncached(ends)
    half_rounding = facts.rounding or rounding(module, examples)
    require_repeatable(examples, evaluator.run_uncached(ends), half_rounding)

    if backend is not None and returns is None:
        chosen = backend.readout(examples, target, output, classes)
    else:
        chosen = choose_readout(examples, target, output, returns, classes)
    noise = (facts.noise or f"from {type(adapter).__name__}") if isinstance(adapter, SupportsNoise) else None
    facts = replace(facts, noise=noise, rounding=half_rounding)
    game = ImputedGame(names, evaluator, _named(chosen, facts), facts, examples[0])
    return game if backend is None else in_precision(game, module, backend.precision)


def _named(chosen: Readout, facts: Facts) -> Readout:
    """Only the adapter knows what its plain values are."""
    if chosen.returns != "values":
        return chosen
    scale = chosen.scale if facts.score == Facts().score else facts.score
    return dataclasses.replace(chosen, scale=scale, name=chosen.name if chosen.labels else facts.target)


def readout(
    examples: ArrayLike,
    *,
    target: Target = None,
    output: str | None = None,
    returns: Returns | None = None,
    classes: Sequence[Label] | None = None,
) -> Readout:
    """Choose how scores are read from a model's outputs, for an adapter that combines several into one.

    Args:
        examples: The outputs (inputs, outputs) for some inputs.
        target: As for `adapt`. The predicted class is that of the first input.
        output: As for `adapt`.
        returns: As for `adapt`.
        classes: As for `adapt`.

    Returns:
        A function from outputs (m, outputs) to m scores. It has `returns`, `scale`, `labels` and `name`.
        `with_target(label)` and `with_columns(column, rival)` give that of another target.

    Example:
        >>> import numpy as np
        >>> import interplay as ip
        >>> logits = np.array([[1.0, 3.0], [2.0, -1.0]])
        >>> ip.readout(logits, classes=["no", "yes"]).with_target("no")(logits)
        array([-2.,  3.])
    """
    return choose_readout(as_outputs(examples, len(np.asarray(examples))), target, output, returns, classes)
