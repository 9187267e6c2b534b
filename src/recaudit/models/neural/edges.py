"""Edges in CSR order. A message travels from an edge's column to its row."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import scipy.sparse as sp

from recaudit import jit
from recaudit.data.arrays import Array, Sparse
from recaudit.data.dataset import Facts


@jit.serial
def _pick(starts: Array, rows: Array, kept: Array) -> tuple[Array, Array]:
    new_starts = np.zeros(len(rows) + 1, np.int64)
    picked, count = np.empty((starts[rows + 1] - starts[rows]).sum() + 1, np.int64), 0
    for position, row in enumerate(rows):
        for edge in range(starts[row], starts[row + 1]):
            picked[count] = edge
            count += kept[edge] if len(kept) else True
        new_starts[position + 1] = count
    return new_starts, picked[:count]


@jit.serial
def _number_in_order(columns: Array, known: Array, size: int) -> tuple[Array, Array]:
    """Renumber columns so that the known nodes come first and the rest follow in rising order."""
    position = np.full(size, -1, np.int32)
    for column in columns:
        position[column] = -2
    nodes, count = np.empty(size, np.int64), len(known)
    for at, node in enumerate(known):
        nodes[at], position[node] = node, at
    for node in range(size):
        if position[node] == -2:
            nodes[count], position[node] = node, count
            count += 1
    return position[columns], nodes[:count]


@dataclass(frozen=True, eq=False)
class Edges:
    starts: Array
    columns: Array
    n_columns: int
    weights: Array = field(default_factory=lambda: np.empty(0, np.float32))  # empty: all 1
    types: Array = field(default_factory=lambda: np.empty(0, np.int32))
    symmetric: bool = False  # then the edges are their own transpose

    @classmethod
    def of(cls, matrix: Sparse, symmetric: bool = False) -> "Edges":
        matrix = sp.csr_array(matrix)
        matrix.sort_indices()
        columns, weights = matrix.indices.astype(np.int32, copy=False), matrix.data.astype(np.float32, copy=False)
        return cls(matrix.indptr.astype(np.int64), columns, matrix.shape[1], weights, symmetric=symmetric)

    def __len__(self) -> int:
        return len(self.columns)

    @property
    def n_rows(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def degrees(self) -> Array:
        return np.diff(self.starts)

    @cached_property
    def rows(self) -> Array:
        return np.repeat(np.arange(self.n_rows, dtype=np.int32), self.degrees)

    def select(self, kept: Array | None = None, rows: Array | None = None) -> "Edges":
        """The edges that a mask keeps, in the given rows only, which become rows 0, 1, …"""
        if kept is None and rows is None:
            return self
        rows = np.arange(self.n_rows) if rows is None else rows.astype(np.int64, copy=False)
        starts, picked = _pick(self.starts, rows, np.empty(0, bool) if kept is None else kept)
        columns, weights, types = (
            part.take(picked) if len(part) else part for part in (self.columns, self.weights, self.types)
        )
        return Edges(starts, columns, self.n_columns, weights, types)

    def scaled(self, factor: float) -> "Edges":
        return replace(self, weights=self.weights * np.float32(factor))

    def unweighted(self) -> "Edges":
        return replace(self, weights=np.empty(0, np.float32))

    def matrix(self) -> Sparse:
        weights = self.weights if len(self.weights) else np.ones(len(self), np.float32)
        return sp.csr_array((weights, self.columns, self.starts), shape=(self.n_rows, self.n_columns))

    def hops(self, targets: Array, layers: int, kept: Array | None = None) -> tuple[Array, list["Edges"]]:
        """Only what `layers` rounds of messages to the targets depend on.

        Returns the input nodes, and edges for each round from first to last. Every round's rows are the first of
        those nodes, and the targets come first of all.
        """
        nodes, rounds = targets.astype(np.int64), []
        for _ in range(layers):
            edges = self.select(kept, nodes)
            columns, nodes = _number_in_order(edges.columns, nodes, self.n_columns)
            rounds.append(replace(edges, columns=columns, n_columns=len(nodes)))
        return nodes, rounds[::-1]


def inverse_root(degrees: Array) -> Array:
    return np.where(degrees > 0, 1 / np.sqrt(np.maximum(degrees, 1)), 0).astype(np.float32)


def normalised(edges: Edges) -> Edges:
    """D^-½ A D^-½ for an undirected graph, with its own degrees."""
    scale = inverse_root(edges.degrees)
    return replace(edges, weights=np.repeat(scale, edges.degrees) * scale[edges.columns], symmetric=True)


def adjacency(train: Sparse, self_loops: bool = False) -> Edges:
    """The normalised user–item graph, users first."""
    matrix = sp.block_array([[None, train], [train.T, None]], format="csr")
    return normalised(Edges.of(matrix + sp.eye_array(matrix.shape[0]) if self_loops else matrix))


def row_means(matrix: Sparse) -> Edges:
    edges = Edges.of(matrix)
    sums = np.asarray(matrix.sum(axis=1), np.float32).ravel()
    return replace(edges, weights=edges.weights / np.repeat(sums, edges.degrees))


def typed_edges(facts: Facts) -> Edges:
    """Each triple in both directions; the inverse of relation r has type r + the number of relations."""
    heads, tails = np.concatenate([facts.heads, facts.tails]), np.concatenate([facts.tails, facts.heads])
    types = np.concatenate([facts.relations, facts.relations + facts.n_relations])
    order = np.lexsort((types, tails, heads))
    starts = np.concatenate([[0], np.cumsum(np.bincount(heads, minlength=facts.n_entities))])
    return Edges(starts, tails[order].astype(np.int32), facts.n_entities, types=types[order].astype(np.int32))
