"""`interplay text`"""

from typing import Annotated

from typer import Argument, Option

import interplay as ip
from interplay.cli.common import Output, Request, Target, as_target, quiet_loading, with_options


@with_options(Request)
def text(
    request: Request,
    model: Annotated[str, Argument(help="A Hugging Face classifier: its name or its folder.")],
    text: Annotated[str, Argument(help="The text to explain.")],
    pair: Annotated[str | None, Argument(help="The second text of a sentence pair.")] = None,
    target: Target = None,
    output: Output = None,
    masking: Annotated[str | None, Option(help="mask, padding, unknown or deletion. Default: the mask token.")] = None,
    word: Annotated[list[str] | None, Option(help="Make only this word a player; repeat it for more.")] = None,
) -> None:
    """Explain a text classifier's prediction by its words."""
    quiet_loading()
    texts = text if pair is None else (text, pair)
    request.explain(
        ip.text(model, texts, target=as_target(target), output=output, masking=masking, players=word or None)
    )
