from pathlib import Path

import numpy as np
import pytest
from browser import notebook_page
from oracles import glsl
from playwright.sync_api import expect

import shaderlab as sl
from shaderlab.analysis.rectlist.preview import Preview

CASES = Path(__file__).parents[1] / "analysis" / "rect-cases"
MATCH = "The corners and outputs match"


@pytest.fixture(scope="module")
def corpus():
    return sl.load(CASES)


def pick(explorer, name):
    explorer.shader.label = next(label for label, _ in explorer.shader.options if name in label)


@pytest.mark.parametrize(
    ("name", "vertices"),
    [
        ("box", []),
        ("vector_offsets", []),
        ("bow_tie", [2, 3]),
        ("twisted_uv", [3]),
        ("sloped_depth", [2, 3]),
        ("cut_strip", [3]),
        ("optional_fourth", [3]),
    ],
)
def test_the_mismatch_is_at_the_right_vertices(corpus, name, vertices):
    assert [vertex for vertex, _ in Preview(corpus, f"{name}.geom").quad().mismatches] == vertices


def test_verdicts_plot_counts_every_row(corpus):
    ours, intel = sl.plot.rect_verdicts(sl.rect_lists(corpus)).containers
    assert (sum(ours.datavalues), sum(intel.datavalues)) == (14, 9)


def test_static_form_defaults_to_a_near_miss(corpus):
    ax = sl.plot.rect_candidate(corpus[["box.geom", "twisted_uv.geom"]])
    assert ax.get_title("left") == "twisted_uv.geom: no"
    assert "breaks" in [text.get_text() for text in ax.texts]
    assert [text.get_text() for text in ax.child_axes[0].texts] == ["0", "1", "2", "3"]
    with pytest.raises(ValueError, match=r"it has \['main'\]"):
        sl.plot.rect_candidate(corpus, "box.geom", "other")


def test_no_geometry_shaders():
    corpus = sl.load(glsl("#version 450\nvoid main() {}"))
    for ax in (sl.plot.rect_verdicts(sl.rect_lists(corpus)), sl.plot.rect_candidate(corpus)):
        assert "no geometry shaders" in ax.texts[0].get_text()
    assert "no geometry shaders" in sl.widgets.RectListExplorer(corpus).children[0].value


def test_filters_and_every_shader(corpus):
    explorer = sl.widgets.RectListExplorer(corpus)
    explorer.tabs.selected_index = 2
    for index, (label, _) in enumerate(explorer.shader.options):
        explorer.shader.index = index
        verdict, module, _ = label.split(" · ")
        assert module in explorer.heading.value and f"// expect: {verdict}" in explorer.code.value
        assert ("✗" in explorer.rules.value) == (verdict == "no")
        assert (MATCH in explorer.status.value) == (verdict != "no")
    explorer.verdict.value, explorer.reason.value = "no", "DEPTH"
    assert len(explorer.shader.options) == 1 and "sloped_depth" in explorer.heading.value
    explorer.reason.value = "(nothing"
    assert explorer.detail.layout.display == "none"
    explorer.reason.value = ""
    assert explorer.detail.layout.display is None and len(explorer.shader.options) == 7


def test_sliders_choose_the_path(corpus):
    explorer = sl.widgets.RectListExplorer(corpus)
    pick(explorer, "helper_and_cull")
    next(slider for slider in explorer.inputs.children if slider.description == "box[0].z").value = -2
    assert "no triangle" in explorer.status.value
    explorer.reset.click()
    assert MATCH in explorer.status.value


def test_names_stay_text_and_odd_shaders_draw(tmp_path):
    source = (CASES / "box.geom").read_text()
    words = np.frombuffer(glsl(source, "geom"), "<u4").copy()
    words[words == 0x000100DA] = 0x000100FF  # OpEmitVertex becomes OpUnreachable
    (tmp_path / "<i>$x^$.spv").write_bytes(words.tobytes())
    (tmp_path / "flat.spv").write_bytes(glsl(source.replace("1.0", "0.0"), "geom"))
    (tmp_path / "one.spv").write_bytes(glsl(source.replace("EmitVertex();", "EmitVertex(); return;"), "geom"))
    corpus = sl.load(tmp_path)
    explorer = sl.widgets.RectListExplorer(corpus)
    for name in corpus.names:
        pick(explorer, name)
        assert "<i>" not in explorer.heading.value and MATCH not in explorer.status.value
        sl.plot.rect_candidate(corpus, name).figure.canvas.draw()


def test_explorer_in_jupyterlab(tmp_path):
    imports = "import shaderlab as sl"
    cell = f"sl.widgets.RectListExplorer(sl.load({str(CASES)!r}))"
    with notebook_page(tmp_path, imports, cell) as page:
        output = page.locator(".jp-OutputArea-output")
        shaders, picture = output.locator(".widget-select select"), output.locator("img")
        expect(shaders.locator("option")).to_have_count(14)
        shaders.select_option(label="no · twisted_uv.geom · main")
        expect(output).to_contain_text("vertex 3 has uv.x = 0.25, not 1.25")
        expect(output.locator("td", has_text="breaks")).to_have_count(1)

        output.get_by_label("Verdict").select_option("conditional")
        expect(shaders.locator("option")).to_have_count(1)
        expect(output).to_contain_text("projection[0].y = ")
        expect(output).to_contain_text(MATCH)
        before = picture.get_attribute("src")
        handle = output.locator(".widget-slider", has_text="projection[0].y").locator(".noUi-handle")
        handle.hover()
        page.mouse.down()
        page.mouse.move(handle.bounding_box()["x"] + 25, handle.bounding_box()["y"])
        page.mouse.up()
        expect(output).to_contain_text("is not on its corner")
        expect(picture).not_to_have_attribute("src", before)
        output.screenshot(path=tmp_path / "explorer.png")

        output.get_by_text("Reset inputs").click()
        expect(output).to_contain_text(MATCH)
        output.get_by_text("Code", exact=True).click()
        expect(output.locator("pre")).to_contain_text("uniform Camera")
