"""What each scalar operation computes. Kinds are "f32", "i16", "b1" and so on; integers are kept signed."""

import math
import operator
import struct
from collections.abc import Callable, Sequence
from typing import Any

FLOATS = {"f16": "<e", "f32": "<f", "f64": "<d"}
BITS = {"i8": 8, "i16": 16, "i32": 32, "i64": 64}


def _test(compare: Callable[[Any, Any], bool]) -> Callable[[Any, Any], float]:
    """A comparison as 0 or 1 that passes on NaN, which stands for an undefined result."""
    return lambda a, b: math.nan if a != a or b != b else int(compare(a, b))


def _clamp(x: float, low: float, high: float) -> float:
    return min(max(x, low), high)


def _smooth(low: float, high: float, x: float) -> float:
    t = _clamp((x - low) / (high - low), 0, 1)
    return t * t * (3 - 2 * t)


_TRIGONOMETRY = "Sin Cos Tan Asin Acos Atan Atan2 Sinh Cosh Tanh Asinh Acosh Atanh Radians Degrees"
_MATH = f"{_TRIGONOMETRY} Floor Ceil Trunc Pow Exp Exp2 Log Log2 Sqrt Ldexp"
# Lower-case names are our own. The others are instructions of SPIR-V and GLSL.std.450.
_TABLE: dict[str, Callable[..., Any]] = {
    **{name: getattr(math, name.lower()) for name in _MATH.split()},
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "neg": operator.neg,
    "div": operator.truediv,
    "dot": lambda *factors: sum(map(operator.mul, factors[::2], factors[1::2])),
    "eq": _test(operator.eq),
    "lt ult": _test(operator.lt),
    "apart": _test(lambda a, b: abs(a - b) > 1e-12 * (1 + abs(a) + abs(b))),
    "not": lambda a: 1 - a,
    "and": operator.mul,
    "or": lambda a, b: a + b - a * b,
    "select": lambda test, a, b: {1: a, 0: b}[test],
    "FAbs SAbs": abs,
    "FSign SSign": lambda a: (a > 0) - (a < 0),
    "FMin SMin UMin NMin": min,
    "FMax SMax UMax NMax": max,
    "FClamp SClamp UClamp NClamp": _clamp,
    "Round RoundEven": round,
    "Fract": lambda a: a % 1,
    "InverseSqrt": lambda a: 1 / math.sqrt(a),
    "Step": _test(operator.le),
    "SmoothStep": _smooth,
    "IsNan": math.isnan,
    "IsInf": math.isinf,
    "FMod SMod UMod": operator.mod,
    "FRem": math.fmod,
    "SRem": lambda a, b: a % abs(b) if a >= 0 else -(-a % abs(b)),
    "SDiv UDiv": lambda a, b: a // b if a * b >= 0 else -(-a // b),
    "ConvertFToS ConvertFToU SConvert UConvert": int,
    "ConvertSToF ConvertUToF FConvert": float,
    "BitwiseAnd": operator.and_,
    "BitwiseOr": operator.or_,
    "BitwiseXor": operator.xor,
    "Not": operator.invert,
    "BitCount": lambda a: a.bit_count(),
    "ShiftLeftLogical": lambda a, n: a << (n & 63),
    "ShiftRightLogical ShiftRightArithmetic": lambda a, n: a >> (n & 63),
    "BitFieldUExtract": lambda a, at, n: a >> (at & 63) & ~(-1 << (n & 63)),
}
FUNCTIONS = {name: function for names, function in _TABLE.items() for name in names.split()}
_UNSIGNED = {name for name in FUNCTIONS if name[0] == "U"}
_UNSIGNED |= {"ult", "ConvertUToF", "ShiftRightLogical", "BitCount", "BitFieldUExtract"}


def calculate(op: str, kind: str, operand_kind: str, values: Sequence[Any]) -> Any:
    """The result, with floats in double precision. NaN where it is undefined."""
    try:
        if op in _UNSIGNED:
            values = [value % (1 << BITS[operand_kind]) for value in values]
        result = FUNCTIONS[op](*values)
        return float(result) if kind in FLOATS else fit(kind, result)
    except (ArithmeticError, ValueError, TypeError, LookupError, AttributeError):
        return math.nan


def fit(kind: str, value: Any) -> Any:
    """A number as a register of this kind holds it."""
    if kind in FLOATS:
        try:
            return struct.unpack(FLOATS[kind], struct.pack(FLOATS[kind], value))[0]
        except OverflowError:
            return math.inf if value > 0 else -math.inf
    if kind in BITS:
        half = 1 << BITS[kind] - 1
        return (int(value) + half) % (2 * half) - half
    return int(value) & 1


def literal(kind: str, words: Sequence[int]) -> Any:
    """The number that an OpConstant's words stand for."""
    data = struct.pack(f"<{len(words)}I", *words).ljust(8, b"\0")
    if kind in FLOATS:
        return struct.unpack_from(FLOATS[kind], data)[0]
    return fit(kind, int.from_bytes(data, "little"))
