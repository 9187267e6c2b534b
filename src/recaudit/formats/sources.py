"""Get a release onto the disk: a folder as it is, a zip archive unpacked, a Hub data set downloaded."""

import re
import shutil
import tempfile
import weakref
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from recaudit.errors import InputError, require_extra
from recaudit.formats.textfile import MOST_EXPANSION, expansion_limit
from recaudit.progress import Progress
from recaudit.storage import PathLike

MOST_ARCHIVE_MEMBERS = 100_000
_HUB_ADDRESS = re.compile(r"hf:/+datasets/(?P<repo>[\w.-]+/[\w.-]+)(@(?P<revision>[^/]+))?(/(?P<inside>.*))?")


class Scratch:
    """A temporary folder that is deleted with its last reference."""

    def __init__(self) -> None:
        self.path = Path(tempfile.mkdtemp(prefix="recaudit-"))
        weakref.finalize(self, shutil.rmtree, self.path, ignore_errors=True)


@dataclass(frozen=True)
class Source:
    name: str
    path: Path  # a folder, or a single data file
    shown: Path
    given: Path | None
    scratch: Scratch | None = None


def _unpack(archive: Path, shown: Path, target: Path) -> None:
    try:
        with zipfile.ZipFile(archive) as packed:
            members = packed.infolist()
            if len(members) > MOST_ARCHIVE_MEMBERS:
                raise InputError(f"has over {MOST_ARCHIVE_MEMBERS:,} files; unpack it yourself", shown)
            # zipfile stops at each member's declared size, so the declared sizes can be trusted.
            if sum(member.file_size for member in members) > expansion_limit(archive.stat().st_size):
                raise InputError(f"unpacks to over {MOST_EXPANSION} times its size; unpack it yourself", shown)
            for member in members:
                member.filename = member.filename.replace("\\", "/")
                if member.filename.startswith("/") or ".." in PurePosixPath(member.filename).parts:
                    raise InputError(f"has a file, {member.filename!r}, that would land outside its folder", shown)
            packed.extractall(target, members)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, NotImplementedError, ValueError, OSError) as error:
        raise InputError(f"cannot be unpacked ({error})", shown) from None


def _download(address: str, progress: Progress) -> Path:
    parts = _HUB_ADDRESS.fullmatch(address)
    if parts is None or ".." in address.split("/"):
        raise InputError("should look like hf://datasets/OWNER/NAME[@REVISION][/FOLDER]", address)
    require_extra("hub", "reading hf:// addresses")
    from huggingface_hub import snapshot_download

    inside = (parts["inside"] or "").strip("/")
    progress.say(f"downloading {address}")
    try:
        patterns = [inside, f"{inside}/*"] if inside else None
        folder = snapshot_download(
            parts["repo"], repo_type="dataset", revision=parts["revision"], allow_patterns=patterns
        )
    except Exception as error:  # the library's errors differ by version and HTTP client
        raise InputError(f"could not be downloaded ({str(error).strip().splitlines()[0]})", address) from None
    return Path(str(folder)) / inside


def fetch(location: PathLike, progress: Progress) -> Source:
    remote = str(location).startswith("hf:")
    path = _download(str(location), progress) if remote else Path(location).expanduser()
    shown = Path(location)
    if not path.exists():
        raise InputError("does not exist", str(location))
    name = shown.name if remote else path.resolve().name
    archives = [path] if path.is_file() else sorted(path.glob("*.zip")) if remote else []
    if not archives or archives[0].suffix.lower() != ".zip":
        return Source(name, path, shown, None if remote else path)
    scratch = Scratch()
    if path.is_dir():  # a Hub repository of archives
        shutil.copytree(path, scratch.path, ignore=shutil.ignore_patterns("*.zip"), dirs_exist_ok=True)
    for archive in archives:
        _unpack(archive, shown, scratch.path / archive.stem if path.is_dir() else scratch.path)
    root = scratch.path
    inside = [entry for entry in root.iterdir() if entry.name != "__MACOSX" and not entry.name.startswith(".")]
    if len(inside) == 1 and inside[0].is_dir():
        root, shown = inside[0], shown / inside[0].name
    return Source(name.removesuffix(".zip"), root, shown, None if remote else path, scratch)
