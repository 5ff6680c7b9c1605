"""CSV files: fossilize-replay's, Radeon GPU Analyzer's and our own, also after a spreadsheet saved them."""

import csv
import re
from collections import Counter, defaultdict
from contextlib import suppress
from functools import cache
from os.path import commonprefix
from pathlib import PurePosixPath

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..spirv.stages import RAY_TRACING
from . import schema
from .metrics import DRIVERS, DURATIONS, METRICS, infer_driver, known
from .write import RISKY

_HEADER = rb"""(?m)(?:^|["',;\t|]) ?(Pipeline hash|USED_VGPRs|pipeline_hash|pipeline)["' ]*([,;\t|])( ?)"""
_LABELS = {"Database": "application", "Pipeline hash": "pipeline_hash", "Executable name": "executable"}
_DTYPES = {
    pa.int64(): pd.Int64Dtype(),
    pa.uint64(): pd.UInt64Dtype(),
    pa.float64(): pd.Float64Dtype(),
    pa.bool_(): pd.BooleanDtype(),
}
_EMPTY = pa.array([""])
_UNKNOWN = pa.array(["N/A", "n/a", "NA", "<NA>", "NaN", "nan", ""])


def read(data: bytes, name: str) -> pd.DataFrame:
    """Rows for `schema.build`, and a `replay` column where the file holds a pipeline more than once."""
    head = data[: 1 << 16].removeprefix(b"\xef\xbb\xbf")
    found = re.search(_HEADER, head) or re.search(_HEADER, head, re.IGNORECASE)
    if not found:
        raise ValueError(
            "not a statistics file: expected Parquet, an AMDGPU code object, or a UTF-8 CSV file with a "
            "header from fossilize-replay, Radeon GPU Analyzer or shaderlab"
        )
    marker, separator = found[1], found[2].decode()
    data = data if data.endswith(b"\n") else data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") + b"\n"
    tables = _tables(data, b"pipeline_hash" if b"pipeline_hash" in head else marker, separator)
    if found[3]:  # the header has a space after each separator, so those in the rows are not part of a name
        tables = [(pa.table(list(map(_trimmed, t.columns)), t.column_names), file) for t, file in tables]
    if marker.lower() == b"pipeline hash":
        return _fossilize(tables)
    parts = [_rga(table, name) if marker.lower() == b"used_vgprs" else _own(table) for table, _ in tables]
    return schema.concat(parts)


def _tables(data: bytes, marker: bytes, separator: str) -> list[tuple[pa.Table, np.ndarray]]:
    """The text under each distinct header of concatenated files, and which of the files each row is from."""
    starts, headers, at = [], [], 0

    @cache
    def split(line: bytes) -> tuple[str, ...]:
        cells = next(csv.reader([line.decode("utf-8-sig").rstrip("\r\n")], delimiter=separator))
        return tuple(cell.strip() for cell in cells)

    while (at := data.find(marker, at)) >= 0:
        start, at = data.rfind(b"\n", 0, at) + 1, data.find(b"\n", at) + 1
        if marker.decode() in (cells := split(data[start:at])):
            starts.append(start)
            headers.append(cells)
    files = defaultdict(list)
    for number, cells in enumerate(headers):
        files[cells].append(number)
    if not files:
        raise ValueError(f"no header line has a column {marker.decode()!r}")
    if any(
        len(list(filter(None, line.split(separator.encode())))) > 6 for line in data[: starts[0]].splitlines()
    ):
        raise ValueError("there are rows of data before the first header")
    ends, tables = [*starts[1:], len(data)], []
    for cells, numbers in files.items():
        if twice := [cell for cell, count in Counter(cells).items() if cell and count > 1]:
            raise ValueError(f"the column {twice[0]!r} appears twice")
        pieces = [memoryview(data)[starts[number] : ends[number]] for number in numbers]
        names = [str(i) for i in range(len(cells))]
        table = pyarrow.csv.read_csv(
            pa.BufferReader(b"".join(pieces) if len(pieces) > 1 else pieces[0]),
            pyarrow.csv.ReadOptions(column_names=names, block_size=1 << 22),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=b'"' in data, invalid_row_handler=_blank
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
            ),
        )
        named = [i for i, cell in enumerate(cells) if cell and not cell.startswith("Unnamed: ")]
        table = table.select(named).rename_columns([re.sub(f"^'(?={RISKY})", "", cells[i]) for i in named])
        is_header = _mask(pc.equal(pc.utf8_trim_whitespace(table[marker.decode()]), marker.decode()))
        filled = np.logical_or.reduce([_mask(column.is_valid()) for column in table.columns])
        keep = filled & ~is_header
        file = np.array(numbers).take(np.cumsum(is_header) - 1, mode="clip")
        tables.append((table.slice(1) if keep[1:].all() else table.filter(keep), file[keep]))
    return tables


def _blank(row: pyarrow.csv.InvalidRow) -> str:
    return "error" if row.text.strip(" \t,;") else "skip"


def _trimmed(cells: pa.ChunkedArray, unknown: pa.Array = _EMPTY) -> pa.ChunkedArray:
    cells = pc.utf8_trim_whitespace(cells)
    return pc.if_else(pc.is_in(cells, unknown), None, cells)


def _recased(table: pa.Table, wanted: list[str]) -> pa.Table:
    """Columns that differ from a wanted name only in letter case take that name, unless another has it."""
    spellings, names = {name.lower(): name for name in reversed(wanted)}, table.column_names
    for place, name in enumerate(names):
        if name not in wanted and spellings.get(name.lower(), name) not in names:
            names[place] = spellings[name.lower()]
    return table.rename_columns(names)


def _mask(values: pa.ChunkedArray) -> np.ndarray:
    return values.fill_null(False).to_numpy()


def _text(cells: pa.ChunkedArray) -> pd.Series:
    return pd.Series(pd.array(cells, dtype="string"))


def _values(name: str, cells: pa.ChunkedArray, numeric: bool) -> pd.Series:
    """A column of integers, floats or flags. Other text stays text, unless the column must be `numeric`."""
    if (values := _cast(cells, pa.uint64())) is not None:
        return values
    tidy = _trimmed(cells, _UNKNOWN)
    if (values := _cast(tidy, pa.uint64(), pa.int64(), pa.bool_())) is not None:
        return values
    distinct = _text(tidy.unique()).dropna()
    other = distinct[~distinct.str.fullmatch(r"-?\d+")]
    if numeric and len(other) and other.str.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}").all():
        raise ValueError(_damaged(name, other.iloc[0], "clearly a fraction or clearly thousands"))
    values = _cast(
        pc.replace_substring(tidy, ",", ".") if other.str.contains(",").any() else tidy, pa.float64()
    )
    if values is not None and not (numeric and "hash" in name.lower() and values.max() > 2**53):
        return values
    if numeric:
        wrong = other[~other.str.fullmatch(r"-?\d+[.,]\d+|0x\w+")]
        raise ValueError(_damaged(name, next(iter([*wrong, *distinct])), "a number with all its digits"))
    return _unguarded(cells)


def _cast(cells: pa.ChunkedArray, *kinds: pa.DataType) -> pd.Series | None:
    """The cells as the first of these types that holds them all."""
    for kind in kinds:
        with suppress(pa.ArrowInvalid):
            cells.drop_null()[:100].cast(kind)  # a cast that fails is slow, so fail early
            values = cells.cast(kind)
            if kind == pa.uint64() and (pc.max(values).as_py() or 0) < 2**63:
                values = values.cast(pa.int64(), safe=False)
            return values.to_pandas(types_mapper=_DTYPES.get)
    return None


def _damaged(column: str, value: object, wanted: str) -> str:
    return (
        f"the column {column!r} holds {str(value)[:40]!r}, which is not {wanted}. A spreadsheet turns hashes "
        "into floats and reformats numbers: use the original file, or import every column as text"
    )


def _unguarded(cells: pa.ChunkedArray) -> pd.Series:
    if pc.any(pc.starts_with(cells, "'")).as_py():
        cells = pc.replace_substring_regex(cells, f"^'({RISKY})", r"\1")
    return _text(cells)


def _check_hashes(name: str, hashes: pd.Series, damaged: str) -> None:
    suspects = hashes[(hashes.str.len() != 16) | ~hashes.str.isalnum()].dropna()
    if len(wrong := suspects[suspects.str.fullmatch(damaged)]):
        raise ValueError(_damaged(name, wrong.iloc[0], "a whole hash"))


def _statistics(table: pa.Table, driver: str | None, skip: list[str]) -> dict[str, pd.Series]:
    counts = {"Subgroup size", *(known(driver).index if driver in DRIVERS else [])}
    names = [name for name in table.column_names if name not in skip]
    return {name: _values(name, table[name], name in counts) for name in names}


def _require(table: pa.Table, names: list[str]) -> None:
    for name in names:
        if name not in table.column_names or table[name].null_count:
            raise ValueError(f"every row needs a value for {name!r}")


def _own(table: pa.Table) -> pd.DataFrame:
    table = _recased(table, [name for name in schema.COLUMNS if name not in METRICS])
    _require(table, ["pipeline"])
    if not {"target", "driver"}.intersection(table.column_names):
        raise ValueError("not a statistics table: it has no `target` or `driver` column")
    drivers = table["driver"].unique().to_pylist() if "driver" in table.column_names else []
    numeric = [*schema.COLUMNS, *(name for driver in drivers for name in known(driver).index)]
    table = _recased(table, numeric)
    columns = {
        name: _unguarded(cells) if name in schema.TEXT else _values(name, cells, name in numeric)
        for name, cells in zip(table.column_names, table.columns, strict=True)
    }
    if "pipeline_hash" in columns:
        _check_hashes("pipeline_hash", columns["pipeline_hash"], r"[\d.,]+[eE][+-]\d+|\d+[.,]\d+")
    return pd.DataFrame(columns, copy=False)


def _fossilize(tables: list[tuple[pa.Table, np.ndarray]]) -> pd.DataFrame:
    parts = []
    for table, file in tables:
        driver = infer_driver(table.column_names)
        table = _recased(
            table, [*_LABELS, "Pipeline type", "Subgroup size", *DURATIONS, *known(driver).index]
        )
        _require(table, list(_LABELS))
        columns = {ours: _text(pc.utf8_trim_whitespace(table[name])) for name, ours in _LABELS.items()}
        columns |= _statistics(table, driver, [*_LABELS, "Pipeline type"])
        part = pd.DataFrame(columns, copy=False).rename(columns={"Subgroup size": "subgroup_size"})
        parts.append(part.assign(driver=schema.constant(driver, len(part)), replay=file))
    rows = schema.concat(parts)
    if len(parts) > 1:
        rows = rows.sort_values("replay", kind="stable", ignore_index=True)
    _check_hashes("Pipeline hash", rows.pipeline_hash, r"\d+([eE]\d+)?|.*[^0-9a-fA-F].*|.{17,}")
    hashes = rows.pipeline_hash.str.lower().str.pad(16, fillchar="0")
    paths = {path: PurePosixPath(path.replace("\\", "/")).parts for path in rows.application.unique()}
    folder = len(commonprefix([parts[:-1] for parts in paths.values()]))  # as `load` names archives
    archives = schema.per_value(rows.application, lambda path: "/".join(paths[path][folder:]), "string")
    stages = schema.per_value(rows.executable, schema.stages_of, "string")

    # A pipeline that comes again is from another replay. Only ray tracing repeats names within one pipeline.
    pipelines = schema.joint(
        *(pd.factorize(each, use_na_sentinel=False)[0] for each in (archives, hashes, rows.driver))
    )
    files = schema.joint(pipelines, rows.replay.to_numpy())
    again = schema.occurrence(pipelines[schema.first_rows(files)])[files]
    unique = (stages.notna() & ~stages.isin(RAY_TRACING)).to_numpy(bool)
    repeats = schema.occurrence(schema.joint(pipelines, pd.factorize(rows.executable)[0])) * unique
    replay = np.maximum(again, repeats)
    position = schema.occurrence(schema.joint(pipelines, replay))
    return rows.assign(
        application=archives,
        pipeline=archives + "#" + hashes,
        pipeline_hash=hashes,
        stages=stages,
        executable_index=position,
        primary=schema.primary(rows.executable, schema.joint(pipelines, replay)),
        replay=replay,
    )


def _rga(table: pa.Table, name: str) -> pd.DataFrame:
    """RGA names each file DEVICE_NAME_STAGE.csv, and says nowhere else which shader it is about."""
    table = _recased(table, ["DEVICE", *known("RGA").index])
    _require(table, ["DEVICE"])
    rows = pd.DataFrame(_statistics(table, "RGA", ["DEVICE"]))
    devices, path = _text(pc.utf8_trim_whitespace(table["DEVICE"])), PurePosixPath(name)
    if len(totals := devices[devices.str.fullmatch("(?i)totals?|sum|average|mean")]):
        raise ValueError(f"the row {totals.iloc[0]!r} is not a device: delete it")
    words = [word for word in path.stem.split("_") if word.lower() not in set(devices.str.lower())]
    stage = words.pop() if len(words) > 1 and schema.stages_of(words[-1]) else "kernel"
    width = rows.get("WAVEFRONT_SIZE", pd.Series(0, rows.index))
    return rows.assign(
        pipeline=(path.parent / ("_".join(words) or "shader")).as_posix(),
        target=devices,
        driver="RGA",
        executable=stage,
        subgroup_size=width.where(width > 0),
    )
