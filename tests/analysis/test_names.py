"""Set SHADERLAB_NAMES to a path to compare all of its modules with spirv-dis."""

import os
import random
import re
import struct

import binaries
import numpy as np
import oracles
import pandas as pd
import pytest
from binaries import inst, module

import shaderlab as sl
from shaderlab.analysis.names import friendly_names, lookup
from shaderlab.spirv import grammar, op, table


def disassembled(spirv):
    """The name and opcode of each definition, as spirv-dis prints them."""
    text = oracles.run("spirv-dis", "-", input=spirv).stdout.decode(errors="replace")
    text = re.sub(r'"(?:[^"\\]|\\.)*"', "", text, flags=re.S)
    return re.findall(r"^ *%(\w+) = (Op\w+)", text, re.M)


def check(corpus):
    names = sl.name_map(corpus)
    rows = names.groupby("module", observed=False).indices
    for name in corpus.names:
        own = names.iloc[rows[name]]
        assert list(zip(own.name, own.opcode, strict=True)) == disassembled(corpus.spirv(name)), name
    return names


def named(assembly):
    return check(sl.load(oracles.assemble(assembly))).set_index("id")


def test_samples():
    assert set(check(sl.sample_corpus()).origin) >= {"name", "type", "constant", "number"}


def test_llama():
    corpus = sl.load(oracles.llama())
    check(corpus[random.Random(1).sample(corpus.names, 100)])


if os.environ.get("SHADERLAB_NAMES"):

    def test_a_set_of_ones_own():
        corpus = sl.load(os.environ["SHADERLAB_NAMES"])
        print(f"{len(check(corpus)):,} ids of {len(corpus):,} modules equal spirv-dis")


INT, FLOAT = "%1 = OpTypeInt 32 1 ", "%1 = OpTypeFloat 32 "


@pytest.mark.parametrize(
    ("assembly", "expected"),
    [
        ('OpName %1 "light" OpName %2 "light" %1 = OpTypeVoid %2 = OpTypeBool', {1: "light", 2: "light_0"}),
        ('OpName %1 "7" %1 = OpTypeVoid %7 = OpTypeFunction %1', {1: "7", 7: "7_0"}),
        ('%7 = OpString "a" OpName %1 "7" %1 = OpTypeVoid', {7: "7", 1: "7_0"}),
        ("%8 = OpTypeStruct %9 = OpTypePointer Function %8", {8: "_struct_8", 9: "_ptr_Function__struct_8"}),
        ('OpName %1 "größe" OpName %2 "" %1 = OpTypeVoid %2 = OpTypeBool', {1: "gr____e", 2: "_"}),
        ('OpName %1 "a" OpName %1 "b" OpName %2 "b" %1 = OpTypeVoid %2 = OpTypeBool', {1: "a", 2: "b"}),
        ('OpName %9 "void" %1 = OpTypeVoid', {1: "void_0"}),
        (INT + "%2 = OpConstant %1 -1", {2: "int_n1"}),
        (FLOAT + "%2 = OpConstant %1 0.1", {2: "float_0_100000001"}),
        (FLOAT + "%2 = OpConstant %1 0x1p-149", {2: "float_0x1pn149"}),
        (FLOAT + "%2 = OpConstant %1 -0x1p+128", {2: "float_n0x1p_128"}),
        (FLOAT + "%2 = OpConstant %1 0x1.8p+128", {2: "float_0x1_8p_128"}),
        ("%1 = OpTypeFloat 16 %2 = OpConstant %1 0.75", {2: "half_0x1_8pn1"}),
        ("OpDecorate %2 BuiltIn WorkgroupId " + INT + "%2 = OpUndef %1", {2: "gl_WorkGroupID"}),
        (
            "%2 = OpTypePointer PhysicalStorageBuffer %3 %3 = OpTypeStruct %2",
            {2: "_ptr_PhysicalStorageBuffer_3"},
        ),
    ],
)
def test_known_answers(assembly, expected):
    assert named(assembly).name[list(expected)].to_dict() == expected


def test_columns():
    names = named(
        f'OpName %3 "größe" OpName %4 "{"x" * 257}" OpName %5 "int" OpDecorate %6 BuiltIn Position {INT}'
        "%2 = OpConstant %1 3 %3 = OpUndef %1 %4 = OpUndef %1 %5 = OpUndef %1 %6 = OpUndef %1 %7 = OpUndef %1"
    )
    assert names.origin.tolist() == ["type", "constant", "name", "too_long", "name", "builtin", "number"]
    assert names.raw_name.dropna().to_dict() == {3: "größe", 4: "x" * 257, 5: "int"}
    assert names.index[names.collided].tolist() == [1]


def test_a_name_that_is_not_utf8_or_has_no_end():
    spirv = module(
        inst(op.Name, 1, b"a\xff"), inst(op.Name, 2, 0x64636261), inst(op.TypeVoid, 1), inst(op.TypeBool, 2)
    )
    names = sl.name_map(sl.load(spirv))
    assert (names.name.tolist(), names.raw_name.tolist()) == (["a_", "abcd"], ["a\ufffd", "abcd"])


def test_names_that_double_are_bounded():
    arrays = [inst(op.TypeArray, n, n - 1, n - 1) for n in range(2, 2000)]
    names = check(sl.load(module(inst(op.TypeBool, 1), *arrays, bound=2000)))
    assert names.name.str.len().max() <= 256
    assert names.query("origin == 'too_long'").pipe(
        lambda long: len(long) and (long.name == long.id.astype(str)).all()
    )


def test_every_built_in_and_storage_class():
    built_ins, classes = grammar.entries("BuiltIn"), grammar.entries("StorageClass")
    parts = [inst(op.Decorate, 10 + n, 11, value) for n, value in enumerate(built_ins)] + [
        inst(op.TypeBool, 1)
    ]
    parts += [inst(op.Undef, 1, 10 + n) for n in range(len(built_ins))]
    for n, value in enumerate(classes):
        parts += [inst(op.TypePointer, 500 + n, value, 1), inst(op.TypeUntypedPointerKHR, 600 + n, value)]
    check(sl.load(module(*parts, bound=700)))


def test_every_type():
    parts = [inst(op.TypeBool, 1), inst(op.TypeOpaque, 2, b"a b"), inst(op.TypeOpaque, 3, b"")]
    for entry in grammar.entries("Op").values():
        if (
            entry.name.startswith("OpType")
            and entry.operands[:1] == ["IdResult"]
            and entry.value != op.TypeOpaque
        ):
            needed = sum(kind[-1] not in "?*" for kind in entry.operands[1:])
            parts.append(inst(entry.value, len(parts) + 1, *[1] * needed))
    check(sl.load(module(*parts)))


def constants(kind, width, variant, patterns):
    words = [(bits & 0xFFFFFFFF, bits >> 32, 0, 0)[: -(-width // 32)] for bits in patterns]
    values = [inst(op.Constant, 1, 2 + n, *own) for n, own in enumerate(words)]
    return module(inst(kind, 1, width, *variant), *values, bound=2 + len(values))


def test_constants_of_every_format():
    rng = random.Random(2)
    edges = [0, 1, 2**31 - 1, 2**31, 2**32 - 1, 2**63, 2**64 - 1]
    patterns = edges + [rng.getrandbits(64) >> rng.randrange(64) for _ in range(300)]
    modules = [
        constants(op.TypeInt, w, [s], patterns) for w in (1, 8, 16, 24, 32, 48, 64, 128) for s in (0, 1)
    ]
    for width, code, fraction in ((32, "<f4x", 23), (64, "<d", 52)):
        round_ones = [struct.pack(code, m * 10.0**e) for e in range(-37, 37) for m in (1, -2.5)]
        extremes = [e << fraction | f for e in (0, 1, 255, 2047, 2048) for f in (0, 1, 2**fraction - 1)]
        drawn = [rng.getrandbits(width) for _ in range(2000)]
        modules.append(
            constants(
                op.TypeFloat,
                width,
                [],
                [*(int.from_bytes(b, "little") for b in round_ones), *extremes, *drawn, *patterns],
            )
        )
    halves = [*range(0, 1 << 16, 29), *range(64), 0x7C00, 0x7F80, 0x8000]
    modules += [constants(op.TypeFloat, width, [], halves) for width in (8, 16, 24, 128)]
    for value, entry in grammar.entries("FPEncoding").items():
        width = int(re.search(r"\d+", entry.name)[0])
        modules.append(constants(op.TypeFloat, width, [value], halves if width == 16 else range(1 << width)))
    check(sl.load(modules))


def test_random_collisions():
    rng = random.Random(3)
    pool = [
        b"a",
        b"a_0",
        b"a_1",
        b"a_0_0",
        b"a.0",
        b"",
        b"_",
        b"int",
        b"int_1",
        b"true",
        b"v2int",
        b"x" * 256,
        b"x" * 257,
    ]
    pool += [text % n for n in range(1, 30, 3) for text in (b"%d", b"%d_0", b"_struct_%d")]
    modules = []
    for _ in range(60):
        ids = rng.sample(range(2, 30), 28)
        parts = [
            inst(op.Name, rng.randrange(1, 34), rng.choice(pool[: rng.choice((13, 99))]))
            for _ in range(rng.randrange(30))
        ]
        parts.insert(0, inst(op.TypeInt, 1, 32, 1))
        for i in ids:
            other = rng.randrange(1, 30)
            forms = [
                (op.Constant, 1, i, rng.randrange(3)),
                (op.Undef, 1, i),
                (op.TypeStruct, i),
                (op.ConstantTrue, 1, i),
            ]
            forms += [(op.TypeArray, i, other, other), (op.TypeVector, i, other, 2)]
            parts.insert(len(parts) if rng.random() < 0.9 else 1, inst(*rng.choice(forms)))
        modules.append(module(*parts))
    check(sl.load(modules))


def test_the_three_ways_to_ask_agree(monkeypatch):
    corpus = sl.sample_corpus()
    names = sl.name_map(corpus)
    monkeypatch.setattr(table, "_CHUNK", 500)
    monkeypatch.setattr(table, "_RUN", 2000)
    pd.testing.assert_frame_equal(sl.name_map(corpus), names)
    for name, own in names.groupby("module"):
        assert friendly_names(corpus.view(name)) == dict(zip(own.id, own.name, strict=True))
    some = names.sample(3000, replace=True, random_state=4)
    assert (
        lookup(corpus.table, corpus.slots[some.module.cat.codes], some.id.to_numpy()).to_pylist()
        == some.name.tolist()
    )
    assert lookup(corpus.table, np.array([0, 0]), np.array([0, 2**32 - 1])).to_pylist() == ["0", "4294967295"]
    assert len(lookup(corpus.table, np.array([], int), np.array([], int))) == 0


def test_equal_modules_get_their_own_rows_and_none_gives_no_rows():
    one, other = binaries.compute(), binaries.compute(names=inst(op.Name, 1, b"main"))
    corpus = sl.load(one, one, other, one)
    names, empty = check(corpus), sl.name_map(corpus[[]])
    assert names.module.value_counts().tolist() == [4] * 4
    assert (len(empty), empty.dtypes.astype(str).to_dict()) == (0, names.dtypes.astype(str).to_dict())
