"""Statistics from the drivers themselves, and the way from a number back to its shader."""

from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from difflib import get_close_matches
from typing import Any

import pandas as pd
from tqdm.auto import tqdm

from ..corpus.corpus import Corpus
from ..corpus.grouping import Pipeline, place
from ..files import StrPath, cores
from ..gpu.cache import Cache
from ..gpu.device import Targets, compiler
from ..gpu.job import Job
from ..gpu.plan import Request
from ..gpu.process import Answer, Worker
from ..gpu.run import Run
from ..gpu.specialize import Specialize, Specializer
from ..gpu.target import Target
from ..spirv import stages, tools
from . import schema


def pipeline_stats(
    corpus: Corpus,
    targets: Targets = None,
    specialize: Specialize = None,
    *,
    driver: StrPath | None = None,
    robust: bool | None = None,
    run: str | None = None,
    validate: bool = True,
    timeout: float = 60,
    workers: int | None = None,
    executor: Any = None,
    cache: bool = True,
    progress: bool = True,
) -> pd.DataFrame:
    """Compile every pipeline for every target: one row per pipeline, target and executable.

    targets: names such as "steamdeck", or "local" for a real GPU. None is one of each architecture available.
    specialize: `{constant: value}` or `{module or glob: {constant: value}}`. A constant is its SpecId or
        name, and a list of values is a sweep.
    driver: "system", an installed Mesa version such as "25", or the path of a Mesa build.
    robust: whether robustBufferAccess is on. None is off, or what a capture recorded.
    run: the label in the `run` column. None is the time of the call.
    validate: whether spirv-val, if installed, sees each module before a driver does.
    timeout: the seconds that one pipeline may take.
    workers: the number of processes. None is one for each core.
    executor: a Dask client, to compile on its workers and their drivers.
    """
    if not isinstance(corpus, Corpus):
        raise TypeError(f"expected a Corpus from sl.load, not {type(corpus).__name__}")
    if timeout <= 0 or (workers is not None and workers < 1):
        raise ValueError("timeout and workers must be above 0")
    specializer, named = Specializer(corpus, specialize), []
    requests: dict[str, Request] = {}
    job = Run(targets, driver, validate, timeout, cache, workers or cores(), executor)
    for name, pipeline in corpus.groups.items():
        application = _application(pipeline)
        for label, given in specializer.variants(pipeline):
            request = Request(corpus, pipeline, given, robust)
            requests.setdefault(key := request.key(), request)
            own = {
                "application": application,
                "pipeline": name,
                "specialization": label,
                "linked": pipeline.linked,
            }
            named.append((key, pipeline, own))
    total = len(requests) * len(job.targets)
    with tqdm(
        total=total, desc="Compiling", unit="pipeline", disable=not progress, delay=1, leave=False
    ) as bar:
        answers = job.answers(requests, bar.update)
    label = run or datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S.%f UTC")
    tables = []
    for target in job.targets:
        rows = [
            own | row for key, pipeline, own in named for row in _rows(answers[key, target.target], pipeline)
        ]
        about = {"target": target.target, "architecture": target.architecture, "driver": target.driver}
        tables.append(
            pd.DataFrame(rows, dtype=object).assign(run=label, driver_version=target.version, **about)
        )
    return schema.build(pd.concat(tables))


def _application(pipeline: Pipeline) -> str | None:
    """A capture's archive, else the folder or container of the pipeline's first module."""
    return pipeline.capture[0] if pipeline.capture else place(pipeline.stages[0].module)[0][:-1] or None


def _stages(executable: dict[str, Any]) -> str | None:
    return stages.join(stages.of_mask(executable["stages"])) or None


def _rows(answer: Answer, pipeline: Pipeline) -> Iterator[dict[str, Any]]:
    common = answer["facts"] | {"status": answer["status"], "error": answer.get("error")}
    if not answer.get("executables"):
        yield common | {"stages": stages.join(stage.stage for stage in pipeline.stages)}
    for executable in answer.get("executables", ()):
        row = common | {"executable": executable["name"], "stages": _stages(executable)}
        row["subgroup_size"] = executable["subgroup_size"] or None
        own = executable["statistics"]
        yield row | {f"{name}*" if name in schema.COLUMNS else name: value for name, value in own.items()}


def by_module(stats: pd.DataFrame, corpus: Corpus) -> pd.DataFrame:
    """The statistics with `module` and `stage`: one row for each module of each executable.

    `merged` marks an executable that stands for several modules, whose figures then repeat. Rows of
    pipelines that the corpus lacks stay, with no module.
    """
    stats = schema.checked(stats)
    members = corpus.pipelines[["pipeline", "stage", "module"]].astype("string")
    alike = members.groupby(["pipeline", "stage"]).module
    members = members.assign(place=alike.cumcount(), places=alike.transform("size"))
    siblings = stats.executable_index.groupby(
        schema.group_codes(stats, [*schema.SERIES, *schema.PIPELINE, "stages"])
    )
    parts = stats[["pipeline", "driver"]].assign(
        stage=stats.stages.str.split("+"), nth=siblings.rank() - 1, of=siblings.transform("size")
    )
    found = parts.explode("stage").astype({"stage": "string"}).reset_index(names="row").merge(members)
    # These drivers list ray-tracing executables in the order of the stages, which tells four raygens apart.
    in_order = found.driver.isin(["RADV", "ANV"]) & (found.of == found.places) & (found.places > 1)
    found = (
        found[~in_order | (found.nth == found.place)]
        .drop_duplicates(["row", "stage", "module"])
        .set_index("row")
    )
    merged = found.index.duplicated(keep=False) | stats.stages.str.contains("+", regex=False)[found.index]
    joined = stats.join(found[["module", "stage"]].assign(merged=merged.array)).reset_index(drop=True)
    return joined[["module", "stage", "merged", *stats.columns]].astype({"merged": "boolean"})


def assembly(
    corpus: Corpus,
    pipeline: str,
    target: str | Target,
    driver: StrPath | None = None,
    *,
    specialize: Specialize = None,
    robust: bool | None = None,
    timeout: float = 60,
) -> pd.DataFrame:
    """The driver's IR and disassembly of one pipeline: `executable`, `stages`, `representation`, `text`.

    Raises RuntimeError if the pipeline does not compile.
    """
    if pipeline not in corpus.groups:
        near = get_close_matches(pipeline, list(corpus.groups)[:5000])
        raise KeyError(
            f"no pipeline {pipeline!r} in this corpus" + (f"; near matches: {near}" if near else "")
        )
    variants = list(Specializer(corpus, specialize).variants(corpus.groups[pipeline]))
    if len(variants) > 1:
        raise ValueError("assembly takes one value for each specialization constant, not a sweep")
    found, plan = (
        compiler(target, driver),
        Request(corpus, corpus.groups[pipeline], variants[0][1], robust).plan(),
    )
    with closing(Worker(found.start, timeout)) as worker:
        [answer] = Job(timeout, tools.validator(), Cache(), text=True).answers([plan], found, worker)
    if answer["status"] != "ok":
        raise RuntimeError(
            f"{pipeline} on {found.target}: {answer['status']}: {answer.get('error', 'no executable')}"
        )
    rows = [(e["name"], _stages(e), *form) for e in answer["executables"] for form in e["representations"]]
    return pd.DataFrame(rows, columns=["executable", "stages", "representation", "text"], dtype="string")
