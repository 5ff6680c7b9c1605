"""Post-processing of files and folders."""

import os
from pathlib import Path

import pandas as pd

from ..corpus import paths as finder
from ..files import StrPath, replacing
from ..spirv.table import MAGIC_BYTES, SpirvError
from .postprocess import ACTIONS, Edit, describe, rewrite

DEFAULT_OUTPUT = "fixed"


def _is_spirv(path: Path) -> bool:
    if path.suffix == ".spv" and not path.name.startswith("._"):
        return True
    try:
        with path.open("rb") as file:
            return file.read(4) in MAGIC_BYTES
    except OSError:
        return False


def _destinations(names: dict[Path, Path], folder: Path) -> dict[Path, Path]:
    """Where each input goes. Raises ValueError if that would replace an input or leave the folder."""
    if folder.exists() and not folder.is_dir():
        raise ValueError(f"the output {folder} is not a folder")
    inputs = {(status.st_dev, status.st_ino) for status in map(os.stat, filter(Path.exists, names))}
    destinations = {source: folder / name for source, name in names.items()}
    for path in destinations.values():
        if path.exists() and (path.stat().st_dev, path.stat().st_ino) in inputs:
            raise ValueError(f"{path} is an input: choose another output, or ask to fix in place")
        if not Path(os.path.realpath(path)).is_relative_to(os.path.realpath(folder)):
            raise ValueError(f"{path} is a link that leads out of the output folder")
    return destinations


def fix(
    *paths: StrPath, output: StrPath | None = None, in_place: bool = False, trim: bool = False
) -> pd.DataFrame:
    """Run `postprocess` on SPIR-V files, folders and globs, and list the changes.

    Every module is written under the folder `output` (default: fixed) by its name; for one file, `output`
    may be a path ending in .spv. With `in_place`, the modules that change replace their files instead.
    A file that cannot be read, parsed or written gets a row whose action is "error", and the rest go on.
    """
    if in_place and output is not None:
        raise ValueError("give either an output or in_place, not both")
    rows: list[tuple[str, Edit]] = []

    def failed(name: StrPath, error: Exception) -> None:
        cause = f"{error.strerror}: {error.filename or name}" if isinstance(error, OSError) else str(error)
        rows.append((finder.printable(str(name)), Edit(0, 0, [], "error", "", "", cause)))

    given = [finder.resolve(os.fspath(path)) for path in paths]
    found = [(Path(file), one.single) for one in given for file in finder.files(one, failed)]
    sources = [file for file, named in found if named or _is_spirv(file)]
    if not sources:
        raise ValueError(f"no SPIR-V files in {', '.join(one.given for one in given) or 'an empty list'}")
    root = os.path.commonpath([one.folder for one in given])
    names = {source: source.relative_to(root) for source in sources}

    target = Path(DEFAULT_OUTPUT if output is None else output).expanduser()
    if in_place:
        destinations = {source: source for source in names}
    elif len(given) == 1 and given[0].single and target.suffix == ".spv" and not target.is_dir():
        destinations = _destinations({sources[0]: Path(target.name)}, target.parent)
    else:
        destinations = _destinations(names, target)

    for source, destination in destinations.items():
        try:
            fixed, edits = rewrite(bytes(finder.read(str(source))[0]), trim)
            if edits or not in_place:
                with replacing(destination) as temporary:
                    temporary.write_bytes(fixed)
        except (OSError, SpirvError) as error:
            failed(names[source], error)
        else:
            rows += [(finder.printable(str(names[source])), edit) for edit in edits]
    modules = pd.Categorical(pd.array([name for name, _ in rows], "str"))
    return pd.DataFrame({"module": modules, **describe([edit for _, edit in rows], (*ACTIONS, "error"))})
