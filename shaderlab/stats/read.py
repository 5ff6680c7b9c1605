"""Statistics from files, known by their content."""

import csv
import glob
import os
from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import pyarrow as pa

from ..files import StrPath, bundled
from . import delimited, schema
from .averages import parse_target

_SUFFIXES = (".csv", ".parquet", ".hsaco", ".co")  # what to read of a folder
_PER_SHADER = ("RGA", "LLVM")  # a run of these is a folder of files
Labels = str | Sequence[str | None] | None


def read_stats(*paths: StrPath, target: Labels = None, run: Labels = None) -> pd.DataFrame:
    """Read fossilize-replay and Radeon GPU Analyzer CSV, AMDGPU code objects, and our own saved tables.

    Paths are files, folders or globs. `target` names the chip where a file does not. Each file is a run, or
    for RGA and code objects each folder, unless `run` names it. Both take one value, or one per path.
    """
    if len(paths) == 1 and isinstance(paths[0], list | tuple):
        paths = tuple(paths[0])
    if not paths:
        raise TypeError("read_stats needs at least one path")
    sources: dict[Path, tuple[Path, str | None, str | None]] = {}
    for path, chip, label in zip(
        paths, _each(target, paths, "target"), _each(run, paths, "run"), strict=True
    ):
        for file, folder in _files(Path(path).expanduser()):
            sources.setdefault(file, (folder, chip, label))
    root = Path(os.path.commonpath([folder for folder, _, _ in sources.values()]))
    parts = []
    for file, (folder, chip, label) in sources.items():
        try:
            rows = _read(
                file.read_bytes(), file.relative_to(root if isinstance(run, str) else folder).as_posix()
            )
            origin = folder if _is_per_shader(rows) else file
            parts.append(
                (origin, _labelled(rows, origin.name if origin == folder else file.stem, chip, label))
            )
        except (ValueError, csv.Error, pa.ArrowException, OSError) as error:
            raise ValueError(f"{file}: {error}") from error
    return _joined(parts, root, named=run is not None)


def sample_stats(name: str = "samples") -> pd.DataFrame:
    """Statistics that come with shaderlab. data/README.md says which compiler produced each."""
    files = {file.stem: file for file in sorted((bundled("data") / "recorded").glob("*.parquet"))}
    if name not in files:
        raise ValueError(f"no recorded statistics named {name!r}; there are: {', '.join(files)}")
    return read_stats(files[name])


def _each(value: Labels, paths: Sequence[StrPath], option: str) -> list[str | None]:
    values = list(value) if isinstance(value, list | tuple) else [value] * len(paths)
    if len(values) != len(paths):
        raise ValueError(f"{option} has {len(values)} values for {len(paths)} paths")
    return [None if each is None else str(each) for each in values]


def _files(path: Path) -> list[tuple[Path, Path]]:
    """Each file, with the folder that its name is relative to."""
    found = []
    for match in [str(path)] if path.exists() else sorted(glob.glob(str(path), recursive=True)):  # noqa: PTH207
        each = Path(os.path.abspath(match))  # noqa: PTH100 - a link keeps its own name
        inside = sorted(
            file for file in each.rglob("*") if file.suffix.lower() in _SUFFIXES and file.is_file()
        )
        found += [(file, each) for file in inside] if each.is_dir() else [(each, each.parent)]
    if not found:
        raise FileNotFoundError(
            f"{path}: " + (f"holds no {', '.join(_SUFFIXES)} files" if path.exists() else "no such file")
        )
    return found


def _read(data: bytes, name: str) -> pd.DataFrame:
    if data.startswith(b"PAR1"):
        rows = pd.read_parquet(pa.BufferReader(data))
        rows = rows.reset_index(drop=not any(rows.index.names))
        if "pipeline" not in rows:
            raise ValueError("not a statistics table: it has no `pipeline` column")
        return rows
    if data.startswith((b"\x7fELF", b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB")):
        from . import codeobjects

        return codeobjects.read(data, name)
    if data.startswith(b"\x81FOSSILIZEDB"):
        raise ValueError(
            "a Fossilize archive holds pipelines, not statistics: use pipeline_stats(load(path))"
        )
    return delimited.read(data, name)


def _is_per_shader(rows: pd.DataFrame) -> bool:
    return "run" not in rows and "driver" in rows and rows.driver.iloc[:1].isin(_PER_SHADER).any()


def _labelled(rows: pd.DataFrame, default_run: str, target: str | None, run: str | None) -> pd.DataFrame:
    """Rows with their run, target and architecture."""
    given = pd.DataFrame({name: schema.typed(rows, name) for name in ("run", "target", "architecture")})
    if run is not None and given.run.nunique() > 1:
        raise ValueError("it holds several runs, which `run` would pool")
    runs = given.run.fillna(default_run) if run is None else schema.constant(run, len(rows))
    if "replay" in rows and "status" not in rows:
        runs = runs + schema.per_value(rows.replay, lambda n: f" ({n + 1})" if n else "", "string")
        rows = rows.drop(columns="replay")
    targets = given.target if target is None else given.target.fillna(target)
    chips = {text: parse_target(text) for text in targets.dropna().unique()}
    targets = schema.per_value(targets, lambda text: str(chips[text] or text), "string")
    if target is not None and (others := set(targets) - {str(parse_target(target) or target)}):
        raise ValueError(
            f"it is for {', '.join(sorted(others))}, not {target}: `target` is for files that do not say"
        )
    architectures = {str(chip): chip.architecture for chip in chips.values() if chip}
    architecture = given.architecture.fillna(schema.per_value(targets, architectures.get, "string"))
    return rows.assign(run=runs, target=targets, architecture=architecture)


def _joined(parts: list[tuple[Path, pd.DataFrame]], root: Path, named: bool) -> pd.DataFrame:
    """One table, in which two files' results for one target stay apart even if their runs have one name."""
    origins: dict[Path, list[pd.DataFrame]] = {}
    for origin, rows in parts:
        origins.setdefault(origin, []).append(rows)
    tables = {}
    for origin, rows in origins.items():
        try:
            tables[origin] = schema.build(schema.concat(rows))
        except ValueError as error:
            raise ValueError(f"{origin}: {error}") from error
    if len(tables) > 1:
        key = [*schema.SERIES, "application", "pipeline", "specialization"] if named else schema.SERIES
        claims = {origin: table[key].drop_duplicates() for origin, table in tables.items()}
        claimed = pd.concat(claims.values(), keys=range(len(claims)))
        for number in claimed[claimed.duplicated(keep=False)].index.get_level_values(0).unique():
            origin = list(tables)[number]
            if named:
                raise ValueError(
                    f"{origin}: another file has the same pipelines and target, so they need two runs"
                )
            place = origin.relative_to(root).as_posix()
            runs = tables[origin].run
            tables[origin]["run"] = (place + ": " + runs).mask(runs.isin([origin.stem, origin.name]), place)
    return schema.build(schema.concat(list(tables.values())))
