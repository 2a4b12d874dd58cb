import pytest

import interplay as ip

GAME = ip.Game(lambda masks: 4.0 * (masks[:, 3] & masks[:, 30]), 40)


@pytest.mark.parametrize("pick", ["relevant", "random"])
def test_a_focus_keeps_the_players_that_the_method_names(pick):
    method = ip.PredDiff([("x20", "x21")], reference="x39")
    players = ip.explain(GAME, method, focus=5, pick=pick).players
    assert len(players) == 5
    assert {"x20", "x21", "x39"} <= set(players)
    with pytest.raises(ValueError, match="names 3 players"):
        ip.explain(GAME, method, focus=2, pick=pick)
