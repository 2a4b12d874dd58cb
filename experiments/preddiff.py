"""The PredDiff paper's experiments."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import r2_score

import interplay as ip
from experiments import digits
from experiments.lab import Lab, mean_and_margin


def _function(rows):
    a, b, c, d = rows.T
    return a**2 + 3 * b + np.sin(np.pi * c) - d**3 / 2 + 2 * np.sign(a) * np.abs(b)


def additive(lab: Lab) -> dict:
    rng = np.random.default_rng(0)
    background, rows = rng.normal(size=(lab.size(5000, 200), 4)), rng.normal(size=(lab.size(200, 10), 4))
    forest = RandomForestRegressor(lab.size(100, 5), random_state=0).fit(background, _function(background))
    a, b, c, d = rows.T
    joint = -2 * np.sign(a) * (np.abs(b) - np.sqrt(2 / np.pi))
    truth = {
        "a": a**2 - 1 + 2 * np.sign(a) * np.abs(b),
        "b": 3 * b - joint,
        "c": np.sin(np.pi * c),
        "d": -(d**3) / 2,
        "ab": joint,
    }
    found = {}
    for name, model in ("function", _function), ("forest", forest):
        games = ip.tabular_many(model, rows, background, imputer="marginal", names=list("abcd"))
        results = ip.explain_many(games, ip.PredDiff("pairs", draws=200))
        found[name] = pd.DataFrame(
            [dict(zip(e.terms.players.map("".join), e.terms.effect, strict=True)) for e in results]
        )

    def draw(axes):
        for line, (name, effects) in zip(axes, found.items(), strict=True):
            for ax, (members, values) in zip(line, truth.items(), strict=True):
                along = rows[:, "abcd".index(members[-1])]
                ax.plot(along, values, "o", color="lightgrey", label="exact")
                ax.plot(along, effects[members], ".", markersize=3, label="PredDiff")
                ax.set(title=f"{name}: {members}", xlabel=members[-1])
        axes[0, 0].legend()

    lab.figure("additive", 2, 5, draw)
    fits = {
        f"additive, {name}, R²": {members: r2_score(values, e[members]) for members, values in truth.items()}
        for name, e in found.items()
    }
    return fits | {
        f"additive, {name}, mean |joint|": e.filter(regex="^..$").abs().mean().to_dict() for name, e in found.items()
    }


def _cosine(a, b) -> float:
    return float(np.dot(a, b) / (np.linalg.norm(a) * np.linalg.norm(b) or 1))


def _digit(lab: Lab, model, imputer, digit, seed: int) -> dict:
    from skimage.segmentation import slic

    regions = slic(digit[0].numpy(), lab.size(50, 9), compactness=0.5, channel_axis=None, start_label=0)
    game, size = ip.image(model, digit, segments=regions, imputer=imputer, seed=seed), {"training_size": 60_000}
    converged = ip.explain(game, ip.PredDiff(draws=lab.size(600, 8), **size), seed=seed)
    shapley = ip.explain(game, ip.Shapley(budget=lab.size(3000, 80)), seed=seed)
    inked = np.bincount(regions.ravel(), digit.ravel()) / np.bincount(regions.ravel()) > 0.1
    relevances = converged.totals.to_numpy()
    references = {
        "highest": relevances.argmax(),
        "lowest": np.abs(relevances).argmin(),
        "random": np.random.default_rng(seed).integers(len(inked)),
    }
    found = {
        "cosine with Shapley values": _cosine(relevances, shapley.totals),
        "results": {"relevance": converged, "Shapley": shapley},
    }
    for name, reference in references.items():
        found["results"][name] = e = ip.explain(
            game, ip.PredDiff(reference=int(reference), draws=lab.size(50, 4), **size), seed=seed
        )
        pairs = e.terms.query("order == 2")
        found[f"mean |joint|, {name} reference"] = pairs.effect.abs().mean()
        if name == "highest":
            on_ink = inked[pairs.indices.map(sum) - reference]
            found["share of |joint| on inked superpixels"] = pairs.effect.abs()[on_ink].sum() / (
                pairs.effect.abs().sum() or 1
            )
            found["share of superpixels that are inked"] = on_ink.mean()
    methods = [(ip.PredDiff(draws=draws, **size), converged) for draws in (2, 8, 32, 128)[: lab.size(4, 1)]]
    methods += [(ip.Shapley(budget=budget), shapley) for budget in (200, 400, 800)[: lab.size(3, 1)]]
    runs = [(ip.explain(game, method, seed=seed + 1000), goal) for method, goal in methods]
    found["convergence"] = [(e.method, e.calls, _cosine(e.totals, goal.totals)) for e, goal in runs]
    return found


def mnist(lab: Lab) -> dict:
    model, right = lab.once("mnist model", partial(digits.classifier, lab))
    imputers = {
        "training set": digits.read(lab, "train")[0],
        "generative": lab.once("mnist imputer", partial(digits.imputer, lab)),
    }
    shown, numbers, test = {}, {"MNIST accuracy": right}, digits.read(lab, "test")[0][: lab.size(10, 2)]
    for name, imputer in imputers.items():
        found = [
            lab.once(f"mnist/{name} {seed}", partial(_digit, lab, model, imputer, digit, seed))
            for seed, digit in enumerate(test)
        ]
        shown[name] = found[0]["results"]
        numbers |= {
            f"MNIST, {name}: {key}": mean_and_margin([one[key] for one in found])
            for key in found[0]
            if key not in ("results", "convergence")
        }
        steps = zip(*(one["convergence"] for one in found), strict=True)
        numbers[f"MNIST, {name}: method, calls, cosine with converged"] = [
            [step[0][0], *np.mean([s[1:] for s in step], 0)] for step in steps
        ]
    games = [ip.image(model, test[0], segments=(side, side), imputer=imputers["training set"]) for side in (4, 7, 10)]
    numbers["MNIST: players, calls at 32 draws"] = [
        [len(game.players), ip.explain(game, ip.PredDiff(draws=32)).calls] for game in games
    ]

    def draw(axes):
        for line, (name, results) in zip(axes, shown.items(), strict=True):
            for ax, (what, result) in zip(line, results.items(), strict=True):
                kind = "reference" if "reference" in result.plot_kinds else "heatmap"
                result.plot(kind, ax=ax, most=1).set_title(
                    f"{name}: {what}" + " reference" * (what in ("highest", "lowest", "random"))
                )

    lab.figure("mnist", 2, 5, draw)
    return numbers


def pretrained(lab: Lab) -> dict:
    cat = ip.image(
        "microsoft/resnet-50", lab.data / "photos/chelsea.png", segments=lab.size(50, 4), imputer="inpainting"
    )
    reference = int(ip.explain(cat, ip.PredDiff()).totals.argmax())
    sentence = "the plot is thin but the acting is not bad" if not lab.toy else "not bad"
    words = ip.text("distilbert/distilbert-base-uncased-finetuned-sst-2-english", sentence, imputer="conditional")
    results = {
        "ResNet-50": ip.explain(cat, ip.PredDiff(reference=reference)),
        "DistilBERT": ip.explain(words, ip.PredDiff("pairs", draws=lab.size(32, 2))),
    }
    return {
        name: {
            "players": len(e.players),
            "calls": e.calls,
            "largest joint effect": e.terms.query("order == 2").iloc[0][["players", "effect"]].tolist(),
        }
        for name, e in results.items()
    }


def run(lab: Lab) -> None:
    lab.write("preddiff", additive(lab) | mnist(lab) | lab.once("pretrained", partial(pretrained, lab)))
