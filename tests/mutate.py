"""Hostile input, run by test_mutations.py in a process of its own.

Usage: python tests/mutate.py COUNT [SEED]    or    python tests/mutate.py hostile
"""

import random
import resource
import struct
import sys
import tempfile
import traceback
import zipfile
from pathlib import Path

import numpy as np
from binaries import big_endian, compute, elf, inst, samples, write, zipped

import shaderlab as sl
from shaderlab.spirv import grammar, op
from shaderlab.spirv.table import decode_one

BATCH = 250
ANALYSES = {
    "modules": lambda corpus: corpus.modules,
    "pipelines": lambda corpus: corpus.pipelines,
    "trimmed": lambda corpus: sl.postprocess_changes(corpus, trim=True),
} | {
    name: lambda corpus, name=name: getattr(sl, name)(corpus)
    for name in (
        *("name_map", "opcode_counts", "spec_constants", "capability_sets", "alignments"),
        *("postprocess_changes", "rect_lists", "emitted_vertices"),
    )
}
OPCODES = list(grammar.entries("Op"))


def mutate_module(rng, spirv):
    """Mostly changes that the scan accepts, so that they reach the analyses."""
    table = decode_one(spirv)
    words = table.spirv(0).tolist()
    head, parts = (
        words[:5],
        [words[at : at + (words[at] >> 16)] for at in table.offsets[: table.length[0]].tolist()],
    )
    for _ in range(rng.choice((1, 1, 2, 4, 12))):
        n, kind = rng.randrange(len(parts)), rng.randrange(12)
        part = parts[n]
        odd = rng.choice((0, 1, head[3] - 1, head[3], 0xFFFF, 2**31, 2**32 - 1, rng.getrandbits(32))) % 2**32
        if kind < 6 and len(part) > 1:
            part[rng.randrange(1, len(part))] = (
                odd if kind < 2 else rng.choice((rng.randrange(head[3] % 2000 + 1), *part[1:3]))
            )
        elif kind == 6:
            part[0] = rng.choice((rng.choice(OPCODES), rng.choice(parts)[0], 65000))
        elif kind == 7:
            parts[n] = part[: rng.randrange(1, len(part) + 1)] + [odd] * rng.randrange(3)
        elif kind == 8:
            parts.insert(rng.randrange(len(parts)), list(part))
        elif kind == 9:
            parts.insert(rng.randrange(len(parts)), parts.pop(n))
        elif kind == 10:
            del parts[n]
        else:
            head[rng.choice((1, 3))] = rng.choice((odd, 0x10000, 0x10600, 0x3FFFFF))
    words = head + [word for part in parts for word in (len(part) << 16 | part[0] & 0xFFFF, *part[1:])]
    return np.array(words, "<u4").tobytes()


def mutate_bytes(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice((1, 1, 3))):
        # Containers keep their tables at either end.
        at = rng.choice(
            (rng.randrange(len(data) + 1), rng.randrange(64), max(0, len(data) - rng.randrange(330)))
        )
        new = rng.choice((rng.randbytes(1), b"\xff" * 4, bytes(4), rng.randbytes(4), b""))
        data[at : at + rng.choice((len(new), len(new), len(new), 1, len(data)))] = new
    return bytes(data)


def mutant(rng, spirv, small):
    kind = rng.randrange(10)
    if kind < 7:
        return mutate_module(rng, spirv)
    if kind == 7:
        return mutate_bytes(rng, rng.choice((spirv, big_endian(small), b"x" + small + spirv)))
    if kind == 8:
        members = {"a.spv": spirv, "d/b.zip": zipped({"b": small}), "c.h": b"x"}
        return mutate_bytes(rng, zipped(members, rng.choice((zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED))))
    return mutate_bytes(rng, elf({"a": spirv, "b": small}, rng.choice((32, 64)), rng.choice("<>")))


def analyse(corpus, faults):
    """Run every analysis. Of each new kind of fault, keep the modules that show it."""

    def fault(function, names):
        try:
            function(corpus[names])
        except Exception as error:
            return error
        return None

    for label, function in ANALYSES.items():
        names = corpus.names
        if (error := fault(function, names)) is None:
            continue
        place = traceback.extract_tb(error.__traceback__)[-1]
        if (key := (label, type(error), place.filename, place.lineno)) not in faults:
            while len(names) > 1:
                halves = names[: len(names) // 2], names[len(names) // 2 :]
                if not (failing := next((half for half in halves if fault(function, half)), None)):
                    break
                names = failing
            faults[key] = write(Path(tempfile.mkdtemp()), {n: corpus.spirv(n) for n in names if "/" not in n})
            print(f"{label} fails on {faults[key]}:", *traceback.format_exception(error)[-3:], sep="\n")


def mutations(count, seed=0):
    modules, faults, loaded = samples(), {}, 0
    originals = list(modules.items())
    for batch in range(0, count, BATCH):
        rng, files = random.Random(f"{seed} {batch}"), {}
        for n in range(min(BATCH, count - batch)):
            # Neighbours share a stem, so that stages of one pipeline meet.
            name, spirv = originals[(batch + n) % len(originals)]
            files[f"{n // len(originals)}-{name.replace('/', '-')}"] = mutant(rng, spirv, compute(n + 1))
        with tempfile.TemporaryDirectory() as folder:
            corpus = sl.load(write(Path(folder), files))
        silent = files.keys() - {name.partition("#")[0] for name in [*corpus.names, *corpus.errors.path]}
        assert not silent, f"neither a module nor an error from {silent} in batch {batch}"
        analyse(corpus, faults)
        loaded += len(corpus)
    print(f"{count:,} mutations gave {loaded:,} modules and {len(faults)} kinds of fault")
    return faults


def hostile():
    """Input that would take a careless implementation hours or gigabytes."""
    many, bound = 100_000, 0x3FFFFF
    ids = range(10, 10 + many)
    uint = inst(op.TypeInt, 9, 32, 0) + inst(op.Constant, 9, 8, 2)

    def declaring(types, names=b""):
        return compute(names=names, types=uint + b"".join(types), bound=bound)

    cases = {
        "one name": declaring(
            (inst(op.Undef, 9, n) for n in ids), b"".join(inst(op.Name, n, b"x") for n in ids)
        ),
        "huge bounds": [compute(n, types=inst(op.TypeBool, bound - n), bound=bound) for n in range(1, 5000)],
        "nested arrays": declaring(inst(op.TypeArray, n, n - 1, 8) for n in ids),
        "doubling structs": declaring(inst(op.TypeStruct, n, n - 1, n - 1) for n in ids),
        "cycles": declaring(
            [inst(op.TypeStruct, 10, 11), inst(op.TypePointer, 11, 5349, 10), inst(op.TypeArray, 12, 12, 12)]
        ),
        "newer opcodes": compute(body=b"".join(inst(opcode) for opcode in range(20_000, 1 << 16))),
        "false headers": [compute(), b"x" + (compute()[:28] + struct.pack("<HH", op.Name, 8)) * many],
        "magic numbers": [compute(), compute()[:4] * 10 * many],
        "bomb": [compute(), zipped({"z": zipped({str(n): bytes(40 << 20) for n in range(8)})})],
    }
    faults = {}
    for label, given in cases.items():
        print(label, flush=True)
        corpus = sl.load(given)
        analyse(corpus, faults)
        if label == "one name":
            assert sl.name_map(corpus).query("raw_name == 'x'").name.iloc[-1] == f"x_{many - 2}"
        if label == "bomb":
            assert corpus.errors.error.str.contains("limit").sum() == 7
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    assert peak < 1.5e9, peak
    return faults


if __name__ == "__main__":
    sys.exit(bool(hostile() if sys.argv[1] == "hostile" else mutations(*map(int, sys.argv[1:]))))
