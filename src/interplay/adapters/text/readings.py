"""What is read from a language model's logits after a prompt."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from interplay.core.outputs import as_outputs
from interplay.core.subsets import Floats


class Reading(NamedTuple):
    """Numbers that are read from the logits after a prompt and after each token of a `stem` that follows it.

    Attributes:
        stem: The tokens that follow each prompt.
        read: From logits (prompts, stem + 1, vocabulary) to numbers (prompts, any).
    """

    stem: tuple[int, ...]
    read: Callable[[torch.Tensor], Floats]


@dataclass(frozen=True)
class Continuations:
    """Some continuations as readings. Those that differ only in their last token share a pass."""

    ids: Sequence[Sequence[int]]

    def readings(self) -> list[Reading]:
        """Their numbers are the log-odds of each token of each continuation, in order."""
        stems = [tuple(ids[:-1]) for ids in self.ids]
        if len(set(stems)) == 1:
            return [Reading(stems[0], self._log_odds)]
        return [reading for ids in self.ids for reading in Continuations([ids]).readings()]

    def log_probabilities(self, log_odds: Floats) -> list[Floats]:
        """For each continuation, those of its tokens in shape (prompts, tokens), from the numbers of the readings."""
        ends = np.cumsum([len(ids) for ids in self.ids])
        return np.split(-np.logaddexp(0, -log_odds), ends[:-1], axis=1)

    def _log_odds(self, logits: torch.Tensor) -> Floats:
        """Unlike log-probabilities, these stay exact where a token is almost certain."""
        logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
        log_odds = []
        for ids in self.ids:
            wanted = torch.tensor(ids, device=logits.device).expand(len(logits), -1)[..., None]
            wanted_logits = logits.gather(2, wanted)
            against = logits.scatter_(2, wanted, -torch.inf).logsumexp(2)
            logits.scatter_(2, wanted, wanted_logits)
            log_odds.append(wanted_logits[..., 0] - against)
        return as_outputs(torch.cat(log_odds, 1), len(logits))
