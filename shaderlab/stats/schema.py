"""The statistics table: its columns, their types, and those that follow from the others."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..spirv import stages
from .metrics import FRACTIONAL, METRICS, derive

COLUMNS = {
    **dict.fromkeys(("run", "application", "pipeline", "pipeline_hash"), "string"),
    **dict.fromkeys(("target", "architecture", "driver", "driver_version"), "string"),
    "executable": "string",
    "executable_index": "Int64",
    "stages": "string",
    "subgroup_size": "Int64",
    "primary": "boolean",
    "linked": "boolean",
    "specialization": "string",
    "workgroup_size": "string",
    "placeholder": "boolean",
    "status": "string",
    "error": "string",
    **{metric: "Float64" if metric in FRACTIONAL else "Int64" for metric in METRICS},
    "spilling": "boolean",
}
TEXT = [column for column, dtype in COLUMNS.items() if dtype == "string"]
SERIES = ["run", "target", "driver", "driver_version"]  # rows that differ in these are never pooled
PIPELINE = ["application", "pipeline", "specialization", "pipeline_hash"]

# What drivers and RGA call each stage, in lower case, besides our own name for it.
_SPELLINGS = {
    "vertex": "vs vert",
    "tess_control": "tessellation_control tcs hs tesc",
    "tess_evaluation": "tessellation_evaluation tes ds tese",
    "geometry": "gs geom",
    "fragment": "fs ps frag pixel",
    "compute": "cs comp",
    "raygen": "rgen ray_generation",
    "intersection": "rint",
    "any_hit": "rahit",
    "closest_hit": "rchit",
    "miss": "rmiss",
    "callable": "rcall",
}
_STAGE = {word: stage for stage in stages.STAGES for word in [stage, *_SPELLINGS.get(stage, "").split()]}
_HELPER = re.compile(r"\b(binning|copy)\b", re.IGNORECASE)
_VARIANT = re.compile(r"SIMD(\d{1,3}x)?(\d{1,3}) fragment")


def build(rows: pd.DataFrame) -> pd.DataFrame:
    """The statistics table for one row per executable, or per pipeline that did not compile.

    Any column that is not in `COLUMNS` is a raw statistic. Derived columns that are there already stay.
    """
    given = rows.reset_index(drop=True)
    columns = {name: typed(given, name) for name in COLUMNS}
    table = pd.DataFrame(columns | {name: _raw(given[name]) for name in statistics(given)}, copy=False)
    table["status"] = table.status.fillna("ok")
    table["placeholder"] = table.placeholder.fillna(False)
    if table.stages.hasnans:
        table["stages"] = table.stages.fillna(per_value(table.executable, stages_of, "string"))
    if table.executable_index.hasnans or table.primary.hasnans:
        pipelines = group_codes(table, SERIES + PIPELINE)
        table["executable_index"] = table.executable_index.fillna(pd.Series(occurrence(pipelines)))
        counted = primary(table.executable, pipelines) & (table.status == "ok")
        table["primary"] = table.primary.fillna(counted)
    if absent := [metric for metric in METRICS if metric not in given]:
        derived = derive(table)
        for metric in absent:
            values = derived[metric] if metric in FRACTIONAL else derived[metric].round()
            table[metric] = pd.array(values, dtype="Float64").astype(COLUMNS[metric])
    table["spilling"] = table.spilling.fillna(table.spills > 0)
    return table


def checked(stats: pd.DataFrame) -> pd.DataFrame:
    """A user's table with every column in place, whatever was dropped or retyped on the way here."""
    if not isinstance(stats, pd.DataFrame) or "pipeline" not in stats:
        raise TypeError("expected a table from pipeline_stats or read_stats, with a `pipeline` column")
    return build(stats)


def concat(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """`pd.concat`, which by itself makes floats of a column that is signed here and unsigned there."""
    unsigned = {name for table in tables for name, dtype in table.dtypes.items() if dtype == "UInt64"}
    for name in unsigned:
        signed = [
            name in table and table[name].dtype == "Int64" and not (table[name] < 0).any() for table in tables
        ]
        tables = [t.astype({name: "UInt64"}) if cast else t for t, cast in zip(tables, signed, strict=True)]
    return pd.concat(tables, ignore_index=True)


def statistics(table: pd.DataFrame) -> list[str]:
    """The columns that hold raw statistics."""
    return [name for name in table.columns if name not in COLUMNS]


def group_codes(table: pd.DataFrame, columns: Sequence[str]) -> np.ndarray:
    """Number the distinct rows of these columns from 0, in order of appearance. NA is a value like any."""
    return table.groupby(list(columns), dropna=False, sort=False).ngroup().to_numpy()


def identities(table: pd.DataFrame) -> np.ndarray:
    """Number the distinct pipelines: by hash, or by name where there is none."""
    if not table.pipeline_hash.hasnans:
        return pd.factorize(table.pipeline_hash)[0]
    names = table[PIPELINE].where(table.pipeline_hash.isna(), axis=0)
    return group_codes(names.assign(pipeline_hash=table.pipeline_hash), PIPELINE)


def joint(*codes: np.ndarray) -> np.ndarray:
    """Number the distinct combinations of non-negative codes from 0, in order of appearance."""
    result = codes[0].astype(np.int64)
    for more in codes[1:]:
        result = pd.factorize(result * (int(more.max(initial=0)) + 1) + more)[0]
    return result


def first_rows(codes: np.ndarray) -> np.ndarray:
    """Where each value first appears."""
    return np.flatnonzero(~pd.Index(codes).duplicated())


def occurrence(codes: np.ndarray) -> np.ndarray:
    """How often each value has appeared before."""
    return pd.Series(codes).groupby(codes, sort=False).cumcount().to_numpy()


def per_value(column: pd.Series, function: Callable[[Any], object], dtype: str) -> pd.Series:
    """Map a column, with one call for each distinct value. NA stays NA."""
    codes, values = pd.factorize(column)
    mapped = pd.array([function(value) for value in values], dtype=dtype)
    return pd.Series(mapped.take(codes, allow_fill=True), index=column.index)


def stages_of(executable: str) -> str | None:
    """The stages that a driver's name for an executable stands for."""
    bare = re.sub(r"\b(simd[\dx]+|vec4|binning|copy|shaders?)\b", "", executable.lower())
    found = [_STAGE.get("_".join(part.replace("-", " ").split()), "") for part in bare.split("+")]
    return stages.join(found) if all(found) else None


def variant_rank(executables: pd.Series) -> np.ndarray:
    """For Intel's variants of one fragment shader, the distance from SIMD16. NaN for other executables."""

    def rank(name: str) -> int | None:
        variant = _VARIANT.fullmatch(name)  # SIMD2x8 shades two polygons at once: a last resort
        return abs(int(variant[2]) - 16) + 1000 * bool(variant[1]) if variant else None

    return per_value(executables, rank, "Float64").to_numpy(dtype="float64", na_value=np.nan)


def primary(executables: pd.Series, pipelines: np.ndarray) -> np.ndarray:
    """Which executables count toward the totals of their pipeline."""
    helper = per_value(executables, lambda name: bool(_HELPER.search(name)), "boolean")
    rank = variant_rank(executables)
    counted = ~helper.to_numpy(dtype=bool, na_value=False) & np.isnan(rank)
    variants = np.flatnonzero(~np.isnan(rank))
    nearest = variants[np.argsort(rank[variants], kind="stable")]
    counted[nearest[first_rows(pipelines[nearest])]] = True
    return counted


def constant(value: object, size: int, dtype: str = "string") -> pd.Series:
    """`pd.Series(value, range(size))`, without a Python object for each row."""
    return pd.Series(pd.array([value], dtype=dtype).take(np.zeros(size, int)))


def typed(rows: pd.DataFrame, name: str) -> pd.Series:
    """One of `COLUMNS` in its own type, all NA if the rows lack it."""
    dtype = COLUMNS[name]
    if name not in rows:
        return constant(None, len(rows), dtype)
    try:
        return rows[name].astype(dtype)
    except (TypeError, ValueError) as error:
        if name in METRICS and pd.api.types.is_float_dtype(rows[name]):  # scaled by the user
            return rows[name].astype("Float64")
        raise ValueError(f"the column {name!r} must hold {dtype} values: {error}") from error


def _raw(column: pd.Series) -> pd.Series:
    """A raw statistic in the type that its values call for, so that every file format gives the same."""
    is_hash = "hash" in str(column.name).lower()
    if column.dtype == ("UInt64" if is_hash else "Int64"):
        return column
    if column.isna().all():
        return pd.Series(pd.NA, index=column.index, dtype="UInt64" if is_hash else "Int64")
    kind = pd.api.types.infer_dtype(column)
    if kind == "integer":
        present = column.dropna()
        if present.min() < 0:
            return column.astype("Int64" if present.max() < 2**63 else "Float64")
        return column.astype("UInt64" if is_hash or present.max() >= 2**63 else "Int64")
    if kind in ("floating", "mixed-integer-float", "mixed-integer", "integer-na"):
        return pd.to_numeric(column).astype("Float64")
    return column.astype({"boolean": "boolean", "string": "string"}.get(kind, column.dtype))
