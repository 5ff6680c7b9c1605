import subprocess
import sys

import pytest
from oracles import target

import shaderlab as sl
from shaderlab.cli import main
from shaderlab.files import bundled

SHADERS, RECORDED = bundled("data") / "shaders", bundled("data") / "recorded"


@pytest.fixture
def shaderlab(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *arguments: (main([*map(str, arguments)]), *capsys.readouterr())


def test_help_imports_nothing_heavy():
    code = "import sys, shaderlab.cli; print({'pandas', 'numba', 'numpy', 'matplotlib'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_every_public_name_resolves():
    for package in (sl, sl.plot, sl.widgets):
        assert all(getattr(package, name).__doc__ for name in package.__all__)
        assert set(package.__all__) <= set(dir(package))


def test_stats_saves_a_sweep(shaderlab):
    constant = sl.spec_constants(sl.sample_corpus()).query("sets_workgroup").iloc[0]
    sweep = f"{constant.spec_id}=32,64"
    status, out, _ = shaderlab(
        "stats", SHADERS / constant.module, "-t", target("steamdeck"), "-s", sweep, "-o", "s.csv"
    )
    assert status == 0 and "gfx1033" in out
    assert list(sl.read_stats("s.csv").workgroup_size) == ["32x1x1", "64x1x1"]


def test_compare_gates(shaderlab):
    before = sl.sample_stats().query("target == 'gfx1100'")
    sl.write_stats(before, "before.parquet")
    sl.write_stats(before[before.pipeline != "scene/pbr"], "after.parquet")
    assert shaderlab("compare", "before.parquet", "after.parquet", "--fail-on", "instructions>0")[0] == 0
    status, out, err = shaderlab(
        "compare", "before.parquet", "after.parquet", "--fail-on", "lost>0", "--markdown"
    )
    assert status == 1 and "scene/pbr" in out and "lost>0" in err
    assert shaderlab("compare", "before.parquet", "after.parquet", "--fail-on", "speed>0")[0] == 2


def test_fix_writes_elsewhere(shaderlab):
    status, out, _ = shaderlab("fix", SHADERS, "--trim")
    assert status == 0 and "capability" in out
    assert "unneeded" not in set(sl.capability_sets(sl.load("fixed")).status)


def test_init_overwrites_nothing(shaderlab, tmp_path):
    (tmp_path / "02_names.ipynb").write_text("mine")
    status, out, _ = shaderlab("init", tmp_path)
    assert status == 0 and out.count("Wrote") == 4
    assert (tmp_path / "02_names.ipynb").read_text() == "mine"


def test_listings(shaderlab, empty_cache):
    target("steamdeck")
    assert "Steam Deck" in shaderlab("targets")[1]
    assert "RADV" in shaderlab("drivers")[1]
    assert shaderlab("cache", "--clear", "--limit", 5)[1].startswith("0 entries")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["stats", "nowhere"], "nowhere"),
        (["stats", "-t", "gfx9999"], "Unknown target"),
        (["stats", "-t", "gfx950"], "code objects"),
        (["stats", "-o", "table.xlsx"], ".parquet or .csv"),
        (["stats", "-s", "NO_SUCH=1"], "NO_SUCH"),
        (["compare", "a.csv", "b.csv"], "a.csv"),
    ],
)
def test_errors_are_one_message(shaderlab, arguments, cause):
    status, _, err = shaderlab(*arguments)
    assert status == 2 and err.startswith("shaderlab: error:") and cause in err
