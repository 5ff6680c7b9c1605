"""GLSL and HLSL to SPIR-V, through glslang."""

import re
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ..files import cores
from ..spirv import tools
from .grouping import place
from .linking import link
from .paths import Buffer

MAX_SOURCE = 16 << 20  # bytes
MAX_MEMORY = 1 << 30  # bytes for one glslang, which a file that includes itself would grow without end

# glslang's name for a stage: other words for it in file names; the macro that selects it in a file of
# several stages; the prefix of its HLSL entry points; text that gives it away. The first clue found counts.
_STAGES = {
    "task": ("", "TASK_SHADER", "AS", r"EmitMeshTasks"),
    "mesh": ("", "MESH_SHADER", "MS", r"SetMeshOutput"),
    "comp": ("cs csh compute", "COMPUTE_SHADER", "CS", r"\blocal_size_x|\[\s*numthreads"),
    "geom": ("gs gsh geo geometry", "GEOMETRY_SHADER", "GS", r"\bEmitVertex\b|\[\s*maxvertexcount"),
    "tese": ("tes ds domain", "TESS_EVALUATION_SHADER", "DS", r"\bgl_TessCoord\b|SV_DomainLocation"),
    "tesc": ("tcs hs hull", "TESS_CONTROL_SHADER", "HS", r"\bgl_TessLevelOuter\b|patchconstantfunc"),
    "vert": ("vs vsh vertex", "VERTEX_SHADER", "VS", r"\bgl_Position\b"),
    "frag": ("fs fsh ps pixel fragment", "FRAGMENT_SHADER", "PS", r"\bgl_Frag|\bdiscard\b|(?i:SV_Target)"),
} | dict.fromkeys(("rgen", "rint", "rahit", "rchit", "rmiss", "rcall"), ("", "", "", ""))
_WORDS = {word: stage for stage, row in _STAGES.items() for word in (stage, *row[0].split())}
_SHARED = {
    "vs",
    "fs",
    "gs",
    "mesh",
    "task",
    "geom",
    "comp",
    "tes",
    "tcs",
}  # suffixes that other formats use too
SUFFIXES = {"glsl", "hlsl", "vsh", "fsh", "gsh", *_STAGES, *_SHARED}
HEADERS = {"h", "hpp", "inc", "inl", "glsli", "glslh", "glslinc", "hlsli", "fxh", "ush"}

_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)", re.S)
_MAIN = re.compile(r"\bmain\s*\(")
_INCLUDE = re.compile(r"^[ \t]*#[ \t]*include[ \t]*[\"<]?([^\s\"<>][^\n\r\"<>]{0,999})", re.M)
_BARE_INCLUDE = re.compile(r"^([ \t]*#[ \t]*include[ \t]+)(?::\w+:)?([\w./-]+\.\w+)", re.M)
_VERSION = re.compile(r"#\s*version\b")
_OLD_VERSION = re.compile(r"#[ \t]*version[ \t]+(1[123]0|300)\b")
_AUTOMATIC = ("--auto-map-locations", "--auto-map-bindings")
_RELAXED = ("-R", "-P#extension GL_ARB_shading_language_420pack : enable", *_AUTOMATIC)


class Source(NamedTuple):
    name: str
    text: str
    folder: Path  # where its includes lie
    explicit: bool = False  # the user named this very file


class Job(NamedTuple):
    name: str
    source: Source
    stage: str
    flags: tuple[str, ...]
    hlsl: bool


def suffix(name: str) -> str:
    return name.rpartition(".")[2].lower()


def text(data: Buffer) -> str | None:
    """A source's text, or None for a binary file that only shares a suffix with sources."""
    return None if b"\0" in data[:4096] else data[:MAX_SOURCE].decode("utf-8-sig", errors="replace")


def _named_stage(name: str) -> str | None:
    words = re.split(r"[._-]", re.sub(r".*[/#]", "", name, flags=re.S).lower())
    return next((_WORDS[word] for word in reversed(words) if word in _WORDS), None)


def twins(sources: Sequence[Source], modules: Container[str]) -> dict[str, Source]:
    """Sources by the name of the module beside them that was built from them, and from no other."""
    claims = defaultdict(list)
    for source in sources:
        stem, stage = source.name.rpartition(".")[0], _named_stage(source.name)
        folder = place(source.name)[0]
        own = (source.name, stem, f"{stem}.{stage}", f"{stem}_{stage}", f"{folder}{stage}")
        if twin := next((f"{name}.spv" for name in own if f"{name}.spv" in modules), None):
            claims[twin].append(source)
    exact = {f"{source.name}.spv": source for source in sources if f"{source.name}.spv" in modules}
    return {twin: own[0] for twin, own in claims.items() if len(own) == 1} | exact


def _jobs(source: Source) -> list[Job]:
    """What to compile: nothing for a header. Raises ValueError."""
    code, kind = _COMMENT.sub(" ", source.text), suffix(source.name)
    versioned, main = _VERSION.search(code), _MAIN.search(code)
    hlsl = kind == "hlsl" or bool(
        not versioned and re.search(r"\b(SV_\w|float[34]\b|cbuffer\b|numthreads\b)", code)
    )
    if (
        kind in _SHARED
        and not source.explicit
        and not (versioned or hlsl or re.search(r"\bvoid\s+main\b", code))
    ):
        return []
    parts: list[tuple[str, tuple[str, ...]]]
    if hlsl and not main:
        found = re.findall(r"\w[ \t]+((?:[Mm]ain_?)?([VPCGHDvpcghd][Ss])(?:_?[Mm]ain\w*|_\w+)?)\s*\(", code)
        stage_of = {row[2]: stage for stage, row in _STAGES.items()}
        parts = [(stage_of[prefix.upper()], ("-e", entry)) for entry, prefix in dict.fromkeys(found)]
    else:
        tested = set(re.findall(r"#\s*(?:ifdef|(?:el)?if\s+defined)[\s(]+(\w+)", code)) if main else set()
        parts = [(stage, (f"-D{row[1]}",)) for stage, row in _STAGES.items() if row[1] in tested]
        parts = [part for part in parts if kind not in _STAGES or part[0] == kind]
    if not parts:
        pragma = re.search(r"#\s*pragma\s+shader_stage\s*\(\s*(\w+)", code)
        stage = _WORDS.get(pragma[1] if pragma else "") or _named_stage(source.name)
        if not main and kind not in _WORDS and not (stage and versioned and _INCLUDE.search(code)):
            return []
        stage = stage or next((s for s, row in _STAGES.items() if row[3] and re.search(row[3], code)), None)
        if stage is None:
            raise ValueError("its stage is unknown: name it like a.frag, a.frag.glsl or a_fs.glsl")
        parts = [(stage, ("-e", "main") if hlsl else ())]
    uses = Counter(stage for stage, _ in parts)
    names = [stage if uses[stage] == 1 else f"{flags[-1]}.{stage}" for stage, flags in parts]
    return [
        Job(f"{source.name}#{name}" if len(parts) > 1 else source.name, source, stage, flags, hlsl)
        for name, (stage, flags) in zip(names, parts, strict=True)
    ]


def _glslang(job: Job, text: str, flags: Sequence[str]) -> bytes:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "out.spv")
        command = [
            tools.require("glslang"),
            "--stdin",
            "-S",
            job.stage,
            "--target-env",
            "vulkan1.2",
            "-o",
            str(out),
        ]
        pipes = subprocess.PIPE, subprocess.PIPE, subprocess.STDOUT
        with subprocess.Popen([*command, *flags], -1, None, *pipes, cwd=job.source.folder) as process:
            try:
                if sys.platform == "linux":
                    import resource

                    with suppress(OSError, ValueError):  # it has ended, or is under a lower limit
                        resource.prlimit(process.pid, resource.RLIMIT_AS, (MAX_MEMORY, MAX_MEMORY))
                log = process.communicate(text.encode(), tools.TIMEOUT)[0].decode(errors="replace")
            except subprocess.TimeoutExpired:
                raise ChildProcessError(f"glslang took over {tools.TIMEOUT} s") from None
            finally:
                process.kill()
        if process.returncode < 0:
            raise ChildProcessError(
                f"glslang crashed, or needed over {MAX_MEMORY >> 30} GiB: does a file include itself?"
            )
        if process.returncode or not out.exists():
            errors = re.findall(r"^ERROR: (.*\S)", log, re.M) or [log.strip()]
            raise ValueError("glslang: " + re.sub(r"^(stdin|0):", "line ", errors[0])[:500])
        return out.read_bytes()


def _compile(job: Job, options: list[str]) -> tuple[bytes, bool] | str:
    """SPIR-V and whether its locations and bindings may need renumbering, or else the error."""
    text, bare = _BARE_INCLUDE.subn(r'\1"\2"', job.source.text)
    flags = [*job.flags, *options]
    if bare:  # OpenGL frameworks write includes without quotes, from a resource folder further up
        flags += [f"-I{folder}" for folder in job.source.folder.parents]
    if "include" in text and not job.hlsl:
        flags.append("-P#extension GL_GOOGLE_include_directive : enable")
    try:
        if job.hlsl:
            return _glslang(job, text, ["-D", "--hlsl-iomap", *_AUTOMATIC, *flags]), True
        if old := _OLD_VERSION.search(text):
            flags += ["--glsl-version", "310es" if old[1] == "300" else "140"]
        elif not _VERSION.search(text):  # engines often supply it
            flags += ["--glsl-version", "460"]
        with suppress(ValueError):
            return _glslang(job, text, flags), False
        return _glslang(job, text, [*_RELAXED, *flags]), True
    except (ValueError, OSError, tools.ToolMissing) as error:
        return str(error)


def compile_all(
    sources: Sequence[Source],
    skipped: Container[str],
    includes: Sequence[Path],
    defines: Mapping[str, object],
) -> Iterator[tuple[str, Source, bytes | str]]:
    """Each module's name, source, and SPIR-V or error. A file that others include need not compile alone."""
    options = [f"-I{folder}" for folder in includes]
    options += [f"-D{name}" if value is None else f"-D{name}={value}" for name, value in defines.items()]
    included = {
        PurePosixPath(path.strip()).name for source in sources for path in _INCLUDE.findall(source.text)
    }
    families, failures = defaultdict(list), []
    for source in sources:
        try:
            for job in [] if source.name in skipped else _jobs(source):
                families[place(job.name)].append(job)
        except ValueError as error:
            failures.append((source.name, source, str(error)))
    pool = ThreadPoolExecutor(cores())
    try:
        results = pool.map(
            lambda job: _compile(job, options), [job for own in families.values() for job in own]
        )
        for jobs in families.values():
            done = [(job, next(results)) for job in jobs]
            failures += [(job.name, job.source, result) for job, result in done if isinstance(result, str)]
            built = [(job, *result) for job, result in done if not isinstance(result, str)]
            binaries = [spirv for _, spirv, _ in built]
            if any(loose for *_, loose in built):
                binaries = link(binaries, [None if job.hlsl else job.source.text for job, *_ in built])
            yield from (
                (job.name, job.source, spirv) for (job, *_), spirv in zip(built, binaries, strict=True)
            )
    finally:
        pool.shutdown(cancel_futures=True)
    yield from (row for row in failures if re.sub(r".*[/#]", "", row[1].name) not in included)
