import re
from collections import Counter

import binaries
import oracles
import pandas as pd

import shaderlab as sl


def test_opcode_counts_are_those_of_spirv_dis():
    corpus = sl.sample_corpus()
    for name, own in sl.opcode_counts(corpus).groupby("module"):
        expected = Counter(re.findall(r"^ *(?:%\w+ = )?(Op\w+)", corpus.disassemble(name), re.M))
        assert list(zip(own.opcode, own["count"], strict=True)) == list(expected.items())


def test_a_newer_opcode_is_reported_for_each_equal_module():
    spirv = binaries.compute(body=binaries.inst(65000, 1) * 2)
    counts = sl.opcode_counts(sl.load(spirv, binaries.compute(), spirv)).query("opcode == 'Op65000'")
    assert counts[["module", "count"]].to_numpy().tolist() == [["bytes0", 2], ["bytes2", 2]]


SOURCE = """#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : enable
layout(local_size_x_id = 7, local_size_y = 2) in;
layout(constant_id = 0) const bool FAST = true;
layout(constant_id = 1) const int OFFSET = -3;
layout(constant_id = 2) const float SCALE = 0.5;
layout(constant_id = 3) const uint64_t MASK = 0xFFFFFFFFFFFFFFFFul;
layout(binding = 0) buffer B { float x; };
void main() { x = FAST ? SCALE * OFFSET : float(MASK); }
"""


def test_spec_constants_by_built_in_and_by_local_size_id():
    corpus = sl.load(oracles.glsl(SOURCE), binaries.compute(), oracles.glsl(SOURCE, env="vulkan1.3"))
    assert "WorkgroupSize" in corpus.disassemble("bytes0") and "LocalSizeId" in corpus.disassemble("bytes2")
    table = sl.spec_constants(corpus).drop_duplicates(["module", "spec_id"])  # glslang can declare one twice
    assert table.module.tolist() == ["bytes0"] * 5 + ["bytes2"] * 5
    for _, own in table.groupby("module"):
        assert own.spec_id.tolist() == [0, 1, 2, 3, 7]
        assert own.name.dropna().tolist() == ["FAST", "OFFSET", "SCALE", "MASK"]
        assert own.type.tolist() == ["bool", "int32", "float32", "uint64", "uint32"]
        assert own.default.tolist() == [1, -3, 0.5, 2.0**64, 1]
        assert own.bits.iloc[3] == 2**64 - 1
        assert own.sets_workgroup.tolist() == [False] * 4 + [True]


def test_no_rows_keep_the_columns():
    corpus = sl.load(binaries.compute(), oracles.glsl(SOURCE))
    for function, none in ((sl.spec_constants, ["bytes0"]), (sl.spec_constants, []), (sl.opcode_counts, [])):
        empty = function(corpus[none])
        assert empty.empty
        pd.testing.assert_series_equal(empty.dtypes.astype(str), function(corpus).dtypes.astype(str))
