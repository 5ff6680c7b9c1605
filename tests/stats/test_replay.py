"""Captures compile with their recorded state. benchmarks/replay.py checks real ones against its peer."""

import copy

import pytest
from archives import Writer, dynamic_rendering, from_libraries, link, reflected
from oracles import target

import shaderlab as sl
from shaderlab.gpu.registry import constant


@pytest.fixture(scope="module")
def samples():
    return sl.sample_corpus()


def replay(kind, state, modules, on="gfx1100", specialize=None, **options):
    writer = Writer(**options)
    name = writer.pipeline(kind, state, modules)
    table = sl.pipeline_stats(sl.load(writer.bytes()), target(on), specialize, progress=False)
    rows = table[table.pipeline == f"bytes0#{name}"].reset_index(drop=True)
    assert specialize or set(rows.pipeline_hash) == {name}
    return rows


@pytest.mark.parametrize(
    "name", ["scene/terrain", "scene/meshlets", "post/blur.comp.spv", "raytracing/ray_tracing"]
)
def test_the_same_state_gives_the_same_code(samples, name):
    direct = sl.pipeline_stats(samples[[s.module for s in samples.groups[name].stages]], target("gfx1100"))
    assert list(replay(*reflected(samples, name)).instructions) == list(direct.instructions)


def test_each_way_to_describe_attachments_and_libraries(samples):
    kind, state, modules = reflected(samples, "scene/gbuffer")
    expected = list(replay(kind, state, modules).instructions)
    second = state | {"renderPass": state["renderPass"] | {"version": 2}}
    for form in (second, dynamic_rendering(state), from_libraries(state)):
        assert list(replay(kind, form, modules).instructions) == expected


def test_recorded_state_changes_the_code(samples):
    kind, state, modules = reflected(samples, "scene/pbr")
    plain = replay(kind, state, modules).instructions
    masked = copy.deepcopy(state)
    masked["colorBlendState"]["attachments"] = [{"colorWriteMask": 0}]
    assert replay(kind, masked, modules).instructions[1] < plain[1] / 2

    kind, state, modules = reflected(samples, "compute/softmax.comp.spv")
    robust = replay(kind, state, modules, "ga102", features={"robustBufferAccess": 1})
    assert robust.instructions[0] > replay(kind, state, modules, "ga102").instructions[0]
    for size in (32, 64):
        state["stage"]["pNext"] = [
            link("VkPipelineShaderStageRequiredSubgroupSizeCreateInfo", requiredSubgroupSize=size)
        ]
        assert replay(kind, state, modules).subgroup_size[0] == size


def test_an_immutable_ycbcr_sampler_is_compiled_in(samples):
    kind, state, modules = reflected(samples, "post/tonemap")
    plain = replay(kind, state, modules).instructions[1]
    planes, model = constant("VK_FORMAT_G8_B8R8_2PLANE_420_UNORM"), 2
    conversion = link(
        "VkSamplerYcbcrConversionCreateInfo", format=planes, ycbcrModel=model, components=[0] * 4
    )
    binding = next(b for b in state["layout"]["setLayouts"][0]["bindings"] if b["descriptorType"] == 1)
    binding["immutableSamplers"] = [{"pNext": [conversion]}]
    assert replay(kind, state, modules).instructions[1] > plain


def test_recorded_specialization_can_be_overridden(samples):
    module = sl.spec_constants(samples).query("sets_workgroup").iloc[0]
    kind, state, modules = reflected(samples, module.module)
    entry = {"constantID": int(module.spec_id), "offset": 0, "size": 4}
    state["stage"]["specializationInfo"] = {"mapEntries": [entry], "data": "QAAAAA=="}
    recorded, changed = (
        replay(kind, state, modules),
        replay(kind, state, modules, specialize={module.spec_id: 128}),
    )
    assert (recorded.workgroup_size[0], changed.workgroup_size[0]) == ("64x1x1", "128x1x1")
    assert recorded.pipeline_hash[0] != changed.pipeline_hash[0]


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ({"pNext": [{"sType": 1999999000}]}, "sType 1999999000"),
        ({"futureState": 1}, "VkGraphicsPipelineCreateInfo.futureState"),
        (
            {"pNext": [link("VkPipelineRepresentativeFragmentTestStateCreateInfoNV")]},
            "VK_NV_representative_fragment",
        ),
        (
            {"dynamicState": {"dynamicState": [constant("VK_DYNAMIC_STATE_VIEWPORT_W_SCALING_NV")]}},
            "W_SCALING_NV",
        ),
        (
            {"vertexInputState": {"attributes": [{"format": constant("VK_FORMAT_BC7_SRGB_BLOCK")}]}},
            "BC7_SRGB",
        ),
    ],
)
def test_state_that_cannot_be_reproduced_is_named(samples, change, name):
    kind, state, modules = reflected(samples, "scene/sky")
    row = replay(kind, state | change, modules).iloc[0]
    assert row.status == "unsupported" and name in row.error


def test_a_game_gets_the_settings_that_mesa_keeps_for_it(samples):
    """RADV's drirc file makes this game's geometry invariant."""
    pipeline = reflected(samples, "scene/pbr")
    hashes = [
        replay(*pipeline, engine=name)["Driver pipeline hash"][0] for name in ("a", "b", "ShadowOfTheTomb")
    ]
    assert hashes[0] == hashes[1] != hashes[2]
