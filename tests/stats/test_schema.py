import pandas as pd
import pytest
from stats_tables import TARGETS, recorded, table

import shaderlab as sl
from shaderlab.stats import schema
from shaderlab.stats.metrics import DURATIONS, METRICS


@pytest.mark.parametrize(
    ("driver", "width", "reported", "expected"),
    [
        ("RADV", 64, {"SGPRs": 32, "VGPRs": 24}, {"sgprs": 32, "vgprs": 24, "registers": 24}),
        ("RADV", 32, {"Scratch size": 4096}, {"scratch_size": 128}),
        ("RADV", 64, {"Spilled SGPRs": 3, "Spilled VGPRs": 4}, {"spills": 7}),
        (
            "Turnip",
            64,
            {"Code size": 10, "Registers used": 3, "STP Count": 2},
            {"code_size": 40, "registers": 12},
        ),
        ("Honeykrisp", 32, {"GPRs": 31, "Scratch": 16}, {"registers": 15.5, "scratch_size": 16}),
        ("NVK", 32, {"SLM size": 24, "Spills to reg": 2}, {"scratch_size": 24}),
        ("NVK", 32, {"Code Size": 16}, {"code_size": 16}),
        ("NVIDIA", 32, {"Local Memory Size": 2**36 + 16}, {"scratch_size": 16}),
        ("ANV", 16, {"Max live registers": 40, "GRF registers": 0}, {"registers": 20}),
        ("ANV", 8, {"SEND Count": 1, "Scratch Memory Size": 16384}, {"scratch_size": 2048}),
        ("ANV", 8, {"SENDs": 1, "Scratch Memory Size": 0, "Spills": 5}, {"spills": 5}),
        ("AMDVLK", 0, {"numUsedVgprs": 7, "numUsedSgprs": 9}, {"vgprs": 7, "registers": 7, "sgprs": 9}),
        (
            "Intel Windows",
            8,
            {"Instruction Count": 9, "Basic Block Count": 2},
            {"instructions": 9, "basic_blocks": 2},
        ),
        ("PanVK", 16, {"Instructions": 9, "Code size": 1, "Cycles": 0.5}, {"instructions": 9}),
    ],
)
def test_common_metrics_and_na_for_the_rest(driver, width, reported, expected):
    row = table(("a", "compute", reported), driver=driver, subgroup_size=width).iloc[0]
    assert row[list(METRICS)].dropna().to_dict() == expected
    assert row[list(reported)].to_dict() == reported
    assert row.spilling if "spills" in expected else row.spilling is pd.NA


def test_one_name_means_different_things_in_one_table():
    stats = table(*((d, "compute", {"driver": d, "Code size": 10}) for d in ("RADV", "Turnip", "other one")))
    assert stats.code_size.tolist() == [10, 40, pd.NA]


@pytest.mark.parametrize(
    ("names", "primary"),
    [
        (["vertex", "SIMD8 fragment", "SIMD16 fragment", "SIMD32 fragment"], ["vertex", "SIMD16 fragment"]),
        (["SIMD32 fragment", "SIMD8 fragment"], ["SIMD8 fragment"]),
        (["SIMD2x16 fragment", "SIMD32 fragment"], ["SIMD32 fragment"]),
        (["VS", "FS", "Binning VS"], ["VS", "FS"]),
        (["geometry", "geometry copy", "GS Copy Shader"], ["geometry"]),
        (["raygen", "miss", "miss"], ["raygen", "miss", "miss"]),
    ],
)
def test_primary_in_each_specialization(names, primary):
    stats = table(*(("a", name, {"specialization": value}) for value in ("0=1", "0=2") for name in names))
    assert stats.executable[stats.primary].tolist() == primary * 2


@pytest.mark.parametrize(
    ("name", "stages"),
    [
        ("vertex + tessellation control", "vertex+tess_control"),
        ("Tessellation Evaluation + Geometry Shaders", "tess_evaluation+geometry"),
        ("SIMD2x8 fragment", "fragment"),
        ("Binning VS", "vertex"),
        ("any hit", "any_hit"),
        ("RCHIT", "closest_hit"),
        ("something new", None),
    ],
)
def test_stages_from_names(name, stages):
    assert schema.stages_of(name) == stages


def test_raw_values_keep_every_digit_and_their_order():
    stats = table(
        ("a", "compute", {"z": 2**64 - 1, "flag": True, "ratio": 0.25, "signed": -1}),
        ("b", None, {"status": "crashed"}),
    )
    assert schema.statistics(stats) == ["z", "flag", "ratio", "signed"]
    assert stats.dtypes.iloc[-4:].tolist() == ["UInt64", "boolean", "Float64", "Int64"]
    assert stats.z[0] == 2**64 - 1
    assert stats.primary.tolist() == [True, False]
    pd.testing.assert_frame_equal(schema.build(stats), stats)
    assert list(schema.build(pd.DataFrame())) == list(schema.COLUMNS)


def test_metrics_cover_the_recordings_and_yuzu():
    known = sl.metrics()
    assert not known.duplicated(["driver", "statistic"]).any()
    assert set(known.metric.dropna()) == set(METRICS)
    for name in TARGETS:
        stats = recorded(name)
        assert set(schema.statistics(stats)) - set(DURATIONS) <= set(
            known.statistic[known.driver == stats.driver[0]]
        )
        assert stats.stages.notna().all()
    yuzu = {
        "Binary Size",
        "Code size",
        "Instruction Count",
        "Register Count",
        "SGPRs",
        "numUsedSgprs",
        "VGPRs",
    }
    assert yuzu | {"numUsedVgprs", "Branches", "Basic Block Count"} <= set(
        known.dropna(subset="metric").statistic
    )
