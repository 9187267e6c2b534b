"""Climb a grid of settings from coarse to fine. The grid has no edge short of its ladders' ends."""

import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeAlias

EXACT_FITS = 3
Point: TypeAlias = tuple[int, ...]  # a rung on each ladder


@dataclass(frozen=True)
class Axis:
    ladder: tuple[float, ...]
    start: float


def one_two_five(lowest: int, highest: int) -> tuple[float, ...]:
    """1, 2 and 5 times each power of ten from 10^lowest to 10^highest."""
    return tuple(float(f"{digit}e{power}") for power in range(lowest, highest + 1) for digit in (1, 2, 5))


@dataclass(frozen=True)
class Grid:
    axes: Mapping[str, Axis]

    @property
    def start(self) -> Point:
        return tuple(axis.ladder.index(axis.start) for axis in self.axes.values())

    def values(self, point: Point) -> dict[str, float]:
        return {name: axis.ladder[rung] for (name, axis), rung in zip(self.axes.items(), point, strict=True)}

    def holds(self, point: Point) -> bool:
        return all(0 <= rung < len(axis.ladder) for axis, rung in zip(self.axes.values(), point, strict=True))

    def around(self, point: Point, stride: int, axes_at_once: int) -> Iterator[Point]:
        for move in itertools.product((0, -stride, stride), repeat=len(point)):
            moved = tuple(rung + step for rung, step in zip(point, move, strict=True))
            if len(move) - move.count(0) == axes_at_once and self.holds(moved):
                yield moved

    def switched_off(self, point: Point) -> Iterator[Point]:
        """The point with one setting at zero, which a plateau could keep the climb from reaching."""
        for position, axis in enumerate(self.axes.values()):
            if axis.ladder[0] == 0:
                yield (*point[:position], 0, *point[position + 1 :])

    def at_limit(self, point: Point) -> list[str]:
        chosen = self.values(point).items()
        return [
            name for name, value in chosen if value and value in (self.axes[name].ladder[0], self.axes[name].ladder[-1])
        ]


def best_of(scores: Mapping[Point, float]) -> Point:
    """The first point tried wins a tie."""
    return max(scores, key=scores.__getitem__)


def climb(grid: Grid, score: Callable[[Point], float]) -> dict[Point, float]:
    """Every point tried. The best one has all its neighbours among them."""
    scores = {grid.start: score(grid.start)}

    def improves(points: Iterator[Point]) -> bool:
        before = best_of(scores)
        for point in points:
            if point not in scores:
                scores[point] = score(point)
        return best_of(scores) != before

    while improves(grid.around(best_of(scores), 2, 1)):
        pass
    while (
        improves(grid.around(best_of(scores), 1, 1))
        or improves(grid.around(best_of(scores), 1, 2))
        or improves(grid.switched_off(best_of(scores)))
    ):
        pass
    return scores


def confirm(grid: Grid, estimates: Mapping[Point, float], score: Callable[[Point], float]) -> dict[Point, float]:
    """Exact scores for the most promising points, going further in any direction that beats the estimate's choice."""
    queue = sorted(estimates, key=lambda point: -estimates[point])
    first = queue[0]
    scores: dict[Point, float] = {}
    while queue and len(scores) < EXACT_FITS:
        point = queue.pop(0)
        if point not in scores:
            scores[point] = score(point)
            further = tuple(2 * rung - origin for rung, origin in zip(point, first, strict=True))
            if best_of(scores) == point and grid.holds(further):
                queue.insert(0, further)
    return scores
