"""`interplay text`"""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import interplay as ip
from interplay.cli.batch_options import Batch
from interplay.cli.options import Encoding, Masking, Output, Target, WordImputer, as_target, with_options
from interplay.cli.readers.models import quiet_loading


@with_options(Batch)
def text(
    request: Batch,
    model: Annotated[str, Argument(help="A Hugging Face classifier: its name or its folder.")],
    text: Annotated[str, Argument(help="The text to explain; with --rows, a file with one on each line.")],
    pair: Annotated[str | None, Argument(help="The second text of a sentence pair.")] = None,
    target: Target = None,
    output: Output = None,
    masking: Masking = None,
    imputer: WordImputer = None,
    word: Annotated[list[str] | None, Option(help="Make only this word a player; repeat it for more.")] = None,
    column: Annotated[
        str | None, Option(help="With --rows: the file is a table, and this column holds the texts.")
    ] = None,
    encoding: Encoding = "utf-8-sig",
) -> None:
    """Explain a text classifier's prediction by its words."""
    quiet_loading("text")
    options: dict[str, Any] = {"target": as_target(target), "output": output, "masking": masking, "imputer": imputer}
    options |= {"players": word or None, "seed": request.seed}
    if request.rows is None:
        request.explain(ip.text(model, text if pair is None else (text, pair), **options))
        return
    from interplay.cli.readers.tables import read_texts

    texts = read_texts(Path(text), column, encoding)
    chosen = request.chosen_rows(len(texts))
    request.explain_many(ip.text_many(model, texts[chosen], **options), chosen.start)
