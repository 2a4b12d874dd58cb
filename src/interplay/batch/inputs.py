"""Many inputs for one model: light inputs, and one maker of games that can travel to a worker."""

import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from interplay._utils.types import FilePath, Label, Model, ModelInput, Preprocessor
from interplay._utils.validation import check_choice, unknown_name_error
from interplay.adapters.answer.answer import answer
from interplay.adapters.answer.loading import load_answer_model
from interplay.adapters.answer.parsing import parse_chat
from interplay.adapters.answer.parts import ChatInput, Part
from interplay.adapters.image.game import image
from interplay.adapters.image.loading import load_model
from interplay.adapters.image.maskers import picture_content
from interplay.adapters.tabular.model import sparse_model, tabular
from interplay.adapters.tabular.options import TabularOptions
from interplay.adapters.tabular.prepared import PreparedModel
from interplay.adapters.tabular.reading import is_arrow_table, is_sparse
from interplay.adapters.tabular.row_model import CallModel, call_directly
from interplay.adapters.tabular.sources import EncodedRows, as_source, first_rows
from interplay.adapters.text.classification import text
from interplay.adapters.text.loading import load_text_model
from interplay.backends.bfloat16 import Bfloat16Copy, sharing_copies
from interplay.batch.alignment import InputIndex, one_for_each
from interplay.batch.workers import seconds_on_this_machine
from interplay.core.game import Game
from interplay.core.loss_game import loss
from interplay.core.precision import check_precision
from interplay.core.subsets import Floats

if TYPE_CHECKING:
    from interplay.adapters.tabular.background import Background
    from interplay.adapters.tabular.sparse.model import SparseModel

ROWS_PER_CHUNK = 64
# At most this many inputs are under way at once, to fill each other's batches.
_RUNNING_TEXTS = 32
_RUNNING_PICTURES = 8
# A run of matrices is timed on one row in this many, and on at most this many rows.
_TIMED_ONE_IN = 20
_MAX_TIMED_ROWS = 4096

MakeGame = Callable[[ModelInput, CallModel], Game]


@dataclass(frozen=True, eq=False)
class Games:
    """The games of many inputs, each of which is made in its turn.

    Attributes:
        make: Makes an input's game. For rows, it calls the model through the function that it is given.
        inputs: Encoded rows, of which a slice is a matrix; or texts, pictures, chats or finished games.
        options: The adapter's options as the user gave them.
        defaults: The adapter's defaults.
        content_of: What identifies an input.
        prepared: For rows, the model and background that they share.
        is_list: Whether the inputs are finished games, which need not share a model.
        max_running: How many inputs may be under way at once in one process.
        size_of: A number that an input's cost grows with.
        own_index: The index that texts came with.
        columns_of: What a run keeps of an input that is no row.
        labels: The true label of each input, if these are the games of a loss. `make` then takes `items`.
        is_sparse: Whether the inputs are sparse rows, whose players come and go as words do.
        of_first: For rows, makes the games that this many of the first would have been without the others.
    """

    make: MakeGame
    inputs: Sequence[ModelInput]
    options: Mapping[str, object] = field(default_factory=dict)
    defaults: Mapping[str, object] = field(default_factory=dict)
    content_of: Callable[[ModelInput], object] = lambda item: item
    prepared: PreparedModel | None = None
    is_list: bool = False
    max_running: int = 1
    size_of: Callable[[ModelInput], int] = lambda item: 1
    own_index: pd.Index | None = None
    columns_of: Callable[[ModelInput], dict[str, object]] | None = None
    labels: list[object] | None = None
    is_sparse: bool = False
    of_first: Callable[[int], "Games"] | None = None

    def __len__(self) -> int:
        return len(self.inputs)

    def __getitem__(self, index: int) -> Game:
        position = range(len(self))[index]
        [item] = self.items(position, position + 1)
        return self.make(item, call_directly)

    def __iter__(self) -> Iterator[Game]:
        return (self[index] for index in range(len(self)))

    def items(self, start: int, stop: int) -> Sequence[ModelInput]:
        """What `make` takes for some of the inputs."""
        inputs = self.inputs[start:stop]
        return inputs if self.labels is None else list(zip(inputs, self.labels[start:stop], strict=True))

    def with_labels(self, labels: Iterable[object] | None) -> "Games":
        """The games of the loss, or without labels these games."""
        if labels is None:
            return self
        index = self.index if self.own_index is None else self.own_index
        aligned = one_for_each(
            labels, "labels", InputIndex(index, None if self.has_index else index, self.is_regrouped)
        )
        return replace(self, make=partial(_loss_of, self.make), labels=aligned.tolist())

    def cached(self, path: FilePath, key: str | None = None) -> "Games":
        """These games, each with `Game.cached` on the same file."""
        return replace(self, make=partial(_cached, self.make, path, key))

    @property
    def has_index(self) -> bool:
        """Whether the inputs came with an index."""
        return self.inputs.has_index if isinstance(self.inputs, EncodedRows) else self.own_index is not None

    @property
    def is_regrouped(self) -> bool:
        """Whether the inputs are rows from several files, which keep neither an index nor their table's order."""
        return isinstance(self.inputs, EncodedRows) and self.inputs.is_regrouped

    @property
    def index(self) -> pd.Index:
        """The index of a frame of rows, and otherwise the inputs' positions."""
        return self.inputs.labels if isinstance(self.inputs, EncodedRows) else pd.RangeIndex(len(self))

    def frame(self, start: int, stop: int) -> pd.DataFrame:
        """Some of the rows with their index and their typed values, under the columns' names as results show them."""
        if not isinstance(self.inputs, EncodedRows):
            raise TypeError("Only the games of a table's rows have a frame.")
        return self.inputs.frame(start, stop)

    def data(self, start: int, stop: int, first_number: int) -> pd.DataFrame | None:
        """What a run keeps of some inputs. An index that only counts them goes on from `first_number`."""
        if self.prepared is not None:
            frame = self.frame(start, stop)
        elif self.columns_of is not None:
            index = pd.RangeIndex(start, stop) if self.own_index is None else self.own_index[start:stop]
            frame = pd.DataFrame(list(map(self.columns_of, self.inputs[start:stop])), index)
        else:
            return None
        only_counts = isinstance(frame.index, pd.RangeIndex) and frame.index.equals(pd.RangeIndex(start, stop))
        return frame.set_axis(frame.index + first_number) if only_counts else frame

    @property
    def have_same_players(self) -> bool:
        return self.prepared is not None

    @property
    def are_plain_rows(self) -> bool:
        """Whether the games are those that `prepared` makes of encoded rows, and not derived from them."""
        return self.prepared is not None and self.have_same_players and self.make == self.prepared.game

    def option(self, name: str) -> object:
        return self.options.get(name, self.defaults.get(name))

    @property
    def background(self) -> "Background | None":
        return None if self.prepared is None else self.prepared.setup.background

    @property
    def chunk_size(self) -> int:
        """How many inputs are explained together, and stored in one file."""
        return ROWS_PER_CHUNK if self.prepared is not None or self.is_sparse else 1

    def sizes(self) -> list[int]:
        return list(map(self.size_of, self.inputs))

    def n_sharing(self, game: Game) -> int:
        """How many inputs fill each other's batches. On a processor, a network's passes are mostly full without."""
        if game.is_network and game.facts.device in (None, "cpu"):
            return 1
        return min(self.max_running, len(self))

    def matrix_seconds(self, game: Game, with_pairs: bool, each_target: bool) -> float | None:
        """How long exact Shapley values take as matrices, from a block of rows. None if they go row by row."""
        if self.prepared is None or not self.are_plain_rows:
            return None
        n_rows = min(max(len(self) // _TIMED_ONE_IN, ROWS_PER_CHUNK), _MAX_TIMED_ROWS, len(self))
        rows = np.asarray(self.inputs[:n_rows])
        readouts = self.prepared.predictions(rows[:1]).readouts
        if each_target and game.targets:
            readouts = [readouts[0].with_target(target) for target in game.targets]
        # The first block pays for what happens once, such as compiling.
        if self.prepared.exact_values(rows[:ROWS_PER_CHUNK], readouts, with_pairs) is None:
            return None
        started = time.perf_counter()
        self.prepared.exact_values(rows, readouts, with_pairs)
        self.frame(0, n_rows)
        return (time.perf_counter() - started) * len(self) / n_rows

    def wall_seconds(self, seconds: float) -> float:
        return seconds if self.prepared is None else seconds_on_this_machine(seconds, -(-len(self) // self.chunk_size))


def as_games(games: Games | Iterable[Game]) -> Games:
    if isinstance(games, Game):
        raise TypeError("This is one game, which goes to explain. For many inputs, make games as with tabular_many.")
    return games if isinstance(games, Games) else Games(_itself, list(games), is_list=True)


def _itself(game: Game, call: CallModel) -> Game:
    return game


def _loss_of(make: MakeGame, labelled: tuple[ModelInput, Label], call: CallModel) -> Game:
    item, label = labelled
    return loss(make(item, call), label)


def _cached(make: MakeGame, path: FilePath, key: str | None, item: ModelInput, call: CallModel) -> Game:
    return make(item, call).cached(path, key)


def _by_adapter(
    adapter: Callable[[ModelInput], Game], copies: list[Bfloat16Copy], item: ModelInput, call: CallModel
) -> Game:
    with sharing_copies(copies):
        return adapter(item)


def _defaults(adapter: Callable[..., Game], options: Mapping[str, object]) -> dict[str, Any]:
    """An adapter's defaults, after checking that it has these options."""
    defaults = dict(adapter.__kwdefaults__ or {})
    defaults.pop("label", None)
    if options.keys() & {"label", "labels"}:
        raise ValueError("Labels go with the inputs: label= with one row, text or picture, and labels= with many.")
    if "targets" in options:
        raise ValueError(
            "targets= belongs to explain_many, as in ip.explain_many(games, targets='all'). Here, target= names one."
        )
    for name in options:
        check_choice("option", name, defaults)
    return defaults


def _loading_options(options: Mapping[str, Any]) -> tuple[bool, str, str]:
    check_precision(options["precision"])
    return options["score"] is not None, options["device"], options["precision"]


def _as_list(inputs: Iterable[ModelInput], what: str) -> list[ModelInput]:
    if isinstance(inputs, str):
        raise TypeError(f"This takes a list of {what}, not one string.")
    if isinstance(inputs, Mapping) or hasattr(inputs, "columns"):  # Iterating over those gives their names.
        raise TypeError(f"This takes a list of {what}, not a {type(inputs).__name__}. Pass the column that holds them.")
    return list(inputs)


def tabular_many(
    model: Model, rows: ModelInput, background: ModelInput, *, labels: Iterable[object] | None = None, **options: Any
) -> Games:
    """Make the game of each of some rows. They share a fitted imputer, and batches of model input.

    Args:
        model: As for `tabular`.
        rows: The rows to explain; or the path of a Parquet file or folder, or an Arrow dataset, of any size.
        background: As for `tabular`.
        labels: The true label of each, to explain the loss as `label=` does. A Series is matched by its index.
        **options: Those of `tabular`.

    Returns:
        The games, for `explain_many`. They can also be indexed and iterated over.

    Example:
        >>> import numpy as np
        >>> import interplay as ip
        >>> rows = np.array([[1.0, 2.0], [3.0, 4.0]])
        >>> games = ip.tabular_many(lambda x: x.prod(axis=1), rows, rows)
        >>> [result.prediction for result in ip.explain_many(games)]
        [2.0, 12.0]
    """
    settings = tabular_options(options)
    if is_sparse(background):
        return sparse_games(sparse_model(model, background, settings), rows, options).with_labels(labels)
    rows = as_source(rows, is_arrow_table(background))
    prepared = PreparedModel(model, rows, background, settings)
    again = partial(tabular_many, model, background=background, **options)
    return row_games(prepared, rows, prepared.columns.rows, options, again).with_labels(labels)


def tabular_options(options: Mapping[str, Any]) -> TabularOptions:
    return TabularOptions(**_defaults(tabular, options) | dict(options))


def sparse_games(model: "SparseModel", rows: ModelInput, options: Mapping[str, object]) -> Games:
    """Sparse rows differ in their players, as texts do, so they share no matrix."""
    return Games(model.game, model.rows(rows), options, _defaults(tabular, options), is_sparse=True)


def row_games(
    prepared: PreparedModel,
    rows: ModelInput,
    encoded: Floats,
    options: Mapping[str, object],
    games_of: Callable[[ModelInput], Games],
) -> Games:
    """`games_of` makes the games of other rows in the same way."""
    return Games(
        prepared.game,
        EncodedRows(rows, prepared.columns, encoded),
        options,
        _defaults(tabular, options),
        prepared=prepared,
        max_running=ROWS_PER_CHUNK,
        of_first=partial(_games_of_first, games_of, rows, prepared),
    )


def _games_of_first(
    games_of: Callable[[ModelInput], Games], rows: ModelInput, prepared: PreparedModel, count: int
) -> Games:
    return games_of(first_rows(rows, prepared.columns, count))


def text_many(
    model: Model,
    texts: Iterable[str | tuple[str, str]],
    *,
    tokenizer: Preprocessor = None,
    labels: Iterable[object] | None = None,
    **options: Any,
) -> Games:
    """Make the game of each of some texts, with the model loaded once.

    Args:
        model: As for `text`.
        texts: The texts, or pairs of texts, to explain.
        tokenizer: As for `text`.
        labels: The true label of each, to explain the loss as `label=` does. A Series is matched by its index.
        **options: Those of `text`.

    Returns:
        The games, for `explain_many`. They can also be indexed and iterated over.

    Example:
        >>> import interplay as ip
        >>> games = ip.text_many(lambda texts: [text.count("bad") for text in texts], ["not bad", "fine"])
        >>> [result.prediction for result in ip.explain_many(games)]
        [1.0, 0.0]
    """
    defaults = _defaults(text, options)
    has_query = options.get("query") is not None
    model, tokenizer = load_text_model(model, tokenizer, *_loading_options(defaults | options), has_query)
    adapter = partial(text, model, tokenizer=tokenizer, **options)
    make = partial(_by_adapter, adapter, [])
    return Games(
        make,
        _as_list(texts, "texts"),
        options,
        defaults,
        max_running=_RUNNING_TEXTS,
        size_of=_text_length,
        own_index=texts.index if isinstance(texts, pd.Series) else None,
        columns_of=_text_columns,
    ).with_labels(labels)


def _text_columns(text: ModelInput) -> dict[str, object]:
    texts = text if isinstance(text, tuple | list) else [text]
    kept = [each.encode(errors="replace").decode() if isinstance(each, str) else None for each in texts]
    return dict(zip(("text", "second text"), kept or [None], strict=False))


def _text_length(text: ModelInput) -> int:
    """An input that is no text fails alone, in its turn."""
    return len(str(text))


def image_many(
    model: Model,
    pictures: Iterable[ModelInput],
    *,
    processor: Preprocessor = None,
    labels: Iterable[object] | None = None,
    **options: Any,
) -> Games:
    """Make the game of each of some pictures, with the model loaded once. Files are read in their turn.

    Args:
        model: As for `image`.
        pictures: The files, PIL images, arrays or tensors to explain.
        processor: As for `image`.
        labels: The true label of each, in their order, to explain the loss as `label=` does.
        **options: Those of `image`.

    Returns:
        The games, for `explain_many`. They can also be indexed and iterated over.

    Example:
        >>> import numpy as np
        >>> import interplay as ip
        >>> games = ip.image_many(lambda batch: batch.mean(axis=(1, 2, 3)), [np.eye(4), np.eye(2)], segments=(2, 2))
        >>> [result.prediction for result in ip.explain_many(games)]
        [0.25, 0.5]
    """
    defaults = _defaults(image, options)
    model, processor = load_model(model, processor, *_loading_options(defaults | options))
    adapter = partial(image, model, processor=processor, **options)
    make = partial(_by_adapter, adapter, [])
    inputs = _as_list(pictures, "pictures")
    return Games(make, inputs, options, defaults, _readable_picture, max_running=_RUNNING_PICTURES).with_labels(labels)


def _readable_picture(picture: ModelInput) -> object:
    """A picture that cannot be read fails alone, in its turn."""
    try:
        return picture_content(picture)
    except (OSError, ValueError):
        return None


class _Chat(NamedTuple):
    messages: Any
    text: str | None
    tools: Sequence[object] | None


def answer_many(
    model: Model,
    chats: Iterable[ChatInput | Mapping[str, Any]],
    *,
    texts: Iterable[str | None] | None = None,
    tokenizer: Preprocessor = None,
    **options: Any,
) -> Games:
    """Make the game of the answer to each of some chats, with the model loaded once.

    Args:
        model: As for `answer`.
        chats: Each as for `answer`, or a mapping with such "messages" and its own "tools". Give a part the same
            name in all chats, since summaries go by it.
        texts: The answer to each chat, or None where the model is to write it or the chat ends with it.
        tokenizer: As for `answer`.
        **options: Those of `answer`. A name in `split` applies to the chats that have such a part.

    Returns:
        The games, for `explain_many`. They can also be indexed and iterated over.

    Example:
        >>> import interplay as ip
        >>> def model(messages):
        ...     return "Ada." if "Ada" in messages[-1]["content"] else "Nobody knows."
        >>> wiki = ip.Part("wiki", "Ada built it.")
        >>> chats = [[wiki, ip.Part("news", "It rains."), "Who built it?"], [wiki, "Whose work is it?"]]
        >>> run = ip.explain_many(ip.answer_many(model, chats), out="run")
        >>> run.summary()[["players", "present", "source"]]
           players  present  source
        0  (wiki,)        2       2
        1  (news,)        1       0
    """
    if "text" in options:
        raise ValueError("Each chat has an answer of its own. Pass them all as texts=, in place of text=.")
    defaults = _defaults(answer, options)
    settings = defaults | options
    chats = _as_list(chats, "chats")
    if any(isinstance(chat, Part) for chat in chats) and any(isinstance(chat, str) for chat in chats):
        raise TypeError("chats is one chat, since it holds parts and strings. Pass a list of chats, or use ip.answer.")
    answers = [None] * len(chats) if texts is None else _as_list(texts, "texts")
    if len(answers) != len(chats):
        raise ValueError(f"There are {len(chats):,} chats, but {len(answers):,} texts. Give None for a missing one.")
    inputs = [_as_chat(chat, text, settings["tools"]) for chat, text in zip(chats, answers, strict=True)]
    split = _checked_split(settings["split"], inputs)
    check_precision(settings["precision"])
    model, tokenizer = load_answer_model(model, tokenizer, settings["device"], settings["precision"])
    options = options | {"split": split}
    adapter = partial(_answer_chat, model, options | {"tokenizer": tokenizer})
    return Games(partial(_by_adapter, adapter, []), inputs, options, defaults, size_of=_text_length)


def _as_chat(chat: ChatInput | Mapping[str, Any], text: str | None, tools: Sequence[object] | None) -> _Chat:
    if isinstance(chat, Mapping) and "messages" in chat:
        return _Chat(chat["messages"], text, chat.get("tools") or tools)
    return _Chat(chat, text, tools)


def _part_names(chat: _Chat) -> tuple[str, ...]:
    """A chat that cannot be read has none. It fails alone, in its turn."""
    with suppress(TypeError, ValueError):
        return parse_chat(chat.messages, False, "").chat.players
    return ()


def _checked_split(split: bool | Collection[str], chats: Sequence[_Chat]) -> bool | list[str]:
    """A name that no chat has is a slip."""
    if isinstance(split, bool):
        return split
    names = [split] if isinstance(split, str) else sorted(split)
    known = dict.fromkeys(name for chat in chats for name in _part_names(chat))
    for name in names:
        if known and name not in known:
            raise unknown_name_error("part", name, known)
    return names or False


def _answer_chat(model: Model, options: dict[str, Any], chat: _Chat) -> Game:
    split = options["split"]
    if not isinstance(split, bool):
        split = [name for name in _part_names(chat) if name in split]
    own: dict[str, Any] = {"text": chat.text, "tools": chat.tools, "split": split}
    return answer(model, chat.messages, **options | own)
