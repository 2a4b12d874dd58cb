"""`interplay text`"""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, cast

from typer import Argument, Option

import interplay as ip
from interplay.cli.batch_options import BatchOptions
from interplay.cli.options import (
    Device,
    Encoding,
    KeepRows,
    Labels,
    Masking,
    Output,
    Precision,
    Quoting,
    Target,
    WordImputer,
    parse_target,
    with_options,
)
from interplay.cli.readers.models import prepare_huggingface


@with_options(BatchOptions)
def text(
    options: BatchOptions,
    model: Annotated[str, Argument(help="A Hugging Face model: its name or its folder.")],
    text: Annotated[str, Argument(help="The text to explain; with --rows, a file with one on each line.")],
    pair: Annotated[str | None, Argument(help="The second text of a pair, such as a question's context.")] = None,
    target: Target = None,
    label: Annotated[str | None, Option(help="The text's true class. With it the loss is explained.")] = None,
    labels: Labels = None,
    query: Annotated[str | None, Option(help="A query to hold fixed, for a reranker or sentence embeddings.")] = None,
    tag_of: Annotated[
        str | None, Option(help="For a token classifier: the word whose tag to explain. Default: the first entity.")
    ] = None,
    output: Output = None,
    masking: Masking = None,
    imputer: WordImputer = None,
    players: Annotated[str | None, Option(help="words (the default) or sentences.")] = None,
    word: Annotated[list[str] | None, Option(help="Make only this word a player; repeat it for more.")] = None,
    column: Annotated[
        str | None, Option(help="With --rows: the file is a table, and this column holds the texts.")
    ] = None,
    device: Device = "auto",
    precision: Precision = "auto",
    encoding: Encoding = "utf-8-sig",
    quoting: Quoting = True,
    keep_rows: KeepRows = False,
) -> None:
    """Explain a text's class, a word's tag, an answer span or a match with a query, by the words."""
    options.check_target(target)
    if column is not None and options.rows is None:
        raise ValueError("--column names the texts of a file, so it goes with --rows.")
    if column is None and (keep_rows or not quoting):
        raise ValueError("--no-quoting and --keep-rows say how to read a table, so they go with --column.")
    if labels is not None and column is None:
        raise ValueError("--labels names a column, so it goes with --rows and --column. One text takes --label.")
    if label is not None and options.rows is not None:
        raise ValueError("--label is for one text. With --rows, name the column of labels with --labels.")
    if pair is not None and options.rows is not None:
        raise ValueError("--rows takes one file of single texts, so it does not go with a second text.")
    if options.rows is None and _is_file_name(text):
        raise ValueError(f"{text} is a file. To explain the texts in it, add --rows all and --out FOLDER.")
    if word and players is not None:
        raise ValueError("--word and --players both choose the players. Leave one out.")
    prepare_huggingface("text")
    game_options: dict[str, Any] = {
        "target": parse_target(target),
        "query": query,
        "tag_of": tag_of,
        "output": output,
        "masking": masking,
        "imputer": imputer,
        "players": word or players,
        "device": device,
        "precision": precision,
        "seed": options.seed,
    }
    if options.rows is None:
        text_or_pair = text if pair is None else (text, pair)
        options.explain(ip.text(model, text_or_pair, label=_parse_label(label), **game_options))
        return

    from interplay.cli.readers.labels import read_labels
    from interplay.cli.readers.tables import FileOptions
    from interplay.cli.readers.texts import read_texts

    file_options = FileOptions(encoding=encoding, quoting=quoting, keep_rows=keep_rows)
    texts = read_texts(Path(text), column, file_options)
    selected = options.row_range(len(texts))
    if labels is not None:
        game_options["labels"] = read_labels(Path(text), labels, file_options)[selected]
    games = ip.text_many(model, texts[selected], **game_options)
    options.explain_many(games, first_row=selected.start)


def _is_file_name(text: str) -> bool:
    """A plain word is a text, even if a file has that name."""
    with suppress(OSError, ValueError):  # Not every text can be a path.
        return bool(Path(text).suffix) and Path(text).is_file()
    return False


def _parse_label(label: str | None) -> str | float | None:
    """A number is a class's place, or the true value for a model that gives one number."""
    for number_type in int, float:
        with suppress(TypeError, ValueError):
            return number_type(cast(str, label))
    return label
