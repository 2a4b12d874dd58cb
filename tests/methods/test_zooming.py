import numpy as np
import pytest
from scipy.ndimage import label

import interplay as ip
from interplay.core.coarsening import coarsen
from interplay.views import layout

SENTENCES = [" ".join(f"W{sentence}x{word}" for word in range(8)) + "." for sentence in range(12)]
DOCUMENT = " ".join(SENTENCES)


def has(text, *words):
    return set(words) <= set(text.replace(".", " ").split())


def judge(texts):
    return [4.0 * has(text, "W2x1", "W7x3") - 2 * has(text, "W9x0") + 0.1 * has(text, "W4x4") for text in texts]


def text_game(text=DOCUMENT, model=judge, **options):
    return ip.text(model, text, mask_token="_", **options)


def picture_game(segments=(8, 8)):
    picture = np.random.default_rng(0).random((32, 32, 3), np.float32)

    def model(pictures):
        is_kept = (pictures == picture).all(-1)
        return 3.0 * (is_kept[:, 1, 1] & is_kept[:, 30, 30])

    return ip.image(model, picture, segments=segments, noise=0)


def groups_of(game):
    return coarsen(game.facts, len(game.players)).groups


def test_sentences_that_matter_are_split_and_the_rest_stay_whole(tmp_path):
    game = text_game()
    result = ip.explain(game, zoom=True)
    effects = dict(zip(result.terms.players, result.terms.effect.round(3), strict=True))
    assert effects == {("W2x1", "W7x3"): 4, ("W9x0",): -2, ("“W4x0 W4x1 W4x2 W4x3…”",): 0.1}
    assert sorted(place for places in result.places for place in places) == list(range(96))
    assert result.baseline + result.totals.sum() == pytest.approx(game.prediction())
    assert "zoomed to 24 words of 3 sentences, and 9 whole sentences" in str(result)
    assert result.masks < ip.explain(game).masks
    assert (SENTENCES[0][:-1], 0) in layout.text_pieces(result)
    assert ip.faithfulness(game, result).insertion[-1] == game.prediction()
    result.save(tmp_path / "result.json")
    assert ip.load(tmp_path / "result.json").facts == result.facts


def test_a_sentence_is_marked_once_in_the_plot():
    result = ip.explain(text_game(), zoom=1)
    markers = [line for line in result.plot("text").lines if line.get_marker() != "None"]
    assert sum(len(line.get_xdata()) for line in markers) == sum(result.terms.order)


def test_sentences_that_need_one_and_are_replaced_by_another_are_found():
    def either_pair(texts):
        return [1.0 * (has(text, "W1x0", "W3x0") or has(text, "W5x0", "W8x0")) for text in texts]

    assert {"W1x0", "W3x0", "W5x0", "W8x0"} <= set(ip.explain(text_game(model=either_pair), zoom=4).players)


def test_areas_are_split_into_regions():
    result = ip.explain(picture_game(), zoom=True)
    assert result.terms.players.tolist() == [("region 0", "region 63")]
    assert "of 2 areas, and 12 whole areas" in result.facts.zoom
    titles = [panel.get_title() for panel in ip.explain(picture_game(), zoom=1).plot("panels").child_axes]
    assert "area" in titles[0]


def test_an_area_is_in_one_piece():
    for members in groups_of(picture_game()):
        assert label(np.isin(np.arange(64).reshape(8, 8), members))[1] == 1


def test_islands_in_the_context_are_grouped_with_the_nearest():
    segments = np.full((32, 32), -1)
    segments[0, [0, 2, 4]] = 0, 1, 2
    segments[30, [26, 28, 30]] = 3, 4, 5
    assert groups_of(picture_game(segments)) == ((0, 1, 2), (3, 4, 5))


@pytest.mark.parametrize(
    ("text", "sizes"),
    [
        ("word " * 100, [25] * 4),
        ("word " * 14 + ", " + "word " * 26, [14, 26]),
        ("word\n" * 12, [4, 4, 2, 2]),
        (("word " * 5, "word " * 7), [5, 7]),
        ("天气很好。我们去公园散步。" * 2, [2, 4, 2, 4]),
    ],
)
def test_any_text_gets_sensible_groups(text, sizes):
    groups = groups_of(text_game(text, lambda texts: [0.0] * len(texts)))
    assert [len(members) for members in groups] == sizes


@pytest.mark.parametrize("zoom", [True, 1, 5])
@pytest.mark.parametrize("method", [ip.Concise(), ip.Concise(budget=400), ip.Shapley(budget=400), ip.PredDiff()])
def test_the_budget_and_the_estimate_cover_the_coarse_stage(method, zoom):
    game = text_game()
    cost = ip.estimate(game, method, zoom=zoom, timed=False)
    result = ip.explain(game, method, zoom=zoom)
    assert game.n_model_rows <= cost.masks + 2
    assert result.masks <= cost.masks <= (getattr(method, "budget", None) or cost.masks)


def test_splitting_everything_is_no_zoom():
    game = text_game(" ".join(SENTENCES[2:4]))
    assert ip.explain(game, zoom=2).to_json() == ip.explain(game).to_json()
    assert ip.explain(text_game("one short sentence"), zoom=True).facts.zoom is None


def test_a_word_that_the_method_names_is_a_player():
    assert "W0x0" in ip.explain(text_game(), ip.PredDiff(reference="W0x0"), zoom=2).players


def test_all_targets_get_the_same_players():
    def two(texts):
        return [[100.0 * has(text, "W1x1"), 0.1 * has(text, "W5x5")] for text in texts]

    results = ip.explain_each(text_game(model=two, returns="values", classes=["a", "b"]), zoom=True)
    assert [result.terms.players[0] for result in results.values()] == [("W1x1",), ("W5x5",)]


def test_many_inputs_zoom_and_a_folder_is_tied_to_it(tmp_path):
    games = ip.text_many(judge, [DOCUMENT, "W9x0 alone"], mask_token="_")
    run = ip.explain_many(games, zoom=1, out=tmp_path / "run")
    assert run[0].to_json() == ip.explain(games[0], zoom=1).to_json()
    with pytest.raises(ValueError, match="settings"):
        ip.explain_many(games, zoom=True, out=tmp_path / "run")


@pytest.mark.parametrize(
    ("make", "options", "message"),
    [
        (lambda: ip.Game(lambda masks: masks.sum(1), 40), {"zoom": True}, "focus=12"),
        (lambda: text_game(players="sentences"), {"zoom": True}, "Leave out players="),
        (text_game, {"zoom": True, "focus": 5}, "Leave one"),
        (text_game, {"zoom": True, "pick": "random"}, "goes with a focus"),
        (text_game, {"zoom": 0}, "zoom"),
        (text_game, {"zoom": "yes"}, "zoom"),
        (text_game, {"zoom": True, "method": ip.Concise(budget=60)}, "too small"),
        (text_game, {"zoom": True, "method": ip.Sparsest()}, "limit"),
    ],
)
def test_refusals_come_before_any_work(make, options, message):
    game = make()
    with pytest.raises((ValueError, TypeError), match=message):
        ip.explain(game, **options)
    assert game.n_model_rows == 0
