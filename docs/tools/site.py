"""A Sphinx extension that adds what the site needs, so that the pages themselves can stay plain Markdown."""

import re
from pathlib import Path

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx

from docs.tools import reference

PUBLIC_NAMES = {name for names in reference.names_by_group().values() for name in names}


def setup(app: Sphinx) -> None:
    generated = [f"api/{page}" for page in reference.write_pages(Path(app.srcdir) / "api")]

    def add_menus(app: Sphinx, page: str, source: list[str]) -> None:
        if page == "index":
            source[0] += _main_menu(source[0])
        if page == "reference":
            source[0] = source[0].replace("\n## ", _toctree(generated, ":hidden:") + "\n## ", 1)

    app.connect("source-read", add_menus)
    app.connect("autodoc-process-docstring", _keep_bars)
    app.connect("doctree-read", _link_names)


def _main_menu(index: str) -> str:
    """Each section of the index becomes a section of the menu, with the pages that it lists."""
    menu = ""
    for section in index.split("\n## ")[1:]:
        heading = section.splitlines()[0]
        pages = re.findall(r"^- \[.*?\]\((.*?)\.md\)", section, re.MULTILINE)
        menu += _toctree(pages, f":hidden:\n:caption: {heading}")
    return menu


def _toctree(pages: list[str], options: str) -> str:
    return "\n".join(["", "```{toctree}", options, "", *pages, "```", ""])


def _keep_bars(app: Sphinx, what: str, name: str, thing: object, options: object, lines: list[str]) -> None:
    """In reStructuredText, |effect| would be a substitution and not an absolute value."""
    for place, line in enumerate(lines):
        if not line.lstrip().startswith((">>>", "...")):
            lines[place] = line.replace("|", r"\|")


def _link_names(app: Sphinx, page: nodes.document) -> None:
    """Link code such as `ip.explain(game)` or `Concise` to its docstring."""
    for code in list(page.findall(nodes.literal)):
        match = re.fullmatch(r"(ip\.)?([\w.]+)(\(.*\))?", code.astext())
        if match is None or match[2] not in PUBLIC_NAMES or isinstance(code.parent, nodes.reference):
            continue
        # A bare `text` or `image` may as well be a parameter or an extra.
        is_plain_word = not match[1] and re.fullmatch("[a-z]+", match[2])
        is_in_list_of_names = app.env.docname == "reference" and code.parent.astext().count(", ") > 0
        if is_plain_word and not is_in_list_of_names:
            continue
        link = addnodes.pending_xref(refdomain="py", reftype="obj", reftarget=f"interplay.{match[2]}", refwarn=True)
        code.replace_self(link)
        link += code
