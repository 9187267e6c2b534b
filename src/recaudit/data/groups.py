"""Bundles that hold the same interactions, and what one of them can lend another."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from recaudit.data.arrays import MISSING, Array
from recaudit.data.ids import IdMap
from recaudit.data.item_text import item_fields
from recaudit.data.joins import gather, number_names
from recaudit.data.matching import Match, likeness, match_bundles
from recaudit.data.release import Bundle
from recaudit.data.sides import TextTable

_FEW_BUNDLES = 8  # up to this many, each is tried against every group
_GROUPS_TRIED = 3  # among more, only against the likeliest, which keeps the cost linear


@dataclass(frozen=True, eq=False)
class Group:
    reference: Bundle
    members: list[tuple[Bundle, Match]]  # the other bundles, each with its match to the reference

    @property
    def bundles(self) -> list[Bundle]:
        return [self.reference, *(bundle for bundle, _ in self.members)]

    def match(self, name: str) -> Match | None:
        return next((match for bundle, match in self.members if bundle.name == name), None)


def _what_it_lacks(bundle: Bundle) -> tuple[bool, ...]:
    return (not bundle.items.named, not bundle.is_split, not bundle.users.named, bundle.text is None)


def group_bundles(bundles: Sequence[Bundle]) -> list[Group]:
    """The reference is the bundle that knows most: names first, then splits, then text."""
    ordered = sorted(bundles, key=_what_it_lacks)
    alike = likeness(ordered) if len(ordered) > _FEW_BUNDLES else None
    groups: dict[int, Group] = {}  # by the position of the reference
    for position, bundle in enumerate(ordered):
        references = np.array(list(groups), int)
        if alike is not None:
            references = references[alike[position, references] > 0]
            references = references[np.argsort(-alike[position, references], kind="stable")[:_GROUPS_TRIED]]
        for reference in references:
            match = match_bundles(bundle, ordered[reference])
            if match is not None:
                groups[reference].members.append((bundle, match))
                break
        else:
            groups[position] = Group(bundle, [])
    return list(groups.values())


def _id_table(reference: IdMap, numbers: Array, ambiguous: Array) -> pl.DataFrame:
    return pl.DataFrame(
        {
            "number": np.arange(len(numbers)),
            "reference_number": pl.Series(numbers).replace(MISSING, None),
            "name": gather(reference.names, numbers),
            "ambiguous": ambiguous,
        }
    )


def recovered_ids(bundle: Bundle, reference: Bundle, match: Match) -> dict[str, pl.DataFrame]:
    """For users and items without names here: each number's name and number in the reference."""
    tables = {}
    if not bundle.users.named:
        tables["users"] = _id_table(reference.users, match.users, match.ambiguous_users)
    if not bundle.items.named:
        tables["items"] = _id_table(reference.items, match.items, match.ambiguous_items)
    return tables


def with_borrowed_text(bundle: Bundle, group: Group) -> Bundle:
    """A nameless bundle gets the reference's text. Swapping structural twins changes no interaction, so they do too."""
    match = group.match(bundle.name)
    text = bundle.text
    has_own_text = text is not None and not text.borrowed and text is not group.reference.text
    if match is None or bundle.items.named or has_own_text:
        return bundle
    fields = item_fields(group.reference)
    if fields is None:
        return bundle
    borrowed = TextTable(
        number_names(bundle.items.size),
        pl.DataFrame([gather(column, match.items) for column in fields]),
        np.zeros(bundle.items.size, int),
        f"the text of {group.reference.name}",
        borrowed=True,
    )
    note = f"item text was attached through the match with {group.reference.name}"
    bundle = bundle.with_attribute("items", borrowed)
    return bundle if note in bundle.notes else bundle.noting(note)
