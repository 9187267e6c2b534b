"""A fitted item-to-item model: a user's scores are the sum of the weight rows of the items they like."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse as sp

from recaudit.data.arrays import Array, Sparse
from recaudit.evaluation.ranking import Scorer
from recaudit.models.linear.products import sparse_times_dense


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
            scores = sparse_times_dense(likes, self.weights)
        if self.popularity_norm:
            scores /= scale
        return scores

    def scorer(self, likes: Sparse) -> Scorer:
        return lambda users: self.scores(likes[users])
