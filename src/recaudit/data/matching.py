"""Match the numberings of two bundles: by name where both have names, otherwise by structure."""

from dataclasses import dataclass

import numpy as np
import polars as pl
import scipy.sparse as sp

from recaudit.data.arrays import MISSING, Array, Sparse, contains, distinct, inverse, lookup, pair_codes, split_codes
from recaudit.data.ids import IdMap
from recaudit.data.joins import best_join
from recaudit.data.release import SPLITS, Bundle

RELATED_SHARE = 0.5  # of the smaller bundle's pairs
_MOST_TIE_BREAKS = 5000
_MOST_GROWTH_ROUNDS = 30
_MOST_COMPARISONS = 2e8


@dataclass(frozen=True, eq=False)
class Match:
    """For each user and item number of one bundle, its number in the reference bundle."""

    method: str
    users: Array
    items: Array
    ambiguous_users: Array  # structural twins: any of them could be this one
    ambiguous_items: Array

    def translate(self, codes: Array) -> Array:
        """Pair codes in the reference's numbering; MISSING where either end is unmatched."""
        users, items = split_codes(codes)
        users, items = lookup(self.users, users), lookup(self.items, items)
        return np.where((users >= 0) & (items >= 0), pair_codes(users, items), MISSING)


def shared_pairs(bundle: Bundle, reference: Bundle, match: Match) -> int:
    return int(contains(reference.all_codes, np.sort(match.translate(bundle.all_codes))).sum())


def match_bundles(bundle: Bundle, reference: Bundle) -> Match | None:
    """None when the two do not hold the same data under any numbering that could be found."""
    enough = RELATED_SHARE * min(len(bundle.all_codes), len(reference.all_codes))
    if not enough:
        return None
    for attempt in (_by_name, _by_structure):
        match = attempt(bundle, reference)
        if match is not None and shared_pairs(bundle, reference, match) >= enough:
            return match
    return None


def _numbers_by_name(ids: IdMap, reference: IdMap) -> Array:
    if ids.labels.equals(reference.labels):
        return np.arange(ids.size)
    if ids.labels.is_duplicated().any() or reference.labels.is_duplicated().any():
        return np.full(ids.size, MISSING)
    join = best_join({"name": ids.labels}, reference.labels)
    return np.where(join.ambiguous, MISSING, join.entity)


def _by_name(bundle: Bundle, reference: Bundle) -> Match | None:
    """Nameless bundles are tried under their numbers, which only counts if nearly every pair then agrees."""
    users, items = _numbers_by_name(bundle.users, reference.users), _numbers_by_name(bundle.items, reference.items)
    named = all(ids.named for ids in (bundle.users, bundle.items, reference.users, reference.items))
    match = Match("name" if named else "number", users, items, np.zeros(len(users), bool), np.zeros(len(items), bool))
    if named:
        return match
    agreeing = shared_pairs(bundle, reference, match) / min(len(bundle.all_codes), len(reference.all_codes))
    if agreeing == 1:
        return match
    structural = _by_structure(bundle, reference) if agreeing >= RELATED_SHARE else None
    better = structural and shared_pairs(bundle, reference, structural) > shared_pairs(bundle, reference, match)
    return structural if better else match


def _scramble(values: Array) -> Array:
    """SplitMix64's finaliser: sums of scrambled colours identify multisets."""
    values = values + np.uint64(0x9E3779B97F4A7C15)
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    scrambled: Array = values ^ (values >> np.uint64(31))
    return scrambled


class _Side:
    """A bundle as one undirected graph, users first; an edge's value tells its splits apart."""

    def __init__(self, bundle: Bundle, with_splits: bool) -> None:
        self.users = bundle.users.size
        size = self.users + bundle.items.size
        users, items = split_codes(bundle.all_codes)
        kinds = np.zeros(len(users), np.uint64)
        if with_splits:
            for bit, name in enumerate(SPLITS):
                if name in bundle.splits:
                    kinds[np.searchsorted(bundle.all_codes, bundle.splits[name].distinct_codes)] |= np.uint64(1 << bit)
        half = sp.csr_array((_scramble(kinds) | np.uint64(1), (users, items + self.users)), shape=(size, size))
        self.edges = (half + half.T).tocsr()
        self.start = (np.arange(size) >= self.users).astype(np.uint64)
        self.connected = np.diff(self.edges.indptr) > 0


def _refine(edges: Sparse, colours: Array) -> Array:
    return _scramble(_scramble(colours) * np.uint64(3) + edges @ _scramble(colours))


def _stable(edges: list[Sparse], colours: list[Array]) -> list[Array] | None:
    """Colour refinement on both graphs in step; None once their colours stop agreeing."""
    classes = 0
    while True:
        colours = [_refine(graph, colour) for graph, colour in zip(edges, colours, strict=True)]
        ordered = np.sort(colours[0])
        if not np.array_equal(ordered, np.sort(colours[1])):
            return None
        if classes == (classes := len(distinct(ordered))):
            return colours


def _pair_up(colours: list[Array]) -> Array:
    mapping = np.empty(len(colours[0]), np.int64)
    mapping[np.argsort(colours[0], kind="stable")] = np.argsort(colours[1], kind="stable")
    return mapping


def _shared_colour(colours: Array) -> Array:
    return pl.Series(colours).is_duplicated().to_numpy()


def _isomorphism(ours: _Side, theirs: _Side) -> tuple[Array, Array] | None:
    nodes = [np.flatnonzero(side.connected) for side in (ours, theirs)]
    edges = [side.edges[kept][:, kept] for side, kept in zip((ours, theirs), nodes, strict=True)]
    colours = _stable(edges, [ours.start[nodes[0]], theirs.start[nodes[1]]])
    if colours is None:
        return None
    mapping, ambiguous = np.full(len(ours.start), MISSING), np.zeros(len(ours.start), bool)
    mapping[nodes[0]], ambiguous[nodes[0]] = nodes[1][_pair_up(colours)], _shared_colour(colours[0])

    # Twins can be paired in any order, unless they are linked to other twins: then one choice forces the next.
    tied = [np.flatnonzero(_shared_colour(colour)) for colour in colours]
    edges = [graph[kept][:, kept] for graph, kept in zip(edges, tied, strict=True)]
    colours = [colour[kept] for colour, kept in zip(colours, tied, strict=True)]
    for step in range(_MOST_TIE_BREAKS if edges[0].nnz else 0):
        paired = _pair_up(colours)
        clashes = (edges[0] != edges[1][paired][:, paired]).tocoo().row
        clashes = clashes[_shared_colour(colours[0])[clashes]]
        if not len(clashes):
            mapping[nodes[0][tied[0]]] = nodes[1][tied[1][paired]]
            break
        colours[0][clashes[0]] = colours[1][paired[clashes[0]]] = step + 2
        if (refined := _stable(edges, colours)) is None:
            break
        colours = refined
    return mapping, ambiguous


def _seeds(ours: _Side, theirs: _Side) -> Array:
    """Nodes whose near neighbourhood is unique and the same on both sides: a few changed pairs spare most."""
    mapping = np.full(len(ours.start), MISSING)
    colours = [_refine(side.edges, _refine(side.edges, side.start)) for side in (ours, theirs)]
    unique = [
        np.flatnonzero(~_shared_colour(colour) & (np.diff(side.edges.indptr) >= 3))
        for colour, side in zip(colours, (ours, theirs), strict=True)
    ]
    _, mine, other = np.intersect1d(colours[0][unique[0]], colours[1][unique[1]], return_indices=True)
    mapping[unique[0][mine]] = unique[1][other]
    return mapping


def _grow(ours: _Side, theirs: _Side, mapping: Array) -> tuple[Array, Array]:
    """Extend a partial match: pair the free nodes that share most of their matched neighbours."""
    ambiguous = np.zeros(len(mapping), bool)
    plain = [(side.edges != 0).astype(np.float32) for side in (ours, theirs)]
    for _ in range(_MOST_GROWTH_ROUNDS):
        known = np.flatnonzero(mapping >= 0)
        free = [np.flatnonzero(mapping < 0), np.flatnonzero(inverse(mapping, len(theirs.start)) < 0)]
        seen = [plain[0][free[0]][:, known], plain[1][free[1]][:, mapping[known]]]
        # Hubs are shared by nearly everyone and dominate the cost, so the busiest wait for a later round.
        cost = seen[0].sum(0).astype(float) * seen[1].sum(0)
        cheap = np.argsort(cost)[np.cumsum(np.sort(cost)) <= _MOST_COMPARISONS / 10]
        seen = [matrix[:, cheap] for matrix in seen]
        common = (seen[0] @ seen[1].T).tocoo()
        degrees = [np.diff(side.edges.indptr)[nodes] for side, nodes in zip((ours, theirs), free, strict=True)]
        jaccard = common.data / (seen[0].sum(1)[common.row] + seen[1].sum(1)[common.col] - common.data)
        gap = np.abs(degrees[0][common.row] - degrees[1][common.col]) / degrees[0][common.row]
        frame = pl.DataFrame({"a": common.row, "b": common.col, "fit": jaccard - np.minimum(gap, 1) / 4})
        fit = pl.col("fit")
        best = frame.filter(fit > 0.4).filter(fit == fit.max().over("a"), fit == fit.max().over("b"))
        sure = best.filter(pl.col("a").is_unique(), pl.col("b").is_unique())
        if sure.is_empty():
            sure = best.filter(pl.col("a").rank("ordinal").over("b") == pl.col("b").rank("ordinal").over("a"))
            sure = sure.sort("a", "b").unique("a", keep="first", maintain_order=True).unique("b", keep="first")
            ambiguous[free[0][sure["a"].to_numpy()]] = True
        if sure.is_empty():
            break
        mapping[free[0][sure["a"].to_numpy()]] = free[1][sure["b"].to_numpy()]
    return mapping, ambiguous


def _by_structure(bundle: Bundle, reference: Bundle) -> Match | None:
    sizes = len(bundle.all_codes), len(reference.all_codes)
    if min(sizes) < 0.8 * max(sizes):
        return None
    same_splits = bundle.is_split and bundle.splits.keys() == reference.splits.keys()
    found = _isomorphism(_Side(bundle, True), _Side(reference, True)) if same_splits else None
    first_items = bundle.users.size, reference.users.size
    if found is None:
        sides = _Side(bundle, False), _Side(reference, False)
        found = _isomorphism(*sides) or _grow(*sides, _seeds(*sides))
    mapping, ambiguous = found
    items = mapping[first_items[0] :]
    items = np.where(items >= 0, items - first_items[1], MISSING)
    return Match("structure", mapping[: first_items[0]], items, *np.split(ambiguous, [first_items[0]]))
