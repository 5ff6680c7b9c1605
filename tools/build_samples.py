"""Compile each shader in data/shaders to NAME.STAGE.spv beside it, and validate the result.

Usage: python tools/build_samples.py
"""

import subprocess
from pathlib import Path

from shaderlab.files import bundled, replacing
from shaderlab.spirv.tools import require

# Most are plain debug builds for Vulkan 1.1. These are built as shipping applications build theirs.
OPTIMISED = {"layer_norm.comp", "temporal_aa.comp", "matmul_half.comp", "water.vert", "water.frag"}
STRIPPED = {"bitonic_sort.comp", "water.vert", "water.frag"}
NEED_VULKAN_1_2 = ("GL_EXT_ray_", "GL_EXT_mesh_shader", "GL_EXT_buffer_reference")


def build(source: Path, output: Path) -> None:
    text = source.read_text()
    env = "vulkan1.2" if any(extension in text for extension in NEED_VULKAN_1_2) else "vulkan1.1"
    subprocess.run([require("glslang"), "--quiet", "--target-env", env, source, "-o", output], check=True)
    passes = ["-O"] * (source.name in OPTIMISED) + ["--strip-debug"] * (source.name in STRIPPED)
    layout = ["--scalar-block-layout"] * ("GL_EXT_scalar_block_layout" in text)
    if passes:
        subprocess.run(
            [require("spirv-opt"), f"--target-env={env}", *passes, output, "-o", output], check=True
        )
    subprocess.run([require("spirv-val"), "--target-env", env, *layout, output], check=True)


if __name__ == "__main__":
    for source in sorted(bundled("data").glob("shaders/*/*")):
        if source.suffix != ".spv":
            with replacing(f"{source}.spv") as output:
                build(source, output)
