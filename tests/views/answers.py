"""Planted answers, whose citations are known."""

import interplay as ip
from interplay.core.facts import AnswerFacts, Passage

SENTENCES = ["Ada Kessler built it.", "She was born in Lyon.", "I hope this helps!"]
PARTS = {
    "rules": "Answer briefly.",
    "wiki": "The Varn bridge was built by Ada Kessler. " + "It crosses the river at the edge of the town. " * 30,
    "news": "Ada Kessler, who built the bridge, died today.",
    "rumour": "Some say that Bob built it.",
    "birth": "Kessler was born where the mill is.",
    "mill": "The mill is in Lyon.",
}
QUESTION = "Who built the Varn bridge?"
_SCORES = [
    lambda masks: 9.0 * masks[:, [1, 2]].any(1) - 4 * masks[:, 3] - 10,
    lambda masks: 7.0 * masks[:, [4, 5]].all(1) - 8,
    lambda masks: 0.1 * masks[:, 0] - 1,
]


def planted_game(number, sentences=SENTENCES, parts=PARTS, question=QUESTION, words=None, alternative=None):
    """The first sentence has either of two sources and a part against it, the second needs two, the third none."""
    text = " ".join(sentences)
    words = words or sentences[number]
    start = text.index(words)
    passages = tuple(Passage(name, "system" if name == "rules" else "user", part) for name, part in parts.items())
    answer = AnswerFacts(text, start, start + len(words), passages, question, alternative)
    target = f"{words} vs {alternative}" if alternative else words
    facts = ip.Facts(score="log-odds" if alternative else "log-probability", target=target, answer=answer)
    return ip.Game(_SCORES[number], list(parts), facts=facts)


def planted_answer(method=None, sentences=SENTENCES, **options):
    """The sentences are given last to first, so that the views have to order them."""
    games = {sentences[number]: planted_game(number, sentences, **options) for number in (2, 1, 0)}
    return ip.Explanations.from_results({sentence: ip.explain(game, method) for sentence, game in games.items()})
