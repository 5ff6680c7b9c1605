"""Speed of the rect-list proof and of its explorer: rects.py PATH...

Intel's pass cannot run outside its compiler, so the peer is what it needs first: `spirv-opt -O`, one process
for each shader, which inlines, unrolls and numbers values.
"""

import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path
from statistics import median

from common import best, distinct, print_table, ratio, seconds

import shaderlab as sl
from shaderlab.spirv.tools import require
from shaderlab.view.widgets import RectListExplorer

LISTED = 1000


def copies(modules: list[bytes], folder: str) -> sl.Corpus:
    """Distinct copies of the shaders, in turn."""
    for n, data in enumerate(islice(cycle(modules), LISTED)):
        Path(folder, f"{n:04}.spv").write_bytes(distinct(data, n))
    return sl.load(folder)


def main(paths: list[str]) -> None:
    corpus = sl.load(*paths) if paths else sl.sample_corpus()
    geometry = corpus.modules.module.isin(sl.rect_lists(corpus).module)
    names, others = corpus[geometry].names, corpus[~geometry]
    if not names:
        sys.exit("these paths hold no geometry shaders")
    modules = [corpus.spirv(name) for name in names]
    with tempfile.TemporaryDirectory() as folder:
        many = copies(modules, folder)
    ours = best(lambda: sl.rect_lists(many), 3, time.process_time) / LISTED
    command = [require("spirv-opt"), "-O", "-", "-o", "-"]
    peer = best(lambda: [subprocess.run(command, input=m, capture_output=True) for m in modules], 3) / len(
        modules
    )
    worst, name = max((best(lambda name=name: sl.rect_lists(corpus[name]), 3), name) for name in names)

    explorer = RectListExplorer(many)
    selects, slides = [], []
    for index in range(1, LISTED, 25):
        selects.append(best(lambda index=index: setattr(explorer.shader, "index", index), 1))
        for slider in explorer.inputs.children[:1]:
            slides.append(best(lambda slider=slider: setattr(slider, "value", slider.min), 1))
    rows = [
        (
            f"Geometry shaders a second ({len(names)} kinds, one core)",
            f"{1 / ours:,.0f}",
            f"{1 / peer:,.0f} ({ratio(peer, ours)})",
        ),
        (f"The slowest shader, {name}", seconds(worst), ""),
        (
            f"{len(others):,} modules of other stages",
            seconds(best(lambda: sl.rect_lists(others[others.names]))),
            "",
        ),
        *(
            (f"{what}, {LISTED:,} listed: median, worst", f"{seconds(median(own))}, {seconds(max(own))}", "")
            for what, own in (("Redraw after a slider", slides), ("Redraw after a selection", selects))
        ),
    ]
    print_table(("Work", "shaderlab", "spirv-opt -O"), rows)


if __name__ == "__main__":
    main(sys.argv[1:])
