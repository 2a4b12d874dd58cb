"""`interplay image`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import interplay as ip
from interplay.cli.method_options import Request
from interplay.cli.options import Output, Target, as_target, with_options
from interplay.cli.readers.models import quiet_loading


@with_options(Request)
def image(
    request: Request,
    model: Annotated[str, Argument(help="A Hugging Face image classifier: its name or its folder.")],
    picture: Annotated[Path, Argument(help="The picture to explain.")],
    segments: Annotated[str, Option(help="About how many superpixels, or a grid such as 4x4.")] = "24",
    imputer: Annotated[str | None, Option(help="mean (the default), blur, histogram or inpainting.")] = None,
    target: Target = None,
    output: Output = None,
) -> None:
    """Explain an image classifier's prediction by regions of the picture."""
    sides = segments.lower().replace("×", "x").split("x")
    if len(sides) > 2 or not all(side.strip().isdecimal() for side in sides):
        raise ValueError(f"--segments must be a count or a grid such as 4x4, not {segments!r}.")
    quiet_loading("image")
    regions = tuple(map(int, sides)) if len(sides) > 1 else int(segments)
    request.explain(
        ip.image(
            model,
            picture,
            segments=regions,
            imputer=imputer,
            target=as_target(target),
            output=output,
            seed=request.seed,
        )
    )
