"""Choosing how to ask a server: for the scores of the answer's tokens where it can give them, else for replies."""

import warnings

from interplay._utils.types import Preprocessor
from interplay.adapters.answer.chat_model import AnswerOptions, ChatModel
from interplay.adapters.answer.echo import NotScoredError
from interplay.adapters.answer.served import ServedReplies
from interplay.adapters.answer.served_scores import ServedScores
from interplay.backends import huggingface
from interplay.backends.endpoint import Endpoint


def served_chat_model(endpoint: Endpoint, tokenizer: Preprocessor, options: AnswerOptions) -> ChatModel:
    """The endpoint on the route that the user insists on, or else on the best that it is seen to have."""
    options.refuse("a server, whose embeddings are out of reach", "noise")
    options.refuse("an Endpoint, which has concurrency=", "batch_size")
    tokenizer = endpoint.tokenizer if tokenizer is None else tokenizer
    if endpoint.route == "scores":
        options.refuse("route='scores'", "score")
        if tokenizer is None:
            raise ValueError("route='scores' needs tokenizer=, for the model's chat template and its tokens.")
    if endpoint.route == "replies" or tokenizer is None or options.score is not None:
        return ServedReplies(endpoint, options)

    scores = ServedScores(endpoint, huggingface.load_preprocessor(tokenizer, huggingface.CAUSAL_LM), options)
    problem = scores.problem()
    if problem is None:
        return scores
    if endpoint.route == "scores":
        raise NotScoredError(problem)
    warnings.warn(f"The server's replies are used, since it does not score a given answer: {problem}.", stacklevel=4)
    return ServedReplies(endpoint, options)
