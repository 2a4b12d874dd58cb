"""The certified methods on games that they were not tuned on, in processor time on one thread unless a row says so.

The solver's constants were tuned on planted games and on models of texts, TV news and the census. The games here are of
an SVM, boosted trees and a small network for NHANES, with the on-manifold paper's masking to the mean and its noise.
They are stored as tables first, so the times hold all of `explain` but the model. Each is certified to a gap of 10⁻³.
"""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import torch
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

import interplay as ip
from benchmarks.data import nhanes
from benchmarks.measuring import Row, faster, peak_bytes, processor_seconds, seconds, share, timed
from experiments.descent import descend
from interplay.analysis.stability import stability_metrics
from interplay.core.subsets import all_masks
from interplay.methods.certified.solver import Problem, solve

_DESCENT_STEPS = 20_000
_DESCENT_THREADS = 2
_N_TRAINING_ROWS = 1500
_N_COPIES = 3
# Further copies are stored to replace those on which a model jumps.
_N_SPARE_COPIES = 3


def _unseen_games(data: Path, n_players: int, n_rows: int) -> dict[str, list[np.ndarray]]:
    """For each kind of model, the tables of some held-out people. The players are the columns with the most values."""
    people, years = nhanes(data)
    people = people.dropna().sample(_N_TRAINING_ROWS + n_rows, random_state=1).astype(float)
    has_died = (years[people.index] > 0).to_numpy()[n_rows:]
    people = people[people.nunique().nlargest(n_players).index]
    held_out, training = np.split(((people - people.mean()) / people.std()).to_numpy(), [n_rows])
    models = {
        "SVM": SVC(),
        "boosted trees": HistGradientBoostingClassifier(max_iter=50, random_state=0),
        "network": MLPClassifier((64, 64), max_iter=50, random_state=0),
    }
    masks = all_masks(n_players)
    games = {}
    for name, model in models.items():
        model.fit(training, has_died)
        log_odds = getattr(model, "decision_function", partial(_log_odds, model))
        games[name] = []
        for row in held_out:
            game = ip.tabular(log_odds, row, training, imputer="mean", noise=ip.Noise(0.05, plain=True))
            copies = [game.perturbed(seed) for seed in range(_N_COPIES + _N_SPARE_COPIES)]
            games[name].append(np.array([each(masks) for each in (game, *copies)]))
    return games


def _log_odds(model: MLPClassifier, rows: np.ndarray) -> np.ndarray:
    return np.diff(model.predict_log_proba(rows))[:, 0]


def _explain(tables: np.ndarray, method: ip.OnManifold | ip.Sparsest) -> ip.Explanation:
    result = ip.explain(ip.Game.from_table(tables[0], tables[1:]), method, reruns=0)
    assert result.certificate.converged
    # Fewer tables would make an easier program than the one that the descent is timed on.
    assert isinstance(method, ip.Sparsest) or len(result.perturbed) == _N_COPIES
    return result


def _descent_seconds(tables: np.ndarray, n_timed_steps: int, n_threads: int, measure: Callable[..., float]) -> float:
    """Every step of the descent costs the same on every game, so some are timed and the rest scaled."""
    threads_before = torch.get_num_threads()
    torch.set_num_threads(n_threads)
    try:
        setup, whole = (measure(partial(descend, tables, steps), 2) for steps in (0, n_timed_steps))
    finally:
        torch.set_num_threads(threads_before)
    return setup + (whole - setup) * _DESCENT_STEPS / n_timed_steps


def _against_descent(games: dict[str, list[np.ndarray]], n_timed_steps: int) -> Iterator[Row]:
    some_tables = games["network"][0][: 1 + _N_COPIES]
    theirs = _descent_seconds(some_tables, n_timed_steps, 1, processor_seconds)
    times = {
        name: [processor_seconds(partial(_explain, tables, ip.OnManifold())) for tables in some]
        for name, some in games.items()
    }
    ours = np.concatenate(list(times.values()))
    n_players = some_tables.shape[1].bit_length() - 1
    what = f"OnManifold, {n_players} players, median of {len(ours)}, against {_DESCENT_STEPS:,} steps of descent"
    yield faster(f"{what}, scaled from {n_timed_steps:,}", np.median(ours), theirs)
    for name, some in times.items():
        yield faster(f"Of those, the median for the {name}", np.median(some), theirs)
    yield faster("Of those, the slowest", ours.max(), theirs)


def _against_threaded_descent(games: dict[str, list[np.ndarray]], n_timed_steps: int) -> Row:
    """The descent's matrix products can use more cores, and the solver uses one. This needs an idle machine."""
    theirs = _descent_seconds(games["network"][0][: 1 + _N_COPIES], n_timed_steps, _DESCENT_THREADS, seconds)
    ours = [seconds(partial(_explain, tables, ip.OnManifold())) for some in games.values() for tables in some]
    return faster(f"The median in wall time, with the descent on {_DESCENT_THREADS} threads", np.median(ours), theirs)


def _sixteen_players(games: dict[str, list[np.ndarray]]) -> Iterator[Row]:
    for method in ip.OnManifold(), ip.Sparsest():
        for name, (tables,) in games.items():
            spent, result = timed(partial(_explain, tables, method))
            measured = f"{spent:.2g} s, {result.certificate.iterations:,} iterations"
            yield Row(f"{type(method).__name__}, 16 players, {name}", measured)


def _memory(what: str, tables: np.ndarray, gap: float) -> Row:
    centred = tables - tables[:, :1]
    bound = 0.02 * np.abs(centred[:, -1]).mean() * (len(tables) > 1)
    work = partial(solve, Problem(centred, 1, 0.1, bound, bound), gap, 150)
    work()
    return Row(f"A solve's memory, {what}", f"{peak_bytes(work) / tables.nbytes:.0f}× its tables")


def _stability_figures(tables: np.ndarray) -> Iterator[Row]:
    found = _explain(tables, ip.OnManifold())
    own = processor_seconds(partial(stability_metrics, found, found.perturbed))
    for method in ip.OnManifold(), ip.Sparsest():
        whole = processor_seconds(partial(ip.stability, ip.Game.from_table(tables[0], tables[1:]), method, reruns=0))
        yield share(f"Stability figures, against the solves of {type(method).__name__}, 12 players", own, whole - own)


def run(data: Path) -> Iterator[Row]:
    with threadpool_limits(1):
        ten = _unseen_games(data, 10, n_rows=5)
        yield from _against_descent(ten, n_timed_steps=1000)
        yield _against_threaded_descent(ten, n_timed_steps=500)
        twelve = _unseen_games(data, 12, n_rows=2)
        yield from _against_descent(twelve, n_timed_steps=50)
        sixteen = _unseen_games(data, 16, n_rows=1)
        yield from _sixteen_players(sixteen)
        yield _memory("12 players, gap 10⁻⁵", twelve["network"][0][: 1 + _N_COPIES], 1e-5)
        yield _memory("16 players", sixteen["network"][0][: 1 + _N_COPIES], 1e-3)
        yield _memory("16 players, Sparsest", sixteen["network"][0][:1], 1e-3)
        yield from _stability_figures(twelve["network"][0])
