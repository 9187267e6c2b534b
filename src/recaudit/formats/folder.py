"""One bundle's files while they are being read."""

from dataclasses import dataclass, field
from pathlib import Path

from recaudit.data.release import SPLITS, UNSPLIT
from recaudit.formats.delimited import read_integers
from recaudit.formats.settings import Role, Settings
from recaudit.formats.table import Table
from recaudit.formats.tablefile import is_parquet, read_parquet, text_table
from recaudit.formats.textfile import TextFile

_INTERACTION_ROLES: tuple[Role, ...] = ("train", "valid", "test", "interactions")


@dataclass(eq=False)
class Folder:
    name: str
    root: Path
    shown_root: Path  # differs from `root` for an unpacked archive
    settings: Settings
    roles: dict[Role, Path]
    notes: list[str] = field(default_factory=list)
    unusable: list[str] = field(default_factory=list)

    def relative(self, role: Role) -> str:
        path = self.roles[role]
        return path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else str(path)

    def shown(self, role: Role) -> str:
        return str(self.shown_root / self.relative(role))

    @property
    def split_roles(self) -> dict[str, Role]:
        """Split name → role."""
        return {role if role in SPLITS else UNSPLIT: role for role in _INTERACTION_ROLES if role in self.roles}

    def note(self, *notes: str) -> None:
        self.notes += [note for note in notes if note not in self.notes]

    def text(self, role: Role) -> TextFile:
        file = TextFile.open(self.roles[role], self.shown(role), self.settings.read.encoding)
        self.note(*file.notes)
        return file

    def table(self, role: Role, *, integers: bool = False) -> Table:
        """`integers` allows cells to be parsed as numbers, which loses spellings such as 007."""
        if is_parquet(self.roles[role]):
            return read_parquet(self.roles[role], self.shown(role))
        file = self.text(role)
        table = read_integers(file) if integers and not self.settings.read.header else None
        if table is None:
            table = text_table(file, self.settings.read, short_rows=role == "items")
        self.note(*table.notes)
        return table
