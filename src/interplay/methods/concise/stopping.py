"""When more masks would no longer change what a reader sees."""

from interplay.methods.fidelity import r_squared
from interplay.methods.sampling.sample import Sample
from interplay.results.explanation import Explanation

# A first fit is final if it misses less than this of the variance.
_EXACT_MISFIT = 1e-9
# Where masks are cheap, sampling ends once a stage gains less R² than this.
_MIN_GAIN = 0.004
# Where they are dear, it also ends below this gain, if the rows have stayed within their intervals.
_MIN_GAIN_OF_SAME_ROWS = 0.02
# But not under this fidelity: with so much left to explain, more masks may give further terms their evidence.
_MIN_SETTLED_FIDELITY = 0.85


def is_settled(before: Explanation | None, after: Explanation, sample: Sample, masks_are_dear: bool) -> bool:
    """Whether to stop at `after`, the fit of `sample`. `before` is that of the stage before, if there was one."""
    fidelity = r_squared(sample.scores, after.predict(sample.masks))
    if fidelity is None or before is None:
        return fidelity is not None and fidelity > 1 - _EXACT_MISFIT
    gain = fidelity - (r_squared(sample.scores, before.predict(sample.masks)) or 0)
    if masks_are_dear:
        return fidelity >= _MIN_SETTLED_FIDELITY and gain < _MIN_GAIN_OF_SAME_ROWS and _has_same_rows(before, after)
    return gain < _MIN_GAIN


def _has_same_rows(before: Explanation, after: Explanation) -> bool:
    """Whether both list the same terms, and each effect has stayed in its interval, which keeps their order too."""
    terms = before.listed
    if terms.low is None or terms.high is None or (before.curve is None) != (after.curve is None):
        return False
    intervals = dict(zip(terms.as_dict(), zip(terms.low, terms.high, strict=True), strict=True))
    effects = after.listed.as_dict()
    if intervals.keys() != effects.keys():
        return False
    return all(low <= effects[term] <= high for term, (low, high) in intervals.items())
