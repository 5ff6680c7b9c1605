"""Modules for the tests of capabilities, post-processing and device support."""

import numpy as np
from oracles import assemble

import shaderlab as sl
from shaderlab.analysis.capabilities.needs import name_of
from shaderlab.analysis.capabilities.verdicts import declarations


def module(declares="", types="", code="", *, notes="", stage="GLCompute", interface="", version="1.3"):
    """A module with one entry point, from parts in which `;` ends a line. It declares Shader too."""
    names = ["Shader", *declares.split()]
    modes = {"GLCompute": "LocalSize 1 1 1", "Fragment": "OriginUpperLeft"}
    physical = "PhysicalStorageBufferAddresses" in names
    lines = [
        *(f"OpCapability {name}" for name in names if not name.startswith("SPV_")),
        *(f'OpExtension "{name}"' for name in names if name.startswith("SPV_")),
        *(line for line in notes.split(";") if "OpExtInstImport" in line),
        f"OpMemoryModel {'PhysicalStorageBuffer64' if physical else 'Logical'} GLSL450",
        f'OpEntryPoint {stage} %main "main" {interface}',
        f"OpExecutionMode %main {modes[stage]}" if stage in modes else "",
        *(line for line in notes.split(";") if "OpExtInstImport" not in line),
        "%void = OpTypeVoid; %fn = OpTypeFunction %void; %float = OpTypeFloat 32; %uint = OpTypeInt 32 0",
        "%zero = OpConstant %uint 0; %one = OpConstant %uint 1; %real = OpConstant %float 1",
        types,
        "%main = OpFunction %void None %fn; %entry = OpLabel",
        code,
        "OpReturn; OpFunctionEnd",
    ]
    return assemble("\n".join(lines).replace(";", "\n"), version)


def statuses(spirv):
    sets = sl.capability_sets(sl.load(spirv))
    return dict(zip(sets.name, sets.status, strict=True))


def declared(spirv):
    return [name_of(feature) for _, feature in declarations(np.frombuffer(spirv, "<u4").tolist())]


def without(spirv, *names):
    """The module without these capabilities and extensions."""
    words = np.frombuffer(spirv, "<u4").tolist()
    for at, feature in reversed(list(declarations(words))):
        if name_of(feature) in names:
            del words[at : at + (words[at] >> 16)]
    return np.array(words, "<u4").tobytes()


def swapped(spirv):
    return np.frombuffer(spirv, "<u4").byteswap().tobytes()
