import json

import pytest
from declaring import module

import shaderlab as sl
from shaderlab.gpu import device
from shaderlab.gpu.drivers import Unavailable
from shaderlab.gpu.profiles import read_profiles

DOUBLE = "%double = OpTypeFloat 64"


def features(**values):
    return {"features": {"VkPhysicalDeviceFeatures": values}}


def write(path, blocks, name="VP_TEST_a", version="1.1.0", encoding="utf-8", **more):
    profile = {"api-version": version, "capabilities": list(blocks)} | more
    path.write_text(json.dumps({"capabilities": blocks, "profiles": {name: profile}}), encoding)
    return path


def lacks(spirv, devices, **options):
    return sl.support(sl.load(spirv), devices, **options).missing.dropna().tolist()


@pytest.fixture
def bare(tmp_path):
    return write(tmp_path / "bare.json", {})


def test_an_unneeded_capability_still_excludes_until_it_is_trimmed(bare):
    corpus = sl.load(module("Int64 Float64", DOUBLE), module("Int64"), module(), module("Int64"))
    table = sl.support(corpus, bare)
    assert list(table) == ["module", "device", "supported", "missing", "declaration"]
    assert table.supported.tolist() == [False, False, False, True, False]
    assert table.missing.dropna().tolist() == ["shaderInt64", "shaderFloat64", "shaderInt64", "shaderInt64"]
    assert table.declaration[1] == "Float64"
    assert sl.support(corpus, bare, trim=True).supported.tolist() == [False, True, True, True]
    assert sl.support_summary(corpus, bare).iloc[0].tolist() == ["VP_TEST_a", 4, 3, 2, "shaderInt64"]
    assert sl.support_summary(corpus, bare, by="module").won_back.tolist() == [0, 1, 0, 1]
    assert list(sl.support(corpus[[]], bare)) == list(table)
    assert sl.support_summary(corpus[[]], bare).failing.tolist() == [0]


def test_versions_extensions_and_what_a_version_demands(tmp_path, bare):
    assert lacks(module(version="1.5"), bare) == ["SPIR-V 1.5"]
    assert lacks(module("SPV_KHR_shader_clock"), bare) == ["VK_KHR_shader_clock"]
    assert (
        lacks(
            module(version="1.4"), write(tmp_path / "a.json", {"a": {"extensions": {"VK_KHR_spirv_1_4": 1}}})
        )
        == []
    )
    demote = module("DemoteToHelperInvocation GroupNonUniform")
    assert lacks(demote, bare) == ["shaderDemoteToHelperInvocation"]
    assert lacks(demote, write(tmp_path / "b.json", {}, version="1.3.204")) == []
    denied = {"features": {"VkPhysicalDeviceMultiviewFeaturesKHR": {"multiview": False}}}
    assert lacks(module("MultiView"), write(tmp_path / "c.json", {"a": denied})) == ["multiview"]


def test_subgroup_bits_and_properties(tmp_path):
    names = ["VK_SUBGROUP_FEATURE_VOTE_BIT", "VK_SUBGROUP_FEATURE_PARTITIONED_BIT_NV"]
    properties = {
        "VkPhysicalDeviceSubgroupProperties": {"supportedOperations": names},
        "VkPhysicalDeviceFloatControlsPropertiesKHR": {"shaderDenormPreserveFloat32": True},
    }
    spirv = module("GroupNonUniformVote GroupNonUniformPartitionedNV GroupNonUniformQuad DenormPreserve")
    profile = write(tmp_path / "a.json", {"a": {"properties": properties}})
    assert lacks(spirv, profile) == ["VK_SUBGROUP_FEATURE_QUAD_BIT"]


def test_alternatives_guarantee_only_what_they_share(tmp_path):
    blocks = {"a": features(shaderInt64=True, shaderInt16=True), "b": features(shaderInt64=True)}
    profile = write(tmp_path / "a.json", blocks, capabilities=[["a", "b"]])
    assert lacks(module("Int64 Int16"), profile) == ["shaderInt16"]


def test_a_profile_builds_on_others_even_in_a_cycle(tmp_path):
    upper = write(tmp_path / "upper.json", {}, "VP_TEST_upper", profiles=["VP_TEST_a"])
    with pytest.raises(ValueError, match=r"upper\.json.*builds on the profile VP_TEST_a"):
        read_profiles([upper])
    write(tmp_path / "base.json", {"a": features(shaderInt64=True)}, profiles=["VP_TEST_upper"])
    assert lacks(module("Int64"), upper) == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_windows_saves_them(tmp_path, encoding):
    assert (
        lacks(
            module("Int64"),
            str(write(tmp_path / "a.json", {"a": features(shaderInt64=True)}, encoding=encoding)),
        )
        == []
    )


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "line 1"),
        ("[" * 100_000, "not in the form"),
        ('{"VkPhysicalDeviceFeatures": {}}', "Vulkan Profiles file"),
        (
            '{"capabilities": {}, "profiles": {"a": {"api-version": "1.0", "capabilities": ["x"]}}}',
            "'x' is not",
        ),
        ('{"capabilities": {}, "profiles": {"a": 1}}', "not in the form"),
    ],
    ids=range(5),
)
def test_bad_files_are_named(tmp_path, text, cause):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(ValueError, match=rf"bad\.json.*{cause}"):
        read_profiles([tmp_path / "bad.json"])


def test_a_folder_keeps_its_good_files_and_tells_devices_of_one_name_apart(tmp_path, bare):
    write(tmp_path / "copy.json", {})
    write(tmp_path / "other.json", {"a": features(shaderInt64=True)})
    (tmp_path / "settings.json").write_text("{}")
    (tmp_path / "torn.json").write_text("{")
    with pytest.warns(UserWarning, match=r"torn\.json"):
        table = sl.support(sl.load(module("Int64")), tmp_path)
    assert dict(zip(table.device, table.supported, strict=True)) == {"VP_TEST_a": False, "VP_TEST_a~2": True}


def test_bad_arguments():
    corpus = sl.load(module())
    with pytest.raises(ValueError, match="Unknown target"):
        sl.support(corpus, "gfx9999")
    with pytest.raises(FileNotFoundError):
        sl.support(corpus, "nowhere.json")
    with pytest.raises(ValueError, match="no devices"):
        sl.support(corpus, [])
    with pytest.raises(ValueError, match="'device' or 'module'"):
        sl.support_summary(corpus, by="vendor")


def test_recorded_devices():
    table = sl.support(sl.load(module("Float64", DOUBLE))).set_index("device")
    assert table.supported["gfx1030"] and table.missing["adreno730"] == "shaderFloat64"


def test_a_driver_answers_as_its_recording_does():
    try:
        live = device.devices(["gfx1030"])
    except Unavailable as error:
        pytest.skip(str(error))
    corpus = sl.load(module("Float64 Int8"), module("RayQueryKHR"), module("CooperativeVectorNV"))
    recorded = sl.support(corpus).query("device == 'gfx1030'")
    assert sl.support(corpus, live).supported.tolist() == recorded.supported.tolist() == [True, True, False]
