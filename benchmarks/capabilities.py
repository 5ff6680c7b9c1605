"""capability_sets against SPIRV-Tools' trim-capabilities pass, both in process and from bytes in memory.

Usage: python benchmarks/capabilities.py PATH...
"""

import ctypes
import sys
from dataclasses import replace
from pathlib import Path

from common import best, one_core, print_table, ratio, seconds

import shaderlab as sl
from shaderlab.files import cores
from shaderlab.spirv.table import decode

SPV_ENV_UNIVERSAL_1_6 = 25


def trim_pass(modules: list[bytes]) -> None:
    """Run the pass on each module, without validation."""
    found = sorted(Path(sys.prefix, "lib").glob("libSPIRV-Tools-opt.*"))
    library = ctypes.CDLL(str(found[0])) if found else sys.exit("spirv-tools is not installed")
    library.spvOptimizerCreate.restype = library.spvOptimizerOptionsCreate.restype = ctypes.c_void_p
    options = ctypes.c_void_p(library.spvOptimizerOptionsCreate())
    library.spvOptimizerOptionsSetRunValidator(options, False)
    optimizer = ctypes.c_void_p(library.spvOptimizerCreate(SPV_ENV_UNIVERSAL_1_6))
    for module in modules:
        library.spvOptimizerRegisterPassFromFlag(optimizer, b"--trim-capabilities")  # a run uses it up
        result, words = ctypes.c_void_p(), ctypes.c_size_t(len(module) // 4)
        if library.spvOptimizerRun(optimizer, module, words, ctypes.byref(result), options):
            sys.exit("the pass failed")
        library.spvBinaryDestroy(result)
    library.spvOptimizerDestroy(optimizer)
    library.spvOptimizerOptionsDestroy(options)


def row(path: str) -> list[str]:
    corpus = sl.load(path)
    modules = [corpus.table.spirv(slot).tobytes() for slot in range(corpus.table.modules)]

    def ours() -> object:
        return sl.capability_sets(replace(corpus, table=decode(modules)[0]))

    peer = best(lambda: trim_pass(modules), 3)
    with one_core():
        alone = best(ours, 15)
    together = best(ours, 15)
    size = f"{len(modules):,}, {sum(map(len, modules)) / 1e6:.1f} MB"
    times = [f"{seconds(time)} ({ratio(peer, time)})" for time in (alone, together)]
    return [
        Path(path).name,
        size,
        seconds(peer),
        *times,
        seconds(best(lambda: sl.postprocess_changes(corpus, True), 2)),
    ]


if __name__ == "__main__":
    ours = ["Decode and capability_sets, 1 core", f"{cores()} cores", "postprocess_changes"]
    print_table(["Corpus", "Distinct modules", "--trim-capabilities", *ours], map(row, sys.argv[1:]))
