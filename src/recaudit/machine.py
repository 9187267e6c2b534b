"""What this machine can give: memory and cores, container limits included, and library versions."""

import math
import os
import platform
from importlib import metadata
from pathlib import Path

import psutil

GIB = 2**30
_CGROUP = Path("/sys/fs/cgroup")


def _fields(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []


def _control_groups(root: Path) -> list[Path]:
    """The process's own group and its ancestors: a batch scheduler may set the limit on any of them."""
    groups = [root, root / "memory"]
    for entry in _fields(Path("/proc/self/cgroup")):
        controllers, _, own = entry.partition(":")[2].partition(":")
        if controllers in ("", "memory"):
            relative = Path(own.lstrip("/"))
            groups += [root / controllers / part for part in (relative, *relative.parents)]
    return groups


def available_memory(cgroup: Path = _CGROUP) -> int:
    """Bytes that can be allocated now without swapping or passing a container's limit."""
    room = int(psutil.virtual_memory().available)
    for group in _control_groups(cgroup):
        for limit_file, usage_file, reclaimable in (
            ("memory.max", "memory.current", "inactive_file"),
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
        ):
            limit, usage = _fields(group / limit_file), _fields(group / usage_file)
            if limit and limit[0].isdigit() and usage:
                stat = _fields(group / "memory.stat")
                cache = int(dict(zip(stat[::2], stat[1::2], strict=False)).get(reclaimable, 0))
                room = min(room, int(limit[0]) - int(usage[0]) + cache)
    return max(room, 0)


def usable_cores(cgroup: Path = _CGROUP) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quota = _fields(cgroup / "cpu.max") or [
        *_fields(cgroup / "cpu/cpu.cfs_quota_us"),
        *_fields(cgroup / "cpu/cpu.cfs_period_us"),
    ]
    if len(quota) == 2 and quota[0].isdigit():
        cores = min(cores, math.ceil(int(quota[0]) / int(quota[1])))
    return max(cores, 1)


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "recaudit"


def versions(*extra: str) -> dict[str, str]:
    packages = ("recaudit", "numpy", "scipy", "polars", "scikit-learn", "numba", *extra)
    return {"python": platform.python_version(), **{name: metadata.version(name) for name in packages}}
