"""Tell folds from shards where the names could be either, as with train_001, test_001, train_002 and test_002."""

import re
from collections.abc import Sequence

import polars as pl

from recaudit.errors import InputError
from recaudit.formats.containers.datafile import DataFile
from recaudit.formats.roles.filenames import FileName
from recaudit.formats.settings import Columns
from recaudit.formats.shapes.pairfiles import LineStyle, line_style
from recaudit.formats.shapes.rows import Rows
from recaudit.formats.shapes.scanning import read_pairs
from recaudit.formats.spelling import Spelling
from recaudit.formats.unread import Unread
from recaudit.machine import require_memory

_BARE_NUMBER = re.compile(r"(?i)(?:^|(?<!part)(?<!shard)(?<!chunk)(?<!-of)[-_])(0\d{2,})(?=\.)")
# Folds cut the same data anew, and shards divide it. In between lie sliding windows, and shards that leak badly.
_LEAST_SHARED_BY_FOLDS = 0.9
_MOST_SHARED_BY_SHARDS = 0.25
_BYTES_PER_PAIR = 100  # as text, and in the tables of the join


def _numbers(file: DataFile) -> tuple[str, ...]:
    """Those of its parts, if no name calls itself a part."""
    found = [_BARE_NUMBER.search(part.source) for part in file.shards]
    return tuple(number[1] for number in found if number) if all(found) else ()


def _pairs_of(file: DataFile, style: LineStyle, columns: Columns) -> pl.DataFrame:
    try:
        by_split = read_pairs(file, "train", style, columns, []).by_split
    except InputError:
        return Rows.empty(file.shown).frame()  # it is reported when its bundle is read
    return pl.concat(pair_file.rows.frame() for pair_file in by_split.values())


def _spelt_alike(frames: list[pl.DataFrame]) -> list[pl.DataFrame]:
    for column in ("user", "item"):
        spelling = Spelling.across([frame[column] for frame in frames])
        frames = [frame.with_columns(spelling.apply(frame[column])) for frame in frames]
    return frames


def _shared_pairs(splits: Sequence[DataFile], columns: Columns) -> float | None:
    """The share of pairs that the first two numbers have in common, over all splits. None if one has no pairs."""
    files = [split.shards[number] for number in (0, 1) for split in splits]
    try:
        style = line_style(files, is_split=True)
    except InputError:
        return None
    frames = [_pairs_of(file, style, columns) for file in files]
    require_memory(_BYTES_PER_PAIR * sum(map(len, frames)), f"telling whether {files[0].shown} is a fold or a shard")
    frames = _spelt_alike(frames)
    first = pl.concat(frames[: len(splits)]).unique()
    second = pl.concat(frames[len(splits) :]).unique()
    smaller = min(first.height, second.height)
    return first.join(second, on=["user", "item"], how="semi").height / smaller if smaller else None


def _numbered_alike(files: Sequence[DataFile]) -> list[list[DataFile]]:
    """Each group is a training split, and then the held-out splits whose parts have the same numbers."""
    groups: dict[tuple[tuple[str, ...], tuple[str, ...]], tuple[list[DataFile], list[DataFile]]] = {}
    for file in files:
        numbers = _numbers(file)
        if len(numbers) < 2:
            continue
        name = FileName.of(file)
        training, held_out = groups.setdefault((name.label, numbers), ([], []))
        if name.splits == ["train"]:
            training.append(file)
        elif name.splits:
            held_out.append(file)
    return [training + held_out for training, held_out in groups.values() if training and held_out]


def _doubt(file: DataFile, shared: float | None) -> Unread:
    evidence = "could not be compared" if shared is None else f"share {shared:.0%} of their pairs"
    reason = (
        f"could be one of {len(file.shards):,} folds or shards, of which the first two {evidence}; "
        "[files] chooses one fold, and shards are joined if they are named like train_part001"
    )
    return Unread(file.name, reason, relevant=True)


def with_folds_apart(files: Sequence[DataFile], columns: Columns) -> tuple[list[DataFile], list[Unread]]:
    """One folder's files, and those that could be either. Folds that were joined would seem to leak into each other."""
    folds = []
    doubts: dict[DataFile, Unread] = {}
    for splits in _numbered_alike(files):
        shared = _shared_pairs(splits, columns)
        if shared is not None and shared > _LEAST_SHARED_BY_FOLDS:
            folds += splits
        elif shared is None or shared > _MOST_SHARED_BY_SHARDS:
            doubts |= {file: _doubt(file, shared) for file in splits}
    settled = [file for file in files if file not in doubts]
    apart = [part for file in settled for part in (file.shards if file in folds else [file])]
    return apart, list(doubts.values())
