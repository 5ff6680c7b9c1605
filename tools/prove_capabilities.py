"""Check capability_sets and postprocess against spirv-val and spirv-opt on real modules.

Usage: python tools/prove_capabilities.py [--every N] PATH...

Each path is loaded as a corpus of its own. Modules that spirv-val rejects as they are do not take part.
The exit status is 1 if a check fails.
"""

import argparse
import subprocess
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import shaderlab as sl
from shaderlab.analysis.capabilities.needs import name_of
from shaderlab.analysis.capabilities.verdicts import declarations
from shaderlab.files import cores
from shaderlab.spirv.tools import require

ENVIRONMENTS = [
    "vulkan1.0",
    "vulkan1.1",
    "vulkan1.1",
    "vulkan1.1",
    "vulkan1.1spv1.4",
    "vulkan1.2",
    "vulkan1.3",
]
# What a specification demands and spirv-val does not check, by the end of our reason.
LAX = {
    "dynamic descriptor index": "Vulkan, Descriptor Set Interface",
    "sampled cube array": "SPIR-V, Capability: SampledCubeArray",
    "RayFlags that is not constant": "SPV_KHR_ray_tracing, Ray Flags",
    "16-bit type in a storage buffer": "SPV_KHR_16bit_storage",
    "use of ClipDistance": "SPIR-V, BuiltIn: ClipDistance",
}
# Each check, and the share of its cases that must pass.
CHECKS = {
    "valid module has nothing missing, or spirv-val is lax": 1,
    "declaration is decided": 0.98,
    "removal that spirv-val rejects is found missing": 0.99,
    "postprocess repairs that removal": 0.99,
    "postprocessed module is valid, and then stays as it is": 1,
    "trimmed module is valid, and then stays as it is": 1,
    "what --trim-capabilities rightly removes is unneeded": 1,
}
CLEAN, DECIDED, FOUND, REPAIRED, STABLE, TRIMMED, PEER = CHECKS


def valid(spirv: bytes, environment: str) -> bool:
    command = [require("spirv-val"), "--target-env", environment, "--scalar-block-layout", "-"]
    return not subprocess.run(command, input=spirv, capture_output=True).returncode


def declared(spirv: bytes) -> dict[str, bytes]:
    """For each capability and extension that a module declares: the module without it."""
    words = np.frombuffer(spirv, "<u4").tolist()
    return {
        name_of(feature): spirv[: 4 * at] + spirv[4 * (at + (words[at] >> 16)) :]
        for at, feature in declarations(words)
    }


def prove(spirv: bytes, rows: list) -> list[tuple[str, bool | None, str]]:
    """Cases of checks for one module: the check, whether it passed (None: an exception), and on what."""
    environment = ENVIRONMENTS[min(spirv[5], 6)]
    if not valid(spirv, environment):
        return []
    cases: list[tuple[str, bool | None, str]] = []
    missing = [(row.name, LAX.get(row.reason.rpartition(": ")[2])) for row in rows if row.status == "missing"]
    cases += [(CLEAN, None, f"{name} ({source})") for name, source in missing if source]
    unexplained = [name for name, source in missing if not source]
    cases.append((CLEAN, not unexplained, " ".join(unexplained)))
    cases += [(DECIDED, row.status != "undecided", row.name) for row in rows if row.declared]

    removals = declared(spirv)
    rejected = {name for name, without in removals.items() if not valid(without, environment)}
    reduced = sl.load(list(removals.values()))
    after = sl.capability_sets(reduced)
    lost = [row for row in zip(after.module, after.name, after.status, strict=True) if row[2] == "missing"]
    broken = {module for module, name, _ in lost if name not in dict(missing)}
    noticed = {name for name, module in zip(removals, reduced.names, strict=True) if module in broken}
    for name in (row.name for row in rows if row.kind == "capability" and row.name in rejected):
        cases.append((FOUND, name in noticed, name))
        cases.append((REPAIRED, valid(sl.postprocess(removals[name]), environment), name))

    for check, trim in ((STABLE, False), (TRIMMED, True)):
        fixed = sl.postprocess(spirv, trim)
        sound = fixed == spirv or valid(fixed, environment)
        cases.append((check, sound and sl.postprocess(fixed, trim) == fixed, ""))

    command = [require("spirv-opt"), "--skip-validation", "--trim-capabilities", "-o", "-", "-"]
    theirs = subprocess.run(command, input=spirv, capture_output=True).stdout or spirv
    by_name = {row.name: row for row in rows}
    for name in removals.keys() - declared(theirs).keys():
        if by_name[name].status == "unneeded":
            cases.append((PEER, True, name))
        elif name in rejected:
            cases.append((PEER, None, f"{name} (spirv-val rejects the removal)"))
        else:
            cause = by_name[name].reason.rpartition(": ")[2]
            if by_name[name].status == "required" and name not in noticed:
                cases.append((PEER, None, f"{name} (it is used, but another declaration stands in)"))
            else:
                cases.append((PEER, None if cause in LAX else False, f"{name} ({LAX.get(cause, cause)})"))
    return cases


def report(path: str, every: int) -> bool:
    corpus = sl.load(path)
    corpus = corpus[list(corpus.modules.drop_duplicates("hash").module[::every])]
    rows = defaultdict(list)
    for row in sl.capability_sets(corpus).itertuples():
        rows[row.module].append(row)
    with ThreadPoolExecutor(cores()) as threads:
        results = list(threads.map(lambda name: prove(corpus.spirv(name), rows[name]), corpus.names))
    print(f"\n{path}: {sum(map(bool, results)):,} valid of {len(corpus):,} distinct modules")
    sound = any(results)
    for check, share in CHECKS.items():
        cases = [
            (passed, what, name)
            for name, own in zip(corpus.names, results, strict=True)
            for of, passed, what in own
            if of == check
        ]
        counts = Counter(passed for passed, _, _ in cases)
        total = counts[True] + counts[False]
        sound &= counts[True] >= share * total
        print(f"{'ok  ' if counts[True] >= share * total else 'FAIL'} {counts[True]:,} of {total:,}: {check}")
        examples = {(passed, what): name for passed, what, name in cases}
        for (passed, what), count in Counter(case[:2] for case in cases if not case[0]).most_common():
            verb = "excepted" if passed is None else "not"
            print(f"       {count} {verb}: {what}, as in {examples[passed, what]}")
    return sound


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="+")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth module")
    options = parser.parse_args()
    failed = [path for path in options.paths if not report(path, options.every)]
    sys.exit(bool(failed))
