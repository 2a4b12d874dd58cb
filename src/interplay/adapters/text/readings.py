"""What is read from a language model's logits after a prompt."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from interplay.backends.torch import to_device
from interplay.core.outputs import as_real_array
from interplay.core.subsets import Floats, Integers


class Reading(NamedTuple):
    """Numbers that are read from the logits after a prompt, which is step 0, and after each token of a `stem`.

    Attributes:
        stem: The tokens that follow each prompt.
        read: From logits (positions, vocabulary) and the step of each to numbers (positions, any). They stay on
            the device, so that the next pass need not wait for them.
    """

    stem: tuple[int, ...]
    read: Callable[[torch.Tensor, Integers], torch.Tensor]

    @property
    def n_steps(self) -> int:
        return len(self.stem) + 1


def fetch(parts: Sequence[torch.Tensor], orders: Sequence[Integers]) -> Floats:
    """The numbers of all readings side by side, for each prompt. This waits for the device.

    Args:
        parts: For each reading, its numbers (positions, any).
        orders: For each reading, the position of each prompt and step.
    """
    by_prompt = [part[to_device(order, part.device)].mT.flatten(1) for part, order in zip(parts, orders, strict=True)]
    return as_real_array(torch.cat(by_prompt, 1))


@dataclass(frozen=True)
class Continuations:
    """Some continuations as readings. Those that differ only in their last token share their logits."""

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

    def _log_odds(self, logits: torch.Tensor, steps: Integers) -> torch.Tensor:
        """Unlike log-probabilities, these stay exact where a token is almost certain."""
        logits = logits.to(torch.promote_types(logits.dtype, torch.float32))
        log_odds = []
        for ids in self.ids:
            wanted = to_device(np.array(ids)[steps, None], logits.device)
            wanted_logits = logits.gather(1, wanted)
            against = logits.scatter_(1, wanted, -torch.inf).logsumexp(1, keepdim=True)
            logits.scatter_(1, wanted, wanted_logits)
            log_odds.append(wanted_logits - against)
        return torch.cat(log_odds, 1)
