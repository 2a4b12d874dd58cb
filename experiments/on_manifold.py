"""The on-manifold paper's tables and figures."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

import interplay as ip
from experiments import cifar, sentences, tables
from experiments.lab import Lab, accuracy, mean_and_margin

PERCEPTRONS = {f"{name} MLP-{layers}": (name, layers) for name in ("census", "tv") for layers in (5, 8)}
COLUMNS = [*PERCEPTRONS, "cola", "sst2", "cifar", "language model"]
METHODS = {"Sparsest": ip.Sparsest(), "OnManifold": ip.OnManifold(), "Concise": ip.Concise(budget=10**6)}
_LINES = {"Sparsest": "s--", "OnManifold": "o-"}


def _perceptron(lab: Lab, column: str, robust: bool = False):
    name, layers = PERCEPTRONS[column]
    split = tables.load(name, lab.data)
    if lab.toy:
        split = tables.Split(*(part[:300, :5] if part.ndim == 2 else part[:300] for part in split))
    make = partial(tables.perceptron, split, layers, lab.size(10 if robust else 30, 1), name if robust else None)
    return lab.once(f"{column} {'robust ' * robust}model", make), split


def _row_games(lab: Lab, column: str, robust: bool = False, attacked: bool = False):
    model, split = _perceptron(lab, column, robust)
    rows, labels = (part[2000 * (not lab.toy) :][: lab.size(50, 2)] for part in (split.test, split.test_labels))
    rows = tables.attack(PERCEPTRONS[column][0], model, rows, labels) if attacked else rows
    options = {"imputer": "shift", "noise": ip.Noise(0.05, plain=True), "returns": "logits", "output": "log-odds"}
    games = [
        ip.tabular(model, row, split.train, target=int(label), **options)
        for row, label in zip(rows, labels, strict=True)
    ]
    return games, accuracy(model, split.test, split.test_labels)


def _summary(found: ip.Stability) -> dict:
    effects = found.explanation.terms.effect.abs().to_numpy()
    return {"joint": found.joint, "rerun": found.rerun, "sizes": effects, "fidelity": found.explanation.fidelity}


def measure(lab: Lab, column: str) -> dict:
    """Each method's stability on each input of a column of Table 1. The methods share their perturbed inputs."""

    def make():
        if column in PERCEPTRONS:
            games, right = _row_games(lab, column)
        else:
            games, right = {"cifar": cifar.games, "language model": sentences.prompt_games}.get(
                column, partial(sentences.lstm_games, name=column)
            )(lab)
        focus = lab.size(10, 4) if column in ("cola", "sst2", "language model") else None

        def one(seed):
            reruns = {"OnManifold": 1}  # four more tables each
            options = {"seed": seed, "focus": focus, "pick": "random"}
            return {
                name: _summary(ip.stability(games[seed], method, reruns=reruns.get(name, 3), **options))
                for name, method in METHODS.items()
            }

        return {
            "accuracy": right,
            "inputs": [lab.once(f"{column}/{seed}", partial(one, seed)) for seed in range(len(games))],
        }

    return lab.once(column, make)


def _mean_by_order(frames) -> pd.DataFrame:
    """An input without terms of some order has no variance or change there, and no similarity or consistency."""
    frames = list(frames)
    grouped = pd.concat(frames).groupby("order")
    return grouped.mean().assign(
        **{name: total / len(frames) for name, total in grouped.sum().filter(["variance", "mean_size"]).items()}
    )


def _by_order(measured: dict, method: str) -> pd.DataFrame:
    return _mean_by_order(one[method]["joint"].by_order for one in measured["inputs"])


def attacks(lab: Lab, column: str) -> dict:
    def make():
        right = {}
        for training in "normal", "adversarial":
            model, split = _perceptron(lab, column, training == "adversarial")
            attacked = tables.attack(PERCEPTRONS[column][0], model, split.test, split.test_labels)
            right[training] = [accuracy(model, rows, split.test_labels) for rows in (split.test, attacked)]
        pairs = list(zip(_row_games(lab, column)[0], _row_games(lab, column, attacked=True)[0], strict=True))
        ways = {
            "solved apart": lambda pair: [ip.explain(game, ip.OnManifold(), reruns=0) for game in pair],
            "solved together": lambda pair: ip.explain_jointly(pair, ip.OnManifold()),
            "Harsanyi": lambda pair: [ip.explain(game, ip.Harsanyi(), reruns=0) for game in pair],
        }
        changes = {
            name: _mean_by_order(ip.compare(*way(pair)).by_order for pair in pairs).mean_size
            for name, way in ways.items()
        }
        robust = [
            ip.stability(game, ip.OnManifold(), seed=seed, reruns=0).joint.by_order
            for seed, game in enumerate(_row_games(lab, column, robust=True)[0])
        ]
        return {
            "accuracy": right,
            "change": changes,
            "variance": _mean_by_order(robust).variance,
        }

    return lab.once(f"{column} attacks", make)


def _one_picture(lab: Lab) -> dict:
    """Figure 2: the effects on a picture, and on a copy with noise of 0.1."""
    game = cifar.games(lab, sigma=0.1)[0][0]
    solved, alone = ip.explain(game, ip.OnManifold(), reruns=0), partial(ip.explain, method=ip.Sparsest(), reruns=0)
    pairs = {
        "Sparsest": [alone(game).terms, alone(game.perturbed(0)).terms],
        "OnManifold": [solved.terms, solved.perturbed_terms[0]],
    }
    return {
        name: a.merge(b, "outer", ["indices", "kind"])[["effect_x", "effect_y"]].fillna(0).to_numpy().T
        for name, (a, b) in pairs.items()
    }


def _redundancy() -> dict:
    """Figure 8, without the noise term: with the paper's shared split, and with free splits as in its Eq. 5."""

    def product(x):
        return ip.Game(
            lambda masks: 3 * (masks * x).prod(1),
            5,
            lambda seed: product(x + np.random.default_rng(seed).normal(0, 0.05, 5)),
        )

    methods = {
        f"rest={rest}, {split} split": ip.OnManifold(rest=rest, tau=tau, noise_tau=0)
        for split, tau in (("shared", 0.02), ("free", 10))
        for rest in (0, 0.5)
    }
    terms = {name: ip.explain(product(np.ones(5)), method, reruns=0).terms for name, method in methods.items()}
    return {
        name: {kind: found.effect[found.kind == kind].abs().tolist() for kind in ("and", "or")}
        for name, found in terms.items()
    }


def _noise_variance() -> list[float]:
    """Theorem 1: the variance of an effect of each order over 2^order·σ²."""
    tables = np.random.default_rng(0).normal(0, 0.1, (1000, 64))
    terms = pd.concat(ip.explain(ip.Game.from_table(table), ip.Harsanyi()).terms for table in tables)
    return [group.effect.var() / (2**order * 0.01) for order, group in terms.groupby("order")]


def run(lab: Lab) -> None:
    measured, attacked = (
        {column: measure(lab, column) for column in COLUMNS},
        {column: attacks(lab, column) for column in PERCEPTRONS},
    )
    picture, redundancy = lab.once("figure 2", partial(_one_picture, lab)), _redundancy()
    tracks = {name: measured["language model"]["inputs"][0][name]["joint"].rank_tracks for name in _LINES}
    numbers = {
        "theorem 1": _noise_variance(),
        "figure 8, sizes": redundancy,
        "figure 3, ranks": tracks,
    }
    numbers["figure 2, correlation"] = {name: np.corrcoef(pair)[0, 1] for name, pair in picture.items()}
    for column, found in measured.items():
        numbers[f"{column}: accuracy"] = attacked[column]["accuracy"] if column in attacked else found["accuracy"]
        numbers[f"{column}: Concise fidelity"] = np.median([one["Concise"]["fidelity"] for one in found["inputs"]])
        for name in METHODS:
            numbers[f"{column}: {name} OOD %"] = {
                p: mean_and_margin([100 * one[name][p].ood_ratio for one in found["inputs"]])
                for p in ("joint", "rerun")
            }
        for name in _LINES:
            numbers[f"{column}: {name} by order"] = _by_order(found, name).to_dict("list")
            numbers[f"{column}: {name} terms over 5 %"] = np.median(
                [(s > 0.05 * s.max(initial=0)).sum() for s in (one[name]["sizes"] for one in found["inputs"])]
            )
    for column, found in attacked.items():
        numbers[f"{column}: adversarial change by order"] = {
            name: change.tolist() for name, change in found["change"].items()
        }
        numbers[f"{column}: variance by order after adversarial training"] = found["variance"].tolist()
    lab.write("on_manifold", numbers)
    _draw(lab, measured, attacked, picture, tracks, redundancy)


def _panels(lab: Lab, name: str, columns, draw, **labels) -> None:
    def every(axes):
        for ax, column in zip(axes.flat, columns, strict=True):
            draw(ax, column)
            ax.set(title=column, **labels)
            ax.xaxis.set_major_locator(MaxNLocator(5, integer=labels["xlabel"] != "effect on the picture"))
        if axes.flat[0].get_legend_handles_labels()[0]:
            axes.flat[0].legend()

    lab.figure(name, -(-len(columns) // 4), min(len(columns), 4), every)


def _draw(lab: Lab, measured: dict, attacked: dict, picture: dict, tracks: dict, redundancy: dict) -> None:
    def ranks(ax, name):
        for rank, track in tracks[name].items():
            ax.plot(np.array([rank, *track], float), "o-")

    def by_order(figure, ax, column):
        for name, line in _LINES.items():
            ax.plot(_by_order(measured[column], name)[figure], line, label=name)

    def variance(ax, column):
        ax.semilogy(_by_order(measured[column], "OnManifold").variance, "s--", label="normal training")
        ax.semilogy(attacked[column]["variance"], "o-", label="adversarial training")

    def changes(ax, column):
        for (name, change), line in zip(attacked[column]["change"].items(), ("o-", "s--", "^:"), strict=True):
            ax.semilogy(change, line, label=name)

    def kinds(ax, name):
        for (kind, sizes), line in zip(redundancy[name].items(), ("o-", "s--"), strict=True):
            ax.plot(sizes, line, markersize=4, label=kind.upper())

    def sizes(ax, column):
        for name, line in _LINES.items():
            ax.semilogy(
                -np.sort(-np.concatenate([one[name]["sizes"] for one in measured[column]["inputs"]])),
                line[1:],
                label=name,
            )

    _panels(
        lab,
        "figure_2",
        picture,
        lambda ax, name: ax.plot(*picture[name], ".", markersize=2),
        xlabel="effect on the picture",
        ylabel="on a noisy copy",
    )
    _panels(
        lab,
        "figure_3",
        tracks,
        ranks,
        xlabel="perturbed input (0: original)",
        ylabel="rank",
        ylim=(1500, -50),
        xticks=range(4),
    )
    for number, figure in (4, "similarity"), (5, "consistency"):
        _panels(
            lab, f"figure_{number}", COLUMNS, partial(by_order, figure), xlabel="order", ylabel=figure, ylim=(0, 1.05)
        )
    _panels(lab, "figure_6", attacked, changes, xlabel="order", ylabel="adversarial change")
    _panels(lab, "figure_7", attacked, variance, xlabel="order", ylabel="variance")
    _panels(lab, "figure_8", redundancy, kinds, xlabel="rank", ylabel="size of effect", ylim=(-0.1, 3.2), xlim=(-1, 32))
    _panels(lab, "figure_9", COLUMNS, sizes, xlabel="rank over all inputs", ylabel="size of effect")
