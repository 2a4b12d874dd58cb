"""Shapley and Banzhaf values, and their interaction indices.

From a sample, a function with known indices is fitted to the scores. The modules, in reading order:

- `method`: the public class, which chooses between a game's own values, a whole table and a sample.
- `scoring`: that table or sample, checked for noise and for dummies.
- `indices`: each index as a weighted sum of Harsanyi dividends, and of Fourier coefficients.
- `values`: indices with intervals, from a table or a sample.
- `sampled`: the weights of a sample's masks, and the estimate of any set.
- `surrogate`: the function that is fitted to the odd or the even part of a game.
- `features` and `search`: its smooth features, and its sparse ones.
- `regression` and `covariance`: Bayesian least squares, and how far its coefficients may be off.
"""
