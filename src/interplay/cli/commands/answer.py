"""`interplay answer`"""

import dataclasses
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

import interplay as ip
from interplay.cli.options import Device, Encoding, Precision, with_options
from interplay.cli.readers.models import load_model, prepare_huggingface
from interplay.cli.server_options import ServerOptions

if TYPE_CHECKING:
    from interplay._utils.types import Model
    from interplay.cli.readers.chats import Request


# Here --split names parts, and each sentence is a target unless --whole says otherwise.
@with_options(ServerOptions, without=("zoom", "split", "each_target"))
def answer(
    options: ServerOptions,
    model: Annotated[
        str,
        Argument(
            help="A Hugging Face language model: its name or its folder. Or its name at --base-url. Or "
            "MODULE:FUNCTION, from messages to a reply."
        ),
    ],
    chat: Annotated[
        Path | None,
        Argument(
            help='A JSON file of messages, in which {"part": NAME, "text": TEXT} names a part; with --rows, one chat '
            "on each line. A last message from the assistant is the answer."
        ),
    ] = None,
    question: Annotated[str | None, Option(help="In place of a chat: the question about --passages.")] = None,
    passages: Annotated[
        Path | None,
        Option(
            help="A folder whose files are the parts, by name. Hidden files, empty files and inner folders are left "
            "out, and a file that is not text is refused."
        ),
    ] = None,
    system: Annotated[str | None, Option(help="With --question: a system prompt, which always stays.")] = None,
    text: Annotated[str | None, Option(help="The answer to explain. Default: the model writes one.")] = None,
    whole: Annotated[bool, Option("--whole", help="One result for the whole answer, not for each sentence.")] = False,
    span: Annotated[str | None, Option(help="Explain only these words of the answer.")] = None,
    against: Annotated[str | None, Option(help="Contrast --span with these other words.")] = None,
    split: Annotated[
        list[str] | None,
        Option(metavar="PART", help="Open this part into its sentences; repeat it for more, or say all."),
    ] = None,
    max_tokens: Annotated[int, Option(min=1, help="The longest answer that the model may write.")] = 256,
    output: Annotated[str | None, Option(help="log-probability (the default), log-odds or probability.")] = None,
    tokenizer: Annotated[
        str | None, Option(help="The model's tokenizer, by name. With it, a server that can is asked for token scores.")
    ] = None,
    device: Device = "auto",
    precision: Precision = "auto",
    encoding: Encoding = "utf-8-sig",
) -> None:
    """Explain a language model's answer: which passages, turns and tool results each sentence rests on."""
    _check_prompt(options, chat, question, passages, system)
    _check_target(options, text, whole, span, against)
    game_options: dict[str, Any] = {
        "split": "all" in (split or []) or split or False,
        "max_tokens": max_tokens,
        "output": output,
        "tokenizer": tokenizer if options.base_url is None else None,
        "device": device,
        "precision": precision,
    }

    from interplay.cli.readers.chats import read_chat, read_chats

    if chat is not None and options.rows is not None:
        requests = read_chats(chat, encoding)
        selected = options.row_range(len(requests))
        games = ip.answer_many(_model(options, model, tokenizer), requests[selected], **game_options)
        options.explain_many(games, first_row=selected.start)
        return

    request = _question_about(passages, question, system, encoding) if chat is None else read_chat(chat, encoding)
    game = ip.answer(
        _model(options, model, tokenizer),
        request["messages"],
        tools=request["tools"],
        text=text,
        target=(span, against) if span is not None and against is not None else span,
        **game_options,
    )
    # A function that returns numbers has one score for the whole answer, and so no targets.
    by_sentence = not whole and span is None and bool(game.targets)
    dataclasses.replace(options, each_target=by_sentence).explain(game)


def _check_prompt(
    options: ServerOptions, chat: Path | None, question: str | None, passages: Path | None, system: str | None
) -> None:
    if chat is not None:
        if question is not None or passages is not None or system is not None:
            raise ValueError("A chat holds the whole prompt, so it takes none of --question, --passages and --system.")
        if chat.is_dir():
            raise ValueError(f"{chat} is a folder. Pass a chat as a JSON file, or --passages {chat} with --question.")
        return
    if passages is None or not (question or "").strip():
        raise ValueError("Pass a chat as a JSON file, or both --question and --passages.")
    if options.rows is not None:
        raise ValueError("--rows takes a file with one chat on each line, so it does not go with --passages.")
    for path in options.output_paths():
        if path.resolve().parent == passages.resolve():
            raise ValueError(f"{path} would be read as a passage next time. Write it outside {passages}.")


def _check_target(options: ServerOptions, text: str | None, whole: bool, span: str | None, against: str | None) -> None:
    if against is not None and span is None:
        raise ValueError("--against is the alternative to some words of the answer. Name those with --span.")
    if whole and span is not None:
        raise ValueError("--whole and --span are two things to explain. Leave one out.")
    if options.rows is not None and (text is not None or span is not None):
        raise ValueError(
            "--text and --span are about one answer, so they do not go with --rows. To give the answers, end each "
            "chat with a message from the assistant."
        )
    if options.stability and not whole and span is None:
        raise ValueError("--stability takes one target, not each sentence. Add --whole or --span.")


def _question_about(folder: Path | None, question: str | None, system: str | None, encoding: str) -> "Request":
    from interplay.cli.readers.passages import read_passages

    assert folder is not None
    asked = {"role": "user", "content": [*read_passages(folder, encoding), question]}
    return {"messages": [{"role": "system", "content": system}, asked] if system else [asked], "tools": None}


def _model(options: ServerOptions, name: str, tokenizer: str | None) -> "Model":
    if options.base_url is not None:
        return options.endpoint(name, tokenizer)
    if ":" in name and not os.path.isdir(name):  # noqa: PTH112  (Path.is_dir raises for a name that is too long.)
        return load_model(name)
    prepare_huggingface("text")
    return name
