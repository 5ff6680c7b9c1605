"""Get an answer for every pipeline on every target: from the cache, this machine's cores or a cluster."""

import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import closing
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from typing import Any

from ..files import StrPath
from ..spirv import tools
from .cache import Cache, digest
from .device import Compiler, Targets, compiler, compilers
from .plan import Plan, Request
from .process import Answer, Worker

_BLOCK = 1000  # pipelines that go through every target before the next ones, so that few plans are held
_BATCH = 32  # pipelines in one task of a cluster


@dataclass
class Job:
    """Runs plans on this machine."""

    timeout: float
    validator: str | None  # the version of spirv-val, or None to validate nothing
    cache: Cache
    text: bool = False  # also ask for the driver's disassembly
    _verdicts: dict[str, str] = field(default_factory=dict)

    def _invalid(self, plan: Plan) -> str | None:
        for name in plan.unproven if self.validator else ():
            if name not in self._verdicts:
                key = digest("spirv-val", self.validator, name)
                if (verdict := self.cache.get(key)) is None:
                    self.cache.put(key, verdict := tools.validate(plan.modules[name].tobytes()))
                self._verdicts[name] = verdict
            if self._verdicts[name]:
                return f"spirv-val: {self._verdicts[name]}"
        return None

    def answer(self, plan: Plan, target: Compiler, worker: Worker) -> Answer:
        return {**self._answer(plan, target, worker), "facts": plan.facts}

    def _answer(self, plan: Plan, target: Compiler, worker: Worker) -> Answer:
        if missing := plan.needs.missing(target.device):
            return {"status": "unsupported", "error": "; ".join(missing)}
        try:
            if error := plan.error or self._invalid(plan):
                return {"status": "failed", "error": error}
        except subprocess.TimeoutExpired:
            return {
                "status": "timeout",
                "error": f"spirv-val gave no answer in {tools.TIMEOUT} s",
                "passing": True,
            }
        modules = {name: words.tobytes() for name, words in plan.modules.items()}
        asked = {"kind": plan.kind, "state": plan.state, "settings": plan.settings}
        answer = worker.ask(asked | {"modules": modules, "text": self.text})
        if answer["status"] == "ok":
            answer["executables"] = [
                e for e in answer["executables"] if not e["stages"] or e["stages"] & ~plan.stubs
            ]
            answer["status"] = "ok" if answer["executables"] else "empty"
        return answer


def _machine(targets: Targets, driver: StrPath | None, validate: bool) -> tuple[list[Compiler], str | None]:
    return compilers(targets, driver), tools.validator() if validate else None


def _same(
    ours: tuple[list[Compiler], str | None], theirs: tuple[list[Compiler], str | None], who: str
) -> None:
    if ([c.identity for c in ours[0]], ours[1]) != ([c.identity for c in theirs[0]], theirs[1]):
        raise RuntimeError(
            f"{who} differs from the others in its driver build, driver variables, spirv-val or shaderlab: "
            "one table cannot mix them"
        )


def _remote(
    expected: Compiler, driver: StrPath | None, validator: str | None, timeout: float, plans: list[Plan]
) -> list[Answer]:
    """One task of a cluster. A machine can join at any time, so each task checks its own."""
    own = compiler(expected.asked, driver)
    _same(([expected], validator), ([own], validator and tools.validator()), "a worker")
    job = Job(timeout, validator, Cache(enabled=False))
    with closing(Worker(own.start, timeout)) as worker:
        return [job.answer(plan, own, worker) for plan in plans]


class Run:
    """One call's targets and options. `executor` is a Dask client, or None for `workers` local processes."""

    def __init__(
        self,
        targets: Targets,
        driver: StrPath | None,
        validate: bool,
        timeout: float,
        cache: bool,
        workers: int,
        executor: Any,
    ) -> None:
        self.driver, self.workers, self.executor = driver, workers, executor
        if executor is None:
            self.targets, validator = _machine(targets, driver, validate)
        else:
            executor.wait_for_workers(1)
            # Each task checks its machine anyway, so one that dies just now can be passed over.
            machines = executor.run(_machine, targets, driver, validate, on_error="return")
            machines = {
                at: found for at, found in machines.items() if not isinstance(found, OSError)
            } or machines
            for found in machines.values():
                if isinstance(found, Exception):
                    raise found
            self.targets, validator = first = next(iter(machines.values()))
            for address, machine in machines.items():
                _same(first, machine, f"the worker at {address}")
        self.job = Job(timeout, validator, Cache(cache))

    def answers(
        self, requests: Mapping[str, Request], progress: Callable[[int], Any]
    ) -> dict[tuple[str, str], Answer]:
        """By request key and target. Each is in the cache as soon as it is known."""
        found: dict[tuple[str, str], Answer] = {}
        cache, keys = self.job.cache, {t.target: digest(t.identity, self.job.validator) for t in self.targets}
        for target in self.targets:
            for key in requests:
                if stored := cache.get(key + keys[target.target]):
                    found[key, target.target] = stored
                    progress(1)

        def keep(key: str, target: Compiler, answer: Answer) -> None:
            found[key, target.target] = answer
            if not answer.get("passing"):
                cache.put(key + keys[target.target], answer)
            progress(1)

        missed = [key for key in requests if any((key, t.target) not in found for t in self.targets)]
        missed.sort(key=lambda key: requests[key].order())
        blocks = [missed[at : at + _BLOCK] for at in range(0, len(missed), _BLOCK)]
        work = [
            (t, [k for k in block if (k, t.target) not in found]) for block in blocks for t in self.targets
        ]
        plan = lru_cache(2 * _BLOCK)(lambda key: requests[key].plan())
        if missed:
            (self._here if self.executor is None else self._there)(work, plan, keep)
        return found

    def _here(
        self, work: list[tuple[Compiler, list[str]]], plan: Callable[[str], Plan], keep: Callable[..., None]
    ) -> None:
        queue = iter([(target, key) for target, keys in work for key in keys])
        active: set[Worker] = set()
        stopped = threading.Event()

        def serve() -> None:
            worker = None
            try:
                for target, key in queue:
                    if worker is None or worker.start is not target.start:
                        if worker:
                            worker.close()
                        active.add(worker := Worker(target.start, self.job.timeout))
                    if stopped.is_set():
                        return
                    keep(key, target, self.job.answer(plan(key), target, worker))
            finally:
                if worker:
                    worker.close()

        with ThreadPoolExecutor(self.workers) as threads:
            try:
                serving = {threads.submit(serve) for _ in range(self.workers)}
                while serving:  # in short waits, since Ctrl-C can reach another thread and not wake this one
                    finished, serving = wait(serving, 0.2, FIRST_EXCEPTION)
                    for done in finished:
                        done.result()
            finally:
                stopped.set()
                for worker in list(active):
                    worker.abort()

    def _there(
        self, work: list[tuple[Compiler, list[str]]], plan: Callable[[str], Plan], keep: Callable[..., None]
    ) -> None:
        pool = self.executor.get_executor(pure=False)
        batches: Iterator[tuple[Compiler, list[str]]]
        batches = (
            (target, keys[at : at + _BATCH]) for target, keys in work for at in range(0, len(keys), _BATCH)
        )
        flying: dict[Future[list[Answer]], tuple[Compiler, list[str]]] = {}
        try:
            while True:
                room = 2 * max(1, sum(self.executor.nthreads().values())) - len(flying)
                for target, keys in islice(batches, max(room, 0)):
                    options = self.driver, self.job.validator, self.job.timeout
                    flying[pool.submit(_remote, target, *options, [plan(key) for key in keys])] = target, keys
                if not flying:
                    return
                for done in wait(flying, return_when=FIRST_COMPLETED).done:
                    target, keys = flying.pop(done)
                    for key, answer in zip(keys, done.result(), strict=True):
                        keep(key, target, answer)
        finally:
            pool.shutdown(wait=False)
