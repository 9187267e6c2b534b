"""A test of alignment that needs no names: do items that share users also share side information?

Pairs of items are sampled in proportion to the cosine of their user sets. A numbering's score is the mean cosine of
those pairs' side vectors, and is judged against the same rows dealt out at random. For social data, users and items
swap places. Only training pairs are used. docs/benchmarks.md gives the thresholds' measured error rates.
"""

from dataclasses import dataclass, field

import numpy as np

from recaudit.checks.rivals import Side
from recaudit.data.arrays import Array, Sparse, column_counts, distinct, pair_codes, row_numbers, split_codes
from recaudit.data.joins import shift
from recaudit.data.release import UNSPLIT, Bundle
from recaudit.features.vectors import pair_cosines

SIGNAL_Z = 4.0  # below this, a numbering shows no relation to the interactions
RIVAL_Z = 6.0
CLEARLY = 1.5  # a better numbering has this many times the lift and the z of a worse one
_DRAWS = 20_000
_SHUFFLES = 20
_FEWEST_SHUFFLES = 8  # enough where z is far from every threshold
_DECISIVE_Z = 50
_SCREENED_PAIRS = 4000
_LEAST_PAIRS = 100
_LEAST_SIMILAR_PAIRS = 20
_FINALISTS = 2
_SAME_SHARE = 0.95
_NUDGES = (-3, -2, 2, 3)


@dataclass(frozen=True)
class Score:
    lift: float  # the mean cosine, less that of random numberings
    z: float
    peaked: bool = (
        True  # neighbouring ids resemble each other, so only a score that a nudge destroys marks the true place
    )

    def beats(self, other: "Score") -> bool:
        return self.peaked and self.z >= max(RIVAL_Z, CLEARLY * other.z) and self.lift >= CLEARLY * other.lift


@dataclass(frozen=True)
class Evidence:
    scores: dict[str, Score] = field(default_factory=dict)  # shipped, by name, and the strongest rivals
    unchecked: str | None = None

    def better_than(self, numbering: str) -> str | None:
        """The best numbering that is clearly better than this one, if any is. Names win unless they are beaten too."""
        if numbering not in self.scores:
            return None
        winners = [name for name, score in self.scores.items() if score.beats(self.scores[numbering])]
        if "name" in winners and self.better_than("name") is None:
            return "name"
        return max(winners, key=lambda name: self.scores[name].lift, default=None)


def co_occurring_pairs(likes: Sparse, rng: np.random.Generator) -> tuple[Array, Array, Array]:
    """Distinct pairs of columns that share a row, and how often each was drawn."""
    weights = (1 / np.sqrt(np.maximum(column_counts(likes), 1)))[likes.indices]
    row_mass = np.bincount(row_numbers(likes), weights, likes.shape[0])
    chance = row_mass**2 * (np.diff(likes.indptr) > 1)
    if not chance.any():
        return np.empty(0, int), np.empty(0, int), np.empty(0, int)
    rows = np.sort(rng.choice(len(chance), _DRAWS, p=chance / chance.sum()))
    spots = (np.cumsum(row_mass) - row_mass)[rows] + rng.random((2, _DRAWS)) * row_mass[rows]
    one, other = likes.indices[
        np.searchsorted(np.cumsum(weights), spots).clip(likes.indptr[rows], likes.indptr[rows + 1] - 1)
    ]
    codes, counts = np.unique(
        pair_codes(np.minimum(one, other), np.maximum(one, other))[one != other], return_counts=True
    )
    return *split_codes(codes), counts


def weigh(bundle: Bundle, side: Side) -> Evidence:
    likes, rng = bundle.matrix("train", UNSPLIT), np.random.default_rng(0)
    left, right, counts = co_occurring_pairs(likes.T.tocsr() if side.kind == "social" else likes, rng)
    if len(left) < _LEAST_PAIRS:
        return Evidence(unchecked=f"the training data has fewer than {_LEAST_PAIRS} pairs of items that share a user")
    sampled, shares = distinct(np.concatenate([left, right])), counts / counts.sum()
    wanted = np.zeros(side.size + 1, bool)  # the last slot takes MISSING
    for rows in side.numberings.values():
        for nudge in (0, *_NUDGES):
            wanted[shift(rows[sampled], nudge, side.size)] = True
    vectors = side.vectors(wanted[:-1])

    def cosines(rows: Array, pairs: slice = slice(None)) -> Array:
        return pair_cosines(vectors, rows[left[pairs]], rows[right[pairs]])

    def dealt(rows: Array) -> Array:
        shuffled = rows.copy()
        shuffled[sampled] = rng.permutation(rows[sampled])
        return shuffled

    def rough_lift(rows: Array) -> float:
        some = slice(None, None, -(-len(left) // _SCREENED_PAIRS))
        return float(np.average(cosines(rows, some) - cosines(dealt(rows), some), weights=shares[some]))

    def judge(rows: Array, rival: bool) -> Score:
        observed, null = cosines(rows), list[float]()
        # With few similar pairs the shuffles can all give the same value; the floor keeps z honest then.
        floor = float(np.abs(observed * shares).sum()) / max(int(np.count_nonzero(observed)), 1)
        for shuffles in (_FEWEST_SHUFFLES, _SHUFFLES):
            null += [float(cosines(dealt(rows)) @ shares) for _ in range(shuffles - len(null))]
            lift = float(observed @ shares - np.mean(null))
            z = lift / max(float(np.std(null, ddof=1)), floor, 1e-7)
            if not 1 < z < _DECISIVE_Z:
                break
        if not rival or z < RIVAL_Z:
            return Score(lift, z)
        nudged = max(float(cosines(shift(rows, nudge, side.size)) @ shares - np.mean(null)) for nudge in _NUDGES)
        peaked = lift >= CLEARLY * nudged and z * (1 - nudged / lift) >= SIGNAL_Z
        return Score(lift, z, peaked and bool(np.count_nonzero(observed) >= _LEAST_SIMILAR_PAIRS))

    shipped = side.numberings["shipped"]
    scores = {"shipped": judge(shipped, rival=False)}
    rivals: dict[str, Array] = {}
    for name, rows in side.numberings.items():
        # Of two readings that nearly coincide, the earlier is the simpler explanation.
        alike = max(np.mean(rows == earlier) for earlier in (shipped, *rivals.values()))
        if (rows >= 0).any() and alike < (1 if name == "name" else _SAME_SHARE):
            rivals[name] = rows
    if "name" in side.numberings and (side.numberings["name"] >= 0).any():
        scores["name"] = judge(rivals.pop("name"), rival=False) if "name" in rivals else scores["shipped"]
    lifts, to_beat = {name: rough_lift(rows) for name, rows in rivals.items()}, max(s.lift for s in scores.values())
    for name in sorted(lifts, key=lambda name: -lifts[name])[:_FINALISTS]:
        if lifts[name] > to_beat:
            scores[name] = judge(rivals[name], rival=True)
    return Evidence(scores)
