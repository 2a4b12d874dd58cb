import asyncio
import socket

import numpy as np
import pytest

import interplay as ip

CHAT = [
    ip.Part("wiki", "Ada built it."),
    ip.Part("news", "It is Ada's."),
    ip.Part("map", "It is in Lyon."),
    ip.Part("weather", "Rain."),
    "Who built it, and where?",
]


def model(messages):
    prompt = messages[-1]["content"]
    who = "Ada built it." if "Ada" in prompt else "Nobody knows."
    return f"{who} The town is {'Lyon' if 'Lyon' in prompt else 'Tallinn'}."


async def async_model(messages):
    await asyncio.sleep(0)
    return model(messages)


def test_sentences_spans_and_contrasts_have_their_planted_sources():
    calls = []
    game = ip.answer(lambda messages: calls.append(messages) or model(messages), CHAT)
    assert len(calls) == 1
    results = ip.explain_each(game)
    assert list(map(str, results["Ada built it."].citation.sources)) == ["either of wiki, news"]
    assert list(map(str, results["The town is Lyon."].citation.sources)) == ["map"]
    n_calls = len(calls)
    assert ip.explain(game.span("Lyon")).totals.tolist() == pytest.approx([0, 0, 1, 0])
    assert len(calls) == n_calls
    assert ip.explain(game.span("Lyon", against="Tallinn")).totals.tolist() == pytest.approx([0, 0, 2, 0])
    assert game.facts.score == "share of words unchanged"


@pytest.mark.parametrize(
    ("answer", "reply", "share"),
    [
        ("It is safe.", "it is SAFE!", 1),
        ("It is safe.", "Well, it is safe, I think.", 2 / 3),
        ("It is safe.", "Sure! It is **safe**. Anything else?", 1),
        ("Approved.", "Not approved.", 1 / 2),
        ("It is safe.", "It is safe only for adults.", 2.5 / 3),
        ("Use C++.", "Use C#.", 3 / 4),
        ("x > 3", "x < 3", 3 / 4),
        ("Ada built it. Bob sold it.", "Ada built it; Bob sold it.", 1),
        ("It is safe.", "It is not safe.", 3 / 4),
        ("It is safe.", "", 0),
        ("Ada beat Bob.", "Bob beat Ada.", 0.5 / 3),
        ("Ada built it. Bob sold it.", "Bob sold it. Ada built it.", 1),
        ("It is 12.", "It is 120.", 2 / 3),
        ("首都是北京。", "首都是上海。", 2 / 3),
        ("???", "???", 1),
    ],
)
def test_the_share_of_words_unchanged(answer, reply, share):
    assert ip.answer(lambda messages: reply, CHAT, text=answer).prediction() == pytest.approx(share)


@pytest.mark.parametrize("without", ["Not approved.", "Approved only in part."])
def test_a_part_without_which_the_reply_turns_round_is_cited(without):
    game = ip.answer(lambda messages: "Approved." if "Lyon" in str(messages) else without, CHAT)
    assert list(map(str, ip.explain(game).citation.sources)) == ["map"]


@pytest.mark.parametrize(("n_parts", "n_sources"), [(10, 5), (12, 6)])
@pytest.mark.parametrize("seed", range(3))
def test_among_many_redundant_passages_none_is_cited_that_the_model_ignores(n_parts, n_sources, seed):
    passages = [ip.Part(f"p{number}", "Ada." if number < n_sources else "Rain.") for number in range(n_parts)]
    game = ip.answer(lambda messages: "Ada." if "Ada" in str(messages) else "Nobody.", [*passages, "Who?"])
    citation = ip.explain(game, seed=seed).citation
    assert citation.verdict != "not from the context"
    assert all(max(source.indices) < n_sources for source in citation.sources)


def test_a_number_is_the_score():
    async def judge(reply):
        return np.bool_("Lyon" in reply)

    for game in (
        ip.answer(model, CHAT, score=judge),
        ip.answer(lambda messages: float("Lyon" in model(messages)), CHAT, text="Lyon."),
    ):
        assert ip.explain(game).totals.tolist() == pytest.approx([0, 0, 1, 0])
        with pytest.raises(ValueError, match="no sentences or spans"):
            game.span("Lyon")
        with pytest.raises(ValueError, match="no contrast"):
            game.span("Lyon", against="Tallinn")


@pytest.mark.parametrize(
    ("function", "options", "problem"),
    [
        (lambda messages: 1.0, {}, "text="),
        (lambda messages: None, {"text": "Yes."}, "pass score="),
        (lambda messages: "Yes." if "Ada" in str(messages) else None, {}, "text every time"),
        (model, {"score": lambda reply: np.nan}, "finite number"),
        (model, {"score": "length"}, "must be a function"),
        (model, {"tools": [{}]}, "tools="),
        (model, {"output": "probability"}, "output="),
        (model, {"target": ("Lyon", "?")}, "has none"),
    ],
)
def test_bad_input_is_refused(function, options, problem):
    with pytest.raises((TypeError, ValueError), match=problem):
        ip.explain(ip.answer(function, CHAT, **options))


def test_noise_is_measured_and_widens_the_intervals():
    rng = np.random.default_rng(0)
    game = ip.answer(lambda messages: ("Lyon" in str(messages)) + rng.normal(0, 0.1), CHAT, text="Lyon.")
    assert 0.04 < ip.explain(game).score_noise < 0.2
    assert not ip.explain(ip.answer(model, CHAT)).score_noise


def test_async_calls_are_bounded_and_work_inside_a_running_loop():
    n_open = most_open = 0

    async def counted(messages):
        nonlocal n_open, most_open
        n_open += 1
        most_open = max(most_open, n_open)
        await asyncio.sleep(0.001)
        n_open -= 1
        return model(messages)

    async def notebook():
        return ip.explain(ip.answer(lambda messages: counted(messages), CHAT, batch_size=5))

    assert asyncio.run(notebook()) == ip.explain(ip.answer(model, CHAT))
    assert most_open == 5


def test_a_failed_batch_keeps_its_replies():
    calls = []

    async def failing(messages):
        calls.append(str(messages))
        if len(calls) == 9:
            raise ConnectionError("mine")
        return await async_model(messages)

    game = ip.answer(failing, CHAT)
    with pytest.raises(ConnectionError, match="mine"):
        ip.explain(game, ip.Harsanyi())
    ip.explain(game, ip.Shapley())
    assert len(calls) - game.n_model_rows == 2  # The whole prompt, and the call that failed.


def test_games_texts_and_data_sets_take_async_functions():
    async def score(masks):
        return masks[:, :2].all(1)

    async def nested(masks):
        return ip.Game(score, 3)(masks)

    async def classify(texts):
        return [float("bad" in text) for text in texts]

    assert ip.explain(ip.Game(nested, 3)).terms.players[0] == ("x0", "x1")
    assert ip.explain(ip.text(classify, "a bad film", returns="values")).terms.players[0] == ("bad",)
    run = ip.explain_many(ip.text_many(classify, ["a bad film", "bad luck"], returns="values"))
    assert [result.terms.players[0] for result in run] == [("bad",)] * 2
    [result] = ip.explain_many([ip.answer(async_model, CHAT)])
    assert result.totals.tolist() == pytest.approx(ip.explain(ip.answer(model, CHAT)).totals.tolist())


def test_a_cache_sees_that_an_async_function_calls_a_service(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = listener.getsockname()

        async def remote(messages):
            socket.create_connection(address).close()
            return model(messages)

        with pytest.raises(ValueError, match="calls a service"):
            ip.answer(remote, CHAT).cached(tmp_path / "cache.db")


def test_the_noise_of_a_function_of_texts_is_measured():
    rng = np.random.default_rng(0)

    def classify(texts):
        return ["bad" in text for text in texts] + rng.normal(0, 0.1, len(texts))

    result = ip.explain(ip.text(classify, "it is a bad film", returns="values"))
    assert 0.05 < result.score_noise < 0.2
    assert result.terms.players[0] == ("bad",)


def two_replies(with_source, without, **options):
    chat = [ip.Part("doc", "KEY fact."), ip.Part("junk", "It rains."), "Why?"]
    return ip.answer(lambda messages: with_source if "KEY" in messages[0]["content"] else without, chat, **options)


@pytest.mark.parametrize(
    ("with_source", "without", "span"),
    [
        ("The dose is 1.5 mg.", "The dose is 15 mg.", "1.5"),
        ("It is -5 degrees.", "It is 5 degrees.", "-5"),
        ("It costs $5.", "It costs €5.", "$5"),
        ("It is safe for most adults who take it daily.", "It is not safe for most adults who take it daily.", "safe"),
    ],
)
def test_one_changed_fact_is_cited(with_source, without, span):
    game = two_replies(with_source, without)
    for each in game, game.span(span):
        assert [source.parts for source in ip.explain(each).citation.sources] == [("doc",)]


def test_a_small_score_of_the_users_own_is_cited():
    game = two_replies("yes", "no", score=lambda reply: 0.09 if reply == "yes" else 0.01)
    assert ip.explain(game).citation.verdict == "cited"


def test_an_answer_that_the_model_never_gives_is_not_called_its_memory():
    result = ip.explain(two_replies("Ada built it.", "No idea.", text="She constructed the bridge."))
    assert result.citation.verdict == "unclear"
    assert "does not have these words" in str(result)


def test_a_part_cannot_be_formatted_into_a_string():
    with pytest.raises(TypeError, match="Put it in a list"):
        f"{ip.Part('wiki', 'text')} Why?"
