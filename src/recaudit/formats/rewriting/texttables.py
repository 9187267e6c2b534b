"""Apply row changes to delimited text, to lines of lists, and to JSON Lines."""

import json
import re
from itertools import pairwise

import numpy as np
import polars as pl

from recaudit.formats.containers.datafile import DataFile
from recaudit.formats.containers.delimited import column_names
from recaudit.formats.containers.dialect import QUOTED, SPACES, Dialect
from recaudit.formats.rewriting.changes import RowChanges, is_removed, refuse_to_rewrite
from recaudit.formats.rewriting.textlines import EditableText
from recaudit.formats.rewriting.trees import changed_record
from recaudit.formats.table import Table

_ENTRY = re.compile(r"""'[^']*'|""[^"]*""|[^\s,;:|"\[\](){}]+""")
_NAME_ENTRY = re.compile(r'[^\s,;"]+')


def _cell_pattern(dialect: Dialect, position: int) -> str:
    """Matches a record as: all before a cell, the cell, and all after it."""
    if dialect.separator == SPACES:
        cell = rf"(?:{QUOTED}|\S+)"
        return rf"(?s)^(?<before>[\s\ufeff]*(?:{cell}\s+){{{position}}})(?<cell>{cell})(?<after>(?:\s.*)?)$"
    separator = re.escape(dialect.separator).replace("\\\t", "\t")
    cell = rf"(?: *{QUOTED} *|.*?)"
    before = rf"(?:{cell}{separator}){{{position}}}[ \ufeff]*"
    return rf"(?s)^(?<before>{before})(?<cell>{QUOTED}|.*?)(?<after> *(?:{separator}.*)?)$"


def _spelt(values: pl.Series, was_quoted: pl.Series, separator: str) -> pl.Series:
    """Loaders of tab-separated files take quotes literally, so a cell is quoted only if it was, or must be."""
    values = values.cast(pl.String)
    special = [separator, "\n"] if separator in ("\t", "::") else [separator, "\n", '"']
    quoted = '"' + values.str.replace_all('"', '""', literal=True) + '"'
    return quoted.zip_with(was_quoted | values.str.contains_any(special), values)


def _cut_at_cell(text: EditableText, table: Table, dialect: Dialect, column: str, lines: np.ndarray) -> pl.DataFrame:
    pattern = _cell_pattern(dialect, column_names(dialect).index(column))
    pieces = text.text_of(lines).str.extract_groups(pattern).struct.unnest()
    if pieces["cell"].has_nulls():
        refuse_to_rewrite(text.file, f"a line of {table.source} lacks the cell that must change")
    return pieces


def without_entries(listed: str, removed: set[str], skipped: int = 0) -> str:
    """A list without some entries, each taking one separator with it. The first `skipped` entries are no items."""
    pattern = _NAME_ENTRY if skipped and re.search(r"[A-Za-z]", listed) else _ENTRY
    entries = list(pattern.finditer(listed))
    kept = [at for at, entry in enumerate(entries) if at < skipped or not is_removed(entry[0], removed)]
    if len(kept) == len(entries):
        return listed
    # The gaps keep their places, so that what follows the user, such as a colon, stays there.
    gaps = [listed[before.end() : after.start()] for before, after in pairwise(entries)]
    pieces = [listed[: entries[0].start()]]
    for place, at in enumerate(kept):
        pieces += [gaps[place - 1] if place else "", entries[at][0]]
    if len(kept) == skipped == 1:
        pieces.append(gaps[0].rstrip() if gaps[0].strip(" \t,;") else "")
    return "".join([*pieces, listed[entries[-1].end() :]])


def _new_record(row: dict[str, str | int], dialect: Dialect) -> str:
    cells = pl.Series([str(row.get(name, "")) for name in column_names(dialect)])
    return dialect.separator.join(_spelt(cells, cells.is_null(), dialect.separator)).rstrip("\t")


def rewrite_delimited(file: DataFile, table: Table, dialect: Dialect, changes: RowChanges) -> bytes:
    text = EditableText(file)
    text.join_quoted_lines(table.lines)
    for new in changes.cells:
        pieces = _cut_at_cell(text, table, dialect, new.column, new.lines)
        cells = _spelt(new.values, pieces["cell"].str.starts_with('"'), dialect.separator)
        text.set(new.lines, pieces["before"] + cells + pieces["after"])
    if changes.removed_entries:
        lines = np.array(list(changes.removed_entries))
        pieces = _cut_at_cell(text, table, dialect, changes.list_column, lines)
        cells = pl.Series(map(without_entries, pieces["cell"], changes.removed_entries.values()), dtype=pl.String)
        text.set(lines, pieces["before"] + cells + pieces["after"])
    added = text.append([_new_record(row, dialect) for row in changes.added])
    if changes.sort_by is not None:
        text.sort(np.concatenate([table.lines, added]), changes.sort_by)
    text.drop(changes.dropped)
    return text.to_bytes()


def _recounted(line: str) -> str:
    return re.sub(r"\d+", str(len(_ENTRY.findall(line)) - 1), line, count=1)


def rewrite_lists(file: DataFile, first: str, removed_entries: dict[int, set[str]]) -> bytes:
    """A user left without items keeps their line, since some loaders count users by lines."""
    text = EditableText(file)
    lines = np.array(list(removed_entries))
    skipped = int(first != "item")
    texts = [
        without_entries(line, removed, skipped)
        for line, removed in zip(text.text_of(lines), removed_entries.values(), strict=True)
    ]
    text.set(lines, pl.Series(list(map(_recounted, texts)) if first == "count" else texts))
    return text.to_bytes()


def rewrite_json_lines(file: DataFile, changes: RowChanges) -> bytes:
    text = EditableText(file)
    new_values = changes.values_by_line()
    lines = np.array(list(new_values), np.int64)
    texts = []
    for line, old in zip(lines.tolist(), text.text_of(lines), strict=True):
        record = changed_record(
            json.loads(old), new_values[line], changes.list_column, changes.removed_entries.get(line)
        )
        separators = (", ", ": ") if '": ' in old else (",", ":")
        texts.append(json.dumps(record, ensure_ascii=old.isascii(), separators=separators))
    text.set(lines, pl.Series(texts, dtype=pl.String))
    text.append([json.dumps(row) for row in changes.added])
    text.drop(changes.dropped)
    return text.to_bytes()
