"""JupyterLab on loopback, in headless Chromium.

with notebook_page(tmp_path, "import ipywidgets; ipywidgets.IntSlider()") as page:
    page.locator(".noUi-handle").wait_for()
    page.screenshot(path=tmp_path / "slider.png")
"""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import nbformat
from oracles import need
from playwright.sync_api import expect, sync_playwright

PATIENCE = 120  # seconds, for a busy machine
SETTINGS = {
    "notebook-extension/tracker": {"windowingMode": "none"},  # render the cells that are off screen too
    "apputils-extension/notification": {"fetchNews": "false", "checkForUpdates": False},
}


@contextmanager
def jupyterlab(folder):
    """Serve `folder` on a free loopback port, with none of the user's settings. Yields the URL and token."""
    with tempfile.TemporaryDirectory() as scratch:
        home, token = Path(scratch), secrets.token_hex(16)
        for plugin, values in SETTINGS.items():
            path = home / "settings" / "@jupyterlab" / f"{plugin}.jupyterlab-settings"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(json.dumps(values))
        folders = ("JUPYTER_CONFIG", "JUPYTER_DATA", "JUPYTER_RUNTIME", "JUPYTERLAB_WORKSPACES")
        env = os.environ | {f"{name}_DIR": scratch for name in folders}
        env |= {"JUPYTERLAB_SETTINGS_DIR": str(home / "settings"), "IPYTHONDIR": scratch}
        env |= {"JUPYTER_TOKEN": token, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{env['PATH']}"}
        command = [sys.executable, "-m", "jupyterlab", "--no-browser", "--allow-root", "--ip=127.0.0.1"]
        command += ["--port=0", f"--ServerApp.root_dir={folder}", "--LabApp.expose_app_in_browser=True"]
        command += ["--LabApp.extension_manager=readonly"]
        command += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
        with (home / "log").open("w") as log:
            server = subprocess.Popen(command, env=env, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + PATIENCE
            while not list(home.glob("jpserver-*-open.html")):  # written after the JSON file
                assert server.poll() is None and time.monotonic() < deadline, (home / "log").read_text()
                time.sleep(0.1)
            port = json.loads(next(home.glob("jpserver-*.json")).read_text())["port"]
            yield f"http://127.0.0.1:{port}", token
        finally:
            server.terminate()
            try:
                server.wait(30)
            except subprocess.TimeoutExpired:
                server.kill()


@contextmanager
def lab_page(folder, notebook, width=1400, height=1600):
    """Open a notebook of `folder`, run all its cells, and yield the Playwright page."""
    chromium = need(shutil.which("chromium") or shutil.which("chromium-browser"), "chromium")
    expect.set_options(timeout=PATIENCE * 1000)
    with jupyterlab(folder) as (url, token), sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        page = browser.new_page(viewport={"width": width, "height": height})
        page.set_default_timeout(PATIENCE * 1000)
        page.goto(f"{url}/lab/tree/{notebook}?token={token}")
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
        )
        page.evaluate("jupyterapp.shell.collapseLeft()")
        page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells').then(() => null)")
        cells = page.evaluate("jupyterapp.shell.currentWidget.model.toJSON().cells")
        errors = [out for cell in cells for out in cell.get("outputs", []) if out["output_type"] == "error"]
        assert not errors, errors
        yield page
        browser.close()


def notebook_page(folder, *cells, **size):
    """`lab_page` for a new notebook of these code cells."""
    kernel = {"kernelspec": {"name": "python3", "display_name": "Python 3"}}
    notebook = nbformat.v4.new_notebook(cells=[*map(nbformat.v4.new_code_cell, cells)], metadata=kernel)
    nbformat.write(notebook, Path(folder, "scratch.ipynb"))
    return lab_page(folder, "scratch.ipynb", **size)
