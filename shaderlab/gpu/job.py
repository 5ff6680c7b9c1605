"""Plans to answers, on one machine: check the device, validate the modules, ask a worker."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from ..spirv import tools
from .cache import Cache, digest
from .device import Compiler
from .plan import Plan
from .process import Answer, Worker


@dataclass
class Job:
    timeout: float
    validator: str | None  # the version of spirv-val, or None to validate nothing
    cache: Cache
    text: bool = False  # also ask for the driver's disassembly
    _verdicts: dict[str, str | None] = field(default_factory=dict)  # as `tools.validate` gives them

    def answers(self, plans: list[Plan], target: Compiler, worker: Worker) -> Iterator[Answer]:
        lacks = [plan.needs.missing(target.device) for plan in plans]
        if self.validator:
            self._validate(
                [plan for plan, missing in zip(plans, lacks, strict=True) if not (missing or plan.error)]
            )
        for plan, missing in zip(plans, lacks, strict=True):
            answer = (
                {"status": "unsupported", "error": "; ".join(missing)}
                if missing
                else self._compile(plan, worker)
            )
            yield answer | {"facts": plan.facts}

    def _validate(self, plans: list[Plan]) -> None:
        unknown = {}
        for plan in plans:
            for name in set(plan.unproven).difference(self._verdicts):
                if (verdict := self.cache.get(digest(self.validator, name))) is None:
                    unknown[name] = plan.modules[name].tobytes()
                else:
                    self._verdicts[name] = verdict
        for name, verdict in zip(unknown, tools.validate(list(unknown.values())), strict=True):
            self._verdicts[name] = verdict
            self.cache.put(digest(self.validator, name), verdict)

    def _compile(self, plan: Plan, worker: Worker) -> Answer:
        if plan.error:
            return {"status": "failed", "error": plan.error}
        for name in plan.unproven if self.validator else ():
            if self._verdicts[name] is None:
                return {"status": "timeout", "error": "spirv-val gave no answer", "passing": True}
            if self._verdicts[name]:
                return {"status": "failed", "error": f"spirv-val: {self._verdicts[name]}"}
        modules = {name: words.tobytes() for name, words in plan.modules.items()}
        asked = {"kind": plan.kind, "state": plan.state, "settings": plan.settings}
        answer = worker.ask(asked | {"modules": modules, "text": self.text})
        if answer["status"] == "ok":
            real = [e for e in answer["executables"] if not e["stages"] or e["stages"] & ~plan.stubs]
            answer |= {"executables": real, "status": "ok" if real else "empty"}
        return answer
