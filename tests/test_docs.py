import doctest
import graphlib
import inspect
import re
from pathlib import Path

import grimp
import matplotlib
import pytest

import interplay as ip

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PUBLIC = {name: getattr(ip, name) for name in ip.__all__ if name != "testing"} | {"check_game": ip.testing.check_game}
FROM_HUB = re.compile(r'"(cross-encoder|dslim|google-t5|distilbert|microsoft|HuggingFaceTB)/|from_pretrained')


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    matplotlib.use("Agg")
    monkeypatch.chdir(tmp_path)


def examples_of(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


def run(examples, page):
    names = {"__name__": "__main__"}
    for example in examples:
        exec(compile(example, page.name, "exec"), names)
    assert names["ip"] is ip


def pages_with(is_wanted):
    pages = [page for page in PAGES if any(map(is_wanted, examples_of(page)))]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pages_with(lambda example: not FROM_HUB.search(example))
def test_examples_without_a_hub_model_run_without_one(page, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    run([example for example in examples_of(page) if not FROM_HUB.search(example)], page)


@pages_with(FROM_HUB.search)
def test_examples_with_a_hub_model_run(page, distilbert):
    run(filter(FROM_HUB.search, examples_of(page)), page)


@pytest.mark.parametrize("name", PUBLIC)
def test_every_public_name_documents_its_parameters_and_has_an_example_that_runs(name):
    thing, runner = PUBLIC[name], doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    docstring = inspect.getdoc(thing)
    if inspect.isfunction(thing):
        assert "Returns:" in docstring or name == "check_game"
    if inspect.isfunction(thing) or (
        inspect.isfunction(vars(thing).get("__init__")) and name not in ("AnswerGame", "Imputer", "Explanations")
    ):
        assert not [each for each in inspect.signature(thing).parameters if not re.search(rf"\b{each}:", docstring)]
    for example in doctest.DocTestFinder().find(thing, name, globs={}):
        runner.run(example)
    assert ">>> " in docstring
    assert runner.failures == 0


def test_links_and_source_paths_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert not [(page.name, link) for page, link in links if not (page.parent / link).exists()]
    paths = re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / "docs/architecture.md").read_text())
    assert not [path for path in paths if not (ROOT / path).exists() and not any((ROOT / "src").rglob(path))]


def test_the_reference_has_every_public_name():
    reference = (ROOT / "docs/reference.md").read_text()
    assert not [name for name in ip.__all__ if not re.search(rf"`(ip\.)?{name}\b", reference)]


def test_the_example_adapter_is_short():
    examples = [example for example in examples_of(ROOT / "docs/extending.md") if "ip.Adapter" in example]
    assert max(len(example.splitlines()) for example in examples) < 40


def test_no_module_imports_itself_in_a_circle():
    """Imports under TYPE_CHECKING count. The lazy calls into views do not."""
    graph = grimp.build_graph("interplay", cache_dir=None)
    imports = {
        module: {
            imported
            for imported in graph.find_modules_directly_imported_by(module)
            if not imported.startswith("interplay.views") or module.startswith(("interplay.views", "interplay.cli"))
        }
        for module in graph.modules
    }
    assert len(list(graphlib.TopologicalSorter(imports).static_order())) == len(graph.modules)
