# ruff: noqa: E501  (a case reads best on one line)

import os
import random
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from declaring import declared, module, statuses, without
from oracles import assemble, glsl, invalid, need, optimise

import shaderlab as sl
from shaderlab.analysis.capabilities import scan, tables
from shaderlab.files import bundled, find_tool
from shaderlab.spirv import op
from shaderlab.spirv.table import decode

ROOT = Path(__file__).parents[2]
BUFFER = "layout(binding = 0) buffer B {{ {} }};"
TYPES = "EXT_shader_explicit_arithmetic_types"

# What each shader needs, its stage, GLSL extensions, declarations, and the body of main.
SHADERS = [
    ("Int8 StorageBuffer8BitAccess", "comp", TYPES, BUFFER.format("int8_t a;"), "a *= a;"),
    ("Int16 StorageBuffer16BitAccess", "comp", TYPES, BUFFER.format("int16_t a;"), "a = abs(a);"),
    ("Float16", "comp", TYPES, "shared float16_t a, b;", "a = b;"),
    ("Int16", "comp", TYPES, "struct S { int16_t x; };" + BUFFER.format("S a, b;"), "a = b;"),
    ("UniformAndStorageBuffer16BitAccess", "comp", TYPES, "layout(binding = 0) uniform U { int16_t a; }; shared int b;", "b = a;"),
    ("StoragePushConstant8", "comp", TYPES, "layout(push_constant) uniform U { int8_t a; }; shared int b;", "b = a;"),
    ("StorageInputOutput16", "frag", TYPES, "layout(location = 0) out float16_t a;", "a = float16_t(gl_FragCoord.x);"),
    ("WorkgroupMemoryExplicitLayout8BitAccessKHR", "comp", f"{TYPES} EXT_shared_memory_block", "shared S { int8_t a, b; };", "a = b;"),
    ("StorageBuffer8BitAccess PhysicalStorageBufferAddresses", "comp", f"{TYPES} EXT_buffer_reference", "layout(buffer_reference) buffer R { int8_t x, y; };" + BUFFER.format("R r;"), "r.x = r.y;"),
    ("Int64 Float64", "comp", TYPES, BUFFER.format("int64_t a; double b;"), "b = a;"),
    ("Int64Atomics", "comp", f"{TYPES} EXT_shader_atomic_int64", BUFFER.format("int64_t a;"), "atomicAdd(a, a);"),
    ("AtomicFloat32AddEXT SPV_EXT_shader_atomic_float_add", "comp", "EXT_shader_atomic_float", BUFFER.format("float a;"), "atomicAdd(a, 1.0);"),
    ("AtomicFloat64MinMaxEXT", "comp", "EXT_shader_atomic_float2", BUFFER.format("double a;"), "atomicMin(a, a);"),
    ("DerivativeControl InterpolationFunction", "frag", "", "layout(location = 0) in float a;", "gl_FragDepth = dFdxFine(interpolateAtCentroid(a));"),
    ("ImageQuery", "frag", "", "layout(binding = 0) uniform sampler2D s;", "gl_FragDepth = textureQueryLod(s, vec2(0)).x;"),
    ("SampledCubeArray", "frag", "", "layout(binding = 0) uniform samplerCubeArray s;", "gl_FragDepth = texture(s, vec4(0)).x;"),
    ("Image1D StorageImageWriteWithoutFormat", "comp", "", "layout(binding = 0) writeonly uniform image1D i;", "imageStore(i, 0, vec4(0));"),
    ("ImageBuffer StorageImageExtendedFormats", "comp", "", "layout(binding = 0, rg8) uniform imageBuffer i;", "imageStore(i, 0, vec4(0));"),
    ("ImageMSArray StorageImageMultisample", "comp", "", "layout(binding = 0, r32f) uniform image2DMSArray i;", "imageStore(i, ivec3(0), 0, vec4(0));"),
    ("StorageImageReadWithoutFormat", "frag", "EXT_shader_image_load_formatted", "layout(binding = 0) uniform image2D i;", "gl_FragDepth = imageLoad(i, ivec2(0)).x;"),
    ("GroupNonUniformArithmetic GroupNonUniformBallot", "comp", "KHR_shader_subgroup_arithmetic KHR_shader_subgroup_ballot", "shared uint a;", "a = subgroupAdd(subgroupBallot(true).x);"),
    ("GroupNonUniformClustered", "comp", "KHR_shader_subgroup_clustered", "shared uint a;", "a = subgroupClusteredAdd(a, 4);"),
    ("GroupNonUniformPartitionedEXT SPV_NV_shader_subgroup_partitioned", "comp", "NV_shader_subgroup_partitioned", "shared uint a;", "a = subgroupPartitionNV(a).x;"),
    ("RuntimeDescriptorArray SampledImageArrayNonUniformIndexing", "frag", "EXT_nonuniform_qualifier", "layout(binding = 0) uniform sampler2D s[];", "gl_FragDepth = texture(s[nonuniformEXT(int(gl_FragCoord.x))], vec2(0)).x;"),
    ("StorageTexelBufferArrayDynamicIndexing", "comp", "", "layout(binding = 0, r32f) uniform imageBuffer i[2];", "imageStore(i[gl_WorkGroupID.x], 0, vec4(0));"),
    ("ClipDistance", "vert", "", "", "gl_ClipDistance[0] = 1;"),
    ("CullDistance GeometryPointSize", "geom", "", "layout(points) in; layout(points, max_vertices = 1) out;", "gl_CullDistance[0] = gl_in[0].gl_PointSize;"),
    ("ShaderLayer", "vert", "ARB_shader_viewport_layer_array", "", "gl_Layer = 1;"),
    ("VulkanMemoryModel VulkanMemoryModelDeviceScope", "comp", "KHR_memory_scope_semantics", "\n#pragma use_vulkan_memory_model\n" + BUFFER.format("int a;"), "atomicAdd(a, 1, gl_ScopeDevice, 0, 0);"),
    ("DotProduct DotProductInput4x8BitPacked", "comp", "EXT_integer_dot_product", "shared uint a;", "a = dotPacked4x8EXT(a, a);"),
    ("RayQueryKHR RayTraversalPrimitiveCullingKHR", "comp", "EXT_ray_query EXT_ray_flags_primitive_culling", "layout(primitive_culling); layout(binding = 0) uniform accelerationStructureEXT s;", "rayQueryEXT q; rayQueryInitializeEXT(q, s, gl_RayFlagsSkipAABBEXT, 1, vec3(0), 0, vec3(1), 1);"),
    ("SPV_KHR_non_semantic_info", "comp", "EXT_debug_printf", "", 'debugPrintfEXT("x");'),
]  # fmt: skip


def compiled(stage, extensions, declarations, body, env="vulkan1.2"):
    enabled = "".join(f"#extension GL_{name} : require\n" for name in extensions.split())
    return glsl(f"#version 460\n{enabled}{declarations}\nvoid main() {{ {body} }}", stage, env=env)


@pytest.fixture(scope="module")
def shaders():
    return {row: compiled(*row[1:]) for row in SHADERS}


@pytest.mark.parametrize("row", SHADERS, ids=lambda row: row[0].split()[0])
def test_finds_what_glslang_declares(row, shaders):
    spirv = shaders[row]
    found = statuses(spirv)
    assert "missing" not in found.values()
    for name in row[0].split():
        assert found[name] == "required"
    bare = without(spirv, *declared(spirv))
    rebuilt = sl.postprocess(bare)
    assert set(row[0].split()) <= set(declared(rebuilt))
    assert not invalid(rebuilt)
    assert not invalid(sl.postprocess(spirv, trim=True))


def test_trims_what_the_spirv_opt_pass_trims():
    extra = "Float64 Int64 Int16 Float16 Geometry MinLod GroupNonUniformVote StorageImageReadWithoutFormat"
    spirv = module(f"{extra} ShaderClockKHR SPV_KHR_shader_clock")
    assert declared(optimise(spirv, "--trim-capabilities")) == ["Shader"]
    assert declared(sl.postprocess(spirv, trim=True)) == ["Shader"]


BYTES = {
    "notes": "OpDecorate %S Block; OpMemberDecorate %S 0 Offset 0;"
    "OpDecorate %b DescriptorSet 0; OpDecorate %b Binding 0",
    "types": "%byte = OpTypeInt 8 0; %S = OpTypeStruct %byte; %pS = OpTypePointer StorageBuffer %S;"
    "%pb = OpTypePointer StorageBuffer %byte; %b = OpVariable %pS StorageBuffer",
    "code": "%p = OpAccessChain %pb %b %zero; %v = OpLoad %byte %p; %w = OpUConvert %uint %v",
}
HALF = "%half = OpTypeFloat 16"
PRIMITIVE = {
    "stage": "Fragment",
    "interface": "%id",
    "notes": "OpDecorate %id BuiltIn PrimitiveId; OpDecorate %id Flat",
    "types": "%p = OpTypePointer Input %uint; %id = OpVariable %p Input",
}
LIST = {
    "notes": "OpDecorate %S Block; OpMemberDecorate %S 0 Offset 0; OpMemberDecorate %S 1 Offset 8",
    "types": "OpTypeForwardPointer %p PhysicalStorageBuffer; %S = OpTypeStruct %p %uint;"
    "%p = OpTypePointer PhysicalStorageBuffer %S",
}
SHARED = "%p = OpTypePointer Workgroup %uint; %a = OpVariable %p Workgroup; %bool = OpTypeBool;"
SHARED += "%yes = OpConstantTrue %bool"
PHYSICAL = "PhysicalStorageBufferAddresses SPV_KHR_physical_storage_buffer"
EIGHT = "SPV_KHR_8bit_storage"

# What a module declares, its other parts, and the status of all but Shader.
CASES = {
    "bytes only widened": ("", BYTES, {"missing": f"StorageBuffer8BitAccess {EIGHT}"}),
    "bytes with too much": (
        f"Int8 UniformAndStorageBuffer8BitAccess {EIGHT}",
        BYTES,
        {"unneeded": "Int8 UniformAndStorageBuffer8BitAccess", "required": f"StorageBuffer8BitAccess {EIGHT}"},
    ),
    "Int8 does not stand in for storage": (
        "Int8", BYTES, {"unneeded": "Int8", "missing": f"StorageBuffer8BitAccess {EIGHT}"}
    ),
    "extension that became core": (
        f"StorageBuffer8BitAccess {EIGHT}",
        BYTES | {"version": "1.5", "interface": "%b"},
        {"required": "StorageBuffer8BitAccess", "unneeded": EIGHT},
    ),
    "half only converted": ("", {"types": HALF, "code": "%h = OpFConvert %half %real"}, {"missing": "Float16"}),
    "half converted under a storage capability": (
        "StoragePushConstant16",
        {"types": HALF, "code": "%h = OpFConvert %half %real"},
        {"required": "StoragePushConstant16"},
    ),
    "half constant": (
        "StoragePushConstant16",
        {"types": f"{HALF}; %c = OpConstant %half 1"},
        {"missing": "Float16", "unneeded": "StoragePushConstant16"},
    ),
    "half in an extended instruction": (
        "StoragePushConstant16",
        {
            "notes": '%std = OpExtInstImport "GLSL.std.450"',
            "types": HALF,
            "code": "%h = OpFConvert %half %real; %s = OpExtInst %half %std Sin %h",
        },
        {"missing": "Float16", "unneeded": "StoragePushConstant16"},
    ),
    "no 64-bit type left": ("Int64", {}, {"unneeded": "Int64"}),
    "only physical pointers, in a struct that points to itself": (
        f"VariablePointers SPV_KHR_variable_pointers {PHYSICAL}",
        LIST,
        {"unneeded": "VariablePointers SPV_KHR_variable_pointers", "required": PHYSICAL},
    ),
    "selected pointer": (
        "", {"types": SHARED, "code": "%s = OpSelect %p %yes %a %a"}, {"missing": "VariablePointers"}
    ),
    "PrimitiveId with nothing": ("", PRIMITIVE, {"missing": "Geometry"}),
    "PrimitiveId with one": ("Tessellation", PRIMITIVE, {"required": "Tessellation"}),
    "PrimitiveId with two": ("Tessellation Geometry", PRIMITIVE, {"required": "Geometry", "unneeded": "Tessellation"}),
    "instruction 76 of another set": (
        "SPV_KHR_non_semantic_info",
        {"notes": '%set = OpExtInstImport "NonSemantic.Other"', "code": "%x = OpExtInst %void %set 76 %real"},
        {"required": "SPV_KHR_non_semantic_info"},
    ),
    "extended instruction of an extension": (
        "",
        {"notes": '%set = OpExtInstImport "SPV_AMD_shader_trinary_minmax"', "code": "%x = OpExtInst %float %set FMin3AMD %real %real %real"},
        {"missing": "SPV_AMD_shader_trinary_minmax"},
    ),
    "capability without its extension": (
        "ShaderClockKHR", {}, {"unneeded": "ShaderClockKHR", "missing": "SPV_KHR_shader_clock"}
    ),
    "implied and not used": (
        "GroupNonUniform GroupNonUniformVote",
        {"types": SHARED + "; %sub = OpConstant %uint 3", "code": "%v = OpGroupNonUniformAll %bool %sub %yes"},
        {"unneeded": "GroupNonUniform", "required": "GroupNonUniformVote"},
    ),
    "no rule": (
        "AtomicStorageOps SPV_KHR_shader_atomic_counter_ops SPV_NEW_thing",
        {},
        {"undecided": "AtomicStorageOps SPV_KHR_shader_atomic_counter_ops SPV_NEW_thing"},
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES)
def test_known_answers(case):
    declares, parts, expected = CASES[case]
    spirv = module(declares, **parts)
    expected = {name: status for status, names in expected.items() for name in names.split()}
    assert statuses(spirv) == {"Shader": "required"} | expected
    for trim in (False, True):
        fixed = sl.postprocess(spirv, trim)
        assert not invalid(fixed, "spv1.6")
        assert set(statuses(fixed).values()) <= {"required", "undecided", *["unneeded"] * (not trim)}


@pytest.mark.parametrize(("version", "status"), [("1.0", "missing"), ("1.3", None)])
def test_amd_extensions_before_1_3(version, status):
    spirv = module(
        "Float16 Int16 InterpolationFunction StorageInputOutput16",
        f"{HALF}; %short = OpTypeInt 16 1; %ph = OpTypePointer Input %half; %in = OpVariable %ph Input;"
        "%pair = OpTypeStruct %float %short",
        "%a = OpExtInst %half %std InterpolateAtCentroid %in; %b = OpExtInst %pair %std FrexpStruct %real",
        notes='%std = OpExtInstImport "GLSL.std.450"',
        stage="Fragment",
        version=version,
    )
    found = statuses(spirv)
    assert found.get("SPV_AMD_gpu_shader_half_float") == found.get("SPV_AMD_gpu_shader_int16") == status


def test_unused_built_in_members_need_nothing():
    spirv = compiled("vert", "", "", "gl_Position = vec4(0); gl_PointSize = 1;")
    assert statuses(spirv) == {"Shader": "required"}


def test_dynamic_index_needs_its_capability_although_glslang_omits_it():
    buffers = "layout(binding = 0) buffer B { int a[4]; } b[2];"
    name = "StorageBufferArrayDynamicIndexing"
    assert statuses(compiled("comp", "", buffers, "b[gl_WorkGroupID.x].a[0] = 1;"))[name] == "missing"
    assert name not in statuses(compiled("comp", "", buffers, "b[1].a[gl_WorkGroupID.x] = 1;"))


def test_ray_flags_that_are_not_constant_leave_culling_undecided():
    *head, body = SHADERS[-2][1:]
    spirv = compiled(*head, body.replace("gl_RayFlagsSkipAABBEXT", "gl_WorkGroupID.x"))
    assert statuses(spirv)["RayTraversalPrimitiveCullingKHR"] == "undecided"


def test_a_library_needs_linkage():
    spirv = assemble("OpCapability Shader\nOpCapability Linkage\nOpMemoryModel Logical GLSL450")
    assert statuses(spirv)["Linkage"] == "required"
    assert statuses(module("Linkage"))["Linkage"] == "unneeded"


def test_reason_names_the_first_instruction():
    spirv = module(
        "Float64",
        f"{HALF}; %double = OpTypeFloat 64",
        "%h = OpFConvert %half %real; %first = OpFAdd %half %h %h; %second = OpFMul %half %h %h",
        notes='OpName %first "my sum"; OpName %second "other"',
    )
    reasons = sl.capability_sets(sl.load(spirv)).set_index("name").reason
    assert reasons["Float16"] == "%my_sum = OpFAdd %half: 16-bit float arithmetic"
    assert reasons["Float64"] == "%double = OpTypeFloat: 64-bit float type"


@pytest.mark.parametrize(
    ("parts", "reason"),
    [
        ({"code": "OpNop; !0x0001FFF0"}, "Op65520"),
        ({"notes": "OpDecorate %main !60000"}, "OpDecorate"),
        (
            {"notes": '%set = OpExtInstImport "GLSL.std.450"', "code": "%x = OpExtInst %float %set !999"},
            "OpExtInst",
        ),
        ({"declares": "!60000"}, "OpCapability"),
    ],
)
def test_what_is_newer_than_the_grammar_leaves_capabilities_undecided(parts, reason):
    spirv = module(**parts | {"declares": "Int64 " + parts.get("declares", "")})
    row = sl.capability_sets(sl.load(spirv)).set_index("name").loc["Int64"]
    assert row.status == "undecided"
    assert reason in row.reason and "newer than" in row.reason
    assert sl.postprocess(spirv, trim=True) == spirv


def test_deep_and_cyclic_types():
    depth = 20_000
    nested = ";".join(f"%t{n + 1} = OpTypeStruct %t{n} %t{n}" for n in range(depth))
    cycle = "%c = OpTypeStruct %d; %d = OpTypeArray %c %one"
    variable = f"%q = OpTypePointer PushConstant %t{depth}; %v = OpVariable %q PushConstant"
    spirv = module(PHYSICAL, f"%t0 = OpTypeInt 8 0; {nested}; {cycle}; {variable}; {LIST['types']}")
    assert statuses(spirv)["StoragePushConstant8"] == "missing"
    assert "StoragePushConstant8" in declared(sl.postprocess(spirv))


def test_a_high_id_leaves_nothing_behind_for_the_next_module():
    high = module("Int64", "%4000000 = OpTypeInt 64 0; %4000001 = OpConstant %4000000 1")
    clean = module(
        "Int64Atomics", "%4000002 = OpTypeBool", "%x = OpAtomicIAdd %4000000 %real %one %zero %one"
    )
    sets = sl.capability_sets(sl.load(high, clean))
    assert sets[sets.name == "Int64Atomics"].status.tolist() == ["unneeded"]


def test_equal_modules_get_their_own_rows_and_no_modules_get_columns():
    corpus = sl.load(module("Int64"), module(), module("Int64"))
    sets = sl.capability_sets(corpus)
    assert sets.module.tolist() == ["bytes0", "bytes0", "bytes1", "bytes2", "bytes2"]
    for function in (sl.capability_sets, sl.alignments, sl.postprocess_changes):
        empty = function(corpus[[]])
        assert empty.empty and list(empty) == list(function(corpus))
    assert list(sets) == ["module", "kind", "name", "declared", "status", "reason"]


def test_matrix():
    corpus = sl.load(module("Int64"), module("SPV_KHR_multiview"))
    matrix = sl.capability_matrix(corpus)
    assert matrix.Shader.tolist() == ["required", "required"]
    assert matrix.Int64["bytes0"] == "unneeded" and pd.isna(matrix.Int64["bytes1"])
    assert matrix.equals(sl.capability_matrix(sl.capability_sets(corpus)))
    assert list(sl.capability_matrix(corpus, "extension")) == ["SPV_KHR_multiview"]
    with pytest.raises(ValueError, match="extension"):
        sl.capability_matrix(corpus, "other")


def mutants(modules, count, seed=0):
    """Modules with changed opcodes and operands, but mostly whole instructions."""
    chance = random.Random(seed)
    opcodes = [value for value in vars(op).values() if isinstance(value, int)]
    table = decode(modules)[0]
    for _ in range(count):
        m = chance.randrange(table.modules)
        words, heads = table.spirv(m).copy(), table.offsets[table.first[m] :][: table.length[m]].tolist()
        for _ in range(chance.randint(1, 6)):
            at = chance.randrange(5, len(words))
            if at in heads:
                words[at] = words[at] & 0xFFFF0000 | chance.choice(opcodes[: chance.choice([80, None])])
            else:
                words[at] = chance.choice([chance.randrange(words[3]), chance.getrandbits(32), 2**32 - 1])
        yield words.tobytes()


def test_the_shortcut_changes_nothing_and_modules_do_not_affect_each_other(shaders, monkeypatch):
    table = decode(mutants(list(shaders.values()), 3000))[0]
    quick = scan.scan(table)
    alone = [scan.scan(table.take([m])).causes for m in range(table.modules)]
    assert np.array_equal(quick.causes, np.concatenate(alone))
    causes, arrays = tables.compiled()
    monkeypatch.setattr(scan, "compiled", lambda: (causes, arrays._replace(simple=arrays.simple * 0)))
    assert all(map(np.array_equal, quick, scan.scan(table)))


def test_damaged_modules_give_results_that_settle(shaders):
    corpus = sl.load(list(mutants(list(shaders.values()), 600, seed=1)))
    assert sl.capability_sets(corpus).reason.str.len().min() > 0
    assert sl.alignments(corpus).status.notna().all()
    for name in corpus.names:
        fixed = sl.postprocess(corpus.spirv(name), trim=True)
        assert sl.postprocess(fixed, trim=True) == fixed


def test_the_scan_stays_in_bounds(shaders, tmp_path):
    (tmp_path / "mutants.bin").write_bytes(
        b"\0" * 4 + b"".join(mutants(list(shaders.values()), 3000, seed=2))
    )
    code = "import sys, shaderlab as sl; from shaderlab.analysis.capabilities.scan import scan\n"
    code += "print(len(scan(sl.load(sys.argv[1]).table).counts))"
    env = os.environ | {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    done = subprocess.run(
        [sys.executable, "-c", code, tmp_path / "mutants.bin"], env=env, capture_output=True
    )
    assert not done.returncode and int(done.stdout) > 500, done.stderr.decode()


def test_the_proof_holds_on_the_samples():
    need(find_tool("spirv-val"), "spirv-val")
    command = [sys.executable, ROOT / "tools/prove_capabilities.py", bundled("data") / "shaders"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert not done.returncode, done.stdout + done.stderr
