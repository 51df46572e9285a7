"""The cores and memory that this process may use, and how the service divides them."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

CGROUPS = Path("/sys/fs/cgroup")
MEMBERSHIP = Path("/proc/self/cgroup")
RESTING_BYTES = 512 << 20  # the daemon and its libraries, twice while a model is swapped in
BYTES_A_MODEL_BYTE = 13  # a large model takes about 5 times its file, and its successor 8 times while it loads
MOST_HELD_BYTES = 512 << 20
LEAST_BYTES = 256 << 20


def _limits(controller: str, *names: str) -> Iterator[list[str]]:
    """The words in these files of the process's control group and of each one above it, for cgroup v1 or v2."""
    with suppress(OSError):
        for line in MEMBERSHIP.read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                own = Path(path.lstrip("/"))
                for folder in (own, *own.parents):
                    with suppress(OSError):
                        files = [CGROUPS / (controllers and controller) / folder / name for name in names]
                        yield " ".join(file.read_text() for file in files).split()


def memory_limit() -> int:
    found = [*_limits("memory", "memory.max"), *_limits("memory", "memory.limit_in_bytes")]
    return min([int(psutil.virtual_memory().total), *(int(words[0]) for words in found if words[0].isdigit())])


def core_limit() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    found = [*_limits("cpu", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([cores, *(math.ceil(int(quota) / int(period)) for quota, period in found if quota.isdigit())])


@dataclass(frozen=True)
class Budget:
    held_bytes: int  # for records that are fetched and not yet acknowledged
    work_bytes: int  # for computing, by all workers together

    @classmethod
    def of(cls, limit: int, model: Path) -> "Budget":
        resting = RESTING_BYTES
        with suppress(OSError):  # loading the model reports it
            resting += BYTES_A_MODEL_BYTE * model.stat().st_size
        spare = max(limit - resting, LEAST_BYTES)
        held = min(spare // 6, MOST_HELD_BYTES)
        return cls(held, spare - 2 * held)  # a held record is copied on its way to a worker
