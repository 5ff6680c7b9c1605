"""Workers, the cache and clusters: nothing is compiled twice, and nothing is lost."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
import zlib
from pathlib import Path

import diskcache
import pandas as pd
import psutil
import pytest
from archives import Writer, reflected
from distributed import Client, LocalCluster
from oracles import need, target

import shaderlab as sl
from shaderlab.gpu import device, process
from shaderlab.spirv import tools


@pytest.fixture
def corpus():
    samples = sl.sample_corpus()
    return samples[samples.modules.module.str.startswith("post/")]


@pytest.fixture
def compiled(monkeypatch, empty_cache):
    """The pipelines that reach a worker."""
    jobs, ask = [], process.Worker.ask
    monkeypatch.setattr(
        process.Worker, "ask", lambda self, job: (job and jobs.append(job), ask(self, job))[1]
    )
    return jobs


def stats(corpus, targets="gfx1100", **options):
    return sl.pipeline_stats(
        corpus, targets if isinstance(targets, list) else target(targets), run="r", **options
    )


def workers(pid=None, started=False):
    found = []
    for child in psutil.Process(pid).children(recursive=True):
        try:
            ready = not started or any("libvulkan_" in part.path for part in child.memory_maps())
            found += [child] * ("shaderlab.gpu.worker" in child.cmdline() and ready)
        except psutil.Error:
            continue
    return found


def sabotage(monkeypatch, module, how):
    """Send a signal to the worker whenever it is given this module."""
    exchange = process.Worker._exchange

    def signalled(self, job):
        if module in job.get("modules", {}).values():
            exchange(self, {})
            os.kill(self._process.pid, how)
        return exchange(self, job)

    monkeypatch.setattr(process.Worker, "_exchange", signalled)


@pytest.mark.parametrize(
    ("how", "status", "error", "again"),
    [
        (signal.SIGSEGV, "crashed", "SIGSEGV", 0),
        (signal.SIGKILL, "crashed", "SIGKILL", 1),
        (signal.SIGSTOP, "timeout", "3 s", 1),
    ],
)
def test_a_crash_or_hang_costs_one_pipeline(corpus, compiled, monkeypatch, how, status, error, again):
    with monkeypatch.context() as patch:
        sabotage(patch, corpus.spirv("post/blur.comp.spv"), how)
        table = stats(corpus, timeout=3, workers=1)
    row = table[table.status != "ok"].squeeze()
    assert (row.pipeline, row.status) == ("post/blur.comp.spv", status) and error in row.error
    assert not workers()
    compiled.clear()
    stats(corpus)
    assert len(compiled) == again  # a timeout or a kill from outside is no answer


def test_nothing_is_compiled_twice(corpus, compiled, tmp_path):
    first = stats(corpus)
    assert len(compiled) == len(corpus.groups)
    pd.testing.assert_frame_equal(stats(corpus), first)
    assert len(compiled) == len(corpus.groups)

    compiled.clear()
    writer = Writer()
    writer.pipeline(*reflected(corpus, "post/tonemap"))
    twins = stats(sl.load(writer.save(tmp_path / "a.foz"), writer.save(tmp_path / "b.foz")))
    assert len(compiled) == 1 and twins.pipeline.nunique() == 2


def test_all_that_can_change_a_result_is_a_miss(corpus, compiled, monkeypatch, tmp_path):
    corpus = corpus["post/blur.comp.spv"]
    wave64 = stats(corpus).subgroup_size[0]
    stats(corpus, "gfx1030")
    stats(corpus, robust=True)
    with monkeypatch.context() as patch:
        patch.setenv("RADV_PERFTEST", "cswave32")
        assert (wave64, stats(corpus).subgroup_size[0]) == (64, 32)
    library = Path(device.compiler("gfx1100").start.library)
    rebuilt = Path(shutil.copy(library, tmp_path))
    stats(corpus, driver=tmp_path)
    before = len(compiled)
    with rebuilt.open("ab") as file:
        file.write(b"the same version string")
    assert stats(corpus, driver=tmp_path).status[0] == "ok"
    assert before >= 4 and len(compiled) == before + 1


@pytest.mark.parametrize("damage", ["overwritten", "altered", "a file"])
def test_a_damaged_cache_costs_only_time(corpus, empty_cache, damage):
    code = "import shaderlab as sl; sl.pipeline_stats(sl.sample_corpus()['post/blur.comp.spv'], 'gfx1100')"
    target("gfx1100")
    subprocess.run([sys.executable, "-c", code], check=True)
    expected = stats(corpus, cache=False)
    if damage == "altered":
        with diskcache.Cache(empty_cache / "results") as store:
            texts = {key: zlib.decompress(store[key][8:]) for key in store}
            [key] = [key for key, text in texts.items() if b'"VGPRs":' in text]
            store[key] = store[key][:8] + zlib.compress(texts[key].replace(b'"VGPRs":', b'"VGPRs":1'))
    else:
        for file in (empty_cache / "results").glob("cache.db*"):
            file.write_bytes(b"x" * file.stat().st_size)
    if damage == "a file":
        shutil.rmtree(empty_cache / "results")
        (empty_cache / "results").touch()
    pd.testing.assert_frame_equal(stats(corpus), expected)


def test_the_cache_can_be_seen_bounded_and_cleared(corpus, empty_cache):
    stats(corpus)
    assert sl.result_cache()["entries"] > len(corpus.groups)
    assert sl.result_cache(clear=True)["entries"] == 0
    stats(corpus)
    assert sl.result_cache(limit=0)["entries"] == 0
    assert set(stats(corpus).status) == {"ok"} and sl.result_cache()["limit"] == 0


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_run_leaves_no_process_and_resumes(compiled, how):
    targets = [target(name) for name in ("ga102", "adreno750", "dg2")]
    code = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
    code += f"import shaderlab as sl; sl.pipeline_stats(sl.sample_corpus(), {targets})"
    with subprocess.Popen([sys.executable, "-c", code], stderr=subprocess.DEVNULL) as parent:
        wait_for(lambda: sl.result_cache()["entries"] > len(sl.sample_corpus()) + 10)  # past the validations
        children = wait_for(lambda: workers(parent.pid, started=True))
        children[0].suspend()  # as a driver that hangs
        parent.send_signal(how)
        assert parent.wait(30) != 0
    wait_for(lambda: not any(c.is_running() and c.status() != psutil.STATUS_ZOMBIE for c in children), 10)
    table = stats(sl.sample_corpus(), targets)
    assert set(table.status) == {"ok", "unsupported"}
    assert 0 < len(compiled) < len(table.query("status == 'ok'").drop_duplicates(["pipeline", "target"]))


def test_two_runs_share_the_cache(corpus, empty_cache):
    target("gfx1100")
    code = (
        "import shaderlab as sl; print(sl.pipeline_stats(sl.sample_corpus(), 'gfx1100').instructions.sum())"
    )
    both = [subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) for _ in range(2)]
    expected = stats(sl.sample_corpus(), cache=False).instructions.sum()
    assert [int(run.communicate()[0]) for run in both] == [expected, expected]


def test_a_cluster_gives_one_machines_table_though_a_worker_dies(empty_cache):
    corpus, targets = sl.sample_corpus(), [target(name) for name in ("gfx1100", "adreno750", "ga102")]
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        expected = stats(corpus, targets, cache=False)
        victim = next(iter(client.run(os.getpid).values()))
        killer = threading.Thread(
            target=lambda: wait_for(lambda: workers(victim)) and os.kill(victim, signal.SIGKILL)
        )
        killer.start()
        table = stats(corpus, targets, executor=client)
        killer.join()
        pd.testing.assert_frame_equal(table, expected)
        client.wait_for_workers(2)
        assert victim not in client.run(os.getpid).values()

        odd = next(iter(client.nthreads()))
        client.run(lambda: os.environ.update(RADV_PERFTEST="cswave32"), workers=[odd])
        with pytest.raises(RuntimeError, match="cannot mix"):
            stats(corpus, targets, executor=client)


def test_an_old_validator_fails_nothing(corpus, tmp_path, monkeypatch):
    old = tmp_path / "spirv-val"
    old.write_text("#!/bin/sh\necho 'error: Unrecognized target env: vulkan1.4' >&2; exit 1\n")
    old.chmod(0o755)
    monkeypatch.setattr(tools, "find_tool", lambda name: str(old))
    assert set(stats(corpus).status) == {"ok"}


def test_one_invalid_module_of_a_batch_is_named(corpus):
    need(tools.validator(), "spirv-val")
    modules = [corpus.spirv(name) for name in corpus.names]
    assert tools.validate(modules) == [""] * len(modules)
    modules[3] = modules[3].replace(b"\x11\0\2\0\1\0\0\0", b"\x11\0\2\0\0\0\0\0")  # Matrix for Shader
    assert [bool(verdict) for verdict in tools.validate(modules)] == [n == 3 for n in range(len(modules))]
