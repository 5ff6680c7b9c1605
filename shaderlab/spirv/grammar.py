"""The SPIR-V grammar, from the table that tools/generate_grammar.py writes.

A kind is "Op", an operand kind such as "Decoration", or an extended instruction set's import name.
"""

from functools import cache
from pathlib import Path
from typing import NamedTuple

import orjson

_DATA = orjson.loads(Path(__file__).with_name("grammar.json").read_bytes())

KINDS: tuple[str, ...] = tuple(_DATA["tables"])
CATEGORIES: dict[str, str] = _DATA["categories"]  # operand kind: BitEnum, ValueEnum, Id, Literal, Composite
BASES: dict[str, list[str]] = _DATA["bases"]  # the parts of each Composite kind
GENERATORS: dict[int, str] = {int(number): tool for number, tool in _DATA["generators"].items()}


class Entry(NamedTuple):
    """An instruction or enumerant."""

    name: str
    value: int
    operands: list[str]  # kinds, with "?" or "*" appended where optional or repeated
    capabilities: list[str]  # any one enables it; of a capability, those that it implies
    extensions: list[str]
    version: int | None  # the first core version, as a header word
    last_version: int | None
    aliases: list[str]
    group: str  # an instruction's class, such as "Arithmetic"


@cache
def entries(kind: str) -> dict[int, Entry]:
    return {row[1]: Entry(*row) for row in _DATA["tables"][kind]}


@cache
def values(kind: str) -> dict[str, int]:
    """Numbers by name, aliases included."""
    return {name: e.value for e in entries(kind).values() for name in (e.name, *e.aliases)}


def name(kind: str, value: int) -> str:
    """The grammar's name for a number, or kind and number where it is newer than the grammar."""
    entry = entries(kind).get(value)
    return entry.name if entry else f"{kind}{value}"
