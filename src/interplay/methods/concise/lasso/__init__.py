"""The fit of any length behind `Concise(terms=None)`: a lasso over AND and OR terms, whose effects add up exactly.

There are about 2**(n+1) terms, so a fit works on a growing set of candidates. The modules, in reading order:

- `candidates`: the terms under consideration and their Gram matrix. `table_candidates` finds them on all 2**n masks,
  and `sample_candidates` on random masks.
- `elastic_net`: penalised least squares over the candidates.
- `lasso_path`: the fit with as many terms as the scores support.
- `elimination`: backward elimination, which clears an exact fit of the terms that it does not need.
- `refinement`: small corrections to a fit of sampled masks.
- `fit`: the two entry points, `fit_table` and `fit_sample`.
"""

from interplay.methods.concise.lasso.fit import MAX_TERMS, fit_sample, fit_table
from interplay.methods.concise.lasso.refinement import parity_coefficients

__all__ = ["MAX_TERMS", "fit_sample", "fit_table", "parity_coefficients"]
