"""Splitting a text into players, and rewriting it without some of them."""

# ruff: noqa: RUF001

import subprocess
import sys

import numpy as np
import pytest
import regex

import interplay as ip
from interplay.adapters.text import words
from interplay.adapters.text.rewriting import rewrites_as_in_format_1
from interplay.core.facts import Span


def split(text, unit="words"):
    return words.span_texts([text], words.find([text], unit))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Don't, it's well-known!", "Don't it's well-known"),
        ("the 90's: $1,000.50 at 12:30 (5 m²)", "the 90's 1,000.50 at 12:30 5 m²"),
        ("bad.Really cast:good snake_case", "bad Really cast good snake_case"),
        ("อาหารร้านนี้ไม่อร่อยเลย", "อาหาร ร้าน นี้ ไม่ อร่อย เลย"),
        ("ພາສາລາວງ່າຍ", "ພາສາ ລາວ ງ່າຍ"),
        ("ខ្ញុំស្រលាញ់អ្នក", "ខ្ញុំ ស្រលាញ់ អ្នក"),
        ("喜欢电影。iPhone手机", "喜欢 电影 iPhone 手机"),
        ("この映画はコーヒー", "この 映画 は コーヒー"),
        ("फ़िल्म अच्छी है।", "फ़िल्म अच्छी है"),
        ("می\u200cخواهم بروم", "می\u200cخواهم بروم"),
        ("ශ්\u200dරී ලංකා", "ශ්\u200dරී ලංකා"),
        ("😀good👩\u200d👩\u200d👧👍🏽🇫🇷🇩🇪 #️⃣ cafe\u0301", "😀 good 👩\u200d👩\u200d👧 👍🏽 🇫🇷 🇩🇪 #️⃣ cafe\u0301"),
        ("a\ud800 b", "a b"),
        ("", ""),
    ],
)
def test_words(text, expected):
    assert split(text) == expected.split()


@pytest.mark.parametrize(
    "sentences",
    [
        ["It was built by Dr. Li and Prof. J. K. Rao.", "See Fig. 3, e.g. the top."],
        ["it is bad.", "i hated it 😀!", "really"],
        ["Use pandas.DataFrame for 3.5 rows.", "So did I.", "Why?"],
        ['"It is good.', 'It is long."'],
        ["फ़िल्म अच्छी है।", "कहानी कमज़ोर है।"],
        ["هل الفيلم جيد؟", "لا أظن ذلك."],
        ["یہ اچھا ہے۔", "وہ برا ہے۔"],
        ["ሰላም ነው።", "ደህና ነኝ።"],
        ["很好。", "不好！", "是吗"],
    ],
)
@pytest.mark.parametrize("separator", [" ", "  ", "\n", " \r\n\r\n  "])
def test_sentences(sentences, separator):
    assert split(separator.join(sentences), "sentences") == sentences


def marked(text):
    """The text without its braces, and the spans that they enclosed."""
    found = enumerate(regex.finditer(r"\{.*?\}", text))
    spans = [Span(0, match.start() - 2 * n, match.end() - 2 * n - 2) for n, match in found]
    return regex.sub("[{}]", "", text), spans


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("not {bad}.", "not."),
        ("{not} {so} bad", "bad"),
        ("not {so} {bad}", "not"),
        ("{not} {bad}", ""),
        ("a {b} {c}, d", "a, d"),
        ('a ({very} good {film}) "{so} it {is}" b', 'a (good) "it" b'),
        ("er sagte „{sehr} gut {so}“ da", "er sagte „gut“ da"),
        ("très {bon}\u00a0!", "très\u00a0!"),
        ("it is {bad} .", "it is ."),
        ("a {b}\n    {c} d\r\n\t{e}\nf", "a\n    d\r\n\nf"),
        ("a\t{b} c {d}\te", "a\tc\te"),
        ("the {answer} is ", "the is "),
        ("good{😀}film", "good film"),
        ("so {good}😀", "so 😀"),
        ("iPhone{和}iPad", "iPhone iPad"),
        ("我{喜欢}电影", "我电影"),
        ("ไม่{อร่อย}เลย", "ไม่เลย"),
        ("कहानी {है}।", "कहानी।"),
        ("the {un}happy un{believ}able", "the happy unable"),
        ("a{ b }c", "a c"),
        ("pay ${5} for {cats}/dogs", "pay $ for /dogs"),
    ],
)
def test_deletion(text, expected):
    text, spans = marked(text)
    assert words.rewrite([text], spans, [""] * len(spans)) == (expected,)


@pytest.mark.parametrize(
    ("text", "replacements", "expected"),
    [
        ("{not} {bad}.", ["[MASK]", "[MASK]"], "[MASK] [MASK]."),
        ("{a} {b} {c}", ["x", "", "y"], "x y"),
        ("good{😀}{😀}film", ["x", "y"], "good x y film"),
        ("{喜欢}{电影}", ["讨厌", None], "讨厌电影"),
        ("{un}happy", ["over"], "overhappy"),
    ],
)
def test_replacement(text, replacements, expected):
    text, spans = marked(text)
    assert words.rewrite([text], spans, replacements) == (expected,)


def test_any_rewrite_is_tidy_and_can_be_followed():
    texts = ('Well, it is (not so) "very bad"😀really.\n  Is it? Yes', "a b 😀😀 c; d")
    spans = words.find(texts)
    rng = np.random.default_rng(0)
    for _ in range(300):
        replacements = rng.choice(np.array([None, "", "", "new"]), len(spans)).tolist()
        rewritten = words.rewrite_with_positions(texts, spans, replacements)
        assert rewritten.texts == words.rewrite(texts, spans, replacements)

        pairs = zip(words.span_texts(texts, spans), replacements, strict=True)
        expected = [new or old for old, new in pairs if new != ""]
        assert [span for span in rewritten.spans if span] == words.find(rewritten.texts)
        assert words.span_texts(rewritten.texts, filter(None, rewritten.spans)) == expected
        for old, new, positions, origins in zip(
            texts, rewritten.texts, rewritten.positions, rewritten.origins, strict=True
        ):
            assert not regex.search(r"^ |\S  | $| \n|\S [,.;?)]|\( ", new)
            kept = np.flatnonzero(positions >= 0)
            assert [old[index] for index in kept] == [new[index] for index in positions[kept]]
            np.testing.assert_array_equal(origins[origins >= 0], kept)


@pytest.mark.parametrize(
    ("text", "is_same"),
    [("{It's} {not}, {bad}.", True), ("a\n{b}\nc", False), ("a {b}/c", False), ("un{happy} one", False)],
)
def test_old_caches_answer_only_for_texts_that_are_rewritten_as_before(text, is_same):
    text, spans = marked(text)
    assert rewrites_as_in_format_1([text], spans) == is_same


def test_a_span_addresses_either_text():
    pair = ("capital of France", "Paris is the French capital.")
    spans = words.choose_players(pair, [(1, 13, 27), (0, 7), Span(1, 0, 5)])
    assert words.span_texts(pair, spans) == ["capital", "Paris", "French capital"]
    assert list(ip.text(lambda texts: [0.0] * len(texts), pair, players=[(1, 0, 5)]).players) == ["Paris"]
    with pytest.raises(ValueError, match=r"\(1, start, end\)"):
        words.choose_players(pair, [(13, 27)])
    with pytest.raises(ValueError, match="text index"):
        words.choose_players(pair, [(2, 0, 1)])
    with pytest.raises(TypeError, match="A player is"):
        words.choose_players(pair, [1.5])


def test_the_libraries_load_on_first_use():
    code = "import sys, interplay.adapters.text.words; assert not {'icu4py', 'sentencex'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
