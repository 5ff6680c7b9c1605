"""Programs that we did not write, for tests to compare against."""

import os
import subprocess
import tempfile
from pathlib import Path

import pytest

from shaderlab.files import find_tool


def need(found, what):
    """Return `found`. Without it, fail in CI and skip elsewhere."""
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
    return found


def run(tool, *args, input=None, check=True):
    done = subprocess.run([need(find_tool(tool), tool), *map(str, args)], input=input, capture_output=True)
    assert not (check and done.returncode), (done.stdout + done.stderr).decode(errors="replace")
    return done


def assemble(text, version="1.6"):
    """Assembly to a binary. Numeric ids are kept."""
    flags = ("--preserve-numeric-ids", "--target-env", f"spv{version}")
    return run("spirv-as", *flags, "-o", "-", "-", input=text.encode()).stdout


def glsl(text, stage="comp", *flags, env="vulkan1.2"):
    with tempfile.TemporaryDirectory() as folder:
        out = Path(folder, "out.spv")
        run("glslang", "--stdin", "-S", stage, "--target-env", env, *flags, "-o", out, input=text.encode())
        return out.read_bytes()


def optimise(spirv, *flags):
    return run("spirv-opt", *(flags or ["-O"]), "-o", "-", "-", input=spirv).stdout


def invalid(spirv, env="vulkan1.3"):
    """spirv-val's complaint, or an empty string."""
    done = run("spirv-val", "--target-env", env, "--scalar-block-layout", "-", input=spirv, check=False)
    return (done.stderr.decode(errors="replace") or "invalid") if done.returncode else ""


def llama():
    """The llama.cpp library, with 2,199 embedded modules, that .ci/run installs."""
    path = os.environ.get("SHADERLAB_LLAMA", "")
    return Path(need(Path(path).is_file() and path, "llama.cpp's libggml-vulkan.so (SHADERLAB_LLAMA)"))


def target(name, driver=None):
    """A target that a test needs a real driver for."""
    from shaderlab.gpu import device, drivers

    try:
        device.compiler(name, driver)
    except drivers.Unavailable as error:
        need(False, f"a driver for {name} ({error})")
    return name
