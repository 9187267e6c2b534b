"""A study's folder: one file per finished run, and a checkpoint for each run that could go on."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from recaudit.data.arrays import Array
from recaudit.errors import RefusedError
from recaudit.runs.record import RunRecord
from recaudit.storage import Record, parse_versioned, write_file

STORE_FORMAT = 1


class StoredRun(Record):
    format: int = STORE_FORMAT
    record: RunRecord
    users: dict[str, list[float]]  # per-user test values, for paired comparisons


@dataclass(frozen=True, eq=False)
class Outcome:
    record: RunRecord
    users: dict[str, Array]


@dataclass(frozen=True)
class Store:
    folder: Path

    @contextmanager
    def locked(self) -> Iterator[None]:
        """The system releases the lock when its holder dies, so a killed study never blocks the next."""
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(self.folder / ".lock")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            raise RefusedError(
                f"another study is running in {self.folder}; wait for it, or choose another --out"
            ) from None
        try:
            for part in ("runs", "checkpoints"):
                for leftover in (self.folder / part).glob(".*.partial"):
                    leftover.unlink(missing_ok=True)
            yield
        finally:
            lock.release()

    def checkpoint_path(self, key: str) -> Path:
        return self.folder / "checkpoints" / f"{key}.safetensors"

    def find(self, key: str, cap: int | None) -> Outcome | None:
        """A run that ended by itself is the same under every cap that it did not reach. Failed runs are tried again."""
        for path in sorted((self.folder / "runs").glob(f"{key}*.json")):
            stored = parse_versioned(StoredRun, path.read_bytes(), path, STORE_FORMAT)
            record = stored.record
            by_itself = record.stopped in ("patience", "diverged") and record.epochs_run <= (cap or 0)
            if record.stopped != "failed" and (record.epoch_cap == cap or by_itself):
                return Outcome(
                    record.model_copy(update={"epoch_cap": cap}),
                    {name: np.array(values) for name, values in stored.users.items()},
                )
        return None

    def keep(self, key: str, outcome: Outcome) -> None:
        record = outcome.record
        stored = StoredRun(record=record, users={name: values.tolist() for name, values in outcome.users.items()})
        write_file(
            self.folder / "runs" / f"{key}{f'-{record.epoch_cap}' * bool(record.epoch_cap)}.json",
            stored.model_dump_json(),
        )
        if record.stopped in ("patience", "diverged"):
            self.checkpoint_path(key).unlink(missing_ok=True)
