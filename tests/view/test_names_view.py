import oracles
import pytest
from binaries import compute, inst, write

import shaderlab as sl
from shaderlab.files import find_tool
from shaderlab.spirv import op, tools
from shaderlab.view import plot, widgets


@pytest.fixture
def corpus(tmp_path):
    names = inst(op.Name, 1, b"<b>") + inst(op.Name, 4, b"<b>")
    return sl.load(write(tmp_path, {"<script>.spv": compute(names=names), "plain.spv": compute()}))


def listed(explorer):
    return [label.split()[0] for label, _ in explorer.matches.options]


def test_bars_hold_the_counts(corpus):
    names = sl.name_map(corpus)
    ax = plot.name_origins(names)
    free, collided = ([bar.get_width() for bar in bars] for bars in ax.containers)
    assert [label.get_text() for label in ax.get_yticklabels()] == ["OpName", "Type", "No name: a number"]
    assert (free, collided) == ([1, 2, 4], [1, 0, 0])
    assert plot.name_origins(names[:0]).texts[0].get_text() == "No ids"


def test_filters(corpus):
    explorer = widgets.NameExplorer(corpus)
    assert listed(explorer) == ["%void", "%_b_", "%_b__0", "%void"]
    explorer.search.value = "<B"
    assert listed(explorer) == ["%_b_", "%_b__0"]
    explorer.collided.value = True
    assert listed(explorer) == ["%_b__0"]
    explorer.module.value = "plain"
    assert (listed(explorer), explorer.code.value) == ([], "")
    explorer.search.value, explorer.collided.value, explorer.origin.value = "%3", False, "number"
    assert listed(explorer) == ["%3"]
    assert listed(widgets.NameExplorer(corpus[[]])) == []


def test_disassembly_stays_text(corpus):
    oracles.need(find_tool("spirv-dis"), "spirv-dis")
    explorer = widgets.NameExplorer(corpus)
    explorer.search.value = "<b>"
    page = explorer.code.value
    assert "<mark>%_b_</mark> = OpFunction" in page and "OpLabel" not in page
    assert "&lt;script&gt;" in page and "&quot;&lt;b&gt;&quot;" in page
    explorer.view.value = "Whole module"
    assert "OpLabel" in explorer.code.value


def test_without_spirv_dis_it_says_what_to_install(corpus, monkeypatch):
    monkeypatch.setattr(tools, "find_tool", lambda name: None)
    assert "spirv-tools" in widgets.NameExplorer(corpus).code.value
