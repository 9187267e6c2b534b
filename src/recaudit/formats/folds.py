"""Tell folds from shards where the names could be either, as with train_001, test_001, train_002 and test_002."""

import re
from collections.abc import Sequence

import polars as pl

from recaudit.errors import InputError
from recaudit.formats.containers.datafile import DataFile
from recaudit.formats.roles.filenames import FileName
from recaudit.formats.settings import Columns
from recaudit.formats.shapes.pairfiles import line_style, pairs_in

_BARE_NUMBER = re.compile(r"(?i)(?:^|(?<!part)(?<!shard)(?<!chunk)(?<!-of)[-_])(0\d{2,})(?=\.)")
_LEAST_SHARED = 0.9  # of the smaller one's pairs: folds cut the same data anew, and shards divide it
_MOST_BYTES_COMPARED = 256 * 2**20  # the files are read whole


def _numbers(file: DataFile) -> tuple[str, ...]:
    """Those of its parts, if no name calls itself a part."""
    found = [_BARE_NUMBER.search(part.source) for part in file.shards]
    return tuple(number[1] for number in found if number) if all(found) else ()


def _distinct_pairs(files: Sequence[DataFile], columns: Columns) -> pl.DataFrame:
    style = line_style(files, is_split=True)
    frames = []
    for file in files:
        pair_files = pairs_in(file, file.load(), "train", style, columns, [])
        frames += [pair_file.rows.frame() for pair_file in pair_files.values()]
    return pl.concat(frames).unique()


def _are_folds(splits: Sequence[DataFile], columns: Columns) -> bool:
    """Whether the first two numbers hold the same pairs, all splits taken together."""
    first_files = [split.shards[0] for split in splits]
    second_files = [split.shards[1] for split in splits]
    try:
        if sum(file.path.stat().st_size for file in first_files + second_files) > _MOST_BYTES_COMPARED:
            return False
        first = _distinct_pairs(first_files, columns)
        second = _distinct_pairs(second_files, columns)
    except (InputError, OSError):
        return False  # the reader reports it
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
