"""Every random draw of a run, from one NumPy generator whose state a checkpoint can hold."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn

from recaudit import jit
from recaudit.data.arrays import Array, Sparse, contains, entry_codes, pair_codes, row_numbers


@jit.serial
def _hash(counter: np.uint64) -> np.uint64:
    """SplitMix64: random bits for a position, so that only the positions in use need be drawn."""
    value = counter * np.uint64(0x9E3779B97F4A7C15)
    value = (value ^ (value >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ (value >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return value ^ (value >> np.uint64(31))


@jit.serial
def _random_words(key: int, rows: Array, words: int) -> Array:
    out = np.empty((len(rows), words), np.uint64)
    for position, row in enumerate(rows):
        for word in range(words):
            out[position, word] = _hash(np.uint64(key + row * words + word))
    return out


@jit.serial
def _choose(key: int, groups: Array, left: Array, wanted: Array, out: Array) -> None:
    """Selection sampling: keep each member with probability wanted / left, which gives exact counts."""
    for member in range(len(out)):
        group = groups[member] if len(groups) else 0
        draw = np.int64(_hash(np.uint64(key + member)) >> np.uint64(33))
        out[member] = taken = (draw * left[group]) >> 31 < wanted[group]
        wanted[group] -= taken
        left[group] -= 1


class Noise:
    def __init__(self, seed: int) -> None:
        self.rng = np.random.default_rng(seed)

    def _key(self) -> int:
        return int(self.rng.integers(2**62))

    def xavier(self, rows: int, columns: int) -> Tensor:
        return self._within(np.sqrt(6 / (rows + columns)), rows, columns)

    def normal(self, rows: int, columns: int, deviation: float) -> Tensor:
        return torch.from_numpy(self.rng.standard_normal((rows, columns), np.float32)) * deviation

    def linear(self, inputs: int, outputs: int) -> nn.Linear:
        layer = nn.Linear(inputs, outputs, device="meta")
        layer.weight = nn.Parameter(self._within(inputs**-0.5, outputs, inputs))
        layer.bias = nn.Parameter(self._within(inputs**-0.5, outputs))
        return layer

    def _within(self, bound: float, *shape: int) -> Tensor:
        return torch.from_numpy(self.uniform(*shape)).mul_(2 * bound).sub_(bound)

    def uniform(self, *shape: int) -> Array:
        return self.rng.random(shape, np.float32)

    def gumbel(self, count: int) -> Array:
        draws = np.maximum(self.uniform(count), np.float32(1e-20))
        for _ in range(2):
            np.negative(np.log(draws, out=draws), out=draws)
        return draws

    def bernoulli(self, count: int, keep: float | Array) -> Array:
        return self.uniform(count) < keep

    def subset(self, count: int, share: float) -> Array:
        """A mask with exactly ⌊share · count⌋ members."""
        out = np.empty(count, bool)
        _choose(self._key(), np.empty(0, np.int32), np.array([count]), np.array([int(share * count)]), out)
        return out

    def subsets(self, groups: Array, sizes: Array, wanted: Array) -> Array:
        """A mask with exactly wanted[g] of the sizes[g] members of each group g."""
        out = np.empty(len(groups), bool)
        _choose(self._key(), groups, sizes.astype(np.int64), wanted.astype(np.int64), out)
        return out

    def dropout(self, rows: Array, width: int, rate: float) -> Array | None:
        """A 0/1 mask. A row's draws depend on its number alone, not on which other rows are asked for."""
        if not rate:
            return None
        draws = _random_words(self._key(), rows.astype(np.int64, copy=False), -(-width // 4)).view(np.uint16)
        mask: Array = (draws[:, :width] >= min(round(rate * 2**16), 2**16 - 1)).view(np.uint8)
        return mask

    def redrawn(self, count: int, size: int, clashes: Callable[[Array, Array], Array]) -> Array:
        """Uniform numbers below `size`, drawn again wherever `clashes(positions, draws)` holds."""
        draws, open_positions = np.empty(count, np.int64), np.arange(count)
        while len(open_positions):
            draws[open_positions] = self.rng.integers(size, size=len(open_positions))
            open_positions = open_positions[clashes(open_positions, draws[open_positions])]
        return draws

    def negatives(self, matrix: Sparse) -> Array:
        """For each stored entry, a column that its row does not have. No row may be full."""
        rows = row_numbers(matrix)
        taken = entry_codes(matrix)
        return self.redrawn(len(rows), matrix.shape[1], lambda at, draws: contains(taken, pair_codes(rows[at], draws)))
