"""`interplay text`"""

from typing import Annotated

from typer import Argument, Option

import interplay as ip
from interplay.cli.common import Masking, Output, Request, Target, WordImputer, as_target, quiet_loading, with_options


@with_options(Request)
def text(
    request: Request,
    model: Annotated[str, Argument(help="A Hugging Face classifier: its name or its folder.")],
    text: Annotated[str, Argument(help="The text to explain.")],
    pair: Annotated[str | None, Argument(help="The second text of a sentence pair.")] = None,
    target: Target = None,
    output: Output = None,
    masking: Masking = None,
    imputer: WordImputer = None,
    word: Annotated[list[str] | None, Option(help="Make only this word a player; repeat it for more.")] = None,
) -> None:
    """Explain a text classifier's prediction by its words."""
    quiet_loading("text")
    texts = text if pair is None else (text, pair)
    request.explain(
        ip.text(
            model,
            texts,
            target=as_target(target),
            output=output,
            masking=masking,
            imputer=imputer,
            seed=request.seed,
            players=word or None,
        )
    )
