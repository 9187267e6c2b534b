"""Turn a text file, however it was saved, into UTF-8 lines."""

import codecs
import gzip
import re
import zlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from recaudit.data.arrays import Array
from recaudit.errors import InputError

LONGEST_LINE = 64 * 2**20
MOST_EXPANSION = 500  # text compresses about tenfold
FREE_EXPANSION = 256 * 2**20
_GZIP = b"\x1f\x8b"
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_OTHER_KINDS = {
    b"PK\x03\x04": "is a zip archive or an Excel workbook, not text; unpack it or save it as CSV",
    b"\xd0\xcf\x11\xe0": "is an Excel workbook, not text; save it as CSV",
    b"PAR1\x15": "is a Parquet file; give it the suffix .parquet",
    b"version https://git-lfs": "is a Git LFS pointer, not the data; run git lfs pull",
    b"<!DOCTYPE html": "is a web page, not data; download the raw file",
    b"<!doctype html": "is a web page, not data; download the raw file",
}


def expansion_limit(packed_size: int) -> int:
    return max(FREE_EXPANSION, MOST_EXPANSION * packed_size)


def read_bytes(path: Path, shown: str, limit: int | None = None) -> bytes:
    """The file's content, unpacked if it is gzipped; with `limit`, only its start."""
    try:
        with path.open("rb") as stream:
            packed = stream.read(2) == _GZIP
            stream.seek(0)
            if not packed:
                return stream.read(limit)
            allowed, parts, size = expansion_limit(path.stat().st_size), [], 0
            with gzip.open(stream) as unpacked:
                while (limit is None or size < limit) and (part := unpacked.read(limit or 2**24)):
                    parts.append(part)
                    if (size := size + len(part)) > allowed:
                        raise InputError(f"unpacks to over {MOST_EXPANSION} times its size; unpack it yourself", shown)
            return b"".join(parts)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise InputError(f"is a damaged or cut-off gzip file ({error})", shown) from None
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror})", shown) from None


def wide_encoding(data: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    start = data[:400]
    for offset, encoding in ((1, "utf-16-le"), (0, "utf-16-be")):
        if start[offset::2].count(0) * 4 > len(start) and 0 not in start[1 - offset :: 2]:
            return encoding
    return None


def _as_utf8(data: bytes, shown: str, encoding: str | None) -> tuple[bytes, tuple[str, ...]]:
    encoding = wide_encoding(data) or encoding
    try:
        if encoding is not None:
            return data.decode(encoding).encode(), ()
        if not data.isascii():
            data.decode()
        return data, ()
    except LookupError:
        raise InputError(f"cannot be read as {encoding!r}, an unknown encoding", shown) from None
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        # Real multi-byte characters before the fault mean damage or a mix, which no single encoding reads rightly.
        if encoding is not None or not data[: error.start].decode()[:-3].isascii():
            cause = f"is not valid {encoding or 'UTF-8'} here; if it has another encoding, state it in [read] encoding"
            raise InputError(cause, shown, line) from None
    try:
        text = data.decode("cp1252")
    except UnicodeDecodeError:
        text = data.decode("latin-1")
    note = f"{Path(shown).name} is not UTF-8 and was read as Windows-1252; [read] encoding states another"
    return text.encode(), (note,)


@dataclass(frozen=True, eq=False)
class TextFile:
    data: bytes  # UTF-8, each line ending in \n
    shown: str  # the path as the user knows it
    notes: tuple[str, ...] = ()

    @classmethod
    def open(cls, path: Path, shown: str | None = None, encoding: str | None = None) -> "TextFile":
        return cls.decode(read_bytes(path, shown or str(path)), shown or str(path), encoding)

    @classmethod
    def decode(cls, data: bytes, shown: str, encoding: str | None = None) -> "TextFile":
        for start, cause in _OTHER_KINDS.items():
            if data.startswith(start):
                raise InputError(cause, shown)
        data, notes = _as_utf8(data, shown, encoding)
        data = data.removesuffix(b"\x1a")
        if not data.isascii():
            # Joined files carry a byte-order mark at the start of each part.
            data = data.removeprefix(codecs.BOM_UTF8).replace(b"\n" + codecs.BOM_UTF8, b"\n")
        if b"\r" in data:
            data = data.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")
        if data.startswith(b"```"):  # pasted from Markdown; the emptied lines keep the numbering
            data = re.sub(rb"\A```\w*|(?<=\n)```\s*\Z", b"", data)
        if (zero := data.find(b"\0")) >= 0:
            raise InputError("holds a NUL byte, so it is damaged or not text", shown, data.count(b"\n", 0, zero) + 1)
        start_of_line = 0
        while len(data) - start_of_line > LONGEST_LINE:
            end = data.rfind(b"\n", start_of_line, start_of_line + LONGEST_LINE)
            if end < 0:
                line = data.count(b"\n", 0, start_of_line) + 1
                raise InputError(f"the line is longer than the limit of {LONGEST_LINE >> 20} MiB", shown, line)
            start_of_line = end + 1
        return cls(data if data.endswith(b"\n") or not data else data + b"\n", shown, notes)

    @property
    def source(self) -> str:
        return Path(self.shown).name

    @cached_property
    def all_lines(self) -> pl.Series:
        return pl.Series("line", [self.data[:-1].decode()]).str.split("\n")[0]  # type: ignore[no-any-return]

    @cached_property
    def filled_lines(self) -> tuple[pl.Series, Array]:
        """The lines that hold more than separators, with their numbers from 1."""
        filled = self.all_lines.str.strip_chars(" \t,;\u00a0") != ""
        return self.all_lines.filter(filled), (np.flatnonzero(filled.to_numpy()) + 1).astype(np.int32)

    def start(self, size: int = 2**16) -> "TextFile":
        """The first whole lines, for telling what kind of file this is."""
        return TextFile(self.data[: self.data.find(b"\n", size) + 1 or None], self.shown)
