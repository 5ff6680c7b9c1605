"""Run the notebooks with parameters."""

import os
import pickle
import tempfile
from pathlib import Path
from typing import Any

import nbformat
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpecManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError

from ..files import bundled


def execute(notebook: Any, folder: str) -> None:
    """Run a notebook in this Python, whatever kernels the user has registered."""
    with tempfile.TemporaryDirectory() as private:
        manager = AsyncKernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
        if os.name == "posix":  # sockets that other users cannot reach
            manager.transport, manager.ip = "ipc", f"{private}/kernel"
        client = NotebookClient(notebook, km=manager, record_timing=False, store_widget_state=False)
        try:
            client.execute(cwd=folder, cleanup_kc=True)
        except CellExecutionError as error:
            raise RuntimeError(f"a notebook failed: {error}") from None


def run(chapters: dict[str, dict[str, Any]], without: set[str]) -> list[Any]:
    """The executed cells of these notebooks, each with its parameters, less the cells tagged with `without`.

    One kernel runs them all, so that libraries and data are loaded once.
    """
    setup = "import pathlib, pickle\n_chapters = pickle.loads(pathlib.Path('parameters').read_bytes())"
    setup += "\nimport pandas\npandas.set_option('display.max_colwidth', 200)"
    cells = [nbformat.v4.new_code_cell(setup)]
    for name in chapters:
        for cell in nbformat.read(bundled("notebooks") / f"{name}.ipynb", 4).cells:
            tags = set(cell.metadata.get("tags", ()))
            if "parameters" in tags:
                cell.source += f"\nglobals().update(_chapters[{name!r}])"
            if tags.isdisjoint(without):
                cell.id = f"cell-{len(cells)}"
                cells.append(cell)
    with tempfile.TemporaryDirectory() as folder:
        with Path(folder, "parameters").open("wb") as file:
            pickle.dump(chapters, file, protocol=5)
        execute(notebook := nbformat.v4.new_notebook(cells=cells), folder)
    return notebook.cells
