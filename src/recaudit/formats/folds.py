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

_BARE_NUMBER = re.compile(r"(?i)(?:^|(?<!part)(?<!shard)(?<!chunk)(?<!-of)[-_])(0\d{2,})(?=\.)")
_LEAST_SHARED = 0.9  # of the smaller one's pairs: folds cut the same data anew, and shards divide it
_MOST_BYTES_COMPARED = 256 * 2**20  # the files are read whole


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


def _are_folds(splits: Sequence[DataFile], columns: Columns) -> bool:
    """Whether the first two numbers hold the same pairs, all splits taken together."""
    files = [split.shards[number] for number in (0, 1) for split in splits]
    try:
        if sum(file.path.stat().st_size for file in files) > _MOST_BYTES_COMPARED:
            return False
        style = line_style(files, is_split=True)
    except (InputError, OSError):
        return False  # the reader reports it
    frames = _spelt_alike([_pairs_of(file, style, columns) for file in files])
    first = pl.concat(frames[: len(splits)]).unique()
    second = pl.concat(frames[len(splits) :]).unique()
    shared = first.join(second, on=["user", "item"], how="semi").height
    return shared > _LEAST_SHARED * min(first.height, second.height)


def with_folds_apart(files: Sequence[DataFile], columns: Columns) -> list[DataFile]:
    """One folder's files. Joined as shards, one fold's test pairs would leak into the next one's training pairs."""
    numbered_alike: dict[tuple[tuple[str, ...], tuple[str, ...]], list[DataFile]] = {}
    for file in files:
        numbers = _numbers(file)
        if len(numbers) > 1 and FileName.of(file).splits:
            numbered_alike.setdefault((FileName.of(file).label, numbers), []).append(file)
    folds = []
    for splits in numbered_alike.values():
        training = [file for file in splits if FileName.of(file).splits == ["train"]]
        held_out = [file for file in splits if file not in training]
        if training and held_out and _are_folds(training + held_out, columns):
            folds += splits
    return [part for file in files for part in (file.shards if file in folds else [file])]
