"""The sample shaders show what the notebooks use them to show."""

import pytest
from oracles import invalid, need

import shaderlab as sl
from shaderlab.files import bundled
from shaderlab.gpu import drivers

FILES = sorted(bundled("data").glob("shaders/*/*"))


@pytest.fixture(scope="module")
def corpus():
    return sl.sample_corpus()


def test_each_source_has_valid_spirv_beside_it(corpus):
    binaries = [file for file in FILES if file.suffix == ".spv"]
    assert {file.with_suffix("") for file in binaries} == set(FILES) - set(binaries)
    assert len(corpus.modules) == len(binaries) >= 60
    assert [(file.name, error) for file in binaries if (error := invalid(file.read_bytes()))] == []


def test_one_workgroup_size_is_a_specialization_constant(corpus):
    assert list(sl.spec_constants(corpus).query("sets_workgroup").module) == ["compute/softmax.comp.spv"]


def test_one_spills_on_the_steam_deck(corpus):
    need(drivers.installed(), "Mesa (shaderlab drivers install)")
    stats = sl.pipeline_stats(corpus, targets=["steamdeck"])
    assert set(stats.status) == {"ok"}
    assert list(stats[stats.spilling].pipeline) == ["compute/matmul_big_tile.comp.spv"]
