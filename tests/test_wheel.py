"""The wheel, in a clean virtual environment outside the checkout, with no glslang or spirv-tools."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from oracles import target

ROOT = Path(__file__).parents[1]


@pytest.mark.skipif(not os.environ.get("CI"), reason="it downloads every dependency: set CI=true to run it")
def test_the_wheel_does_the_main_job(tmp_path):
    def run(*command, status=0, **env):
        clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        clean |= {"PATH": str(tmp_path / "venv/bin"), **env}
        done = subprocess.run(command, cwd=tmp_path, env=clean, capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--no-build-isolation", ROOT)
    run(sys.executable, "-m", "venv", "venv")
    run("pip", "install", "--quiet", "--no-compile", *tmp_path.glob("*.whl"))
    assert str(tmp_path) in run("python", "-c", "import shaderlab; print(shaderlab.__file__)")

    assert run("shaderlab", "init", "notebooks").count("Wrote") == 5
    run("shaderlab", "report", "-t", f"{target('steamdeck')},{target('dg2')}")
    page = (tmp_path / "report.html").read_text()
    assert "matmul_big_tile" in page and "spirv-val is not installed" in page

    (tmp_path / "a.comp").write_text("#version 450\nvoid main() {}")
    assert "glslang" in run("shaderlab", "stats", "a.comp", status=2)
    empty = str(tmp_path / "empty")
    assert "shaderlab drivers install" in run(
        "shaderlab", "stats", "-t", "m1", status=2, SHADERLAB_CACHE=empty
    )
