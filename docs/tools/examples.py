"""Runs a page's examples, and rewrites the output and the pictures that directly follow them.

Usage: python -m docs.tools.examples docs/what-changed.md
"""

import contextlib
import io
import re
import sys
import tempfile
from pathlib import Path

import matplotlib
from matplotlib import pyplot

EXAMPLE = re.compile(
    r"(?P<block>```python\n(?P<code>.*?)```\n)"
    r"(?:(?P<output>\n```text\n.*?```\n)|(?=\n!\[[^\]]*\]\((?P<picture>pictures/[^)]+)\)))?",
    re.DOTALL,
)


def refresh(page: Path) -> None:
    """Run the page's examples in order, in one namespace, and write what they print and draw."""
    names = {"__name__": "__main__"}

    def run(example: re.Match) -> str:
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            exec(compile(example["code"], page.name, "exec"), names)
        if example["picture"]:
            pyplot.savefig(page.parent / example["picture"], dpi=100, bbox_inches="tight")
        pyplot.close("all")
        if not example["output"]:
            return example["block"]
        output = "\n".join(line.rstrip() for line in printed.getvalue().splitlines())
        return f"{example['block']}\n```text\n{output}\n```\n"

    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        text = EXAMPLE.sub(run, page.read_text(encoding="utf-8"))
    page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    matplotlib.use("Agg")
    for path in sys.argv[1:]:
        refresh(Path(path).resolve())
