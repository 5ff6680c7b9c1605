"""Our end of a worker process: a crash or hang there becomes an answer here."""

import contextlib
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from typing import IO, Any, NamedTuple

# `status`, with `error` or `executables`. `passing` marks one that another try might not give.
Answer = dict[str, Any]

_JOBS_PER_PROCESS = 2000  # bounds what a leaking driver can hold


class Start(NamedTuple):
    """How to start a worker."""

    library: str
    device: int = 0
    command: tuple[str, ...] = ()
    env: dict[str, str] = {}  # noqa: RUF012


class Worker:
    """Starts its process on demand. One thread calls `ask` and `close`; any may call `abort`."""

    def __init__(self, start: Start, timeout: float) -> None:
        self.start, self.timeout = start, timeout
        self._process: subprocess.Popen[bytes] | None = None
        self._log: IO[bytes]
        self._jobs, self._aborted = 0, False

    def ask(self, job: dict[str, Any]) -> Answer:
        if self._jobs >= _JOBS_PER_PROCESS:
            self.close()
        fresh = self._process is None
        answer = self._exchange(job)
        if answer["status"] == "crashed" and not fresh:  # an earlier pipeline may have done the damage
            answer = self._exchange(job)
        return answer

    def _spawn(self) -> subprocess.Popen[bytes]:
        python = [sys.executable, "-P", "-m", "shaderlab.gpu.worker"]
        paths = [str(Path(__file__).parents[2]), *filter(None, [os.environ.get("PYTHONPATH")])]
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        return subprocess.Popen(
            [*self.start.command, *python, self.start.library, str(self.start.device), str(os.getpid())],
            env=os.environ | self.start.env | {"PYTHONPATH": os.pathsep.join(paths)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            start_new_session=True,  # Ctrl-C must not look like a crash
        )

    def _exchange(self, job: dict[str, Any]) -> Answer:
        process = self._process = self._process or self._spawn()
        assert process.stdin and process.stdout
        if self._aborted:
            process.kill()
        self._jobs += 1
        late = threading.Event()

        def expire() -> None:
            late.set()
            process.kill()

        timer = threading.Timer(self.timeout, expire)
        timer.start()
        try:
            pickle.dump(job, process.stdin)
            process.stdin.flush()
            return pickle.load(process.stdout)
        except (OSError, EOFError, pickle.UnpicklingError):
            code = process.wait()
            self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - 1000))
            said = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
            self.close()
            if late.is_set():
                return {"status": "timeout", "error": f"no answer in {self.timeout:g} s", "passing": True}
            how = f"exit status {code}" if code >= 0 else signal.Signals(-code).name
            # Only a fault of its own says something about the pipeline: a kill from outside does not.
            faulted = how in ("SIGSEGV", "SIGABRT", "SIGFPE", "SIGILL", "SIGTRAP")
            return {"status": "crashed", "error": ": ".join([how, *said]), "passing": not faulted}
        finally:
            timer.cancel()

    def abort(self) -> None:
        """End the job in hand, and any later one."""
        self._aborted = True
        if process := self._process:
            process.kill()

    def close(self) -> None:
        process, self._process, self._jobs = self._process, None, 0
        if process:
            process.kill()
            with contextlib.suppress(BrokenPipeError), self._log, process:
                pass
            process.wait()
