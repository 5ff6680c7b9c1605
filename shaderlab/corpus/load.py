"""Inputs to a Corpus."""

from pathlib import Path

import numpy as np
import pandas as pd
import xxhash

from ..files import StrPath, bundled
from ..spirv.table import decode, little_endian
from .corpus import Corpus


def load(*paths: StrPath | bytes, pipelines: pd.DataFrame | None = None) -> Corpus:
    found = {}
    for n, path in enumerate(paths):
        if isinstance(path, bytes):
            found[f"bytes{n}"] = path
        elif Path(path).is_dir():
            found |= {
                p.relative_to(path).as_posix(): p.read_bytes() for p in sorted(Path(path).rglob("*.spv"))
            }
        else:
            found[Path(path).name] = Path(path).read_bytes()
    slots, distinct = pd.factorize(np.array([bytes(little_endian(d)) for d in found.values()], object))
    table, errors = decode(distinct)
    if errors:
        raise next(iter(errors.values()))
    hashes = [xxhash.xxh3_128_hexdigest(d) for d in distinct]
    return Corpus(
        table, hashes, list(found), slots, pd.DataFrame(columns=["path", "error"]), grouping=pipelines
    )


def sample_corpus() -> Corpus:
    return load(bundled("data") / "shaders")
