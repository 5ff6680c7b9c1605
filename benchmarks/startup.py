"""How long a new process takes to import shaderlab, print its help, and make a first table.

Usage: python benchmarks/startup.py [PATH]    (one small module; by default one of the samples)

The first run after installing is simulated with an empty folder for Numba's cache.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator

from common import best, print_table, seconds

from shaderlab.files import bundled, find_tool


def run(command: list, repeat: int = 7, **variables: str) -> float:
    environment = os.environ | variables
    return best(
        lambda: subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL), repeat
    )


def python(code: str) -> list[str]:
    return [sys.executable, "-c", code]


def rows(path: str) -> Iterator[list[str]]:
    bare, pandas = run(python("pass")), run(python("import pandas"))
    beside = f"Python alone: {seconds(bare)}"
    yield ["`import shaderlab`", seconds(run(python("import shaderlab"))), beside, ""]
    yield ["`shaderlab --help`", seconds(run([find_tool("shaderlab"), "--help"])), beside, ""]
    for call in ("{}.modules", "sl.name_map({})", "sl.capability_sets({})"):
        command = python("import shaderlab as sl; " + call.format(f"sl.load({path!r})"))
        with tempfile.TemporaryDirectory() as cache:
            first, warm = run(command, 1, NUMBA_CACHE_DIR=cache), run(command, NUMBA_CACHE_DIR=cache)
        yield [
            f"`{call.format('sl.load(path)')}`",
            seconds(warm),
            f"`import pandas`: {seconds(pandas)}",
            seconds(first),
        ]


if __name__ == "__main__":
    smallest = min((bundled("data") / "shaders").rglob("*.spv"), key=lambda path: path.stat().st_size)
    print_table(["Work", "Time", "Beside", "First run"], rows(sys.argv[1] if sys.argv[1:] else str(smallest)))
