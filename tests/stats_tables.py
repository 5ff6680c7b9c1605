"""Statistics tables for tests: fossilize-replay's real output, and small ones by hand."""

import csv
from functools import cache
from pathlib import Path

import pandas as pd

import shaderlab as sl
from shaderlab.stats.schema import build

RECORDED = Path(__file__).parent / "stats" / "recorded"
TARGETS = {"radv-25": "navi21", "radv-26": "navi21", "anv": "dg2", "nvk": "ga102", "nvidia": "h100"}
TARGETS |= {"turnip": "adreno750"}


def path(name):
    return next(RECORDED.glob(f"{name}*.csv"))


@cache
def _recorded(name):
    return sl.read_stats(path(name), target=TARGETS[name])


def recorded(*names):
    return pd.concat(map(_recorded, names or TARGETS), ignore_index=True)


def records(name):
    """A recording's rows as dicts of text, read without shaderlab or pandas."""
    rows = []
    for cells in csv.reader(path(name).read_text().splitlines()):
        if cells[0] == "Database":
            header = cells
        else:
            rows.append(dict(zip(header, cells, strict=True)))
    return rows


def table(*rows, **shared):
    """Rows are (pipeline, executable, statistics or other columns)."""
    shared = {"run": "run", "target": "gfx1100", "driver": "RADV", "subgroup_size": 64} | shared
    dicts = [shared | {"pipeline": name, "executable": executable} | more for name, executable, more in rows]
    columns = dict.fromkeys(key for row in dicts for key in row)
    return build(
        pd.DataFrame({key: pd.Series([row.get(key) for row in dicts], dtype=object) for key in columns})
    )
