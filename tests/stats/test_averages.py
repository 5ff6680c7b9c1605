from collections import defaultdict
from statistics import mean

import pandas as pd
import pytest
from stats_tables import TARGETS, recorded, records, table

import shaderlab as sl


def compute(sizes, **shared):
    """A pipeline for each number of instructions. None failed."""
    rows = [
        (name, "compute", {"Instructions": n}) if n else (name, None, {"status": "failed"})
        for name, n in sizes.items()
    ]
    return table(*rows, **shared)


@pytest.mark.parametrize(
    ("name", "statistic", "metric", "total", "skipped"),
    [
        ("radv-26", "Instructions", "instructions", sum, ()),
        ("radv-26", "VGPRs", "registers", max, ()),
        ("anv", "Instructions", "instructions", sum, ("SIMD8 fragment", "SIMD32 fragment")),
        ("turnip", "Instruction Count", "instructions", sum, ("Binning VS",)),
        ("nvidia", "Binary Size", "code_size", sum, ()),
    ],
)
def test_against_plain_python(name, statistic, metric, total, skipped):
    pipelines = defaultdict(dict)
    for row in records(name):
        if row["Executable name"] not in skipped:
            pipelines[row["Pipeline hash"]][row["Executable name"]] = int(row[statistic])
    stats = recorded(name)
    shuffled_twice = pd.concat([stats, stats]).sample(frac=1, random_state=0)
    for each in (stats, shuffled_twice):
        result = sl.averages(each).iloc[0]
        assert result.pipelines == len(pipelines) == 153
        assert result[metric] == pytest.approx(mean(total(found.values()) for found in pipelines.values()))
    every = sl.averages(stats, per="executable").iloc[0]
    assert every[metric] == pytest.approx(mean(int(row[statistic]) for row in records(name)))
    assert len(sl.pipeline_totals(stats, distinct=False)) == 211


def test_failing_on_the_heaviest_does_not_look_better():
    sizes = {"a": 10, "b": 20, "c": 30, "heavy": 1000}
    stats = pd.concat([compute(sizes), compute(sizes | {"heavy": None}, target="gfx900")])
    result = sl.averages(stats)[["target", "instructions", "pipelines", "left_out", "missing"]]
    assert result.to_numpy().tolist() == [["gfx900", 20, 3, 0, 1], ["gfx1100", 20, 3, 1, 0]]
    assert sl.averages(stats, common=False).instructions.tolist() == [20, 265]


@pytest.mark.parametrize("weak", [{"a": 10}, {"a": None, "b": None}])
def test_a_weak_target_is_named(weak):
    stats = pd.concat([compute({"a": 10, "b": 20}), compute(weak, target="gfx900")])
    with pytest.warns(UserWarning, match="of 2 pipelines.*gfx900 lacks"):
        assert len(sl.averages(stats)) == 2


def test_placeholders_and_sweeps():
    stats = table(
        ("a", "compute", {"Instructions": 1, "placeholder": True, "pipeline_hash": "0"}),
        ("a", "compute", {"Instructions": 10, "specialization": "0=64", "pipeline_hash": "1"}),
        ("a", "compute", {"Instructions": 30, "specialization": "0=128", "pipeline_hash": "2"}),
    )
    assert sl.averages(stats)[["instructions", "pipelines", "left_out"]].iloc[0].tolist() == [20, 2, 1]
    assert sl.averages(stats, placeholders=True).pipelines[0] == 3
    assert sl.pipeline_totals(stats.assign(pipeline_hash=None)).instructions.tolist() == [1, 10, 30]


def test_adreno_does_not_say_what_spills():
    assert recorded("turnip").spilling.isna().all()
    assert sl.averages(recorded("turnip", "anv")).set_index("driver").spilling.to_dict() == {
        "ANV": 0,
        "Turnip": None,
    }


def test_other_groups_keep_runs_and_targets_apart():
    stats = recorded("radv-25", "radv-26", "anv")
    stages = sl.averages(stats, by="stages").query("stages == 'fragment'")
    assert stages.pipelines.tolist() == [141] * 3
    assert len(sl.averages(stats, by="architecture")) == 3
    per_application = sl.averages(recorded("anv"), by="application")
    assert (len(per_application), per_application.pipelines.sum()) == (64, 211)
    with pytest.raises(ValueError, match="architecture"):
        sl.averages(stats, by="arch")


def test_empty_tables_keep_their_columns_and_inputs_stay_as_they_are():
    stats = recorded("anv")
    for function in (sl.averages, sl.pipeline_totals):
        assert function(stats.head(0)).dtypes.equals(function(stats).dtypes)
    pd.testing.assert_frame_equal(stats, recorded("anv"))


def yuzu(rows):
    """The arithmetic of yuzu's log: of several statistics for one line, an executable's last wins."""
    lines = {"Binary Size": 0, "Code size": 0, "Instruction Count": 0, "Register Count": 1, "SGPRs": 2}
    lines |= {"VGPRs": 3, "Branches": 4}
    executables = [{lines[name]: int(value) for name, value in row.items() if name in lines} for row in rows]
    text = "Average pipeline statistics\n" + "=" * 42 + "\n"
    for line, label in enumerate(["Code size:", "Register count:", "SGPRs:", "VGPRs:", "Branches count:"]):
        if total := sum(each.get(line, 0) for each in executables):
            text += f"{label.ljust(16)}{total / len(rows):9.3f}\n"
    return text


def test_average_report():
    together = sl.average_report(recorded())
    for name in TARGETS:
        assert sl.average_report(recorded(name)) == yuzu(records(name))
        assert yuzu(records(name)) in together


def test_average_report_truncates_and_counts_zeros():
    stats = table(
        ("a", "VS", {"Instruction Count": 7.9, "Basic Block Count": 3, "Branches": 0}),
        ("a", "PS", {"Other": 1}),
        ("b", "CS", {}),
        driver="Intel Windows",
    )
    assert sl.average_report(stats).splitlines()[2:] == [
        "Code size:          3.500",
        "Basic blocks:       1.500",
    ]
