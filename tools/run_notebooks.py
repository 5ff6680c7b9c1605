"""Run the notebooks and save their outputs.

Usage: python tools/run_notebooks.py [NOTEBOOK...]
"""

import sys
from pathlib import Path

import nbformat

from shaderlab.files import bundled
from shaderlab.report.notebooks import execute

for path in map(Path, sys.argv[1:] or sorted(bundled("notebooks").glob("*.ipynb"))):
    notebook = nbformat.read(path, 4)
    execute(notebook, str(path.parent))
    nbformat.write(notebook, path)
