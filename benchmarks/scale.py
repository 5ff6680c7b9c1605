"""Time and peak memory for 10,000 and 100,000 distinct modules of 10 kB on average.

Usage: python benchmarks/scale.py PATH...

The modules are copies of those in PATH, made distinct through the generator word in the header. They
are written to a temporary folder, and each size is measured in a new process. Memory is what the process
gains after warming up on the samples, mapped files included. Linux only.
"""

import multiprocessing
import re
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle
from pathlib import Path
from time import perf_counter, process_time

from common import distinct, print_table, seconds

import shaderlab as sl

MEAN = 10_000  # bytes


def write(modules: list[bytes], count: int, folder: Path) -> int:
    small = cycle([spirv for spirv in modules if len(spirv) < MEAN] or modules)
    large = cycle([spirv for spirv in modules if len(spirv) >= MEAN] or modules)
    total = 0
    for n in range(count):
        spirv = next(large if total < n * MEAN else small)
        path = folder / str(n // 1000) / f"{n}.spv"
        path.parent.mkdir(exist_ok=True)
        total += path.write_bytes(distinct(spirv, n))
    return total


def memory(field: str) -> int:
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def measure(folder: str, count: int) -> list[tuple[str, float, float, int, int]]:
    """For each step: wall and CPU seconds, then the peak memory and the size of the results so far."""
    warm = sl.sample_corpus()
    sl.name_map(warm), sl.capability_sets(warm)
    rows, held, idle = [], [], memory("VmRSS")
    for step in ("load", "name_map", "capability_sets"):
        wall, cpu = perf_counter(), process_time()
        held.append(getattr(sl, step)(held[0] if held else folder))
        taken = perf_counter() - wall, process_time() - cpu, memory("VmHWM") - idle
        rows.append((step, *taken, sum(frame.memory_usage(deep=True).sum() for frame in held[1:])))
    assert len(held[0].hashes) == count
    return rows


def rows(paths: list[str]) -> Iterator[list[str]]:
    corpus = sl.load(paths)
    modules = [corpus.spirv(name) for name in corpus.names]
    for count in (10_000, 100_000):
        with tempfile.TemporaryDirectory() as folder:
            size = write(modules, count, Path(folder))
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                steps = process.submit(measure, folder, count).result()
        for step, wall, cpu, peak, results in steps:
            megabytes = [f"{n / 1e6:,.0f} MB" for n in (size, peak, results, 3 * size + results)]
            yield [f"{count:,}", f"`{step}`", seconds(wall), f"{cpu / count * 1e6:.0f} µs", *megabytes]


if __name__ == "__main__":
    header = [
        "Modules",
        "Step",
        "Time",
        "CPU per module",
        "Input",
        "Peak memory",
        "Results",
        "3x input + results",
    ]
    print_table(header, rows(sys.argv[1:] or sys.exit(__doc__)))
