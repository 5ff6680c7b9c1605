"""Write Fossilize archives, complete enough for fossilize-replay to read."""

import base64
import copy
import json
import struct
import zlib

import numpy as np
import xxhash

from shaderlab.gpu import registry, structs
from shaderlab.gpu.plan import Request

NULL = "0" * 16
COLLECTIONS = {
    "VkSampler": (1, "samplers"),
    "VkDescriptorSetLayout": (2, "setLayouts"),
    "VkPipelineLayout": (3, "pipelineLayouts"),
    "VkRenderPass": (5, "renderPasses"),
    "VkRenderPass2": (5, "renderPasses2"),
    "graphics": (6, "graphicsPipelines"),
    "compute": (7, "computePipelines"),
    "ray_tracing": (9, "raytracingPipelines"),
}
INFOS = {
    "graphics": "VkGraphicsPipelineCreateInfo",
    "compute": "VkComputePipelineCreateInfo",
    "ray_tracing": "VkRayTracingPipelineCreateInfoKHR",
    "VkRenderPass2": "VkRenderPassCreateInfo2",
}


def link(name, **members):
    return {"sType": registry.struct(name).s_type, **members}


def varints(spirv):
    packed = bytearray()
    for word in np.frombuffer(spirv, "<u4").tolist():
        while word > 0x7F:
            packed.append(word & 0x7F | 0x80)
            word >>= 7
        packed.append(word)
    return bytes(packed)


def entry(tag, name, payload, compress=True, crc=True):
    stored = zlib.compress(payload) if compress else payload
    header = struct.pack("<4I", len(stored), 1 + compress, zlib.crc32(stored) * crc, len(payload))
    return f"{tag:024x}{name}".encode() + header + stored


def reflected(corpus, pipeline):
    """The kind, state and modules that shaderlab makes for a pipeline, to start a capture from."""
    plan = Request(corpus, corpus.groups[pipeline], {}, None).plan()
    return (
        plan.kind,
        copy.deepcopy(plan.state),
        {name: words.tobytes() for name, words in plan.modules.items()},
    )


class Writer:
    def __init__(self, version=6, engine="test", features=None, **encoding):
        self.version, self.encoding, self.entries = version, encoding, {}
        self.application(engine, features)

    def application(self, engine, features=None):
        info = {"applicationName": engine, "engineName": engine, "applicationVersion": 0, "engineVersion": 0}
        document = {"applicationInfo": info | {"apiVersion": 1 << 22 | 3 << 12}}
        document["physicalDeviceFeatures"] = {"robustBufferAccess": 0} | (features or {})
        return self.add(0, None, document)

    def add(self, tag, collection, state, tail=b""):
        name = xxhash.xxh64_hexdigest(json.dumps(state).encode() + tail)
        document = {"version": self.version} | ({collection: {name: state}} if collection else state)
        self.entries[tag, name] = entry(tag, name, json.dumps(document).encode() + tail, **self.encoding)
        return name

    def module(self, spirv):
        state = {"codeSize": len(spirv), "flags": 0}
        if self.version == 5:
            return self.add(4, "shaderModules", state | {"code": base64.b64encode(spirv).decode()})
        packed = varints(spirv)
        return self.add(
            4, "shaderModules", state | {"varintOffset": 0, "varintSize": len(packed)}, b"\0" + packed
        )

    def pipeline(self, kind, state, modules):
        def handle(type, value):
            if value is None:
                return NULL
            if type == "VkShaderModule":
                return self.module(modules[value])
            value = dict(value)
            type = kind if type == "VkPipeline" else f"{type}{value.pop('version', '')}"
            return self.add(*COLLECTIONS[type], whole(INFOS.get(type, f"{type}CreateInfo"), value))

        def convert(type, value):
            if registry.SCALARS.get(type) == "handle":
                return handle(type, value)
            return whole(type, value) if isinstance(value, dict) else value

        def whole(name, given):
            """Every member spelt out, as Fossilize does."""
            members, found = structs._members(name), {}
            counts = {member.length for member in members.values()} - {"viewportCount", "scissorCount"}
            for member in registry.struct(name).members:
                if not (member.pointers or member.name in counts or member.name == "sType"):
                    zero = {} if registry.is_struct(member.type) else 0.0 if member.type == "float" else 0
                    zero = None if registry.SCALARS.get(member.type) == "handle" else zero
                    value = given.get(member.name, [zero] * member.shape[0] if member.shape else zero)
                    found[member.name] = convert(member.type, value)
            for key, value in given.items():
                if key == "pNext":
                    found[key] = [
                        whole(known, v) if (known := registry.BY_S_TYPE.get(v["sType"])) else v for v in value
                    ]
                elif key not in members or key == "sType":
                    found[key] = value
                elif key not in found:
                    type = members[key].type
                    found[key] = (
                        [convert(type, v) for v in value] if isinstance(value, list) else convert(type, value)
                    )
            if "data" in given:
                found["dataSize"] = len(base64.b64decode(given["data"]))
            return found

        return handle("VkPipeline", state)

    def bytes(self):
        return b"\x81FOSSILIZEDB\0\0\0" + bytes([self.version]) + b"".join(self.entries.values())

    def save(self, path):
        path.write_bytes(self.bytes())
        return path


def dynamic_rendering(state):
    state = copy.deepcopy(state)
    render_pass = state.pop("renderPass")
    *colours, depth = (attachment["format"] for attachment in render_pass["attachments"])
    rendering = link(
        "VkPipelineRenderingCreateInfo", colorAttachmentFormats=colours, depthAttachmentFormat=depth
    )
    return state | {"pNext": [rendering]}


def from_libraries(state, optimised=True):
    """A vertex and fragment pipeline, linked from two libraries."""
    halves = []
    for stage, parts in zip(state["stages"], (1 | 2, 4 | 8), strict=True):
        subset = link("VkGraphicsPipelineLibraryCreateInfoEXT", flags=parts)
        halves.append(state | {"stages": [stage], "flags": 0x800 | 0x800000, "pNext": [subset]})
    libraries = link("VkPipelineLibraryCreateInfoKHR", libraries=halves)
    return {"flags": 0x400 * optimised, "layout": state["layout"], "pNext": [libraries]}
