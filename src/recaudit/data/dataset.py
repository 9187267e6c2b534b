"""Model input, and the one function that makes it from a bundle."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from recaudit.data.arrays import (
    MISSING,
    Array,
    Sparse,
    binary_matrix,
    distinct,
    inverse,
    lookup,
    pair_codes,
    row_numbers,
    split_codes,
)
from recaudit.data.ids import without_type
from recaudit.data.joins import feature_rows, gather, item_entities, text_rows
from recaudit.data.leaks import leaked_social_edges, leaked_triples
from recaudit.data.matching import Match
from recaudit.data.pairs import Pairs
from recaudit.data.protocol import EvaluationProtocol
from recaudit.data.release import UNSPLIT, Bundle
from recaudit.data.sequences import Sequences, has_order, joined_in_order, with_order
from recaudit.data.sides import FeatureMatrix, Graph
from recaudit.data.splitting import Partition, carve_validation, partition
from recaudit.errors import RefusedError

IDENTIFIER_FIELDS = ("type", "name", "title")
_MOST_ITEM_TYPES = 50  # a column with more values than this is not a list of types
_LEAST_DISTINCT_NAMES = 0.1  # as a share of all, digits aside: `film, part 1`, `film, part 2`, … are codes
_OUR_SPLITS = {
    "random-per-user": "each user's pairs were split 60/20/20 at random (seed {seed})",
    "last-item": "each user's last item is held out for test and the one before it for validation",
    "by-time": "it was cut 60/20/20 by time",
    "held-out-users": "its users were split 60/20/20 at random, and a held-out user's items 80/20 (seed {seed})",
}


class NoModelInputError(RefusedError):
    """The bundle lacks the splits that any model needs."""


def item_types(text: pl.DataFrame | None, keys: pl.Series) -> pl.Series | None:
    """From a `type` column, or from prefixes such as model:x; None unless there are a few."""
    types = text["type"] if text is not None and "type" in text else type_prefixes(keys)
    if not 1 < types.drop_nulls().n_unique() <= _MOST_ITEM_TYPES:
        return None
    return types.fill_null("unknown")


@dataclass(frozen=True, eq=False)
class Facts:
    """Distinct triples in which item i is entity i."""

    heads: Array
    relations: Array
    tails: Array
    n_entities: int

    @property
    def n_relations(self) -> int:
        return int(self.relations.max(initial=0)) + 1


@dataclass(frozen=True, eq=False)
class Dataset:
    """Binary user × item CSR matrices, with side data arranged by item number."""

    name: str
    train: Sparse
    valid: Sparse
    test: Sparse
    user_keys: pl.Series
    item_keys: pl.Series
    facts: Facts | None = None
    social: Sparse | None = None
    text: pl.DataFrame | None = None
    features: Array | None = None
    carved: bool = False  # validation was taken out of the shipped training split
    made_here: tuple[str, ...] = ()  # the held-out splits that the release did not ship
    leaked_pairs: int = 0  # shipped held-out pairs that are edges of the graph
    notes: tuple[str, ...] = ()
    protocol: EvaluationProtocol = field(default_factory=EvaluationProtocol)
    feature_matrices: Mapping[str, Array] = field(default_factory=dict)  # all of them; `features` is the first
    events: Mapping[str, Pairs] = field(default_factory=dict)  # by split: its rows, if train has an order or times
    histories: Mapping[str, Pairs] = field(default_factory=dict)  # by held-out split, where that is not just train
    negatives: Mapping[str, Pairs] = field(default_factory=dict)  # by held-out split, as shipped
    valid_in_train: bool = False  # this is the copy for a last fit, whose train holds the validation pairs too

    @property
    def n_users(self) -> int:
        return int(self.train.shape[0])

    @property
    def n_items(self) -> int:
        return int(self.train.shape[1])

    @cached_property
    def item_types(self) -> pl.Series | None:
        return item_types(self.text, self.item_keys)

    @cached_property
    def sequences(self) -> Sequences | None:
        """Each user's training items in order, with their times if there are any; None where there is no order."""
        return Sequences.of(self.events["train"], self.n_users) if self.events else None

    @property
    def has_times(self) -> bool:
        return self.sequences is not None and self.sequences.times is not None

    @property
    def holds_out_sessions(self) -> bool:
        """Whether each test user is a session of its own, whose last item is held out."""
        if self.protocol.holdout != "last-item" or "test" not in self.histories:
            return False
        return not np.diff(self.train.indptr)[self.histories["test"].left].any()

    @cached_property
    def prepared(self) -> dict[Any, Any]:
        """What evaluation has worked out from this data, kept for the next model. A changed copy starts afresh."""
        return {}

    @cached_property
    def checksum(self) -> str:
        """Covers everything that a neural run can see, and what it is ranked among."""
        digest = hashlib.sha256(repr(self.train.shape).encode())
        matrices = [matrix for matrix in (self.train, self.valid, self.test, self.social) if matrix is not None]
        arrays = [part for matrix in matrices for part in (matrix.indptr, matrix.indices)]
        if self.facts is not None:
            arrays += [self.facts.heads, self.facts.relations, self.facts.tails, np.array([self.facts.n_entities])]
        for values in arrays:
            digest.update(len(values).to_bytes(8, "little") + values.astype("<i4").tobytes())
        # Data with neither keeps the checksum that its stored studies were filed under.
        for part, by_split in (("histories", self.histories), ("negatives", self.negatives)):
            for split in sorted(by_split):
                codes = by_split[split].distinct_codes
                digest.update(f"{split} {part} {len(codes)}".encode() + codes.astype("<i8").tobytes())
        return digest.hexdigest()

    @cached_property
    def shipped_train(self) -> Sparse:
        """The release's own training pairs: carved validation pairs are among them."""
        return union(self.train, self.valid) if self.carved else self.train

    def matrix_of(self, pairs: Pairs) -> Sparse:
        return binary_matrix(pairs.left, pairs.right, self.train.shape)

    def with_protocol(self, protocol: EvaluationProtocol) -> "Dataset":
        return self if protocol == self.protocol else replace(self, protocol=protocol)

    @cached_property
    def with_validation_in_train(self) -> "Dataset":
        """A copy whose train holds the validation pairs, and the histories of users held out for validation."""
        if self.valid_in_train:
            return self
        train = union(self.train, self.valid)
        events = [self.events[split] for split in ("train", "valid") if split in self.events]
        if "valid" in self.histories:
            history = self.histories["valid"]
            newcomers = history.take(np.diff(self.train.indptr)[history.left] == 0)
            train = union(train, self.matrix_of(newcomers))
            events.insert(1, newcomers)
        if not self.events:
            return replace(self, train=train, valid_in_train=True)
        joined = joined_in_order(events, one_after_another=self.protocol.holdout == "last-item")
        return replace(self, train=train, events={**self.events, "train": joined}, valid_in_train=True)

    def on_all_training_pairs(self) -> "Dataset":
        """Undo the carving, for the refit that matches a published two-way split."""
        return self.with_validation_in_train if self.carved else self

    def for_last_fit(self, *, undo_carving: bool = True) -> "Dataset":
        """What a model is fitted on once its settings are chosen. It is this very object if no new fit is needed."""
        if self.protocol.refit or (self.carved and undo_carving):
            return self.with_validation_in_train
        return self


def union(first: Sparse, second: Sparse) -> Sparse:
    """The binary matrix of the pairs that are in either."""
    both = first + second
    both.data[:] = 1
    return both


def type_prefixes(keys: pl.Series) -> pl.Series:
    return keys.str.extract(r"^([A-Za-z_]+):")


def descriptive(keys: pl.Series) -> bool:
    """Whether names are words (`org/llama-chat`) and not codes (`artist:2`, `B00X4WHP5E`)."""
    names = without_type(keys.drop_nulls())
    wordy = names.str.contains(r"\p{L}{2}.*[\s/,].*\p{L}{2}|\p{Han}{2}")
    if wordy.sum() <= len(keys) / 2:
        return False
    return names.str.replace_all(r"\d", "").n_unique() > _LEAST_DISTINCT_NAMES * len(keys)


def item_fields(bundle: Bundle) -> pl.DataFrame | None:
    """A row of text per item number. Descriptive item names count as text."""
    fields: dict[str, pl.Series] = {}
    if bundle.text is not None:
        rows = text_rows(bundle.items, bundle.text)[0]
        if (rows >= 0).any():
            fields = {column.name: gather(column, rows) for column in bundle.text.fields}
    names = bundle.items.names
    if "name" not in fields and descriptive(names):
        fields = {"name": without_type(names), **fields}
        types = type_prefixes(names)
        if types.null_count() < len(types) / 2:
            fields = {"type": types, **fields}
    return pl.DataFrame(fields) if fields else None


def items_first(entity_of_item: Array, n_entities: int) -> Array:
    """The old-to-new entity numbering that puts item i's entity at i and keeps the others in order after them."""
    new = np.full(n_entities, MISSING, np.int64)
    items = np.flatnonzero(entity_of_item >= 0)[::-1]
    new[entity_of_item[items]] = items
    others = np.flatnonzero(new < 0)
    new[others] = len(entity_of_item) + np.arange(len(others))
    return new


def make_facts(heads: Array, relations: Array, tails: Array, n_entities: int) -> Facts:
    triples = pl.DataFrame({"head": heads, "relation": relations, "tail": tails}).cast(pl.Int32)
    triples = triples.unique().sort("head", "relation", "tail")
    return Facts(triples["head"].to_numpy(), triples["relation"].to_numpy(), triples["tail"].to_numpy(), n_entities)


def _facts(graph: Graph, entity_of_item: Array, keep: Array) -> Facts:
    new = items_first(entity_of_item, graph.entities.size)
    triples = pl.DataFrame(
        {"head": new[graph.heads[keep]], "relation": graph.relations[keep], "tail": new[graph.tails[keep]]}
    )
    # Items that share an entity each get its facts.
    sharers = np.flatnonzero((entity_of_item >= 0) & (new[entity_of_item] != np.arange(len(entity_of_item))))
    if len(sharers):
        copies = pl.DataFrame({"owner": new[entity_of_item[sharers]], "copy": sharers})
        for end in ("head", "tail"):
            shared = triples.join(copies, left_on=end, right_on="owner").with_columns(pl.col("copy").alias(end))
            triples = pl.concat([triples, shared.select("head", "relation", "tail")])
    n_entities = max(int(new.max()) + 1, len(entity_of_item))
    return make_facts(
        triples["head"].to_numpy(), triples["relation"].to_numpy(), triples["tail"].to_numpy(), n_entities
    )


@dataclass(frozen=True, eq=False)
class _SideData:
    """A bundle's graph and social edges, brought into a dataset's numbering."""

    base: Dataset
    bundle: Bundle
    users: Array  # the dataset's number for each of the bundle's users
    items: Array

    def codes_in_bundle(self, splits: list[str]) -> Array:
        """The pairs of these splits of the dataset, in the bundle's numbering."""
        own_users = inverse(self.users, self.base.n_users)
        own_items = inverse(self.items, self.base.n_items)
        codes = [np.empty(0, np.int64)]
        for split in splits:
            matrix = getattr(self.base, split)
            left = own_users[row_numbers(matrix)]
            right = own_items[matrix.indices]
            codes.append(pair_codes(left, right)[(left >= 0) & (right >= 0)])
        return distinct(np.concatenate(codes))

    def add_social(self, dataset: Dataset, edges: Pairs) -> Dataset:
        if self.base.made_here:
            # Where the items are people, the edges may be the very pairs that were held out.
            ours = Pairs(*split_codes(self.codes_in_bundle(list(self.base.made_here))), source="")
            leak = leaked_social_edges(replace(self.bundle, splits={"test": ours}))
            if leak is not None and leak.triples.any():
                edges = edges.take(~leak.triples)
                note = f"{leak.triples.sum():,} social edges repeat pairs held out here and were dropped"
                dataset = replace(dataset, notes=(*dataset.notes, note))
        left = lookup(self.users, edges.left)
        right = lookup(self.users, edges.right)
        inside = (left >= 0) & (right >= 0)
        return replace(dataset, social=binary_matrix(left[inside], right[inside], (dataset.n_users, dataset.n_users)))

    def add_graph(self, dataset: Dataset, graph: Graph, numbering: str) -> Dataset:
        bundle = self.bundle
        entity_of_item = lookup(item_entities(bundle, numbering), inverse(self.items, dataset.n_items))
        keep = np.ones(len(graph), bool)
        if self.base.made_here:
            keep = ~leaked_triples(bundle, graph, self.codes_in_bundle(list(self.base.made_here))).triples
        if not keep.all():
            note = f"{(~keep).sum():,} edges of {bundle.name}'s graph repeat pairs held out here and were dropped"
            dataset = replace(dataset, notes=(*dataset.notes, note))
        if not (entity_of_item >= 0).any():
            return dataset
        shipped = [split for split in ("valid", "test") if split not in self.base.made_here]
        leak = leaked_triples(bundle, graph, self.codes_in_bundle(shipped))
        return replace(dataset, facts=_facts(graph, entity_of_item, keep), leaked_pairs=len(leak.pairs))


def with_side_data(base: Dataset, bundle: Bundle, numbering: str | None, match: Match | None = None) -> Dataset:
    """`base` with a bundle's graph and social edges. `match` leads from that bundle's numbers to those of `base`."""
    if match is None:
        sides = _SideData(base, bundle, np.arange(base.n_users), np.arange(base.n_items))
    else:
        sides = _SideData(base, bundle, match.users, match.items)
    dataset = replace(base, name=bundle.name, facts=None, social=None, leaked_pairs=0)
    if bundle.social is not None:
        dataset = sides.add_social(dataset, bundle.social)
    if numbering is not None and bundle.graph is not None:
        dataset = sides.add_graph(dataset, bundle.graph, numbering)
    return dataset


def _feature_matrices(bundle: Bundle, by_name: bool) -> dict[str, Array]:
    """Each item matrix that can be joined to the items, with a row per item number."""
    matrices = {}
    for name, features in bundle.attributes_of(FeatureMatrix).items():
        rows = feature_rows(bundle, features, by_name=by_name)
        if (rows >= 0).any():
            matrices[name] = features.matrix[rows].astype(np.float32, copy=False)
            matrices[name][rows < 0] = 0
    return matrices


def _partition(bundle: Bundle, protocol: EvaluationProtocol, seed: int) -> Partition:
    shipped = {name: pairs for name, pairs in bundle.splits.items() if len(pairs)}
    if UNSPLIT in shipped:
        parts = partition(with_order(shipped[UNSPLIT]), protocol.holdout, seed=seed)
    else:
        parts = Partition(shipped, dict(bundle.histories))
    if "train" not in parts.splits or "test" not in parts.splits:
        present = ", ".join(parts.splits) or "no interactions"
        raise NoModelInputError(f"{bundle.name} needs a training and a test split to run a model, but has {present}")
    return parts


def to_dataset(
    bundle: Bundle, *, numbering: str | None, seed: int = 0, protocol: EvaluationProtocol | None = None
) -> Dataset:
    """`numbering` says how the graph joins the items ("name", "shipped", …); None leaves the graph out.

    `protocol` overrules the bundle's own. Its holdout says how unsplit data is split.
    """
    protocol = protocol or bundle.protocol
    notes = []
    made_here: tuple[str, ...] = ()
    if UNSPLIT in bundle.splits:
        if protocol.holdout == "shipped":
            protocol = protocol.changed(holdout="random-per-user")
        made_here = ("valid", "test")
        notes.append(f"the data is unsplit, so {_OUR_SPLITS[protocol.holdout].format(seed=seed)}")
    parts = _partition(bundle, protocol, seed)

    splits = dict(parts.splits)
    histories = dict(parts.histories)
    negatives = dict(bundle.negatives)
    if "valid" in splits and np.array_equal(splits["valid"].distinct_codes, splits["test"].distinct_codes):
        del splits["valid"]
        notes.append("the validation split is a copy of the test split and was not used")
    carved = "valid" not in splits
    if carved:
        splits["train"], splits["valid"] = carve_validation(with_order(splits["train"]), seed, protocol.holdout)
        if not len(splits["valid"]):
            raise NoModelInputError(
                f"{bundle.name} has no validation split, and no user has two training pairs to carve one"
            )
        histories.pop("valid", None)
        negatives.pop("valid", None)
        made_here = made_here or ("valid",)
        how = "the latest" if protocol.is_temporal and has_order(splits["train"]) else f"seed {seed}"
        notes.append(f"no validation split: {len(splits['valid']):,} pairs were carved from train ({how})")

    shape = (bundle.users.size, bundle.items.size)
    matrices = {name: binary_matrix(pairs.left, pairs.right, shape) for name, pairs in splits.items()}
    feature_matrices = _feature_matrices(bundle, by_name=numbering != "shipped")
    base = Dataset(
        bundle.name,
        matrices["train"],
        matrices["valid"],
        matrices["test"],
        bundle.users.labels,
        bundle.items.labels,
        text=item_fields(bundle),
        features=next(iter(feature_matrices.values()), None),
        carved=carved,
        made_here=made_here,
        notes=tuple(notes),
        protocol=protocol,
        feature_matrices=feature_matrices,
        events=splits if has_order(splits["train"]) else {},
        histories=histories,
        negatives=negatives,
    )
    return with_side_data(base, bundle, numbering)
