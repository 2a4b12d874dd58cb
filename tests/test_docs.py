import re
from pathlib import Path

import matplotlib
import pytest

import interplay as ip

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text()], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch, distilbert):
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(compile(example, page.name, "exec"), names)
    assert names["ip"] is ip


def test_links_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert not [(page.name, link) for page, link in links if not (page.parent / link).exists()]


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs/reference.md").read_text()
    assert not [name for name in ip.__all__ if not re.search(rf"`(ip\.)?{name}\b", reference)]
