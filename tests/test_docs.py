import doctest
import graphlib
import inspect
import re
from pathlib import Path
from types import SimpleNamespace

import grimp
import matplotlib
import numpy as np
import pytest

import interplay as ip
from docs.tools import examples as example_tool
from docs.tools import reference
from interplay.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# The guides are run by tests of their own, which also check what their prose says.
GUIDES = ("why-", "what-", "from-shap")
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
    return names


def pages_with(is_wanted):
    topics = [page for page in PAGES if not page.name.startswith(GUIDES)]
    pages = [page for page in topics if any(map(is_wanted, examples_of(page)))]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def needs_hub(example):
    return FROM_HUB.search(example) is not None


@pages_with(lambda example: not needs_hub(example))
def test_examples_without_a_hub_model_run_without_one(page, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    run([example for example in examples_of(page) if not needs_hub(example)], page)


@pages_with(needs_hub)
def test_examples_with_a_hub_model_run(page, distilbert):
    run(filter(needs_hub, examples_of(page)), page)


def run_guide(name):
    page = ROOT / "docs" / name
    return SimpleNamespace(**run(examples_of(page), page))


def test_what_the_guide_says_about_one_prediction():
    result = run_guide("why-this-prediction.md").result
    strongest_pair = result.terms.query("order == 2").iloc[0]
    assert (strongest_pair.players, strongest_pair.kind) == (("triglycerides", "glucose"), "and")
    assert result.totals.idxmax() == "triglycerides"
    assert round(result.prediction / result.baseline) == 2


def test_what_the_guide_says_about_an_answer(distilbert):
    builder, date = run_guide("why-this-answer.md").results.citations
    assert [str(source) for source in builder.sources] == ["either of wiki, news"]
    assert [str(source) for source in date.sources] == ["archive"]


def test_what_the_guide_says_about_a_data_set():
    guide = run_guide("what-has-my-model-learned.md")
    assert guide.run.summary().players[:3].tolist() == [("triglycerides",), ("bmi",), ("bmi", "triglycerides")]
    assert guide.test.loc[guide.run.pair("bmi", "triglycerides").idxmin(), "bmi"] > 30
    assert round(np.ptp(guide.run.totals.sex.groupby(guide.test.sex).mean()), -1) == 10


def test_what_the_guide_says_about_a_change():
    guide = run_guide("what-changed.md")
    largest = guide.changes.iloc[0]
    assert largest.players == ("triglycerides",)
    assert largest.strength_b < largest.strength_a
    assert (guide.second.totals - guide.first.totals).idxmax() == "triglycerides"


def test_what_the_guide_says_about_shap():
    guide = run_guide("from-shap.md")
    differences = [abs(each(guide.test).values - guide.ours.totals.values).max() for each in guide.explainers.values()]
    assert differences[0] < 0.01 < min(differences[1:])

    narrow = guide.rows.to_numpy()[:100, :6]
    model = guide.GradientBoostingClassifier(n_estimators=20, random_state=0).fit(narrow, guide.labels[:100])
    exact = guide.shap.ExactExplainer(model.decision_function, narrow)(narrow[:1])
    ours = ip.explain(ip.tabular(model, narrow[0], narrow), ip.Shapley())
    np.testing.assert_allclose(ours.totals, exact.values[0], atol=1e-9)


def test_refreshing_a_page_rewrites_its_output_and_pictures(tmp_path):
    template = (
        "```python\nx = 2\n```\n\nProse.\n\n```python\nprint(x)\n```\n\n```text\n{}\n```\n\n"
        "```python\nfrom matplotlib import pyplot\npyplot.plot([x])\n```\n\n![A line](pictures/line.png)\n"
    )
    page = tmp_path / "page.md"
    page.write_text(template.format("stale"))
    (tmp_path / "pictures").mkdir()
    example_tool.refresh(page)
    assert page.read_text() == template.format(2)
    assert (tmp_path / "pictures/line.png").exists()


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
    bases = [base for base in getattr(thing, "__mro__", ())[1:] if base.__module__.startswith("interplay.batch.run.")]
    for owner in thing, *bases:
        for example in doctest.DocTestFinder().find(owner, name, globs={}):
            runner.run(example)
    assert ">>> " in docstring
    assert runner.failures == 0


def test_links_and_source_paths_lead_somewhere():
    links = [(page, link) for page in PAGES for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert not [(page.name, link) for page, link in links if not (page.parent / link).exists()]
    paths = re.findall(r"`([\w/]+(?:\.py|/))`", (ROOT / "docs/architecture.md").read_text())
    assert not [path for path in paths if not (ROOT / path).exists() and not any((ROOT / "src").rglob(path))]


def test_the_reference_has_every_public_name_once():
    listed = [name for names in reference.names_by_group().values() for name in names]
    assert sorted(name.removeprefix("testing.") for name in listed) == sorted(PUBLIC)


@pytest.mark.parametrize("owner", reference.MEMBERS)
def test_every_member_in_the_reference_documents_its_parameters_and_result(owner):
    for name in reference.MEMBERS[owner]:
        member = getattr(PUBLIC[owner], name)
        docstring = inspect.getdoc(member)
        assert docstring, name
        if callable(member):
            signature = inspect.signature(member)
            assert not [each for each in signature.parameters if each != "self" and f"{each}:" not in docstring], name
            assert "Returns:" in docstring or signature.return_annotation is None, name


def test_the_reference_has_the_help_of_every_command(tmp_path):
    reference.write_pages(tmp_path / "api")
    commands = (tmp_path / "api/commands.md").read_text()
    for command in app.registered_commands:
        assert f"`interplay {command.callback.__name__}`" in commands
    assert "--background" in commands


def test_the_index_lists_every_page():
    listed = re.findall(r"^- \[.*?\]\((.*?)\)", (ROOT / "docs/index.md").read_text(), re.MULTILINE)
    assert sorted([*listed, "index.md"]) == sorted(page.name for page in (ROOT / "docs").glob("*.md"))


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
