"""One self-contained page."""

import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import pandas as pd
from nbconvert.filters import markdown2html_mistune

from ..corpus.corpus import Corpus
from ..corpus.load import sample_corpus
from ..files import StrPath, replacing
from ..spirv import tools
from ..stats.write import write_stats
from . import notebooks
from .findings import findings

ROWS = 10  # of each finding's table


def _table(table: pd.DataFrame) -> str:
    shown = table.dropna(axis="columns", how="all").convert_dtypes().astype(object)
    return shown.where(shown.notna(), "").to_html(index=False, border=0)


def write_report(
    corpus: Corpus | None,
    stats: pd.DataFrame | None,
    path: StrPath,
    *,
    before: pd.DataFrame | None = None,
    command: str | None = None,
    note: str | None = None,
) -> None:
    """Write the findings and the executed notebooks as one HTML page that needs no network.

    `corpus` None is the sample corpus, with its extra recordings. `stats` None leaves statistics out, and
    `before` adds a comparison with earlier ones. `command` and `note` are shown as they are.
    """
    shaders = sample_corpus() if corpus is None else corpus
    with replacing(path) as page, tempfile.TemporaryDirectory() as folder:
        page.touch()  # a place that cannot be written fails now, not after the notebooks

        def saved(name: str, table: pd.DataFrame) -> str:
            write_stats(table, file := Path(folder, f"{name}.parquet"))
            return str(file)

        common: dict[str, Any] = {"CORPUS": corpus}
        chapters = {} if stats is None else {"01_architectures": common | {"STATS": saved("stats", stats)}}
        chapters |= dict.fromkeys(["02_names", "03_capabilities", "04_rect_lists"], common)
        if before is not None and stats is not None:
            chapters["05_compare"] = common | {
                "BEFORE": saved("before", before),
                "AFTER": saved("after", stats),
            }
        elif corpus is None:
            chapters["05_compare"] = common
        found = list(findings(shaders, stats))
        cells = notebooks.run(chapters, {"interactive"} if corpus is None else {"interactive", "sample-only"})

        drivers = None
        if stats is not None:
            series = stats[["driver", "driver_version", "target"]].drop_duplicates().fillna("unknown")
            drivers = series.groupby(["driver", "driver_version"], as_index=False, sort=False).agg(", ".join)
        templates = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True)
        templates.filters |= {"table": _table, "markdown": markdown2html_mistune}
        html = templates.get_template("page.html").render(
            corpus=shaders,
            sample=corpus is None,
            targets=0 if stats is None else stats.target.nunique(),
            findings=found,
            rows=ROWS,
            cells=cells,
            drivers=drivers,
            versions=[
                f"shaderlab {version('shaderlab')}",
                tools.validator() or "spirv-val is not installed, or too old",
            ],
            command=command,
            note=note,
        )
        page.write_text(html, encoding="utf-8", errors="replace")
