"""`interplay demo`"""

import sys

import interplay as ip
from interplay.cli.method_options import Request
from interplay.cli.options import with_options


@with_options(Request)
def demo(request: Request) -> None:
    """Train a small model on data that scikit-learn ships, and explain one of its predictions."""
    from sklearn.datasets import load_breast_cancer
    from sklearn.ensemble import GradientBoostingClassifier
    from sklearn.model_selection import train_test_split

    tumours = load_breast_cancer(as_frame=True)
    rows = tumours.data.filter(regex="^mean ").rename(columns=lambda name: name.removeprefix("mean "))
    train, test, labels, truth = train_test_split(rows, tumours.target_names[tumours.target], random_state=0)
    model = GradientBoostingClassifier(random_state=0).fit(train, labels)
    print(
        f"Gradient boosting on ten measurements of breast tumours ({model.score(test, truth):.0%} right on test rows). "
        "Its first test row:\n",
        file=sys.stderr,
    )
    request.explain(ip.tabular(model, test.iloc[0], train))
