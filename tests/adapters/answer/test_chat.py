import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from interplay import Part
from interplay.adapters.answer.parsing import MAX_PARTS, parse_chat
from interplay.adapters.answer.spans import find_span, sentences_of
from interplay.core.subsets import all_masks


def said(role, content, **fields):
    return {"role": role, "content": content, **fields}


def parsed(chat, split=False, separator="\n\n"):
    return parse_chat(chat, split, separator).chat


def left(chat, *mask, **options):
    return [(each["role"], each["content"]) for each in parsed(chat, **options).messages(np.array(mask, bool))]


CALL = {"id": "1", "type": "function", "function": {"name": "weather", "arguments": {"city": "Lyon"}}}


@pytest.mark.parametrize(
    ("content", "mask", "expected"),
    [
        ([Part("a", "One."), Part("b", "Two."), "Why?"], (1, 1), "One.\n\nTwo.\n\nWhy?"),
        ([Part("a", "One."), Part("b", "Two."), "Why?"], (0, 1), "Two.\n\nWhy?"),
        ([Part("a", "One."), Part("b", "Two."), "Why?"], (0, 0), "Why?"),
        (["Say ", Part("a", "it"), " twice."], (1,), "Say it twice."),
        (["Say ", Part("a", "it"), " twice."], (0,), "Say twice."),
        (["Notes:\n", Part("a", "- x\n"), Part("b", "- y\n"), "\nWhy?\n"], (1, 1), "Notes:\n- x\n- y\n\nWhy?\n"),
        (["Notes:\n", Part("a", "- x\n"), Part("b", "- y\n"), "\nWhy?\n"], (1, 0), "Notes:\n- x\n\nWhy?\n"),
        (["Wh", {"type": "text", "text": "y?"}, Part("a", "Hm.")], (1,), "Why?\n\nHm."),
    ],
)
def test_a_removed_part_takes_its_separator_along(content, mask, expected):
    assert left([said("user", content)], *mask) == [("user", expected)]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.booleans(), st.text("ab. \n", max_size=8)), max_size=5), st.booleans())
def test_with_no_separator_the_whole_prompt_is_as_typed(pieces, split):
    content = [Part(f"p{i}", text) if is_part and text.strip() else text for i, (is_part, text) in enumerate(pieces)]
    chat = parsed([said("user", [*content, Part("last", "End. Now.")])], split, "")
    [message] = chat.messages(np.ones(len(chat.players), bool))
    assert message["content"] == "".join(text for _, text in pieces) + "End. Now."


def test_turns_alternate_from_the_user_under_every_mask():
    chat = parsed(
        [
            said("system", Part("rules", "Be brief.")),
            Part("example", [said("user", "1 + 1?"), said("assistant", "2")]),
            said("user", Part("hello", "Hello.")),
            said("assistant", Part("hi", "Hi.")),
            said("user", Part("question", "Why?")),
        ]
    )
    for mask in all_masks(5):
        roles = [message["role"] for message in chat.messages(mask)]
        assert ("system" in roles) == mask[0]
        turns = roles[int(mask[0]) :]
        assert turns == ["user", "assistant"] * (len(turns) // 2) + ["user"]
    assert chat.messages(np.array([0, 0, 1, 0, 1], bool)) == [said("user", "Hello.\n\nWhy?")]


def test_a_tool_call_keeps_its_reply_unless_both_are_one_part():
    call, result = said("assistant", None, tool_calls=[CALL]), said("tool", "Rain.", tool_call_id="1")
    question = said("user", "Weather?")
    without_result = parsed([question, call, result]).messages(np.array([False]))
    assert without_result == [question, call, said("tool", "", tool_call_id="1")]
    assert left([question, Part("lookup", [call, result])], 0) == [("user", "Weather?")]
    assert "Lyon" in parsed([question, Part("lookup", [call, result])]).passages[0].text
    with pytest.raises(ValueError, match="removed together"):
        parsed([question, call, Part("result", result)])


def test_a_plain_chat_has_its_earlier_messages_as_parts_and_its_last_as_the_answer():
    chat, answer = parse_chat(
        [
            said(role, role.title())
            for role in ("system", "user", "assistant", "user", "assistant", "user", "assistant")
        ],
        False,
        "\n\n",
    )
    assert chat.players == ("system", "user 1", "assistant 1", "user 2", "assistant 2")
    assert (chat.question, answer) == ("User", "Assistant")


def test_a_split_part_has_its_sentences_as_players():
    chat = [Part("wiki", "Dr. Ames came. She left.\nIt rained."), Part("news", "One. Two."), "Why?"]
    assert parsed(chat, ["wiki"]).players == ("wiki[1]", "wiki[2]", "wiki[3]", "news")
    assert parsed(chat, "wiki").passages[1].part == "wiki"
    assert left(chat, 1, 0, 1, 0, split=["wiki"]) == [("user", "Dr. Ames came.\nIt rained.\n\nWhy?")]


@pytest.mark.parametrize(
    ("chat", "options", "message"),
    [
        ("Why?", {}, "one string"),
        ([], {}, "list of messages"),
        ([said("user", "Why?")], {}, "no parts"),
        ([Part("a", "x"), Part("a", "y")], {}, "several are called 'a'"),
        ([said("user", Part("a", "x")), "Why?"], {}, "text among messages"),
        ([{"content": "x"}], {}, "'role'"),
        ([said("user", [Part("a", "x"), {"type": "image"}])], {}, "only strings"),
        ([Part("outer", said("user", Part("inner", "x")))], {}, "inside"),
        ([said("user", "x"), said("assistant", Part("a", "y"))], {}, "cannot be a part"),
        ([Part("wiki", "x"), "Why?"], {"split": ["wikki"]}, "'wiki'"),
        ([Part(str(i), "x") for i in range(MAX_PARTS + 1)], {}, "limit is 512"),
    ],
)
def test_a_bad_chat_is_refused_with_its_cause(chat, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        parsed(chat, **options)


def test_sentences_keep_their_list_marks_and_repeats_get_numbers():
    assert list(sentences_of("Yes. Yes.\n1. Mix it.\n2. Bake it.")) == ["Yes.", "Yes. (2)", "1. Mix it.", "2. Bake it."]
    assert find_span("Yes. Yes.", "Yes. (2)") == (5, 9)


@pytest.mark.parametrize(
    ("span", "message"), [("Rome", "not in the answer"), ("in", "more than once"), ((3, 99), "lie")]
)
def test_a_span_must_be_one_place_in_the_answer(span, message):
    with pytest.raises(ValueError, match=message):
        find_span("Built in Lyon in 1911.", span)
