"""The process that holds a driver. Pickled jobs come on standard input, and answers go to standard output.

Usage: python -m shaderlab.gpu.worker LIBRARY DEVICE_INDEX PARENT_PID
"""

import contextlib
import ctypes
import os
import pickle
import signal
import sys
from pathlib import Path
from typing import Any

from .structs import Unsupported
from .vulkan import Compiler, Failed, Instance

_DEVICES = 4  # kept open, one for each application and set of features
_PR_SET_PDEATHSIG = 1


def _be_expendable(parent: int) -> None:
    """Die with the parent even while a driver hangs, leave no core file, and go first if memory runs out."""
    if sys.platform == "linux":
        import resource

        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        if os.getppid() != parent:
            sys.exit()
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with contextlib.suppress(OSError):
            Path("/proc/self/oom_score_adj").write_text("1000")


def main(library: str, index: int, parent: int) -> None:
    _be_expendable(parent)
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # drivers print
    compilers: dict[str, Compiler] = {}

    def answer(job: dict[str, Any]) -> dict[str, Any]:
        try:
            if not job:
                return {"status": "ok", **Instance(library, index, {}).describe()}
            settings = job.pop("settings")
            if repr(settings) not in compilers:
                if len(compilers) == _DEVICES:
                    compilers.pop(next(iter(compilers))).close()
                compilers[repr(settings)] = Compiler(library, index, settings)
        except (Failed, Unsupported, OSError, TypeError, AttributeError) as error:
            return {"status": "failed", "error": str(error), "passing": True}
        os.ftruncate(
            2, os.lseek(2, 0, os.SEEK_SET)
        )  # so that a crash is reported with this job's words alone
        try:
            return compilers[repr(settings)].compile(**job)
        except Unsupported as error:
            return {"status": "unsupported", "error": str(error)}
        except Failed as error:
            return {
                "status": "failed",
                "error": str(error),
                "passing": "MEMORY" in str(error) or "LOST" in str(error),
            }
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            return {"status": "failed", "error": f"the pipeline's state is malformed: {error!r}"}

    with contextlib.suppress(EOFError):
        while True:
            pickle.dump(answer(pickle.load(sys.stdin.buffer)), answers)
            answers.flush()


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
