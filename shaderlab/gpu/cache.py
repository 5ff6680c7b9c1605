"""Results on disk. A damaged, full or read-only cache costs time and never changes an answer."""

import contextlib
import shutil
import sqlite3
import zlib
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import diskcache
import orjson
import xxhash

from ..files import cache_dir

_TROUBLE = (OSError, sqlite3.Error, diskcache.Timeout, ValueError, TypeError, LookupError, zlib.error)


def digest(*parts: Any) -> str:
    """A 128-bit hash of JSON-like data."""
    return xxhash.xxh3_128_hexdigest(
        orjson.dumps(parts, option=orjson.OPT_SORT_KEYS | orjson.OPT_NON_STR_KEYS)
    )


def file_digest(path: Path) -> str:
    status = path.stat()
    return _file_digest(path, status.st_ino, status.st_size, status.st_ctime_ns)


@lru_cache(maxsize=256)
def _file_digest(path: Path, *version: int) -> str:
    return xxhash.xxh3_128_hexdigest(path.read_bytes())


@cache
def code_digest() -> str:
    """Of our own code that stands between a module and the driver."""
    package = Path(__file__).parents[1]
    files = [*package.glob("gpu/*.*"), *package.glob("spirv/*.*"), package / "corpus/state.py"]
    return digest([file_digest(file) for file in sorted(files)])


class Cache:
    """Packed JSON values by key, each with a checksum. The oldest go first once it is over its limit."""

    def __init__(self, enabled: bool = True) -> None:
        self.folder = cache_dir() / "results"
        self._store: Any = None
        if enabled:
            with self._sparing():
                self._store = diskcache.Cache(self.folder, timeout=5, disk_min_file_size=1 << 20)

    @contextlib.contextmanager
    def _sparing(self) -> Iterator[None]:
        try:
            yield
        except _TROUBLE as error:
            if isinstance(error, sqlite3.DatabaseError) and not isinstance(error, sqlite3.OperationalError):
                self._store = None
                shutil.rmtree(self.folder, ignore_errors=True)  # corrupt: the next run starts a new one

    def get(self, key: str) -> Any:
        with self._sparing():
            if self._store is not None and (stored := self._store.get(key)):
                return (
                    orjson.loads(zlib.decompress(stored[8:]))
                    if stored[:8] == xxhash.xxh3_64_digest(key.encode() + stored[8:])
                    else None
                )
        return None

    def put(self, key: str, value: Any) -> None:
        with self._sparing():
            if self._store is not None:
                data = zlib.compress(orjson.dumps(value))
                self._store.set(key, xxhash.xxh3_64_digest(key.encode() + data) + data)


def result_cache(limit: int | None = None, clear: bool = False) -> dict[str, Any]:
    """Bound or clear the cache of results. Returns its `path`, `entries`, and `size` and `limit` in bytes."""
    if limit is not None and limit < 0:
        raise ValueError(f"the cache's limit cannot be {limit} bytes")
    Cache().get("")  # clears away a corrupt one
    folder = Cache(enabled=False).folder
    with diskcache.Cache(folder) as store:
        if limit is not None:
            store.reset("size_limit", int(limit))
            store.cull()
        if clear:
            store.clear()
        return {"path": str(folder), "entries": len(store), "size": store.volume(), "limit": store.size_limit}
