"""The opt-in repairs that delete something: overlap between splits, and leaked edges."""

import numpy as np

from recaudit.data.arrays import contains, distinct
from recaudit.data.leaks import leaked_social_edges, leaked_triples
from recaudit.repairs.draft import Draft
from recaudit.wording import counted

# Training pairs leave the held-out splits, and test pairs leave validation.
_GIVES_WAY_TO = {"test": ("train",), "valid": ("train", "test")}


def drop_overlap(draft: Draft) -> None:
    bundle = draft.bundle
    for split, others in _GIVES_WAY_TO.items():
        if split not in bundle.splits:
            continue
        taken = [bundle.splits[name].distinct_codes for name in others if name in bundle.splits]
        codes = bundle.splits[split].codes
        dropped = contains(distinct(np.concatenate([np.empty(0, np.int64), *taken])), codes)
        count = len(distinct(codes[dropped]))
        if not count:
            continue
        if bundle.implied_split or split in bundle.histories:
            draft.warn(f"{counted(count, f'{split} item')} repeat earlier items of their histories, and were left in.")
            continue
        if dropped.all():
            draft.warn(f"{split} is now empty; take its pairs from train.")
        draft.edits.dropped_pairs[split] = dropped
        draft.record("overlap", count, f"{counted(count, 'pair')} also in {' or '.join(others)} removed from {split}")


def _handle_graph_leaks(draft: Draft, drop: bool, reconnects: bool) -> None:
    graph = draft.bundle.graph
    if graph is None:
        return
    leak = leaked_triples(draft.bundle, graph)
    if not len(leak.pairs):
        return
    if drop:
        count = int(leak.triples.sum())
        draft.edits.dropped_edges["graph"] = leak.triples
        draft.record("leaks", count, f"{count:,} triples that repeat {len(leak.pairs):,} held-out pairs removed")
        return
    effect = (
        "This repair connects them to the right items, so graph models can now" if reconnects else "Graph models can"
    )
    draft.warn(
        f"{len(leak.pairs):,} held-out pairs are edges of the graph. {effect} read the answers and "
        "their scores will be inflated. Repair with --drop-leaks to remove these edges."
    )


def _drop_social_leaks(draft: Draft) -> None:
    for name, edges in draft.joined.social.items():
        leak = leaked_social_edges(draft.bundle, edges)
        if leak is not None and len(leak.pairs):
            count = int(leak.triples.sum())
            draft.edits.dropped_edges[name] = leak.triples
            draft.record("leaks", count, f"{count:,} social edges that repeat held-out pairs removed")


def handle_leaks(draft: Draft, drop: bool, reconnects: bool) -> None:
    """`reconnects` says that the repair moves the graph's edges onto the right items."""
    _handle_graph_leaks(draft, drop, reconnects)
    if drop:
        _drop_social_leaks(draft)
