"""read_stats, averages and compare on a million rows, beside pandas.read_csv on the same rows.

    python benchmarks/tables.py [BEFORE.csv AFTER.csv]

The arguments are fossilize-replay's output for two releases of one driver. Their rows are repeated under new
hashes. pandas gets each table with a single header, because repeated headers would slow it down.
"""

import sys
import tempfile
from pathlib import Path

import pandas as pd
from common import best, print_table, seconds

import shaderlab as sl

ROWS = 1_000_000
RECORDED = Path(__file__).parent.parent / "tests" / "stats" / "recorded"


def enlarge(source: Path, path: Path, concatenated: bool) -> Path:
    header, *lines = source.read_text().splitlines()
    rows = [line.split(",", 3) for line in lines if line != header]
    with path.open("w") as file:
        for copy in range(-(-ROWS // len(rows))):
            if concatenated or not copy:
                file.write(header + "\n")
            file.writelines(f"{db},{kind},{copy:04x}{key[4:]},{rest}\n" for db, kind, key, rest in rows)
    return path


def main(old: Path, new: Path, folder: Path) -> None:
    first, second = enlarge(old, folder / "before.csv", False), enlarge(new, folder / "after.csv", False)
    joined = enlarge(new, folder / "concatenated.csv", True)
    before, after = sl.read_stats(first), sl.read_stats(second)
    sl.write_stats(after, folder / "own.csv")
    sl.write_stats(after, folder / "own.parquet")
    one = best(lambda: pd.read_csv(second), 3)
    own = best(lambda: pd.read_csv(folder / "own.csv"), 3)
    both = one + best(lambda: pd.read_csv(first), 3)
    work = {
        "read_stats, fossilize-replay CSV": (lambda: sl.read_stats(second), one),
        "read_stats, the same concatenated": (lambda: sl.read_stats(joined), one),
        "read_stats, our CSV": (lambda: sl.read_stats(folder / "own.csv"), own),
        "read_stats, our Parquet": (lambda: sl.read_stats(folder / "own.parquet"), own),
        "averages": (lambda: sl.averages(after), one),
        "compare, two such tables": (lambda: sl.compare(before, after), both),
        "compare, with its text form": (lambda: repr(sl.compare(before, after)), both),
        "compare, with every change listed": (lambda: sl.compare(before, after).changes, both),
    }
    timed = ((name, best(function, 3), peer) for name, (function, peer) in work.items())
    print_table(
        [f"{len(after):,} rows", "shaderlab", "pandas.read_csv", "share of its time"],
        ([name, seconds(ours), seconds(peer), f"{ours / peer:.2f}"] for name, ours, peer in timed),
    )


if __name__ == "__main__":
    before_csv, after_csv = map(Path, sys.argv[1:] or sorted(RECORDED.glob("radv-*.csv")))
    with tempfile.TemporaryDirectory() as scratch:
        main(before_csv, after_csv, Path(scratch))
