"""Vectors that make two nodes of a graph similar when they share neighbours or are linked."""

import numpy as np

from recaudit.data.arrays import Array, Sparse, binary_matrix
from recaudit.data.dataset import Facts
from recaudit.features.text import tfidf


def neighbour_vectors(heads: Array, tails: Array, size: int, rows: int | None = None) -> Sparse:
    """TF-IDF over neighbours for the first `rows` nodes. A node counts as its own neighbour, so links count too."""
    rows = size if rows is None else rows
    left, right = np.concatenate([heads, tails]), np.concatenate([tails, heads])
    if rows < size:
        left, right = left[left < rows], right[left < rows]
    linked = np.flatnonzero(np.bincount(left[right < rows], minlength=rows))
    return tfidf(binary_matrix(np.concatenate([left, linked]), np.concatenate([right, linked]), (rows, size)))


def graph_vectors(facts: Facts, n_items: int) -> Sparse:
    return neighbour_vectors(facts.heads, facts.tails, facts.n_entities, n_items)
