import pytest
from stats_tables import recorded, table

import shaderlab as sl
from shaderlab.view import plot


def texts(ax):
    ax.figure.canvas.draw()
    return [text.get_text() for text in [*ax.texts, *ax.get_yticklabels()]]


@pytest.fixture(scope="module")
def upgrade():
    return sl.compare(recorded("radv-25"), recorded("radv-26"))


def test_averages_are_the_tables_in_generation_order_with_units():
    stats = recorded()
    ax = plot.averages(stats, "instructions")
    assert [bar.get_width() for bar in ax.patches] == sl.averages(stats).instructions.fillna(0).tolist()
    assert {"not reported", "Qualcomm: Adreno instructions", "RDNA 2  gfx1030 (radv-25.0.7-navi21)"} <= set(
        texts(ax)
    )
    assert "Units differ" in ax.get_xlabel()
    assert "Units differ" not in plot.averages(stats, "code_size").get_xlabel()
    with pytest.raises(ValueError, match="code_size"):
        plot.averages(stats, "size")


def test_spread_stages_and_spills():
    stats = recorded("anv", "turnip")
    medians = plot.spread(stats).collections[-1].get_offsets()[:, 0]
    assert medians.tolist() == sl.pipeline_totals(stats).groupby("driver").instructions.median().tolist()
    assert "227" in texts(plot.by_stage(stats))  # the ten compute shaders on dg2
    assert {"0 of 153", "unknown"} <= set(texts(plot.spilling(stats)))


@pytest.mark.parametrize("name", ["averages", "spread", "by_stage", "spilling"])
def test_no_rows_and_unreported_metrics_and_odd_names(name):
    draw = getattr(plot, name)
    assert "No pipeline" in texts(draw(recorded("anv").head(0)))[0]
    odd = table(("a", "new stage", {"Novelty": 1}), driver=None, target="$x_{$")
    assert r"\$x_{\$" in texts(draw(odd))


def test_a_weak_target_is_named():
    stats = recorded("anv", "nvk")
    assert any("ga102 lacks" in text for text in texts(plot.averages(stats.head(700))))


def test_comparison_plots(upgrade):
    row = upgrade.find("instructions").iloc[0]
    legend = {text.get_text() for text in plot.before_after(upgrade).get_legend().get_texts()}
    assert {f"helped ({row.helped})", f"hurt ({row.hurt})"} <= legend
    assert sum(bar.get_height() for bar in plot.changes(upgrade).patches) == row.changed
    assert texts(plot.regressions(upgrade, n=3))[0] == "55 → 116 (+110.91%)"


@pytest.mark.parametrize("name", ["before_after", "changes", "regressions"])
def test_comparison_plots_from_zero_and_with_nothing(name):
    draw = getattr(plot, name)
    old, new = (table(("$a_{$", "compute", {"Spilled VGPRs": n})) for n in (0, 5))
    ax = draw(sl.compare(old, new), "spills")
    texts(ax)
    assert "spills" in ax.get_title("left")
    assert "cycles" in texts(draw(sl.compare(old, new), "cycles"))[0]
