"""The PredDiff paper's experiments. Its figure of a photo is examples/photo_preddiff.py."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import torch
from numpy.typing import ArrayLike
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import r2_score

import interplay as ip
from experiments import digits
from experiments.lab import Lab, mean_and_margin

# PredDiff's Laplace correction needs the size of the training set.
_preddiff_on_mnist = partial(ip.PredDiff, training_size=60_000)


def _function(rows: np.ndarray) -> np.ndarray:
    a, b, c, d = rows.T
    return a**2 + 3 * b + np.sin(np.pi * c) - d**3 / 2 + 2 * np.sign(a) * np.abs(b)


def _exact_effects(rows: np.ndarray) -> dict[str, np.ndarray]:
    """The function's four relevances and its one joint effect, where the inputs are standard normal."""
    a, b, c, d = rows.T
    joint = -2 * np.sign(a) * (np.abs(b) - np.sqrt(2 / np.pi))
    return {
        "a": a**2 - 1 + 2 * np.sign(a) * np.abs(b),
        "b": 3 * b - joint,
        "c": np.sin(np.pi * c),
        "d": -(d**3) / 2,
        "ab": joint,
    }


def _measured_effects(model: object, rows: np.ndarray, background: np.ndarray) -> pd.DataFrame:
    """A row for each input, and a column for each player and each pair."""
    games = ip.tabular_many(model, rows, background, imputer="marginal", names=list("abcd"))
    records = []
    for result in ip.explain_many(games, ip.PredDiff("pairs", draws=200)):
        terms = result.terms
        records.append(dict(zip(terms.players.map("".join), terms.effect, strict=True)))
    return pd.DataFrame(records)


def additive(lab: Lab) -> dict:
    """Whether the effects trace the components of a known function, and of a forest that is fitted to it."""
    rng = np.random.default_rng(0)
    background = rng.normal(size=(lab.size(5000, toy=200), 4))
    rows = rng.normal(size=(lab.size(200, toy=10), 4))
    exact = _exact_effects(rows)

    def measure() -> dict[str, pd.DataFrame]:
        forest = RandomForestRegressor(lab.size(100, toy=5), random_state=0).fit(background, _function(background))
        models = {"function": _function, "forest": forest}
        return {name: _measured_effects(model, rows, background) for name, model in models.items()}

    measured = lab.once("additive", measure)

    def draw(axes: np.ndarray) -> None:
        for row_of_axes, (name, effects) in zip(axes, measured.items(), strict=True):
            for ax, members in zip(row_of_axes, exact, strict=True):
                along = rows[:, "abcd".index(members[-1])]
                ax.plot(along, exact[members], "o", color="lightgrey", label="exact")
                ax.plot(along, effects[members], ".", color="black", markersize=3, label="PredDiff")
                ylabel = "relevance" if len(members) == 1 else "raw joint effect"
                ax.set(title=f"{name}: {members}", xlabel=members[-1], ylabel=ylabel)
        axes[0, 0].legend()

    lab.figure("additive", 2, 5, draw)
    numbers = {}
    for name, effects in measured.items():
        numbers[f"additive, {name}, R²"] = {members: r2_score(exact[members], effects[members]) for members in exact}
        numbers[f"additive, {name}, mean |joint|"] = effects.filter(regex="^..$").abs().mean().to_dict()
    return numbers


class Digit(NamedTuple):
    """What is measured on one digit with one imputer."""

    figures: dict[str, float]
    results: dict[str, ip.Relevance | ip.Attribution]  # by the title of their panel
    convergence: pd.DataFrame  # for ever longer runs: the method, its calls, and its cosine with its converged result


def _cosine(a: ArrayLike, b: ArrayLike) -> float:
    return float(np.dot(a, b) / (np.linalg.norm(a) * np.linalg.norm(b) or 1))


def _convergence(lab: Lab, game: ip.Game, seed: int, relevance: ip.Relevance, shapley: ip.Attribution) -> pd.DataFrame:
    """How near shorter runs, with other draws, come to the converged `relevance` and `shapley` values."""
    n_runs = lab.size(4, toy=1)
    runs = [(_preddiff_on_mnist(draws=draws), relevance) for draws in [2, 8, 32, 128][:n_runs]]
    runs += [(ip.Shapley(budget=budget), shapley) for budget in [200, 400, 800][:n_runs]]
    records = []
    for method, converged in runs:
        result = ip.explain(game, method, seed=seed + 1000)
        cosine = _cosine(result.totals, converged.totals)
        records.append({"method": result.method, "calls": result.calls, "cosine": cosine})
    return pd.DataFrame(records)


def _joint_sizes(result: ip.Relevance, reference: int) -> pd.Series:
    """The size of each other player's joint effect with the reference, by that player's index."""
    pairs = result.terms.query("order == 2")
    partners = pairs.indices.map(sum) - reference
    return pairs.effect.abs().set_axis(partners)


def _measure_digit(lab: Lab, model: torch.nn.Module, imputer: object, digit: torch.Tensor, seed: int) -> Digit:
    from skimage.segmentation import slic

    regions = slic(digit[0].numpy(), lab.size(50, toy=9), compactness=0.5, channel_axis=None, start_label=0)
    game = ip.image(model, digit, segments=regions, imputer=imputer, seed=seed)
    relevance = ip.explain(game, _preddiff_on_mnist(draws=lab.size(600, toy=8)), seed=seed)
    shapley = ip.explain(game, ip.Shapley(budget=lab.size(3000, toy=80)), seed=seed)
    figures = {"cosine with Shapley values": _cosine(relevance.totals, shapley.totals)}
    results = {"relevances": relevance, "Shapley values": shapley}

    references = {
        "highest": int(relevance.totals.argmax()),
        "lowest": int(relevance.totals.abs().argmin()),
        "random": int(np.random.default_rng(seed).integers(len(game.players))),
    }
    sizes = {}
    for name, reference in references.items():
        result = ip.explain(game, _preddiff_on_mnist(reference=reference, draws=lab.size(50, toy=4)), seed=seed)
        results[f"{name} reference"] = result
        sizes[name] = _joint_sizes(result, reference)
        figures[f"mean |joint|, {name} reference"] = sizes[name].mean()

    ink = np.bincount(regions.ravel(), digit.ravel()) / np.bincount(regions.ravel())
    strongest = sizes["highest"]
    is_inked = ink[strongest.index] > 0.1
    figures["share of |joint| on inked superpixels"] = strongest[is_inked].sum() / (strongest.sum() or 1)
    figures["share of superpixels that are inked"] = is_inked.mean()
    return Digit(figures, results, _convergence(lab, game, seed, relevance, shapley))


def _draw_digit(first_digits: dict[str, Digit], axes: np.ndarray) -> None:
    for row_of_axes, (imputer, digit) in zip(axes, first_digits.items(), strict=True):
        for ax, (title, result) in zip(row_of_axes, digit.results.items(), strict=True):
            kind = "reference" if "reference" in result.plot_kinds else "heatmap"
            result.plot(kind, ax=ax, most=1)
            ax.set_title(f"{imputer}: {title}")


def mnist(lab: Lab) -> dict:
    """Relevances, interactions and convergence on ten digits, with a marginal and a conditional imputer."""
    model, test_accuracy = lab.once("mnist model", partial(digits.classifier, lab))
    training_digits, _ = digits.read(lab, "train")
    test_digits, _ = digits.read(lab, "test")
    imputers = {"training set": training_digits, "generative": lab.once("mnist imputer", partial(digits.imputer, lab))}
    numbers = {"MNIST accuracy": test_accuracy}
    first_digits = {}
    for name, imputer in imputers.items():
        measured = [
            lab.once(f"mnist/{name} {seed}", partial(_measure_digit, lab, model, imputer, test_digits[seed], seed))
            for seed in range(lab.size(10, toy=2))
        ]
        first_digits[name] = measured[0]
        for figure, values in pd.DataFrame([digit.figures for digit in measured]).items():
            numbers[f"MNIST, {name}: {figure}"] = mean_and_margin(values)
        runs = pd.concat(digit.convergence for digit in measured).groupby(level=0)
        means = runs.agg({"method": "first", "calls": "mean", "cosine": "mean"})
        numbers[f"MNIST, {name}: method, calls, cosine with converged"] = means.to_numpy()

    costs = []
    for side in 4, 7, 10:
        game = ip.image(model, test_digits[0], segments=(side, side), imputer=training_digits)
        costs.append([len(game.players), ip.explain(game, ip.PredDiff(draws=32)).calls])
    numbers["MNIST: players, calls at 32 draws"] = costs
    lab.figure("mnist", 2, 5, partial(_draw_digit, first_digits))
    return numbers


def _cost_and_largest_pair(result: ip.Relevance) -> dict:
    largest = result.terms.query("order == 2").iloc[0]
    return {
        "players": len(result.players),
        "calls": result.calls,
        "largest joint effect": [largest.players, largest.effect],
    }


def pretrained(lab: Lab) -> dict:
    """What interactions cost for a pretrained classifier of photos, and for one of texts."""
    photo = lab.data / "photos/chelsea.png"
    cat = ip.image("microsoft/resnet-50", photo, segments=lab.size(50, toy=4), imputer="inpainting")
    reference = int(ip.explain(cat, ip.PredDiff()).totals.argmax())
    sentence = "not bad" if lab.toy else "the plot is thin but the acting is not bad"
    words = ip.text("distilbert/distilbert-base-uncased-finetuned-sst-2-english", sentence, imputer="conditional")
    return {
        "ResNet-50": _cost_and_largest_pair(ip.explain(cat, ip.PredDiff(reference=reference))),
        "DistilBERT": _cost_and_largest_pair(ip.explain(words, ip.PredDiff("pairs", draws=lab.size(32, toy=2)))),
    }


def run(lab: Lab) -> None:
    """Run all experiments, and write their numbers and figures."""
    numbers = additive(lab) | mnist(lab) | lab.once("pretrained", partial(pretrained, lab))
    lab.write("preddiff", numbers)
