"""The options `device=` and `precision=`, as every adapter applies them."""

from msgspec.structs import replace

from interplay._utils.types import Model
from interplay.backends.bfloat16 import is_in_bfloat16, require_convertible
from interplay.backends.torch import is_module, placement
from interplay.core.facts import Facts
from interplay.core.game import Game
from interplay.core.imputed_game import ImputedGame
from interplay.core.precision import BFLOAT16, check_precision


def with_placement(facts: Facts, model: Model) -> Facts:
    """The facts with the device and the precision of a PyTorch module."""
    place = placement(model)
    return replace(facts, device=str(place["device"]), precision=str(place["dtype"]).removeprefix("torch."))


def in_precision(game: ImputedGame, model: Model, precision: str) -> Game:
    """A finished game under the user's `precision=`. Its facts then state the device and the precision.

    Args:
        game: Its adapter should follow `SupportsBfloat16`.
        model: What that adapter runs.
        precision: "auto", "float32" or "bfloat16".
    """
    check_precision(precision)
    if not is_module(model) and precision != "auto":
        raise ValueError("precision= applies only to a PyTorch model that is run directly, or to a name. Leave it out.")
    if not is_module(model):
        return game
    game = game.with_facts(with_placement(game._facts, model))
    if precision == "auto":
        return game.allowing_bfloat16()
    if precision == BFLOAT16 and not is_in_bfloat16(model):
        require_convertible(model)
        try:
            return game.in_bfloat16()
        except Exception as error:  # A model that does not suit bfloat16 may fail in any way.
            reason = str(error).strip().partition("\n")[0].rstrip(".")
            raise ValueError(f"The model does not run in bfloat16: {reason}. Leave out precision=.") from error
    if precision != BFLOAT16 and game.facts.rounding is not None:
        raise ValueError(
            f"precision='float32' cannot apply to a model whose weights are in {game.facts.precision}. Load it in "
            "float32, or leave precision= out."
        )
    return game
