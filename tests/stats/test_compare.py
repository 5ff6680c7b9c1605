import random

import numpy as np
import pandas as pd
import pytest
import scipy.stats
from stats_tables import recorded, records, table

import shaderlab as sl


@pytest.fixture(scope="module")
def upgrade():
    return sl.compare(recorded("radv-25"), recorded("radv-26"))


def one(**statistics):
    return table(("a", "compute", statistics))


def effects(comparison):
    return dict(zip(comparison.changes.metric, comparison.changes.effect, strict=True))


def intel(*executables):
    rows = [
        ("a", name, {"subgroup_size": width, "Instructions": n, "Spills": spills})
        for name, width, n, spills in executables
    ]
    return table(*rows, driver="ANV", target="dg2")


@pytest.mark.parametrize("statistic", ["Instructions", "VGPRs", "Latency", "Subgroups per SIMD", "Copies"])
def test_against_plain_python_and_scipy(upgrade, statistic):
    old, new = (
        {(r["Pipeline hash"], r["Executable name"]): int(r[statistic]) for r in records(name)}
        for name in ("radv-25", "radv-26")
    )
    changed = [(old[key], new[key]) for key in old if old[key] != new[key]]
    sign = -1 if statistic == "Subgroups per SIMD" else 1
    row = upgrade.find(statistic).iloc[0]
    assert (row.shaders, row.before, row.after) == (len(old), sum(old.values()), sum(new.values()))
    assert (row.changed_before, row.changed_after) == tuple(map(sum, zip(*changed, strict=True)))
    assert (row.helped, row.hurt) == (
        sum(sign * (b - a) < 0 for a, b in changed),
        sum(sign * (b - a) > 0 for a, b in changed),
    )
    deltas, shares = [b - a for a, b in changed], [100 * (b - a) / a if a else 0 for a, b in changed]
    for values, ours in (
        (deltas, (row.delta_low, row.delta_high)),
        (shares, (row.percent_low, row.percent_high)),
    ):
        assert ours == pytest.approx(tuple(scipy.stats.ttest_1samp(values, 0).confidence_interval()))
    assert upgrade.values(statistic).delta.sum() == sum(deltas)


def test_applications_and_verdicts(upgrade):
    bloom = [int(row["Instructions"]) for row in records("radv-26") if row["Database"].startswith("bloom.")]
    rows = upgrade.applications.query("metric == 'instructions'")
    assert (len(rows), rows.shaders.sum(), rows.after.iloc[0]) == (64, 418, sum(bloom))
    verdicts = upgrade.summary.set_index("metric").verdict
    assert verdicts[["instructions", "cycles", "code_size", "spills"]].tolist() == [
        "hurt",
        "helped",
        "inconclusive",
        "unchanged",
    ]
    assert not upgrade.summary.metric.str.contains("duration|hash", case=False).any()


def test_directions_and_new_spills():
    bad, good = (
        {"Spilled VGPRs": spills, "Subgroups per SIMD": waves} for spills, waves in ((442, 4), (0, 6))
    )
    assert set(effects(sl.compare(one(**bad), one(**good))).values()) == {"helped"}
    worse = sl.compare(one(**good), one(**bad))
    assert effects(worse) == dict.fromkeys(["spills", "Spilled VGPRs", "Subgroups per SIMD"], "hurt")
    assert worse.find("spills").from_zero.item() == 1
    assert "New spills" in repr(worse)
    assert len(worse.failures(["spills>1000%", "Subgroups per SIMD>30%", "Subgroups per SIMD>40%"])) == 2


def test_a_constant_is_no_win_and_a_code_hash_is_a_change(upgrade):
    assert upgrade.find("sgprs").empty
    assert sl.compare(one(SGPRs=128, Hash=1), one(SGPRs=108, Hash=1)).affected.empty
    assert effects(sl.compare(one(SGPRs=48), one(SGPRs=32))) == {"sgprs": "helped"}
    rehashed = sl.compare(one(VGPRs=8, Hash=1), one(VGPRs=8, Hash=2))
    assert (len(rehashed.affected), len(rehashed.changes)) == (1, 0)


@pytest.mark.parametrize("variants", [False, True])
def test_intel_compares_equal_widths(variants):
    widths = [("SIMD8 fragment", 8, 50, 0), ("SIMD16 fragment", 16, 60, 0), ("SIMD32 fragment", 32, 99, 0)]
    for kept, lost in ((2, ["SIMD32"]), (1, ["SIMD16", "SIMD32"])):
        narrower = sl.compare(intel(*widths), intel(*widths[:kept]), variants=variants)
        assert (narrower.lost.reason.tolist(), len(narrower.changes)) == (lost, 0)
        assert narrower.find("instructions").shaders.item() == (kept if variants else 1)
        assert sl.compare(intel(*widths[:kept]), intel(*widths)).gained.reason.tolist() == lost
    spilled = sl.compare(intel(("compute", 16, 90, 0)), intel(("compute", 8, 70, 5)), variants=variants)
    assert (effects(spilled), spilled.lost.reason.tolist()) == ({"spills": "hurt"}, ["SIMD16"])


def test_renamed_statistics_meet_and_a_broken_one_is_left_out():
    old = table(
        ("a", "vertex", {"Instruction Count": 9, "SEND Count": 2, "Scratch Memory Size": 16384}), driver="ANV"
    )
    new = table(("a", "vertex", {"Instructions": 8, "SENDs": 3, "Scratch Memory Size": 0}), driver="ANV")
    assert effects(sl.compare(old, new)) == {"instructions": "helped", "SENDs": "hurt"}


def test_what_stopped_compiling_is_lost():
    old = table(*((name, "compute", {"Instructions": 10}) for name in "abc"))
    new = table(
        ("a", "compute", {"Instructions": 10}),
        ("b", None, {"status": "crashed", "error": "SIGSEGV"}),
        ("d", "compute", {"Instructions": 1}),
    )
    result = sl.compare(old, new)
    assert result.lost[["pipeline", "reason"]].to_numpy().tolist() == [["b", "crashed"], ["c", "absent"]]
    assert (result.gained.pipeline.tolist(), result.find("instructions").percent.item()) == (["d"], 0)
    assert "Few pipelines match: 1 of 3" in result.notes[0]
    assert len(result.failures(["lost>0", "lost>60%", "lost>2", "affected>0"])) == 2


def test_different_units_are_never_subtracted():
    across = sl.compare(recorded("radv-26"), recorded("turnip"))
    assert across.summary.metric.tolist() == ["code_size"]
    assert across.summary.after.item() == sl.pipeline_totals(recorded("turnip")).code_size.sum()
    assert "whole pipeline" in set(across.changes.executable)
    assert "registers" in set(sl.compare(recorded("nvk"), recorded("nvidia")).summary.metric)


def test_targets_pair_up_and_runs_do_not_pool():
    result = sl.compare(recorded("radv-25", "anv", "nvk"), recorded("turnip", "anv", "radv-26"))
    found = result.targets.set_index("after_driver")
    assert (found.affected["RADV"], found.affected["ANV"], found.gained["Turnip"]) == (280, 0, 153)
    assert len(result.failures(["lost>0"])) == len(result.failures(["instructions>1%@navi21"])) == 1
    with pytest.raises(ValueError, match="several runs of gfx1030"):
        sl.compare(recorded("radv-25", "radv-26"), recorded("radv-26"))


def test_matching_by_hash_and_specialization():
    def sweep(values, name="a"):
        return table(
            *(
                (name, "compute", {"specialization": f"0={n}", "pipeline_hash": f"h{n}", "Instructions": n})
                for n in values
            )
        )

    result = sl.compare(sweep([1, 2]), sweep([3, 2]))
    assert (result.lost.specialization.item(), result.gained.specialization.item(), len(result.changes)) == (
        "0=1",
        "0=3",
        0,
    )
    assert sl.compare(sweep([1]), sweep([3])).changes.delta.item() == 2
    assert sl.compare(sweep([1]), sweep([1], "renamed"), on="pipeline_hash").targets.matched.item() == 1


def test_loops():
    old, new = (
        table(("a", "compute", {"Loops": loops, "Instructions": n}), driver="ANV")
        for loops, n in ((1, 9), (0, 40))
    )
    assert effects(sl.compare(old, new)) == {"instructions": "hurt", "Loops": "helped"}
    assert effects(sl.compare(old, new, same_loops=True)) == {"Loops": "helped"}


def test_one_shaders_gain_does_not_hide_a_new_spill():
    old, new = (
        table(*((name, "compute", {"Spilled VGPRs": n}) for name, n in zip("ab", spills, strict=True)))
        for spills in ((400, 0), (0, 4))
    )
    assert sl.compare(old, new).failures(["spills>0"]) == [
        "spills>0 on gfx1100: 1 of 2 shaders got worse, by 4 in all"
    ]


@pytest.mark.parametrize(
    ("threshold", "cause"),
    [
        ("instrutions>1%", "Did you mean 'instructions'"),
        ("instructions<1%", "cannot read"),
        ("instructions", "cannot read"),
        ("spills>0", "cannot be measured on adreno750"),
        ("Early preamble>0", "cannot be measured"),
        ("lost>0@gfx900", "no such target"),
    ],
)
def test_a_bad_threshold_never_passes(threshold, cause):
    with pytest.raises(ValueError, match=cause):
        sl.compare(recorded("turnip", "anv"), recorded("turnip", "anv")).failures([threshold])


@pytest.mark.parametrize("threshold", ["instructions>1%", "lost>0", "affected>0"])
def test_nothing_compiled_never_passes(threshold):
    failed = table(("a", None, {"status": "failed"}))
    result = sl.compare(failed, failed)
    assert "0 of 0 pipelines" in repr(result)
    with pytest.raises(ValueError, match="cannot be measured"):
        result.failures([threshold])


@pytest.mark.parametrize("seed", range(10))
def test_totals_equal_those_of_the_shared_pipelines(seed):
    rng = random.Random(seed)
    shapes = [
        ["vertex", "fragment"],
        ["vertex + geometry", "geometry copy", "fragment"],
        ["raygen", "miss", "miss"],
        ["raygen"],
    ]

    def run():
        return table(
            *(
                (name, stage, {"Instructions": rng.randint(1, 9)})
                for name in rng.sample("abcdefgh", 6)
                for stage in rng.choice(shapes)
            )
        )

    old, new = run(), run()
    totals = [side[side.primary].groupby("pipeline").instructions.sum() for side in (old, new)]
    shared = totals[0].index.intersection(totals[1].index)
    result = sl.compare(pd.concat([old, old]).sample(frac=1, random_state=seed), new)
    assert result.find("instructions")[["before", "after"]].iloc[0].tolist() == [
        side[shared].sum() for side in totals
    ]
    assert np.array_equal([len(result.lost), len(result.gained)], [6 - len(shared)] * 2)


def test_names_stay_text():
    name = "<script>``` @someone"
    result = sl.compare(*(table((name, "compute", {"Instructions": n}), run="<b>") for n in (1, 2)))
    assert "<script>" not in result._repr_html_()
    assert "<b>" not in result._repr_html_() + result.to_markdown()
    assert name in result.to_markdown().split("````")[1]
    assert "1 -> 2 (+100.00%)" in repr(result)


def test_kernels_of_one_name_in_two_files_stay_apart():
    def kernels(*sizes):
        return table(*(("gemm", "kernel", {"application": file, "Code size": size}) for file, size in sizes))

    result = sl.compare(kernels(("a.co", 10), ("b.co", 20)), kernels(("b.co", 25), ("a.co", 10)))
    assert result.changes[["application", "delta"]].to_numpy().tolist() == [["b.co", 5]]
    assert result.find("code_size").before.item() == 30


def test_a_change_in_one_of_two_miss_shaders_is_seen():
    def misses(*hashes):
        return table(*(("rays", "miss", {"Instructions": 9, "Hash": code}) for code in hashes))

    assert sl.compare(misses(1, 2), misses(1, 2)).affected.empty
    assert list(sl.compare(misses(1, 2), misses(1, 3)).affected.stages) == ["miss"]
