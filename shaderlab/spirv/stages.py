"""The one vocabulary for shader stages."""

from collections.abc import Iterable

# In pipeline order: the stage, its VkShaderStageFlagBits value, its SPIR-V execution models.
_TABLE = (
    ("vertex", 0x1, ("Vertex",)),
    ("tess_control", 0x2, ("TessellationControl",)),
    ("tess_evaluation", 0x4, ("TessellationEvaluation",)),
    ("geometry", 0x8, ("Geometry",)),
    ("task", 0x40, ("TaskEXT", "TaskNV")),
    ("mesh", 0x80, ("MeshEXT", "MeshNV")),
    ("fragment", 0x10, ("Fragment",)),
    ("compute", 0x20, ("GLCompute",)),
    ("raygen", 0x100, ("RayGenerationKHR",)),
    ("intersection", 0x1000, ("IntersectionKHR",)),
    ("any_hit", 0x200, ("AnyHitKHR",)),
    ("closest_hit", 0x400, ("ClosestHitKHR",)),
    ("miss", 0x800, ("MissKHR",)),
    ("callable", 0x2000, ("CallableKHR",)),
    ("kernel", 0, ("Kernel",)),
)

STAGES = tuple(stage for stage, _, _ in _TABLE)
BITS = {stage: bit for stage, bit, _ in _TABLE if bit}
OF_MODEL = {model: stage for stage, _, models in _TABLE for model in models}
RAY_TRACING = frozenset(STAGES[STAGES.index("raygen") : STAGES.index("kernel")])


def join(stages: Iterable[str]) -> str:
    """The form of every `stages` column: distinct stages in pipeline order, as in "vertex+geometry"."""
    distinct = set(stages)
    return "+".join([stage for stage in STAGES if stage in distinct] + sorted(distinct.difference(STAGES)))


def of_mask(mask: int) -> list[str]:
    return [stage for stage, bit in BITS.items() if mask & bit]
