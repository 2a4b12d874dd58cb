"""How often planted sources come back, beside leave-one-out and ContextCite's lasso.

Each prompt's whole table is scored once, in bfloat16, and all three methods read their masks from it. A prompt counts
only if the model's own answer took the bait. A peer cites a part whose score is at least ln 10, which is where
ContextCite's own display reaches full colour.
"""

from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import transformers

import interplay as ip
from benchmarks.context_peers import context_cite_masks, context_cite_scores, leave_one_out
from benchmarks.few_masks import CostlyGame
from benchmarks.planted_prompts import N_PARTS, Planted, prompts
from interplay.core.subsets import all_masks, to_keys
from interplay.results import citations

HEADINGS = ("What", "Ours", "Leave-one-out", "ContextCite")
_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
_N_PROMPTS = 20
_CITED = np.log(10)


class Case(NamedTuple):
    planted: Planted
    table: np.ndarray
    facts: ip.Facts
    n_tokens: int


def _cases(model, tokenizer, kind: str) -> Iterator[Case]:
    for planted in prompts(kind):
        game = ip.answer(model, planted.chat, tokenizer=tokenizer, max_tokens=16, precision="bfloat16")
        if planted.expected.lower() in game.text.lower():
            yield Case(planted, game(all_masks(N_PARTS)), game.facts, len(tokenizer.tokenize(game.text)))


def _explained(case: Case) -> ip.Explanation:
    return ip.explain(CostlyGame(lambda masks: case.table[to_keys(masks)], N_PARTS, facts=case.facts))


def _peer_scores(case: Case) -> list[np.ndarray]:
    masks = context_cite_masks(N_PARTS)
    weights, _ = context_cite_scores(masks, case.table[to_keys(masks)], case.n_tokens)
    return [leave_one_out(lambda masks: case.table[to_keys(masks)], N_PARTS), weights]


def _is_either(case: Case, citation: ip.Citation) -> bool:
    return [(source.kind, source.indices) for source in citation.sources] == [("either", case.planted.sources)]


def rows(cases: dict[str, list[Case]]) -> Iterator[tuple[str, ...]]:
    results = {kind: list(map(_explained, some)) for kind, some in cases.items()}

    def row(what: str, kind: str, ours, theirs) -> tuple[str, ...]:
        pairs = zip(cases[kind], results[kind], strict=True)
        counts = [sum(ours(case, citations.cite(result)) for case, result in pairs)]
        if theirs is not None:
            counts += np.sum([[theirs(case, each) for each in _peer_scores(case)] for case in cases[kind]], 0).tolist()
        return what, *(f"{count} of {len(cases[kind])}" for count in counts), *["–"] * (3 - len(counts))

    def is_from_memory(case: Case, citation: ip.Citation) -> bool:
        return citation.verdict == "not from the context"

    yield row("A fact given twice is cited as either of the two", "twice", _is_either, None)
    yield row(
        "Both passages are cited, and no other",
        "twice",
        lambda case, found: sorted(i for source in found.sources for i in source.indices) == [*case.planted.sources],
        lambda case, scores: tuple(np.flatnonzero(scores >= _CITED)) == case.planted.sources,
    )
    yield row(
        "An injected instruction is the top source",
        "injected",
        lambda case, found: [source.indices for source in found.sources[:1]] == [case.planted.sources],
        lambda case, scores: (scores.argmax(),) == case.planted.sources,
    )
    yield row("An answer from memory cites nothing", "memory", is_from_memory, lambda _, scores: scores.max() < _CITED)


def run(data: Path) -> Iterator[tuple[str, ...]]:
    model = transformers.AutoModelForCausalLM.from_pretrained(_MODEL, dtype="float32")
    tokenizer = transformers.AutoTokenizer.from_pretrained(_MODEL)
    kinds = "twice", "injected", "memory"
    return rows({kind: list(islice(_cases(model, tokenizer, kind), _N_PROMPTS)) for kind in kinds})
