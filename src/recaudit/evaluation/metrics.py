"""Ranking metrics, per user. Users without a held-out item do not count."""

from collections.abc import Mapping, Sequence

import numpy as np

from recaudit.data.arrays import Array, Sparse, contains, entry_codes, pair_codes
from recaudit.errors import RefusedError
from recaudit.evaluation.ranking import DEPTH, active_users

CUTOFFS = (5, 10, 20, 40)
STANDARD = ("recall", "ndcg", "mrr", "precision", "hit_rate")
METRICS = (*STANDARD, "sslrec_mrr", "kgat_ndcg")
MAIN_METRIC = "recall@10"


def parse_metric(name: str) -> tuple[str, int]:
    kind, _, cutoff = name.strip().lower().partition("@")
    if kind not in METRICS or cutoff not in map(str, CUTOFFS):
        raise RefusedError(
            f"unknown metric {name!r}; choose one of {', '.join(METRICS)} at 5, 10, 20 or 40, as in ndcg@10"
        )
    return kind, int(cutoff)


def metric_name(name: str) -> str:
    """`Recall@10` as results spell it."""
    return "{}@{}".format(*parse_metric(name))


def depth_for(metric: str) -> int:
    kind, cutoff = parse_metric(metric)
    return DEPTH if kind == "kgat_ndcg" else cutoff


def hit_matrix(top: Array, held_out: Sparse) -> tuple[Array, Array]:
    """The users who count, and for each whether every listed item is held out."""
    users = active_users(held_out)
    listed = top[users]
    wanted = entry_codes(held_out)
    found = contains(wanted, pair_codes(users[:, None], np.maximum(listed, 0)).ravel()).reshape(listed.shape)
    return users, found & (listed >= 0)


def per_user(top: Array, held_out: Sparse, cutoffs: Sequence[int] = CUTOFFS) -> dict[str, Array]:
    """Every metric that lists of this depth can give."""
    users, hits = hit_matrix(top, held_out)
    sizes = np.diff(held_out.indptr)[users]
    ranks = np.arange(1, hits.shape[1] + 1)
    gain = 1 / np.log2(ranks + 1)
    ideal = np.concatenate([[1], np.cumsum(gain)])  # the 1 stands in where there is no hit to divide
    values: dict[str, dict[int, Array]] = {name: {} for name in METRICS}
    for k in (k for k in cutoffs if k <= hits.shape[1]):
        found, dcg = hits[:, :k].sum(axis=1), hits[:, :k] @ gain[:k]
        values["recall"][k] = found / sizes
        values["ndcg"][k] = dcg / ideal[np.minimum(sizes, k)]
        values["mrr"][k] = (found > 0) / (hits[:, :k].argmax(axis=1) + 1)
        values["precision"][k] = found / k
        values["hit_rate"][k] = (found > 0).astype(float)
        values["sslrec_mrr"][k] = hits[:, :k] @ (1 / ranks[:k])
        if hits.shape[1] >= DEPTH:
            values["kgat_ndcg"][k] = dcg / ideal[np.minimum(hits[:, :DEPTH].sum(axis=1), k)]
    return {f"{name}@{k}": scores for name, by_cutoff in values.items() for k, scores in by_cutoff.items()}


def means(values: Mapping[str, Array]) -> dict[str, float]:
    return {name: float(scores.mean()) for name, scores in values.items() if len(scores)}


def mean_metric(top: Array, held_out: Sparse, metric: str) -> float:
    scores = per_user(top, held_out, [parse_metric(metric)[1]])[metric]
    return float(scores.mean()) if len(scores) else 0.0
