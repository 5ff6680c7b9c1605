"""Inputs to a Corpus. Each file is known by its content, except sources, which are known by their suffix."""

import os
import tempfile
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain, compress
from pathlib import Path

import numpy as np
import pandas as pd
import xxhash

from ..files import StrPath, bundled
from ..spirv.table import MAGIC_BYTES, Bytes, SpirvError, decode, little_endian
from . import embedded, fossilize, paths, sources
from .corpus import Corpus
from .paths import Buffer

MAX_MODULE = 256 << 20  # bytes
MAX_MEMBER = 1 << 30  # bytes of one member of a zip file, unpacked
MAX_RATIO, ALLOWANCE = (
    100,
    64 << 20,
)  # a zip file, with those inside it, unpacks to this many times its size plus this
MAX_DEPTH = 4  # zip files inside each other

_ZIP = b"PK\3\4"
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError, OverflowError)
# Only the start of these is looked at.
_UNRELATED = {"bmp", "dds", "exr", "gif", "hdr", "jpeg", "jpg", "ktx", "ktx2", "png", "tga", "ttf"}
_UNRELATED |= {"mp3", "mp4", "ogg", "wav", "webm", "gltf", "html", "json", "md", "py", "txt"}

_EXPECTED = {"spv", "foz", "glsl", "hlsl", "vert", "frag"}  # to find nothing in these is an error

Argument = StrPath | Bytes


class _Loader:
    """Its generators yield each distinct module once, and record everything else."""

    def __init__(self, cleanup: ExitStack) -> None:
        self.cleanup = cleanup
        self.slots: dict[str, int] = {}  # by module name
        self.hashes: dict[str, int] = {}  # slots by hash
        self.errors: list[tuple[str, str]] = []
        self.archives: dict[str, fossilize.Archive] = {}
        self.sources: list[sources.Source] = []
        self.texts: dict[str, str] = {}
        self.containers: set[tuple[int, int]] = set()
        self.uses: dict[str, int] = {}
        self.budget = 0  # bytes that the present zip file may still unpack to

    def unique(self, name: str) -> str:
        plain = name
        while name in self.slots or name in self.archives:
            self.uses[plain] = self.uses.get(plain, 1) + 1
            name = f"{plain}~{self.uses[plain]}"
        return name

    def module(self, name: str, data: Bytes) -> Iterator[Bytes]:
        try:
            if len(data) > MAX_MODULE:
                raise SpirvError(f"the module passes the limit of {MAX_MODULE >> 20} MiB", MAX_MODULE)
            data = little_endian(data)
        except SpirvError as error:
            self.errors.append((name, str(error)))
            return
        known = len(self.hashes)
        slot = self.slots[self.unique(name)] = self.hashes.setdefault(xxhash.xxh3_128_hexdigest(data), known)
        if slot == known:
            yield data

    def file(self, name: str, path: str, explicit: bool) -> Iterator[Bytes]:
        try:
            data, identity = paths.read(path)
        except OSError as error:
            self.errors.append((name, error.strerror or str(error)))
            return
        if data[:4] not in MAGIC_BYTES and sources.suffix(name) not in sources.SUFFIXES and identity[1]:
            if identity in self.containers:  # a library's version links lead to one file
                return
            self.containers.add(identity)
        yield from self.content(name, data, path, explicit)

    def progress(self) -> int:
        return len(self.slots) + len(self.errors) + len(self.sources) + len(self.archives)

    def content(
        self, name: str, data: Buffer, path: StrPath | None, explicit: bool, depth: int = 0
    ) -> Iterator[Bytes]:
        start, suffix, before = data[: len(fossilize.MAGIC)], sources.suffix(name), self.progress()
        if start.startswith(MAGIC_BYTES) and embedded.alone(data):
            yield from self.module(name, memoryview(data))
        elif start == fossilize.MAGIC:
            yield from self.archive(name, data)
        elif start.startswith(_ZIP):
            yield from self.zip(name, data, depth)
        elif suffix in sources.SUFFIXES and path and (text := sources.text(data)) is not None:
            if len(data) > sources.MAX_SOURCE:
                self.errors.append((name, f"the source passes the limit of {sources.MAX_SOURCE >> 20} MiB"))
            else:
                self.sources.append(sources.Source(name, text, Path(path).parent, explicit))
        elif explicit or suffix not in _UNRELATED:
            for part, module in embedded.modules(data):
                if isinstance(module, SpirvError):
                    self.errors.append((f"{name}#{part}", str(module)))
                else:
                    yield from self.module(f"{name}#{part}", module)
        if self.progress() == before and (explicit or (suffix in _EXPECTED and "/._" not in f"/{name}")):
            self.errors.append(
                (name, "no SPIR-V magic number at byte 0, and no UTF-8 source or module inside")
            )

    def archive(self, name: str, data: Buffer) -> Iterator[Bytes]:
        try:
            archive = fossilize.Archive(data)
        except ValueError as error:
            self.errors.append((name, str(error)))
            return
        name = self.unique(name)
        self.archives[name] = archive
        for part, module in archive.modules():
            yield from self.module(f"{name}#{part}", module)
        self.errors += [(name, problem) for problem in archive.problems]

    def zip(self, name: str, data: Buffer, depth: int) -> Iterator[Bytes]:
        try:
            if depth == MAX_DEPTH:
                raise ValueError(f"zip files are nested more than {MAX_DEPTH} deep")
            archive = zipfile.ZipFile(paths.stream(data))
        except _ZIP_ERRORS as error:
            self.errors.append((name, f"unreadable zip file: {error}"))
            return
        self.budget = self.budget if depth else MAX_RATIO * len(data) + ALLOWANCE
        folder = None
        for member in sorted(archive.infolist(), key=lambda member: member.filename):
            inner = member.filename.replace("\\", "/")
            full, suffix = f"{name}#{inner}", sources.suffix(inner)
            if inner.endswith("/") or inner.startswith("__MACOSX/"):
                continue
            try:
                content, path = self.unpack(archive, member), None
                if suffix in sources.SUFFIXES or suffix in sources.HEADERS:
                    # glslang reads includes from disk. No member's name can lead out of this folder.
                    folder = folder or self.cleanup.enter_context(tempfile.TemporaryDirectory())
                    path = Path(
                        folder, *(part.replace(":", "_") for part in inner.split("/") if part != "..")
                    )
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(content)
            except _ZIP_ERRORS as error:
                self.errors.append((full, f"unreadable zip member at byte {member.header_offset}: {error}"))
            else:
                yield from self.content(full, content, path, False, depth + 1)

    def unpack(self, archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ValueError("only stored and deflated members are read")  # zipfile cannot bound the others
        with archive.open(member) as stream:
            start = stream.read(4)
            if sources.suffix(member.filename) in _UNRELATED and start not in MAGIC_BYTES:
                return b""
            if member.file_size > min(self.budget, MAX_MEMBER):
                raise ValueError(
                    f"it passes the limit of {MAX_MEMBER >> 30} GiB, or {MAX_RATIO} times the zip file"
                )
            self.budget -= member.file_size
            stream.seek(0)
            return stream.read(member.file_size)

    def inputs(self, arguments: list[Argument]) -> Iterator[Bytes]:
        given = {n: paths.resolve(os.fspath(a)) for n, a in enumerate(arguments) if not isinstance(a, Bytes)}
        root = len(os.path.join(os.path.commonpath([i.folder for i in given.values()]), "")) if given else 0  # noqa: PTH118
        seen: set[str] = set()

        def failed(path: str, error: OSError) -> None:
            self.errors.append((paths.printable(path[root:] or path), error.strerror or str(error)))

        for n, argument in enumerate(arguments):
            if isinstance(argument, Bytes):
                yield from self.content(f"bytes{n}", bytes(argument), None, True)
                continue
            before, files = self.progress(), paths.files(given[n], failed)
            for path in files:
                if path not in seen:
                    yield from self.file(paths.printable(path[root:]), path, given[n].single)
            if self.progress() == before and seen.isdisjoint(files) and not given[n].single:
                raise ValueError(f"no shaders in {given[n].given}")
            seen.update(files)

    def compiled(self, includes: list[Path], defines: Mapping[str, object]) -> Iterator[Bytes]:
        twins = sources.twins(self.sources, {} if defines else self.slots)
        self.texts = {name: source.text for name, source in twins.items()}
        skipped = {source.name for source in twins.values()}
        for name, source, result in sources.compile_all(self.sources, skipped, includes, defines):
            if isinstance(result, str):
                self.errors.append((name, result))
            else:
                self.texts[name := self.unique(name)] = source.text
                yield from self.module(name, result)


def _flatten(values: Iterable) -> Iterator:
    for value in values:
        if isinstance(value, str | os.PathLike | Bytes):
            yield value
        elif isinstance(value, np.ndarray) and value.dtype.kind == "u":
            yield value.tobytes()
        elif isinstance(value, Iterable):
            yield from _flatten(value)
        else:
            raise TypeError(f"expected paths, globs, bytes or lists of them, not {type(value).__name__}")


def load(
    *inputs: Argument | Iterable[Argument] | Corpus,
    pipelines: pd.DataFrame | None = None,
    includes: StrPath | Iterable[StrPath] = (),
    defines: Mapping[str, object] | Iterable[str] = (),
) -> Corpus:
    """Read files, folders, globs and bytes: SPIR-V, GLSL, HLSL, zip files, captures and any binary.

    An unreadable file becomes a row of `Corpus.errors`. A missing path raises FileNotFoundError, and finding
    no shaders raises ValueError. `pipelines` is a table like `Corpus.pipelines`. `includes` are folders to
    search for #include, and `defines` are macros: {"N": 4, "FAST": None} or ["N=4", "FAST"].
    A lone Corpus is returned as it is, or regrouped by `pipelines`.
    """
    if len(inputs) == 1 and isinstance(inputs[0], Corpus) and not (includes or defines):
        return inputs[0] if pipelines is None else _checked(replace(inputs[0], grouping=pipelines))
    arguments = list(_flatten(inputs))
    folders = [Path(folder).expanduser().resolve(strict=True) for folder in _flatten([includes])]
    macros = defines if isinstance(defines, Mapping) else dict.fromkeys(_flatten([defines]))
    with ExitStack() as cleanup:
        loader = _Loader(cleanup)
        table, faults = decode(chain(loader.inputs(arguments), loader.compiled(folders, macros)))
    sound = np.ones(len(loader.hashes), np.bool_)
    sound[list(faults)] = False
    rows = loader.errors + [
        (name, str(faults[slot])) for name, slot in loader.slots.items() if slot in faults
    ]
    kept = {name: slot for name, slot in loader.slots.items() if slot not in faults}
    if not kept and not any(archive.stages for archive in loader.archives.values()):
        where = (
            ", ".join("bytes" if isinstance(a, Bytes) else str(a) for a in arguments[:3]) or "an empty list"
        )
        raise ValueError(
            "\n  ".join([f"no shaders in {where}", *(f"{path}: {error}" for path, error in rows[:5])])
        )
    corpus = Corpus(
        table,
        list(compress(loader.hashes, sound)),
        list(kept),
        (np.cumsum(sound) - 1)[list(kept.values())],
        pd.DataFrame(rows, columns=["path", "error"], dtype="str").sort_values(
            "path", kind="stable", ignore_index=True
        ),
        loader.texts,
        loader.archives,
        pipelines,
    )
    return _checked(corpus)


def _checked(corpus: Corpus) -> Corpus:
    if corpus.grouping is not None:
        _ = corpus.groups  # a bad table fails now
    return corpus


def sample_corpus() -> Corpus:
    """The shaders that come with shaderlab."""
    return load(bundled("data") / "shaders")
