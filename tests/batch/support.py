import numpy as np

import interplay as ip

ROWS = np.random.default_rng(0).normal(size=(300, 4))


def games(rows=ROWS, weight=1, **options):
    return ip.tabular_many(lambda x: weight * x[:, 0] * x[:, 1] + x[:, 2], rows, ROWS[:20], **options)
