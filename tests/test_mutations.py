"""No input crashes, hangs or reads out of bounds. SHADERLAB_MUTATIONS sets how many mutations to try."""

import os
import resource
import subprocess
import sys
from pathlib import Path

import pytest

COUNT = int(os.environ.get("SHADERLAB_MUTATIONS", "1000"))


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Numba's cache ignores the bounds-check setting, so the checked kernels get a cache of their own."""
    checked = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path_factory.mktemp("numba"))}

    def run(argument, cpu_seconds):
        def cap():
            resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds))
            if sys.platform == "linux":
                resource.setrlimit(resource.RLIMIT_DATA, (8 << 30, 8 << 30))

        command = [sys.executable, Path(__file__).with_name("mutate.py"), str(argument)]
        done = subprocess.run(
            command, env=os.environ | checked, preexec_fn=cap, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_mutations_give_a_result_or_a_named_error(run):
    assert f"{COUNT:,} mutations" in run(COUNT, 300 + COUNT // 10)


def test_hostile_input_stays_within_caps_on_memory_and_time(run):
    assert "bomb" in run("hostile", 300)
