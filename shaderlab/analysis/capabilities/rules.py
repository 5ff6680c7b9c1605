"""Named rules for what the grammar cannot say.

A rule lists opcodes, what they need, and tests on traits (see traits.py). A test names traits that must all
be there; `-a` must be absent, and `a|b` takes either. It applies to one of `SUBJECTS`.
"""

from collections.abc import Iterator
from functools import cache
from itertools import product
from typing import NamedTuple

from ...spirv import grammar, operands
from . import needs, traits
from .needs import MAY, MUST, SHOULD, Feature, Need, Strength

SUBJECTS = (
    "result",
    "first",  # the first id after the result
    "second",
    "values",  # the result and all operands, except pointers and types
    "derived",  # pointer operands that are neither variables nor parameters
    "context",  # the instruction's enumerants, and the module
)
V1_3, V1_5, V1_6 = 0x10300, 0x10500, 0x10600


class Rule(NamedTuple):
    name: str
    opcodes: list[int]
    need: Need
    tests: dict[str, str]

    def masks(self) -> Iterator[list[list[int]]]:
        """For each way to pass the tests: the traits that each subject has, and those that it lacks."""
        terms = [(SUBJECTS.index(on), term) for on, test in self.tests.items() for term in test.split()]
        for choice in product(*(term.split("|") for _, term in terms)):
            masks = [[0] * len(SUBJECTS), [0] * len(SUBJECTS)]
            for (subject, _), name in zip(terms, choice, strict=True):
                masks[name.startswith("-")][subject] |= getattr(traits, name.lstrip("-").upper())
            yield masks


def rule(
    name: str, ops: str, options: str, strength: Strength = MUST, until: int | None = None, **tests: str
) -> Rule:
    opcodes = [grammar.values("Op")[f"Op{op}"] for op in ops.split()]
    return Rule(name, opcodes, needs.need(options.split(), strength, until), tests)


def _ops(*groups: str, having: str = "", but: str = "") -> str:
    """Opcodes of these classes (default: all), whose grammar lists this capability, except some."""
    names = (
        entry.name[2:]
        for entry in grammar.entries("Op").values()
        if (not groups or entry.group in groups) and (not having or having in entry.capabilities)
    )
    left_out = set(but.split())
    return " ".join(name for name in names if name not in left_out)


_VARIABLES = "Variable UntypedVariableKHR BufferPointerEXT"
_CHAINS = "AccessChain InBoundsAccessChain"
_MOVES = "Load CopyObject FConvert SConvert UConvert"
_STORAGE = {
    8: "StorageBuffer8BitAccess UniformAndStorageBuffer8BitAccess StoragePushConstant8"
    " WorkgroupMemoryExplicitLayout8BitAccessKHR",
    16: "StorageBuffer16BitAccess UniformAndStorageBuffer16BitAccess StoragePushConstant16"
    " WorkgroupMemoryExplicitLayout16BitAccessKHR StorageInputOutput16",
}


def _small_arithmetic() -> Iterator[Rule]:
    """The storage capabilities allow only loads, stores, copies and width conversions, and only in blocks."""
    computing = _ops(but=f"Store {_MOVES} " + _ops("Debug", "Annotation", "Mode-Setting"))
    half_too = "Float16Buffer SPV_AMD_gpu_shader_half_float SPV_AMD_gpu_shader_half_float_fetch"
    for what, trait, capability, declaration, others in (
        ("8-bit integer", "int8", "Int8", "TypeInt", _STORAGE[8]),
        ("16-bit integer", "int16", "Int16", "TypeInt", _STORAGE[16]),
        ("16-bit float", "half", "Float16", "TypeFloat", f"{_STORAGE[16]} {half_too}"),
    ):
        plain = "elsewhere|interface" if trait == "int8" else "elsewhere"
        yield rule(f"{what} type", declaration, f"{capability} {others}", result=trait)
        yield rule(
            f"{what} type in a kernel", declaration, capability, SHOULD, result=trait, context="-shader"
        )
        yield rule(f"{what} arithmetic", computing, capability, values=trait)
        yield rule(f"{what} in an aggregate", "Load Store", capability, values=f"{trait} aggregate")
        yield rule(f"{what} copied in memory", "CopyMemory", capability, first=trait, context="shader")
        for memory in (plain, "workgroup -block"):
            name = f"{what} outside a block"
            yield rule(name, _VARIABLES, capability, result=f"{trait} {memory}", context="shader")
        name = f"{what} outside a block"
        yield rule(name, "Load Store", capability, first=f"{trait} {plain}", context="shader")
        # The specification allows this, but spirv-val counts a name as a use.
        yield rule(f"named {what} value", _MOVES, capability, MAY, result=f"{trait} named -pointer")
    everything = f"Int8 Int16 Float16 {_STORAGE[8]} {_STORAGE[16]}"
    yield rule("copy of a number of bytes", "CopyMemorySized", everything, MAY)
    name = "small type behind a pointer"  # which spirv-val counts as part of the holder
    yield rule(name, f"{_VARIABLES} Load", everything, MAY, result="small_behind_pointer")


def _small_storage() -> Iterator[Rule]:
    """Small types in a block need its storage capability, with or without the arithmetic one."""
    for width, small, encoded in ((8, "int8", "float8"), (16, "int16|half", "bfloat")):
        buffer, uniform, push, workgroup, *interface = _STORAGE[width].split()
        places = [
            ("a storage buffer", "storage_buffer", buffer),
            ("a storage buffer", "uniform buffer_block", buffer if width == 16 else uniform),
            ("a uniform buffer", "uniform -buffer_block", uniform),
            ("push constants", "push_constant", push),
            ("a workgroup block", "workgroup block", workgroup),
            *(("an input or output", "interface", capability) for capability in interface),
        ]
        for types, strength in ((small, MUST), (encoded, SHOULD)):
            name = f"{width}-bit type behind a physical pointer"
            yield rule(name, "TypePointer", buffer, strength, result=f"{types} physical")
            for place, memory, capability in places:
                name = f"{width}-bit type in {place}"
                yield rule(
                    name, _VARIABLES, capability, strength, result=f"{types} {memory}", context="shader"
                )
        for _, memory, capability in [*places, ("", "physical", buffer)]:
            name, pointer = f"{width}-bit untyped access", f"untyped {memory.split()[0]}"
            yield rule(
                name, _ops("Memory", "Atomic"), capability, SHOULD, first=pointer, values=f"{small}|{encoded}"
            )


def _numbers() -> Iterator[Rule]:
    yield rule("64-bit integer type", "TypeInt", "Int64", result="int64")
    yield rule("64-bit float type", "TypeFloat", "Float64", result="float64")
    yield rule("more than four components", "TypeVector", "LongVectorEXT Vector16", result="long_vector")
    yield rule("64-bit atomic", _ops("Atomic"), "Int64Atomics", values="int64")
    for trait, width in (("half -vector", 16), ("float32", 32), ("float64", 64)):
        name = f"{width}-bit float atomic"
        yield rule(name, "AtomicFAddEXT", f"AtomicFloat{width}AddEXT", result=trait)
        yield rule(name, "AtomicFMinEXT AtomicFMaxEXT", f"AtomicFloat{width}MinMaxEXT", result=trait)
    yield rule("atomic on a vector of halves", _ops("Atomic"), "AtomicFloat16VectorNV", result="half vector")
    dots = _ops(having="DotProduct")
    yield rule("packed dot product", dots, "DotProductInput4x8BitPacked", first="-vector")
    yield rule("4x8-bit dot product", dots, "DotProductInput4x8Bit DotProductInputAll", first="int8 vector4")
    yield rule("vector dot product", dots, "DotProductInputAll", first="vector -int8|-vector4")
    yield rule("bfloat16 dot product", "Dot", "BFloat16DotProductKHR", first="bfloat")
    matrix = "TypeCooperativeMatrixKHR"
    yield rule("bfloat16 matrix", matrix, "BFloat16CooperativeMatrixKHR", result="bfloat")
    yield rule("8-bit float matrix", matrix, "Float8CooperativeMatrixEXT", result="float8")
    conversions = "CooperativeMatrixConversionsNV CooperativeMatrixConversionsEXT"
    yield rule("may change a matrix's use", _ops("Conversion"), conversions, MAY, result="cooperative")
    for strength, until in ((MUST, V1_3), (SHOULD, None)):  # spirv-val asks for them in any version
        name, extension = "16-bit exponent", "SPV_AMD_gpu_shader_int16"
        yield rule(name, "ExtInst", extension, strength, until, context="frexp", second="int16")
        yield rule(name, "ExtInst", extension, strength, until, context="frexp", result="int16")
        name, extension = "16-bit interpolation", "SPV_AMD_gpu_shader_half_float"
        yield rule(name, "ExtInst", extension, strength, until, context="interpolate", values="half")


def _images() -> Iterator[Rule]:
    for what, kind, capability in (
        ("1D storage image", "storage_image dim_1d", "Image1D"),
        ("rectangular storage image", "storage_image rect", "ImageRect"),
        ("storage texel buffer", "storage_image texel_buffer", "ImageBuffer"),
        ("storage cube array", "storage_image cube arrayed", "ImageCubeArray"),
        ("sampled cube array", "-storage_image cube arrayed", "SampledCubeArray"),
        ("multisampled storage image", "storage_image multisampled -subpass", "StorageImageMultisample"),
        ("multisampled storage array", "storage_image multisampled arrayed", "ImageMSArray"),
        ("image of 64-bit integers", "int64", "Int64ImageEXT"),
    ):
        yield rule(what, "TypeImage", capability, result=kind, context="shader")
    yield rule("image of halves", "TypeImage", "Float16ImageAMD", SHOULD, result="half")
    yield rule("half in an image instruction", _ops("Image"), "Float16ImageAMD", MAY, values="half")
    for ops, verb in (("ImageRead ImageSparseRead", "Read"), ("ImageWrite", "Write")):
        capability = f"StorageImage{verb}WithoutFormat"
        yield rule("image of unknown format", ops, capability, first="no_format -subpass", context="shader")
        yield rule("level of a storage image", ops, "ImageReadWriteLodAMD", context="lod shader")
    yield rule("gather with a level", "ImageGather ImageSparseGather", "ImageGatherBiasLodAMD", context="lod")


def _descriptors() -> Iterator[Rule]:
    """Vulkan asks for a capability for each kind of descriptor array whose index is not constant."""
    name = "array of descriptors without a size"
    memory = "handle|block|buffer_block|elsewhere"
    yield rule(name, "Variable", "RuntimeDescriptorArray", result=f"runtime_array {memory}", context="shader")
    yield rule(name, "UntypedVariableKHR", "RuntimeDescriptorArray", SHOULD, first="runtime_array")
    for kind, array in (
        ("UniformBuffer", "uniform block"),
        ("StorageBuffer", "uniform buffer_block"),
        ("StorageBuffer", "storage_buffer block"),
        ("SampledImage", "handle -storage_image -texel_buffer"),
        ("StorageImage", "storage_image -texel_buffer -subpass"),
        ("InputAttachment", "subpass"),
        ("UniformTexelBuffer", "texel_buffer -storage_image"),
        ("StorageTexelBuffer", "texel_buffer storage_image"),
    ):
        dynamic, divergent = f"{kind}ArrayDynamicIndexing", f"{kind}ArrayNonUniformIndexing"
        for name, options, strength, tests in (
            ("non-uniform", divergent, MUST, {"second": "nonuniform -constant"}),
            ("non-uniform", divergent, SHOULD, {"second": "nonuniform"}),
            ("non-uniform", divergent, SHOULD, {"result": "nonuniform"}),
            ("dynamic", f"{dynamic} {divergent}", MUST, {"second": "-constant"}),
            ("dynamic", dynamic, SHOULD, {"second": "-constant"}),
            ("dynamic", divergent, MAY, {"second": "-constant"}),  # it may differ between subgroups
        ):
            yield rule(
                f"{name} descriptor index",
                _CHAINS,
                options,
                strength,
                None,
                first=f"descriptors {array}",
                **tests,
            )
        untyped = "UntypedAccessChainKHR UntypedInBoundsAccessChainKHR"
        options = f"{dynamic} {divergent} RuntimeDescriptorArray"
        yield rule("untyped index of an array", untyped, options, MAY, first="array")


def _pointers() -> Iterator[Rule]:
    """Logical pointers may be computed, stored and compared only as variable pointers."""
    makers = "Select Phi Function FunctionCall PtrAccessChain UntypedPtrAccessChainKHR Load ConstantNull"
    for memory, capability in (
        ("storage_buffer", "VariablePointersStorageBuffer"),
        ("workgroup", "VariablePointers"),
    ):
        yield rule("variable pointer", makers, capability, result=memory, context="shader")
        yield rule("variable pointer", "Store", capability, second=memory, context="shader")
        yield rule(
            "variable pointer", "PtrEqual PtrNotEqual PtrDiff", capability, first=memory, context="shader"
        )
        yield rule("pointer into an object", "FunctionCall", capability, derived=memory, context="shader")
    either = "VariablePointersStorageBuffer VariablePointers"
    yield rule("pointer to a buffer", "FunctionParameter", either, result="storage_buffer", context="shader")
    yield rule("may choose between buffers", "Select Phi", "VariablePointers", MAY, result="storage_buffer")
    yield rule("variable that holds a pointer", _VARIABLES, either, result="holds_pointer", context="shader")
    yield rule("variable that holds a pointer", _VARIABLES, "VariablePointers", MAY, result="holds_pointer")
    layout, extension = "WorkgroupMemoryExplicitLayoutKHR", "SPV_KHR_physical_storage_buffer"
    yield rule("workgroup block", _VARIABLES, layout, result="workgroup block")
    yield rule(
        "untyped workgroup memory", "TypeUntypedPointerKHR", layout, result="workgroup", context="shader"
    )
    yield rule("pointer from a vector", "Bitcast", extension, SHOULD, V1_5, result="physical", first="vector")
    yield rule("vector from a pointer", "Bitcast", extension, SHOULD, V1_5, result="vector", first="physical")


def _stages() -> Iterator[Rule]:
    """Built-ins count when they are used. In a module of several stages, which one uses them is unknown."""
    uses = [("clip", "shader", "ClipDistance"), ("cull", "shader", "CullDistance")]
    uses += [("point_size", stage.lower(), f"{stage}PointSize") for stage in ("Geometry", "Tessellation")]
    for built_in, stage, capability in uses:
        name, pointer = f"use of {capability}", f"{built_in} interface"
        sure = stage if stage == "shader" else f"{stage} -mixed"
        yield rule(name, "Load Store CopyMemory", capability, first=pointer, context=sure)
        yield rule(name, "Load Store CopyMemory", capability, MAY, first=pointer, context=stage)
        yield rule(name, "CopyMemory", capability, SHOULD, second=pointer, context=stage)
        ops = f"Variable DecorationGroup {_CHAINS}"
        yield rule(name, ops, capability, SHOULD, result=f"{built_in} -block", context=stage)
    for built_in, capability in (("layer", "ShaderLayer"), ("viewport", "ShaderViewportIndex")):
        name, options = f"{built_in} before the geometry stage", f"{capability} ShaderViewportIndexLayerEXT"
        for strength, stages in ((MUST, "-mixed"), (MAY, "mixed")):
            context = f"{built_in} vertex|tessellation {stages}"
            yield rule(name, "Decorate MemberDecorate", options, strength, context=context)


def _scopes() -> Iterator[Rule]:
    ordered = _ops("Memory", "Atomic", "Barrier", "Image", "Reserved", "Tensor", but="ReadClockKHR")
    yield rule("Device scope", ordered, "VulkanMemoryModelDeviceScope", context="device_scope vulkan_model")
    arithmetic = "GroupNonUniformArithmetic"
    yield rule("reduction or scan", _ops(having=arithmetic), arithmetic, SHOULD, context="scan")
    yield rule("group instruction", _ops(having="Groups"), "SPV_AMD_shader_ballot", SHOULD)
    # The grammar lists these beside the reordering capabilities as if either would do.
    yield rule("motion", _ops(having="RayTracingMotionBlurNV"), "RayTracingMotionBlurNV", SHOULD)
    flags = "RayTraversalPrimitiveCullingKHR"
    yield rule("ray flags of a hit object", "TypeHitObjectNV TypeHitObjectEXT", flags, MAY)


# The scan itself applies these two.
NO_ENTRY_POINT = rule("no entry point", "", "Linkage GraphARM")
NON_SEMANTIC = rule("non-semantic instructions", "", "SPV_KHR_non_semantic_info", until=V1_6)

# These allow more than the grammar and the rules know of, so nothing here proves them unneeded.
_OPEN_ENDED = (
    "Shader Kernel Addresses Vector16 Float16Buffer LongVectorEXT BindlessTextureNV PushConstantBanksNV"
    " DescriptorHeapEXT RayTracingOpacityMicromapKHR SPV_AMD_gpu_shader_int16 SPV_AMD_gpu_shader_half_float"
)
_OPEN_ENDED_VENDORS = ("INTEL", "ALTERA", "QCOM", "ARM", "AMDX", "SAMSUNG", "VALVE")


@cache
def rules() -> list[Rule]:
    families = (
        _small_arithmetic,
        _small_storage,
        _numbers,
        _images,
        _descriptors,
        _pointers,
        _stages,
        _scopes,
    )
    return [NO_ENTRY_POINT, NON_SEMANTIC, *(one for family in families for one in family())]


@cache
def provable() -> frozenset[Feature]:
    """Capabilities and extensions whose every use is known, so that finding none proves them unneeded."""
    known = [need for kind, entry in operands.rows() if entry for need in needs.of_row(kind, entry)]
    known += [needs.any_extension(entry, MUST, None) for entry in needs.CAPABILITIES.values()]
    features = {feature for need in known + [rule.need for rule in rules()] for feature in need.options}
    features -= set(needs.need(_OPEN_ENDED.split()).options)
    return frozenset(one for one in features if not needs.name_of(one).endswith(_OPEN_ENDED_VENDORS))
