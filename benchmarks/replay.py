"""Captures to a DataFrame, cold, beside fossilize-replay on the same drivers. It also checks every statistic.

Usage: python benchmarks/replay.py FOLDER_OF_FOZ [TARGET...]    (fossilize-replay must be on PATH)
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
from common import best, print_table, ratio, seconds

import shaderlab as sl
from shaderlab.files import cores
from shaderlab.gpu import device
from shaderlab.stats.metrics import DURATIONS
from shaderlab.stats.schema import statistics


def replay(archive: Path, target: str, csv: Path, **env: str) -> None:
    """Run the peer on one archive, with the driver that shaderlab uses."""
    start = device.compiler(target).start
    peer = shutil.which("fossilize-replay") or sys.exit("fossilize-replay is not on PATH")
    manifest = csv.with_suffix(".json")
    icd = {"library_path": start.library, "api_version": "1.4.0"}
    manifest.write_text(json.dumps({"file_format_version": "1.0.1", "ICD": icd}))
    command = [
        *start.command,
        peer,
        "--num-threads",
        str(cores()),
        "--enable-pipeline-stats",
        csv,
        archive.name,
    ]
    env = os.environ | start.env | {"VK_DRIVER_FILES": str(manifest)} | env
    subprocess.run(command, env=env, cwd=archive.parent, capture_output=True)


def differences(ours: pd.DataFrame, theirs: pd.DataFrame) -> tuple[int, int]:
    """How many of the peer's values were checked, and how many of ours differ or are absent."""
    names = ["executable", *(name for name in statistics(theirs) if name not in DURATIONS)]
    theirs = theirs.set_index(["pipeline", "executable_index"])[names]
    ours = ours.set_index(["pipeline", "executable_index"]).reindex(index=theirs.index, columns=names)
    return int(theirs.notna().sum().sum()), int(((ours != theirs).fillna(True) & theirs.notna()).sum().sum())


def main(folder: str, *targets: str) -> None:
    targets = targets or ("navi21", "dg2", "ga102", "adreno750")
    archives = sorted(Path(folder).resolve().glob("*.foz"))

    def ours() -> pd.DataFrame:
        return sl.pipeline_stats(sl.load(folder), targets, cache=False, progress=False)

    table, rows, peer = ours(), [], 0.0
    for target in targets:
        with tempfile.TemporaryDirectory() as scratch:
            began = time.perf_counter()
            for archive in archives:
                replay(archive, target, Path(scratch, f"{archive.stem}.csv"))
            peer += (took := time.perf_counter() - began)
            files = [file for file in Path(scratch).glob("*.csv") if file.read_text().count("\n") > 1]
            theirs = sl.read_stats(*files)
        checked, wrong = differences(table[table.target == str(sl.Target.parse(target))], theirs)
        rows.append([target, seconds(took), len(theirs), f"{checked:,}", wrong])
    print_table(["Target", "fossilize-replay", "Executables", "Values checked", "Values that differ"], rows)
    own = best(ours, 3)
    work = f"{len(archives)} archives, {len(targets)} targets"
    print_table(
        ["Work", "fossilize-replay", "shaderlab", "Speed"],
        [[work, seconds(peer), seconds(own), ratio(peer, own)]],
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
