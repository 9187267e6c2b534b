"""Choose the views of a bundle's items (or users) to set against each other, and find columns sorted on their own."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
import polars as pl

from recaudit.checks.agreement import LEAST_ITEMS, Agreement, compare_views, distinctive_rows
from recaudit.checks.joined import JoinedBundle
from recaudit.checks.rowscan import scan_rows, supported_rows
from recaudit.checks.shared import digest
from recaudit.checks.stretches import scan_axis
from recaudit.data.arrays import Array, column_counts, lookup
from recaudit.data.sides import Attribute, TextTable

RELATED_Z = 4.0
_UNRELATED_Z = 3.0
_MOST_COLUMNS = 4  # of one table, the wordiest; their pairs grow with the square
_MOST_PAIRS = 15
_SORTED_CHARACTERS = 40
_SORTED_SHARE = 0.9  # of the neighbouring rows that are in order; collations differ, and chance gives half
# A word tells of an item if at least two rows have it, and at most this share.
_COMMON_WORD_SHARE = 0.2
_WORDY_SHARE = 0.7  # a column in which this many rows have a telling word should relate to something
_CODE_SHARE = 0.3  # one with fewer holds codes or bare names, which are rightly sorted and unrelated
_LEAST_SUSPECTS_PROBED = 10


@dataclass(frozen=True)
class View:
    """An attribute, or one column of a table."""

    name: str
    attribute: Attribute
    column: str | None = None

    @property
    def label(self) -> str:
        source = self.attribute.source
        return source if self.column is None else f"the {self.column} of {source}"


@dataclass(frozen=True, eq=False)
class ViewPair:
    one: View
    other: View
    numbers: Array  # of the items that were ranked, in the order of `agreement.ranks`
    agreement: Agreement

    def suspects(self) -> Array:
        numbers: Array = self.numbers[self.agreement.suspects()]
        return numbers


@dataclass(frozen=True)
class SortedColumn:
    view: View
    is_certain: bool  # its words should have related it to something, as the others' do


def _distinctive(joined: JoinedBundle, view: View) -> Array:
    vectors = joined.cache.vectors(view.attribute, view.column)
    return joined.cache.once(("distinctive", view.attribute, view.column), partial(distinctive_rows, vectors))


def _attributes(joined: JoinedBundle) -> list[View]:
    return [View(name, attribute) for name, attribute in joined.bundle.attributes.items() if name in joined.side_data]


def _columns(joined: JoinedBundle, whole: View) -> list[View]:
    table = whole.attribute
    if not isinstance(table, TextTable):
        return []
    views = [View(whole.name, table, column) for column in joined.cache.wordiest_columns(table)]
    return [view for view in views if _distinctive(joined, view).sum() >= LEAST_ITEMS]


def _compare(joined: JoinedBundle, one: View, other: View) -> ViewPair | None:
    one_rows = supported_rows(joined, one.name)
    other_rows = supported_rows(joined, other.name)
    usable = (lookup(_distinctive(joined, one), one_rows) > 0) & (lookup(_distinctive(joined, other), other_rows) > 0)
    numbers = np.flatnonzero(usable)
    if len(numbers) < LEAST_ITEMS:
        return None
    # In the order of the rows, so that bundles which number their items differently can share the result.
    numbers = numbers[np.argsort(one_rows[numbers], kind="stable")]

    def compare() -> Agreement:
        return compare_views(
            joined.cache.vectors(one.attribute, one.column)[one_rows[numbers]],
            joined.cache.vectors(other.attribute, other.column)[other_rows[numbers]],
            share_words=isinstance(one.attribute, TextTable) and isinstance(other.attribute, TextTable),
        )

    agreement = joined.cache.once(("views", one, other, digest(one_rows[numbers], other_rows[numbers])), compare)
    return ViewPair(one, other, numbers[agreement.items], agreement)


def _view_pairs(joined: JoinedBundle) -> list[ViewPair]:
    attributes = _attributes(joined)
    pairs = [(one, other) for one, other in combinations(attributes, 2) if one.attribute.owner == other.attribute.owner]
    for whole in attributes:
        if isinstance(whole.attribute, TextTable) and whole.attribute.fields.width > 1:
            pairs += combinations(_columns(joined, whole)[:_MOST_COLUMNS], 2)
    compared = (_compare(joined, one, other) for one, other in pairs[:_MOST_PAIRS])
    return [pair for pair in compared if pair is not None]


def view_pairs(joined: JoinedBundle) -> list[ViewPair]:
    """Each two views that describe enough of the same items, once any stretches are moved back."""
    return joined.cache.once(("view pairs", joined), partial(_view_pairs, joined))


def _fit_of_suspects(joined: JoinedBundle, view: View, suspects: Array) -> float | None:
    """How well the suspects' rows fit the interactions, as a share of how well all rows do."""
    scan = scan_rows(joined, view.name).scan
    if scan is None or scan.own_z < RELATED_Z:
        return None
    is_suspect = np.isin(scan.fits.items, suspects)
    if is_suspect.sum() < _LEAST_SUSPECTS_PROBED:
        return None
    return float(scan.fits.own()[is_suspect].mean() / scan.fits.own().mean())


def likelier_at_fault(joined: JoinedBundle, pair: ViewPair) -> View | None:
    """The view whose suspects also fit the interactions worse; None if those cannot tell."""
    one_fit = _fit_of_suspects(joined, pair.one, pair.suspects())
    other_fit = _fit_of_suspects(joined, pair.other, pair.suspects())
    if one_fit is None or other_fit is None or pair.one.name == pair.other.name:
        return None
    return pair.one if one_fit < other_fit else pair.other


def _is_sorted(column: pl.Series) -> bool:
    filled = column.drop_nulls()
    if len(filled) < LEAST_ITEMS:
        return False
    for spelling in (filled, filled.str.head(_SORTED_CHARACTERS).str.to_lowercase()):
        rises = int((spelling[1:] > spelling[:-1]).sum())
        falls = int((spelling[1:] < spelling[:-1]).sum())
        if rises + falls >= LEAST_ITEMS // 2 and max(rises, falls) >= _SORTED_SHARE * (rises + falls):
            return True
    return False


def _wordy_share(joined: JoinedBundle, table: TextTable, column: str) -> float:
    counts = joined.cache.word_counts(table, column)
    holders = column_counts(counts)
    is_telling = (holders > 1) & (holders <= _COMMON_WORD_SHARE * counts.shape[0])
    return float(np.mean(counts @ is_telling.astype(np.float32) > 0))


def _behaviour_z(joined: JoinedBundle, view: View) -> float:
    nearest = joined.nearest(view.attribute.owner)
    axis = scan_rows(joined, view.name).axis
    scan = scan_axis(joined.cache.vectors(view.attribute, view.column), axis, nearest)
    return 0.0 if scan is None else scan.own_z


def _ids_are_scattered(table: TextTable) -> bool:
    """Sorting a whole table by one column, which is harmless, leaves its numbers in no order."""
    ids = table.keys.cast(pl.Int64, strict=False)
    if ids.has_nulls():
        return False
    rising = float(np.mean(np.diff(ids.to_numpy()) > 0))
    return max(rising, 1 - rising) < _SORTED_SHARE


def _sorted_on_its_own(joined: JoinedBundle, table: TextTable, view: View, others: list[View]) -> SortedColumn | None:
    assert view.column is not None
    if not joined.cache.once(("sorted", view), partial(_is_sorted, table.fields[view.column])):
        return None
    wordy = _wordy_share(joined, table, view.column)
    if wordy < _CODE_SHARE or _behaviour_z(joined, view) >= _UNRELATED_Z:
        return None
    pairs = [pair for other in others if (pair := _compare(joined, view, other)) is not None]
    if any(pair.agreement.z >= _UNRELATED_Z for pair in pairs):
        return None
    others_are_related = any(_behaviour_z(joined, other) >= RELATED_Z for other in others)
    if not pairs and not others_are_related:
        return None
    is_certain = wordy >= _WORDY_SHARE and bool(pairs) and not _ids_are_scattered(table)
    return SortedColumn(view, is_certain)


def _sorted_columns(joined: JoinedBundle) -> Iterator[SortedColumn]:
    attributes = _attributes(joined)
    for whole in attributes:
        table = whole.attribute
        if not isinstance(table, TextTable):
            continue
        columns = [View(whole.name, table, column) for column in table.fields.columns]
        elsewhere = [view for view in attributes if view is not whole and view.attribute.owner == table.owner]
        for view in columns:
            others = [*(column for column in columns if column is not view), *elsewhere]
            if (suspect := _sorted_on_its_own(joined, table, view, others[:_MOST_PAIRS])) is not None:
                yield suspect


def sorted_columns(joined: JoinedBundle) -> list[SortedColumn]:
    """Columns in alphabetical order that are related neither to the interactions nor to any other view."""
    return joined.cache.once(("sorted columns", joined), lambda: list(_sorted_columns(joined)))
