"""The core does without every extra, and a feature that needs one says how to install it."""

import re
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import interplay as ip
from interplay._utils import extras
from interplay.cli.readers.tables import FileOptions, read_cells

ROOT = Path(__file__).parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
EXTRAS = PROJECT["optional-dependencies"]


def packages_of(extra):
    found = set()
    for requirement in map(Requirement, EXTRAS[extra]):
        found.update(
            *(map(packages_of, requirement.extras) if requirement.name == "interplay" else [[requirement.name]])
        )
    return found


def modules_of(packages):
    by_module = metadata.packages_distributions()
    return {module for module, names in by_module.items() if packages & set(map(canonicalize_name, names))}


@pytest.mark.parametrize(
    ("module", "extra", "use"),
    [
        ("icu4py.breakers", "words", lambda: ip.text(len, "not bad")),
        ("sentencex", "words", lambda: ip.text(len, "Not bad. Not good.", players="sentences")),
        ("python_calamine", "excel", lambda: read_cells(Path("rows.xlsx"), FileOptions())),
        ("openai", "endpoint", lambda: ip.Endpoint("http://127.0.0.1:1/v1", "model")),
    ],
)
def test_a_missing_extra_is_named_with_its_command(module, extra, use, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"the extra '{extra}'.* pip install .*\[{extra}\]"):
        use()


@pytest.mark.parametrize("adapter", [ip.text, ip.completion])
def test_a_model_by_name_asks_for_the_extra_that_has_everything(adapter, monkeypatch):
    for module in "transformers", "icu4py.breakers":
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match="the extra 'text'"):
        adapter("some/model", "not bad")


def test_a_run_without_its_extra_is_refused_as_a_whole(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "icu4py.breakers", None)
    with pytest.raises(ImportError, match="the extra 'words'"):
        ip.explain_many(ip.text_many(len, ["not bad", "good"]), out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("origin", "command"),
    [
        ({}, '".[text]"'),
        ({"url": "file:///a%20b/i.whl", "archive_info": {}}, '"interplay[text] @ file:///a%20b/i.whl"'),
        ({"url": "file:///i", "dir_info": {}}, '"interplay[text] @ file:///i"'),
        ({"url": "file:///i", "dir_info": {"editable": True}}, '--editable "file:///i[text]"'),
        (
            {"url": "file:///i", "vcs_info": {"vcs": "git", "commit_id": "ab"}},
            '"interplay[text] @ git+file://localhost/i@ab"',
        ),
        ({"url": "file:///$HOME", "dir_info": {}}, '".[text]"'),
    ],
)
def test_the_command_takes_interplay_from_where_it_came(origin, command, monkeypatch):
    monkeypatch.setattr(extras, "_origin", lambda: origin)
    with pytest.raises(ImportError, match=re.escape(f"pip install {command}") + "$"):
        extras.import_extra("no_such_module", "text")


def test_all_has_every_extra_and_each_extra_has_what_errors_say():
    assert packages_of("all") == set().union(*(packages_of(extra) for extra in EXTRAS if extra not in ("dev", "docs")))
    source = "".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))
    promises = set(re.findall(r'import_extra\("(\w+)[\w.]*", "(\w+)"\)', source))
    assert len(promises) > 8
    modules = {extra: modules_of(packages_of(extra)) for extra in {extra for _, extra in promises}}
    modules["cluster"].add("distributed")  # It comes with Dask's own extra.
    assert not [(module, extra) for module, extra in promises if module not in modules[extra]]


def test_a_table_needs_no_extra(tmp_path):
    """`make wheel` runs the same program where the extras really are absent."""
    absent = sorted(modules_of(packages_of("dev") - {"pytest"}) | {"distributed"})
    script = f"""
import runpy, sys
class Absent:
    def find_spec(self, name, path=None, target=None):
        if name in {absent}:
            raise ModuleNotFoundError(name, name=name)
sys.meta_path.insert(0, Absent())
runpy.run_path({str(ROOT / "tests/installed.py")!r}, run_name="__main__")
"""
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True).endswith(
        "The core works.\n"
    )
