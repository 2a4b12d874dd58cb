"""`interplay completion`"""

from typing import Annotated

from typer import Argument, Option

import interplay as ip
from interplay.cli.explain_options import ExplainOptions
from interplay.cli.options import Device, Masking, Precision, WordImputer, parse_target, with_options
from interplay.cli.readers.models import prepare_huggingface


@with_options(ExplainOptions)
def completion(
    options: ExplainOptions,
    model: Annotated[str, Argument(help="A Hugging Face language model: its name or its folder.")],
    prompt: Annotated[str, Argument(help="The prompt to explain.")],
    target: Annotated[
        list[str] | None,
        Option(help="The continuation; two are contrasted. Default: the next word, or an encoder-decoder's output."),
    ] = None,
    output: Annotated[str | None, Option(help="log-odds (the default), probability or log-probability.")] = None,
    players: Annotated[str, Option(help="words or sentences.")] = "words",
    chat: Annotated[bool, Option("--chat", help="Put the prompt in the model's chat template.")] = False,
    masking: Masking = None,
    imputer: WordImputer = None,
    device: Device = "auto",
    precision: Precision = "auto",
) -> None:
    """Explain how a language model continues a prompt, by the prompt's words."""
    prepare_huggingface("text")
    game = ip.completion(
        model,
        prompt,
        target=parse_target(target),
        output=output,
        players=players,
        chat=chat,
        masking=masking,
        imputer=imputer,
        device=device,
        precision=precision,
        seed=options.seed,
    )
    options.explain(game)
