"""What a pipeline asks of a device. Drivers crash or miscompile on what they lack, so we check first."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ..corpus.state import State, is_library, own_stages, with_libraries
from ..spirv import grammar, op, stages
from ..spirv.constants import scalar
from ..spirv.module import string
from ..spirv.reflect import Shader
from . import registry
from .requirements import Device, spirv_ways

_STAGE_FEATURES = {"geometry": "geometryShader", "task": "taskShader", "mesh": "meshShader"}
_STAGE_FEATURES |= dict.fromkeys(("tess_control", "tess_evaluation"), "tessellationShader")
_STAGE_FEATURES |= dict.fromkeys(stages.RAY_TRACING, "rayTracingPipeline")
# What each stage is called in the names of limits.
_IN_LIMITS = {"tess_control": "TessellationControlPerVertex", "tess_evaluation": "TessellationEvaluation"}
_MODE_LIMITS = {
    ("geometry", "OutputVertices"): "maxGeometryOutputVertices",
    ("geometry", "Invocations"): "maxGeometryShaderInvocations",
    ("tess_control", "OutputVertices"): "maxTessellationPatchSize",
    ("mesh", "OutputVertices"): "maxMeshOutputVertices",
    ("mesh", "OutputPrimitivesEXT"): "maxMeshOutputPrimitives",
}
# Members of any struct of the state that need a feature when they are not zero.
_STATE_FEATURES = {
    "depthClampEnable": "depthClamp",
    "polygonMode": "fillModeNonSolid",
    "sampleShadingEnable": "sampleRateShading",
    "alphaToOneEnable": "alphaToOne",
    "depthBoundsTestEnable": "depthBounds",
    "logicOpEnable": "logicOp",
    "viewMask": "multiview",
    "viewMasks": "multiview",
    "requiredSubgroupSize": "subgroupSizeControl",
    "rasterizationStream": "geometryStreams",
    "mutableDescriptorTypeLists": "mutableDescriptorType",
    "ycbcrModel": "samplerYcbcrConversion",
}
# Members whose value, or whose length, has a limit.
_STATE_LIMITS = {
    "setLayouts": "maxBoundDescriptorSets",
    "colorAttachments": "maxColorAttachments",
    "colorAttachmentFormats": "maxColorAttachments",
    "viewportCount": "maxViewports",
    "patchControlPoints": "maxTessellationPatchSize",
    "maxPipelineRayRecursionDepth": "maxRayRecursionDepth",
    "requiredSubgroupSize": "maxSubgroupSize",
}
_ROBUSTNESS = {
    "robustBufferAccess",
    "robustBufferAccess2",
    "robustImageAccess",
    "robustImageAccess2",
    "nullDescriptor",
}
_MATRIX_ROLES = (("A", "M", "K"), ("B", "K", "N"), ("CResult", "M", "N"))  # by use: types, rows, columns


@dataclass
class Needs:
    spirv_version: int = 0
    spirv: dict[str, None] = field(default_factory=dict)  # capabilities and extensions, in order
    features: set[str] = field(default_factory=set)
    limits: dict[tuple[str, int | None], int] = field(default_factory=dict)  # by name, and index in it
    bits: set[tuple[str, int, str]] = field(default_factory=set)  # a property, a bit of it, and its name
    least_subgroup: int | None = None
    matrices: set[tuple[int, str, int, int, int]] = field(
        default_factory=set
    )  # use, type, scope, rows, columns

    def limit(self, name: str, value: int, index: int | None = None) -> None:
        self.limits[name, index] = max(self.limits.get((name, index), 0), value)

    def add_shader(self, shader: Shader) -> None:
        module, stage = shader.module, shader.stage
        capabilities = [grammar.name("Capability", inst.args[0]) for inst in module.all(op.Capability)]
        self.spirv |= dict.fromkeys(
            capabilities + [string(inst.args)[0] for inst in module.all(op.Extension)]
        )
        self.spirv_version = max(self.spirv_version, module.version)
        if stage in _STAGE_FEATURES and "MeshShadingNV" not in capabilities:
            self.features.add(_STAGE_FEATURES[stage])
        if "LocalSizeId" in shader.modes:
            self.features.add("maintenance4")
        if len(module.entry_points) == 1 and any(name.startswith("GroupNonUniform") for name in capabilities):
            self.bits.add(("subgroupSupportedStages", stages.BITS.get(stage, 0), stage))
        for mode, args in shader.modes.items():
            if (stage, mode) in _MODE_LIMITS:
                self.limit(_MODE_LIMITS[stage, mode], args[0])
        title = _IN_LIMITS.get(stage, stage.title())
        if size := shader.constants.workgroup_size(shader.entry):
            if 0 in size:
                raise ValueError(f"its workgroup size is {'x'.join(map(str, size))}")
            self.limit(f"max{title}WorkGroupInvocations", math.prod(size))
            for axis, length in enumerate(size):
                self.limit(f"max{title}WorkGroupSize", length, axis)
            self.limit(f"max{title}SharedMemorySize", shader.shared_memory_size)
        elif stage not in stages.RAY_TRACING:
            for storage in ("Input", "Output"):
                ends = [
                    4 * v.location + v.component + v.length for v in shader.varyings(storage) if not v.patch
                ]
                self.limit(f"max{title}{storage}Components", max(ends, default=0))
        for inst in module.all(op.TypeCooperativeMatrixKHR):
            scope, rows, columns, use = (shader.constants[id] for id in inst.args[1:5])
            if None not in (scope, rows, columns, use):
                self.matrices.add((use, str(scalar(module, inst.args[0])), scope, rows, columns))

    def add_state(self, kind: str, state: State, enabled: list[str]) -> None:
        """Features and limits. Structs, enums and formats are checked as the worker builds them."""
        self.features |= _ROBUSTNESS.intersection(enabled)
        if kind == "graphics" and any(is_library(part) for part in with_libraries(state)):
            self.features.add("graphicsPipelineLibrary")
        for key, value in _members(state):
            if value and key in _STATE_FEATURES:
                self.features.add(_STATE_FEATURES[key])
            if value and key in _STATE_LIMITS:
                self.limit(_STATE_LIMITS[key], len(value) if isinstance(value, list) else value)
            if key == "requiredSubgroupSize":
                self.least_subgroup = min(self.least_subgroup or value, value)
            elif key == "pushConstantRanges":
                self.limit("maxPushConstantsSize", max((r["offset"] + r["size"] for r in value), default=0))
            elif key == "attributes":
                self.limit("maxVertexInputAttributes", max((a["location"] + 1 for a in value), default=0))
            elif key.endswith("BlendFactor") and value >= registry.constant("VK_BLEND_FACTOR_SRC1_COLOR"):
                self.features.add("dualSrcBlend")
        for stage in (stage for part in with_libraries(state) for stage in own_stages(part)):
            if any("requiredSubgroupSize" in link for link in stage.get("pNext", ())):
                self.bits.add(
                    (
                        "requiredSubgroupSizeStages",
                        stage["stage"],
                        stages.join(stages.of_mask(stage["stage"])),
                    )
                )

    def enablers(self) -> set[str]:
        """Every feature that could serve this pipeline."""
        return self.features | {way.feature for name in self.spirv for way in spirv_ways(name) if way.feature}

    def missing(self, device: Device) -> list[str]:
        """Each feature and limit that the device lacks, by name."""
        about = device.properties
        found = device.missing(self.spirv, (), self.spirv_version) + sorted(self.features - device.features)
        if found:  # the limits of something absent are noise
            return list(dict.fromkeys(found))
        for (name, index), value in self.limits.items():
            if name in about and value > (most := about[name] if index is None else about[name][index]):
                found.append(f"{name}{'' if index is None else [index]} is {most}, needs {value}")
        found += [
            f"{name} lacks {what}" for name, bit, what in sorted(self.bits) if not about.get(name, 0) & bit
        ]
        if self.least_subgroup and self.least_subgroup < about.get("minSubgroupSize", 0):
            found.append(f"minSubgroupSize is {about['minSubgroupSize']}, needs {self.least_subgroup}")
        if self.matrices and "cooperativeMatrixFlexibleDimensions" not in device.features:
            lacking = sorted(self.matrices - _matrices(device))
            found += [
                f"cooperative matrix {'ABC'[use % 3]} of {m}x{n} {kind}" for use, kind, _, m, n in lacking[:3]
            ]
        return found


def _members(state: Any) -> Iterator[tuple[str, Any]]:
    """Every member of every struct in some state."""
    pending = [state]
    while pending:
        for key, value in pending.pop().items():
            if isinstance(value, dict):
                pending.append(value)
                continue
            if isinstance(value, list):
                pending += [item for item in value if isinstance(item, dict)]
            if value is not None:
                yield key, value


def _matrices(device: Device) -> set[tuple[int, str, int, int, int]]:
    """The cooperative matrix types that a device lists."""
    found = set()
    for listed in device.properties.get("cooperativeMatrices", ()):
        for use, (roles, rows, columns) in enumerate(_MATRIX_ROLES):
            for role in ("C", "Result") if use == 2 else (roles,):
                name = registry.values("VkComponentTypeKHR").get(listed[f"{role}Type"], ("",))[0]
                name = name.removeprefix("VK_COMPONENT_TYPE_").rpartition("_")[0].replace("_", "").lower()
                # Signedness is an operand of the multiplication, not part of the type.
                kinds = {
                    "bfloat16": ["BFloat16KHR"],
                    "float8e4m3": ["Float8E4M3EXT"],
                    "float8e5m2": ["Float8E5M2EXT"],
                }
                for kind in [name[1:], f"u{name[1:]}"] if name[1:4] == "int" else kinds.get(name, [name]):
                    found.add((use, kind, listed["scope"], listed[f"{rows}Size"], listed[f"{columns}Size"]))
    return found
