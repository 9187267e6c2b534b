"""MHCN's three user × user channels, from triangles in the social and purchase graphs."""

import numpy as np
import scipy.sparse as sp

from recaudit.data.arrays import Sparse, row_numbers
from recaudit.errors import RefusedError
from recaudit.features.vectors import pair_cosines
from recaudit.machine import GIB, available_memory

_ROWS_AT_ONCE = 512
_BYTES_PER_ENTRY = 24  # index and weight, with the copies made while stacking and normalising


def _closing(left: Sparse, right: Sparse, pattern: Sparse) -> Sparse:
    """(left·right) ⊙ pattern for a 0/1 pattern, computed only where the pattern has an entry."""
    pattern = sp.csr_array(pattern, copy=True)
    pattern.data = pair_cosines(
        sp.vstack([left, right.T], format="csr"), row_numbers(pattern), pattern.indices + left.shape[0]
    )
    return pattern


def _both_ways(matrix: Sparse) -> Sparse:
    return matrix + matrix.T


def _purchase_channel(train: Sparse, joint: Sparse) -> Sparse:
    holders, blocks, entries = train.T.tocsr(), [], 0
    room = available_memory()
    for start in range(0, train.shape[0], _ROWS_AT_ONCE):
        block = train[start : start + _ROWS_AT_ONCE] @ holders - joint[start : start + _ROWS_AT_ONCE]
        block.data[block.data <= 1] = 0
        block.eliminate_zeros()
        blocks.append(block.copy())  # the copy lets go of the space that the dropped entries took
        entries += block.nnz
        if entries * _BYTES_PER_ENTRY > room:
            needed = entries * _BYTES_PER_ENTRY * train.shape[0] / (start + block.shape[0])
            raise RefusedError(
                f"mhcn's purchase channel needs about {needed / GIB:.0f} GiB, but {room / GIB:.1f} GiB is free"
            )
    return sp.vstack(blocks, format="csr")


def motif_channels(social: Sparse, train: Sparse) -> list[Sparse]:
    """The social, joint and purchase channels, before their rows are normalised."""
    m = sp.csr_array(social.multiply(social.T), dtype=np.float32)  # mutual links
    o = sp.csr_array(social - m, dtype=np.float32)  # one-way links
    o.eliminate_zeros()
    t = o.T.tocsr()
    mirrored = [
        (o, o, t),
        (m, o, t),
        (o, m, t),
        (o, o, m),
        (m, m, o),
        (m, o, m),
        (o, m, m),
        (o, o, o),
        (o, t, o),
        (t, o, o),
    ]
    symmetric = [(m, m, m), (o, m, o), (m, t, t), (t, o, m), (t, m, t), (m, o, o), (o, t, m)]
    triangles = _both_ways(sum(_closing(*motif) for motif in mirrored)) + sum(_closing(*motif) for motif in symmetric)
    joint = (_closing(train, train.T, m) + _both_ways(_closing(train, train.T, o))).tocsr()
    channels = [triangles.tocsr(), joint, _purchase_channel(train, joint)]
    for channel in channels:
        channel.eliminate_zeros()
    return channels
