import numpy as np
import pytest

import interplay as ip
from interplay.core.facts import AnswerFacts, Passage
from interplay.views.story.targets import answer_sentences

NAMES = "abcdef"


def citation(score, text="It is red.", scale="log-probability"):
    answer = AnswerFacts(text, 0, len(text), tuple(Passage(name, "user", name) for name in NAMES))
    game = ip.Game(lambda masks: score(*masks.T) + 0.0, list(NAMES), facts=ip.Facts(score=scale, answer=answer))
    return ip.explain(game).citation


@pytest.mark.parametrize(
    ("score", "sources", "against"),
    [
        (lambda a, b, c, d, e, f: 9 * (a | c) + 0.3 * b - 10, ["either of a, c"], []),
        (lambda a, b, c, d, e, f: 9 * (a | c | f) - 10, ["either of a, c, f"], []),
        (lambda a, b, c, d, e, f: 9 * (b & d) - 10, ["only together: b, d"], []),
        (lambda a, b, c, d, e, f: 9 * (a | b) + 5 * (c & d) - 20, ["either of a, b", "only together: c, d"], []),
        # A part that needs a third one stands in for no other, and one that has a substitute is not needed.
        (lambda a, b, c, d, e, f: 9 * (a | (b & c)) - 10, ["a", "only together: b, c"], []),
        (lambda a, b, c, d, e, f: 9 * (a & (b | c)) - 10, ["a", "either of b, c"], []),
        # Each of many substitutes does little on average, yet the first source is not enough without them.
        (lambda a, b, c, d, e, f: 9 * (a & (b | c | d)) - 10, ["a", "either of b, c, d"], []),
        (lambda a, b, c, d, e, f: 9 * (a & (b | c | d | e)) - 10, ["a", "either of b, c, d, e"], []),
        (lambda a, b, c, d, e, f: 9 * (a & b & (c | d)) - 10, ["only together: a, b", "either of c, d"], []),
        (lambda a, b, c, d, e, f: 9 * a + 5 * b - 20, ["a", "b"], []),
        (lambda a, b, c, d, e, f: 30 * a - 3 * e - 40, ["a"], ["e"]),
        # One passage is enough, and the other is not.
        (lambda a, b, c, d, e, f: np.maximum(10 * a, 3 * b) - 10, ["a"], []),
        # What moves the score only while the source is missing is no source.
        (lambda a, b, c, d, e, f: ~a * (4 * b - 30), ["a"], []),
        # A sum that saturates has no OR term, and either is enough all the same.
        (lambda a, b, c, d, e, f: -np.logaddexp(0, 9 - 12 * a - 12 * b - 0.2 * c + 0.3 * d), ["either of a, b"], []),
    ],
)
def test_planted_sources_come_back(score, sources, against):
    found = citation(score)
    assert (found.verdict, list(map(str, found.sources)), list(map(str, found.against))) == ("cited", sources, against)


def test_the_effect_of_a_source_is_that_of_all_its_parts():
    [source] = citation(lambda a, b, c, d, e, f: 9 * (a | c) - 10).sources
    assert source == ("either", ("a", "c"), (0, 2), pytest.approx(9))


def test_small_effects_cite_nothing_and_a_long_text_needs_larger_ones():
    def score(a, b, c, d, e, f):
        return 2 * a - 0.4 * b - 9

    assert citation(score).verdict == "cited"
    assert citation(score, "Plants turn light into sugar. " * 4).verdict == "not from the context"
    assert citation(lambda a, b, c, d, e, f: 0 * a - 1).verdict == "not from the context"


def test_a_part_that_only_hurts_is_no_source():
    found = citation(lambda a, b, c, d, e, f: -5 * c - 1)
    assert (found.verdict, found.sources, list(map(str, found.against))) == ("not from the context", (), ["c"])


def test_scores_that_no_row_explains_are_unclear_and_not_from_memory():
    table = np.random.default_rng(1).normal(-20, 4, 64)
    table[[0, -1]] = -20
    assert citation(lambda *kept: table[np.array(kept).T @ 2 ** np.arange(6)]).verdict == "unclear"


def test_a_score_of_the_users_own_is_judged_by_its_range():
    assert list(map(str, citation(lambda a, b, c, d, e, f: 40 * b + a, scale="rating").sources)) == ["b"]


def test_churn_counts_the_sources_that_change_and_a_focus_clears_no_part():
    answer = AnswerFacts("Red.", 0, 4, tuple(Passage(name, "user", name) for name in NAMES))

    def game(weights, perturb=None):
        facts = ip.Facts(score="log-probability", answer=answer)
        return ip.Game(lambda masks: masks @ weights - 30, list(NAMES), perturb, facts=facts)

    original = [9, 6, 0.2, 0, 0, 0]
    assert ip.explain(game(original, lambda seed: game([8, 5, -0.3, 0, 0, 0]))).churn == 0
    assert ip.explain(game(original, lambda seed: game([9, 1, 0.2, 0, 0, 0]))).churn == 0.5
    assert ip.explain(game(original), focus=["c", "d"]).citation.verdict == "unclear"


def test_other_games_have_no_citations():
    with pytest.raises(ValueError, match=r"ip\.answer"):
        _ = ip.explain(ip.Game.from_table([0, 1])).citation


@pytest.mark.parametrize(("lowest", "is_weak"), [(-25, True), (-5, False)])
def test_words_that_stay_unlikely_are_not_said_to_rest_on_their_sources(lowest, is_weak):
    answer = AnswerFacts("It is red.", 0, 10, tuple(Passage(name, "user", name) for name in NAMES))
    facts = ip.Facts(score="log-probability", answer=answer)
    result = ip.explain(ip.Game(lambda masks: lowest + 3.0 * (masks[:, 0] & masks[:, 2]), list(NAMES), facts=facts))
    assert list(map(str, result.citation.sources)) == ["only together: a, c"]
    assert ("weak support" in str(result)) == ("Weak support" in result.to_html()) == is_weak
    assert ("rest on" in result.summary) != is_weak
    count = "none has a clear source in the prompt; for 2 the support is weak" if is_weak else "each has a clear source"
    assert count in answer_sentences([result, result])[0]
