"""The sparse AND/OR regression behind `Concise`. Arrays go in and terms come out; nothing here knows of games.

The features are terms: "all of these players are kept" (AND) or "any of them is kept" (OR). There are about 2**(n+1)
of them, so a fit works on a growing set of candidates. The modules, in reading order:

- `candidates`: the terms under consideration and their Gram matrix. `table_candidates` finds them on all 2**n masks,
  and `sample_candidates` on random masks.
- `elastic_net`: penalised least squares over the candidates.
- `lasso_path`: the long fit, with as many terms as the scores support.
- `elimination`: backward elimination, which shortens a fit.
- `selection`: the short fit, chosen between the most faithful and the most stable one.
- `refinement`: small corrections to a long fit of sampled masks.
- `fit`: the two entry points, `fit_table` and `fit_sample`.
"""

from interplay.methods.concise.fitting.candidates import Term, TermEffects
from interplay.methods.concise.fitting.fit import fit_sample, fit_table
from interplay.methods.concise.fitting.refinement import parity_coefficients
from interplay.methods.concise.fitting.selection import MAX_TERMS

__all__ = ["MAX_TERMS", "Term", "TermEffects", "fit_sample", "fit_table", "parity_coefficients"]
