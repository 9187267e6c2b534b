"""The control: deal entities out again among items of the same type and about as many facts."""

from dataclasses import replace

import numpy as np
import polars as pl

from recaudit.data.arrays import Array
from recaudit.data.dataset import Dataset, make_facts

_BAND_STARTS = (1, 2, *(digit * 10**power for power in range(7) for digit in (5, 10, 20)))  # 0, 1, 2–4, 5–9, 10–19, …


def matched_shuffle(fact_counts: Array, types: pl.Series | None, seed: int) -> Array:
    """For each item, the item whose entity it gets."""
    groups = np.searchsorted(_BAND_STARTS, fact_counts, side="right")
    if types is not None:
        groups = groups + (len(_BAND_STARTS) + 1) * types.fill_null("").rank("dense").to_numpy().astype(np.int64)
    donors = np.empty(len(groups), np.int64)
    donors[np.argsort(groups, kind="stable")] = np.lexsort((np.random.default_rng(seed).random(len(groups)), groups))
    return donors


def shuffled_dataset(dataset: Dataset, seed: int) -> Dataset:
    if (facts := dataset.facts) is None:
        return dataset
    counts = np.bincount(np.concatenate([facts.heads, facts.tails]), minlength=facts.n_entities)[: dataset.n_items]
    new = np.arange(facts.n_entities)
    new[matched_shuffle(counts, dataset.item_types, seed)] = np.arange(dataset.n_items)
    return replace(dataset, facts=make_facts(new[facts.heads], facts.relations, new[facts.tails], facts.n_entities))
