import pandas as pd
import pytest
from declaring import module

import shaderlab as sl
from shaderlab.view import plot


@pytest.fixture(scope="module")
def corpus():
    return sl.load(module("Int64 Float64"), module("Int64"), module(types="%long = OpTypeInt 64 0"))


def widths(ax):
    labels = [text.get_text() for text in ax.get_legend().get_texts()]
    return {
        label: [bar.get_width() for bar in bars] for label, bars in zip(labels, ax.containers, strict=True)
    }


def test_frequency(corpus):
    ax = plot.capability_frequency(sl.capability_sets(corpus))
    assert [label.get_text() for label in ax.get_yticklabels()] == ["Int64", "Shader", "Float64"]
    assert widths(ax) == {"required": [0, 3, 0], "unneeded": [2, 0, 1], "missing": [1, 0, 0]}


def test_waste_by_compiler(corpus):
    sets = sl.capability_sets(corpus)
    assert widths(plot.capability_waste(sets)) == {"unneeded": [2, 1]}
    assert widths(plot.capability_waste(sets, corpus.modules)) == {corpus.modules.generator[0]: [2, 1]}


def test_support_counts_modules_and_keeps_names_as_text(corpus):
    table = sl.support(corpus).query("device in ['gfx1030', 'adreno730']")
    table["device"] = table.device.cat.rename_categories({"gfx1030": r"$\oops$"})
    ax = plot.support(table)
    ax.figure.canvas.draw()
    assert ax.images[0].get_array().filled(0).tolist() == [[0, 1], [0, 1]]


def test_alignments():
    table = pd.DataFrame(
        {"declared": pd.array([4, 4, None], "Int64"), "status": ["ok", "too_small", "missing"]}
    )
    assert widths(plot.alignments(table)) == {"ok": [0, 1], "too_small": [0, 1], "missing": [1, 0]}


def test_no_rows(corpus):
    empty = corpus[[]]
    sets = sl.capability_sets(empty)
    drawn = [plot.capability_frequency(sets), plot.capability_waste(sets, empty.modules)]
    drawn += [plot.support(sl.support(empty)), plot.alignments(sl.alignments(empty))]
    assert all(ax.texts[0].get_text().startswith("No") for ax in drawn)
