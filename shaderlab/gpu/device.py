"""Ask drivers what they are: which targets compile here, and what each device offers."""

import os
import re
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from ..files import StrPath, cores
from . import drivers
from .cache import Cache, code_digest, digest, file_digest
from .drivers import Unavailable
from .process import Start, Worker
from .requirements import Device
from .target import Target, catalogue

Targets = str | Target | Iterable[str | Target] | None

_LOADER = {"win32": "vulkan-1.dll", "darwin": "libvulkan.1.dylib"}.get(sys.platform, "libvulkan.so.1")
_LOCAL = re.compile(r"local(?::(\d+))?", re.IGNORECASE)
_DRIVER_IDS = {1: "AMDVLK", 2: "AMDVLK", 3: "RADV", 4: "NVIDIA", 5: "Intel Windows", 6: "ANV"}
_DRIVER_IDS |= {18: "Turnip", 24: "NVK", 26: "Honeykrisp"}
# The variables that drivers read. Mesa also takes each drirc option from a variable of its lower-case name.
_VARIABLES = re.compile(
    r"(RADV|ACO|AMD|AMDGPU|AMDVLK|NIR|MESA|INTEL|ANV|BRW|NVK|NAK|NOUVEAU|TU|IR3|FD|ASAHI|AGX|HK|VK|__GL|__NV|DRIRC)_.*"
    r"|(?!.*_proxy$)[a-z][a-z0-9]*_[a-z0-9_]+"
)


@dataclass(frozen=True, eq=False)
class Compiler:
    """A driver that answered for a target."""

    asked: str  # what finds it again, on this machine or another
    target: str
    architecture: str | None
    driver: str
    version: str | None
    device: Device
    start: Start
    identity: str  # of all on the driver's side that can change a result


def _environment(start: Start) -> str:
    """A hash of the variables and drirc files that a driver will read."""
    env = os.environ | start.env
    folders = env.pop("DRIRC_CONFIGDIR", "/usr/share/drirc.d").split(":")
    if "DRIRC_CONFIGDIR" not in start.env:  # a user's build reads those of its own prefix
        folders += [str(prefix / "share/drirc.d") for prefix in Path(start.library).parents[1:3]]
    files = [file for folder in folders for file in sorted(Path(folder).glob("*.conf"))]
    files += [Path("/etc/drirc"), Path(env.get("HOME", ""), ".drirc")]
    variables = {name: value for name, value in env.items() if _VARIABLES.fullmatch(name)}
    return digest(ascii(sorted(variables.items())), [file_digest(f) for f in files if os.access(f, os.R_OK)])


def compiler(target: str | Target, driver: StrPath | None = None) -> Compiler:
    """Start the driver for a target, or for the real GPU "local" or "local:N". Raises Unavailable."""
    if local := _LOCAL.fullmatch(str(target).strip()):
        if driver is not None:
            raise Unavailable(
                "a real GPU gets its driver from the Vulkan loader: set VK_DRIVER_FILES, not driver="
            )
        known, files = None, list[str]()
        start = Start(
            _LOADER,
            int(local[1] or 0),
            (),
            {"MESA_SHADER_CACHE_DISABLE": "true", "__GL_SHADER_DISK_CACHE": "0"},
        )
    else:
        known = Target.parse(target)
        launch = drivers.launch(known, driver)
        start, files = Start(launch.library, 0, launch.command, launch.env), list(launch.files)
    identity = digest([file_digest(Path(file)) for file in files], _environment(start), code_digest())
    cache = Cache(enabled=not local)
    answer = cache.get(identity)
    if answer is None:
        with closing(Worker(start, timeout=60)) as worker:
            answer = worker.ask({})
        if answer["status"] != "ok":
            raise Unavailable(f"the driver for {known or target} does not start: {answer['error']}")
        cache.put(identity, answer)
    core = answer["structs"]["VkPhysicalDeviceProperties2"]["properties"]
    name = str(known or core["deviceName"])
    structs = answer["structs"] | {"": {"cooperativeMatrices": answer["matrices"]}}
    device = Device.from_structs(name, (1, core["apiVersion"] >> 12 & 0x3FF), answer["extensions"], structs)
    if "pipelineExecutableInfo" not in device.features:
        raise Unavailable(
            f"{core['deviceName']} gives no statistics: it lacks VK_KHR_pipeline_executable_properties"
        )
    about = device.properties
    version = re.search(r"\d+(\.\d+)+", about.get("driverInfo", ""))
    if local:  # its files are the loader's secret, so its own word must do
        identity = digest(
            identity, [about.get(k) for k in ("deviceID", "driverVersion", "driverInfo", "pipelineCacheUUID")]
        )
    return Compiler(
        str(known or target),
        name,
        known.architecture if known else _architecture(name),
        _DRIVER_IDS.get(about.get("driverID", 0), about.get("driverName", "unknown")),
        version[0] if version else None,
        device,
        start,
        identity,
    )


def _architecture(device_name: str) -> str | None:
    """From the chip or product in a name such as "AMD Radeon RX 6800 (RADV NAVI21)"."""
    words = re.sub(r"\((R|TM)\)|[()]", " ", device_name).split()
    spans = [words[a : a + n] for n in range(len(words), 0, -1) for a in range(len(words) - n + 1)]
    for span in spans:
        with suppress(ValueError):
            return Target.parse(" ".join(span)).architecture
    return None


def _try(target: str | Target, driver: StrPath | None) -> Compiler | Unavailable:
    try:
        return compiler(target, driver)
    except Unavailable as error:
        return error


def compilers(targets: Targets = None, driver: StrPath | None = None) -> list[Compiler]:
    """For each target. None takes one target of each architecture available, else the real GPU."""
    with ThreadPoolExecutor(cores()) as threads:
        if targets is not None:
            names = [targets] if isinstance(targets, str | Target) else list(targets)
            if not names:
                raise ValueError("no targets were given: sl.targets() lists them")
            return list(
                {c.target: c for c in threads.map(lambda name: compiler(name, driver), names)}.values()
            )
        families: dict[str, list[Target]] = {}
        for target in sorted(catalogue(), key=lambda t: t != Target.parse(t.architecture)):
            families.setdefault(target.architecture, []).append(target)

        def first(family: list[Target]) -> Compiler | None:
            return next((c for target in family if isinstance(c := _try(target, driver), Compiler)), None)

        found = sorted(
            filter(None, threads.map(first, families.values())), key=lambda c: Target.parse(c.target)
        )
    if not found and isinstance(real := _try("local", driver), Compiler):
        return [real]
    return found or [compiler("gfx1100", driver)]  # which raises, with what to do


def devices(targets: Targets = None, driver: StrPath | None = None) -> list[Device]:
    return [found.device for found in compilers(targets, driver)]


def targets(driver: StrPath | None = None) -> pd.DataFrame:
    """Every known target and the real GPU "local": whether it compiles here, and if not, why."""
    known: list[str | Target] = [*catalogue(), "local"]
    with ThreadPoolExecutor(cores()) as threads:
        answers = list(threads.map(lambda target: _try(target, driver), known))
    rows = []
    for target, answer in zip(known, answers, strict=True):
        row = {"target": str(target), "available": isinstance(answer, Compiler)}
        if isinstance(answer, Compiler):
            row |= {"architecture": answer.architecture, "products": answer.device.name}
            row |= {"driver": answer.driver, "driver_version": answer.version}
        else:
            row["reason"] = str(answer)
        if isinstance(target, Target):
            row |= {"vendor": target.vendor, "architecture": target.architecture, "chip": target.chip}
            row["products"] = ", ".join(target.products) or None
        rows.append(row)
    types = dict.fromkeys(["target", "vendor", "architecture", "chip", "products"], "string")
    types |= {"driver": "string", "driver_version": "string", "available": "boolean", "reason": "string"}
    return pd.DataFrame(rows, columns=list(types)).astype(types)
