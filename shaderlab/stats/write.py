"""Saving a statistics table."""

from pathlib import Path

import pandas as pd

from ..files import StrPath, replacing
from . import schema

# Text that a spreadsheet would run as a formula or turn into a number. It is written after an apostrophe.
RISKY = r"'*(?:[=+\-@\t\r]|\d+\.?\d*(?:[eE]\d+)?$)"


def write_stats(stats: pd.DataFrame, path: StrPath) -> None:
    """Save a table for `read_stats`, as .parquet or as a .csv that is safe to open in a spreadsheet."""
    suffix = Path(path).suffix.lower()
    if suffix not in (".parquet", ".csv"):
        raise ValueError(f"{path}: the name must end in .parquet or .csv")
    table = schema.checked(stats)
    with replacing(path) as temporary:
        if suffix == ".parquet":
            table.to_parquet(temporary, index=False, compression="zstd")
        else:
            names = _guarded(pd.Series(table.columns, dtype="string"))
            cells = pd.DataFrame({name: _guarded(table[name]) for name in table.columns})
            cells.to_csv(
                temporary, index=False, header=list(names), encoding="utf-8-sig", lineterminator="\r\n"
            )


def _guarded(column: pd.Series) -> pd.Series:
    if column.dtype in ("Int64", "UInt64") and (column >= 10**15).any():  # spreadsheets keep 15 digits
        return schema.per_value(
            column, lambda value: f"{value:#018x}" if value >= 0 else str(value), "string"
        )
    if column.dtype.kind in "biuf":
        return column
    text = column.astype("string")
    return text.mask(text.str.contains(f"^{RISKY}", na=False), "'" + text)
