"""A release and its bundles, holding what the files say: faults and line numbers included."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from recaudit.data.arrays import Array, Sparse, binary_matrix, distinct, pair_codes
from recaudit.data.ids import IdMap, place
from recaudit.errors import RefusedError

SPLITS = ("train", "valid", "test")
UNSPLIT = "all"
EXTRAS_FOLDER = "_recaudit"  # what recaudit adds to a folder that it writes; readers pass over it


@dataclass(frozen=True, eq=False)
class Pairs:
    """User–item interactions, or user–user edges, in file order."""

    left: Array
    right: Array
    source: str
    lines: Array | None = None
    times: Array | None = None

    def __len__(self) -> int:
        return len(self.left)

    @cached_property
    def codes(self) -> Array:
        return pair_codes(self.left, self.right)

    @cached_property
    def distinct_codes(self) -> Array:
        return distinct(self.codes)

    def take(self, rows: Array) -> "Pairs":
        lines, times = (None if values is None else values[rows] for values in (self.lines, self.times))
        return Pairs(self.left[rows], self.right[rows], self.source, lines, times)

    def place(self, row: int) -> str:
        return place(self.source, None if self.lines is None else self.lines[row])


@dataclass(frozen=True, eq=False)
class Graph:
    heads: Array
    relations: Array
    tails: Array
    lines: Array
    source: str
    entities: IdMap
    relation_names: IdMap

    def __len__(self) -> int:
        return len(self.heads)

    @cached_property
    def fact_counts(self) -> Array:
        size = self.entities.size
        return np.bincount(self.heads, minlength=size) + np.bincount(self.tails, minlength=size)

    def cite(self, row: int) -> str:
        head, tail = self.entities.label(self.heads[row]), self.entities.label(self.tails[row])
        relation = self.relation_names.label(self.relations[row])
        return f"{head} –[{relation}]→ {tail} ({place(self.source, self.lines[row])})"


@dataclass(frozen=True, eq=False)
class Links:
    """Item keys beside the names of their entities: a link file, or an item list's third column."""

    items: pl.Series
    entities: pl.Series
    lines: Array
    source: str


@dataclass(frozen=True, eq=False)
class ItemText:
    keys: pl.Series
    fields: pl.DataFrame
    lines: Array
    source: str
    numbers: Array | None = None  # the item number that each row claims, if the table has such a column
    borrowed: bool = False  # from another bundle, where its alignment is checked


@dataclass(frozen=True, eq=False)
class Features:
    """A matrix that models index by item number."""

    matrix: Array
    source: str
    keys: pl.Series | None = None  # the item that each row describes, if a file says so


@dataclass(frozen=True, eq=False)
class Bundle:
    """One self-contained copy of the data, with its own numbering."""

    name: str
    layout: str
    users: IdMap
    items: IdMap
    splits: Mapping[str, Pairs]
    numbered: bool  # the files hold array positions, not names
    graph: Graph | None = None
    links: Links | None = None
    text: ItemText | None = None
    features: Features | None = None
    social: Pairs | None = None
    files: Mapping[str, str] = field(default_factory=dict)  # role → path within the release
    notes: tuple[str, ...] = ()
    unusable: tuple[str, ...] = ()  # side files that are present but could not be used, with the reason
    shapes: Mapping[str, tuple[int, int]] = field(default_factory=dict)  # of matrices, which declare one

    @property
    def is_split(self) -> bool:
        return "train" in self.splits and len(self.splits) > 1

    @cached_property
    def all_codes(self) -> Array:
        return distinct(np.concatenate([np.empty(0, np.int64), *(p.distinct_codes for p in self.splits.values())]))

    def matrix(self, *splits: str) -> Sparse:
        """The binary user × item matrix of the given splits, or of all."""
        chosen = [pairs for name, pairs in self.splits.items() if not splits or name in splits]
        users = np.concatenate([np.empty(0, np.int32), *(pairs.left for pairs in chosen)])
        items = np.concatenate([np.empty(0, np.int32), *(pairs.right for pairs in chosen)])
        return binary_matrix(users, items, (self.users.size, self.items.size))

    def describe_pair(self, user: int, item: int) -> str:
        return f"user {self.users.label(user)}, item {self.items.label(item)}"

    def noting(self, *notes: str) -> "Bundle":
        return replace(self, notes=(*self.notes, *notes))


@dataclass(frozen=True, eq=False)
class Release:
    """A folder of one or more bundles. Get one from `recaudit.read` or `recaudit.from_frames`."""

    name: str
    bundles: tuple[Bundle, ...]
    root: Path | None = None  # the folder that file paths are relative to
    source: Path | None = None  # the folder or file that was asked for
    unused: tuple[str, ...] = ()
    synthetic: bool = False
    ignore: tuple[str, ...] = ()
    strict: bool = False
    settings: Mapping[str, Any] = field(default_factory=dict)  # how each bundle was read, for writing it back alike
    keep_alive: object = field(default=None, repr=False)  # an unpacked archive is deleted with its release

    def bundle(self, name: str) -> Bundle:
        found = [b for b in self.bundles if b.name == name] or [b for b in self.bundles if Path(b.name).name == name]
        if len(found) != 1:
            raise RefusedError(
                f"no single bundle is called {name}; choose from {', '.join(b.name for b in self.bundles)}"
            )
        return found[0]

    def __repr__(self) -> str:
        return f"Release({self.name!r}, bundles={[bundle.name for bundle in self.bundles]})"
