# ruff: noqa: E501  (a case reads best on one line)

import numpy as np
import pandas as pd
import pytest
from declaring import declared, module, swapped, without
from oracles import glsl, invalid, run

import shaderlab as sl

PHYSICAL = "Int64 PhysicalStorageBufferAddresses SPV_KHR_physical_storage_buffer"


def physical(code, notes="", local=""):
    """%s points to {uint at 0, uint at 4, pointer at 8, uvec4 at 16, uint[2] at 32, mat2 at 64}."""
    offsets = ";".join(f"OpMemberDecorate %S {n} Offset {at}" for n, at in enumerate([0, 4, 8, 16, 32, 64]))
    pointers = ";".join(
        f"%p_{t} = OpTypePointer PhysicalStorageBuffer %{t}" for t in ["S", "uint", "p_S", "list", "v2"]
    )
    return module(
        PHYSICAL,
        "OpTypeForwardPointer %p_S PhysicalStorageBuffer; %long = OpTypeInt 64 0; %at = OpConstant %long 256;"
        + ";".join(f"%n{n} = OpConstant %uint {n}" for n in range(2, 6))
        + "; %v4 = OpTypeVector %uint 4; %list = OpTypeArray %uint %n2; %v2 = OpTypeVector %float 2;"
        f"%mat = OpTypeMatrix %v2 2; %S = OpTypeStruct %uint %uint %p_S %v4 %list %mat; {pointers};"
        "%holder = OpTypePointer Function %p_S; %many = OpTypeArray %p_S %n2;"
        "%holders = OpTypePointer Function %many",
        f"{local}; %s = OpConvertUToPtr %p_S %at; {code}",
        notes=f'OpName %p "p"; OpDecorate %S Block; {offsets}; OpDecorate %list ArrayStride 8;'
        "OpMemberDecorate %S 5 ColMajor; OpMemberDecorate %S 5 MatrixStride 8;"
        f"OpDecorate %p_uint ArrayStride 4; {notes}",
    )


def text(spirv):
    return run("spirv-dis", "-", input=spirv).stdout.decode()


# Instructions with a place for the alignment, then the alignments declared and implied, and the status.
ACCESSES = [
    ("%p = OpAccessChain %p_uint %s %zero; %x = OpLoad %uint %p Aligned {}", 16, 16, "ok"),
    ("%p = OpAccessChain %p_uint %s %one; %x = OpLoad %uint %p Aligned {}", 16, 4, "overstated"),
    ("%p = OpAccessChain %p_uint %s %one; %x = OpLoad %uint %p Volatile|Aligned {}", 16, 4, "overstated"),
    ("%p = OpInBoundsAccessChain %p_uint %s %one; OpStore %p %one Volatile|Aligned|Nontemporal {}", 16, 4, "overstated"),
    ("%p = OpAccessChain %p_uint %s %n4 %one; OpStore %p %one Aligned {}", 16, 8, "overstated"),
    ("%p = OpAccessChain %p_v2 %s %n5 %one; %x = OpLoad %v2 %p Aligned {}", 32, 8, "overstated"),
    ("%p = OpAccessChain %p_uint %s %n3 %n2; OpStore %p %one Aligned {}", 16, 8, "overstated"),
    ("%q = OpAccessChain %p_list %s %n4; %p = OpAccessChain %p_uint %q %one; OpStore %p %one Aligned {}", 64, 8, "overstated"),
    ("%q = OpAccessChain %p_uint %s %zero; %p = OpPtrAccessChain %p_uint %q %one; OpStore %p %one Aligned {}", 16, 4, "overstated"),
    ("%p = OpAccessChain %p_p_S %s %n2; %x = OpLoad %p_S %p Aligned {}", 4, 4, "too_small"),
    ("%p = OpAccessChain %p_p_S %s %n2; OpStore %p %s Aligned {}", 4, 4, "too_small"),
]  # fmt: skip


@pytest.mark.parametrize(("code", "claimed", "implied", "status"), ACCESSES)
def test_alignments(code, claimed, implied, status):
    spirv = physical(code.format(claimed))
    (row,) = sl.alignments(sl.load(spirv)).itertuples()
    assert (row.pointer, row.declared, row.implied, row.status) == ("p", claimed, implied, status)
    assert np.frombuffer(spirv, "<u2")[row.offset // 2] == (61 if "OpLoad" in code else 62)
    assert sl.postprocess(spirv) == physical(code.format(implied))
    assert ("too small" in invalid(spirv)) == (status == "too_small")
    assert bool(invalid(sl.postprocess(spirv))) == (status == "too_small")


@pytest.mark.parametrize("operands", ["", "Volatile"])
def test_a_missing_alignment_is_reported_and_left(operands):
    spirv = physical(f"%p = OpAccessChain %p_uint %s %one; %x = OpLoad %uint %p {operands}")
    (row,) = sl.alignments(sl.load(spirv)).itertuples()
    assert row.status == "missing" and pd.isna(row.declared) and row.needed == 4
    assert sl.postprocess(spirv) == spirv


def test_glslang_output_needs_nothing():
    spirv = glsl("""#version 460
        #extension GL_EXT_buffer_reference : require
        layout(buffer_reference) buffer R;
        layout(buffer_reference, buffer_reference_align = 16) buffer R { int a, b; vec2 c[3]; mat2 m; R next; };
        layout(push_constant) uniform P { R r; int i; };
        void main() { R own = r.next; own.b = own.a; own.c[i].y = own.m[1].x; }""")
    assert set(sl.alignments(sl.load(spirv)).status) == {"ok"}
    assert sl.postprocess(spirv) == spirv


@pytest.mark.parametrize("kind", ["holder", "holders"])
@pytest.mark.parametrize("decoration", ["", "AliasedPointer", "RestrictPointer"])
def test_locals_that_hold_pointers(kind, decoration):
    spirv = physical("", decoration and f"OpDecorate %p {decoration}", f"%p = OpVariable %{kind} Function")
    fixed = sl.postprocess(spirv)
    assert not invalid(fixed)
    assert text(fixed).count("Pointer\n") == 1
    assert f"OpDecorate %p {decoration or 'AliasedPointer'}" in text(fixed)
    assert (fixed == spirv) == bool(decoration)


def test_decorations_of_unreachable_ids_go_with_what_only_they_needed():
    spirv = module(
        "ShaderNonUniform",
        code="%live = OpFAdd %float %real %real; OpReturn; %loop = OpLabel;"
        "%dead = OpFAdd %float %real %real; OpBranch %after; %after = OpLabel; %too = OpFAdd %float %real %real",
        notes='OpName %live "live"; OpName %dead "dead"; OpDecorate %live NoContraction;'
        "OpDecorate %dead NonUniform; OpDecorate %too NoContraction;"
        "OpDecorate %g RelaxedPrecision; %g = OpDecorationGroup; OpGroupDecorate %g %dead %live",
        version="1.5",
    )
    fixed = sl.postprocess(spirv, trim=True)
    assert not invalid(fixed)
    decorations = [line.split()[-1] for line in text(fixed).splitlines() if "Decorate" in line]
    assert decorations == ["NoContraction", "RelaxedPrecision", "%live"]
    assert "%dead" not in text(fixed).partition("OpGroupDecorate")[2].partition("\n")[0]
    assert declared(fixed) == ["Shader"]
    changes = sl.postprocess_changes(sl.load(spirv))
    assert changes.name.tolist() == ["NonUniform", "NoContraction", "OpGroupDecorate"]
    assert changes.detail[0] == "%dead: unreachable"


@pytest.mark.parametrize("width", [32, 64])
def test_every_case_of_a_switch_is_reachable(width):
    cases = ";".join(f"%c{n} = OpLabel; %v{n} = OpFAdd %float %real %real; OpBranch %end" for n in range(3))
    spirv = module(
        "Int64",
        f"%int = OpTypeInt {width} 1; %key = OpConstant %int 1",
        f"OpSelectionMerge %end None; OpSwitch %key %c0 1 %c1 2 %c2; {cases}; %end = OpLabel",
        notes=";".join(f"OpDecorate %v{n} NoContraction" for n in range(3)),
    )
    assert not invalid(spirv)
    assert sl.postprocess(spirv) == spirv


def test_changes_list_the_edits_and_byte_order_is_kept():
    spirv = without(physical("%p = OpAccessChain %p_uint %s %one; OpStore %p %one Aligned 16"), "Int64")
    changes = sl.postprocess_changes(sl.load(spirv))
    assert changes[["action", "kind", "name"]].to_numpy().tolist() == [
        ["add", "capability", "Int64"],
        ["lower", "alignment", "Aligned"],
    ]
    assert changes.detail[1] == "OpStore %p: 16 to 4"
    assert spirv[changes.offset[1]] == 16
    assert sl.postprocess(swapped(spirv)) == swapped(sl.postprocess(spirv))


def test_only_trim_removes():
    spirv = module("Float64 Float64")
    assert sl.postprocess(spirv) == spirv
    assert sl.postprocess(bytearray(spirv), trim=True) == module()
    assert sl.postprocess_changes(sl.load(spirv), trim=True).action.tolist() == ["remove", "remove"]


def test_bad_input():
    with pytest.raises(ValueError, match="at byte"):
        sl.postprocess(module()[:-4])
    with pytest.raises(TypeError, match="takes bytes"):
        sl.postprocess("shader.spv")


@pytest.mark.parametrize(
    ("order", "member", "implied"), [("row", "m[3]", 4), ("row", "m[2]", 8), ("column", "m[3]", 16)]
)
def test_a_column_of_a_row_major_matrix_starts_at_a_scalar(order, member, implied):
    source = f"""#version 450
    #extension GL_EXT_buffer_reference : require
    layout(buffer_reference, buffer_reference_align = 16, {order}_major) buffer R {{ mat4 m; }};
    layout(push_constant) uniform P {{ R r; }};
    void main() {{ gl_Position = r.{member}; }}"""
    fixed = sl.postprocess(glsl(source, "vert"))
    assert list(sl.alignments(sl.load(fixed)).declared) == [implied]
