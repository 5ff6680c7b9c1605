import re

import binaries
import numpy as np
import oracles
import pytest
from binaries import compute, inst, module

from shaderlab.spirv import grammar, op, table
from shaderlab.spirv.table import SpirvError, decode, decode_one


def test_offsets_and_opcodes_are_those_of_spirv_dis():
    modules = list(binaries.samples().values())
    decoded, errors = decode(modules)
    assert not errors
    for m, spirv in enumerate(modules):
        text = oracles.run("spirv-dis", "--offsets", "--raw-id", "-", input=spirv).stdout.decode()
        found = re.findall(r"^ *(?:%(\d+) = )?(Op\w+).*; 0x([0-9a-f]{8})$", text, re.M)
        own = slice(decoded.first[m], decoded.first[m] + decoded.length[m])
        assert decoded.opcodes[own].tolist() == [grammar.values("Op")[name] for _, name, _ in found]
        assert (4 * decoded.offsets[own]).tolist() == [int(at, 16) for *_, at in found]
        assert decoded.id_limit[m] == 1 + max(int(result or 0) for result, *_ in found)
        assert decoded.spirv(m).tobytes() == spirv


def test_big_endian_gives_the_same_words():
    swapped = binaries.big_endian(compute())
    assert not oracles.invalid(compute())
    assert decode_one(swapped).spirv(0).tobytes() == compute()


@pytest.mark.parametrize(
    ("spirv", "message"),
    [
        (b"", "no SPIR-V magic number at byte 0"),
        (compute()[:12], "the header is cut short at byte 12"),
        (compute()[:20], "the module is cut short at byte 20"),
        (compute()[:42], "the last word is cut short at byte 40"),
        (compute()[:-4], f"the module is cut short at byte {len(compute()) - 4}"),
        (compute()[:4] + b"\0\0\2\0" + compute()[8:], "not a SPIR-V 1.x version word at byte 4"),
        (compute(bound=0xFFFFFFFF), "the id bound is over the limit of 4,194,303 at byte 12"),
        (module(bytes(4)), "instruction 2 (OpNop) has a word count of 0 at byte 40"),
        (module(b"\5\0\xff\xff"), "instruction 2 (OpName) runs past the end of the module at byte 40"),
        (module(inst(op.TypeInt, 5)), "instruction 2 (OpTypeInt) lacks operands at byte 40"),
        (
            module(inst(op.TypeVoid, 100)),
            "(OpTypeVoid) has a result id outside the header's bound at byte 40",
        ),
        (module(inst(op.TypeVoid, 0)), "(OpTypeVoid) has a result id outside the header's bound at byte 40"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_has_a_cause_and_an_offset(spirv, message):
    with pytest.raises(SpirvError, match=re.escape(message) + "$"):
        decode_one(spirv)


def test_a_false_length_does_not_reach_into_the_next_module():
    decoded, errors = decode([compute(1), module(b"\5\0\4\0"), compute(2)])
    assert list(errors) == [1]
    assert [decoded.spirv(m).tobytes() for m in range(decoded.modules)] == [compute(1), compute(2)]


def test_opcodes_newer_than_the_grammar_are_kept():
    decoded = decode_one(compute(body=inst(65000, 1, 2, 3)))
    [at] = decoded.find(65000)[1]
    assert decoded.words[at + 1 : at + 4].tolist() == [1, 2, 3]


def test_threads_and_the_temporary_file_change_nothing(monkeypatch):
    modules = list(binaries.samples().values())
    plain, _ = decode(modules)
    for name, value in {"IN_MEMORY": 10_000, "_CHUNK": 100, "_RUN": 3000, "cores": lambda: 3}.items():
        monkeypatch.setattr(table, name, value)
    split, _ = decode(iter(modules))
    runs = split.map(lambda run: run.start)
    assert len(runs) > 3
    assert np.array_equal(np.concatenate(runs), plain.start)
    assert np.array_equal(split.words, plain.words)
    assert np.array_equal(split.find(op.Load, op.Name), plain.find(op.Load, op.Name))


def test_no_modules():
    decoded, errors = decode([])
    assert (decoded.modules, errors, decoded.map(lambda run: run.modules)) == (0, {}, [0])
