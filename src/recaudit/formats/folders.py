"""Sort a release's files into folders as their authors meant them: splits that are folders, and shards, are joined."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from recaudit.errors import InputError
from recaudit.formats.containers.datafile import DataFile
from recaudit.formats.roles.filenames import HUB_SHARD, could_be_data
from recaudit.formats.unread import Unread
from recaudit.formats.vocabulary import FILLER, splits_named, words_of
from recaudit.formats.walking import FolderPath

_PARTITION = re.compile(r"[\w-]+=.*")  # as Hive and Spark name the folders of one table
_TABLE_FOLDER = re.compile(r".*\.(parquet|pq|csv|json|jsonl)", re.IGNORECASE)
# RecBole's x.part1.inter is a split, so a part's number may not stand between dots.
_NUMBERED_SHARD = re.compile(r"(?i)(^|[-_])((part|shard|chunk)[-_]?\d+(-[\w-]+)?|0\d{2,})(?=\.)")


@dataclass(frozen=True)
class _Placed:
    folder: FolderPath
    file: DataFile
    whole: str  # the same for all the shards of one table
    is_shard: bool
    table_folder: str = ""  # the path of a folder that stands for one file


def _split_of_folder(name: str) -> str | None:
    words = [word for word in words_of(name) if word not in FILLER and word not in ("parquet", "csv", "json")]
    return splits_named(words)[0] if len(words) == 1 and splits_named(words) else None


def _split_folders(folders: Iterable[FolderPath]) -> set[FolderPath]:
    """Those that stand beside a folder for training data. A lone `test` holds a program's tests."""
    by_parent: dict[FolderPath, dict[str, str]] = {}
    for folder in folders:
        for depth, name in enumerate(folder):
            if (split := _split_of_folder(name)) is not None:
                by_parent.setdefault(folder[:depth], {})[name] = split
    return {
        (*parent, name)
        for parent, splits in by_parent.items()
        if "train" in splits.values() and len(set(splits.values())) > 1
        for name in splits
    }


def _could_be_partition(file: DataFile) -> bool:
    """fold=0/train.parquet and fold=0/test.parquet are two tables."""
    return file.suffix in (".parquet", ".pq") and not splits_named(words_of(file.source))


def _place(folder: FolderPath, file: DataFile, split_folders: set[FolderPath]) -> _Placed:
    home = []
    whole = None
    table_folder = ""
    for depth, name in enumerate(folder):
        if folder[: depth + 1] in split_folders:
            file = replace(file, split_folder=name)
        elif _TABLE_FOLDER.fullmatch(name):
            whole = name
            table_folder = "/".join(folder[: depth + 1])
        elif _PARTITION.fullmatch(name) and _could_be_partition(file):
            whole = whole or "partitions"
        else:
            home.append(name)
    whole = whole or _NUMBERED_SHARD.sub("*", HUB_SHARD.sub("*", file.source))
    is_shard = whole != file.source and could_be_data(file.source)
    return _Placed(tuple(home), file, f"{file.split_folder}/{whole}{file.suffix}", is_shard, table_folder)


def _joined(shards: list[_Placed]) -> DataFile | Unread:
    files = tuple(placed.file for placed in shards)
    first = files[0]
    stated = HUB_SHARD.search(first.source)
    if stated and int(stated["count"]) != len(files):
        error = InputError(f"is one of {int(stated['count'])} parts, but {len(files)} are present", first.shown)
        return Unread.after(error, first.name, certain=True)
    if shards[0].table_folder:
        return replace(first, name=shards[0].table_folder, shards=files)
    return replace(first, shards=files) if len(files) > 1 else first


def sort_into_folders(
    files: list[tuple[FolderPath, DataFile]],
) -> tuple[dict[FolderPath, list[DataFile]], list[Unread]]:
    """Each folder's files, and the tables that lack a shard."""
    split_folders = _split_folders({folder for folder, file in files if could_be_data(file.source)})
    wholes: dict[tuple[FolderPath, str, str], list[_Placed]] = {}
    for folder, file in files:
        placed = _place(folder, file, split_folders)
        wholes.setdefault((placed.folder, placed.whole, "" if placed.is_shard else file.name), []).append(placed)
    folders: dict[FolderPath, list[DataFile]] = {(): []}
    incomplete = []
    for (folder, _, _), shards in wholes.items():
        joined = _joined(shards)
        if isinstance(joined, Unread):
            incomplete.append(joined)
        else:
            folders.setdefault(folder, []).append(joined)
    return folders, incomplete
