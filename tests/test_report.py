import html
import re
import shutil

import pytest
from oracles import glsl, need, target
from playwright.sync_api import sync_playwright

import shaderlab as sl
from shaderlab.cli import main
from shaderlab.gpu import device, drivers


def section(page, title):
    return html.unescape(page.split(f"<h2>{title}</h2>")[1].split("<h")[0])


@pytest.fixture
def no_drivers(monkeypatch):
    def refuse(*_):
        raise drivers.Unavailable("Run `shaderlab drivers install`.")

    monkeypatch.setattr(device, "compiler", refuse)


def test_without_drivers_the_sample_report_uses_the_recording_and_says_so(tmp_path, no_drivers):
    assert main(["report", "-o", str(tmp_path / "r.html")]) == 0
    page = (tmp_path / "r.html").read_text()
    assert "the statistics are the recorded ones" in page
    assert "compute/matmul_big_tile.comp.spv" in section(page, "Spills") and "does not say" in section(
        page, "Spills"
    )
    assert "sprites/sprite.geom.spv" in section(page, "Rect-list candidates")
    assert "shaderFloat64" in section(page, "Failures")
    assert page.index("Findings") < page.index("<img") < page.index("How to reproduce")
    assert page.count("data:image/png") >= 10 and "Warning" not in page
    assert not re.search(r"<(script|link|iframe)|src=\"(?!data:)", page)


def test_one_compute_shader_and_no_drivers(tmp_path, no_drivers):
    (tmp_path / "one.spv").write_bytes(glsl("#version 450\nvoid main() {}"))
    assert main(["report", str(tmp_path / "one.spv"), "-o", str(tmp_path / "r.html")]) == 0
    page = (tmp_path / "r.html").read_text()
    assert "there are no statistics" in page
    assert "No geometry shaders" in section(page, "Rect-list candidates")
    assert "matmul_big_tile" not in page


def test_users_text_stays_text(tmp_path):
    samples, folder = sl.sample_corpus(), tmp_path / "größe shaders"
    folder.mkdir()
    names = {
        "<script>document.title='run'<script>.spv": "compute/matmul_big_tile.comp.spv",
        "$x^{$<img src=x onerror=alert(1)>.spv": "sprites/sprite.geom.spv",
        "=cmd.spv": "compute/nbody_double.comp.spv",
    }
    for name, module in names.items():
        (folder / name).write_bytes(samples.spirv(module))
    (folder / "<b>cut.spv").write_bytes(samples.spirv("post/blur.comp.spv")[:99])
    targets = f"{target('steamdeck')},{target('adreno750')}"
    assert main(["stats", str(folder), "-t", targets, "--robust", "-o", str(tmp_path / "before.csv")]) == 0
    assert ",=cmd" not in (tmp_path / "before.csv").read_text()
    arguments = ["-t", targets, "--before", str(tmp_path / "before.csv"), "-o", str(tmp_path / "r.html")]
    assert main(["report", str(folder), *arguments]) == 0

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=need(shutil.which("chromium"), "chromium"))
        page, requests = browser.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "r.html").as_uri())
        text = page.inner_text("body")
        assert all(name in text for name in [*names, "<b>cut.spv", "shaderlab report"])
        assert page.locator("script, [onerror]").count() == 0 and page.title() == "shaderlab report"
        assert len(requests) == 1


def test_a_failed_report_leaves_the_old_one(tmp_path, monkeypatch):
    (tmp_path / "r.html").write_text("old")
    monkeypatch.setattr(
        "shaderlab.report.notebooks.run", lambda *_: (_ for _ in ()).throw(OSError(28, "No space"))
    )
    with pytest.raises(OSError, match=r"r\.html"):
        sl.write_report(None, None, tmp_path / "r.html")
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("r.html", "old")]
