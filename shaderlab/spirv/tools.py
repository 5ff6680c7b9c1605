"""The Khronos command-line tools."""

import subprocess
from functools import cache

from ..files import find_tool

TIMEOUT = 60  # seconds
_PACKAGES = {"glslang": "glslang"}
# What a device feature can allow.
_LENIENT = ["--scalar-block-layout", "--workgroup-scalar-block-layout", "--allow-localsizeid"]
_LENIENT += ["--allow-offset-texture-operand", "--allow-vulkan-32-bit-bitwise"]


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
    """The version of spirv-val, or None if it is not installed."""
    path = find_tool("spirv-val")
    return _version(path) if path else None


@cache
def _version(path: str) -> str:
    return subprocess.run(
        [path, "--version"], capture_output=True, text=True, timeout=TIMEOUT
    ).stdout.partition("\n")[0]


def validate(spirv: bytes) -> str:
    """Why a module is not valid for any Vulkan device, or an empty string. Raises TimeoutExpired."""
    command = [require("spirv-val"), "--target-env", "vulkan1.4", *_LENIENT, "-"]
    done = subprocess.run(command, input=spirv, capture_output=True, timeout=TIMEOUT, start_new_session=True)
    said = " ".join(done.stderr.decode(errors="replace").split()).removeprefix("error: ")
    return (said[:400] or f"exit status {done.returncode}") if done.returncode else ""
