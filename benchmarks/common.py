"""What the benchmarks share: where the public data lies, timing with repeats, and Markdown tables."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

DATA = Path(os.environ.get("BENCHMARK_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))

# A small parent starts the command, because a child's peak memory begins at its parent's.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
used = resource.getrusage(resource.RUSAGE_CHILDREN)
megabytes = used.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(time.perf_counter() - start, used.ru_utime + used.ru_stime, megabytes)
"""


@dataclass(frozen=True)
class Timing:
    seconds: Sequence[float]

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    @property
    def spread(self) -> float:
        """Half the range of the repeats, as a share of their median."""
        return (max(self.seconds) - min(self.seconds)) / 2 / self.median


def side_by_side(*contenders: Callable[[], object], repeats: int = 3) -> list[Timing]:
    """Times the contenders in turns, so that a slow spell of the machine falls on them all."""
    seconds: list[list[float]] = [[] for _ in contenders]
    for _ in range(repeats):
        for contender, times in zip(contenders, seconds, strict=True):
            start = time.perf_counter()
            contender()
            times.append(time.perf_counter() - start)
    return [Timing(times) for times in seconds]


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def measured(*arguments: object) -> tuple[str, Usage]:
    """Runs `streamer` with these arguments. Returns its standard output, and what it took."""
    command = [sys.executable, "-c", _MEASURE, sys.executable, "-m", "streamer", *map(str, arguments)]
    with tempfile.TemporaryFile() as out:
        done = subprocess.run(command, stdout=out, stderr=subprocess.PIPE, text=True)
        if done.returncode:
            raise RuntimeError(done.stderr)
        out.seek(0)
        output, _, usage = out.read().decode().rstrip("\n").rpartition("\n")
    return output, Usage(*map(float, usage.split()))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Prints each row as soon as it is measured."""
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
    print()
