"""The values of a module's constants, after specialization."""

import math
import operator
import struct
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from . import grammar, op
from .module import EntryPoint, Module

Number = bool | int | float
_CODES = {"bool32": "I", "float16": "e", "float32": "f", "float64": "d"}
_CODES |= {f"int{8 << n}": code for n, code in enumerate("bhiq")}
_CODES |= {f"uint{8 << n}": code for n, code in enumerate("BHIQ")}


def _quotient(a: int, b: int) -> int:
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


# OpSpecConstantOp on scalars. An operation whose name starts with S reads its operands as signed.
_FOLD: dict[str, Callable[..., Any]] = {
    "IAdd": operator.add, "ISub": operator.sub, "IMul": operator.mul, "SNegate": operator.neg,
    "UDiv": operator.floordiv, "SDiv": _quotient, "UMod": operator.mod, "SMod": operator.mod,
    "SRem": lambda a, b: a - b * _quotient(a, b), "UConvert": int, "SConvert": int, "Not": operator.invert,
    "ShiftLeftLogical": lambda a, b: a << min(b, 64), "ShiftRightLogical": operator.rshift,
    "ShiftRightArithmetic": operator.rshift,
    "BitwiseOr": operator.or_, "BitwiseAnd": operator.and_, "BitwiseXor": operator.xor,
    "LogicalOr": operator.or_, "LogicalAnd": operator.and_, "LogicalNot": operator.not_,
    "LogicalEqual": operator.eq, "LogicalNotEqual": operator.ne, "IEqual": operator.eq,
    "INotEqual": operator.ne, "Select": lambda condition, a, b: a if condition else b,
}  # fmt: skip
for _name, _test in {"LessThan": operator.lt, "GreaterThan": operator.gt}.items():
    _FOLD |= {f"U{_name}": _test, f"S{_name}": _test}
for _name, _test in {"LessThanEqual": operator.le, "GreaterThanEqual": operator.ge}.items():
    _FOLD |= {f"U{_name}": _test, f"S{_name}": _test}


class Scalar(NamedTuple):
    kind: str  # bool, int, uint, float, or the name of another floating-point encoding
    width: int

    def __str__(self) -> str:
        return f"{self.kind}{self.width}" if self.kind in ("int", "uint", "float") else self.kind

    def number(self, bits: int) -> Number | None:
        """What these bits stand for, or None for a type that Python cannot hold."""
        code = _CODES.get(f"{self.kind}{self.width}")
        if code is None:
            return None
        value = struct.unpack_from(f"<{code}", struct.pack("<Q", bits))[0]
        return bool(value) if self.kind == "bool" else value

    def pack(self, value: Number) -> bytes:
        """A value as VkSpecializationInfo holds it. Raises ValueError if the type cannot."""
        try:
            if self.kind != "float" and (
                value != int(value) or (self.kind == "bool" and value not in (0, 1))
            ):
                raise TypeError
            return struct.pack(
                f"<{_CODES[f'{self.kind}{self.width}']}", value if self.kind == "float" else int(value)
            )
        except (struct.error, KeyError, TypeError, ValueError, OverflowError):
            raise ValueError(f"{value!r} is no {self}") from None


class SpecConstant(NamedTuple):
    id: int
    spec_id: int
    name: str | None
    type: Scalar
    default: Number | None


def scalar(module: Module, type_id: int) -> Scalar | None:
    inst = module.globals.get(type_id)
    if inst is None or inst.opcode not in (op.TypeBool, op.TypeInt, op.TypeFloat):
        return None
    if inst.opcode == op.TypeBool:
        return Scalar("bool", 32)
    if inst.opcode == op.TypeInt:
        return Scalar("int" if inst.args[1] else "uint", inst.args[0])
    return Scalar(grammar.name("FPEncoding", inst.args[1]) if inst.args[1:] else "float", inst.args[0])


class Constants:
    """Constants as bit patterns, and composites as lists of them. `given` holds bytes by SpecId."""

    def __init__(self, module: Module, given: Mapping[int, bytes] | None = None) -> None:
        self.module, self.given = module, given or {}
        self._values: dict[int, Any] = {}

    def __getitem__(self, id: int) -> Any:
        """The value of an id, or None where it cannot be worked out."""
        if id not in self._values:
            self._values[id] = None  # a constant that refers to itself ends here
            try:
                self._values[id] = self._evaluate(id)
            except (LookupError, TypeError, ValueError, ZeroDivisionError, RecursionError):
                return None
        return self._values[id]

    def spec_id(self, id: int) -> int | None:
        return next(iter(self.module.decorations(id).get("SpecId", ())), None)

    def _evaluate(self, id: int) -> Any:
        inst = self.module.globals[id]
        if inst.opcode in (op.ConstantComposite, op.SpecConstantComposite):
            return [self[part] for part in inst.args]
        kind = scalar(self.module, inst.type)
        if kind is None or kind.width > 64:
            return None
        if (spec_id := self.spec_id(id)) is not None and spec_id in self.given:
            bits = int.from_bytes(self.given[spec_id], "little")
        elif inst.opcode in (op.Constant, op.SpecConstant):
            bits = sum(word << 32 * n for n, word in enumerate(inst.args[:2]))
        elif inst.opcode == op.SpecConstantOp:
            bits = self._fold(grammar.name("Op", inst.args[0])[2:], inst.args[1:])
        else:
            truth = {op.ConstantTrue: 1, op.SpecConstantTrue: 1, op.ConstantFalse: 0, op.SpecConstantFalse: 0}
            bits = (truth | {op.ConstantNull: 0})[inst.opcode]
        return int(bits != 0) if kind.kind == "bool" else bits & (1 << kind.width) - 1

    def _fold(self, name: str, args: list[int]) -> int:
        if name == "CompositeExtract":
            value = self[args[0]]
            for index in args[1:]:
                value = value[index]
            return int(value)
        operands = [int(self[arg]) for arg in args]
        if (name[0] == "S" and name[1].isupper()) or name == "ShiftRightArithmetic":
            widths = [self.module.globals[self.module.globals[arg].type].args[0] for arg in args]
            operands = [v - (v >> w - 1 << w) for v, w in zip(operands, widths, strict=True)]
        return int(_FOLD[name](*operands))

    def workgroup_ids(self, entry: EntryPoint) -> list[int]:
        """The constants that give the workgroup size, unless literals do. The built-in overrides a mode."""
        built_in = [grammar.values("BuiltIn")["WorkgroupSize"]]
        for inst in self.module.all(op.ConstantComposite, op.SpecConstantComposite):
            if self.module.decorations(inst.id).get("BuiltIn") == built_in:
                return inst.args
        return self.module.modes(entry).get("LocalSizeId", [])

    def workgroup_size(self, entry: EntryPoint) -> list[int] | None:
        size = [self[id] for id in self.workgroup_ids(entry)] or self.module.modes(entry).get("LocalSize", [])
        return size if len(size) == 3 and all(isinstance(n, int) for n in size) else None

    def workgroup_spec_ids(self, entry: EntryPoint) -> set[int]:
        """The SpecIds that the workgroup size depends on."""
        seen, pending = set(), list(self.workgroup_ids(entry))
        while pending:
            inst = self.module.globals.get(pending.pop())
            if inst and inst.id not in seen:
                seen.add(inst.id)
                if inst.opcode == op.SpecConstantOp:
                    pending += inst.args[1 : 2 if inst.args[0] == op.CompositeExtract else None]
                elif inst.opcode == op.SpecConstantComposite:
                    pending += inst.args
        return {spec_id for id in seen if (spec_id := self.spec_id(id)) is not None}

    def is_placeholder(self, entry: EntryPoint) -> bool:
        """Whether the workgroup size was left at a specialization default of 1x1x1."""
        size, spec_ids = self.workgroup_size(entry), self.workgroup_spec_ids(entry)
        return bool(size and math.prod(size) == 1 and spec_ids and spec_ids.isdisjoint(self.given))


def spec_constants(module: Module) -> list[SpecConstant]:
    constants, found = Constants(module), []
    for inst in module.all(op.SpecConstant, op.SpecConstantTrue, op.SpecConstantFalse):
        spec_id, kind, bits = constants.spec_id(inst.id), scalar(module, inst.type), constants[inst.id]
        if spec_id is not None and kind:
            default = kind.number(bits) if isinstance(bits, int) else None
            found.append(
                SpecConstant(inst.id, spec_id, module.debug_names.get((inst.id, None)), kind, default)
            )
    return found
