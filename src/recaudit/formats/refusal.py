"""What to say when nothing in a release could be read as a bundle."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from recaudit.errors import InputError, NotUnderstoodError
from recaudit.formats.text import IS_LFS_POINTER
from recaudit.formats.unread import Unread
from recaudit.formats.vocabulary import splits_named, words_of

_MOST_FILES = 6
_WIDEST_LINE = 150


def _clipped(line: str) -> str:
    return line if len(line) <= _WIDEST_LINE else line[: _WIDEST_LINE - 1] + "…"


def _starting_settings(unread: Sequence[Unread]) -> str:
    def named_as(split: str) -> str:
        names = (file.name for file in unread if splits_named(words_of(PurePosixPath(file.name).name)) == [split])
        return next(names, "")

    files = {split: named_as(split) for split in ("train", "test") if named_as(split)}
    if "train" not in files:
        files = {"interactions": unread[0].name if unread else "FILE"}
    lines = [
        "[files]",
        *(f"{role} = {name[-_WIDEST_LINE:]!r}" for role, name in files.items()),
        "[columns]",
        "user = 1",
        "item = 2",
    ]
    return "\n".join(f"  {line}" for line in lines)


def refusal(shown: Path, unread: Sequence[Unread], first_error: InputError | None) -> InputError:
    """A lone file at fault speaks for itself. Otherwise the files are listed, with settings to start from."""
    if first_error is not None and not isinstance(first_error, NotUnderstoodError):
        return first_error
    unread = sorted(unread, key=lambda file: not file.relevant)
    lines = [
        f"  {_clipped(f'{file.name}: {file.reason}')}"
        for file in unread[:_MOST_FILES]
        if file.error is not first_error or first_error is None
    ]
    if len(unread) > _MOST_FILES:
        lines.append(f"  and {len(unread) - _MOST_FILES:,} more")
    seen = "\nIt saw:\n" + "\n".join(lines) if lines else ""
    advice = "\nTo say what is what, start a recaudit.toml from this (columns by name or position):\n"
    advice += _starting_settings(unread)
    if first_error is not None:
        is_absent = IS_LFS_POINTER in first_error.cause
        return NotUnderstoodError(
            first_error.cause + seen + ("" if is_absent else advice), first_error.file, first_error.line
        )
    cause = "holds no interactions, graph or item table that recaudit recognises."
    return NotUnderstoodError(cause + (seen or " No file in it could be data.") + advice, shown)
