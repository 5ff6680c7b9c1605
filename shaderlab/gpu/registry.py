"""The Vulkan registry, from the table that tools/generate_registry.py writes."""

from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import NamedTuple

import orjson

_DATA = orjson.loads(Path(__file__).with_name("registry.json").read_bytes())

SCALARS: dict[str, str] = _DATA["scalars"]  # the C type of each enum, flags and handle type
ALIASES: dict[str, str] = _DATA["aliases"]  # today's name of each renamed struct
BY_S_TYPE: dict[int, str] = {row[0]: name for name, row in _DATA["structs"].items() if row[0] is not None}


class Member(NamedTuple):
    name: str
    type: str
    pointers: int
    length: str | None  # the member that counts its elements
    shape: list[int]  # of a fixed array


class Struct(NamedTuple):
    s_type: int | None
    union: bool
    providers: list[str]  # versions and extensions of which any one will do; empty for Vulkan 1.0
    extends: list[str]
    members: list[Member]


class Way(NamedTuple):
    """One way for a device to accept a SPIR-V capability or extension."""

    providers: list[str]
    feature: str | None
    property: str | None
    value: str | None  # VK_TRUE, or the name of a bit that the property must have


def is_struct(name: str) -> bool:
    return ALIASES.get(name, name) in _DATA["structs"]


@cache
def struct(name: str) -> Struct:
    s_type, union, providers, extends, members = _DATA["structs"][ALIASES.get(name, name)]
    return Struct(s_type, union, providers, extends, [Member(*member) for member in members])


@cache
def extending(name: str) -> list[str]:
    return [other for other, row in _DATA["structs"].items() if name in row[3]]


def key(struct: str, member: str) -> str:
    """The one name of a feature or property, whichever struct holds it."""
    return _DATA["keys"].get(f"{ALIASES.get(struct, struct)}.{member}", member)


@cache
def values(type: str) -> dict[int, tuple[str, list[str]]]:
    """The name and providers of each value of an enum, or each bit of a flags type."""
    return {value: (name, providers) for name, value, providers in _DATA["values"].get(type, ())}


@cache
def constant(name: str) -> int:
    """The number that a name such as VK_FORMAT_D32_SFLOAT stands for. Raises KeyError."""
    for rows in _DATA["values"].values():
        for known, value, _ in rows:
            if known == name:
                return value
    raise KeyError(name)


def ways(name: str) -> list[Way]:
    """How a SPIR-V capability or extension can be supported. Empty if Vulkan does not allow it."""
    return [Way(*row) for row in _DATA["spirv"].get(name, ())]


def offered(api_version: tuple[int, int], extensions: Collection[str]) -> frozenset[str]:
    """The providers that a device has: its extensions, and each version up to its own."""
    return frozenset([*extensions, *(f"VK_VERSION_1_{minor}" for minor in range(api_version[1] + 1))])


def provided(providers: list[str], offered: Collection[str]) -> bool:
    return not providers or any(provider in offered for provider in providers)
