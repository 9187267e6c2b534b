"""Progress and notices, always on stderr so that stdout holds results alone."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, TextColumn, TimeElapsedColumn, TimeRemainingColumn
from rich.progress import Progress as Bars

_SECONDS_BETWEEN_LOG_LINES = 15
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Spell out control characters, so that a name from the data cannot steer the terminal."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{max(seconds, 1):.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


@dataclass(frozen=True)
class Progress:
    quiet: bool = False

    def say(self, message: str) -> None:
        if not self.quiet:
            Console(stderr=True).print(printable(message), markup=False, highlight=False, emoji=False, soft_wrap=True)

    @contextmanager
    def task(self, label: str, total: int | None = None) -> Iterator[Callable[[], None]]:
        """Yield a function to call after each step: a bar on a terminal, an occasional line in a log."""
        console = Console(stderr=True)
        if self.quiet or not console.is_terminal:
            yield self._line_logger(label, total)
            return
        counted = (BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()) if total else (TimeElapsedColumn(),)
        with Bars(TextColumn("{task.description}", markup=False), *counted, console=console, transient=True) as bars:
            task = bars.add_task(printable(label), total=total)
            yield lambda: bars.advance(task)

    def _line_logger(self, label: str, total: int | None) -> Callable[[], None]:
        started = last_line = time.monotonic()
        done = 0

        def advance() -> None:
            nonlocal done, last_line
            done, now = done + 1, time.monotonic()
            if now - last_line >= _SECONDS_BETWEEN_LOG_LINES:
                last_line = now
                rest = f" of {total}, about {duration((now - started) / done * (total - done))} left" if total else ""
                self.say(f"{label}: {done}{rest}")

        return advance


QUIET = Progress(quiet=True)
