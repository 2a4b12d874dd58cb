"""Many inputs for one model: one maker of games that can travel to a worker, and light inputs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from interplay.core.game import Game


@dataclass(frozen=True, eq=False)
class Games:
    """Iterating over it gives each input's game."""

    make: Callable[[Any], Game]
    inputs: Sequence[Any]
    settings: dict[str, Any]  # what else tells these games from others
    table: Any = None  # for rows

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, place: int) -> Game:
        return self.make(self.inputs[place])

    def __iter__(self) -> Iterator[Game]:
        return map(self.make, self.inputs)


def tabular_many(model: Any, rows: Any, background: Any, **options: Any) -> Games:
    """The games of `tabular` for each of the rows. They share a fitted imputer and batches of model input."""
    from interplay.adapters.tabular.model import TabularModel

    setup = TabularModel(model, rows, background, **options)
    return Games(setup.game, setup.table.columns.rows, options, setup.table)  # type: ignore[arg-type]


def _listed(inputs: Any, what: str) -> list[Any]:
    if isinstance(inputs, str):
        raise TypeError(f"This takes a list of {what}, not one string.")
    return list(inputs)


def text_many(model: Any, texts: Sequence[Any], *, tokenizer: Any = None, **options: Any) -> Games:
    """The games of `text` for each of the texts or pairs, with the model loaded once."""
    from interplay.adapters.text.classification import load, text

    model, tokenizer = load(model, tokenizer)
    return Games(partial(text, model, tokenizer=tokenizer, **options), _listed(texts, "texts"), options)


def image_many(model: Any, pictures: Sequence[Any], *, processor: Any = None, **options: Any) -> Games:
    """The games of `image` for each of the pictures, with the model loaded once. Files are read in their turn."""
    from interplay.adapters.image.game import image
    from interplay.adapters.image.models import load

    model, processor = load(model, processor)
    return Games(partial(image, model, processor=processor, **options), _listed(pictures, "pictures"), options)
