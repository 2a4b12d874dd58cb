"""The short fit behind `Concise`: a sum of the players, perhaps through a curve, and a few AND and OR terms.

    score = intercept + g(Σ weights of the kept players) + Σ effects of the terms that are on

Arrays go in and rows come out; nothing here knows of games. The modules, in reading order:

- `data`: the weighted, standardised scores.
- `spline`: the monotone curve g.
- `regression`: least squares for a given set of terms.
- `search`: the terms worth trying next.
- `selection`: two ways to choose among them, one stable and one greedy.
- `choice`: the choice between those two, and between a curve and none.
- `evidence`: the rows of a fit with their intervals. What has no evidence is dropped here.

Their inner loops are in `compiled`.
"""

from interplay.methods.concise.short.evidence import ShortFit, short_fit

__all__ = ["ShortFit", "short_fit"]
