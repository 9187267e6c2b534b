"""For each kind of side data, the likely numberings: which of its rows each item (or user) could really mean."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from recaudit.data.arrays import MISSING, Array, binary_matrix, extent, lookup, unit_rows
from recaudit.data.ids import IdMap, positions
from recaudit.data.joins import NameJoin, feature_rows, number_names, parse_offset, shift, string_sorted
from recaudit.data.release import Bundle
from recaudit.features.text import text_vectors
from recaudit.features.vectors import Vectors, unit_vectors

NEAR_OFFSETS = 5
_TEXT_CHARACTERS = 600


@dataclass(frozen=True, eq=False)
class Side:
    kind: str
    source: str
    size: int  # its number of rows
    numberings: dict[str, Array]  # always has "shipped"; MISSING where a numbering gives no row
    vectors: Callable[
        [Array], Vectors
    ]  # unit vectors, a row per row of the side data; only the marked ones need be right
    positions: Array  # what an offset is added to

    def rows(self, numbering: str) -> Array:
        if numbering in self.numberings:
            return self.numberings[numbering]
        return shift(self.positions, parse_offset(numbering), self.size)


def _side(
    kind: str,
    source: str,
    size: int,
    vectors: Callable[[Array], Vectors],
    known: dict[str, Array],
    start: Array,
    blocks: tuple[int, ...] = (),
) -> Side:
    offsets = [sign * step for step in range(1, NEAR_OFFSETS + 1) for sign in (1, -1)] + [
        n for n in blocks if n > NEAR_OFFSETS
    ]
    numberings = {
        **known,
        "string-sorted": shift(lookup(string_sorted(extent(start)), start), 0, size),
        **{f"offset:{offset}": shift(start, offset, size) for offset in offsets},
    }
    return Side(kind, source, size, numberings, vectors, start)


def _neighbours(heads: Array, tails: Array, size: int) -> Callable[[Array], Vectors]:
    """TF-IDF over a node's neighbours and itself, so that a direct link counts too."""

    def vectors(wanted: Array) -> Vectors:
        degrees = np.bincount(heads, minlength=size) + np.bincount(tails, minlength=size)
        outgoing, incoming, own = (
            np.flatnonzero(wanted[heads]),
            np.flatnonzero(wanted[tails]),
            np.flatnonzero(wanted & (degrees > 0)),
        )
        rows, columns = (heads[outgoing], tails[incoming], own), (tails[outgoing], heads[incoming], own)
        matrix = binary_matrix(np.concatenate(rows), np.concatenate(columns), (size, size))
        matrix.data = (1 + np.log((1 + size) / np.minimum(2 + degrees, 1 + size))).astype(np.float32)[matrix.indices]
        return unit_rows(matrix)

    return vectors


def _names_as_numbers(ids: IdMap, size: int) -> Array:
    return shift(ids.names.cast(pl.Int64, strict=False).fill_null(MISSING).to_numpy(), 0, size)


def sides_of(bundle: Bundle, join: NameJoin | None, text_rows: tuple[Array, str] | None) -> dict[str, Side]:
    numbers, sides = np.arange(bundle.items.size), []
    if (graph := bundle.graph) is not None and (bundle.numbered or join is not None):
        size = graph.entities.size
        known = {"shipped": shift(numbers, 0, size) if bundle.numbered or join is None else join.entity}
        if join is not None:
            known["name"] = join.entity
        if graph.entities.named and (bundle.numbered or bundle.links is not None):
            known["ids-as-names"] = graph.entities.numbers_of(
                number_names(len(numbers)) if bundle.numbered else bundle.items.names
            )
        # Where names place the items, another block of entities (users, say) is no candidate however it behaves.
        blocks = (bundle.users.size, size - len(numbers)) if bundle.numbered and join is None else ()
        start = numbers if bundle.numbered else known["shipped"]
        sides.append(
            _side("graph", graph.source, size, _neighbours(graph.heads, graph.tails, size), known, start, blocks)
        )
    if (text := bundle.text) is not None and text_rows is not None and (text_rows[0] >= 0).any():
        known = {"shipped": text_rows[0]}
        if bundle.numbered:
            known |= {
                "name": positions(bundle.items.names, text.keys),
                "ids-as-names": positions(number_names(len(numbers)), text.keys),
            }
        fields = text.fields.select(pl.all().str.head(_TEXT_CHARACTERS))
        sides.append(_side("text", text.source, len(text.keys), lambda _: text_vectors(fields), known, text_rows[0]))
    if (features := bundle.features) is not None:
        size = len(features.matrix)
        known = {"shipped": feature_rows(bundle, features, by_name=False)}
        if features.keys is not None and bundle.items.named:
            known["name"] = feature_rows(bundle, features)
        elif bundle.numbered:
            known["ids-as-names"] = _names_as_numbers(bundle.items, size)
        start = numbers if bundle.numbered else known["shipped"]
        sides.append(_side("features", features.source, size, lambda _: _centred(features.matrix), known, start))
    if (social := bundle.social) is not None and len(social):
        users, size = np.arange(bundle.users.size), max(bundle.users.size, extent(social.left, social.right))
        known = {
            "shipped": users,
            **({"ids-as-names": _names_as_numbers(bundle.users, size)} if bundle.numbered else {}),
        }
        sides.append(_side("social", social.source, size, _neighbours(social.left, social.right, size), known, users))
    return {side.kind: side for side in sides}


def _centred(matrix: Array) -> Array:
    values = np.nan_to_num(np.asarray(matrix, np.float32), posinf=0, neginf=0)
    return unit_vectors(values - values.mean(axis=0))
