"""What a log says about one run, and helpers for reading log text. Nothing here evaluates that text."""

import ast
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

NUMBER = r"[-+]?(?:\d+\.?\d*(?:[eE][-+]?\d+)?|nan|inf)"
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_LONGEST_LITERAL = 100_000


@dataclass
class LoggedRun:
    """None means that the log does not say."""

    framework: str
    source: str
    line: int = 1
    model: str | None = None
    dataset: str | None = None
    settings: dict[str, Any] = field(default_factory=dict)  # what tells this run from others of its model
    metric: str | None = None
    higher_is_better: bool = True
    last_tie_wins: bool = False
    curve: list[tuple[int, float]] = field(default_factory=list)
    first_epoch: int = 0  # how the log numbers the first pass
    last_epoch: int | None = None
    best_epoch: int | None = None
    cap: int | None = None
    patience: int | None = None
    step: int | None = None
    default_cap: int | None = None
    default_patience: int | None = None
    extra_patience: int = 0  # bad evaluations that the framework allows beyond its setting
    stopped_early: bool = False
    finished: bool | None = None
    diverged: bool = False
    fixed: bool = False  # early stopping was off
    on_test: bool = False  # the curve was measured on test data
    restored: float | None = None  # the monitored value of the model that was loaded for the test
    test: dict[str, float] = field(default_factory=dict)

    def trained(self, epoch: int, losses: str = "") -> None:
        self.last_epoch = max(epoch, self.last_epoch or 0)
        self.diverged |= re.search(r"(?<![\w.])(nan|inf)\b", losses.lower()) is not None

    def evaluated(self, epoch: int, value: float) -> None:
        self.trained(epoch)
        if math.isfinite(value):
            self.curve.append((epoch, value))
        else:
            self.diverged = True

    def restarts_at(self, epoch: int) -> bool:
        return self.last_epoch is not None and epoch < self.last_epoch


def log_lines(text: str) -> Iterator[tuple[int, str]]:
    """Numbered lines without colour codes. A progress bar's redraws share their line's number."""
    for number, line in enumerate(_COLOUR.sub("", text).split("\n"), 1):
        for part in line.split("\r"):
            if part.strip():
                yield number, part.strip()


def literal_mapping(text: str) -> dict[Any, Any]:
    """A Python dictionary of plain values; empty if the text is anything else."""
    plain = re.sub(r"\b(?:np\.\w+|device)\((?:type=)?([^()]*?)(?:, index=\d+)?\)", r"\1", text[:_LONGEST_LITERAL])
    try:
        value = ast.literal_eval(plain)
    except (ValueError, SyntaxError, TypeError, MemoryError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def metric_pairs(text: str) -> dict[str, float]:
    """`recall@10: 0.1`, in any of the spellings that SSLRec and RecBole use."""
    pairs = re.findall(rf"(?<![\w@])([a-z]\w*(?:@\d+)?)'?\s*[:,]\s*(?:np\.\w+\()?({NUMBER})(?![\w@])", text.lower())
    return {name: float(value) for name, value in pairs}
