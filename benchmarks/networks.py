"""The default call on real networks, against the first release, on one thread each."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.metrics import r2_score

import interplay as ip
from benchmarks import network_cases
from benchmarks.measuring import Row

FIRST_RELEASE = "bb5659a"
_FRESH_MASKS = 200
_FRESH_MASKS_PER_SENTENCE = 64
_ROOT = Path(__file__).parents[1]


def explain_case(case: str, data: Path, source: Path, out: Path) -> None:
    environment = os.environ | {"PYTHONPATH": str(source), "OMP_NUM_THREADS": "1"}
    subprocess.run([sys.executable, network_cases.__file__, case, data, out], env=environment, check=True)


def compare(case: str, data: Path, ours: Path, theirs: Path) -> Row:
    """Both sides' mean fidelity on the same fresh masks in float32, each on its own default scale."""
    results = [[ip.load(path) for path in sorted(folder.glob("*.json"))] for folder in (ours, theirs)]
    fidelities = []
    with tempfile.TemporaryDirectory() as scratch:
        for explanations in results:
            games = network_cases.games(case, data, precision="float32", output=explanations[0].facts.score)()
            n_masks = _FRESH_MASKS if len(explanations) == 1 else _FRESH_MASKS_PER_SENTENCE
            scores = []
            for game, explanation in zip(games, explanations, strict=True):
                masks = np.random.default_rng(99).random((n_masks, len(game.players))) < 0.5
                truth = game.cached(Path(scratch, "scores.db"), key=case)(masks)
                scores.append(r2_score(truth, explanation.predict(masks)))
            fidelities.append(np.mean(scores))
    seconds = [float((folder / "seconds").read_text()) for folder in (ours, theirs)]
    masks = [sum(explanation.masks for explanation in explanations) for explanations in results]
    measured = (
        f"{seconds[1] / seconds[0]:.1f}× ({seconds[0]:.0f} s against {seconds[1]:.0f} s), "
        f"with {masks[1] / masks[0]:.1f}× fewer masks; fidelity {fidelities[0]:.3f} against {fidelities[1]:.3f}"
    )
    return Row(case, measured)


def run(data: Path):
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.run(["git", "archive", FIRST_RELEASE, "src"], cwd=_ROOT, capture_output=True, check=True)
        subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
        for case in network_cases.CASES:
            ours, theirs = Path(folder, "ours", case), Path(folder, "theirs", case)
            explain_case(case, data, _ROOT / "src", ours)
            explain_case(case, data, Path(folder, "src"), theirs)
            yield compare(case, data, ours, theirs)
