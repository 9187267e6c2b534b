"""Bundles of one release often share a table or their training pairs. What follows from those is worked out once."""

import hashlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from threading import Lock
from typing import Any, TypeVar

from recaudit.checks.nearest import Nearest, nearest_columns
from recaudit.checks.vectors import centred_vectors, code_vectors, word_counts, word_vectors
from recaudit.data.arrays import Array, Sparse
from recaudit.data.sides import Attribute, FeatureMatrix, TextTable
from recaudit.features.vectors import Vectors

Result = TypeVar("Result")


def digest(*arrays: Array) -> bytes:
    """A key for arrays by their content."""
    hashed = hashlib.blake2b()
    for values in arrays:
        hashed.update(repr((values.shape, values.dtype)).encode())
        hashed.update(values.tobytes())
    return hashed.digest()


@dataclass(frozen=True, eq=False)
class SharedWork:
    _results: dict[Hashable, Any] = field(default_factory=dict)
    _locks: dict[Hashable, Lock] = field(default_factory=dict)

    def once(self, key: Hashable, work: Callable[[], Result]) -> Result:
        """Bundles are examined on threads, so the second to ask waits for the first."""
        with self._locks.setdefault(key, Lock()):
            if key not in self._results:
                self._results[key] = work()
        result: Result = self._results[key]
        return result

    def nearest(self, likes: Sparse) -> Nearest:
        key = ("nearest", likes.shape, digest(likes.indptr, likes.indices))
        return self.once(key, lambda: nearest_columns(likes))

    def word_counts(self, table: TextTable, column: str | None = None) -> Sparse:
        """Of one column, or of all together."""
        if column is not None:
            return self.once(("counts", table, column), lambda: word_counts(table.fields[column]))
        first, *others = (self.word_counts(table, name) for name in table.fields.columns)
        return sum(others, first)

    def wordiest_columns(self, table: TextTable) -> list[str]:
        return sorted(table.fields.columns, key=lambda column: -self.word_counts(table, column).nnz)

    def vectors(self, attribute: Attribute, column: str | None = None) -> Vectors:
        """A unit vector for each row of an attribute, or of one column of text."""
        return self.once(("vectors", attribute, column), lambda: self._make_vectors(attribute, column))

    def _make_vectors(self, attribute: Attribute, column: str | None) -> Vectors:
        if isinstance(attribute, TextTable):
            return word_vectors(self.word_counts(attribute, column))
        if isinstance(attribute, FeatureMatrix):
            return centred_vectors(attribute.matrix)
        return code_vectors(attribute)
