from oracles import glsl, need
from stats_tables import recorded, table

import shaderlab as sl
from shaderlab.view.widgets.comparison import ComparisonExplorer

SHADER = """#version 450
layout(local_size_x = 64) in;
layout(constant_id = 0) const bool ROOT = false;
layout(binding = 0) buffer Data { float v[]; };
void main() { uint i = gl_GlobalInvocationID.x; v[i] = ROOT ? sqrt(v[i]) : v[i]; }
"""


def test_worst_first_and_search():
    explorer = ComparisonExplorer(sl.compare(recorded("radv-25"), recorded("radv-26")))
    assert explorer.shader.label.startswith("hurt +110.91%: 55 → 116  displacement")
    assert explorer.count.value.startswith("200 of 231")
    explorer.search.value = "BLOOM"
    assert all("bloom" in label for label, _ in explorer.shader.options)
    explorer.button.click()
    assert "pass the corpus" in explorer.diff.value
    explorer.search.value = "(no such pipeline"
    assert (explorer.details.value, explorer.button.disabled) == ("", True)


def test_nothing_changed_and_odd_names():
    old, new = (table(("a", "<script>", {"Instructions": n})) for n in (1, 2))
    assert ComparisonExplorer(sl.compare(old, old)).button.disabled
    assert "&lt;script&gt;" in ComparisonExplorer(sl.compare(old, new)).details.value


def test_diff_of_real_disassembly_and_a_driver_that_is_not_there(tmp_path):
    need(sl.targets().set_index("target").available["gfx1100"], "RADV with its shim")
    (tmp_path / "root.spv").write_bytes(glsl(SHADER))
    corpus = sl.load(tmp_path)
    old, new = (sl.pipeline_stats(corpus, "gfx1100", {0: root}, cache=False) for root in (False, True))
    explorer = ComparisonExplorer(sl.compare(old, new), corpus)
    explorer.button.click()
    assert ">+\tv_sqrt_f32" in explorer.diff.value
    explorer = ComparisonExplorer(sl.compare(old.assign(driver_version="9.9"), new), corpus)
    explorer.button.click()
    assert "(9.9) is not installed here" in explorer.diff.value
