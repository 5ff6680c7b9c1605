"""A capture the size of a game's: loading, compiling cold and warm, and the report.

Usage: python benchmarks/capture.py [PIPELINES] [TARGET]

The pipelines are those of the sample corpus in turn, made distinct through their modules' generator word.
"""

import subprocess
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

from common import best, distinct, empty_cache, print_table, seconds

import shaderlab as sl
from shaderlab.files import find_tool

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from archives import Writer, reflected


def write(count: int, path: Path) -> Path:
    samples, writer = sl.sample_corpus(), Writer()
    kinds = [reflected(samples, name) for name in samples.groups if name.startswith(("post/", "sprites/"))]
    for n, (kind, state, modules) in enumerate(islice(cycle(kinds), count)):
        own = {name: distinct(spirv, n) for name, spirv in modules.items()}
        writer.pipeline(kind, state, own)
    return writer.save(path)


def main(count: str = "100000", target: str = "steamdeck") -> None:
    with tempfile.TemporaryDirectory() as scratch, empty_cache():
        archive = write(int(count), Path(scratch, "game.foz"))
        corpus = sl.load(archive)
        report = [find_tool("shaderlab"), "report", archive, "-t", target, "-o", Path(scratch, "report.html")]
        work = {
            "`sl.load`": lambda: sl.load(archive),
            "`pipeline_stats`, cold": lambda: sl.pipeline_stats(corpus, target, progress=False),
            "`pipeline_stats`, warm": lambda: sl.pipeline_stats(corpus, target, progress=False),
            "`shaderlab report`, warm": lambda: subprocess.run(report, check=True, capture_output=True),
        }
        label = f"{len(corpus.groups):,} pipelines, {len(corpus):,} modules"
        print_table([label, "Time"], ([name, seconds(best(call, 1))] for name, call in work.items()))


if __name__ == "__main__":
    main(*sys.argv[1:])
