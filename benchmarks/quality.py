"""How faithful and how stable the default explanation is."""

from collections import defaultdict
from itertools import permutations
from pathlib import Path
from typing import NamedTuple

import numpy as np
from sklearn.datasets import load_wine
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import interplay as ip
from benchmarks.data import files, nhanes
from benchmarks.measuring import Headings
from experiments import tables
from interplay.analysis.salience import ood_ratio
from interplay.core.subsets import all_masks, player_count, shapley_values, to_keys, transform

HEADINGS = (
    "Games",
    "1 − R² on whole tables",
    "Interactions printed at 1,024 masks",
    "That return under another seed",
    "Error of totals ÷ Shapley's",
)
_BUDGET = 1024
_SEEDS = range(5)


class StabilityMetrics(NamedTuple):
    fidelity: float
    ood_ratio: float
    on_manifold_ood_ratio: float


def on_network(name: str, data: Path, rows: int, method: ip.Method) -> StabilityMetrics:
    """Median fidelity, and the on-manifold paper's mean OOD ratio, on its MLP-5 masked to the mean."""
    split = tables.load(name, data)
    model = tables.perceptron(split)
    options = {"returns": "logits", "imputer": "mean", "noise": ip.Noise(0.05, plain=True)}
    fidelities = []
    ratios = []
    for place in range(1000, 1000 + rows):
        game = ip.tabular(model, split.test[place], split.train, **options)
        pairs = [
            [ip.explain(each, how, reruns=0) for each in (game, game.perturbed(0))] for how in (method, ip.OnManifold())
        ]
        fidelities.append(pairs[0][0].fidelity)
        ratios.append([ood_ratio(first.listed, second.listed, game.facts.salience) for first, second in pairs])
    return StabilityMetrics(np.median(fidelities), *np.mean(ratios, axis=0))


def against_fourier(folder: Path) -> tuple[float, float]:
    """Median fidelity of ten terms, and of the ten largest Fourier terms."""
    pairs = []
    for table in map(np.load, sorted(folder.glob("*.npy"))):
        energy = np.sort(transform(table, ((0.5, 0.5), (0.5, -0.5)))[1:] ** 2)
        fidelity = ip.explain(ip.Game.from_table(table), ip.Concise(terms=10, others=False)).fidelity
        pairs.append((fidelity, energy[-10:].sum() / energy.sum()))
    return tuple(np.median(pairs, 0))


def plain_games(data: Path) -> dict[str, list[np.ndarray]]:
    """Whole tables by kind. The constants of `Concise` were chosen with these in view."""
    kinds = defaultdict(list)
    for path in files(data, "games/plain/*.npy"):
        kinds[path.stem.rpartition("_")[0]].append(np.load(path))
    return kinds


def unseen_games(data: Path) -> dict[str, list[np.ndarray]]:
    """Whole tables of model families that no constant was chosen on."""
    people, years = nhanes(data)
    people = people.dropna().iloc[:1500, :13].astype(float)
    years = years[people.index]
    wines, cultivars = load_wine(return_X_y=True, as_frame=True)
    models = {
        "SVM, wine": (make_pipeline(StandardScaler(), SVC()).fit(wines, cultivars), wines),
        "neighbours, NHANES": (make_pipeline(StandardScaler(), KNeighborsRegressor(30)).fit(people, years), people),
        "extra trees, NHANES": (ExtraTreesRegressor(50, max_depth=8, random_state=0).fit(people, years), people),
    }
    kinds = {}
    for name, (model, rows) in models.items():
        games = [ip.tabular(model, rows.iloc[index], rows, imputer="mean") for index in (10, 80, 150)]
        kinds[name] = [game(all_masks(len(game.players))) for game in games]
    kinds["SmolLM2, ten passages"] = [np.load(path)["table"] for path in files(data, "games/context/*.npz")]
    return kinds


def median_misfit(games: list[np.ndarray]) -> float:
    return float(np.median([1 - ip.explain(ip.Game.from_table(table)).fidelity for table in games]))


def _sampled(games: list[np.ndarray]) -> tuple[str, str, str]:
    """At a budget: how many printed interactions return under another seed, and the totals' error against `Shapley`."""
    n_printed = n_returned = 0
    error_ratios = []
    for table in games:
        game = ip.Game(lambda masks, table=table: table[to_keys(masks)], player_count(table))
        ours = [ip.explain(game, ip.Concise(budget=_BUDGET), seed=seed) for seed in _SEEDS]
        printed = [{(term, effect > 0) for term, effect in e.listed.as_dict().items() if term[1][1:]} for e in ours]
        for first, second in permutations(printed, 2):
            n_printed += len(first)
            n_returned += len(first & second)
        theirs = [ip.explain(game, ip.Shapley(budget=_BUDGET), seed=seed) for seed in _SEEDS]
        errors = [np.mean([(e.totals - shapley_values(table)) ** 2 for e in es]) ** 0.5 for es in (ours, theirs)]
        error_ratios.append(errors[0] / errors[1])
    per_result = n_printed / (len(games) * len(_SEEDS) * (len(_SEEDS) - 1))
    returning = f"{n_returned / n_printed:.0%}" if n_printed else "–"
    return f"{per_result:.1f}", returning, f"{np.exp(np.mean(np.log(error_ratios))):.2f}"


def run(data: Path):
    not_sampled = "–", "–", "–"
    for title, kinds in ("were", plain_games(data)), ("were not", unseen_games(data)):
        misfits = {kind: median_misfit(games) for kind, games in kinds.items()}
        for kind, games in kinds.items():
            yield kind, f"{misfits[kind]:.3f}", *(_sampled(games) if len(games[0]) > _BUDGET else not_sampled)
        mean = np.mean(list(misfits.values()))
        yield f"Mean of these, which {title} in view when constants were chosen", f"{mean:.3f}", *not_sampled

    yield Headings("MLP-5, 50 rows, masked to the mean", "Median fidelity", "OOD ratio", "That of OnManifold")
    for name in "census", "tv":
        figures = on_network(name, data, rows=50, method=ip.Concise())
        yield name, *(f"{figure:.3f}" for figure in figures)
