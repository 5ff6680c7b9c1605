"""Record what the default targets' drivers offer, as the Vulkan Profiles file data/devices.json.

Usage: python tools/record_devices.py    (after `shaderlab drivers` has installed them)

Only the extensions, features and properties that decide whether a device accepts SPIR-V are kept.
"""

import json
import re
from collections import defaultdict
from pathlib import Path

from shaderlab.gpu import registry
from shaderlab.gpu.device import Compiler, compilers
from shaderlab.gpu.profiles import CORE_FEATURES, OPERATIONS, OURS
from shaderlab.gpu.requirements import spirv_ways

OUT = Path(__file__).parent.parent / "data" / "devices.json"
WAYS = [way for name in registry._DATA["spirv"] for way in spirv_ways(name)]


def homes(core: list[str], head: str) -> dict[str, tuple[str, str]]:
    """The struct and member of each feature or property, by its key. A version's own structs come last."""
    structs = sorted([*core, *registry.extending(head)], key=lambda name: "Vulkan1" not in name)
    return {registry.key(s, m.name): (s, m.name) for s in structs for m in registry.struct(s).members}


def structs(values: dict, home: dict[str, tuple[str, str]]) -> dict:
    found: dict = defaultdict(dict)
    for key, value in sorted(values.items()):
        found[home[key][0]][home[key][1]] = value
    return found


def block(compiler: Compiler) -> dict:
    device = compiler.device
    providers = {"VK_KHR_spirv_1_4", *(provider for way in WAYS for provider in way.providers)}
    features = {way.feature: True for way in WAYS if way.feature in device.features}
    core = " ".join(names for since, names in CORE_FEATURES.items() if since <= device.api_version[1])
    features |= {name: False for name in core.split() if name not in features}
    properties: dict = {
        way.property: True for way in WAYS if way.property and device.properties.get(way.property)
    }
    bits = registry.values("VkSubgroupFeatureFlags")
    properties[OPERATIONS] = [name for bit, (name, _) in bits.items() if device.properties[OPERATIONS] & bit]
    return {
        "extensions": dict.fromkeys(sorted(providers & device.extensions), 1),
        "features": structs(features, homes(["VkPhysicalDeviceFeatures"], "VkPhysicalDeviceFeatures2")),
        "properties": structs(properties, homes([], "VkPhysicalDeviceProperties2")),
    }


def main() -> None:
    found = compilers()
    profiles = {
        OURS + re.sub(r"\W", "_", one.target): {
            "version": 1,
            "api-version": f"1.{one.device.api_version[1]}.0",
            "label": one.target,
            "description": f"{one.architecture}, as {one.driver} {one.version} reports it",
            "capabilities": [one.target],
        }
        for one in found
    }
    sections = {"profiles": profiles, "capabilities": {one.target: block(one) for one in found}}
    texts = [
        f'"{section}": {{\n'
        + ",\n".join(f'"{key}": {json.dumps(value)}' for key, value in rows.items())
        + "\n}"
        for section, rows in sections.items()
    ]
    OUT.write_text("{\n" + ",\n".join(texts) + "\n}\n")


if __name__ == "__main__":
    main()
