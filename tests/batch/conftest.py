import pytest

import interplay as ip
from tests.batch.support import games


@pytest.fixture(scope="package")
def expected():
    return [ip.explain(game, ip.Shapley("k-SII")) for game in games()]
