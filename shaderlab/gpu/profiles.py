"""Devices from Vulkan Profiles files, which is also what `vulkaninfo --json` and vulkan.gpuinfo.org write."""

import json
import re
import warnings
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from typing import Any

from ..files import StrPath
from . import registry
from .requirements import Device

MAX_FILE = 64 << 20  # bytes
OURS = "VP_SHADERLAB_"  # such a profile records a target, whose name is its label
OPERATIONS = "subgroupSupportedOperations"

# What a profile promises: ("extension", name), ("feature", name), ("property", name), ("operation", bit).
Promises = frozenset[tuple[str, Any]]

# The features behind SPIR-V capabilities that each Vulkan 1.x demands. Profiles may leave them unsaid.
CORE_FEATURES = {
    1: "multiview",
    3: "bufferDeviceAddress shaderDemoteToHelperInvocation shaderIntegerDotProduct vulkanMemoryModel"
    " vulkanMemoryModelDeviceScope",
    4: "imageCubeArray sampleRateShading shaderExpectAssume shaderFloatControls2 shaderImageGatherExtended"
    " shaderInt16 shaderInt8 shaderSampledImageArrayDynamicIndexing shaderStorageBufferArrayDynamicIndexing"
    " shaderStorageImageArrayDynamicIndexing shaderStorageTexelBufferArrayDynamicIndexing"
    " shaderUniformBufferArrayDynamicIndexing shaderUniformTexelBufferArrayDynamicIndexing"
    " storageBuffer16BitAccess storageBuffer8BitAccess variablePointers variablePointersStorageBuffer"
    " shaderSubgroupRotate",
}


class _NoProfiles(ValueError):
    pass


def _document(path: Path) -> dict[str, Any]:
    if path.stat().st_size > MAX_FILE:
        raise ValueError(f"it passes the limit of {MAX_FILE >> 20} MiB")
    document = json.loads(path.read_bytes())
    if not isinstance(document, dict) or not {"profiles", "capabilities"} <= document.keys():
        raise _NoProfiles(
            "no `profiles` and `capabilities`: use a Vulkan Profiles file, as a recent vulkaninfo writes"
        )
    if not isinstance(document["profiles"], dict):
        raise ValueError("`profiles` is not an object: early drafts of the format are not read")
    return document


@cache
def _operation_bits() -> dict[str, int]:
    """By name up to "_BIT", since a bit may be listed under an older vendor suffix."""
    return {
        name.partition("_BIT")[0]: bit for bit, (name, _) in registry.values("VkSubgroupFeatureFlags").items()
    }


def _block(block: dict[str, Any]) -> Promises:
    """A feature that is stated to be false is promised as "absent"."""
    promises: set[tuple[str, Any]] = {("extension", name) for name in block.get("extensions", {})}
    for section in ("features", "properties"):
        for struct, members in block.get(section, {}).items():
            for member, value in members.get("features", members).items():
                key = registry.key(struct, member)
                if section == "features":
                    if value not in (True, False):
                        raise ValueError(f"{struct}.{member} is {value!r}, not true or false")
                    promises.add(("feature" if value else "absent", key))
                elif key == OPERATIONS:
                    bits = _operation_bits()
                    own = (
                        [value]
                        if isinstance(value, int)
                        else [bits.get(v.partition("_BIT")[0], 0) for v in value]
                    )
                    promises |= {("operation", bit) for bit in bits.values() for mask in own if mask & bit}
                elif value in (True,):
                    promises.add(("property", key))
    return frozenset(promises)


class _Reader:
    def __init__(self, paths: list[Path]) -> None:
        self.paths = paths
        self.document = cache(_document)

    def holder(self, name: str, path: Path) -> Path:
        """The file that defines a profile: this one, another that was given, or one beside this one."""
        for candidate in (path, *self.paths, *sorted(path.parent.glob("*.json"))):
            try:
                if name in self.document(candidate)["profiles"]:
                    return candidate
            except (OSError, ValueError, RecursionError):
                continue  # it is reported if it was asked for
        raise ValueError(f"it builds on the profile {name}: give that file too, or put it in the same folder")

    def promises(self, name: str, path: Path) -> Iterator[Promises]:
        """Of a profile and those that it builds on. Of alternatives, only what all of them offer counts."""
        pending, seen = [(name, path)], {name}
        for name, path in pending:
            profile, blocks = self.document(path)["profiles"][name], self.document(path)["capabilities"]
            for item in profile["capabilities"]:
                alternatives = [item] if isinstance(item, str) else item
                yield frozenset.intersection(*(_block(blocks[one]) for one in alternatives))
            pending += [
                (base, self.holder(base, path)) for base in profile.get("profiles", []) if base not in seen
            ]
            seen.update(profile.get("profiles", []))

    def device(self, name: str, path: Path) -> Device:
        profile = self.document(path)["profiles"][name]
        version = re.match(r"1\.(\d+)", profile["api-version"])
        if not version:
            raise ValueError(f"the api-version of {name} is {profile['api-version']!r}, not 1.x")
        promises, minor = frozenset().union(*self.promises(name, path)), int(version[1])

        def of(kind: str) -> frozenset:
            return frozenset(value for own, value in promises if own == kind)

        core = {one for since, names in CORE_FEATURES.items() if since <= minor for one in names.split()}
        basic = {registry.constant("VK_SUBGROUP_FEATURE_BASIC_BIT")} if minor else set()
        properties = dict.fromkeys(of("property"), 1) | {OPERATIONS: sum(of("operation") | basic)}
        title = profile["label"] if name.startswith(OURS) else name
        return Device(title, (1, minor), of("extension"), of("feature") | core - of("absent"), properties)

    def devices(self, path: Path) -> list[Device]:
        try:
            return [self.device(name, path) for name in self.document(path)["profiles"]]
        except KeyError as error:
            raise ValueError(f"{path}: {error} is not defined") from None
        except (TypeError, AttributeError, RecursionError) as error:
            raise ValueError(f"{path}: not in the form of a Vulkan Profiles file ({error})") from None
        except ValueError as error:
            raise (_NoProfiles if isinstance(error, _NoProfiles) else ValueError)(
                f"{path}: {error}"
            ) from None


def read_profiles(paths: Iterable[StrPath]) -> list[Device]:
    """A device for each profile in these files and folders, with what the profile guarantees.

    A bad file raises ValueError if it was named. In a folder it gives a warning; other JSON is skipped.
    """
    given = [Path(path).expanduser() for path in paths]
    files = {path: sorted(path.rglob("*.json")) if path.is_dir() else [path] for path in given}
    reader = _Reader([file for own in files.values() for file in own])
    found: list[Device] = []
    for path, own in files.items():
        before = len(found)
        for file in own:
            try:
                found += reader.devices(file)
            except (OSError, ValueError) as error:
                if file == path:
                    raise
                if not isinstance(error, _NoProfiles):
                    warnings.warn(str(error), stacklevel=2)
        if len(found) == before:
            raise ValueError(f"no Vulkan profiles in {path}")
    return found
