"""From a corpus's pipeline to what a worker is asked, whatever the target."""

import base64
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ..corpus import fossilize
from ..corpus.corpus import Corpus
from ..corpus.grouping import Pipeline, entry_point, place
from ..corpus.state import State, all_stages
from ..spirv import reflect, stages
from ..spirv.reflect import Shader
from . import registry
from .cache import digest
from .describe import Part, complete, describe, specialization_info
from .needs import Needs
from .specialize import Given
from .vulkan import OPT_IN


@dataclass
class Plan:
    """The one description of a pipeline, with its modules and what it needs."""

    kind: str = ""
    state: State = field(default_factory=dict)
    settings: State = field(default_factory=dict)  # the `application`, and the features to `enable`
    modules: dict[str, np.ndarray] = field(default_factory=dict)  # words by hash
    stubs: int = 0  # the bits of the stages that are ours
    unproven: list[str] = field(default_factory=list)  # modules to validate; a driver once took a capture's
    needs: Needs = field(default_factory=Needs)
    facts: dict[str, Any] = field(default_factory=dict)  # columns of the statistics table
    error: str | None = None  # why there is nothing to compile


class Request(NamedTuple):
    """A pipeline to compile. Making its `key` is cheap, and only a cache miss pays for its `plan`."""

    corpus: Corpus
    pipeline: Pipeline
    given: Given
    robust: bool | None  # None: off, or as a capture has it

    def key(self) -> str:
        """A hash of all that the plan is made from."""
        given = [{k: v.hex() for k, v in self.given.get(s.module, {}).items()} for s in self.pipeline.stages]
        if self.pipeline.capture:
            try:
                return digest(self._recorded(), given, self.robust, self.pipeline.capture[2])
            except reflect.MALFORMED as error:
                return digest(str(error), self.pipeline.capture[2])
        parts = [(s.stage, self._hash(s.module), s.entry_point) for s in self.pipeline.stages]
        names = [place(s.module)[1] for s in self.pipeline.stages if s.stage in stages.RAY_TRACING]
        return digest(parts, names, given, bool(self.robust))

    def order(self) -> tuple[str, int]:
        """An archive's pipelines share a device. The largest go first, so that none runs alone last."""
        corpus, archive = self.corpus, self.pipeline.capture[0] if self.pipeline.capture else ""
        return archive, -sum(
            int(corpus.table.size[corpus.slot(s.module)]) for s in self.pipeline.stages if s.module in corpus
        )

    def plan(self) -> Plan:
        plan = Plan()
        try:
            parts = self._capture(plan) if self.pipeline.capture else self._reflect(plan)
        except reflect.MALFORMED as error:
            plan.error = str(error) if type(error) is ValueError else f"it cannot be reflected: {error!r}"
            plan.facts = {
                "pipeline_hash": self.pipeline.capture[2] if self.pipeline.capture else self.key()[:16]
            }
            return plan
        plan.modules = {part.hash: part.shader.module.words for part in parts}
        real = [part.shader for part in parts if part.name is not None]
        sizes = [size for shader in real if (size := shader.constants.workgroup_size(shader.entry))]
        as_recorded = self.pipeline.capture and not self.given and self.robust is None
        plan.facts = {
            # Fossilize's own hash lets a replay join the CSVs of fossilize-replay.
            "pipeline_hash": self.pipeline.capture[2]
            if self.pipeline.capture and as_recorded
            else digest(plan.kind, plan.state, plan.settings)[:16],
            "workgroup_size": "x".join(map(str, sizes[-1])) if sizes else None,
            "placeholder": not self.pipeline.capture
            and any(s.constants.is_placeholder(s.entry) for s in real),
        }
        return plan

    def _hash(self, module: str) -> str:
        if module not in self.corpus:
            raise ValueError(f"its module {module.rpartition('#')[2]} is missing or unreadable")
        return self.corpus.hashes[self.corpus.slot(module)]

    def _recorded(self) -> tuple[State, State]:
        assert self.pipeline.capture
        archive, tag, name = self.pipeline.capture
        return self.corpus.archives[archive].pipeline(
            tag, name, lambda module: self._hash(f"{archive}#{module}")
        )

    def _part(self, index: int, recorded: dict[int, bytes]) -> Part:
        stage = self.pipeline.stages[index]
        given = recorded | self.given.get(stage.module, {})
        shader = Shader(self.corpus.view(stage.module), entry_point(self.corpus, stage), given)
        return Part(shader, self._hash(stage.module), place(stage.module)[1])

    def _reflect(self, plan: Plan) -> list[Part]:
        parts = [self._part(index, {}) for index in range(len(self.pipeline.stages))]
        for part in parts:
            plan.needs.add_shader(part.shader)
        if parts[0].shader.stage not in stages.BITS:
            raise ValueError(f"Vulkan has no {parts[0].shader.stage} stage")
        if "DescriptorHeapEXT" in plan.needs.spirv:
            raise ValueError("it uses descriptor heaps, whose state cannot be reflected: load a capture")
        plan.unproven = [part.hash for part in parts]
        parts = complete(parts)
        for stub in (part for part in parts if part.name is None):
            plan.needs.add_shader(stub.shader)
            plan.stubs |= stages.BITS[stub.shader.stage]
        plan.kind, plan.state = describe(parts)
        plan.needs.add_state(plan.kind, plan.state, ["robustBufferAccess"] if self.robust else [])
        plan.settings = {"application": {}, "enable": sorted(OPT_IN & plan.needs.enablers())}
        return parts

    def _capture(self, plan: Plan) -> list[Part]:
        assert self.pipeline.capture
        plan.kind = fossilize.KINDS[self.pipeline.capture[1]]
        plan.state, recorded = self._recorded()
        parts = []
        for index, stage in enumerate(all_stages(plan.state)):
            info = stage.get("specializationInfo") or {}
            data = base64.b64decode(info.get("data", ""))
            values = {e["constantID"]: data[e["offset"] :][: e["size"]] for e in info.get("mapEntries", ())}
            parts.append(self._part(index, values))
            plan.needs.add_shader(parts[-1].shader)
            if self.given.get(self.pipeline.stages[index].module):
                stage["specializationInfo"] = specialization_info(parts[-1].shader.constants.given)
        enabled = _enabled(recorded)
        if self.robust is not None:
            enabled = (
                enabled | {"robustBufferAccess"}
                if self.robust
                else {e for e in enabled if "robustBuffer" not in e}
            )
        plan.needs.add_state(plan.kind, plan.state, sorted(enabled))
        enable = sorted(OPT_IN & (enabled | plan.needs.enablers()))
        plan.settings = {"application": recorded.get("application", {}), "enable": enable}
        return parts


def _enabled(recorded: State) -> set[str]:
    """The features that a capture's application turned on."""
    features = recorded.get("features", {})
    found = {name for name, value in features.items() if value and name != "pNext"}
    structs = set()
    for link in features.get("pNext", ()):
        if link["sType"] not in registry.BY_S_TYPE:
            raise ValueError(f"its application enables features of the unknown sType {link['sType']}")
        structs.add(struct := registry.BY_S_TYPE[link["sType"]])
        found |= {registry.key(struct, name) for name, value in link.items() if value and name != "sType"}
    # Older captures omit features that DXVK and vkd3d always use. We add what fossilize-replay adds.
    application = recorded.get("application", {})
    engine, version = application.get("engineName"), application.get("engineVersion", 0)
    for name, since, implied in _IMPLIED:
        if version >= since.get(engine, 1 << 32) and f"VkPhysicalDevice{name}" not in structs:
            found |= {f for f in implied if "robust" not in f or "robustBufferAccess" in found}
    return found


_IMPLIED = (
    (
        "Robustness2FeaturesKHR",
        {"DXVK": 0, "vkd3d": 0},
        ("robustBufferAccess2", "robustImageAccess2", "nullDescriptor"),
    ),
    (
        "FragmentShadingRateFeaturesKHR",
        {"vkd3d": 0},
        tuple(f"{kind}FragmentShadingRate" for kind in ("pipeline", "primitive", "attachment")),
    ),
    ("Maintenance8FeaturesKHR", {"DXVK": 3 << 22, "vkd3d": 2 << 22 | 14 << 12 | 1}, ("maintenance8",)),
)
