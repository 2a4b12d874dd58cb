"""Drawing the one progress bar, where someone is watching."""

import math
import os

_REFRESHES_PER_SECOND = 4


class Bar:
    """A bar on standard error that only moves forward, and vanishes when it is closed."""

    def __init__(self) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn

        console = Console(stderr=True)
        self.is_watched = (console.is_terminal or console.is_jupyter) and os.environ.get("INTERPLAY_PROGRESS") != "0"
        self._display = Progress(
            TextColumn("{task.description}"),
            BarColumn(),
            TaskProgressColumn(),
            TextColumn("{task.fields[time_left]}"),
            console=console,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=_REFRESHES_PER_SECOND,
        )
        self._task = self._display.add_task("", total=None, time_left="")
        self._share = 0.0
        self._elapsed = 0.0

    def show(self, label: str, elapsed: float, seconds_left: float | None) -> None:
        """Fill as much of the empty part as the time since the last call is of the time that was then left.

        At a steady pace that is the share of the work done. A better forecast lets the bar catch up, and a worse one
        slows it.
        """
        self._display.update(self._task, description=label)
        if seconds_left is not None and elapsed > self._elapsed:
            step = elapsed - self._elapsed
            self._share += (1 - self._share) * step / (step + seconds_left)
            self._share = max(self._share, elapsed / (elapsed + seconds_left))
            self._elapsed = elapsed
            time_left = f"{format_duration(math.ceil(seconds_left))} left"
            self._display.update(self._task, total=1, completed=self._share, time_left=time_left)
        self._display.start()

    def close(self) -> None:
        if self._display.live.is_started:
            self._display.stop()


def format_duration(seconds: float) -> str:
    """A duration to about two digits, such as "0.3 s", "45 s", "12 min" or "2.5 h"."""
    for unit, length, limit in ("s", 1, 100), ("min", 60, 100):
        if seconds < limit * length:
            return f"{_two_digits(seconds / length)} {unit}"
    return f"{_two_digits(seconds / 3600)} h"


def _two_digits(number: float) -> str:
    return f"{number:,.0f}" if number >= 10 else f"{float(f'{number:.2g}'):g}"
