"""Timing and table printing for the benchmarks."""

import ctypes
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from unittest import mock

from shaderlab.files import cache_dir


def best(
    function: Callable[[], object], repeat: int = 5, clock: Callable[[], float] = time.perf_counter
) -> float:
    """The shortest of several runs, in seconds. With more than one, warming up does not count."""
    times = []
    for _ in range(repeat):
        begin = clock()
        result = function()
        times.append(clock() - begin)
        del result
    return min(times)


@contextmanager
def one_core() -> Iterator[None]:
    """Confine this thread, and those that it starts, to one core. Linux only."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


@contextmanager
def empty_cache() -> Iterator[None]:
    """A cache with the installed drivers and no results."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "drivers").symlink_to(cache_dir() / "drivers")
        with mock.patch.dict(os.environ, SHADERLAB_CACHE=folder):
            yield


def distinct(spirv: bytes, number: int) -> bytes:
    """The same code under its own generator word, so that it is not skipped as a duplicate."""
    return spirv[:8] + number.to_bytes(4, "little") + spirv[12:]


def seconds(value: float) -> str:
    return f"{value:,.2f} s" if value >= 1 else f"{value * 1e3:.3g} ms"


def ratio(peer: float, ours: float) -> str:
    """How many times as fast as the peer we are."""
    return f"{peer / ours:.1f}x"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is ready."""
    print("| " + " | ".join(header) + " |\n" + "|---" * len(header) + "|")
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()


@cache
def spirv_tools() -> ctypes.CDLL:
    """The SPIRV-Tools library of this environment, for timing it in process."""
    for path in Path(sys.prefix, "lib").glob("libSPIRV-Tools-shared.*"):
        return ctypes.CDLL(str(path))
    sys.exit("libSPIRV-Tools-shared is not installed: run `conda install -c conda-forge spirv-tools`")
