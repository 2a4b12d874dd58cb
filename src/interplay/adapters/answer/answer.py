"""`answer`: from a model and a chat to the game of its answer."""

from collections.abc import Collection, Mapping, Sequence

from interplay._utils.types import Model, Preprocessor, ScoreFunction
from interplay._utils.validation import check_choice, check_int
from interplay.adapters.answer.chat import PARAGRAPH_BREAK
from interplay.adapters.answer.chat_model import AnswerOptions
from interplay.adapters.answer.game import AnswerGame, answer_game
from interplay.adapters.answer.loading import make_chat_model
from interplay.adapters.answer.parsing import parse_chat
from interplay.adapters.answer.parts import ChatInput
from interplay.adapters.answer.spans import SCALES, Range
from interplay.core.precision import check_precision
from interplay.core.subsets import end_masks


def answer(
    model: Model,
    chat: ChatInput,
    *,
    text: str | None = None,
    target: str | Range | tuple[str | Range, str] | None = None,
    split: bool | Collection[str] = False,
    output: str | None = None,
    score: ScoreFunction | None = None,
    max_tokens: int = 256,
    tools: Sequence[object] | None = None,
    template_options: Mapping[str, object] | None = None,
    separator: str = PARAGRAPH_BREAK,
    tokenizer: Preprocessor = None,
    noise: float | None = None,
    device: str = "auto",
    precision: str = "auto",
    batch_size: int | None = None,
) -> AnswerGame:
    """Make the game of a prompt's named parts, for how likely a language model is to give its answer.

    Args:
        model: A Hugging Face language model, causal or encoder-decoder: its name, folder or pipeline, or the model
            with `tokenizer`. Or an `Endpoint`. Or a function from a list of messages to a reply, which may be async.
        chat: Messages with a `Part` anywhere in or among them, or just the parts and strings of one message. Without
            any `Part`, each message but the user's last is one. A last message from the assistant is the answer.
        text: An answer that exists. By default the model writes its likeliest.
        target: Some words of the answer or their (start, end), or a pair of those and an alternative to contrast
            them with. By default the whole answer.
        split: The names of the parts to open into their sentences, or True for all.
        output: "log-probability" (the default), "log-odds" or "probability".
        score: For a model that only generates, turns a reply into the number to explain. By default that number is
            the share of the answer's words that the reply keeps.
        max_tokens: The longest answer that the model may write.
        tools: The tools that the model was offered.
        template_options: Passed to the chat template, such as {"enable_thinking": False}.
        separator: Goes between a part and its neighbour in a message, unless either brings white space of its own.
        tokenizer: The model's tokenizer, or its name.
        noise: The standard deviation added to the prompt's embeddings to measure churn; by default 0.01.
        device: Where the model runs, as for `text`.
        precision: "float32" or "bfloat16", as for `text`.
        batch_size: The most prompts in one pass, or the most calls of an async function at once; by default 8.

    Returns:
        A game with one player for each part. `explain` explains the whole answer, and `explain_each` its sentences.

    Example:
        >>> import interplay as ip
        >>> def model(messages):
        ...     return "Ada built it." if "Ada" in messages[-1]["content"] else "Nobody knows."
        >>> wiki = ip.Part("wiki", "Ada built the bridge.")
        >>> news = ip.Part("news", "The bridge is Ada's work.")
        >>> weather = ip.Part("weather", "It rains.")
        >>> game = ip.answer(model, [wiki, news, weather, "Who built the bridge?"])
        >>> str(ip.explain(game).citation.sources[0])
        'either of wiki, news'
    """
    check_choice("output", output or SCALES[0], SCALES)
    check_precision(precision)
    parsed = parse_chat(chat, split, separator)
    if text is not None and parsed.answer is not None:
        raise ValueError("The chat ends with the assistant's answer, so text= would be a second one. Leave one out.")
    text = parsed.answer if text is None else text
    if text is not None and (not isinstance(text, str) or not text.strip()):
        raise ValueError(f"The answer must be a text that is not empty, not {text!r}.")
    options = AnswerOptions(
        max_tokens=check_int("max_tokens", max_tokens, minimum=1),
        template_options={**(template_options or {}), **({"tools": list(tools)} if tools else {})},
        score=score,
        noise=noise,
        batch_size=None if batch_size is None else check_int("batch_size", batch_size, minimum=1),
    )

    chat_model = make_chat_model(model, tokenizer, options, device, precision)
    if text is None:
        text = chat_model.write(parsed.chat.messages(end_masks(len(parsed.chat.players))[0]))
        if not text.strip():
            raise ValueError("The model's answer is empty, so there is nothing to explain. Pass an answer as text=.")
    return answer_game(chat_model, parsed.chat, text, target, output, precision)
