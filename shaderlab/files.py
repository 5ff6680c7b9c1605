"""Where shaderlab keeps things, and how it writes them."""

import os
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

StrPath = str | os.PathLike[str]


def bundled(folder: str) -> Path:
    """`data` or `notebooks`: inside the package in a wheel, beside it in a checkout."""
    package = Path(__file__).parent
    return package / folder if (package / folder).is_dir() else package.parent / folder


def cache_dir() -> Path:
    return Path(os.environ.get("SHADERLAB_CACHE") or platformdirs.user_cache_dir("shaderlab")).absolute()


def find_tool(name: str) -> str | None:
    """A program beside this Python (its environment need not be activated), or on PATH."""
    return shutil.which(name, path=os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]))


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` on success, so a failed write leaves the old file whole."""
    target = Path(path).resolve()
    if target.exists() and not target.is_file():  # /dev/stdout or a pipe must stay what it is
        yield Path(path)
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    temporary = target.with_name(f".{secrets.token_hex(6)}{target.suffix}")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        if target.exists():
            shutil.copymode(target, temporary)
        temporary.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        temporary.unlink(missing_ok=True)
