"""The Khronos command-line tools."""

import subprocess

from ..files import find_tool

TIMEOUT = 60  # seconds
_PACKAGES = {"glslang": "glslang"}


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
