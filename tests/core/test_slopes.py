from itertools import product

import numpy as np
import pytest

from interplay.core.readout import SCALES, Readout
from interplay.core.slopes import score_gradient

KINDS = [(returns, scale) for returns, scales in SCALES.items() for scale in scales]


@pytest.mark.parametrize(("returns", "scale"), KINDS)
def test_the_gradient_is_that_of_the_readout(returns, scale):
    rng = np.random.default_rng(0)
    for width, column, rival, centred in product([1, 2, 4], [0, 1], [None, 0], [False, True]):
        if column == rival or (width == 1 and returns in ("values", "labels") and column):
            continue
        outputs = rng.uniform(0.1, 0.9, (3, width))
        readout = Readout(returns, scale, column=column, rival=rival, floors=(1e-9,) * max(width, 2), centred=centred)
        differences = [(readout(outputs + step) - readout(outputs - step)) / 2e-6 for step in 1e-6 * np.eye(width)]
        np.testing.assert_allclose(score_gradient(readout, outputs), np.transpose(differences), atol=1e-6)
