"""Which entry points form which pipelines."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise, product
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from ..spirv import reflect, stages
from ..spirv.module import EntryPoint

if TYPE_CHECKING:
    from .corpus import Corpus

# The stages that each one can follow.
_AFTER = {
    "tess_control": ("vertex",),
    "tess_evaluation": ("tess_control",),
    "geometry": ("vertex", "tess_evaluation"),
    "mesh": ("task",),
    "fragment": ("vertex", "tess_evaluation", "geometry", "mesh"),
}
_GRAPHICS = {"vertex", "task", *_AFTER}
_SUFFIXES = re.compile(r"([._](spv|spirv|glsl|hlsl|slang|bin|data))+$", re.I)
_STAGE_WORDS = (
    "vert|vertex|vs|vsh|frag|fragment|fs|fsh|ps|pixel|geom|geometry|geo|gs|gsh|tesc|tcs|hs|hull|tese|tes|ds|"
    "domain|mesh|ms|task|as|rchit|rahit|rint"
)
# The stage's word is the last one that stands between separators.
_STAGE_WORD = re.compile(rf"(?:(.*)[._-]|)(?:{_STAGE_WORDS})(?:[._-](.*)|)", re.I | re.S)


class Stage(NamedTuple):
    stage: str
    module: str
    entry_point: str


class Pipeline(NamedTuple):
    stages: tuple[Stage, ...]
    linked: bool
    capture: tuple[str, int, str] | None = None  # the archive, and the tag and hash of its entry


def place(module: str) -> tuple[str, str]:
    """A module's folder or container, with the separator after it, and its stem."""
    cut = max(module.rfind("/"), module.rfind("#")) + 1
    name = _SUFFIXES.sub("", module[cut:])
    match = _STAGE_WORD.fullmatch(name)
    return module[:cut], ".".join(filter(None, match.groups())) if match else name


def is_complete(kinds: set[str]) -> bool:
    """Whether these stages make a whole pipeline, with no part left for us to supply."""
    if kinds & _GRAPHICS:
        tessellation = ("tess_control" in kinds) == ("tess_evaluation" in kinds)
        return "fragment" in kinds and bool(kinds & {"vertex", "mesh"}) and tessellation
    return "raygen" in kinds or not kinds & stages.RAY_TRACING


def _pipeline(members: list[Stage]) -> Pipeline:
    ordered = sorted(
        members, key=lambda member: stages.BITS.get(member.stage, 0) and stages.STAGES.index(member.stage)
    )
    return Pipeline(tuple(ordered), is_complete({member.stage for member in members}))


class _Grouper:
    def __init__(self, corpus: "Corpus") -> None:
        self.corpus = corpus
        self.shader = lru_cache(maxsize=256)(self._shader)

    def _shader(self, stage: Stage) -> reflect.Shader:
        return reflect.Shader(self.corpus.view(stage.module), entry_point(self.corpus, stage))

    def feeds(self, before: Stage, after: Stage) -> bool:
        try:
            return reflect.feeds(self.shader(before), self.shader(after))
        except reflect.MALFORMED:
            return False

    def fits(self, group: list[Stage], new: Stage) -> bool:
        """Whether a stage can join a group: the last one feeds it, and it brings no clash of descriptors."""
        if new.stage in _GRAPHICS and not (
            group[-1].stage in _AFTER.get(new.stage, ()) and self.feeds(group[-1], new)
        ):
            return False
        try:
            # The first and the latest few stand for a large ray-tracing group.
            shaders = [self.shader(stage) for stage in dict.fromkeys([group[0], *group[-16:], new])]
            own = [reflect.descriptor_types([shader]) for shader in shaders]
            return all(
                len(types) == 1 or any(types == alone.get(binding) for alone in own)
                for binding, types in reflect.descriptor_types(shaders).items()
            )
        except reflect.MALFORMED:
            return False

    def chains(self, members: list[Stage]) -> list[list[Stage]]:
        groups: list[list[Stage]] = []
        for member in _pipeline(members).stages:
            home = next((group for group in groups[:-9:-1] if self.fits(group, member)), None)
            groups.append([member]) if home is None else home.append(member)
        return groups

    def groups(self, members: list[Stage]) -> list[list[Stage]]:
        """Split the stages of one stem, or one folder's ray-tracing stages, into pipelines."""
        if len(members) == 1:
            return [members]
        if members[0].stage in stages.RAY_TRACING:
            return self.chains(members)
        by_stage = defaultdict(list)
        for member in members:
            by_stage[member.stage].append(member)
        if sum(len(same) > 1 for same in by_stage.values()) > 1:  # which goes with which would be a guess
            return [[member] for member in members]
        found = dict.fromkeys(
            tuple(c) for choice in product(*by_stage.values()) for c in self.chains(list(choice))
        )
        joined = {member for chain in found if len(chain) > 1 for member in chain}
        return [list(chain) for chain in found if len(chain) > 1 or chain[0] not in joined]


def entry_point(corpus: "Corpus", stage: Stage) -> EntryPoint:
    for entry in corpus.entry_points[corpus.slot(stage.module)]:
        if (entry.stage, entry.name) == (stage.stage, stage.entry_point):
            return entry
    raise ValueError(f"{stage.module} has no {stage.stage} entry point {stage.entry_point!r}")


def _captured(corpus: "Corpus") -> Iterator[tuple[str, Pipeline]]:
    for name, archive in corpus.archives.items():
        for (tag, key), (library, parts) in archive.stages.items():
            members = [
                Stage(stages.join(stages.of_mask(bit)), f"{name}#{m}", entry) for bit, m, entry in parts
            ]
            # A pipeline whose module was never readable stays, so that it gets a row that says so.
            if members and corpus.left_out.isdisjoint(member.module for member in members):
                yield f"{name}#{key}", Pipeline(tuple(members), not library, (name, tag, key))


def _given(corpus: "Corpus", grouper: _Grouper) -> Iterator[tuple[str, Pipeline]]:
    if corpus.grouping is None:
        return
    table = pd.DataFrame(corpus.grouping).dropna(how="all")
    if not {"pipeline", "module"} <= set(table.columns) or table[["pipeline", "module"]].isna().any(
        axis=None
    ):
        raise ValueError(
            "`pipelines` needs a pipeline and a module in every row; stage and entry_point are optional"
        )
    groups: dict[str, list[Stage]] = defaultdict(list)
    for name, module, stage, wanted in table.reindex(
        columns=["pipeline", "module", "stage", "entry_point"]
    ).to_numpy():
        if module in corpus.left_out:
            continue
        entries = corpus.entry_points[corpus.slot(module)]
        chosen = [
            e
            for e in entries
            if (pd.isna(stage) or e.stage == stage) and (pd.isna(wanted) or e.name == wanted)
        ]
        if not chosen:
            offered = ", ".join(f"{e.stage} {e.name!r}" for e in entries) or "none"
            raise ValueError(f"pipeline {name!r}: {module} has no such entry point; it has {offered}")
        groups[str(name)] += [Stage(e.stage, module, e.name) for e in chosen]
    for name, members in groups.items():
        pipeline = _pipeline(list(dict.fromkeys(members)))
        kinds = [member.stage for member in pipeline.stages]
        mixed = {"task", "mesh"} & set(kinds) and not {"task", "mesh", "fragment"} >= set(kinds)
        graphics = set(kinds) <= _GRAPHICS and len(set(kinds)) == len(kinds) and not mixed
        if not (graphics or len(kinds) == 1 or set(kinds) <= stages.RAY_TRACING):
            raise ValueError(f"pipeline {name!r}: the stages {', '.join(kinds)} do not form a pipeline")
        for before, after in pairwise(pipeline.stages) if graphics else ():
            if before.stage in _AFTER.get(after.stage, ()) and not grouper.feeds(before, after):
                raise ValueError(
                    f"pipeline {name!r}: {before.module} does not write what {after.module} reads"
                )
        yield name, pipeline


def group(corpus: "Corpus") -> dict[str, Pipeline]:
    """Every entry point in some pipeline: captured ones, then the user's, then the rest by their names."""
    found, grouper = dict(_captured(corpus)), _Grouper(corpus)
    found |= {name: pipeline for name, pipeline in _given(corpus, grouper) if name not in found}
    taken = {member for pipeline in found.values() for member in pipeline.stages}
    families: dict[tuple, list[Stage]] = defaultdict(list)
    for module, slot in zip(corpus.names, corpus.slots.tolist(), strict=True):
        for entry in corpus.entry_points[slot]:
            if (member := Stage(entry.stage, module, entry.name)) in taken:
                continue
            taken.add(member)
            if entry.stage in _GRAPHICS:
                families[place(module)].append(member)
            elif entry.stage in stages.RAY_TRACING and place(module)[0][:-1] not in corpus.archives:
                families[place(module)[0], "ray_tracing", None].append(member)
            else:
                families[module, member].append(member)

    def label(member: Stage) -> str:
        several = len(corpus.entry_points[corpus.slot(member.module)]) > 1
        return f"{member.module}:{member.entry_point}" if several else member.module

    named = []
    for (folder, stem, *_), members in families.items():
        for chain in grouper.groups(members):
            shared = f"{folder}{stem}" if stem else folder[:-1] or "pipeline"
            named.append((label(chain[0]) if len(chain) == 1 else shared, chain))
    uses = Counter([*found, *(name for name, _ in named)])
    for name, chain in named:
        if uses[name] > 1:
            name = " + ".join(f"{label(member)} ({member.stage})" for member in chain[:5])
        found[name] = _pipeline(chain)
    return found


def to_frame(pipelines: dict[str, Pipeline]) -> pd.DataFrame:
    rows = [
        (name, *stage, pipeline.linked) for name, pipeline in pipelines.items() for stage in pipeline.stages
    ]
    types = {
        "pipeline": "str",
        "stage": "category",
        "module": "str",
        "entry_point": "str",
        "linked": "boolean",
    }
    return pd.DataFrame(rows, columns=list(types)).astype(types)
