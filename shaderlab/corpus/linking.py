"""Locations and bindings for sources that were not written for Vulkan.

OpenGL matches stages by name, and both OpenGL and HLSL number each kind of resource separately. glslang
numbers each stage alone, so its choices neither match nor stay apart.
"""

import re
from collections.abc import Sequence
from itertools import count

from ..spirv import grammar, op, reflect, stages
from ..spirv.module import Inst, Module
from ..spirv.table import decode_one

_EXPLICIT = re.compile(r"\blocation\s*=[^;{)]{0,200}\)([^;{]{0,200})")


class _Stage:
    """A module whose decorations can be changed in place."""

    def __init__(self, spirv: bytes, glsl: str | None) -> None:
        self.module = Module(decode_one(spirv))
        self.shader = reflect.Shader(self.module, self.module.entry_points[0])
        self.explicit = set(re.findall(r"\w+", " ".join(_EXPLICIT.findall(glsl or ""))))
        self.by_name = glsl is not None  # HLSL matches varyings by their order, which glslang keeps
        self.word = {
            (inst.args[0], grammar.name("Decoration", inst.args[1])): inst.offset + 3
            for inst in self.module.all(op.Decorate)
        }

    def name(self, variable: Inst) -> str:
        """What OpenGL matches: a block's name, or the variable's."""
        types = self.module.globals
        inst = types[types[variable.type].args[1]]
        while inst.opcode in (op.TypeArray, op.TypeRuntimeArray):
            inst = types[inst.args[0]]
        block = "Block" in self.module.decorations(inst.id)
        return self.module.debug_names.get((inst.id if block else variable.id, None), "")

    def locate(self, storage: str, offered: dict[str, range]) -> dict[str, range]:
        """Give variables the locations of their namesakes, else their explicit ones, else unused ones."""
        variables = [
            v for v in self.shader.variables(storage) if self.by_name and (v.id, "Location") in self.word
        ]
        placed, free = {}, max((own.stop for own in offered.values()), default=0)
        for variable in sorted(variables, key=lambda v: (self.name(v) not in self.explicit, v.id)):
            name, word = self.name(variable), self.word[variable.id, "Location"]
            size = self.size(storage, variable)
            first = (
                int(self.module.words[word])
                if name in self.explicit
                else offered[name].start
                if name in offered
                else free
            )
            self.module.words[word], placed[name] = first, range(first, first + size)
            free = max(free, first + size)
        return placed

    def size(self, storage: str, variable: Inst) -> int:
        """How many locations a variable takes."""
        alone = reflect.Shader(self.module, self.shader.entry._replace(interface=[variable.id]))
        return sum(2 if v.type.width == 64 and v.length > 2 else 1 for v in alone.varyings(storage))

    def bind(self, bindings: dict[tuple[int, str], int]) -> None:
        """Give each resource the binding that its name has in other stages, or else one that is free."""
        taken = {(group, binding) for (group, _), binding in bindings.items()}
        for variable in self.shader.variables("UniformConstant", "Uniform", "StorageBuffer"):
            word, group = (
                self.word[variable.id, "Binding"],
                self.module.decorations(variable.id)["DescriptorSet"][0],
            )
            if (key := (group, self.name(variable))) not in bindings:
                bindings[key] = next(
                    n for n in count(int(self.module.words[word])) if (group, n) not in taken
                )
                taken.add((group, bindings[key]))
            self.module.words[word] = bindings[key]


def link(binaries: Sequence[bytes], texts: Sequence[str | None]) -> list[bytes]:
    """Renumber the locations and bindings of stages that share a stem, given their GLSL (None for HLSL)."""
    try:
        members = [_Stage(*pair) for pair in zip(binaries, texts, strict=True)]
        bindings: dict[tuple[int, str], int] = {}
        outputs: dict[str, range] = {}
        for stage in stages.STAGES:
            offered = outputs if stage in ("tess_control", "tess_evaluation", "geometry", "fragment") else {}
            for member in (member for member in members if member.shader.stage == stage):
                member.bind(bindings)
                member.locate("Input", offered)
                outputs = member.locate("Output", {})
    except reflect.MALFORMED:  # beyond reflection's limits: they stay as glslang numbered them
        return list(binaries)
    return [member.module.words.tobytes() for member in members]
