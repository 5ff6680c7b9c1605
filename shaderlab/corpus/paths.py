"""Paths, folders and globs to named files."""

# Plain strings: a Path costs more than reading a small module.
# ruff: noqa: PTH100, PTH110, PTH111, PTH112, PTH113, PTH116, PTH118, PTH120, PTH206, PTH207

import errno
import glob
import io
import mmap
import os
import re
import stat
import sys
from collections.abc import Callable, Iterator
from typing import IO, Literal, NamedTuple, cast

Buffer = bytes | mmap.mmap
_MAPPED = 4 << 20  # larger files are mapped rather than read
_UNTRACKED = {"trackfd": False} if sys.version_info >= (3, 13) and os.name == "posix" else {}
_WILDCARD = re.compile(r"[*?[]")


class Input(NamedTuple):
    """One argument of `load`."""

    given: str
    folder: str  # the absolute folder that its names could be relative to
    matches: list[str]  # absolute
    single: bool  # it names one file


def resolve(given: str) -> Input:
    """A path that exists is never taken for a glob. Raises FileNotFoundError."""
    path = os.path.abspath(os.path.expanduser(given))
    if given and os.path.exists(path):
        single = not os.path.isdir(path)
        return Input(given, os.path.dirname(path) if single else path, [path], single)
    folder = path
    while _WILDCARD.search(folder) and not os.path.isdir(folder):
        folder = os.path.dirname(folder)
    parts = os.path.relpath(path, folder).split(os.sep) if folder != path else []
    matches = sorted(_match(folder, parts)) if parts else []
    if not matches:
        raise FileNotFoundError(errno.ENOENT, "no such file or folder" + " matches" * bool(parts), given)
    return Input(given, folder, matches, False)


def _match(folder: str, parts: list[str]) -> set[str]:
    """Like glob, whose `**` would go round symbolic link loops."""
    found = {folder}
    for part in parts:
        if part == "**":
            found = {inner for outer in found for inner, _ in _folders(outer, lambda *_: None)}
        else:
            found = {os.path.join(outer, name) for outer in found for name in glob.glob(part, root_dir=outer)}
    return found


def _folders(top: str, failed: Callable[[str, OSError], None]) -> Iterator[tuple[str, list[str]]]:
    """Each folder that is not hidden, with its regular files. Links come last, and never to a folder seen."""
    links: list[str] = []
    pending, seen = [top], set()
    while pending or links:
        folder = (pending or links).pop()
        try:
            status = os.stat(folder)
            if (status.st_dev, status.st_ino) in seen:
                continue
            seen.add((status.st_dev, status.st_ino))
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name, reverse=True)
        except OSError as error:
            failed(folder, error)
            continue
        files = []
        for entry in entries:
            link = entry.is_symlink()
            if os.path.isdir(entry) if link else entry.is_dir():
                if not entry.name.startswith((".", "__MACOSX")):
                    (links if link else pending).append(entry.path)
            elif os.path.isfile(entry) or entry.name.endswith(".spv") if link else entry.is_file():
                files.append(entry.path)
        yield folder, files


def files(source: Input, failed: Callable[[str, OSError], None]) -> list[str]:
    found, walked = set(), set()
    for match in source.matches:
        if not os.path.isdir(match):
            found.update([match] if source.single or os.path.isfile(match) else [])
        elif match not in walked:
            for folder, inside in _folders(match, failed):
                walked.add(folder)
                found.update(inside)
    return sorted(found)


def printable(name: str) -> str:
    """A path as a name: with `/`, and with escapes for bytes that are not UTF-8."""
    return os.fsencode(name.replace(os.sep, "/")).decode(errors="backslashreplace")


class _Mapped(mmap.mmap):
    def seekable(self) -> Literal[True]:  # zipfile asks, and mmap says only from Python 3.13
        return True


def stream(data: Buffer) -> IO[bytes]:
    return io.BytesIO(data) if isinstance(data, bytes) else cast(IO[bytes], data)


def read(path: str) -> tuple[Buffer, tuple[int, int]]:
    """A regular file's contents and identity. Opening never blocks, even on a FIFO."""
    descriptor = os.open(path, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_BINARY", 0))
    try:
        status = os.fstat(descriptor)
        if not stat.S_ISREG(status.st_mode):
            raise OSError(errno.EINVAL, "not a regular file")
        if status.st_size > _MAPPED:
            data: Buffer = _Mapped(descriptor, 0, access=mmap.ACCESS_READ, **_UNTRACKED)
        else:
            data = os.read(descriptor, status.st_size)
        return data, (status.st_dev, status.st_ino)
    finally:
        os.close(descriptor)
