"""Find a Mesa that compiles for a target, and say how to start a process on it."""

import json
import os
import platform
import re
import sys
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from ..files import StrPath
from .install import DRIRC, MANIFEST, NEWEST, home
from .target import Target


class Unavailable(RuntimeError):
    """No driver here compiles for the target. The message says what to do."""


@dataclass(frozen=True)
class Launch:
    """Run `[*command, python, ...]` with `env` added, and load `library` there."""

    target: Target
    driver: str
    version: str | None
    library: str
    command: tuple[str, ...]
    env: dict[str, str]
    files: tuple[str, ...]  # the binaries that determine results


class Mesa(NamedTuple):
    """One that `shaderlab drivers install` unpacked."""

    version: str
    suite: str
    folder: Path
    drivers: tuple[str, ...]  # those that have a shim
    glibc: str


class _Driver(NamedTuple):
    name: str
    library: str
    shim: str
    variable: str | None  # chooses the shim's chip


_DRIVERS = {
    vendor: _Driver(name, f"libvulkan_{library}.so", f"lib{shim}_noop_drm_shim.so", variable)
    for vendor, name, library, shim, variable in [
        ("AMD", "RADV", "radeon", "amdgpu", "AMDGPU_GPU_ID"),
        ("Apple", "Honeykrisp", "asahi", "asahi", None),
        ("Intel", "ANV", "intel", "intel", "INTEL_STUB_GPU_PLATFORM"),
        ("NVIDIA", "NVK", "nouveau", "nouveau", "NOUVEAU_CHIPSET"),
        ("Qualcomm", "Turnip", "freedreno", "freedreno", "FD_GPU_ID"),
    ]
}
# Left in the user's shell, each of these would choose another chip.
_OVERRIDES = (
    *("RADV_FORCE_FAMILY", "AMD_FORCE_FAMILY"),
    *("INTEL_STUB_GPU_DEVICE_ID", "INTEL_STUB_GPU_JSON", "INTEL_DEVID_OVERRIDE"),
)
_FORCED_BEFORE = (26,)  # Mesa 26 dropped RADV_FORCE_FAMILY
_TRIPLET = f"{platform.machine()}-linux-gnu"
_SYSTEM = Path("/usr")
# Where a prefix or a meson build folder keeps drivers and shims.
_PLACES = (
    *(".", f"lib/{_TRIPLET}", "lib64", "lib"),
    *(
        f"src/{part}/{kind}"
        for part in ("amd", "asahi", "freedreno", "nouveau")
        for kind in ("vulkan", "drm-shim")
    ),
    *("src/intel/vulkan", "src/intel/tools"),
)
_INSTALL = "run `shaderlab drivers install`"


def installed() -> list[Mesa]:
    """What `shaderlab drivers install` has unpacked, newest first."""
    found = []
    for path in sorted(home().glob(f"mesa-*/{MANIFEST}"), reverse=True):
        manifest = json.loads(path.read_bytes())
        present = {file.name for file in path.parent.glob("lib/lib*.so")}
        drivers = tuple(kind.name for kind in _DRIVERS.values() if {kind.library, kind.shim} <= present)
        version = re.findall(r"\d+\.\d+\.\d+", manifest["package"])[0]
        found.append(Mesa(version, manifest["suite"], path.parent, drivers, manifest["glibc"]))
    return sorted(found, key=lambda mesa: _numbers(mesa.version), reverse=True)


def launch(target: Target, driver: StrPath | None = None) -> Launch:
    """How to compile for `target` with no GPU.

    `driver` is "system", an installed version such as "25", or the prefix, meson build folder, ICD
    manifest or library of a Mesa build. None takes the newest installed Mesa that offers the chip,
    else the system's.
    """
    target = Target.parse(target)
    if not (target.entry.shim or target.entry.forced):
        way = "read code objects with sl.read_stats" if target.vendor == "AMD" else "use a real GPU"
        raise Unavailable(f"No Mesa driver compiles for {target} without the hardware: {way}")
    if target != Target(target.name):
        raise Unavailable(f"RADV cannot switch xnack or sramecc: ask for {target.name}")
    if sys.platform != "linux":
        raise Unavailable("Mesa's drivers need Linux: compile there, and open the table with sl.read_stats")
    kind, mesas = _DRIVERS[target.vendor], installed()
    places = [mesa.folder for mesa in mesas] + [_SYSTEM] if driver is None else [_place(driver, mesas)]
    errors = []
    for place in places:
        try:
            return _launch(target, kind, place, mesas)
        except Unavailable as error:
            errors.append(error)
    raise errors[0]


def _place(driver: StrPath, mesas: list[Mesa]) -> Path:
    if driver == "system":
        return _SYSTEM
    if isinstance(driver, str):
        for mesa in mesas:
            if f"{mesa.version}.".startswith(f"{driver}.") or driver == mesa.suite:
                return mesa.folder
    if driver and Path(driver).expanduser().exists():
        return Path(driver).expanduser().resolve()
    choices = ", ".join(["system", *(mesa.version for mesa in mesas)])
    raise Unavailable(
        f"There is no driver {str(driver)!r}: give the path of a Mesa build, or one of {choices}"
    )


def _launch(target: Target, kind: _Driver, place: Path, mesas: list[Mesa]) -> Launch:
    library = _library(kind, place)
    version = _search(library, rb"Mesa (\d+\.\d+\.\d+)")
    known = _numbers(version or "999")
    # The build's own shim, else the newest installed. One that lacks the chip stops; none picks another.
    nearby = [place] if place.is_dir() else library.parents[:4]
    own = next(filter(None, (_find(kind.shim, folder) for folder in nearby)), None)
    shim = own or next(filter(None, (_find(kind.shim, mesa.folder) for mesa in mesas)), None)
    names = target.entry.shim.split() if shim and known >= _numbers(target.entry.since) else []
    if shim and target.vendor == "AMD":
        names = [name for name in names if _search(shim, rb"(%s)\0" % name.encode())]
    if names:
        env = {kind.variable: names[0]} if kind.variable else {}
    elif target.entry.forced and known < _FORCED_BEFORE:
        shim, env = None, {"RADV_FORCE_FAMILY": target.entry.forced}
    elif not target.entry.shim:
        older = NEWEST.removesuffix("-backports")
        raise Unavailable(f"Only Mesa 25 offers {target}: run `shaderlab drivers install --suite {older}`")
    elif not shim:
        raise Unavailable(
            f"{kind.shim} is not in {place}: {_INSTALL}, or build Mesa with -Dtools=drm-shim,intel"
        )
    else:
        raise Unavailable(f"Mesa {version} does not offer {target}: {_INSTALL}, and use the newest")
    command, loading = _loading(library, shim, mesas)
    if "DRIRC_CONFIGDIR" not in os.environ and any(mesa.folder == library.parents[1] for mesa in mesas):
        env["DRIRC_CONFIGDIR"] = str(library.parents[1] / DRIRC)  # its own, not those of the system's Mesa
    unset = [f"-u{name}" for name in _OVERRIDES if name in os.environ and name not in env]
    return Launch(
        target,
        kind.name,
        version,
        str(library),
        command=("env", *unset, *command) if unset else command,
        env=env | loading | {"MESA_SHADER_CACHE_DISABLE": "true"},
        files=tuple(str(file) for file in (library, shim) if file),
    )


def _library(kind: _Driver, place: Path) -> Path:
    if not place.is_file():
        if found := _find(kind.library, place):
            return found
        raise Unavailable(f"{kind.library} is not in {place}: {_INSTALL}, or give another driver=")
    if place.suffix == ".json":
        try:
            named = json.loads(place.read_bytes())["ICD"]["library_path"]
            # As the Vulkan loader has it, a bare name is on the system's library path.
            place = (place.parent / named).resolve() if "/" in named else _find(named, _SYSTEM) or Path(named)
        except (ValueError, LookupError, TypeError) as error:
            raise Unavailable(f"{place} is no Vulkan ICD manifest: {error!r}") from error
    if place.name != kind.library or not place.is_file():
        raise Unavailable(f"{place} is not {kind.name}: give the path of {kind.library}")
    return place


def _loading(library: Path, shim: Path | None, mesas: list[Mesa]) -> tuple[tuple[str, ...], dict[str, str]]:
    """The command and variables that preload the shim and find what it and the driver link to."""
    files = [file for file in (library, shim) if file]
    if odd := next((file.parent for file in files if re.search("[:;$]", str(file))), None):
        raise Unavailable(f"The dynamic loader cannot use a path with any of ':;$' in it: move {odd}")
    ours = next((mesa for file in files for mesa in mesas if mesa.folder == file.parent.parent), None)
    glibc = (
        ours.folder / "glibc" if ours and _numbers(ours.glibc) > _numbers(platform.libc_ver()[1]) else None
    )
    # The loader splits a preloaded path at spaces, so it gets such a shim's name and folder apart.
    preload = shim and (shim.name if " " in str(shim) else str(shim))
    # Of our libraries and the system's, the newer serve both the driver and the shim.
    folders = [
        glibc,
        None if library.parent in (_SYSTEM / place for place in _PLACES) else library.parent,
        os.environ.get("LD_LIBRARY_PATH"),
        shim.parent if shim and (glibc or preload == shim.name) else None,
    ]
    path = ":".join(dict.fromkeys(str(folder) for folder in folders if folder))
    if glibc:
        loader = str(next(glibc.glob("ld-linux*.so.?")))
        return (loader, "--library-path", path, *(("--preload", preload) if preload else ())), {}
    return (), {name: value for name, value in [("LD_LIBRARY_PATH", path), ("LD_PRELOAD", preload)] if value}


def _find(name: str, root: Path) -> Path | None:
    return next((path for place in _PLACES if (path := root / place / name).is_file()), None)


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d+", version)))


def _search(binary: Path, pattern: bytes) -> str | None:
    """The first group of the first match in a file."""
    return _search_once(binary, binary.stat().st_mtime_ns, pattern)


@lru_cache(maxsize=512)
def _search_once(binary: Path, modified: int, pattern: bytes) -> str | None:
    found = re.search(pattern, binary.read_bytes())
    return found[1].decode() if found else None
