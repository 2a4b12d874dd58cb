"""Ending an explanation early: by a limit on its time, or by Ctrl-C."""

import time

from interplay.results.result import Result


class Interrupted(KeyboardInterrupt):
    """What Ctrl-C raises from `explain` once there is something to show. The game keeps the scores that were paid for.

    Args:
        result: The best result so far. Its notes say that it was cut short.

    Example:
        >>> import interplay as ip
        >>> try:
        ...     result = ip.explain(ip.Game.from_table([0, 1, 2, 7]))
        ... except ip.Interrupted as interruption:
        ...     result = interruption.result
        >>> result.prediction
        7.0
    """

    def __init__(self, result: Result) -> None:
        super().__init__()
        self.result = result


class Clock:
    """The time that an explanation has left.

    Args:
        seconds: The time from now.
    """

    def __init__(self, seconds: float) -> None:
        self._end = time.monotonic() + seconds

    @property
    def seconds_left(self) -> float:
        return self._end - time.monotonic()

    def share(self, part: float) -> "Clock":
        """A clock that runs out after this part of the time that is left."""
        return Clock(part * self.seconds_left)
