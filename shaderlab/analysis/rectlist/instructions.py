"""The instructions that only compute a value, in terms of scalar expressions."""

from collections.abc import Callable, Mapping
from functools import cache, partial, reduce
from typing import Any

from ...spirv import grammar, op
from ...spirv.module import Inst, string
from .expressions import Node, Unknown
from .memory import Memory, index_of
from .scalars import FUNCTIONS, literal

Handler = Callable[["Values", Inst, Mapping[int, Any]], Any]

_RENAMED = {"FDiv": "div", "LogicalAnd": "and", "LogicalOr": "or", "LogicalNot": "not"}
_RENAMED |= {f"{t}{name}": name.lower() for t in "FI" for name in ("Add", "Sub", "Mul")}
_RENAMED |= {"FNegate": "neg", "SNegate": "neg"} | {name: name for name in FUNCTIONS}
# Every comparison is "eq" or "lt", perhaps of swapped operands, perhaps negated. NaN is left out.
_ORDERS = {"LessThan": (0, 0), "GreaterThan": (1, 0), "LessThanEqual": (1, 1), "GreaterThanEqual": (0, 1)}
_TESTS = {
    t + name: ("ult" if t == "U" else "lt", *form)
    for t in ("FOrd", "FUnord", "S", "U")
    for name, form in _ORDERS.items()
}
_TESTS |= {f"{t}{n}Equal": ("eq", 0, len(n)) for t in ("FOrd", "FUnord", "I", "Logical") for n in ("", "Not")}
_PURE = ("Arithmetic", "Bit", "Conversion", "Relational_and_Logical")


class Values(Memory):
    """A method with a capital is the instruction of that name. It takes the values of its operands."""

    def each(self, name: str, kind: str, *operands: Any) -> Any:
        """An operation on each component. A scalar operand serves all of them."""
        apply, width = self.graph.apply, max(len(v) if type(v) is tuple else 0 for v in operands)
        if not width:
            return apply(name, kind, *operands)
        columns = [v if type(v) is tuple else (v,) * width for v in operands]
        return tuple([apply(name, kind, *args) for args in zip(*columns, strict=True)])

    def test(self, name: str, swapped: int, negated: int, a: Any, b: Any) -> Any:
        result = self.each(name, "b1", *((b, a) if swapped else (a, b)))
        return self.each("not", "b1", result) if negated else result

    def opaque(self, name: str, type_id: int, operands: list[Any]) -> Any:
        """A result that is known only to be equal for equal operands."""
        graph, args = self.graph, self.flatten(operands)
        if all(arg.op == "const" for arg in args):
            raise Unknown(f"{name} of constants is not modelled")
        if self.members(self.types[type_id]) is None:
            return graph.apply(name, self.kind(type_id), *args)
        call, places = graph.apply(name, f"%{type_id}", *args), iter(range(1 << 30))
        return self.fill(type_id, lambda k: graph.apply("part", k, call, graph.const("i32", next(places))))

    def _product(self, columns: Any, vector: Any) -> tuple[Node, ...]:
        return tuple([self.graph.dot(row, vector) for row in zip(*columns, strict=True)])

    def _matrix(self, columns: Any) -> Any:
        self.graph.spend(len(columns) * len(columns[0]) // 4)
        if not all(type(node) is Node for column in columns for node in column):
            raise TypeError
        self.graph.matrices.add(columns)
        return columns

    def _axis(self, vector: Any) -> Any:
        """A uniform vector that is scaled or projected on serves as a column or row of a matrix."""
        if all(node.op == "source" and not node.value.varying for node in vector):
            self._matrix((vector,))
        return vector

    def MatrixTimesVector(self, _: str, matrix: Any, vector: Any) -> Any:
        return self._product(self._matrix(matrix), vector)

    def VectorTimesMatrix(self, _: str, vector: Any, matrix: Any) -> Any:
        return tuple([self.graph.dot(column, vector) for column in self._matrix(matrix)])

    def MatrixTimesMatrix(self, _: str, left: Any, right: Any) -> Any:
        self._matrix(left)
        return tuple([self._product(left, column) for column in self._matrix(right)])

    def MatrixTimesScalar(self, _: str, matrix: Any, scalar: Node) -> Any:
        return tuple(self.each("mul", scalar.kind, column, scalar) for column in self._matrix(matrix))

    def VectorTimesScalar(self, kind: str, vector: Any, scalar: Node) -> Any:
        return self.each("mul", kind, self._axis(vector), scalar)

    def Dot(self, _: str, a: Any, b: Any) -> Node:
        return self.graph.dot(self._axis(a), self._axis(b))

    def OuterProduct(self, _: str, column: Any, row: Any) -> Any:
        return tuple(self.each("mul", factor.kind, column, factor) for factor in row)

    def Transpose(self, _: str, matrix: Any) -> Any:
        self.graph.spend(len(matrix) * len(matrix[0]))
        return tuple(zip(*matrix, strict=True))

    def Fma(self, kind: str, a: Any, b: Any, c: Any) -> Any:
        return self.each("add", kind, self.each("mul", kind, a, b), c)

    def FMix(self, kind: str, a: Any, b: Any, t: Any) -> Any:
        rest = self.each("sub", kind, self.graph.const(kind, 1), t)
        return self.Fma(kind, a, rest, self.each("mul", kind, b, t))

    def Length(self, kind: str, vector: Any) -> Node:
        return self.each("Sqrt", kind, self.graph.dot(self.flatten(vector), self.flatten(vector)))

    def Distance(self, kind: str, a: Any, b: Any) -> Node:
        return self.Length(kind, self.each("sub", kind, a, b))

    def Normalize(self, kind: str, vector: Any) -> Any:
        return self.each("div", kind, vector, self.Length(kind, vector))

    def Cross(self, kind: str, a: Any, b: Any) -> Any:
        halves = (self.each("mul", kind, p[1:] + p[:1], q[2:] + q[:2]) for p, q in ((a, b), (b, a)))
        return self.each("sub", kind, *halves)

    def Select(self, _: str, test: Any, a: Any, b: Any) -> Any:
        return tuple(map(self.select, test, a, b)) if type(test) is tuple else self.select(test, a, b)

    def VectorExtractDynamic(self, _: str, vector: Any, index: Node) -> Any:
        return self.extract(vector, [index_of(index)])

    def VectorInsertDynamic(self, _: str, vector: Any, new: Node, index: Node) -> Any:
        return self.insert(vector, [index_of(index)], new)

    def CopyObject(self, _: str, value: Any) -> Any:
        return value

    CopyLogical, FmaKHR = CopyObject, Fma


def _construct(values: Values, inst: Inst, env: Mapping[int, Any]) -> Any:
    parts = [env[arg] for arg in inst.args]
    values.graph.spend(len(parts) // 4)
    return tuple(values.flatten(parts) if values.types[inst.type].opcode == op.TypeVector else parts)


def _shuffle(values: Values, inst: Inst, env: Mapping[int, Any]) -> Any:
    both = env[inst.args[0]] + env[inst.args[1]]
    values.graph.spend((len(both) + len(inst.args)) // 16)
    return tuple([values.graph.undefined if n == 0xFFFFFFFF else both[n] for n in inst.args[2:]])


def _bitcast(values: Values, inst: Inst, env: Mapping[int, Any]) -> Any:
    value = env[inst.args[0]]
    same = values.flatten(value)[0].kind == values.kind(inst.type) != "?"  # only the sign's meaning changes
    return value if same else values.opaque("Bitcast", inst.type, [value])


def _extended(values: Values, inst: Inst, env: Mapping[int, Any]) -> Any:
    library = string(values.types[inst.args[0]].args[:16])[0]
    if library.startswith("NonSemantic.") or "DebugInfo" in library:
        return None
    if library != "GLSL.std.450":
        raise Unknown(f"the instruction set {library} is not modelled")
    name = grammar.name(library, inst.args[1])
    return _by_name(name, True)(values, inst._replace(args=inst.args[2:]), env)


def _specializable(values: Values, inst: Inst, _: Mapping[int, Any]) -> Node:
    return values.graph.source(values.names[inst.id], values.kind(inst.type))


def _wrapped(values: Values, inst: Inst, env: Mapping[int, Any]) -> Any:
    return handler(inst.args[0])(values, inst._replace(args=inst.args[1:]), env)


_WITH_LITERALS: dict[str, Handler] = {
    "Constant": lambda v, i, _: v.graph.const(v.kind(i.type), literal(v.kind(i.type), i.args)),
    "ConstantTrue": lambda v, i, _: v.graph.const("b1", 1),
    "ConstantFalse": lambda v, i, _: v.graph.const("b1", 0),
    "ConstantNull": lambda v, i, _: v.fill(i.type, lambda kind: v.graph.const(kind, 0)),
    "Undef": lambda v, i, _: v.undefined(i.type),
    **dict.fromkeys(("SpecConstant", "SpecConstantTrue", "SpecConstantFalse"), _specializable),
    "SpecConstantOp": _wrapped,
    **dict.fromkeys(("CompositeConstruct", "ConstantComposite", "SpecConstantComposite"), _construct),
    "CompositeExtract": lambda v, i, env: v.extract(env[i.args[0]], i.args[1:]),
    "CompositeInsert": lambda v, i, env: v.insert(env[i.args[1]], i.args[2:], env[i.args[0]]),
    "VectorShuffle": _shuffle,
    "Any": lambda v, i, env: reduce(partial(v.graph.apply, "or", "b1"), env[i.args[0]]),
    "All": lambda v, i, env: reduce(partial(v.graph.apply, "and", "b1"), env[i.args[0]]),
    "Bitcast": _bitcast,
    "ExtInst": _extended,
    "ExtInstWithForwardRefsKHR": _extended,
}


@cache
def _by_name(name: str, pure: bool) -> Handler:
    if name in _WITH_LITERALS:
        return _WITH_LITERALS[name]
    if name in _RENAMED:
        return lambda v, i, env: v.each(_RENAMED[name], v.kind(i.type), *[env[a] for a in i.args])
    if name in _TESTS:
        return lambda v, i, env: v.test(*_TESTS[name], env[i.args[0]], env[i.args[1]])
    if method := getattr(Values, name, None):
        return lambda v, i, env: method(v, v.kind(i.type), *[env[a] for a in i.args])
    if pure:
        return lambda v, i, env: v.opaque(name, i.type, [env[a] for a in i.args])
    raise Unknown(f"Op{name} is not modelled")


@cache
def handler(opcode: int) -> Handler:
    """What computes the result of an instruction."""
    entry = grammar.entries("Op").get(opcode)
    only_ids = entry and all(kind.startswith("Id") for kind in entry.operands)
    return _by_name(grammar.name("Op", opcode)[2:], bool(entry and only_ids and entry.group in _PURE))
