"""The Khronos command-line tools."""

import subprocess
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path

from ..files import find_tool

TIMEOUT = 60  # seconds
_PACKAGES = {"glslang": "glslang"}
# The newest Vulkan, with all that a device feature can allow.
_OPTIONS = [
    "--target-env",
    "vulkan1.4",
    "--scalar-block-layout",
    "--workgroup-scalar-block-layout",
    "--allow-localsizeid",
]
_OPTIONS += ["--allow-offset-texture-operand", "--allow-vulkan-32-bit-bitwise"]


class ToolMissing(RuntimeError):
    """A program that is needed is not installed. The message says how to get it."""


def require(tool: str) -> str:
    path = find_tool(tool)
    if path is None:
        package = _PACKAGES.get(tool, "spirv-tools")
        raise ToolMissing(
            f"{tool} is not installed: run `conda install -c conda-forge {package}`, or put it on PATH"
        )
    return path


def disassemble(spirv: bytes, name: str) -> str:
    done = subprocess.run([require("spirv-dis"), "-"], input=spirv, capture_output=True, timeout=TIMEOUT)
    if done.returncode:
        raise ValueError(f"{name}: spirv-dis: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout.decode(errors="replace")


def validator() -> str | None:
    """The version of spirv-val. None if it is absent, or too old to know our options and today's modules."""
    path = find_tool("spirv-val")
    return _version(path) if path else None


@cache
def _version(path: str) -> str | None:
    done = subprocess.run([path, *_OPTIONS, "--version"], capture_output=True, text=True, timeout=TIMEOUT)
    return None if done.returncode else done.stdout.partition("\n")[0]


def validate(modules: list[bytes]) -> list[str | None]:
    """Each module's fault: an empty string if Vulkan allows it, None if spirv-val gives no answer."""
    if len(modules) > 2:  # starting spirv-val costs more than a small module, and most folders pass whole
        with suppress(OSError), tempfile.TemporaryDirectory() as folder:
            for n, spirv in enumerate(modules):
                Path(folder, f"{n}.spv").write_bytes(spirv)
            if _validate(folder) == "":
                return [""] * len(modules)
    return [_validate("-", spirv) for spirv in modules]


def _validate(path: str, spirv: bytes = b"") -> str | None:
    command = [require("spirv-val"), *_OPTIONS, path]
    try:
        done = subprocess.run(command, input=spirv, capture_output=True, timeout=TIMEOUT)
    except subprocess.TimeoutExpired:
        return None
    if done.returncode <= 0:  # a signal, such as Ctrl-C, is no verdict
        return None if done.returncode else ""
    said = " ".join(done.stderr.decode(errors="replace").split()).removeprefix("error: ")
    return said[:400] or f"exit status {done.returncode}"
