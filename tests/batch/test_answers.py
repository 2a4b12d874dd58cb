import math
from pathlib import Path

import pandas as pd
import pytest

import interplay as ip
from tests.views.run_pages import unpacked

ADA = "Ada built it."
RAIN = "It rains."


def model(messages):
    """It knows the builder from one mention or from a chain of two, unless it is told to keep quiet."""
    prompt = messages[-1]["content"]
    if "2 + 2" in prompt:
        return "4"
    if "explode" in prompt:
        raise RuntimeError("boom")
    knows = ADA in prompt or ("The mayor built it." in prompt and "The mayor is Ada." in prompt)
    return "Ada." if knows and "Keep quiet." not in prompt else "No idea."


def chat(question="Who built it?", **parts):
    return [*(ip.Part(name, text) for name, text in parts.items()), question]


CHATS = [
    chat(wiki=ADA, weather=RAIN),
    chat(weather=RAIN, news=ADA, wiki=ADA),
    chat(wiki="The mayor built it.", Blog="The mayor is Ada.", news=RAIN),
    chat("What is 2 + 2?", weather=RAIN, wiki=ADA),
    chat(wiki=ADA, rules="Keep quiet."),
]
TEXTS = [None, None, None, None, "Ada."]


def by_name(frame):
    return frame.set_index(frame.players.map(" ".join))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return ip.explain_many(ip.answer_many(model, CHATS, texts=TEXTS), out=tmp_path_factory.mktemp("answers"))


def test_each_result_is_what_explain_gives(run):
    assert list(run) == [ip.explain(ip.answer(model, each, text=text)) for each, text in zip(CHATS, TEXTS, strict=True)]


def test_parts_count_by_name_where_they_are_present(run):
    summary = by_name(run.summary())
    assert summary.present.to_dict() == {"wiki": 5, "news": 2, "Blog": 1, "rules": 1, "weather": 3}
    assert summary.source.to_dict() == {"wiki": 4, "news": 1, "Blog": 1, "rules": 0, "weather": 0}
    assert summary.against.to_dict() == {"wiki": 0, "news": 0, "Blog": 0, "rules": 1, "weather": 0}
    shapley_means = {"wiki": 2.5 / 5, "news": 0.5 / 2, "Blog": 0.5, "rules": -0.5, "weather": 0}
    assert summary.effect.to_dict() == pytest.approx(shapley_means, abs=1e-6)
    assert math.isnan(summary.effect_high["Blog"])  # One answer gives no interval.
    assert run.effects("news").effect.to_dict() == pytest.approx({1: 0.5, 2: 0}, abs=1e-6)


def test_pairs_and_verdicts(run):
    pairs = by_name(run.cited_pairs())[["present", "either", "together"]]
    assert pairs.T.to_dict("list") == {"news wiki": [2, 1, 0], "Blog wiki": [1, 0, 1]}
    assert run.effects(["wiki", "news"]).index.tolist() == [1]
    assert run.verdicts.tolist() == ["cited", "cited", "cited", "not from the context", "cited"]
    assert run.cited_pairs([0]).empty
    assert run.summary([]).empty


def test_some_answers_beside_the_rest(run):
    both = by_name(run.versus([0, 1]))
    assert (both.source_a["wiki"], both.source_b["wiki"]) == (2, 2)
    assert pd.isna(both.strength_a["rules"])


def test_the_sentences_of_a_split_part_count_under_its_name(tmp_path):
    chats = [chat(wiki=f"{ADA} {RAIN} {ADA}", news=RAIN), chat(news=ADA)]
    run = ip.explain_many(ip.answer_many(model, chats, split=["wiki"]), out=tmp_path)
    assert run[0].players == ("wiki[1]", "wiki[2]", "wiki[3]", "news")
    summary = by_name(run.summary())
    assert summary.loc["wiki", ["present", "source", "effect"]].tolist() == pytest.approx([1, 1, 1])
    assert run.cited_pairs().empty
    with pytest.raises(ValueError, match="wikki"):
        ip.answer_many(model, chats, split=["wikki"])


def test_what_was_not_measured_is_not_zero(tmp_path):
    games = ip.answer_many(model, CHATS[:2])
    focused = ip.explain_many(games, focus=["wiki"], out=tmp_path / "focus")
    weather = by_name(focused.summary()).loc["weather"]
    assert (weather.present, weather.unlisted) == (2, 2)
    assert pd.isna([weather.source, weather.effect]).all()
    assert "weather (not measured in 2)" in repr(focused)
    values = ip.explain_many(games, ip.Shapley(), out=tmp_path / "values")
    assert values.summary().source.isna().all()
    assert by_name(values.summary()).effect["wiki"] == pytest.approx(0.75)
    for each in focused, values:
        assert "not measured" in each.to_html()
        assert each.plot().patches


def test_a_failing_chat_loses_no_other(tmp_path):
    chats = ["no parts", chat("explode", wiki=ADA), CHATS[0]]
    with pytest.warns(UserWarning, match="2 of 3 inputs failed"):
        run = ip.explain_many(ip.answer_many(model, chats), out=tmp_path)
    assert "boom" in run.errors[1]
    assert run.summary().present.tolist() == [1, 1]
    assert "boom" in run.to_html()


def test_a_folder_goes_on_only_with_the_same_chats_answers_and_model(tmp_path):
    def start(model=model, chats=CHATS[:2], **options):
        return ip.explain_many(ip.answer_many(model, chats, **options), out=tmp_path)

    whole = start().summary()
    first = tmp_path / "results/part-000000.parquet"
    written = first.stat().st_ino
    (tmp_path / "results/part-000001.parquet").unlink()
    pd.testing.assert_frame_equal(start().summary(), whole)
    assert first.stat().st_ino == written
    for difference, change in [
        ("inputs", {"chats": [CHATS[0], CHATS[2]]}),
        ("inputs", {"texts": [None, "No idea."]}),
        ("settings", {"split": ["news"]}),
        ("model", {"model": lambda messages: model(messages).upper()}),
    ]:
        with pytest.raises(ValueError, match=f"differs in its {difference}"):
            start(**change)


def test_the_views_show_names_and_counts(run):
    lines = [" ".join(line.split()) for line in repr(run).splitlines()]
    assert "4 cited (80 %) · 1 not from the context (20 %)" in lines
    assert any(line.startswith("5 4 0 +0.500 ±") and line.endswith("wiki") for line in lines)
    assert "2 1 0 0 news, wiki" in lines
    ax = run.plot()
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert dict(zip(labels, (text.get_text() for text in ax.texts), strict=True))["wiki"] == "4 of 5"
    assert "(either is enough)" in str(unpacked(run.to_html(), "stories"))
    assert run.plot("versus", [0, 1]).patches


def test_names_stay_text(tmp_path):
    name = "<script>[bold]$x$\x1b"
    run = ip.explain_many(ip.answer_many(model, [chat(**{name: ADA})]), out=tmp_path)
    assert "<script>[bold]$x$\\x1b" in repr(run)
    assert "<script>" not in run.to_html()
    run.plot().figure.canvas.draw()


def test_other_runs_have_no_citations(tmp_path):
    run = ip.explain_many([ip.Game.from_table([0, 1, 1, 1])], out=tmp_path)
    assert not Path(tmp_path, "parts").exists()
    with pytest.raises(ValueError, match="Only a run of answers"):
        run.cited_pairs()


def test_texts_must_match_the_chats():
    with pytest.raises(ValueError, match="5 chats, but 1 texts"):
        ip.answer_many(model, CHATS, texts=["Ada."])
    with pytest.raises(ValueError, match="texts="):
        ip.answer_many(model, CHATS, text="Ada.")


def test_one_chat_is_not_taken_for_many():
    with pytest.raises(TypeError, match="is one chat"):
        ip.answer_many(lambda messages: "Ada.", chat(wiki=ADA))
