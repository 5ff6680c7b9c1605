import random
import re
import struct

import pytest
from oracles import glsl, invalid, optimise, run

from shaderlab.spirv import reflect
from shaderlab.spirv.constants import Scalar
from shaderlab.spirv.module import Module
from shaderlab.spirv.reflect import Shader, Varying
from shaderlab.spirv.stubs import stub
from shaderlab.spirv.table import decode_one


def shader(spirv, given=None):
    module = Module(decode_one(spirv))
    return Shader(module, module.entry_points[0], given)


def test_descriptor_types():
    declared = {
        "uniform sampler a": reflect.SAMPLER,
        "uniform sampler2D b[3]": reflect.COMBINED,
        "uniform texture2D c[]": reflect.SAMPLED_IMAGE,
        "writeonly uniform image2D d": reflect.STORAGE_IMAGE,
        "uniform samplerBuffer e": reflect.UNIFORM_TEXELS,
        "writeonly uniform imageBuffer f": reflect.STORAGE_TEXELS,
        "uniform G { int g; }": reflect.UNIFORM,
        "buffer H { int h; }": reflect.STORAGE,
        "layout(input_attachment_index = 2) uniform usubpassInput i": reflect.INPUT_ATTACHMENT,
    }
    lines = "".join(f"layout(set = 1, binding = {n}) {text};" for n, text in enumerate(declared))
    body = "void main() { h = textureSize(sampler2D(c[g], a), 0).x; }"
    for env in ("vulkan1.0", "vulkan1.2"):
        source = f"#version 450\n#extension GL_EXT_nonuniform_qualifier : require\n{lines}{body}"
        found = sorted(shader(glsl(source, "frag", env=env)).descriptors)
        assert [d.type for d in found] == list(declared.values())
        assert [d.length for d in found[:3]] == [1, 3, None]
        assert [d.binding for d in found if d.used] == [0, 2, 6, 7]
        assert found[-1].attachment == (2, "uint", False)


def test_push_constant_sizes_equal_glslangs(tmp_path):
    rng = random.Random(1)
    types = ["float", "vec2", "vec3", "ivec4", "mat3", "mat2x4", "layout(row_major) mat4x2", "double"]
    for _ in range(8):
        fields = "".join(
            f"{rng.choice(types)} m{n}{rng.choice(['', '', '[3]'])};" for n in range(rng.randint(1, 5))
        )
        source = f"#version 450\nlayout(push_constant) uniform P {{ {fields} float last; }};"
        source += "void main() { gl_Position = vec4(last); }"
        listed = run(
            "glslang", "--stdin", "-S", "vert", "-V", "-q", "-o", tmp_path / "o", input=source.encode()
        )
        offset = int(re.search(rb"last: offset (\d+)", listed.stdout)[1])
        assert shader(glsl(source, "vert")).push_constant_size == offset + 4


def test_specialized_sizes_equal_spirv_opts():
    rng = random.Random(2)

    def expression(depth):
        if not depth:
            return rng.choice(["A", "B", "3", "7"])
        a, b = expression(depth - 1), expression(depth - 1)
        forms = [f"({a} {o} {b})" for o in "+-*&|^"] + [f"({a} / 3)", f"({a} >> 1)", f"({a} << 2)", f"(-{a})"]
        return rng.choice([*forms, f"({a} < {b} ? {a} : 5)", f"int(uint({a}) % 9u)"])

    for _ in range(12):
        a, b = rng.randint(-50, 50), rng.randint(-50, 50)
        source = (
            "#version 450\nlayout(constant_id = 0) const int A = 1; layout(constant_id = 1) const int B = 2;"
        )
        source += (
            f"const int N = (({expression(3)} + A) & 255) + 1; shared float s[N]; void main() {{ s[0] = 1; }}"
        )
        spirv = glsl(source)
        flags = [
            f"--set-spec-const-default-value=0:{a} 1:{b}",
            "--freeze-spec-const",
            "--fold-spec-const-op-composite",
        ]
        frozen = shader(optimise(spirv, *flags))
        assert not frozen.module.all(52)  # no OpSpecConstantOp is left
        ours = shader(spirv, {0: struct.pack("<i", a), 1: struct.pack("<i", b)})
        assert ours.shared_memory_size == frozen.shared_memory_size


@pytest.mark.parametrize("env", ["vulkan1.2", "vulkan1.3"])  # the built-in, and LocalSizeId
def test_workgroup_size_and_placeholder(env):
    spirv = glsl("#version 450\nlayout(local_size_x_id = 4) in; void main() {}", env=env)
    for given, size, placeholder in [
        ({}, 1, True),
        ({4: b"\x40\0\0\0"}, 64, False),
        ({4: b"\1\0\0\0"}, 1, False),
    ]:
        found = shader(spirv, given)
        assert found.constants.workgroup_size(found.entry) == [size, 1, 1]
        assert found.constants.is_placeholder(found.entry) == placeholder
    fixed = shader(glsl("#version 450\nvoid main() {}", env=env))
    assert not fixed.constants.is_placeholder(fixed.entry)


def test_varyings_of_blocks_matrices_and_doubles():
    source = """#version 450
    layout(location = 1) out Block { mat2 m; dvec3 d; float f[2];
        layout(location = 9, component = 2) int i; };
    void main() {}"""
    found = [
        (v.location, v.component, str(v.type), v.length)
        for v in shader(glsl(source, "vert")).varyings("Output")
    ]
    floats = [(1, 0, "float32", 2), (2, 0, "float32", 2), (3, 0, "float64", 3)]
    assert found == [*floats, (5, 0, "float32", 1), (6, 0, "float32", 1), (9, 2, "int32", 1)]


def test_stubs_are_valid_and_have_the_interface_asked_for():
    rng = random.Random(3)
    kinds = [Scalar(kind, width) for kind in ("float", "int", "uint") for width in (16, 32, 32, 64)]

    def interface(patches):
        return [
            Varying(2 * n, 0, rng.choice(kinds), rng.randint(1, 4), patches and n > 2)
            for n in range(rng.randrange(6))
        ]

    for stage, modes in [
        ("vertex", {}),
        ("tess_control", {"OutputVertices": [3]}),
        ("tess_evaluation", {"Quads": []}),
    ] * 4:
        inputs = [] if stage == "vertex" else interface(stage == "tess_evaluation")
        outputs = interface(stage == "tess_control")
        spirv = stub(stage, inputs, outputs, modes)
        assert invalid(spirv) == ""
        assert (shader(spirv).varyings("Input", used_only=True), shader(spirv).varyings("Output")) == (
            inputs,
            outputs,
        )
    modes = {
        "LocalSize": [1, 1, 1],
        "OutputVertices": [3],
        "OutputPrimitivesEXT": [1],
        "OutputTrianglesEXT": [],
    }
    assert invalid(stub("mesh", [], [], modes)) == ""
