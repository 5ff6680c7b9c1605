"""Decoding and naming, beside SPIRV-Tools called in process.

Usage: python benchmarks/decode.py PATH...

Both sides get every module in memory, repeats included. SPIRV-Tools' time for friendly naming is that of
spvBinaryToText with it, minus without. That library has no threads of its own, so it always has one core.
Times on one core are CPU time, and those on all cores are wall time.
"""

import ctypes
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from time import process_time

import numpy as np
from common import best, one_core, print_table, ratio, seconds, spirv_tools

import shaderlab as sl
from shaderlab.files import cores
from shaderlab.spirv.table import decode, little_endian

UNIVERSAL_1_6, FRIENDLY_NAMES = 25, 1 << 6
POINTER, SIZE = ctypes.c_void_p, ctypes.c_size_t


def peer_times(modules: list[bytes], repeat: int) -> tuple[float, float]:
    """Seconds for spvBinaryParse, and for friendly naming."""
    tools = spirv_tools()
    tools.spvContextCreate.restype = POINTER
    tools.spvBinaryParse.argtypes = [POINTER, POINTER, POINTER, SIZE, POINTER, POINTER, POINTER]
    tools.spvBinaryToText.argtypes = [POINTER, POINTER, SIZE, ctypes.c_uint32, POINTER, POINTER]
    context = tools.spvContextCreate(UNIVERSAL_1_6)

    def parse() -> None:
        for spirv in modules:
            assert tools.spvBinaryParse(context, None, spirv, len(spirv) // 4, None, None, None) == 0

    def disassemble(options: int) -> None:
        text = POINTER()
        for spirv in modules:
            assert (
                tools.spvBinaryToText(context, spirv, len(spirv) // 4, options, ctypes.byref(text), None) == 0
            )
            tools.spvTextDestroy(text)

    plain, named = np.min(
        [
            [best(lambda o=o: disassemble(o), 1, process_time) for o in (0, FRIENDLY_NAMES)]
            for _ in range(repeat)
        ],
        axis=0,
    )
    return best(parse, repeat, process_time), named - plain


def rows(path: str) -> Iterator[list[str]]:
    corpus = sl.load(path)
    modules = [corpus.spirv(name) for name in corpus.names]
    size = sum(map(len, modules))
    parse, naming = peer_times(modules, 3 if size > 20e6 else 9)

    def table() -> object:
        return decode(map(little_endian, modules))[0]

    def names() -> object:
        return sl.name_map(replace(corpus, table=table(), slots=np.arange(len(corpus))))

    works = [
        ("Instruction table", table, "spvBinaryParse", parse),
        ("Decode and `name_map`", names, "friendly naming", naming),
        ("`name_map`", lambda: sl.name_map(corpus), "friendly naming", naming),
        ("`sl.load` from disk", lambda: sl.load(path), "spvBinaryParse, in memory", parse),
    ]
    for work, function, peer, theirs in works:
        with one_core():
            one = best(function, 15, process_time)
        every = best(function, 15)
        label = f"{Path(path).name}: {len(modules):,} modules, {size / 1e6:.1f} MB"
        yield [
            label,
            work,
            peer,
            seconds(theirs),
            *(f"{seconds(t)} ({ratio(theirs, t)})" for t in (one, every)),
        ]


if __name__ == "__main__":
    header = ["Set", "Work", "Peer", "Peer's time", "One core", f"{cores()} cores"]
    print_table(header, (row for path in sys.argv[1:] or sys.exit(__doc__) for row in rows(path)))
