"""Numba kernels for message passing on a CPU. None allocates anything of size edges × width.

The first four are the derivatives of one sum over edges (h, r, t) and column blocks c, one block per attention head:

    Σ v[e, c] · ⟨A[h], W[r] ⊙ X[t]⟩_c

An empty `types` means that every edge has type 0; empty `values` mean 1.
"""

import numpy as np
from numba import prange

from recaudit import jit
from recaudit.data.arrays import Array

_LANES = 32  # rows are dealt to lanes in turn, because neighbouring rows are often all long or all short
_RUN = 16


@jit.parallel
def gather(starts: Array, columns: Array, types: Array, values: Array, x: Array, w: Array, out: Array) -> None:
    """With respect to A: out[h] = Σ v · W[r] ⊙ X[t]."""
    rows, heads = len(out), values.shape[1]
    width = np.uint64(x.shape[1] // heads)
    for lane in prange(_LANES):
        for first in range(lane * _RUN, rows, _LANES * _RUN):
            for row in range(first, min(first + _RUN, rows)):
                out[row] = 0
                for edge in range(starts[row], starts[row + 1]):
                    column, kind = columns[edge], types[edge] if len(types) else 0
                    for head in range(heads):
                        value, offset = values[edge, head] if len(values) else np.float32(1), np.uint64(head) * width
                        for at in range(offset, offset + width):
                            out[row, at] += value * w[kind, at] * x[column, at]


@jit.parallel
def scatter(
    starts: Array, columns: Array, types: Array, values: Array, a: Array, w: Array, cuts: Array, out: Array
) -> None:
    """With respect to X: out[t] += v · W[r] ⊙ A[h]. Each thread owns a range of t, so sums keep their order."""
    heads = values.shape[1]
    width = np.uint64(a.shape[1] // heads)
    for lane in prange(len(cuts) - 1):
        low, high = cuts[lane], cuts[lane + 1]
        out[low:high] = 0
        for row in range(len(a)):
            if not a[row].any():  # most rows, one layer away from a batch
                continue
            for edge in range(starts[row], starts[row + 1]):
                column, kind = columns[edge], types[edge] if len(types) else 0
                if low <= column < high:
                    for head in range(heads):
                        value, offset = values[edge, head] if len(values) else np.float32(1), np.uint64(head) * width
                        for at in range(offset, offset + width):
                            out[column, at] += value * w[kind, at] * a[row, at]


@jit.parallel
def edge_dots(starts: Array, columns: Array, types: Array, a: Array, x: Array, w: Array, out: Array) -> None:
    """With respect to v: out[e, c] = ⟨A[h], W[r] ⊙ X[t]⟩_c."""
    rows, heads = len(a), out.shape[1]
    width = np.uint64(x.shape[1] // heads)
    for lane in prange(_LANES):
        for first in range(lane * _RUN, rows, _LANES * _RUN):
            for row in range(first, min(first + _RUN, rows)):
                for edge in range(starts[row], starts[row + 1]):
                    column, kind = columns[edge], types[edge] if len(types) else 0
                    for head in range(heads):
                        total, offset = np.float32(0), np.uint64(head) * width
                        for at in range(offset, offset + width):
                            total += a[row, at] * w[kind, at] * x[column, at]
                        out[edge, head] = total


@jit.parallel
def type_sums(starts: Array, columns: Array, types: Array, values: Array, a: Array, x: Array, out: Array) -> None:
    """With respect to W: out[lane, r] += v · A[h] ⊙ X[t]."""
    rows, heads, lanes = len(a), values.shape[1], len(out)
    width = np.uint64(x.shape[1] // heads)
    for lane in prange(lanes):
        sums = out[lane]
        for first in range(lane * _RUN, rows, lanes * _RUN):
            for row in range(first, min(first + _RUN, rows)):
                for edge in range(starts[row], starts[row + 1]):
                    column, kind = columns[edge], types[edge]
                    for head in range(heads):
                        value, offset = values[edge, head] if len(values) else np.float32(1), np.uint64(head) * width
                        for at in range(offset, offset + width):
                            sums[kind, at] += value * a[row, at] * x[column, at]


@jit.serial
def subtract_row_max(starts: Array, logits: Array, out: Array) -> None:
    for row in range(len(starts) - 1):
        for head in range(logits.shape[1]):
            highest = np.float32(-np.inf)
            for edge in range(starts[row], starts[row + 1]):
                highest = max(highest, logits[edge, head])
            for edge in range(starts[row], starts[row + 1]):
                out[edge, head] = logits[edge, head] - highest


@jit.serial
def divide_by_row_sum(starts: Array, values: Array) -> None:
    for row in range(len(starts) - 1):
        for head in range(values.shape[1]):
            total = 0.0
            for edge in range(starts[row], starts[row + 1]):
                total += values[edge, head]
            for edge in range(starts[row], starts[row + 1]):
                values[edge, head] /= np.float32(total)


@jit.serial
def softmax_gradient(starts: Array, shares: Array, gradient: Array, out: Array) -> None:
    for row in range(len(starts) - 1):
        for head in range(shares.shape[1]):
            mean = np.float32(0)
            for edge in range(starts[row], starts[row + 1]):
                mean += shares[edge, head] * gradient[edge, head]
            for edge in range(starts[row], starts[row + 1]):
                out[edge, head] = shares[edge, head] * (gradient[edge, head] - mean)


@jit.parallel
def unit_rows(x: Array, kept: Array, out: Array, inverse_lengths: Array) -> None:
    """Normalise each row after dropping the entries that `kept` (one row for all, or one each) marks with 0."""
    for row in prange(len(x)):
        mask, total = row * (len(kept) > 1), np.float32(0)
        for at in range(x.shape[1]):
            value = x[row, at] * np.float32(kept[mask, at])
            out[row, at] = value
            total += value * value
        scale = np.float32(0 if total == 0 else 1 / max(np.sqrt(total), 1e-12))
        inverse_lengths[row] = scale
        for at in range(x.shape[1]):
            out[row, at] *= scale


@jit.parallel
def unit_rows_gradient(unit: Array, kept: Array, inverse_lengths: Array, gradient: Array, out: Array) -> None:
    for row in prange(len(unit)):
        mask, along = row * (len(kept) > 1), np.float32(0)
        for at in range(unit.shape[1]):
            along += unit[row, at] * gradient[row, at]
        for at in range(unit.shape[1]):
            out[row, at] = (
                (gradient[row, at] - along * unit[row, at]) * inverse_lengths[row] * np.float32(kept[mask, at])
            )
