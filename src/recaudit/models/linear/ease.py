"""EASE (Steck, 2019): P = G⁻¹ and B = I − P·diag(P)⁻¹, computed in one float32 matrix."""

import numpy as np
from numba import prange
from scipy.linalg import lapack

from recaudit import jit
from recaudit.data.arrays import Array
from recaudit.errors import RefusedError
from recaudit.models.linear.gram import Gram

INDEFINITE_NOTE = (
    "the side weight makes the matrix indefinite, so it was inverted by LU instead of Cholesky; "
    "such settings usually rank badly: keep the weights below λ"
)
_TILE = 64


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


def solve_dense(gram: Gram) -> tuple[Array, tuple[str, ...]]:
    """The item × item weights, and notes on how they were found."""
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
