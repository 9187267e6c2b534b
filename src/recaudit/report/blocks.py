"""The parts that every view is made of. They hold plain text; each renderer escapes it for its own medium."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from recaudit.checks.finding import Finding
from recaudit.storage import Record


class Answer(Record):
    question: str
    status: str  # good, bad, mixed or open
    headline: str
    reasons: tuple[str, ...] = ()


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 2


@dataclass(frozen=True)
class Text:
    text: str
    kind: str = "plain"  # or note, warning, code


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


@dataclass(frozen=True)
class Number:
    value: float | None
    form: str = ".4f"

    def __str__(self) -> str:
        return "–" if self.value is None else format(self.value, self.form)


Cell: TypeAlias = str | Number


@dataclass(frozen=True)
class Table:
    name: str  # of its exported files
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""

    @property
    def numeric(self) -> list[bool]:
        return [any(isinstance(row[at], Number) for row in self.rows) for at in range(len(self.columns))]


@dataclass(frozen=True)
class Chart:
    caption: str
    draw: Callable[[Any], None]  # on Matplotlib axes; called only where a chart is shown
    height: float = 3.0


@dataclass(frozen=True)
class Shown:
    """A finding, with the bundles that it is about where a release has several."""

    finding: Finding
    where: str


@dataclass(frozen=True)
class Fold:
    """Detail that a page shows on request and a terminal with --verbose."""

    summary: str
    blocks: "Sequence[Block]"


Block: TypeAlias = Heading | Text | Bullets | Table | Chart | Shown | Fold | Answer


def count(value: int | None) -> Number:
    return Number(value, ",d")


def span(interval: tuple[float, float] | None, form: str = ".4f") -> str:
    return "–" if interval is None else f"{interval[0]:{form}} to {interval[1]:{form}}"


def tables_of(blocks: Sequence[Block]) -> list[Table]:
    return [
        table
        for block in blocks
        for table in (tables_of(block.blocks) if isinstance(block, Fold) else [block])
        if isinstance(table, Table)
    ]
