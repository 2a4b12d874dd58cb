import json
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

import interplay as ip
from tests.support import DISTILBERT


def imported_by(code):
    script = f"import sys\ntry:\n    {code}\nfinally:\n    print(*sys.modules)"
    return set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    )


def test_import_and_help_load_nothing_heavy():
    assert not imported_by("import interplay.cli; interplay.cli.app(['--help'])") & {
        "numpy",
        "pandas",
        "numba",
        "torch",
    }


def test_the_demo_needs_no_pytorch():
    assert not imported_by("import interplay.cli; interplay.cli.app(['demo'])") & {"torch", "transformers"}


@pytest.mark.parametrize("method", ["concise", "on-manifold", "sparsest", "harsanyi", "preddiff", "shapley"])
def test_a_saved_result_shows_as_it_was_printed(cli, method):
    printed = cli("demo", "--method", method, "--out", "e.json", "--reruns", 0)
    assert "concave points" in printed
    assert cli("show", "e.json", "--html", "e.html", "--plot", "e.png", "--export", "e.csv") == printed
    assert all("concave points" in Path(name).read_text() for name in ("e.html", "e.csv"))
    assert Image.open("e.png").width > 500
    assert json.loads(cli("show", "e.json", "--json")) == json.loads(Path("e.json").read_bytes())


def test_a_real_sentence(cli, distilbert):
    printed = cli("text", DISTILBERT, "the acting is not bad", "--out", "e.json")
    assert printed.startswith("The model predicts POSITIVE (probability")
    assert "not AND bad" in printed.split("acting together")[1].splitlines()[1]
    assert ip.load("e.json").fidelity > 0.9


def test_a_missing_extra_is_named(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(SystemExit, match="extra 'text'"):
        cli("text", "model", "words")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["show", "absent.json"], "absent.json"),
        (["show", "notes.txt"], "not an interplay result"),
        (["show", "notes.txt", "--out", "notes.txt"], "is an input"),
        (["demo", "--out", "absent/e.json"], "folder that exists"),
        (["demo", "--method", "harsanyi", "--terms", "3"], "--terms does not apply"),
        (["table", "notes.txt", "notes.txt"], "Could not load a model"),
    ],
)
def test_errors_are_one_clear_message(cli, arguments, cause):
    Path("notes.txt").write_text("notes")
    with pytest.raises(SystemExit, match=cause):
        cli(*arguments)
    assert Path("notes.txt").read_text() == "notes"


def test_a_prompt_and_a_picture(cli, distilbert):
    assert cli("completion", "openai-community/gpt2", "the United States of", "--method", "shapley").startswith(
        "The model gives ' America' a probability of"
    )
    Image.new("RGB", (80, 60), "red").save("red.png")
    assert "region 1 = right" in cli(
        "image", "microsoft/resnet-50", "red.png", "--segments", "1x2", "--method", "preddiff"
    )


def test_an_estimate_explains_nothing(cli):
    assert cli("demo", "--estimate", "--method", "harsanyi", "--out", "e.json").startswith("At most 2,048 masks")
    assert not Path("e.json").exists()


def test_stability(cli):
    printed = cli("demo", "--stability", "--focus", 5, "--html", "e.html")
    assert all(words in printed for words in ("concave points", "Joint protocol", "Rerun protocol"))


def test_zoom(cli, distilbert):
    review = "We went there. It was awful. We walked home."
    printed = cli("text", DISTILBERT, review, "--zoom", "--reruns", 0)
    assert "zoomed to 3 words of 1 sentence, and 2 whole sentences" in printed
    assert "At most" in cli("text", DISTILBERT, review, "--split", 2, "--estimate")
    with pytest.raises(SystemExit, match="zoom splits the sentences"):
        cli("demo", "--zoom")


def test_device_and_precision(cli, distilbert):
    printed = cli("text", DISTILBERT, "not bad", "--device", "cpu", "--precision", "bfloat16")
    assert "bfloat16 on cpu" in " ".join(printed.split())
    for command in "text", "completion", "image":
        with pytest.raises(SystemExit, match="There is no device 'gpu'"):
            cli(command, DISTILBERT, "not bad", "--device", "gpu")


def test_texts_as_lines_or_as_a_column(cli, distilbert):
    Path("lines.txt").write_text("not bad\r\n\r\ngood, really\r\n")
    Path("table.csv").write_text('id;Review \n1;not bad\n2;"good, really"\n')
    printed = cli("text", DISTILBERT, "lines.txt", "--rows", "all", "--out", "a")
    assert printed == cli("text", DISTILBERT, "table.csv", "--rows", "all", "--out", "b", "--column", "review")
    assert "bad × not" in printed
