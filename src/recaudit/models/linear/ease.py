"""EASE (Steck, 2019): P = G⁻¹ and B = I − P·diag(P)⁻¹, computed in one float32 matrix."""

import numpy as np
import scipy.sparse as sp
from numba import prange
from scipy.linalg import lapack

from recaudit import jit
from recaudit.data.arrays import Array, column_counts
from recaudit.errors import RefusedError
from recaudit.machine import available_memory
from recaudit.models.linear.gram import Gram
from recaudit.models.linear.products import sparse_times_dense

INDEFINITE_NOTE = (
    "the side weight makes the matrix indefinite, so it was inverted by LU instead of Cholesky; "
    "such settings usually rank badly: keep the weights below λ"
)
_TILE = 64
_BLOCK = 256
_WIDEST_FACTORS = 0.7  # of the catalogue: a third of the work, for half as much memory again
_MOST_CANCELLATION = 100  # Woodbury's form subtracts, which costs float32 two digits at this ratio of G's diagonal to D


def dense_bytes(n_items: int) -> int:
    """The matrix, with room for the factors and a batch of scores."""
    return int(1.1 * 4 * n_items**2) + 2**28


@jit.parallel
def _mirror(matrix: Array, column_scale: Array) -> None:
    """Fill the upper triangle from the lower and scale the columns, tile by tile to stay in the cache."""
    size = len(matrix)
    tiles = (size + _TILE - 1) // _TILE
    for step in prange(tiles):
        first = _TILE * (step // 2 if step % 2 else tiles - 1 - step // 2)
        last = min(first + _TILE, size)
        for start in range(0, last, _TILE):
            for row in range(first, last):
                for column in range(start, min(start + _TILE, row)):
                    value = matrix[row, column]
                    matrix[row, column] = value * column_scale[column]
                    matrix[column, row] = value * column_scale[row]


def _invert_by_cholesky(matrix: Array) -> bool:
    # The transpose is the Fortran-ordered view that LAPACK can overwrite without a copy.
    factor, failed = lapack.spotrf(matrix.T, lower=False, clean=False, overwrite_a=True)
    return not failed and not lapack.spotri(factor, lower=False, overwrite_c=True)[1]


def _invert_by_lu(matrix: Array) -> bool:
    _mirror(matrix, np.ones(len(matrix), np.float32))
    factor, pivots, failed = lapack.sgetrf(matrix.T, overwrite_a=True)
    return not failed and not lapack.sgetri(factor, pivots, lwork=64 * len(matrix), overwrite_lu=True)[1]


def _invert_through_factors(gram: Gram) -> Array | None:
    """The inverse's lower triangle by Woodbury's identity, where the factors are narrow enough to make that cheaper.

    With G = D + F·Fᵀ and A = D^-½·F, the inverse is D^-½ (I − A (I + AᵀA)⁻¹ Aᵀ) D^-½.
    """
    size, sparse = len(gram.diagonal), gram.sparse[:, column_counts(gram.sparse) > 1]  # the rest only adds to D
    width = sparse.shape[1] + gram.dense.shape[1]
    rest = gram.diagonal - sparse.power(2).sum(axis=1) - np.square(gram.dense).sum(axis=1)
    narrow = 0 < width <= _WIDEST_FACTORS * size and dense_bytes(size) + 4 * width**2 <= available_memory()
    if not narrow or (rest * _MOST_CANCELLATION < gram.diagonal).any():
        return None
    scale = (rest**-0.5).astype(np.float32)
    sparse, dense = sp.csr_array(sp.diags_array(scale) @ sparse), gram.dense * scale[:, None]
    factors = sp.csr_array(sp.hstack([sparse, sp.csr_array(dense)]).T)
    inner = Gram(factors, np.empty((width, 0), np.float32), 1 + factors.power(2).sum(axis=1)).lower_triangle()
    if not _invert_by_cholesky(inner):
        return None
    _mirror(inner, np.ones(width, np.float32))
    matrix, split = np.zeros((size, size), np.float32), sparse.shape[1]
    for start in range(0, size, _BLOCK):
        block = slice(start, start + _BLOCK)
        solved = (sparse_times_dense(sparse[block], inner[:split]) + dense[block] @ inner[split:]).T
        columns = sparse_times_dense(sparse[start:], solved[:split])
        if dense.size:
            columns += dense[start:] @ solved[split:]
        columns *= -scale[start:, None]
        np.multiply(columns, scale[block], out=matrix[start:, block])
    matrix[np.diag_indices(size)] += 1 / rest
    return matrix


def solve_dense(gram: Gram) -> tuple[Array, tuple[str, ...]]:
    """The item × item weights, and notes on how they were found."""
    matrix, definite = _invert_through_factors(gram), True
    if matrix is None:
        matrix = gram.lower_triangle()
        definite = _invert_by_cholesky(matrix)
    if not definite:
        del matrix
        matrix = gram.lower_triangle()
        if not _invert_by_lu(matrix) or not np.isfinite(matrix.diagonal()).all() or not matrix.diagonal().all():
            raise RefusedError("the matrix is singular at these settings; raise --l2 or lower the side weights")
    _mirror(matrix, -1 / matrix.diagonal())
    np.fill_diagonal(matrix, 0)
    return matrix, () if definite else (INDEFINITE_NOTE,)
