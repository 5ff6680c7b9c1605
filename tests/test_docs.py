"""The examples in the README and docs/ run, the API page is whole, and nbval guards the numbers."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from oracles import target

import shaderlab as sl

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def examples(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if page.name == "README.md":
        shutil.copytree(ROOT / "data/shaders", "shaders")
    if re.search(r"pipeline_stats\(|assembly\(|support\(", code := "\n".join(examples(page))):
        target("dg2")
    if re.search(r"driver=\"25", code):
        target("gfx1100", "25")
    exec(compile(code, page.name, "exec"), names := {})
    assert "sl" in names


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_api_page_names_every_public_name():
    text = (ROOT / "docs/api.md").read_text()
    names = [*sl.__all__, *sl.plot.__all__, *sl.widgets.__all__]
    assert [name for name in names if not re.search(rf"[`.]{name}\b", text)] == []


def test_nbval_fails_when_a_recorded_number_changes(tmp_path):
    notebook = nbformat.read(ROOT / "notebooks/01_architectures.ipynb", 4)
    first = next(
        n
        for n, cell in enumerate(notebook.cells)
        if "sl.averages(alike)" in cell.source and cell.get("outputs")
    )
    del notebook.cells[first + 1 :]
    nudge = "alike.loc[alike.pipeline == 'scene/pbr', 'instructions'] += 5\n"
    notebook.cells[first].source = nudge + notebook.cells[first].source
    nbformat.write(notebook, tmp_path / "changed.ipynb")
    command = [sys.executable, "-m", "pytest", "-c", ROOT / "pyproject.toml", tmp_path / "changed.ipynb"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 1 and "Cell outputs differ" in done.stdout and "1 failed" in done.stdout
