"""`Concise` on a few dozen masks, of which none can be spared. The modules, in reading order:

- `design`: which masks to score.
- `surrogate`: a Gaussian process, which says what all other masks may score.
- `scoring`: the scores of the input, and those of a rerun.
- `fit`: the rows that follow the surrogate, and that have evidence in the real scores.
- `judging`: fidelity by cross-validation, and the players' totals.
"""
