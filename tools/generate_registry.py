"""Generate shaderlab/gpu/registry.json from LunarG's `vulkan-object`, which is too slow to load in workers.

Usage: python tools/generate_registry.py
"""

import json
import re
from collections import defaultdict
from pathlib import Path

from vulkan_object import get_vulkan_object

OUT = Path(__file__).parent.parent / "shaderlab" / "gpu" / "registry.json"
vk = get_vulkan_object()

# Structs that are kept with all that they point to, and all that extends them.
EXTENSIBLE = """GraphicsPipelineCreateInfo ComputePipelineCreateInfo RayTracingPipelineCreateInfoKHR
    PipelineLayoutCreateInfo DescriptorSetLayoutCreateInfo SamplerCreateInfo SamplerYcbcrConversionCreateInfo
    RenderPassCreateInfo RenderPassCreateInfo2 PhysicalDeviceFeatures2 PhysicalDeviceProperties2"""
PLAIN = """InstanceCreateInfo DeviceCreateInfo ExtensionProperties ShaderModuleCreateInfo FormatProperties
    PipelineInfoKHR PipelineExecutableInfoKHR PipelineExecutablePropertiesKHR PipelineExecutableStatisticKHR
    PipelineExecutableInternalRepresentationKHR CooperativeMatrixPropertiesKHR"""
SCALARS = {"VkBool32": "uint32_t", "VkSampleMask": "uint32_t", "VkDeviceSize": "uint64_t"}
SCALARS |= {"VkDeviceAddress": "uint64_t", **dict.fromkeys(vk.enums, "int32_t")}
SCALARS |= {name: f"uint{t.bitWidth}_t" for name, t in (vk.flags | vk.bitmasks).items()}
SCALARS |= dict.fromkeys(vk.handles, "handle")
C_TYPES = {
    "char",
    "void",
    "float",
    "double",
    "size_t",
    *(f"{u}int{8 << n}_t" for u in ("", "u") for n in range(4)),
}
ALIASES = {alias: s.name for s in vk.structs.values() for alias in s.aliases}
BIT_ALIASES = {alias: f.name for mask in vk.bitmasks.values() for f in mask.flags for alias in f.aliases}
S_TYPES = {f.name: f.value for f in vk.enums["VkStructureType"].fields}


def providers(thing) -> list[str]:
    """The versions and extensions of which any one provides it. Empty for Vulkan 1.0."""
    found = {*thing.definingRequirements, *thing.extensions}
    for name in getattr(thing, "aliases", []):
        for table in (vk.aliasTypeRequirements, vk.aliasFieldRequirements, vk.aliasFlagRequirements):
            found.update(table.get(name, {}))
    return [] if "VK_VERSION_1_0" in found else sorted(found)


def member(m) -> list:
    """The fields of `registry.Member`, in order."""
    shape = [int(n) if n.isdigit() else vk.constants[n].value for n in m.fixedSizeArray]
    return [m.name, ALIASES.get(m.type, m.type), m.cDeclaration.count("*") or int(m.pointer), m.length, shape]


def collect(name: str, extensible: bool, found: dict) -> None:
    struct = vk.structs.get(ALIASES.get(name, name))
    if struct is None or struct.name in found:
        return
    types = {ALIASES.get(m.type, m.type) for m in struct.members if not m.pointer}
    if types - SCALARS.keys() - C_TYPES - vk.structs.keys() or any(m.bitFieldWidth for m in struct.members):
        return  # it holds a type of some platform
    found[struct.name] = struct
    for other in [m.type for m in struct.members] + (struct.extendedBy if extensible else []):
        collect(other, extensible, found)


def keys(structs: list) -> dict[str, str]:
    """A feature's or property's one name, where that is not the member's own.

    Promoted members take the core name. Where unrelated members share a name, vendors' get their suffix.
    """
    found, owners = {}, defaultdict(list)
    for struct in structs:
        for m in struct.members[2:]:
            if alias := getattr(m.capabilityAlias, "struct", None):
                if struct.name.startswith("VkPhysicalDeviceVulkan1") and m.capabilityAlias.member != m.name:
                    found[f"{ALIASES.get(alias, alias)}.{m.capabilityAlias.member}"] = m.name
            elif not struct.name.startswith("VkPhysicalDeviceVulkan1"):
                owners[m.name].append(struct.name)
    for name, sharing in owners.items():
        suffixes = {struct: re.search("[A-Z]*$", struct)[0] for struct in sharing}
        ranked = sorted(sharing, key=lambda s: ["", "KHR", "EXT", suffixes[s]].index(suffixes[s]))
        found |= {f"{struct}.{name}": name + suffixes[struct] for struct in ranked[1:]}
    return found


def main() -> None:
    structs: dict = {}
    for names, extensible in ((EXTENSIBLE, True), (PLAIN, False)):
        for name in names.split():
            collect(f"Vk{name}", extensible, structs)
    used = {m.type for struct in structs.values() for m in struct.members}
    described = [
        [s for s in structs.values() if f"VkPhysicalDevice{kind}2" in s.extends]
        for kind in ("Features", "Properties")
    ]
    renamed = keys(described[0]) | keys(described[1])
    values = {
        name: [(f.name, f.value, providers(f)) for f in t.fields]
        for name, t in vk.enums.items()
        if name in used
    }
    del values["VkStructureType"]
    values["VkResult"] = [(f.name, f.value, []) for f in vk.enums["VkResult"].fields]
    for name, flags in vk.flags.items():
        if name in used and flags.bitmaskName in vk.bitmasks:
            values[name] = [(f.name, f.value, providers(f)) for f in vk.bitmasks[flags.bitmaskName].flags]

    def way(enable) -> list:
        """The fields of `registry.Way`, in order."""
        struct, name = enable.struct or enable.property, enable.feature or enable.member
        key = renamed.get(f"{ALIASES.get(struct, struct)}.{name}", name)
        requires = enable.version or enable.extension or enable.requires
        value = BIT_ALIASES.get(enable.value, enable.value)
        return [requires.split(","), enable.feature and key, enable.member and key, value]

    registry = {
        "version": vk.headerVersionComplete,
        "scalars": {name: base for name, base in SCALARS.items() if name in used},
        "aliases": {alias: name for alias, name in ALIASES.items() if name in structs},
        "keys": renamed,
        "structs": {
            name: [S_TYPES.get(s.sType), s.union, providers(s), s.extends, [member(m) for m in s.members]]
            for name, s in structs.items()
        },
        "values": values,
        "spirv": {entry.name: [way(enable) for enable in entry.enable] for entry in vk.spirv},
    }
    OUT.write_text(json.dumps(registry, separators=(",", ":")).replace(']],"', ']],\n"') + "\n")


if __name__ == "__main__":
    main()
