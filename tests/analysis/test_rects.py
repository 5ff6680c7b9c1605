from pathlib import Path
from random import Random

import numpy as np
import pandas as pd
import pytest
from oracles import assemble, glsl, optimise, run

import shaderlab as sl

CASES, SPRITES = (Path(__file__).with_name(name) for name in ("rect-cases", "rect-sprites"))
REJECTED_BY_INTEL = {"corner_loop", "projected_billboard", "roomy_maximum", "sloped_depth", "unit_uv"}
TEMPLATE = """#version 460
#extension GL_EXT_buffer_reference : require
layout(lines, invocations = 2) in;
layout(triangle_strip, max_vertices = 4) out;
layout(location = 0) in vec4 box[];
layout(location = 1) flat in int kind[];
layout(location = 0) out Varyings { float value; flat float tag; } o;
layout(binding = 0) uniform Camera { mat4 m, view; vec3 right, up; int count; };
layout(binding = 1) buffer Data { uint counter; float data[]; };
layout(binding = 2) coherent buffer Racy { float racy; };
layout(binding = 3) uniform sampler2D atlas;
layout(binding = 4, r32f) uniform image2D picture;
layout(buffer_reference) buffer Address { float number; };
layout(push_constant) uniform Push { Address address; };
layout(constant_id = 0) const float skew = 0.0;
vec4 b;
void quad() {
    for (int i = 0; i < 4; i++) {
        vec2 k = vec2(i & 1, i >> 1);
        vec4 p = vec4(mix(b.xy, b.zw, k), 0.5, 1);
        %s
        gl_Position = p;
        EmitVertex();
    }
}
void main() { b = box[0]; %s }
"""


def sprite(each="", main="quad();"):
    return glsl(TEMPLATE % (each, main), "geom")


def both(spirv):
    """The rows for a module as compiled and as optimised."""
    return list(sl.rect_lists(sl.load(spirv, optimise(spirv))).itertuples())


@pytest.mark.parametrize("path", sorted(CASES.glob("*.geom")), ids=lambda path: path.stem)
def test_cases(path):
    source = path.read_text()
    expected = source.split()[2], path.stem not in REJECTED_BY_INTEL
    assert [(row.verdict, row.igc) for row in both(glsl(source, "geom"))] == [expected] * 2


@pytest.mark.parametrize("verdict", ["rect", "conditional", "no"])
def test_hlsl_from_slang_and_glslang(verdict):
    own = glsl((SPRITES / "sprites.hlsl").read_text(), "geom", "-D", "-Od", "-e", verdict)
    rows = both(own) + both((SPRITES / f"{verdict}.spv").read_bytes())
    assert [row.verdict for row in rows] == [verdict] * 4


# What each corner does, what main does, the verdict, and a part of the reason.
ROWS = [
    ("o.value = k.x + 3.0 * k.y;", "quad();", "rect", "whenever it emits"),
    ("", "o.value = b.x; quad();", "rect", "takes o.value as unchanged between emits"),
    ("o.value = k.x * k.y;", "quad();", "no", "interpolated: o.value at vertex 3"),
    ("if (i > 0) o.value = 1.0;", "quad();", "no", "o.value is undefined at vertex 0"),
    ("o.tag = k.y;", "quad();", "no", "flat: o.tag differs between vertices 0 and 2"),
    ("gl_Layer = i / 3;", "quad();", "no", "gl_Layer differs between vertices 0 and 3"),
    ("gl_ViewportIndex = kind[i & 1];", "quad();", "no", "gl_ViewportIndex differs"),
    (
        "gl_Layer = gl_InvocationID; gl_ClipDistance[0] = k.x; gl_PointSize = k.x * k.y;",
        "quad();",
        "rect",
        "",
    ),
    ("gl_CullDistance[0] = k.x + k.y - 1.5;", "quad();", "no", "gl_CullDistance[0] differs"),
    ("p.x = b.x;", "quad();", "no", "gl_Position.x is the same at vertices 0 to 3"),
    ("p.x += skew * k.y;", "quad();", "no", "corners: gl_Position.x differs"),
    # Memory
    ("p.z = data[kind[0]] + address.number + texture(atlas, b.xy).x;", "quad();", "rect", ""),
    ("p.z = imageLoad(picture, ivec2(0)).x; imageStore(picture, ivec2(0), p);", "quad();", "no", "depth"),
    ("p.z = data[0]; data[kind[0]] = k.x;", "quad();", "no", "depth"),
    ("p.z = data[0]; address.number = k.x;", "quad();", "no", "depth"),
    ("p.z = float(atomicAdd(counter, 1u));", "quad();", "no", "depth"),
    ("p.z = float(counter); atomicAdd(counter, 1u);", "quad();", "no", "depth"),
    ("p.z = racy;", "quad();", "no", "depth"),
    ("p.z = m[0][0]; data[0] = k.x;", "b.x = float(atomicAdd(counter, 1u)); quad();", "rect", ""),
    ("float t[3] = float[](0, 1, 2); t[kind[0]] = k.x; p.z = t[1];", "quad();", "no", "depth"),
    ("float t[3] = float[](0, k.y, 2); t[kind[0]] = k.x; o.value = t[count];", "quad();", "rect", ""),
    # Conditions
    ("p.w = box[i >> 1].w;", "b.w = 1.0; quad();", "conditional", "share z or w: box[1].w = box[0].w"),
    ("p.w = box[i >> 1].w;", "if (box[0].w != box[1].w) return; quad();", "rect", ""),
    ("p = m * p; p /= p.w;", "quad();", "conditional", "m[0].y = m[0].z = m[0].w = m[1].x"),
    ("p = m * p.xzyw;", "quad();", "conditional", "m[2].x = m[2].z = m[2].w = 0"),
    ("p.xyz = right * p.x + up * p.y;", "quad();", "conditional", "right.y = right.z = up.x = up.z = 0"),
    ("p = m * p; o.value = k.x * k.y;", "quad();", "no", "o.value"),
    ("p.z = k.y; p = m * p;", "quad();", "no", "corners"),  # only a singular matrix would do
    ("p.z = k.x * k.y; p = m * p;", "quad();", "no", "corners"),
    ("p = m * p;", "if (m[0][2] != 0.0) quad();", "no", "corners"),  # the condition would silence it
    ("p = m * p;", "if (m[0][1] != 0.0) quad();", "conditional", "m[0].x = m[0].z"),  # a quarter turn
    ("p = m * p; p.x *= sin(m[0][2]);", "quad();", "no", "corners"),  # no width would be left
    ("p.x += sin(b.x) * k.y + cos(b.x) * k.y;", "quad();", "no", "corners"),
    # Paths
    ("", "", "no", "no path emits a vertex"),
    ("", "if (kind[0] > 3 && kind[0] < 4) quad();", "no", "no path emits a vertex"),
    ("", "if (gl_InvocationID == 2) EmitVertex(); if (kind[0] * 3 == 12345) quad();", "rect", ""),
    ("", "if (kind[0] == 1) quad(); if (kind[0] == 2) quad();", "rect", ""),
    ("", "switch (kind[0]) { case 1: quad(); break; case 7: b.x = 0.0; quad(); }", "rect", ""),
    ("", "for (int n = 0; n < count; n++) quad();", "no", "more than four vertices"),
    ("if (i == 3 && kind[0] == 77777) p.x += 1e-6;", "quad();", "no", "corners"),
    ("", "if (b.x * b.x < -1.0) quad();", "unknown", "no input was found"),
    ("", "for (int n = 0; n < count; n++) b.x += data[n]; quad();", "unknown", "bound of"),
    ("", "for (int n = 0; n < 1000000; n++) b.x += 1.0; quad();", "unknown", "200,000 steps"),
]


@pytest.mark.parametrize(("each", "main", "verdict", "reason"), ROWS)
def test_verdict_and_reason(each, main, verdict, reason):
    compiled, optimised = both(sprite(each, main))
    assert (compiled.verdict, optimised.verdict) == (verdict, verdict), compiled.reason
    assert reason in compiled.reason


def test_a_fourth_vertex_past_the_maximum_is_lost():
    source = (CASES / "box.geom").read_text().replace("max_vertices = 4", "max_vertices = 3")
    assert {row.reason for row in both(glsl(source, "geom"))} == {
        "strip: max_vertices is 3, so vertex 3 is lost"
    }


def test_debug_information_changes_nothing():
    spirv = glsl((CASES / "helper_and_cull.geom").read_text(), "geom", "-gVS")
    assert [row.verdict for row in both(spirv)] == ["rect", "rect"]


def test_tables():
    near = sprite("o.value = k.x * k.y; o.tag = b.x;")
    corpus = sl.load(near, glsl("#version 450\nvoid main() {}"), sprite("o.value = k.x + k.y;"))
    verdicts = sl.rect_lists(corpus)
    assert verdicts.query("misses == 1").broken.tolist() == ["o.value"]
    assert verdicts.misses.tolist() == [1, 0]
    vertices = sl.emitted_vertices(corpus)
    last = vertices[(vertices.module == corpus.names[0]) & (vertices.vertex == 3)]
    assert sorted(zip(last.output, last.expression, last.role, strict=True)) == [
        ("gl_Position", "0.5", "constant"),
        ("gl_Position", "1", "constant"),
        ("gl_Position", "box[0].w", "follows y"),
        ("gl_Position", "box[0].z", "follows x"),
        ("o.tag", "box[0].x", "constant"),
        ("o.value", "1", "breaks"),
    ]
    assert "follows x and y" in vertices.role.tolist()
    for table in (sl.rect_lists, sl.emitted_vertices):
        empty = table(corpus[corpus.names[1]])
        assert empty.empty
        pd.testing.assert_series_equal(empty.dtypes.astype(str), table(corpus).dtypes.astype(str))


def test_each_entry_point_of_a_linked_module_has_a_row(tmp_path):
    for name in ("unit_uv", "bow_tie"):
        spirv = glsl((CASES / f"{name}.geom").read_text(), "geom", "-e", name, "--source-entrypoint", "main")
        (tmp_path / name).write_bytes(spirv)
    flags = ("--target-env", "spv1.5", "-o", "-")
    rows = sl.rect_lists(
        sl.load(run("spirv-link", tmp_path / "unit_uv", tmp_path / "bow_tie", *flags).stdout)
    )
    assert dict(zip(rows.entry_point, rows.verdict, strict=True)) == {"unit_uv": "rect", "bow_tie": "no"}


SKELETON = """OpCapability Geometry
OpMemoryModel Logical GLSL450
OpEntryPoint Geometry %main "main"
OpExecutionMode %main OutputTriangleStrip
OpExecutionMode %main OutputVertices 4
%void = OpTypeVoid
%fn = OpTypeFunction %void
%int = OpTypeInt 32 0
%huge = OpConstant %int 4000000000
%array = OpTypeArray %int %huge
%cycle = OpTypeStruct %cycle %cycle
%main = OpFunction %void None %fn
%start = OpLabel
{}
OpReturn
OpFunctionEnd"""


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("OpBranch %start", "200,000 steps"),
        ("%r = OpFunctionCall %void %main", "OpFunctionCall at byte"),
        ("%r = OpUndef %array", "200,000 steps"),
        ("%r = OpUndef %cycle", "OpUndef at byte"),
        ("OpBranch %nowhere", "OpBranch at byte"),
        ("%r = OpDPdx %int %huge", "OpDPdx is not modelled"),
    ],
)
def test_malformed_modules_are_unknown(body, reason):
    (row,) = sl.rect_lists(sl.load(assemble(SKELETON.format(body)))).itertuples()
    assert row.verdict == "unknown" and reason in row.reason and row.igc is pd.NA


@pytest.mark.parametrize(
    "each",
    ["for (int n = 0; n < 60; n++) p.x = p.x * p.x + 0.1 * p.y;", "for (int n = 0; n < 200; n++) p = m * p;"],
)
def test_expressions_that_explode_are_bounded(each):
    corpus = sl.load(sprite(each))
    assert sl.rect_lists(corpus).verdict.tolist() == ["unknown"]
    assert sl.emitted_vertices(corpus).expression.str.len().max() < 50_000


def test_mutated_modules_each_get_a_verdict():
    random, mutants = Random(0), []
    for path in sorted(SPRITES.glob("*.spv")) * 100:
        words = np.fromfile(path, "<u4")
        operands = np.setdiff1d(np.arange(30, len(words)), sl.load(path).view(path.name).offsets)
        words[random.choice(operands)] = random.choice([random.randrange(words[3]), 0, 1 << 31])
        mutants.append(words.tobytes())
    corpus = sl.load(*mutants)
    verdicts = sl.rect_lists(corpus)
    assert len(verdicts) == len(corpus) > 200
    assert verdicts.reason.str.len().min() > 0 and verdicts.verdict.nunique() == 4
    assert not sl.emitted_vertices(corpus).empty
