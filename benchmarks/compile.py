"""One large corpus on one target: cold, and after 1% of its modules changed, beside fossilize-replay.

Usage: python benchmarks/compile.py CORPUS [TARGET]    (the peer is left out unless it is on PATH)

Pipelines that time out are found first and left out, since no run remembers them. The peer gets the same
pipelines and state as one archive.
"""

import resource
import shutil
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from common import empty_cache, print_table, seconds
from replay import replay

import shaderlab as sl
from shaderlab.files import cores
from shaderlab.gpu import process

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from archives import Writer, reflected


def timed(function: Callable[[], object]) -> tuple[float, float]:
    """Wall time, and the CPU time of child processes."""
    before, began = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    function()
    return time.perf_counter() - began, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def edited(spirv: bytes) -> bytes:
    """Another module with the same code: its header's id bound is one higher."""
    return spirv[:12] + (int.from_bytes(spirv[12:16], "little") + 1).to_bytes(4, "little") + spirv[16:]


def main(path: str, target: str = "gfx1100") -> None:
    corpus = sl.load(path)
    first = sl.pipeline_stats(corpus, target, progress=False, timeout=30)
    print(f"Statuses: {first.drop_duplicates('pipeline').status.value_counts().to_dict()}\n")
    hung = set(first.pipeline[first.status == "timeout"])
    names = sorted({s.module for name, p in corpus.groups.items() if name not in hung for s in p.stages})
    compiled = set(first.pipeline[first.status == "ok"])
    in_driver, ask = [], process.Worker.ask

    def watched(worker: process.Worker, job: dict) -> process.Answer:
        in_driver.append((answer := ask(worker, job)).get("seconds", 0))
        return answer

    process.Worker.ask = watched
    with tempfile.TemporaryDirectory() as scratch, empty_cache():
        folder, rows = Path(scratch), []
        for work, changed in (("Cold", set()), ("1% changed", set(names[50::100]))):
            for name in names:
                (file := folder / "corpus" / name).parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(edited(corpus.spirv(name)) if name in changed else corpus.spirv(name))
            in_driver.clear()
            wall, _ = timed(lambda: sl.pipeline_stats(sl.load(folder / "corpus"), target, progress=False))
            rows.append([work, seconds(wall), f"{sum(in_driver) / wall / cores():.0%}", "", ""])
            if shutil.which("fossilize-replay"):
                writer, current = Writer(), sl.load(folder / "corpus")
                for name in sorted(compiled.intersection(current.groups)):
                    writer.pipeline(*reflected(current, name))
                mesa = {"MESA_SHADER_CACHE_DISABLE": "false", "MESA_SHADER_CACHE_DIR": str(folder / "mesa")}
                archive = writer.save(folder / "all.foz")
                wall, cpu = timed(lambda: replay(archive, target, folder / "out.csv", **mesa))  # noqa: B023
                rows[-1][3:] = seconds(wall), f"{cpu / wall / cores():.0%}"
    print_table(["Run", "shaderlab", "Cores in the driver", "fossilize-replay", "Its cores busy"], rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
