"""What the grammar says that each instruction and enumerant needs."""

from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

from ...spirv import grammar, operands

Feature = int | str  # a capability's number, or an extension's name
CAPABILITIES: dict[Feature, grammar.Entry] = {e.value: e for e in grammar.entries("Capability").values()}
KINDS = ("capability", "extension")
NEVER = 1 << 32  # a version after all others


class Strength(IntEnum):
    MUST = 0  # required if declared, missing if not
    SHOULD = 1  # required if declared; the specifications do not plainly demand it
    MAY = 2  # undecided if declared


MUST, SHOULD, MAY = Strength


class Need(NamedTuple):
    options: tuple[Feature, ...]  # any one will do; the best comes first
    strength: Strength = MUST
    until: int = NEVER  # the SPIR-V version that made it core


# A mention of these needs no capability: blocks of built-ins list all members, and compilers put every
# kind of memory in a full barrier. Rules see to the built-ins' use.
_MENTIONS = {"ClipDistance": None, "CullDistance": None, "PointSize": None, "AtomicCounterMemory": SHOULD}
# What else enables an enumerant, that the grammar leaves out.
_ALSO = {
    **dict.fromkeys(("Reduce", "InclusiveScan", "ExclusiveScan"), "SPV_AMD_shader_ballot"),
    **dict.fromkeys(("GatherDQCOM", "GatherH2QCOM", "GatherV2QCOM"), "ImageGatherExtendedModesQCOM"),
    "Gather4x1QCOM": "ImageGatherLinearQCOM",
}


def need(names: Iterable[str], strength: Strength = MUST, until: int | None = None) -> Need:
    numbers = grammar.values("Capability")
    options = (name if name.startswith("SPV_") else numbers[name] for name in names)
    return Need(tuple(dict.fromkeys(options)), strength, until or NEVER)


def any_extension(entry: grammar.Entry, strength: Strength, until: int | None) -> Need:
    return need(sorted(entry.extensions, key=lambda name: not name.startswith("SPV_KHR")), strength, until)


def kind_of(feature: Feature) -> str:
    return KINDS[isinstance(feature, str)]


@lru_cache(1024)
def name_of(feature: Feature) -> str:
    return feature if isinstance(feature, str) else grammar.name("Capability", feature)


@lru_cache(1024)
def implied(feature: Feature) -> frozenset[Feature]:
    """A feature and all that declaring it declares."""
    names = CAPABILITIES[feature].capabilities if feature in CAPABILITIES else []
    return frozenset([feature]).union(*map(implied, need(names).options))


def closure(features: Iterable[Feature]) -> set[Feature]:
    return set().union(*map(implied, features))


def of_row(kind: str, entry: grammar.Entry | None) -> tuple[Need, ...]:
    """The needs of a row of `operands.rows()`."""
    if kind in ("", "Capability"):
        return ()
    if entry is None:  # any value of the kind
        names = [name for value in grammar.entries(kind).values() for name in value.capabilities]
        return (need(names + ["VulkanMemoryModelDeviceScope"] * (kind == "Scope"), MAY),) if names else ()
    needs = []
    strength = _MENTIONS.get(entry.name, MUST)
    enablers = entry.capabilities + _ALSO.get(entry.name, "").split()
    if enablers and strength is not None:
        needs.append(need(sorted(enablers, key=lambda name: name.endswith("NV")), strength))
    if entry.extensions:
        # An instruction that has a capability of its own gets its extension through that.
        enabled = kind == "Op" and entry.capabilities not in ([], ["Shader"])
        until = None if kind in operands.SETS else entry.version
        needs.append(any_extension(entry, SHOULD if enabled else MUST, until))
    return tuple(needs)
