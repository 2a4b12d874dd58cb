import json
from pathlib import Path

import pytest

import interplay as ip
from interplay.backends import bfloat16_conversion, huggingface
from interplay.cli.readers.chats import read_chat, read_chats
from interplay.cli.readers.passages import read_passages
from tests.fake_server import FakeServer, chat_response

FUNCTION = "tests.cli.test_answer:reply"
PARTS = {"doc2": "the acting is good. the plot is bad.", "doc10": "the film is not bad."}
QUESTION = "is the film good?"
ANSWER = "the film is good! the cafe is not."
CHAT = [{"role": "user", "content": [*({"part": name, "text": text} for name, text in PARTS.items()), QUESTION]}]


def reply(messages):
    return "Yes." if any("not bad" in (message["content"] or "") for message in messages) else "No."


@pytest.fixture(scope="module")
def network(tmp_path_factory, wordpiece):
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 2}
    folder = tmp_path_factory.mktemp("network")
    LlamaForCausalLM(LlamaConfig(vocab_size=len(wordpiece), initializer_range=0.5, **sizes)).save_pretrained(folder)
    wordpiece.save_pretrained(folder)
    return str(folder)


@pytest.fixture(autouse=True)
def files(cli):
    Path("chat.json").write_text(json.dumps(CHAT))
    Path("docs").mkdir()
    for name, text in PARTS.items():
        Path("docs", f"{name}.txt").write_text(text + "\n")


def test_a_chat_and_a_folder_give_what_python_gives(cli, network):
    game = ip.answer(network, [*map(ip.Part, PARTS, PARTS.values()), QUESTION], text=ANSWER)
    expected = ip.explain_each(game)
    assert len(expected) == 2
    printed = cli("answer", network, "chat.json", "--text", ANSWER, "--out", "a.json", "--html", "a.html")
    assert ip.load("a.json") == expected
    assert cli("show", "a.json") == printed
    assert cli("answer", network, "--question", QUESTION, "--passages", "docs", "--text", ANSWER) == printed


@pytest.mark.parametrize(
    ("arguments", "target"),
    [(["--whole"], ANSWER), (["--span", "good"], "good"), (["--span", "good", "--against", "bad"], "good vs bad")],
)
def test_one_target(cli, network, arguments, target):
    cli("answer", network, "chat.json", "--text", ANSWER, *arguments, "--split", "doc2", "--out", "a.json")
    result = ip.load("a.json")
    assert (result.facts.target, result.players) == (target, ("doc2[1]", "doc2[2]", "doc10"))


def test_many_chats_load_and_convert_the_model_once(cli, network, monkeypatch):
    calls = []

    def counted(function):
        return lambda *arguments: calls.append(function.__name__) or function(*arguments)

    monkeypatch.setattr(huggingface, "_load_weights", counted(huggingface._load_weights))
    monkeypatch.setattr(bfloat16_conversion, "converted", counted(bfloat16_conversion.converted))
    Path("chats.jsonl").write_text(3 * (json.dumps([*CHAT, {"role": "assistant", "content": ANSWER}]) + "\n"))
    cli("answer", network, "chats.jsonl", "--rows", "all", "--out", "run", "--precision", "bfloat16")
    assert calls == ["_load_weights", "converted"]
    assert [result.facts.precision for result in ip.Run("run")] == ["bfloat16"] * 3


def test_a_log_without_parts(cli):
    call = {"id": "1", "type": "function", "function": {"name": "search", "arguments": "{}"}}
    messages = [
        {"role": "system", "content": [{"type": "text", "text": "Be brief."}]},
        {"role": "user", "content": QUESTION},
        {"role": "assistant", "content": None, "tool_calls": [call], "refusal": None},
        {"role": "tool", "tool_call_id": "1", "content": "not bad"},
        {"role": "assistant", "content": "Yes.", "tool_calls": None},
    ]
    Path("log.json").write_text(json.dumps({"model": "any", "messages": messages}), encoding="utf-8-sig")
    cli("answer", FUNCTION, "log.json", "--out", "a.json")
    assert ip.load("a.json")["Yes."].totals.to_dict() == pytest.approx({"system": 0, "tool": 1})


def test_parts_of_messages_and_tools():
    example = [{"role": "user", "content": "Well?"}, {"role": "assistant", "content": "No."}]
    Path("c.json").write_text(json.dumps({"messages": [{"part": "example", "messages": example}], "tools": [{"a": 1}]}))
    assert read_chat(Path("c.json"), "utf-8") == {"messages": [ip.Part("example", example)], "tools": [{"a": 1}]}


def test_a_file_of_chats(cli):
    lines = [json.dumps(CHAT), "", json.dumps({"messages": CHAT}), json.dumps([{"role": "user", "content": "Hi"}])]
    Path("chats.jsonl").write_text("\r\n".join(lines))
    with pytest.raises(SystemExit, match=r"1 of 3 inputs failed, first input 2: .*no parts"):
        cli("answer", FUNCTION, "chats.jsonl", "--rows", "all", "--out", "run", "--html", "r.html", "--plot", "r.png")
    assert ip.Run("run").summary()[["present", "source"]].to_numpy().tolist() == [[2, 2], [2, 0]]
    assert "2 cited (100 %)" in cli("show", "run")
    assert "doc10" in Path("r.html").read_text()


def test_what_a_folder_leaves_out(capsys):
    Path("docs/.DS_Store").write_bytes(b"\0\xff")
    Path("docs/blank.txt").write_text(" \n")
    Path("docs/inner").mkdir()
    Path("docs/Doc3.md").write_bytes("\ufeffone\r\ncafe\u0301\r\n".encode())
    parts = read_passages(Path("docs"), "utf-8-sig")
    assert [part.name for part in parts] == ["doc2", "Doc3", "doc10"]
    assert parts[1].content == "one\ncafé"
    assert capsys.readouterr().err.splitlines() == [
        "Note: 'blank.txt' is empty, so it is no passage.",
        "Note: 'inner' is a folder, so it is no passage.",
    ]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("scan.png", b"\x89PNG", "scan.png is not text.*move it"),
        ("wide.txt", "text".encode("utf-16-le"), "wide.txt is not text.*--encoding"),
        ("doc2.md", b"again", "would both be the part 'doc2'"),
    ],
)
def test_what_a_folder_may_not_hold(cli, name, content, message):
    Path("docs", name).write_bytes(content)
    with pytest.raises(SystemExit, match=message):
        cli("answer", FUNCTION, "--question", QUESTION, "--passages", "docs")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('[\n{"role": }]', "not JSON at line 2, column 10"),
        ("[1]\n[2]", "add --rows all"),
        ('{"prompt": "hi"}', "is no chat"),
        ('[{"role": "user", "content": [{"part": "a", "content": "b"}]}]', "'a' has another form"),
        ('[{"role": "user", "content": [{"part": "a", "text": ""}]}]', "bad.json: The part 'a' has no text"),
    ],
)
def test_a_bad_chat_is_refused_before_the_model_loads(cli, content, message):
    Path("bad.json").write_text(content)
    with pytest.raises(SystemExit, match=message):
        cli("answer", "no/such-model", "bad.json")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "both --question and --passages"),
        (["chat.json", "--system", "Be brief."], "holds the whole prompt"),
        (["chat.json", "--against", "bad"], "with --span"),
        (["chat.json", "--whole", "--span", "a"], "Leave one out"),
        (["chat.json", "--rows", "all", "--out", "run", "--text", "a"], "do not go with --rows"),
        (["chat.json", "--max-calls", 3], "go with --base-url"),
        (["chat.json", "--out", "chat.json"], "is an input"),
        (["--question", "a", "--passages", "docs", "--out", "docs/a.json"], "read as a passage next time"),
    ],
)
def test_options_that_cannot_work(cli, arguments, message):
    with pytest.raises(SystemExit, match=message):
        cli("answer", FUNCTION, *arguments)


KEY = "sk-0123456789secret"


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-another-address")
    monkeypatch.setenv("MY_KEY", KEY)
    with FakeServer(lambda request, number: chat_response(reply(request.body["messages"]))) as server:
        yield server


def keys_sent(server):
    return {request.headers.get("authorization") for request in server.received}


def test_a_server_gets_no_key_unless_its_variable_is_named(cli, server):
    cli("answer", "name:7b", "chat.json", "--base-url", server.url, "--concurrency", 1, "--out", "a.json")
    assert ip.load("a.json")["Yes."].citation.sources[0].parts == ("doc10",)
    assert (keys_sent(server), server.most_open, server.received[0].body["model"]) == ({None}, 1, "name:7b")
    with pytest.raises(SystemExit, match="empty or unset") as error:
        cli("answer", "name", "chat.json", "--base-url", server.url, "--api-key-env", KEY)
    assert KEY not in str(error.value)


def test_a_cache_spares_a_server_every_request(cli, server):
    command = "answer", "name", "chat.json", "--base-url", server.url
    assert "tokens" in cli(*command, "--estimate")
    assert len(server.received) == 1
    printed = cli(*command, "--cache", "c.db")
    n_requests = len(server.received)
    assert cli(*command, "--cache", "c.db") == printed
    assert len(server.received) == n_requests


def test_a_run_on_a_server_goes_on_after_its_cap_and_holds_no_key(cli, server, monkeypatch):
    chats = [[{"role": "user", "content": [*CHAT[0]["content"], f"Try {number}."]}] for number in range(3)]
    Path("chats.jsonl").write_text("\n".join(map(json.dumps, chats)))
    options = "chats.jsonl", "--rows", "all", "--out", "run", "--base-url", server.url, "--api-key-env", "MY_KEY"
    with pytest.raises(SystemExit, match="of 3 inputs failed"):
        cli("answer", "name", *options, "--max-calls", 10)
    assert len(server.received) <= 10
    assert len(list(ip.Run("run"))) >= 1
    assert keys_sent(server) == {f"Bearer {KEY}"}
    assert KEY not in Path("run/run.json").read_text()
    assert KEY not in "".join([*(result.to_json() for result in ip.Run("run")), *ip.Run("run").errors])
    monkeypatch.setenv("MY_KEY", "sk-a-newer-key")
    assert "3 cited" in cli("answer", "name", *options)
    with pytest.raises(ValueError, match="differs in its model"):
        ip.explain_many(
            ip.answer_many(ip.Endpoint(server.url, "other"), read_chats(Path(options[0]), "utf-8")), out="run"
        )


def test_a_cache_spares_a_second_run_every_request(cli, server):
    chats = [[{"role": "user", "content": [*CHAT[0]["content"], f"Try {number}."]}] for number in range(2)]
    Path("chats.jsonl").write_text("\n".join(map(json.dumps, chats)))
    for cache in ("--cache", "plain.db"), ("--cache", "named.db", "--key", "v1"):
        command = "answer", "name", "chats.jsonl", "--rows", "all", "--base-url", server.url, *cache
        printed = cli(*command, "--out", f"{cache[1]}-first")
        n_requests = len(server.received)
        assert cli(*command, "--out", f"{cache[1]}-second") == printed
        # With a key the cache is the game's, which exists only once the model has written its answer.
        assert len(server.received) - n_requests <= (len(chats) if "--key" in cache else 0)


def test_rows_of_a_local_model_share_a_cache_with_single_chats(cli, network):
    chat = json.dumps([*CHAT, {"role": "assistant", "content": ANSWER}])
    Path("chats.jsonl").write_text(chat)
    cli("answer", network, "chats.jsonl", "--rows", "all", "--out", "run", "--cache", "c.db")
    game = ip.answer(network, [*map(ip.Part, PARTS, PARTS.values()), QUESTION], text=ANSWER).cached("c.db")
    n_probes = game.n_model_rows
    assert ip.explain(game).totals.tolist() == pytest.approx(ip.Run("run")[0].totals.tolist())
    assert game.n_model_rows == n_probes
