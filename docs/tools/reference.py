"""Writes the reference's pages: the docstrings of the public names, and the command line's help."""

import re
from pathlib import Path

import typer
from typer.cli import get_docs_for_click

from interplay.cli import app

DOCS = Path(__file__).parents[1]

# Many classes also have members that only the library calls. These are the ones for users, beside the attributes
# that a class's own docstring lists.
_SHOW_AND_SAVE = "plot save to_dict"
MEMBERS = {
    name: members.split()
    for name, members in {
        "Adapter": "outputs identity n_positions default_batch_size row_limit",
        "AnswerGame": "span messages prompt",
        "Attribution": "from_values",
        "Backend": "run fork",
        "Batch": "masked",
        "Comparison": f"terms by_order {_SHOW_AND_SAVE}",
        "Endpoint": "n_calls input_tokens output_tokens",
        "Explanation": "summary citation places is_complete is_dummy predict plot_kinds plot to_html save to_json "
        "to_dict export to_shap to_shapiq from_terms",
        "Explanations": f"from_results {_SHOW_AND_SAVE} to_html export to_shap",
        "Game": "from_table cached facts targets target for_targets can_perturb perturbed rerun n_samples "
        "default_budget table_rows n_model_rows",
        "Imputer": "sample",
        "Masker": "fill draw",
        "Method": "run cost",
        "Run": "totals pairs pair data inputs errors result by_number worst select targets for_target summary "
        "by_order effects mistakes cohorts partners versus suggested_groups verdicts cited_pairs plot to_html "
        "export to_shap save",
        "RunContext": "score table shared_choice",
        "TabularModel": "game games",
    }.items()
}


def names_by_group() -> dict[str, list[str]]:
    """Read the public names from the first table of reference.md."""
    section = (DOCS / "reference.md").read_text(encoding="utf-8").split("\n## ")[0]
    rows = re.findall(r"^\| ([^|`]+) \| (`.*`) \|$", section, re.MULTILINE)
    return {group: re.findall(r"`([\w.]+)`", names) for group, names in rows}


def write_pages(folder: Path) -> list[str]:
    """Write a page for each group of names and one for the commands, and return their names."""
    pages = {
        f"{group.lower().replace(' ', '-')}.rst": _names_page(group, names) for group, names in names_by_group().items()
    }
    pages["commands.md"] = _commands_page()
    folder.mkdir(exist_ok=True)
    for old in folder.iterdir():
        old.unlink()
    for name, page in pages.items():
        (folder / name).write_text(page, encoding="utf-8")
    return [Path(name).stem for name in pages]


def _names_page(group: str, names: list[str]) -> str:
    lines = [group, "=" * len(group), ""]
    for name in names:
        if not name[0].isupper():
            lines += [f".. autofunction:: interplay.{name}", ""]
            continue
        lines += [f".. autoclass:: interplay.{name}"]
        if name in MEMBERS:
            lines += [f"   :members: {', '.join(MEMBERS[name])}"]
        lines += [""]
    return "\n".join(lines)


def _commands_page() -> str:
    command = typer.main.get_command(app)
    return get_docs_for_click(obj=command, ctx=typer.Context(command), name="interplay", title="Commands")
