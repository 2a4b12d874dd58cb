"""`interplay demo`"""

import sys

import interplay as ip
from interplay.cli.explain_options import TargetOptions
from interplay.cli.options import with_options


@with_options(TargetOptions)
def demo(options: TargetOptions) -> None:
    """Train a small model on data that scikit-learn ships, and explain one of its predictions."""
    from sklearn.datasets import load_breast_cancer
    from sklearn.ensemble import GradientBoostingClassifier
    from sklearn.model_selection import train_test_split

    tumours = load_breast_cancer(as_frame=True)
    rows = tumours.data.filter(regex="^mean ").rename(columns=lambda name: name.removeprefix("mean "))
    labels = tumours.target_names[tumours.target]
    train_rows, test_rows, train_labels, test_labels = train_test_split(rows, labels, random_state=0)
    model = GradientBoostingClassifier(random_state=0).fit(train_rows, train_labels)
    accuracy = model.score(test_rows, test_labels)
    print(
        f"Gradient boosting on ten measurements of breast tumours ({accuracy:.0%} right on test rows). "
        "Its first test row:\n",
        file=sys.stderr,
    )
    options.explain(ip.tabular(model, test_rows.iloc[0], train_rows))
