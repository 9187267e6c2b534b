"""Where the hits fall: by an item's training popularity, and by its type."""

from collections.abc import Sequence

import numpy as np

from recaudit.data.arrays import Array, Sparse, column_counts
from recaudit.data.dataset import Dataset
from recaudit.evaluation.metrics import hit_matrix
from recaudit.storage import Record

SLICE_CUTOFF = 10
_BANDS = {"0": 0, "1–4": 1, "5–19": 5, "20–99": 20, "100+": 100}


class Slice(Record):
    name: str
    pairs: int
    share: float  # of all test pairs
    hit_rate: float  # the share of this slice's test pairs that are in their user's top 10


def _slices(top: Array, test: Sparse, group_of_item: Array, names: Sequence[str]) -> list[Slice]:
    users, hits = hit_matrix(top[:, :SLICE_CUTOFF], test)
    found = np.bincount(group_of_item[top[users, :SLICE_CUTOFF][hits]], minlength=len(names))
    pairs = np.bincount(group_of_item[test.indices], minlength=len(names))
    return [
        Slice(name=name, pairs=int(count), share=count / test.nnz, hit_rate=hit / count)
        for name, count, hit in zip(names, pairs, found, strict=True)
        if count
    ]


def by_popularity(top: Array, dataset: Dataset) -> list[Slice]:
    """Carved validation pairs count as training pairs, so that every model's bands hold the same items."""
    counts = column_counts(dataset.shipped_train)
    return _slices(top, dataset.test, np.searchsorted(list(_BANDS.values()), counts, side="right") - 1, list(_BANDS))


def by_type(top: Array, dataset: Dataset) -> list[Slice]:
    if dataset.item_types is None:
        return []
    names, groups = np.unique(dataset.item_types.to_numpy().astype(str), return_inverse=True)
    return _slices(top, dataset.test, groups, names.tolist())
