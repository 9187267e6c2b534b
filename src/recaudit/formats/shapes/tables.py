"""Interactions from a table: one pair in each row, or lists of items inside its cells."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from recaudit.data.arrays import Array
from recaudit.data.release import SPLITS, UNSPLIT
from recaudit.formats.columns import bare_name, named
from recaudit.formats.settings import Columns
from recaudit.formats.shapes import cells
from recaudit.formats.shapes.rows import PairFile, Rows
from recaudit.formats.table import KEY, VALUE, Table, as_floats, shorten
from recaudit.formats.vocabulary import ITEM, USER, words_of
from recaudit.wording import listed

_ID_WORDS = {"id", "ids", "idx", "index", "key", "no", "num", "code", "new", "enc", "encoded", "mapped", "token"}
_DETAIL_ROLES = ("time", "label", "split", "rating", "history", "negatives")
LABEL = 'label ([columns] label = "" ignores it)'  # as messages call it
_NO_USER = ["NA", "NaN", "null", "None"]
_LEAST_ANONYMOUS_SHARE = 0.3
_FEWEST_ROWS_FOR_A_LABEL_FIRST = 100
_MOST_VALUES_OF_A_RATING = 10
_FEWEST_NEGATIVES = 19  # labelled 0 for every user alike, for those rows to be candidates for ranking


def _find_ids(table: Table, role: str, stated: str | int | None) -> str | None:
    """As Table.find, but of `user_id` and `user_idx` either will do, and `reviewer_no` is a user too."""
    if stated is not None or not table.has_header:
        return table.find(role, stated)
    twins = named(role, table.header)
    if len(twins) > 1 and all(bare_name(name).startswith(role) for name in twins):
        return twins[0]
    nouns = USER if role == "user" else ITEM
    loose = [name for name in table.header if set(words_of(name)) & nouns and set(words_of(name)) <= nouns | _ID_WORDS]
    return table.find(role) or (loose[0] if len(loose) == 1 else None)


def named_ends(table: Table, columns: Columns) -> tuple[str | None, str | None]:
    """The user and item columns, as far as names or settings give them."""
    return _find_ids(table, "user", columns.user), _find_ids(table, "item", columns.item)


def _id_columns(table: Table, free: list[str]) -> list[str]:
    """Without a header, the first two columns are the ids, unless they plainly hold something else."""
    frame = table.frame
    plausible = [name for name in free if not cells.holds_fractions(frame[name])]
    timeless = plausible[:1] + [name for name in plausible[1:] if not cells.holds_times(frame[name])]
    # Ids can be as large as times. They are then followed by a rating, which has few values.
    if timeless[:2] != plausible[:2] and len(timeless) > 1 and frame[timeless[1]].n_unique() > _MOST_VALUES_OF_A_RATING:
        plausible = timeless
    if len(plausible) > 2 and len(table) >= _FEWEST_ROWS_FOR_A_LABEL_FIRST:
        starts_with_label = set(as_floats(frame[plausible[0]]).unique()) == {0, 1}
        if starts_with_label and frame[plausible[2]].n_unique() > _MOST_VALUES_OF_A_RATING:
            return plausible[1:]
    return plausible if len(plausible) > 1 else free


def _lacks_column(table: Table, stated: str) -> bool:
    return bool(stated) and bare_name(stated) not in map(bare_name, table.header)


def _require_stated_columns(table: Table, columns: Columns) -> None:
    for role, stated in (("user", columns.user), ("item", columns.item)):
        if isinstance(stated, str) and _lacks_column(table, stated):
            table.refuse(f"has no column {stated!r}, which [columns] {role} names; it has {listed(table.header)}")


def _absent_columns(table: Table, columns: Columns) -> Iterator[str]:
    """Notes, not refusals: one split may well lack a column that another has."""
    for role in _DETAIL_ROLES:
        stated = getattr(columns, role)
        if isinstance(stated, int):
            is_present = 1 <= stated <= len(table.header)
        else:
            is_present = not _lacks_column(table, stated or "")
        if not is_present:
            yield f"{table.source} has no column {stated!r}, which [columns] {role} names"


def _user_or_session(table: Table, user: str, notes: list[str]) -> str:
    """In a click log, most visitors have no account."""
    sessions = [name for name in table.header if bare_name(name) in ("sessionid", "session") and name != user]
    if not sessions or table.frame[user].dtype.is_nested():
        return user
    is_anonymous = table.frame[user].cast(pl.String).is_in(_NO_USER).fill_null(True)
    if is_anonymous.sum() < _LEAST_ANONYMOUS_SHARE * len(table):
        return user
    notes.append(f"{sessions[0]} was taken for the user, as many rows have no {user}; [columns] user states otherwise")
    return sessions[0]


def pair_columns(table: Table, columns: Columns, notes: list[str]) -> tuple[str, str]:
    if len(table.header) < 2:
        only = table.header[0] if table.has_header or not len(table) else table.frame[0, 0]
        table.refuse(
            f"needs a user and an item column, but has only one: {shorten(only)}; [read] separator states the separator"
        )
    _require_stated_columns(table, columns)
    user, item = named_ends(table, columns)
    if user is not None and item is not None:
        return (user if columns.user is not None else _user_or_session(table, user, notes)), item
    details = {name for role in _DETAIL_ROLES for name in named(role, table.header)}
    free = [name for name in table.header if name not in {user, item, *details}]
    needed = (user is None) + (item is None)
    ids = [name for name in free if bare_name(name).endswith("id") and bare_name(name) != "id"]
    if len(ids) == needed:
        free = ids
    if len(free) < needed or (table.has_header and len(free) > needed):
        table.refuse(
            f"cannot tell the user and item columns among {listed([name[:30] for name in table.header])}; "
            "name them in recaudit.toml, [columns] user and item"
        )
    if not table.has_header and needed == 2:
        free = _id_columns(table, free)
    user = user or free.pop(0)
    item = item or free.pop(0)
    if table.has_header or [user, item] != table.header[:2]:
        column = "" if table.has_header else "column "
        notes.append(
            f"{column}{user} was taken for the user and {column}{item} for the item; "
            "[columns] user and item state otherwise"
        )
    return user, item


@dataclass(frozen=True)
class _PairColumns:
    user: str | None  # None where each row stands for a user
    item: str
    history: str | None = None
    negatives: str | None = None


def _list_column(table: Table, role: str, stated: str | int | None) -> str | None:
    if stated is not None:
        return table.find(role, stated)
    candidates = named(role, table.header) if table.has_header else []
    return next((name for name in candidates if _has_several_entries(table.frame[name])), None)


def _has_several_entries(column: pl.Series) -> bool:
    """A column called `seq` or `sequence` may just count the rows."""
    if column.dtype != pl.String:
        return cells.holds_lists(column)
    return column.name.endswith("_seq") or bool(column.str.contains(r"[ ,;|\[]").any())


def _is_history_and_target(table: Table) -> bool:
    if table.has_header or len(table.header) != 3 or not cells.holds_lists(table.frame.to_series(1)):
        return False
    last = table.frame.to_series(2)
    return not cells.holds_lists(last) and not cells.holds_times(last)


def _choose_columns(table: Table, columns: Columns, notes: list[str]) -> _PairColumns:
    if table.form != "rows" and VALUE in table.header:
        return _PairColumns(KEY if table.form == "mapping" else None, VALUE)
    history = _list_column(table, "history", columns.history)
    negatives = _list_column(table, "negatives", columns.negatives)
    if history is None and columns.item is None and _is_history_and_target(table):
        notes.append(f"{table.source}: each line was read as a user, their history and the item that follows")
        return _PairColumns(table.header[0], table.header[2], history=table.header[1])
    if history is None:
        if table.form == "mapping" and named_ends(table, columns)[0] is None:
            columns = columns.model_copy(update={"user": KEY})
        return _PairColumns(*pair_columns(table, columns, notes), negatives=negatives)
    user, item = named_ends(table, columns)
    user = user or (KEY if table.form == "mapping" else None)
    item = item or next(iter(named("target", table.header)), None)
    if item is None or item == history:
        return _PairColumns(user, history, negatives=negatives)
    return _PairColumns(user, item, history, negatives)


def item_column(table: Table, columns: Columns) -> str:
    return _choose_columns(table, columns, []).item


def _without_padding(table: Table, chosen: _PairColumns, history: Rows, notes: list[str]) -> Rows:
    """Histories of one length are padded, with an id that is never a row's item."""
    lengths = pl.Series(history.cited_lines).value_counts()["count"]
    if len(lengths) < 2 or lengths.n_unique() > 1:
        return history
    commonest = history.items.mode()[0]
    is_padding = history.items == commonest
    is_ever_target = (table.frame[chosen.item].cast(pl.String, strict=False) == str(commonest)).any()
    if is_ever_target or is_padding.sum() <= len(lengths):
        return history
    notes.append(f"{table.source}: {commonest} was taken for the padding of the histories")
    return history.take(~is_padding.to_numpy())


def _exploded(table: Table, users: pl.Series, column: str, notes: list[str]) -> tuple[Rows, np.ndarray]:
    """A row for each entry of the lists in a column, and the table row that each came from."""
    lists = cells.lists_in(table, column, notes)
    lengths = lists.list.len().fill_null(0).to_numpy()
    owners = np.repeat(np.arange(len(table)), lengths)
    items = lists.filter(lengths > 0).explode() if len(owners) else pl.Series(dtype=pl.String)
    return Rows(users.gather(owners), items, table.lines[owners], table.shown), owners


def _detail(table: Table, column: str | None, owners: np.ndarray | None, notes: list[str]) -> Table | None:
    """One column of details, with a row for each pair."""
    if column is None:
        return None
    values = table.frame[column]
    if owners is not None:
        is_list = cells.holds_lists(values)
        values = cells.lists_in(table, column, notes).explode().drop_nulls() if is_list else values.gather(owners)
        if len(values) != len(owners):
            return None
    return replace(table, frame=values.to_frame(column))


def _keys(table: Table, column: str, what: str) -> pl.Series:
    """Whole numbers stay so: making text of them would cost more than the rest of the reading."""
    values = table.frame[column]
    return values if values.dtype.is_integer() and not values.has_nulls() else table.keys(column, what)


def _as_ratings(values: pl.Series) -> Array:
    return (values if values.dtype == pl.Float32 else as_floats(values).cast(pl.Float32)).to_numpy()


class TableReader:
    """Decides from a table's first rows what its columns are for, and then makes pairs of all its rows."""

    def __init__(self, head: Table, split: str, columns: Columns, notes: list[str]) -> None:
        self.head = head
        self.split = split
        self.notes = notes
        self.chosen = _choose_columns(head, columns, notes)
        notes += _absent_columns(head, columns)
        self.has_item_lists = cells.holds_lists(head.frame[self.chosen.item])
        free = [name for name in head.header if name not in (KEY, *vars(self.chosen).values())]
        self._plain_split = cells.plain_split_column(head, columns, free) if split == UNSPLIT else None
        self.split_candidates = [] if self._plain_split is None else [self._plain_split]
        if split == UNSPLIT and self._plain_split is None:
            self.split_candidates = cells.possible_split_columns(head, columns, free)
        free = [name for name in free if name != self._plain_split]
        self.label = cells.label_column(head, columns, free)
        self.possible_label = cells.unnamed_label_column(head, columns, free)
        free = [name for name in free if name != self.label]
        self.time = cells.time_column(head, columns, free, notes)
        self.rating = cells.rating_column(head, columns, [name for name in free if name != self.time])
        if self._plain_split is None:
            details = (self.label, self.time, self.rating)
            self.split_candidates = [name for name in self.split_candidates if name not in details]

    @property
    def id_columns(self) -> dict[str, str]:
        """Those with one id in each row, and whose ids they are."""
        columns = {} if self.chosen.user is None else {self.chosen.user: "user"}
        return columns if self.has_item_lists else columns | {self.chosen.item: "item"}

    @property
    def required_columns(self) -> list[str]:
        names = (*vars(self.chosen).values(), self._plain_split, self.label)
        return [name for name in names if name is not None]

    @property
    def used_columns(self) -> list[str]:
        details = [name for name in (self.possible_label, self.time, self.rating) if name is not None]
        return list(dict.fromkeys([*self.required_columns, *self.split_candidates, *details]))

    def _users(self, table: Table) -> pl.Series:
        if self.chosen.user is not None:
            return table.frame[self.chosen.user]
        return table.frame[KEY] if table.form == "list" else pl.Series(table.lines)

    def _rows(self, table: Table, time: str | None, rating: str | None) -> Rows:
        if self.has_item_lists:
            rows, owners = _exploded(table, self._users(table), self.chosen.item, self.notes)
        else:
            rows = Rows(self._users(table), table.frame[self.chosen.item], table.lines, table.shown)
            owners = None
        if time is not None and (detail := _detail(table, time, owners, self.notes)) is not None:
            rows = replace(rows, times=cells.times_in(detail, time, self.notes))
        if rating is not None and (detail := _detail(table, rating, owners, self.notes)) is not None:
            rows = replace(rows, ratings=_as_ratings(detail.frame[rating]))
        return rows

    def _labelled_negatives(self, rejected: Table) -> Rows | None:
        rows = self._rows(rejected, None, None)
        counts = rows.users.unique_counts().to_numpy()
        return rows if len(counts) and counts.min() == counts.max() >= _FEWEST_NEGATIVES else None

    def _pair_file(self, table: Table, label: str | None, line_count: int | None) -> PairFile:
        chosen = self.chosen
        negatives = None
        if label is not None:
            positive = pl.Series(table.floats(label, LABEL) > 0)
            if not positive.all():
                left_out = f"{(~positive).sum():,} rows labelled 0 are not interactions and were left out"
                self.notes.append(f"{table.source}: {left_out}")
                negatives = self._labelled_negatives(table.filter(~positive))
                table = table.filter(positive)
        if chosen.negatives is not None:
            negatives = _exploded(table, self._users(table), chosen.negatives, self.notes)[0]
        history = None
        if chosen.history is not None:
            history = _exploded(table, self._users(table), chosen.history, self.notes)[0]
            history = _without_padding(table, chosen, history, self.notes)
        return PairFile(
            self._rows(table, self.time, None if self.rating == label else self.rating),
            history,
            negatives,
            from_lists=self.has_item_lists,
            positional=table.form != "rows" or (self.has_item_lists and not table.has_header),
            line_count=line_count,
            dialect="" if table.dialect is None else table.dialect.describe(),
            header=tuple(self.head.header) if table.has_header and table.form == "rows" else (),
        )

    def _by_split(self, table: Table) -> dict[str, Table]:
        column = self._plain_split or cells.coded_split_column(table, self.split_candidates, self._users(table))
        if column is None or not len(table):
            return {self.split: table}
        names = cells.split_names(table, column, self.notes)
        return {name: table.filter(names == name) for name in SPLITS if (names == name).any()}

    def pair_files(self, table: Table) -> dict[str, PairFile]:
        """`table` has all the rows of at least `used_columns`, with its ids checked."""
        label = self.label
        if self.possible_label is not None and cells.is_binary(table.frame[self.possible_label]):
            label = self.possible_label
        line_count = len(table) if self.chosen.user is None else None
        return {name: self._pair_file(part, label, line_count) for name, part in self._by_split(table).items()}


def table_pairs(table: Table, split: str, columns: Columns, notes: list[str]) -> dict[str, PairFile]:
    """The interactions of a table that is in memory, by split: an unsplit table with a split column gives several."""
    if not table.header:
        return {split: PairFile(Rows.empty(table.shown))}
    reader = TableReader(table, split, columns, notes)
    keys = [_keys(table, column, what).alias(column) for column, what in reader.id_columns.items()]
    return reader.pair_files(replace(table, frame=table.frame.with_columns(keys)))
