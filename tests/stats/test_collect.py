import pandas as pd
import pytest
from oracles import assemble, glsl, target

import shaderlab as sl
from shaderlab.files import bundled
from shaderlab.gpu import device

VENDORS = ["gfx1100", "gfx803", "dg2", "ga102", "adreno750", "apple-m1"]
BUFFER = "layout(binding = 0) buffer B { float b[]; };"


def stats(corpus, targets="gfx1100", *args, **options):
    names = [targets] if isinstance(targets, str) else targets
    return sl.pipeline_stats(corpus, [target(name) for name in names], *args, progress=False, **options)


def compute(declarations, body, header="layout(local_size_x = 64) in;"):
    return glsl(f"#version 450\n{header} {BUFFER} {declarations} void main() {{ {body} }}")


@pytest.fixture(scope="module")
def samples():
    return sl.sample_corpus()


@pytest.fixture(scope="module")
def table(samples):
    return stats(samples, VENDORS)


def test_the_samples_compile_on_every_vendor(samples, table):
    assert set(table.status) == {"ok", "unsupported"}
    assert (table.groupby("target").pipeline.nunique() == len(samples.groups)).all()
    assert set(table.query("target == 'gfx1100'").status) == {"ok"}
    assert (table.query("primary").instructions > 0).all()
    assert table.run.nunique() == 1


def test_the_recording_is_what_its_driver_gives(table):
    recorded = sl.sample_stats().query("target == 'gfx1100'")
    live = table.query("target == 'gfx1100'")
    columns = ["pipeline", "pipeline_hash"]
    if live.driver_version.iloc[0] == recorded.driver_version.iloc[0]:
        columns += ["executable", "instructions", "registers", "spills", "Latency"]
    assert set(map(tuple, live[columns].to_numpy())) == set(map(tuple, recorded[columns].to_numpy()))


def test_it_round_trips(table, tmp_path):
    table.to_parquet(tmp_path / "t.parquet")
    pd.testing.assert_frame_equal(sl.read_stats(tmp_path / "t.parquet"), table)


def test_every_statistic_is_in_the_metrics_table(table):
    known = sl.metrics().groupby("driver").statistic.agg(set)
    for driver, rows in table.groupby("driver"):
        assert set(rows.loc[:, "spilling":].iloc[:, 1:].dropna(axis=1, how="all")) <= set(known[driver])


def test_spilling_is_unknown_where_the_driver_does_not_say(table):
    big = table.query("pipeline == 'compute/matmul_big_tile.comp.spv'").set_index("target").spilling
    assert big["gfx1100"] and big["adreno750"] is pd.NA


def test_unsupported_names_the_feature(table):
    errors = table.set_index(["target", "pipeline"]).error.dropna()
    assert "shaderFloat64" in errors["adreno750", "compute/nbody_double.comp.spv"]
    assert "rayQuery" in errors["gfx803", "compute/ray_query_shadows.comp.spv"]
    assert "meshShader" in errors["apple-m1", "scene/meshlets"]


@pytest.mark.parametrize(
    ("declarations", "header", "limit"),
    [
        ("shared float s[65536];", "", "maxComputeSharedMemorySize is 65536, needs 262144"),
        (
            "shared float s[1];",
            "layout(local_size_x = 64, local_size_y = 64) in;",
            "maxComputeWorkGroupInvocations",
        ),
        ("layout(push_constant) uniform P { float s[4096]; };", "", "maxPushConstantsSize"),
        ("layout(set = 40, binding = 0) buffer S { float s[]; };", "", "maxBoundDescriptorSets"),
    ],
)
def test_limits_are_checked_before_the_driver(declarations, header, limit):
    row = stats(sl.load(compute(declarations, "b[0] = s[uint(b[1])];", header))).iloc[0]
    assert row.status == "unsupported" and limit in row.error


def test_a_matrix_shape_that_the_device_does_not_list():
    extensions = ["KHR_cooperative_matrix", "KHR_memory_scope_semantics"]
    header = "".join(f"#extension GL_{name} : require\n" for name in extensions) + "\n".join(
        ["#pragma use_vulkan_memory_model", "layout(local_size_x = 64) in;"]
    )
    matrix = "coopmat<float, gl_ScopeSubgroup, N, N, gl_MatrixUseAccumulator>"
    spirv = compute(
        "layout(constant_id = 0) const int N = 4;", f"coopMatStore({matrix}(1), b, 0, N, 0);", header
    )
    found = stats(sl.load(spirv), "gfx1100", {"N": [4, 16]})
    assert list(found.status) == ["unsupported", "ok"] and "4x4 float32" in found.error[0]


def test_each_stage_alone_keeps_its_work(samples, table):
    """Stubs must not let the driver drop outputs, and their executables are not reported."""
    names = [
        name for name in samples.names if name.startswith(("scene/terrain", "scene/pbr", "sprites/smoke"))
    ]
    alone = pd.DataFrame({"pipeline": names, "module": names})
    corpus = sl.load(bundled("data") / "shaders", pipelines=alone)[names]
    lone = sl.by_module(stats(corpus, VENDORS), corpus)
    assert set(lone.status) == {"ok"} and not lone.linked.any() and lone.module.notna().all()
    linked = sl.by_module(table, samples)
    sizes = [
        t.query("primary and target == 'ga102'").set_index("module").instructions[names]
        for t in (lone, linked)
    ]
    assert (sizes[0] >= 0.85 * sizes[1]).all()


def test_a_lone_task_shader_and_a_lone_miss_shader(samples):
    found = stats(samples[["scene/meshlets.task.spv", "raytracing/sky.rmiss.spv"]]).set_index("stages")
    assert found.status["task"] == "ok" and found.status["miss"] in ("ok", "empty") and not found.linked.any()


def test_fragment_outputs_and_inputs_get_attachments():
    source = """#version 450
    layout(input_attachment_index = 1, binding = 0) uniform subpassInput earlier;
    layout(location = 0) out vec4 colour; layout(location = 3) out uvec2 id;
    void main() { colour = subpassLoad(earlier); id = uvec2(%s); }"""
    heavy = "sin(cos(tan(exp(colour.xy) * 3) * 5) * 7) * 99"
    found = sl.pipeline_totals(stats(sl.load([glsl(source % v, "frag") for v in ("0", heavy)]), VENDORS))
    sizes = found.pivot(index="target", columns="pipeline", values="instructions")
    assert (sizes.bytes1 > sizes.bytes0 + 10).all()


def test_specialization_and_sweeps():
    declarations = "layout(constant_id = 1) const int N = 1; layout(constant_id = 2) const bool WAVY = false;"
    body = "float x = b[gl_WorkGroupID.x];"
    body += "for (int i = 0; i < N; i++) x = WAVY ? sin(x) : x * x; b[0] = x;"
    corpus = sl.load(compute(declarations, body, "layout(local_size_x_id = 0) in;"), compute("", "b[0] = 1;"))
    plain = stats(corpus)
    assert list(plain.placeholder) == [True, False] and plain.workgroup_size[0] == "1x1x1"
    swept = stats(corpus, "gfx1100", {0: 64, "bytes0": {"N": [1, 8], "WAVY": True}})
    assert list(swept.specialization.fillna("")) == ["0=64, 1=1, 2=True", "0=64, 1=8, 2=True", ""]
    assert not swept.placeholder.any() and swept.pipeline_hash.is_unique
    assert swept.instructions[1] > swept.instructions[0]
    assert len(stats(corpus, "gfx1100", [{0: 32, "N": 2}, {0: 64, "N": 4}])) == 3
    for wrong, cause in [
        ({"M": 1}, "no module has"),
        ({"N": 1.5}, "1.5 is no int32"),
        ({"x*": {0: 1}}, "matches"),
    ]:
        with pytest.raises(ValueError, match=cause):
            stats(corpus, "gfx1100", wrong)


def test_robustness_is_off_unless_asked_for_and_is_part_of_the_identity(samples):
    corpus = samples["compute/softmax.comp.spv"]
    plain, robust = stats(corpus, "ga102").iloc[0], stats(corpus, "ga102", robust=True).iloc[0]
    assert robust.instructions > plain.instructions and robust.pipeline_hash != plain.pipeline_hash


def test_an_invalid_module_fails_before_the_driver_or_crashes_alone():
    broken = assemble(
        """OpCapability Shader
        OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main"
        OpExecutionMode %main LocalSize 1 1 1
        %void = OpTypeVoid
        %f = OpTypeFunction %void
        %main = OpFunction %void None %f
        %start = OpLabel
        OpBranch %void
        OpFunctionEnd"""
    )
    corpus = sl.load(broken, compute("", "b[0] = 2;"))
    checked, unchecked = stats(corpus), stats(corpus, validate=False, workers=1)
    assert list(checked.status) == ["failed", "ok"] and checked.error[0].startswith("spirv-val")
    assert unchecked.status[0] in ("crashed", "failed") and unchecked.status[1] == "ok"


def test_by_module_and_assembly(samples, table):
    rows = sl.by_module(table, samples).query("target == 'gfx1100' and pipeline == 'sprites/sprite'")
    assert rows.set_index("module").merged.to_dict() == {
        "sprites/sprite.vert.spv": True,
        "sprites/sprite.geom.spv": True,
        "sprites/sprite.frag.spv": False,
    }
    text = sl.assembly(samples, "post/blur.comp.spv", "gfx1100")
    assert text.text.str.contains("s_endpgm").any() and set(text.stages) == {"compute"}
    with pytest.raises(RuntimeError, match="shaderFloat64"):
        sl.assembly(samples, "compute/nbody_double.comp.spv", "adreno750")


def test_an_empty_corpus_gives_an_empty_table(samples, table):
    empty = stats(samples[[]])
    assert empty.empty and list(empty.columns) == list(table.columns[: len(empty.columns)])


def test_thirty_targets_of_five_vendors_and_one_of_each_by_default():
    target("dg2")
    table = sl.targets()
    available = table[table.available & table.vendor.notna()]
    assert len(available) >= 30 and available.vendor.nunique() == 5
    assert table.reason.notna().equals(~table.available.astype(bool))
    assert sorted(c.architecture for c in device.compilers()) == sorted(set(available.architecture))


@pytest.mark.parametrize("name", ["gfx1100", "dg2"])
def test_by_module_tells_ray_generation_shaders_apart(name):
    source = f"#version 460\n#extension GL_EXT_ray_tracing : require\n{BUFFER} void main() {{ b[0] = %s; }}"
    values = ["b[1]", "tan(atan(pow(b[1], b[2]), asin(b[3])))", "sin(b[1]) * exp(b[2])"]
    corpus = sl.load([glsl(source % value, "rgen") for value in values])
    rows = sl.by_module(stats(corpus, name), corpus).query("stage == 'raygen'")
    assert list(rows.sort_values("instructions").module) == ["bytes0", "bytes2", "bytes1"]
    assert rows.pipeline.nunique() == 1 and not rows.merged.any()
