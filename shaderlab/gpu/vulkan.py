"""The Vulkan calls that compile one pipeline. Only a worker process imports this."""

import ctypes
import time
from collections.abc import Callable
from ctypes import byref, c_uint32, c_void_p
from functools import cache, partial
from typing import Any

from . import registry
from .structs import Builder, Unsupported, blank, chain, read

_API_VERSION = 1 << 22 | 4 << 12
_CAPTURE_STATISTICS, _CAPTURE_TEXT = 0x40, 0x80
# Pipeline flags about the application's own bookkeeping: derivatives, cache probes, early return, binaries.
_BOOKKEEPING = 0x2 | 0x4 | 0x80 | 0x100 | 0x200 | 0x80000000
_PIPELINES = {
    "graphics": ("vkCreateGraphicsPipelines", "VkGraphicsPipelineCreateInfo"),
    "compute": ("vkCreateComputePipelines", "VkComputePipelineCreateInfo"),
    "ray_tracing": ("vkCreateRayTracingPipelinesKHR", "VkRayTracingPipelineCreateInfoKHR"),
}
# Features change the code of shaders that do not use them. Those of these structs are off unless asked for.
_OPT_IN = """Robustness2FeaturesKHR ImageRobustnessFeatures PipelineRobustnessFeatures MeshShaderFeaturesEXT
    MeshShaderFeaturesNV FragmentShadingRateFeaturesKHR FragmentShadingRateEnumsFeaturesNV
    FragmentDensityMapFeaturesEXT DescriptorBufferFeaturesEXT ShaderObjectFeaturesEXT Maintenance8FeaturesKHR
    PrimitivesGeneratedQueryFeaturesEXT Image2DViewOf3DFeaturesEXT FaultFeaturesEXT FaultFeaturesKHR
    DiagnosticsConfigFeaturesNV RayTracingValidationFeaturesNV AddressBindingReportFeaturesEXT
    ShadingRateImageFeaturesNV"""
OPT_IN = {
    "robustBufferAccess",
    "cooperativeMatrixRobustBufferAccess",
    "cooperativeMatrixRobustBufferAccessNV",
} | {
    registry.key(struct, member.name)
    for struct in (f"VkPhysicalDevice{name}" for name in _OPT_IN.split())
    for member in registry.struct(struct).members[2:]
}
# Extensions that are for debugging, or that may not be on beside their successors.
_NEVER = {"VK_AMD_negative_viewport_height", "VK_AMD_shader_info", "VK_EXT_buffer_device_address"}
_NEVER |= {"VK_EXT_device_fault", "VK_KHR_device_fault", "VK_NV_ray_tracing"}
_QUERIES = "VK_KHR_get_physical_device_properties2"
_FEATURES = "VkPhysicalDeviceFeatures2"


class Failed(Exception):
    """The driver returned an error."""


class Instance:
    """One GPU of a driver or loader, as seen by one application: drivers have rules for some by name."""

    def __init__(self, library: str, index: int, application: dict[str, Any]) -> None:
        loaded = ctypes.CDLL(library)
        if hasattr(loaded, "vk_icdNegotiateLoaderICDInterfaceVersion"):
            loaded.vk_icdNegotiateLoaderICDInterfaceVersion(byref(c_uint32(5)))
        self._address = getattr(loaded, "vk_icdGetInstanceProcAddr", None) or loaded.vkGetInstanceProcAddr
        self._address.restype = c_void_p
        self._function = cache(self._look_up)
        self.handle, builder = c_void_p(), Builder()
        # A capture's version stays: NVIDIA compiles buffer accesses differently below 1.4.
        version = application.get("apiVersion", _API_VERSION)
        state = {"applicationInfo": application | {"apiVersion": version}}
        info = builder.build("VkInstanceCreateInfo", state | {"enabledExtensionNames": [_QUERIES]})
        self.call("vkCreateInstance", byref(info), None, byref(self.handle))
        gpus = self.list("vkEnumeratePhysicalDevices", "handle", self.handle)
        if index >= len(gpus):
            raise Failed(f"the driver lists {len(gpus)} devices")
        self.gpu = c_void_p(gpus[index])
        listed = self.list("vkEnumerateDeviceExtensionProperties", "VkExtensionProperties", self.gpu, None)
        self.extensions = sorted(extension.extensionName.decode() for extension in listed)
        core = blank("VkPhysicalDeviceProperties")[0]
        self.call("vkGetPhysicalDeviceProperties", self.gpu, byref(core))
        self.api_version = 1, min(number >> 12 & 0x3FF for number in (core.apiVersion, version, _API_VERSION))
        self.offered = registry.offered(self.api_version, self.extensions)

    def _look_up(self, name: str) -> Callable[..., int]:
        # The extension's name of a promoted function works under every version.
        address = self._address(self.handle, f"{name}KHR".encode()) or self._address(
            self.handle, name.encode()
        )
        if not address:
            raise Failed(f"the driver has no {name}")
        return ctypes.CFUNCTYPE(ctypes.c_int32)(address)

    def call(self, name: str, *args: Any) -> None:
        result = self._function(name)(*args)
        returns_nothing = name.startswith("vkDestroy") or (
            name.startswith("vkGetPhysicalDevice") and "Matrix" not in name
        )
        if result < 0 and not returns_nothing:
            raise Failed(f"{name}: {registry.values('VkResult').get(result, [result])[0]}")

    def list(self, name: str, type: str, *args: Any) -> Any:
        """Call a function that gives a count first and then an array."""
        count = c_uint32()
        self.call(name, *args, byref(count), None)
        items = blank(type, count.value)
        self.call(name, *args, byref(count), items)
        return items

    def query(self, head: str, names: Any = None) -> dict[str, Any]:
        """Features or properties: the head struct and each that extends it here, by name."""
        names = registry.extending(head) if names is None else names
        found = {head: blank(head)[0]}
        found |= {
            n: blank(n)[0] for n in names if registry.provided(registry.struct(n).providers, self.offered)
        }
        first, *rest = found.values()
        self.call(f"vkGet{head[2:]}", self.gpu, byref(chain(first, rest)))
        return found

    def describe(self) -> dict[str, Any]:
        features = {name: read(struct) for name, struct in self.query(_FEATURES).items()}
        properties = {
            name: read(struct) for name, struct in self.query("VkPhysicalDeviceProperties2").items()
        }
        matrices = []
        if "VK_KHR_cooperative_matrix" in self.offered:
            name = "CooperativeMatrixPropertiesKHR"
            matrices = read(self.list(f"vkGetPhysicalDevice{name}", f"Vk{name}", self.gpu))
        return {"extensions": self.extensions, "structs": features | properties, "matrices": matrices}


class Compiler:
    """A device with every feature on but those of OPT_IN that `settings` does not enable."""

    def __init__(self, library: str, index: int, settings: dict[str, Any]) -> None:
        self.instance = instance = Instance(library, index, settings["application"])
        self.call = instance.call
        # A promoted struct may not stand beside the VulkanXXFeatures that holds its features.
        versions = [f"VkPhysicalDeviceVulkan1{n}Features" for n in range(1, instance.api_version[1] + 1)]
        versions = versions if len(versions) > 1 else []
        held = {member.name for name in versions for member in registry.struct(name).members}
        names = [
            name
            for name in registry.extending(_FEATURES)
            if not {registry.key(name, member.name) for member in registry.struct(name).members} <= held
            and _NEVER.isdisjoint(registry.struct(name).providers)
        ]
        structs = instance.query(_FEATURES, versions + names)
        off = OPT_IN.difference(settings["enable"])
        for name, struct in (structs | {"VkPhysicalDeviceFeatures": structs[_FEATURES].features}).items():
            for member in registry.struct(name).members:
                if registry.key(name, member.name) in off:
                    setattr(struct, member.name, 0)
        builder, self.handle = Builder(), c_void_p()
        state = {"queueCreateInfos": [{"queuePriorities": [1.0]}]}
        extensions = [name for name in instance.extensions if name not in _NEVER]
        info = builder.build("VkDeviceCreateInfo", state | {"enabledExtensionNames": extensions})
        self.call(
            "vkCreateDevice", instance.gpu, byref(chain(info, [structs[_FEATURES]])), None, byref(self.handle)
        )

    def close(self) -> None:
        self.call("vkDestroyDevice", self.handle, None)
        self.call("vkDestroyInstance", self.instance.handle, None)

    def _check_format(self, owner: str, format: int) -> None:
        properties = blank("VkFormatProperties")[0]
        self.call("vkGetPhysicalDeviceFormatProperties", self.instance.gpu, format, byref(properties))
        vertex_buffer, attachment = 0x40, 0x80 | 0x200 | 0x1 | 0x40000000
        if owner == "VkVertexInputAttributeDescription":
            usable = properties.bufferFeatures & vertex_buffer
        else:
            usable = (properties.optimalTilingFeatures | properties.linearTilingFeatures) & attachment
        if not usable:
            raise Unsupported(registry.values("VkFormat")[format][0])

    def compile(
        self, kind: str, state: dict[str, Any], modules: dict[str, bytes], text: bool
    ) -> dict[str, Any]:
        """Each executable with its statistics, and with `text` its internal representations."""
        undo: list[Callable[[], None]] = []
        made: dict[tuple[str, int], int] = {}
        seconds = 0.0

        def create(type: str, state: Any) -> int:
            nonlocal seconds
            if (type, id(state)) in made:
                return made[type, id(state)]
            handle = c_void_p()
            if type == "VkPipeline":
                function, struct = _PIPELINES[kind]
                info = builder.build(struct, state)
                _set_flags(info, _CAPTURE_STATISTICS | _CAPTURE_TEXT * text)
                args = (*(None,) * (2 if kind == "ray_tracing" else 1), 1)
            else:
                own = (
                    {"codeSize": len(modules[state]), "code": modules[state]}
                    if type == "VkShaderModule"
                    else dict(state)
                )
                version = own.pop("version", "")
                function, args = f"vkCreate{type[2:]}{version}", ()
                info = builder.build(f"{type}CreateInfo{version}", own)
            began = time.process_time()
            self.call(function, self.handle, *args, byref(info), None, byref(handle))
            seconds += time.process_time() - began
            undo.append(partial(self.call, f"vkDestroy{type[2:]}", self.handle, handle, None))
            return made.setdefault((type, id(state)), handle.value or 0)

        builder = Builder(self.instance.offered, create, self._check_format)
        try:
            executables = self._executables(create("VkPipeline", state), text)
            return {
                "status": "ok" if executables else "empty",
                "executables": executables,
                "seconds": seconds,
            }
        finally:
            for destroy in reversed(undo):
                destroy()

    def _executables(self, pipeline: int, text: bool) -> list[dict[str, Any]]:
        def ask(what: str, type: str, about: Any) -> Any:
            return self.instance.list(
                f"vkGetPipelineExecutable{what}KHR",
                f"VkPipelineExecutable{type}KHR",
                self.handle,
                byref(about),
            )

        builder, found = Builder(), []
        whole = builder.build("VkPipelineInfoKHR", {"pipeline": pipeline})
        for index, properties in enumerate(ask("Properties", "Properties", whole)):
            part = builder.build(
                "VkPipelineExecutableInfoKHR", {"pipeline": pipeline, "executableIndex": index}
            )
            statistics = by_name(ask("Statistics", "Statistic", part))
            executable = {
                "name": read(properties.name),
                "stages": properties.stages,
                "statistics": statistics,
            }
            found.append(executable | {"subgroup_size": properties.subgroupSize})
            if text:
                forms = ask("InternalRepresentations", "InternalRepresentation", part)
                buffers = [ctypes.create_string_buffer(form.dataSize + 1) for form in forms]
                for form, buffer in zip(forms, buffers, strict=True):
                    form.pData = ctypes.addressof(buffer)
                count = byref(c_uint32(len(forms)))
                self.call(
                    "vkGetPipelineExecutableInternalRepresentationsKHR",
                    self.handle,
                    byref(part),
                    count,
                    forms,
                )
                texts = [
                    read(b.value) if f.isText else b.raw[:-1].hex(" ", -4)
                    for f, b in zip(forms, buffers, strict=True)
                ]
                found[-1]["representations"] = [
                    (read(form.name), t) for form, t in zip(forms, texts, strict=True)
                ]
        return found


def by_name(statistics: Any) -> dict[str, bool | int | float]:
    """The values of a driver's statistics. A name that it uses twice gets a prime, so that none is lost."""
    found: dict[str, bool | int | float] = {}
    for statistic in statistics:
        name, value = read(statistic.name), statistic.value
        while name in found:
            name += "'"
        found[name] = (bool(value.b32), value.i64, value.u64, value.f64)[statistic.format]
    return found


def _set_flags(info: Any, flags: int) -> None:
    """Add to a pipeline's flags, also where an extension struct overrides them."""
    info.flags = info.flags & ~_BOOKKEEPING | flags
    info.basePipelineIndex = -1
    wide = blank("VkPipelineCreateFlags2CreateInfo")[0]
    address = info.pNext
    while address:
        link = type(wide).from_address(address)
        if link.sType == wide.sType:
            link.flags = link.flags & ~_BOOKKEEPING | flags
        address = link.pNext
