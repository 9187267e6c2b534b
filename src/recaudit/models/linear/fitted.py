"""A fitted item-to-item model: a user's scores are the sum of the weight rows of the items they like."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp
from numba import prange

from recaudit import jit
from recaudit.data.arrays import Array, Sparse
from recaudit.evaluation.ranking import Scorer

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


@dataclass(frozen=True, eq=False)
class ItemWeights:
    weights: Any  # items × items, dense or CSR; None ranks by popularity
    popularity: Array
    popularity_norm: float = 0.0  # α: the weight from i to j is multiplied by ((n_i + 1) / (n_j + 1))^α
    notes: tuple[str, ...] = ()

    def scores(self, likes: Sparse) -> Array:
        if self.weights is None:
            return np.tile(self.popularity.astype(np.float32), (likes.shape[0], 1))
        scale = ((self.popularity + 1.0) ** self.popularity_norm).astype(np.float32)
        likes = sp.csr_array((likes.data * scale[likes.indices], likes.indices, likes.indptr), shape=likes.shape)
        if sp.issparse(self.weights):
            scores: Array = (likes @ self.weights).toarray()
        else:
            scores = np.zeros(likes.shape, np.float32)
            _add_rows(likes.indptr, likes.indices, likes.data, self.weights, scores)
        if self.popularity_norm:
            scores /= scale
        return scores

    def scorer(self, likes: Sparse) -> Scorer:
        return lambda users: self.scores(likes[users])
