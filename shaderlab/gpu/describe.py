"""Pipeline state for shaders that come without any, by reflection. docs/statistics.md lists the choices."""

import base64
from collections.abc import Mapping
from typing import NamedTuple

import xxhash

from ..corpus.state import LIBRARY_BIT, State
from ..spirv import op, reflect, stages
from ..spirv.module import Module
from ..spirv.reflect import Shader, Varying
from ..spirv.stubs import stub
from ..spirv.table import decode_one
from .registry import constant, struct

UNSIZED_DESCRIPTORS = 1024  # given to an array of unstated length
_UNUSED = 0xFFFFFFFF
_PRIMITIVES = {"Triangles": 3, "Quads": 4, "Isolines": 2}  # and the control points that each usually has
_TOPOLOGIES = {
    "InputPoints": "POINT_LIST",
    "InputLines": "LINE_LIST",
    "InputLinesAdjacency": "LINE_LIST_WITH_ADJACENCY",
    "InputTrianglesAdjacency": "TRIANGLE_LIST_WITH_ADJACENCY",
}
_VERTEX_INPUT, _BEFORE_RASTER, _FRAGMENT, _FRAGMENT_OUTPUT = 1, 2, 4, 8  # parts of a pipeline library


class Part(NamedTuple):
    """A stage of a pipeline."""

    shader: Shader
    hash: str  # of its module
    name: str | None  # of its module, less its folder and stage; None for a stub


def _link(name: str, **members: object) -> State:
    return {"sType": struct(f"Vk{name}").s_type, **members}


def specialization_info(given: Mapping[int, bytes]) -> State:
    entries, data = [], b""
    for spec_id, value in sorted(given.items()):
        entries.append({"constantID": spec_id, "offset": len(data), "size": len(value)})
        data += value
    return {"mapEntries": entries, "data": base64.b64encode(data).decode()}


def _stub(stage: str, inputs: list[Varying], outputs: list[Varying], modes: dict[str, list[int]]) -> Part:
    data = stub(stage, inputs, outputs, modes)
    module = Module(decode_one(data))
    return Part(Shader(module, module.entry_points[0]), xxhash.xxh3_128_hexdigest(data), None)


def complete(parts: list[Part]) -> list[Part]:
    """Add stubs for the stages that a driver insists on."""
    have = {part.shader.stage: part.shader for part in parts}
    control, evaluation = have.get("tess_control"), have.get("tess_evaluation")
    added = []
    if lone := None if control and evaluation else control or evaluation:
        modes: dict[str, list[int]] = {} if _PRIMITIVES.keys() & lone.modes.keys() else {"Triangles": []}
        for default, prefix in (("SpacingEqual", "Spacing"), ("VertexOrderCw", "VertexOrder")):
            modes |= {} if any(mode.startswith(prefix) for mode in lone.modes) else {default: []}
        if control:
            after = have.get("geometry") or have.get("fragment")
            outputs = after.varyings("Input") if after else []
            added.append(_stub("tess_evaluation", control.varyings("Output"), outputs, modes))
        else:
            points = max(_PRIMITIVES.get(mode, 0) for mode in lone.modes | modes)
            modes["OutputVertices"] = lone.modes.get("OutputVertices", [points])
            added.append(_stub("tess_control", [], lone.varyings("Input"), modes))
    if "vertex" not in have and (first := control or evaluation or have.get("geometry")):
        added.append(_stub("vertex", [], [] if first is evaluation else first.varyings("Input"), {}))
    if "task" in have and "mesh" not in have:
        sizes = {"LocalSize": [1, 1, 1], "OutputVertices": [3], "OutputPrimitivesEXT": [1]}
        added.append(_stub("mesh", [], [], sizes | {"OutputTrianglesEXT": []}))
    return sorted(parts + added, key=lambda part: stages.STAGES.index(part.shader.stage))


def _layout(shaders: list[Shader]) -> State:
    sets: dict[int, dict[int, State]] = {}
    types = reflect.descriptor_types(shaders)
    for shader in shaders:
        for d in shader.descriptors:
            binding = sets.setdefault(d.set, {}).setdefault(
                d.binding, {"descriptorCount": 1, "stageFlags": 0}
            )
            binding["descriptorCount"] = max(binding["descriptorCount"], d.length or UNSIZED_DESCRIPTORS)
            binding["stageFlags"] |= stages.BITS[shader.stage]
    if max(sets, default=0) > 255:
        raise ValueError(f"descriptor set {max(sets)} is past any device's limit")
    layouts = []
    for number in range(max(sets, default=-1) + 1):
        bindings, kinds = [], []
        for place, binding in sorted(sets.get(number, {}).items()):
            own = sorted(types[number, place])
            kind = own[0] if len(own) == 1 else constant("VK_DESCRIPTOR_TYPE_MUTABLE_EXT")
            bindings.append(binding | {"binding": place, "descriptorType": kind})
            kinds.append(own if len(own) > 1 else [])
        mutable = [_link("MutableDescriptorTypeCreateInfoEXT", mutableDescriptorTypeLists=kinds)]
        layouts.append({"bindings": bindings, "pNext": mutable if any(kinds) else []})
    pushed = {stages.BITS[shader.stage]: 0 for shader in shaders}
    for shader in shaders:
        pushed[stages.BITS[shader.stage]] = max(pushed[stages.BITS[shader.stage]], shader.push_constant_size)
    mask = sum(bit for bit, size in pushed.items() if size)
    ranges = [{"stageFlags": mask, "offset": 0, "size": max(pushed.values())}] if mask else []
    return {"setLayouts": layouts, "pushConstantRanges": ranges}


def _format(kind: str, width: int, length: int) -> int:
    channels = "".join(f"{channel}{width}" for channel in "RGBA"[:length])
    return constant(f"VK_FORMAT_{channels}_{ {'float': 'SFLOAT', 'int': 'SINT', 'uint': 'UINT'}[kind] }")


def _vertex_input(vertex: Shader) -> State:
    """One tightly packed buffer that holds each attribute as the shader declares it."""
    widest: dict[int, Varying] = {}
    for v in sorted(vertex.varyings("Input")):
        widest[v.location] = v._replace(length=v.length + v.component // (2 if v.type.width == 64 else 1))
    attributes, offset = [], 0
    for v in widest.values():
        width = max(v.type.width, 32)
        attributes.append(
            {"location": v.location, "offset": offset, "format": _format(v.type.kind, width, v.length)}
        )
        offset += v.length * width // 8
    return {"attributes": attributes, "bindings": [{"stride": offset}] if attributes else []}


def _output(fragment: Shader | None, multiview: bool) -> State:
    """A render pass with an attachment for each output and subpass input, and the state to write them."""
    outputs = fragment.varyings("Output") if fragment else []
    inputs = {
        d.attachment[0] + n: d.attachment
        for d in (fragment.descriptors if fragment else ())
        if d.attachment
        for n in range(min(d.length or 1, 64))
    }
    samples = 4 if any(multisampled for _, _, multisampled in inputs.values()) else 1
    attachments: list[State] = []

    def attach(format: int) -> State:
        general = constant("VK_IMAGE_LAYOUT_GENERAL")
        attachments.append(
            {"format": format, "samples": samples, "initialLayout": general, "finalLayout": general}
        )
        return {"attachment": len(attachments) - 1, "layout": general}

    def references(kinds: dict[int, str]) -> list[State]:
        if max(kinds, default=0) > 255:
            raise ValueError(f"attachment {max(kinds)} is past any device's limit")
        unorm = constant("VK_FORMAT_R8G8B8A8_UNORM")
        return [
            attach(unorm if kinds[n] == "float" else _format(kinds[n], 32, 4))
            if n in kinds
            else {"attachment": _UNUSED}
            for n in range(max(kinds, default=-1) + 1)
        ]

    stencil = bool(fragment and "FragStencilRefEXT" in fragment.built_ins)
    subpass = {
        "colorAttachments": references({v.location: v.type.kind for v in outputs}),
        "inputAttachments": references({index: kind for index, (_, kind, _) in inputs.items()}),
        "depthStencilAttachment": attach(constant("VK_FORMAT_D32_SFLOAT" + "_S8_UINT" * stencil)),
    }
    blend = {"colorWriteMask": 0xF}
    if any(v.blend_source for v in outputs):
        blend |= {
            "blendEnable": 1,
            "srcColorBlendFactor": 1,
            "dstColorBlendFactor": constant("VK_BLEND_FACTOR_SRC1_COLOR"),
        }
        blend |= {"srcAlphaBlendFactor": 1, "dstAlphaBlendFactor": constant("VK_BLEND_FACTOR_SRC1_ALPHA")}
    depth: State = {
        "depthTestEnable": 1,
        "depthWriteEnable": 1,
        "depthCompareOp": constant("VK_COMPARE_OP_LESS_OR_EQUAL"),
    }
    if stencil:
        face = {
            "passOp": constant("VK_STENCIL_OP_REPLACE"),
            "compareOp": constant("VK_COMPARE_OP_ALWAYS"),
            "writeMask": 0xFF,
        }
        depth |= {"stencilTestEnable": 1, "front": face, "back": face}
    views = [_link("RenderPassMultiviewCreateInfo", viewMasks=[0b11])] if multiview else []
    return {
        "renderPass": {"attachments": attachments, "subpasses": [subpass], "pNext": views},
        "multisampleState": {"rasterizationSamples": samples},
        "depthStencilState": depth,
        "colorBlendState": {"attachments": [blend] * len(subpass["colorAttachments"])},
    }


def _graphics(shaders: list[Shader]) -> State:
    have = {shader.stage: shader for shader in shaders}
    state = _output(have.get("fragment"), any("ViewIndex" in shader.built_ins for shader in shaders))
    state |= {
        "viewportState": {"viewportCount": 1, "scissorCount": 1},
        "rasterizationState": {"lineWidth": 1.0},
    }
    state["dynamicState"] = {
        "dynamicState": [constant(f"VK_DYNAMIC_STATE_{s}") for s in ("VIEWPORT", "SCISSOR")]
    }
    if "vertex" in have:
        modes = have["geometry"].modes if "geometry" in have else {}
        topology = next((_TOPOLOGIES[mode] for mode in modes if mode in _TOPOLOGIES), "TRIANGLE_LIST")
        if "tess_control" in have:
            topology, modes = "PATCH_LIST", have["tess_evaluation"].modes | have["tess_control"].modes
            state["tessellationState"] = {"patchControlPoints": modes["OutputVertices"][0]}
        state["inputAssemblyState"] = {"topology": constant(f"VK_PRIMITIVE_TOPOLOGY_{topology}")}
        state["vertexInputState"] = _vertex_input(have["vertex"])
    # Half a pipeline compiles as a library. With rasterizer discard instead, drivers would drop its outputs.
    front = _VERTEX_INPUT | _BEFORE_RASTER if "vertex" in have else _BEFORE_RASTER if "mesh" in have else 0
    back = _FRAGMENT | _FRAGMENT_OUTPUT if "fragment" in have else 0
    if not (front and back):
        state |= {
            "flags": LIBRARY_BIT,
            "pNext": [_link("GraphicsPipelineLibraryCreateInfoEXT", flags=front | back)],
        }
    return state


def _ray_tracing(parts: list[Part]) -> State:
    """Hit shaders share a group if they share a name, or if there is only one of each kind."""
    roles = {
        "closest_hit": "closestHitShader",
        "any_hit": "anyHitShader",
        "intersection": "intersectionShader",
    }
    kinds = [part.shader.stage for part in parts]
    single = all(kinds.count(kind) <= 1 for kind in roles)
    groups: dict[object, State] = {}
    for index, part in enumerate(parts):
        role = roles.get(part.shader.stage, "generalShader")
        key: object = single or part.name
        if role == "generalShader" or groups.get(key, {}).get(role, _UNUSED) != _UNUSED:
            key = index, role
        group = groups.setdefault(key, dict.fromkeys(["generalShader", *roles.values()], _UNUSED))
        group[role] = index
        group["type"] = 0 if role == "generalShader" else 1 if group["intersectionShader"] == _UNUSED else 2
    recursive = any(
        part.shader.stage != "raygen" and op.TraceRayKHR in part.shader.module.opcodes for part in parts
    )
    state = {"groups": list(groups.values()), "maxPipelineRayRecursionDepth": 1 + recursive}
    if "raygen" not in kinds:
        interface = {"maxPipelineRayPayloadSize": 256, "maxPipelineRayHitAttributeSize": 32}
        state |= {"flags": LIBRARY_BIT, "libraryInterface": interface}
    return state


def describe(parts: list[Part]) -> tuple[str, State]:
    """The kind of pipeline and its state. Graphics stages have been through `complete`."""
    shaders, infos = [part.shader for part in parts], []
    for shader, module, _ in parts:
        info: State = {"stage": stages.BITS[shader.stage], "module": module, "name": shader.entry.name}
        given = shader.constants.given
        infos.append(info | ({"specializationInfo": specialization_info(given)} if given else {}))
    state = {"layout": _layout(shaders)}
    if shaders[0].stage == "compute":
        return "compute", state | {"stage": infos[0]}
    if shaders[0].stage in stages.RAY_TRACING:
        return "ray_tracing", state | {"stages": infos} | _ray_tracing(parts)
    return "graphics", state | {"stages": infos} | _graphics(shaders)
