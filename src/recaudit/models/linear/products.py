"""A sparse × dense product on every core; SciPy's uses one."""

import numpy as np
from numba import prange

from recaudit import jit
from recaudit.data.arrays import Array, Sparse

_COLUMNS_AT_ONCE = 4096


@jit.parallel
def _add_rows(starts: Array, items: Array, values: Array, weights: Array, out: Array) -> None:
    for user in prange(len(out)):
        for first in range(0, out.shape[1], _COLUMNS_AT_ONCE):  # a stretch of sums that stays in the cache
            sums = out[user, first : first + _COLUMNS_AT_ONCE]
            for entry in range(starts[user], starts[user + 1]):
                row, value = weights[items[entry], first : first + _COLUMNS_AT_ONCE], values[entry]
                for column in range(len(sums)):
                    sums[column] += value * row[column]


def sparse_times_dense(left: Sparse, right: Array) -> Array:
    out = np.zeros((left.shape[0], right.shape[1]), np.float32)
    _add_rows(left.indptr, left.indices, left.data, np.ascontiguousarray(right), out)
    return out
