"""The on-manifold paper's Table 2 and Figure 7: what adversarial training does to accuracy and to the effects."""

import pandas as pd

import interplay as ip
from experiments import tables
from experiments.lab import Lab, accuracy
from experiments.stability import mean_over_inputs


def accuracies(lab: Lab, name: str) -> dict[str, dict[str, float]]:
    """A perceptron's test accuracy on clean and on attacked rows, after each kind of training."""

    def measure(robust: bool) -> dict[str, float]:
        model, split = tables.trained(lab, name, robust)
        attacked = tables.attack(tables.PERCEPTRONS[name].data_set, model, split.test, split.test_labels)
        return {
            "clean": accuracy(model, split.test, split.test_labels),
            "attacked": accuracy(model, attacked, split.test_labels),
        }

    return lab.once(f"{name} accuracies", lambda: {"normal": measure(False), "adversarial": measure(True)})


def robust_variance(lab: Lab, name: str) -> pd.Series:
    """By order, how much an on-manifold effect of the adversarially trained perceptron varies under noise."""

    def measure() -> pd.Series:
        games = tables.games(lab, name, robust=True)
        results = [ip.stability(game, ip.OnManifold(), seed=seed, reruns=0) for seed, game in enumerate(games)]
        return mean_over_inputs(result.joint.by_order for result in results).variance

    return lab.once(f"{name} robust variance", measure)
