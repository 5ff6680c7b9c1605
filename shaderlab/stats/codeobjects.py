"""The kernels in AMDGPU code objects, bare or in clang's offload bundles."""

import re
import struct
import zlib
from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any, NamedTuple

import msgpack
import numpy as np
import pandas as pd
import pyarrow as pa
import xxhash

from ..gpu.target import Target

MAX_UNPACKED = 2**31  # bytes in one compressed bundle

_COLUMNS = [
    *("application", "pipeline", "pipeline_hash", "target", "architecture", "driver", "driver_version"),
    *("executable", "stages", "subgroup_size", "workgroup_size", "status"),
]
_ELF, _BUNDLE, _COMPRESSED = b"\x7fELF", b"__CLANG_OFFLOAD_BUNDLE__", b"CCOB"
_NEXT_BUNDLE = re.compile(rb"\0*")  # bundles follow each other, padded with zeros
_EM_AMDGPU, _NT_AMDGPU_METADATA = 224, 32
_SYMTAB, _NOTE, _NOBITS, _DYNSYM, _FUNCTION = 2, 7, 8, 11, 2
_SECTION = struct.Struct("<II16xQQI20x")
_SYMBOL = np.dtype(
    {"names": ["name", "info", "size"], "formats": ["<u4", "u1", "<u8"], "offsets": [0, 4, 16]}
)
# After its magic, version and method, each version of a compressed bundle has its own and its content's size.
_SIZES = {2: struct.Struct("<8xII8x"), 3: struct.Struct("<8xQQ8x")}
_TARGET_IN_PATH = re.compile(
    r"[-_.]?gfx\d+(?:(?:-\d+)?-generic|[a-f\d]*)(?:[-_:.]?(?:xnack|sramecc)[-+]?)*", re.I
)
_MALFORMED = (ValueError, struct.error, OverflowError, zlib.error, pa.ArrowException, OSError)


class _Section(NamedTuple):
    name: bytes
    kind: int
    data: memoryview
    link: int


def read(data: bytes, name: str) -> pd.DataFrame:
    """One row for each kernel, with the numbers of its metadata under their own keys."""
    try:
        rows = [row for sections in _objects(memoryview(data)) for row in _kernels(sections)]
    except _MALFORMED as error:
        cause = "the file is cut short" if isinstance(error, struct.error) else str(error) or repr(error)
        raise ValueError(f"{name}: not a readable AMDGPU code object: {cause}") from error
    # A library holds a template's kernel once for each source file that uses it.
    rows = list({tuple(row.items()): row for row in rows}.values())
    # The same kernels, built for several targets, lie in files whose paths differ by the target alone.
    path = PurePosixPath(_TARGET_IN_PATH.sub("", name).lstrip("/"))
    application, folder = str(path), "".join(f"{part}/" for part in path.parent.parts)
    seen: Counter[tuple] = Counter()
    for row in rows:
        seen[key := (row["target"], row["pipeline"])] += 1
        kernel = row["pipeline"] + (f" ({seen[key]})" if seen[key] > 1 else "")
        identity = xxhash.xxh3_128_hexdigest(f"{application}#{kernel}".encode(errors="replace"))
        row |= {"application": application, "pipeline": folder + kernel, "pipeline_hash": identity}
    statistics = dict.fromkeys(key for row in rows for key in row if key not in _COLUMNS)
    # As objects, so that a key which some kernels lack does not make floats of the others' values.
    return pd.DataFrame(rows, columns=[*_COLUMNS, *statistics], dtype=object).convert_dtypes()


def _part(data: memoryview, offset: int, size: int, what: str) -> memoryview:
    if offset + size > len(data):
        raise ValueError(f"{what} runs past the end, so the file is cut short")
    return data[offset : offset + size]


def _objects(data: memoryview) -> Iterator[list[_Section]]:
    """The sections of each code object in a file."""
    if data[:4] == _ELF:
        machine, sections = _sections(data)
        if machine == _EM_AMDGPU:
            yield sections
            return
        embedded = [section.data for section in sections if section.name == b".hip_fatbin"]
        if not embedded:
            raise ValueError(f"it is an ELF file for machine {machine}, with no .hip_fatbin section")
        data = embedded[0]
    elif not data:
        raise ValueError("the file is empty")
    while data:
        entries, end = _bundle(data)
        for triple, entry in entries:
            if b"amdgcn" in triple and entry:
                yield _sections(entry)[1]
        data = data[_NEXT_BUNDLE.match(data, end).end() :]  # type: ignore[union-attr]


def _bundle(data: memoryview) -> tuple[list[tuple[bytes, memoryview]], int]:
    """The ids and contents of the bundle at the start of `data`, and where it ends."""
    packed = 0
    if data[:4] == _COMPRESSED:
        version, method = struct.unpack_from("<HH", data, 4)
        if version not in _SIZES or method > 1:
            raise ValueError(f"a compressed bundle of version {version}, method {method}: unbundle it first")
        packed, size = _SIZES[version].unpack_from(data)
        if size > MAX_UNPACKED:
            raise ValueError(f"a bundle unpacks to {size} bytes, and the limit is {MAX_UNPACKED}")
        stream = _part(data, 0, packed, "a compressed bundle")[_SIZES[version].size :]
        unpacked = (
            pa.decompress(stream, size, "zstd")
            if method
            else zlib.decompressobj().decompress(stream, size + 1)
        )
        data = memoryview(unpacked).cast("B")
    if data[: len(_BUNDLE)] != _BUNDLE:
        raise ValueError("it has neither an ELF header nor an offload bundle's")
    (count,), position = struct.unpack_from("<Q", data, len(_BUNDLE)), len(_BUNDLE) + 8
    entries, end = [], 0
    for _ in range(count):
        offset, size, length = struct.unpack_from("<QQQ", data, position)
        triple = bytes(_part(data, position + 24, length, "a bundle entry's id"))
        entries.append((triple, _part(data, offset, size, "a bundle entry")))
        position, end = position + 24 + length, max(end, offset + size)
    if sum(len(entry) for _, entry in entries) > len(data):
        raise ValueError("a bundle's entries overlap")
    return entries, packed or max(end, position)


def _sections(data: memoryview) -> tuple[int, list[_Section]]:
    if data[:6] != _ELF + b"\x02\x01":
        raise ValueError("it is not a 64-bit, little-endian ELF file")
    machine, start, count, names = struct.unpack_from("<18xH20xQ12xHH", data)
    if names >= count:
        raise ValueError("it has no table of sections")
    headers = list(_SECTION.iter_unpack(_part(data, start, count * _SECTION.size, "the table of sections")))
    parts = [
        data[:0] if kind == _NOBITS else _part(data, offset, size, "a section")
        for _, kind, offset, size, _ in headers
    ]
    if sum(map(len, parts)) > len(data):
        raise ValueError("its sections overlap")
    return machine, [
        _Section(bytes(parts[names][name : name + 32]).partition(b"\0")[0], kind, part, link)
        for (name, kind, _, _, link), part in zip(headers, parts, strict=True)
    ]


def _metadata(sections: list[_Section]) -> Iterator[Any]:
    """A linker keeps one note for each object that it was given."""
    for notes in (section.data for section in sections if section.kind == _NOTE):
        position = 0
        while position < len(notes):
            owner, size, kind = struct.unpack_from("<III", notes, position)
            start = position + 12 + owner + -owner % 4
            content = _part(notes, start, size, "a note")
            if kind == _NT_AMDGPU_METADATA and notes[position + 12 : position + 12 + owner] == b"AMDGPU\0":
                yield msgpack.unpackb(content)
            position = start + size + -size % 4


def _code_sizes(sections: list[_Section]) -> dict[bytes, int]:
    """The size of each function. Kernels are exported, so a stripped file still has theirs."""
    tables = [section for kind in (_DYNSYM, _SYMTAB) for section in sections if section.kind == kind]
    if not tables or tables[0].link >= len(sections):
        return {}
    symbols, names = np.frombuffer(tables[0].data, _SYMBOL), bytes(sections[tables[0].link].data)
    functions = symbols[(symbols["info"] & 15 == _FUNCTION) & (symbols["size"] > 0)]
    starts, zeros = (
        functions["name"].astype(np.int64),
        np.flatnonzero(np.frombuffer(names + b"\0", "u1") == 0),
    )
    ends = zeros[np.searchsorted(zeros[:-1], starts)]
    if (starts > ends).any() or (ends - starts).sum() > 16 * len(names):  # names may share their endings
        raise ValueError("its symbols' names overlap, or lie outside their table")
    places = zip(starts.tolist(), ends.tolist(), functions["size"].tolist(), strict=True)
    return {names[start:end]: size for start, end, size in places}


def _target(metadata: dict) -> tuple[str | None, str | None]:
    """The target and its architecture. Code objects of version 3 do not say."""
    if not isinstance(text := metadata.get("amdhsa.target"), str):
        return None, None
    try:
        target = Target.parse(text)
    except ValueError:
        return re.sub(r"^amdgcn-\w*-\w*-\w*-", "", text), None
    return str(target), target.architecture


def _kernels(sections: list[_Section]) -> Iterator[dict[str, Any]]:
    notes, sizes = list(_metadata(sections)), _code_sizes(sections)
    if not notes:
        raise ValueError("it has no MessagePack metadata, which code objects have from version 3 on")
    comment = b"".join(section.data for section in sections if section.name == b".comment")
    version = re.search(rb"clang version (\d[\d.]*)", comment)
    for note in notes:
        if not isinstance(note, dict) or not isinstance(note.get("amdhsa.kernels"), list):
            raise ValueError("its metadata lists no amdhsa.kernels (PAL's graphics pipelines are not read)")
        target, architecture = _target(note)
        for kernel in note["amdhsa.kernels"]:
            if not isinstance(kernel, dict) or not isinstance(name := kernel.get(".name"), str):
                raise ValueError("a kernel in its metadata has no .name")
            numbers = {
                key: value
                for key, value in kernel.items()
                if isinstance(value, int | float) and isinstance(key, str) and key.startswith(".")
            }
            required = kernel.get(".reqd_workgroup_size")
            yield {
                "pipeline": name,
                "target": target,
                "architecture": architecture,
                "driver": "LLVM",
                "driver_version": version[1].decode() if version else None,
                "executable": "kernel",
                "stages": "kernel",
                "subgroup_size": numbers.get(".wavefront_size"),
                "workgroup_size": "x".join(map(str, required)) if isinstance(required, list) else None,
                "status": "ok",
                "Code size": sizes.get(str(kernel.get(".symbol")).removesuffix(".kd").encode()),
                **numbers,
            }
