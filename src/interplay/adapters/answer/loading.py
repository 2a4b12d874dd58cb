"""Telling the kinds of model that `answer` takes apart."""

from interplay._utils.types import Model, Preprocessor
from interplay.adapters.answer.chat_model import AnswerOptions, ChatModel
from interplay.adapters.answer.function import FunctionChatModel
from interplay.adapters.answer.served_route import served_chat_model
from interplay.backends import huggingface
from interplay.backends.endpoint import Endpoint
from interplay.backends.torch import is_module


def load_answer_model(model: Model, tokenizer: Preprocessor, device: str, precision: str) -> tuple[Model, Preprocessor]:
    """Load what is given by name. Anything else is kept."""
    if not huggingface.is_name(model):
        return model, tokenizer
    return huggingface.load_language_model(model, tokenizer, device, precision)


def make_chat_model(
    model: Model, tokenizer: Preprocessor, options: AnswerOptions, device: str, precision: str
) -> ChatModel:
    """The model as something that answers chats."""
    if isinstance(model, Endpoint):
        if device != "auto" or precision != "auto":
            raise ValueError("device= and precision= do not apply to a server. Leave them out.")
        return served_chat_model(model, tokenizer, options)
    pipeline = model if huggingface.is_pipeline(model) else None
    if callable(model) and pipeline is None and not is_module(model):
        if tokenizer is not None or device != "auto":
            raise ValueError("tokenizer= and device= do not apply to a function. Leave them out.")
        return FunctionChatModel(model, options)
    model, tokenizer = huggingface.load_language_model(model, tokenizer, device, precision)
    if not huggingface.is_transformer(model) or not huggingface.unwrap(model).can_generate():
        raise TypeError(
            "answer takes a Hugging Face language model, an ip.Endpoint, or a function from messages to a reply, "
            f"not a {type(model).__name__}."
        )
    huggingface.require_tokenizer(tokenizer)
    if huggingface.unwrap(model).config.is_encoder_decoder:
        from interplay.adapters.answer.seq2seq import Seq2SeqChatModel

        return Seq2SeqChatModel(model, tokenizer, options)

    from interplay.adapters.answer.causal import CausalChatModel

    return CausalChatModel(model, tokenizer, pipeline, options)
