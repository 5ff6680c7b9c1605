"""Get an answer for every pipeline on every target: from the cache, this machine's cores or a cluster."""

import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import closing
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from ..files import StrPath
from ..spirv import tools
from .cache import Cache, digest
from .device import Compiler, Targets, compilers
from .job import Job
from .plan import Plan, Request
from .process import Answer, Worker

_BLOCK = 1000  # pipelines that go through every target before the next ones, so that few plans are held
_BATCH = 32  # the most pipelines in one run of spirv-val, or one task of a cluster

Batch = tuple[Compiler, list[str]]  # a target, and request keys
Keep = Callable[[str, Compiler, Answer], None]


class Machine(NamedTuple):
    targets: list[Compiler]
    validator: str | None

    def refuse_unless_like(self, other: "Machine", who: str) -> None:
        ours, theirs = ([m.validator, *(target.identity for target in m.targets)] for m in (self, other))
        if ours != theirs:
            raise RuntimeError(
                f"{who} differs from the others in its driver build, driver variables, spirv-val or "
                "shaderlab: one table cannot mix them"
            )


def _machine(targets: Targets, driver: StrPath | None, validate: bool) -> Machine:
    return Machine(compilers(targets, driver), tools.validator() if validate else None)


def _remote(expected: Machine, driver: StrPath | None, timeout: float, plans: list[Plan]) -> list[Answer]:
    """One task of a cluster. A machine can join at any time, so each task checks its own."""
    own = _machine(expected.targets[0].asked, driver, bool(expected.validator))
    own.refuse_unless_like(expected, "a worker")
    with closing(Worker(own.targets[0].start, timeout)) as worker:
        return list(Job(timeout, own.validator, Cache(enabled=False)).answers(plans, own.targets[0], worker))


def _cluster(executor: Any, *options: Any) -> Machine:
    """What a cluster's workers have in common. One that dies just now is passed over."""
    executor.wait_for_workers(1)
    replies = executor.run(_machine, *options, on_error="return")
    replies = {
        address: found for address, found in replies.items() if not isinstance(found, OSError)
    } or replies
    first = next(iter(replies.values()))
    for address, found in replies.items():
        if isinstance(found, Exception):
            raise found
        found.refuse_unless_like(first, f"the worker at {address}")
    return first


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
        options = targets, driver, validate
        self.targets, validator = _machine(*options) if executor is None else _cluster(executor, *options)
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
        work = [
            (target, [key for key in missed[at : at + _BLOCK] if (key, target.target) not in found])
            for at in range(0, len(missed), _BLOCK)
            for target in self.targets
        ]
        plan = lru_cache(2 * _BLOCK)(lambda key: requests[key].plan())
        (self._here if self.executor is None else self._there)(work, plan, keep)
        return found

    def _here(self, work: list[Batch], plan: Callable[[str], Plan], keep: Keep) -> None:
        queue = iter(list(_batches(work, 4 * self.workers)))
        active: set[Worker] = set()
        stopped = threading.Event()

        def serve() -> None:
            worker = None
            try:
                for target, keys in queue:
                    if worker is None or worker.start is not target.start:
                        if worker:
                            worker.close()
                        active.add(worker := Worker(target.start, self.job.timeout))
                    if stopped.is_set():
                        return
                    answers = self.job.answers([plan(key) for key in keys], target, worker)
                    for key, answer in zip(keys, answers, strict=True):
                        if stopped.is_set():
                            return
                        keep(key, target, answer)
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

    def _there(self, work: list[Batch], plan: Callable[[str], Plan], keep: Keep) -> None:
        def threads() -> int:
            return max(1, sum(self.executor.nthreads().values()))

        pool, batches = self.executor.get_executor(pure=False), _batches(work, threads())
        flying: dict[Future[list[Answer]], Batch] = {}
        try:
            while True:
                for target, keys in islice(batches, max(2 * threads() - len(flying), 0)):
                    options = Machine([target], self.job.validator), self.driver, self.job.timeout
                    flying[pool.submit(_remote, *options, [plan(key) for key in keys])] = target, keys
                if not flying:
                    return
                for done in wait(flying, return_when=FIRST_COMPLETED).done:
                    target, keys = flying.pop(done)
                    for key, answer in zip(keys, done.result(), strict=True):
                        keep(key, target, answer)
        finally:
            pool.shutdown(wait=False)


def _batches(work: list[Batch], shares: int) -> Iterator[Batch]:
    """Batches shrink to one share of what is left, so that no core is left alone with a long one."""
    left = sum(len(keys) for _, keys in work)
    for target, keys in work:
        pending = iter(keys)
        while batch := list(islice(pending, max(1, min(_BATCH, left // shares)))):
            left -= len(batch)
            yield target, batch
