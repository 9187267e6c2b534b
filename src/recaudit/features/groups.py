"""How alike the text of one group's items is, against that of any two items."""

import numpy as np
import polars as pl

from recaudit.data.ids import without_type
from recaudit.features.vectors import Vectors, filled_rows, pair_cosines
from recaudit.storage import Record

_SAMPLED_PAIRS = 200_000


class GroupSimilarity(Record):
    group: str
    within: float  # median cosine over pairs of items of one group
    random: float
    groups: int


def publishers(names: pl.Series) -> pl.Series | None:
    found = without_type(names).str.extract(r"^([\w.-]+)/[\w.-]+$")
    return found if found.count() * 2 > len(names) else None


def group_similarity(vectors: Vectors, groups: pl.Series, name: str, seed: int) -> GroupSimilarity | None:
    """Pairs are sampled uniformly, so a large group weighs as much as it has pairs."""
    described = np.flatnonzero(filled_rows(vectors))
    members = pl.DataFrame({"item": described, "group": groups.gather(described)}).drop_nulls().sort("group", "item")
    sizes = members["group"].rle().struct.field("len").to_numpy().astype(np.int64)
    pairs = sizes * (sizes - 1)
    if not pairs.sum():
        return None
    rng = np.random.default_rng(seed)

    def median(items: np.ndarray, starts: np.ndarray, counts: np.ndarray) -> float:
        first = rng.integers(counts)
        second = (first + rng.integers(1, counts)) % counts
        return float(np.median(pair_cosines(vectors, items[starts + first], items[starts + second])))

    chosen = rng.choice(len(sizes), _SAMPLED_PAIRS, p=pairs / pairs.sum())
    within = median(members["item"].to_numpy(), (np.cumsum(sizes) - sizes)[chosen], sizes[chosen])
    anywhere = median(described, np.zeros(_SAMPLED_PAIRS, int), np.full(_SAMPLED_PAIRS, len(described)))
    return GroupSimilarity(group=name, within=within, random=anywhere, groups=int((sizes > 1).sum()))
