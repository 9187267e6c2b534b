"""Where runs go: processes on this machine, or a Ray cluster."""

import os
import pickle
import threading
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Any, Protocol, TypeAlias

import psutil
from joblib.externals.loky import (
    ProcessPoolExecutor,  # unlike the standard one, it works from notebooks and plain scripts
)

from recaudit.data.dataset import Dataset
from recaudit.errors import RefusedError, require_extra
from recaudit.machine import GIB, available_memory, usable_cores
from recaudit.studies.store import Outcome
from recaudit.studies.worker import Job, execute

Pending: TypeAlias = "Future[tuple[Outcome, bytes | None]]"
_RAY_RETRIES = 3


@dataclass(frozen=True)
class Resources:
    jobs: int | None = None  # runs at once; by default as many as cores and memory allow
    threads: int = 1  # per run; sums keep their order, and so results their digits, only for a fixed count
    device: str = "cpu"
    ray: str | None = None
    gpus: float | None = None  # per run, on Ray
    memory_gib: float | None = None  # per run

    def __post_init__(self) -> None:
        if any(value is not None and value <= 0 for value in (self.jobs, self.threads, self.gpus, self.memory_gib)):
            raise RefusedError("--jobs, --threads, --gpus and --memory must be above 0")

    def local_jobs(self, bytes_per_run: int) -> int:
        room = available_memory() // int(self.memory_gib * GIB if self.memory_gib else bytes_per_run)
        return self.jobs or (1 if self.device != "cpu" else max(1, min(usable_cores() // self.threads, room)))


class Executor(Protocol):
    slots: int

    def submit(self, dataset: Dataset, job: Job) -> Pending: ...

    def close(self) -> None: ...


def _exit_with(parent: int) -> None:
    """A worker must not outlive a killed study."""

    def watch() -> None:
        try:
            psutil.Process(parent).wait()
        finally:
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


class LocalExecutor:
    """A pool per slot, so that a worker that is killed takes no other run with it."""

    def __init__(self, slots: int) -> None:
        self.slots = slots
        self._pools: list[tuple[Any, Pending]] = []

    def submit(self, dataset: Dataset, job: Job) -> Pending:
        free = next((at for at, (_, pending) in enumerate(self._pools) if pending.done()), None)
        pool, last = (None, None) if free is None else self._pools.pop(free)
        if pool is not None and last is not None and last.exception() is not None:
            pool.shutdown(kill_workers=True)
            pool = None
        pool = pool or ProcessPoolExecutor(1, initializer=_exit_with, initargs=(os.getpid(),))
        pending: Pending = pool.submit(execute, dataset, job)
        self._pools.append((pool, pending))
        return pending

    def close(self) -> None:
        for pool, pending in self._pools:
            pool.shutdown(kill_workers=not pending.done())


def _execute_on_copy(dataset: bytes, job: Job) -> tuple[Outcome, bytes | None]:
    """Ray would hand over read-only arrays, which SciPy cannot sort. The bytes come from this study's own driver."""
    return execute(pickle.loads(dataset), job)


class RayExecutor:
    """Data and checkpoints travel through Ray's object store, so nodes need no shared disk."""

    def __init__(self, resources: Resources) -> None:
        require_extra("ray", "--ray")
        import ray

        self._ray, self._connected_here = ray, not ray.is_initialized()
        try:
            if self._connected_here:
                ray.init(address=resources.ray, log_to_driver=False, logging_level="ERROR")
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise RefusedError(f"cannot reach a Ray cluster at {resources.ray}: {str(error).splitlines()[0]}") from None
        gpus = resources.gpus or float(resources.device != "cpu")
        wanted = {"CPU": resources.threads, "GPU": gpus, "memory": int((resources.memory_gib or 0) * GIB)}
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        fitting = sum(min(node.get(name, 0) // amount for name, amount in wanted.items() if amount) for node in nodes)
        if not fitting and resources.jobs is None:
            self.close()
            raise RefusedError(
                "no node of the Ray cluster has what one run requests; if it scales up on demand, give --jobs"
            )
        self.slots = resources.jobs or int(fitting)
        self._remote = ray.remote(_execute_on_copy).options(
            num_cpus=wanted["CPU"], num_gpus=gpus, memory=wanted["memory"] or None, max_retries=_RAY_RETRIES
        )
        self._datasets: dict[str, Any] = {}

    def submit(self, dataset: Dataset, job: Job) -> Pending:
        if dataset.checksum not in self._datasets:
            self._datasets[dataset.checksum] = self._ray.put(pickle.dumps(dataset))
        pending: Pending = self._remote.remote(self._datasets[dataset.checksum], replace(job, save_to=None)).future()
        return pending

    def close(self) -> None:
        if self._connected_here:
            self._ray.shutdown()
