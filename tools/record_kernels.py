"""Build data/kernels with clang for ten AMD processors, and record data/recorded/kernels.parquet.

Usage: python tools/record_kernels.py [--fixtures]

It needs clang and lld (`conda install -c conda-forge clang clang-tools lld llvm-tools`), and no ROCm.
--fixtures also rebuilds the code objects in tests/stats/codeobjects, and llvm-readelf's account of them.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import shaderlab as sl
from shaderlab.files import bundled, find_tool

SOURCE = bundled("data") / "kernels/kernels.cl"
FIXTURES = Path(__file__).parents[1] / "tests/stats/codeobjects"
# Instinct cards ship with ECC on and page-fault replay off. gfx90a shows what replay costs.
TARGETS = [
    *(f"{processor}:sramecc+:xnack-" for processor in ("gfx908", "gfx90a", "gfx942", "gfx950")),
    "gfx90a:sramecc+:xnack+",
    *(f"{processor}:xnack-" for processor in ("gfx1010", "gfx1011", "gfx1012")),
    *("gfx1030", "gfx1200", "gfx1201"),
]


def run(tool: str, *arguments: str | Path, cwd: Path | None = None) -> bytes:
    return subprocess.run(
        [find_tool(tool) or tool, *arguments], cwd=cwd, check=True, stdout=subprocess.PIPE
    ).stdout


def build(target: str, output: Path) -> None:
    # -w: clang warns of local memory in the uncalled copy that it makes of each kernel.
    flags = ["-w", "--no-default-config", "--target=amdgcn-amd-amdhsa", "-nogpulib", "-O2"]
    run("clang", *flags, f"-mcpu={target}", SOURCE, "-o", output)


def record() -> None:
    with tempfile.TemporaryDirectory() as folder:
        for target in TARGETS:
            build(target, Path(folder, f"kernels-{target.replace(':', '-')}.hsaco"))
        sl.write_stats(sl.read_stats(folder, run="kernels"), bundled("data") / "recorded/kernels.parquet")


def fixtures() -> None:
    FIXTURES.mkdir(exist_ok=True)
    targets = {"gfx90a.hsaco": "gfx90a:sramecc+:xnack-", "gfx1030.hsaco": "gfx1030"}
    for name, target in targets.items():
        build(target, FIXTURES / name)
        (FIXTURES / f"{name}.txt").write_bytes(
            run("llvm-readelf", "--notes", "--dyn-syms", name, cwd=FIXTURES)
        )
    ids = ",".join(f"hipv4-amdgcn-amd-amdhsa--{target}" for target in targets.values())
    inputs = [f"--input={name}" for name in ("/dev/null", *targets)]
    options = ["--type=o", f"--targets=host-x86_64-unknown-linux-gnu,{ids}", *inputs]
    run("clang-offload-bundler", *options, "--compress", "--output=compressed.co", cwd=FIXTURES)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--fixtures", action="store_true")
    with_fixtures = parser.parse_args().fixtures
    record()
    if with_fixtures:
        fixtures()
