"""The matrix XᵀX + Σ w·S + λI that EASE inverts, described by its factors and built without temporaries."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from numba import prange
from scipy.linalg.blas import ssyrk

from recaudit import jit
from recaudit.data.arrays import Array, Sparse, column_counts
from recaudit.features.vectors import Vectors

# A feature that a tenth of the items share is cheaper in a dense product than scattered entry by entry.
_DENSE_SHARE = 0.1
_DENSE_BLOCK = 256


@dataclass(frozen=True, eq=False)
class Gram:
    """Off the diagonal, the matrix is sparse·sparseᵀ + dense·denseᵀ."""

    sparse: Sparse  # items × (users and sparse features)
    dense: Array  # items × dense features
    diagonal: Array

    @classmethod
    def of(cls, train: Sparse, l2: float, similarities: Sequence[tuple[float, Vectors]] = ()) -> "Gram":
        scaled = [vectors * np.float32(np.sqrt(weight)) for weight, vectors in similarities if weight]
        sparse = sp.csr_array(sp.hstack([train.T, *filter(sp.issparse, scaled)], format="csr", dtype=np.float32))
        dense = np.hstack([np.empty((train.shape[1], 0), np.float32), *(v for v in scaled if not sp.issparse(v))])
        return cls(sparse, dense, (column_counts(train) + l2).astype(np.float32))

    def lower_triangle(self) -> Array:
        """A C-ordered float32 matrix; what lies above the diagonal is unspecified."""
        size = len(self.diagonal)
        frequent = column_counts(self.sparse) > _DENSE_SHARE * size
        rare, common = self.sparse[:, ~frequent], self.sparse[:, frequent].tocsc()
        holders = rare.T.tocsr()
        holders.sort_indices()
        matrix = np.zeros((size, size), np.float32)
        _scatter(rare.indptr, rare.indices, rare.data, holders.indptr, holders.indices, holders.data, matrix)
        for factor in (common, self.dense):
            for start in range(0, factor.shape[1], _DENSE_BLOCK):
                block: Sparse = factor[:, start : start + _DENSE_BLOCK]
                ssyrk(1.0, block.toarray() if sp.issparse(block) else block, beta=1.0, c=matrix.T, overwrite_c=True)
        np.fill_diagonal(matrix, self.diagonal)
        return matrix


@jit.parallel
def _scatter(
    starts: Array, features: Array, values: Array, holder_starts: Array, holders: Array, held: Array, out: Array
) -> None:
    size = len(out)
    for step in prange(size):
        item = step // 2 if step % 2 else size - 1 - step // 2  # long and short rows alternate, to balance threads
        row = out[item]
        for entry in range(starts[item], starts[item + 1]):
            feature, value = features[entry], values[entry]
            for other in range(holder_starts[feature], holder_starts[feature + 1]):
                if holders[other] >= item:
                    break
                row[holders[other]] += value * held[other]
