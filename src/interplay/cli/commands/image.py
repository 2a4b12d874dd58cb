"""`interplay image`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import interplay as ip
from interplay.cli.explain_options import TargetOptions
from interplay.cli.options import Device, Output, Precision, Target, parse_target, with_options
from interplay.cli.readers.models import prepare_huggingface


@with_options(TargetOptions)
def image(
    options: TargetOptions,
    model: Annotated[str, Argument(help="A Hugging Face or timm image classifier: its name or its folder.")],
    picture: Annotated[Path, Argument(help="The picture to explain.")],
    segments: Annotated[str, Option(help="About how many superpixels, or a grid such as 4x4.")] = "24",
    imputer: Annotated[str | None, Option(help="mean (the default), blur, histogram or inpainting.")] = None,
    target: Target = None,
    output: Output = None,
    device: Device = "auto",
    precision: Precision = "auto",
) -> None:
    """Explain an image classifier's prediction by regions of the picture."""
    options.check_target(target)
    count_or_grid = _parse_segments(segments)
    prepare_huggingface("image")
    game = ip.image(
        model,
        picture,
        segments=count_or_grid,
        imputer=imputer,
        target=parse_target(target),
        output=output,
        device=device,
        precision=precision,
        seed=options.seed,
    )
    options.explain(game)


def _parse_segments(segments: str) -> int | tuple[int, int]:
    sides = segments.lower().replace("×", "x").split("x")
    if len(sides) > 2 or not all(side.strip().isdecimal() for side in sides):
        raise ValueError(f"--segments must be a count or a grid such as 4x4, not {segments!r}.")
    if len(sides) == 1:
        return int(segments)
    return int(sides[0]), int(sides[1])
