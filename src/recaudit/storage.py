"""Atomic writes, checksums and the version stamp that every stored format carries."""

import hashlib
import json
import os
import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from recaudit.errors import InputError, RefusedError

PathLike = str | os.PathLike[str]


class Record(BaseModel):
    """An immutable, validated value that round-trips through JSON."""

    model_config = ConfigDict(frozen=True, populate_by_name=True, protected_namespaces=())


R = TypeVar("R", bound=BaseModel)


def _staging_path(target: Path) -> Path:
    target.parent.mkdir(parents=True, exist_ok=True)
    return target.with_name(f".{target.name}.{secrets.token_hex(4)}.partial")


@contextmanager
def atomic_file(target: Path) -> Iterator[Path]:
    """Yield a scratch path that replaces `target` only if the block succeeds."""
    staging = _staging_path(target)
    try:
        yield staging
        with staging.open("rb+") as written:
            os.fsync(written.fileno())
        staging.replace(target)
    finally:
        staging.unlink(missing_ok=True)


def write_file(target: Path, content: str | bytes) -> None:
    with atomic_file(target) as staging:
        staging.write_bytes(content.encode() if isinstance(content, str) else content)


def replace_files(folder: Path, files: Mapping[str, str]) -> None:
    """Write files, and remove those of the previous call that would now be out of date. Nothing else is touched."""
    listing = folder / ".recaudit-files"
    earlier = set(listing.read_text("utf-8").split("\n")) if listing.exists() else set()
    for name, content in files.items():
        write_file(folder / name, content)
    for name in earlier - files.keys():
        if (folder / name).resolve().is_relative_to(folder.resolve()) and (folder / name).is_file():
            (folder / name).unlink()
    write_file(listing, "\n".join(files))


def require_new_folder(target: Path) -> None:
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise RefusedError(f"{target} already exists; choose a new or empty folder for --out")


@contextmanager
def atomic_folder(target: Path) -> Iterator[Path]:
    """Yield a scratch folder that becomes `target` only if the block succeeds. Nothing is overwritten."""
    require_new_folder(target)
    target = target.resolve()
    staging = _staging_path(target)
    staging.mkdir()
    try:
        yield staging
        if target.exists():
            target.rmdir()
        staging.rename(target)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def require_outside(out: Path, source: Path | None) -> None:
    if source is not None and out.resolve().is_relative_to(source.resolve()):
        beside = os.path.relpath(source.resolve().parent / out.resolve().name)
        raise RefusedError(
            f"{out} is inside the input {source}, which recaudit never changes; choose a place outside it, "
            f"such as {beside}"
        )


def sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def describe_invalid(error: ValidationError) -> str:
    return "; ".join(
        ".".join(map(str, problem["loc"])) + ": " * bool(problem["loc"]) + problem["msg"]
        for problem in error.errors()[:3]
    )


def parse_versioned(kind: type[R], text: str | bytes, source: PathLike, newest: int, key: str = "format") -> R:
    """Parse stored JSON, refusing what a later release wrote."""
    try:
        content: Any = json.loads(text)
    except ValueError as error:
        raise InputError(f"is not valid JSON ({error})", source) from None
    version = content.get(key) if isinstance(content, dict) else None
    if not isinstance(version, int):
        raise InputError(f'has no "{key}" version, so recaudit did not write it', source)
    if version > newest:
        raise InputError(f"has {key} {version}, but this recaudit reads up to {newest}; upgrade recaudit", source)
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        raise InputError(f"is damaged or of another kind ({describe_invalid(error)})", source) from None
