"""Neighbourhood models: ItemKNN (Deshpande and Karypis, 2004) and RP3beta (Paudel et al., 2016)."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from numba import prange

from recaudit import jit
from recaudit.data.arrays import MISSING, Array, Sparse, column_counts
from recaudit.evaluation.ranking import offer


@jit.parallel
def _strongest(
    left: tuple[Array, Array, Array],
    right: tuple[Array, Array, Array],
    row_norms: Array,
    column_norms: Array,
    shrink: float,
    lanes: int,
    items: Array,
    values: Array,
) -> None:
    starts, middles, weights = left
    right_starts, columns, right_weights = right
    for lane in prange(lanes):
        sums, touched = np.zeros(len(column_norms), np.float32), np.empty(len(column_norms), np.int32)
        seen_by = np.full(len(column_norms), -1, np.int32)
        for row in range(lane, len(items), lanes):
            reached = 0
            for entry in range(starts[row], starts[row + 1]):
                for other in range(right_starts[middles[entry]], right_starts[middles[entry] + 1]):
                    column = columns[other]
                    if seen_by[column] != row:
                        seen_by[column], sums[column], touched[reached] = row, 0, column
                        reached += 1
                    sums[column] += weights[entry] * right_weights[other]
            best, chosen, count = values[row], items[row], 0
            for column in touched[:reached]:
                value: Any = np.float32(sums[column] / (row_norms[row] * column_norms[column] + shrink))
                if column != row and (count < len(best) or value >= best[-1]):
                    count = offer(best, chosen, count, value, column)


def strongest_products(
    left: Sparse, right: Sparse, k: int, row_norms: Array, column_norms: Array, shrink: float = 0.0
) -> tuple[Array, Array]:
    """Per row, the k largest off-diagonal entries of left·right / (row norm · column norm + shrink)."""
    k = max(1, min(k, right.shape[1]))
    items, values = np.full((left.shape[0], k), MISSING, np.int32), np.zeros((left.shape[0], k), np.float32)
    parts = [(m.indptr.astype(np.int64), m.indices.astype(np.int32), m.data.astype(np.float32)) for m in (left, right)]
    norms = row_norms.astype(np.float32), column_norms.astype(np.float32)
    _strongest(parts[0], parts[1], *norms, float(shrink), 4 * jit.thread_count(), items, values)
    return items, values


def rows_to_matrix(items: Array, values: Array) -> Sparse:
    kept = items >= 0
    starts = np.concatenate([[0], np.cumsum(kept.sum(axis=1))])
    return sp.csr_array((values[kept], items[kept], starts), shape=(len(items), len(items)))


def item_knn(train: Sparse, neighbours: int, shrink: float) -> Sparse:
    lengths = np.sqrt(column_counts(train))
    return rows_to_matrix(*strongest_products(train.T.tocsr(), train, neighbours, lengths, lengths, shrink))


def rp3beta(train: Sparse, neighbours: int, alpha: float, beta: float) -> Sparse:
    """Item → user → item walk probabilities to the power α, divided by the target's popularity to the power β."""
    popularity = np.maximum(column_counts(train), 1).astype(np.float64)
    from_users = sp.diags_array(np.maximum(np.diff(train.indptr), 1) ** -float(alpha)) @ train
    return rows_to_matrix(
        *strongest_products(train.T.tocsr(), from_users.tocsr(), neighbours, popularity**alpha, popularity**beta)
    )
