"""What a device offers, and what of that a module or pipeline lacks, by the Vulkan registry's rules."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..spirv import grammar
from . import registry

# What each SPIR-V minor version takes.
_SPIRV = [
    [],
    *[["VK_VERSION_1_1"]] * 3,
    ["VK_VERSION_1_2", "VK_KHR_spirv_1_4"],
    ["VK_VERSION_1_2"],
    ["VK_VERSION_1_3"],
]


@dataclass(frozen=True, eq=False)
class Device:
    """Features and properties go by `registry.key`, whichever struct held them."""

    name: str
    api_version: tuple[int, int]
    extensions: frozenset[str]
    features: frozenset[str]
    properties: Mapping[str, Any] = field(default_factory=dict)  # limits too

    @classmethod
    def from_structs(
        cls,
        name: str,
        api_version: tuple[int, int],
        extensions: Iterable[str],
        structs: Mapping[str, Mapping[str, Any]],
    ) -> "Device":
        """From `VkPhysicalDevice*Features` and `*Properties` structs by name. Bit masks are numbers."""
        features, properties = set(), {}

        def add(struct: str, members: Mapping[str, Any]) -> None:
            for member, value in members.items():
                if isinstance(value, Mapping) and member in ("features", "properties", "limits"):
                    add(struct, value)
                elif "Features" not in struct:
                    properties[registry.key(struct, member)] = value
                elif value:
                    features.add(registry.key(struct, member))

        for struct, members in structs.items():
            add(struct, members)
        return cls(name, api_version, frozenset(extensions), frozenset(features), properties)

    @cached_property
    def offered(self) -> frozenset[str]:
        return registry.offered(self.api_version, self.extensions)

    def _has(self, way: registry.Way) -> bool:
        if way.feature:  # a device that has the feature has what provides it
            return way.feature in self.features
        if way.property and way.value:
            bit = 1 if way.value == "VK_TRUE" else registry.constant(way.value)
            return bool(self.properties.get(way.property, 0) & bit)
        return registry.provided(way.providers, self.offered)

    def lacks(self, name: str) -> str | None:
        """What this device would need to accept a SPIR-V capability or extension. None if it accepts it."""
        ways = spirv_ways(name)
        if not ways:
            return f"{name} (not in Vulkan)"
        if any(self._has(way) for way in ways):
            return None
        wanted = [
            w.feature or (w.property if w.value == "VK_TRUE" else w.value) or w.providers[0] for w in ways
        ]
        return " or ".join(dict.fromkeys(wanted))

    def missing(
        self, capabilities: Iterable[str], extensions: Iterable[str], spirv_version: int
    ) -> list[str]:
        """The features, extensions and versions that a module needs and this device lacks.

        `spirv_version` is the header's word.
        """
        found = [self.lacks(name) for name in (*capabilities, *extensions)]
        minor = spirv_version >> 8 & 0xFF
        if minor >= len(_SPIRV) or not registry.provided(_SPIRV[minor], self.offered):
            found.append(f"SPIR-V 1.{minor}")
        return list(dict.fromkeys(filter(None, found)))


def spirv_ways(name: str) -> list[registry.Way]:
    """The registry's ways to support a capability, under any of its names, or an extension."""
    entry = grammar.entries("Capability").get(grammar.values("Capability").get(name, -1))
    return [
        way for alias in ([entry.name, *entry.aliases] if entry else [name]) for way in registry.ways(alias)
    ]
