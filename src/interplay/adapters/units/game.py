"""Games whose players are parts of the model."""

from collections.abc import Callable, Hashable, Sequence
from numbers import Integral
from typing import Any

import interplay as ip


def units(
    model: Any,
    inputs: Any,
    layers: Any = None,
    *,
    players: str | None = None,
    ablation: str = "mean",
    background: Any = None,
    tokenizer: Any = None,
    target: Any = None,
    output: str | None = None,
    returns: str | None = None,
    classes: Sequence[Hashable] | None = None,
    score: Callable[[Any], Any] | None = None,
    device: str = "auto",
    precision: str = "auto",
    batch_size: int | None = None,
) -> ip.Game:
    """Make the game of a PyTorch model's heads, channels, neurons or layers. Its score is a mean over the inputs.

    Args:
        model: A module, or the Hugging Face name or pipeline of a text classifier or a causal language model. It is
            never changed or hooked.
        inputs: A tensor or an array with one input in each entry of its first axis, a tuple of such arguments, a
            mapping such as a tokenizer's output, or a list of texts.
        layers: Names as in `named_modules()`, patterns such as "encoder.layer.*", modules, or numbers among the
            default ones. By default all attention layers, or else all hidden convolutions, or else all hidden linear
            layers.
        players: "heads", "channels" (the second axis), "neurons" (the last), "layers" (the whole output), or "blocks"
            (what a residual block adds to its input). By default what each layer's type says.
        ablation: What stands in for a removed unit: its "mean" over inputs and positions, or "zero".
        background: The inputs that the means are taken over; by default `inputs`, if there are several.
        tokenizer: For texts, and for tokens in `target`; by default that of the name or the pipeline.
        target: A class or a next token, a tuple of two to contrast, or a list with either for each input. By default
            each input's own prediction.
        output: The scale: "log-odds", "probability", "margin" or "prediction".
        returns: What the model returns: "logits", "probabilities", "votes", "labels", "margins" or "values".
        classes: The names of the model's outputs.
        score: Turns what the model returns into one number for each row of a batch, in which inputs repeat.
        device: Where the model runs, such as "cpu" or "cuda:1". For another device than its own it is copied.
        precision: "float32" or "bfloat16". By default `Concise` takes bfloat16 where that is fast and close.
        batch_size: The most inputs that the model gets at once, counting each once for each mask.

    Returns:
        A game whose results plot as a grid of layers × units.

    Example:
        >>> import torch
        >>> import interplay as ip
        >>> model = torch.nn.Sequential(torch.nn.Linear(4, 3), torch.nn.ReLU(), torch.nn.Linear(3, 2))
        >>> ip.units(model, torch.randn(16, 4)).players
        ('layer 0 neuron 0', 'layer 0 neuron 1', 'layer 0 neuron 2')
    """
    if ablation not in ("mean", "zero"):
        raise ValueError(f"ablation must be 'mean' or 'zero', not {ablation!r}.")
    if ablation == "zero" and background is not None:
        raise ValueError("background= gives the means of ablation='mean', and cannot apply to zeros. Leave out one.")
    if score is not None and returns not in (None, "values"):
        raise ValueError("returns= cannot apply with score=, whose number is explained as it is. Leave out one.")
    if batch_size is not None and (not isinstance(batch_size, Integral) or batch_size < 1):
        raise ValueError(f"batch_size must be a whole number of at least 1, not {batch_size!r}.")
    backend = ip.Backend(model, tokenizer=tokenizer, score=score, device=device, precision=precision)
    if backend.module is None:
        raise TypeError(f"units takes a PyTorch module, whose layers it can reach, not a {type(model).__name__}.")
    from interplay.adapters.units.setup import as_names, make_game  # It needs PyTorch, which is optional.

    reading = {"target": target, "output": output, "returns": returns, "classes": classes}
    names = as_names(layers, model)
    return make_game(backend, inputs, names, players, ablation == "mean", background, reading, batch_size)
