"""One decode: many modules in one buffer, with the offset and opcode of each instruction.

The scan guarantees, for every module that it keeps, what kernels may rely on without checks:

- each instruction lies inside its module;
- an instruction of a known opcode has at least one word for each operand that is not optional;
- the result id of a known opcode is above 0 and below the module's `id_limit`.

Nothing else is checked. An id used as an operand may be anything, may be defined twice or never,
and a string may lack its terminator.
"""

import mmap
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import IO, NamedTuple, TypeVar

import numpy as np

from ..files import cores
from . import grammar, op
from .jit import kernel

T = TypeVar("T")
Bytes = bytes | bytearray | memoryview

MAGIC = 0x07230203
MAGIC_BYTES = (MAGIC.to_bytes(4, "little"), MAGIC.to_bytes(4, "big"))
HEADER = 5
MAX_BOUND = 0x3FFFFF  # the specification's universal limit on ids
IN_MEMORY = 256 << 20  # past this many bytes the words lie in a mapped temporary file
_CHUNK = 1 << 18  # fewer words than this are not worth a thread
_RUN = 1 << 23  # about the most words in a run, which bounds a kernel's scratch memory

# By opcode: the fewest words, and which word is the result id (0 for none; 2 means word 1 is its type).
MIN_WORDS = np.ones(1 << 16, np.uint8)
RESULT_AT = np.zeros(1 << 16, np.uint8)
for _entry in grammar.entries("Op").values():
    MIN_WORDS[_entry.value] = 1 + sum(kind[-1] not in "?*" for kind in _entry.operands)
    if "IdResult" in _entry.operands:
        RESULT_AT[_entry.value] = 1 + _entry.operands.index("IdResult")

_OK, _EMPTY, _OVERRUN, _SHORT, _BAD_ID, _UNFINISHED = range(6)
_CAUSES = {
    _EMPTY: "has a word count of 0",
    _OVERRUN: "runs past the end of the module",
    _SHORT: "lacks operands",
    _BAD_ID: "has a result id outside the header's bound",
}


class SpirvError(ValueError):
    """A malformed module. The message gives the cause and the byte offset."""

    def __init__(self, cause: str, offset: int) -> None:
        super().__init__(cause, offset)
        self.cause, self.offset = cause, offset

    def __str__(self) -> str:
        return f"{self.cause} at byte {self.offset}"


class Table(NamedTuple):
    """Modules and their instructions. Kernels take it as one argument.

    The first three arrays are shared by every subset and have gaps: reach them through the other five.
    """

    words: np.ndarray  # uint32, little-endian, headers included
    offsets: np.ndarray  # uint32 per instruction: its first word, from the start of its module
    opcodes: np.ndarray  # uint16 per instruction
    start: np.ndarray  # int64 per module: its first word
    size: np.ndarray  # int64 per module: its number of words
    first: np.ndarray  # int64 per module: its first instruction
    length: np.ndarray  # int64 per module: its number of instructions
    id_limit: np.ndarray  # int64 per module: its highest result id plus 1

    @property
    def modules(self) -> int:
        return len(self.start)

    def take(self, which: np.ndarray | slice | list[int]) -> "Table":
        """Some of the modules, sharing this table's buffers."""
        return Table(*self[:3], *(column[which] for column in self[3:]))

    def spirv(self, index: int) -> np.ndarray:
        return self.words[self.start[index] : self.start[index] + self.size[index]]

    def map(self, function: Callable[["Table"], T]) -> list[T]:
        """Call `function` on consecutive runs of modules, on all cores. It should release the GIL."""
        return self.map_slices(lambda run: function(self.take(run)))

    def map_slices(self, function: Callable[[slice], T]) -> list[T]:
        """The same, for a function that takes each run as a slice of the modules."""
        total, threads = int(self.size.sum()), cores()
        if total < 2 * _CHUNK or self.modules == 1:
            return [function(slice(0, self.modules))]
        parts = min(total // _CHUNK, threads * -(-total // (threads * _RUN)))
        cuts = np.searchsorted(np.cumsum(self.size), np.arange(1, parts) * total / parts)
        runs = [slice(a, b) for a, b in pairwise(sorted({0, *cuts.tolist(), self.modules}))]
        if threads == 1:
            return [function(run) for run in runs]
        with ThreadPoolExecutor(threads) as pool:
            return list(pool.map(function, runs))

    def find(self, *opcodes: int) -> tuple[np.ndarray, np.ndarray]:
        """Every instruction with one of these opcodes, in order: its module, and its position in `words`."""
        wanted = np.zeros(1 << 16, np.bool_)
        wanted[list(opcodes)] = True
        count = _find(self, wanted, np.empty((2, 0), np.int64))
        found = np.empty((2, count), np.int64)
        _find(self, wanted, found)
        return found[0], found[1]


@kernel
def _find(table: Table, wanted: np.ndarray, found: np.ndarray) -> int:
    opcodes, count = table.opcodes, 0
    for m in range(len(table.start)):
        for i in range(np.uint64(table.first[m]), np.uint64(table.first[m] + table.length[m])):
            if wanted[opcodes[i]]:
                if count < found.shape[1]:
                    found[0, count] = m
                    found[1, count] = table.start[m] + table.offsets[i]
                count += 1
    return count


@kernel
def _scan(table: Table, min_words: np.ndarray, result_at: np.ndarray, faults: np.ndarray) -> None:
    """Fill in the instructions. A module's fault goes to `faults` as its cause and word offset."""
    offsets, opcodes = table.offsets, table.opcodes
    # A module has fewer instructions than words, so runs of modules cannot collide.
    i = np.uint64(table.start[0] if len(table.start) else 0)
    for m in range(len(table.start)):
        words = table.words[table.start[m] : table.start[m] + table.size[m]]
        at, end, bound = np.uint64(HEADER), np.uint64(len(words)), words[3]
        table.first[m] = i
        fault, highest, awaited = _OK, np.uint32(0), False
        while at < end:
            count, opcode = np.uint64(words[at] >> 16), np.uint16(words[at])
            if count < min_words[opcode] or at + count > end:
                fault = _EMPTY if count == 0 else _OVERRUN if at + count > end else _SHORT
                break
            if result_at[opcode]:
                result = words[at + result_at[opcode]]
                if result == 0 or result >= bound:
                    fault = _BAD_ID
                    break
                highest = max(highest, result)
            if opcode == op.EntryPoint or opcode == op.Function:
                awaited = True
            elif opcode == op.FunctionEnd:
                awaited = False
            offsets[i], opcodes[i] = at, opcode
            i += np.uint64(1)
            at += count
        table.length[m] = np.int64(i) - table.first[m]
        table.id_limit[m] = highest + 1
        faults[m, 0] = _UNFINISHED if fault == _OK and (awaited or table.length[m] == 0) else fault
        faults[m, 1] = at


def little_endian(data: Bytes) -> Bytes:
    """Check a module's header, and return it in little-endian order."""
    magic = bytes(data[:4])
    if magic not in MAGIC_BYTES:
        raise SpirvError("no SPIR-V magic number", 0)
    if len(data) < 4 * HEADER:
        raise SpirvError("the header is cut short", len(data))
    if len(data) % 4:
        raise SpirvError("the last word is cut short", len(data) & ~3)
    if magic != MAGIC_BYTES[0]:
        data = np.frombuffer(data, ">u4").astype("<u4").tobytes()
    if data[4] or data[6] != 1 or data[7]:
        raise SpirvError("not a SPIR-V 1.x version word", 4)
    if int.from_bytes(data[12:16], "little") > MAX_BOUND:
        raise SpirvError(f"the id bound is over the limit of {MAX_BOUND:,}", 12)
    return data


def _pack(modules: Iterable[Bytes]) -> tuple[np.ndarray, np.ndarray]:
    """One buffer of words, and each module's number of words."""
    held: list[Bytes] = []
    sizes, total = [], 0
    spill: IO[bytes] | None = None
    for data in modules:
        held.append(data)
        sizes.append(len(data) // 4)
        total += len(data)
        if total > IN_MEMORY:
            spill = spill or tempfile.TemporaryFile()  # noqa: SIM115
            spill.writelines(held)
            held.clear()
    if spill is None:
        words = np.empty(total // 4, np.uint32)  # NumPy asks for huge pages, which join() would not
        view, at = words.data.cast("B") if total else memoryview(b""), 0
        for data in held:
            view[at : at + len(data)] = data
            at += len(data)
    else:
        with spill:
            spill.flush()
            words = np.frombuffer(mmap.mmap(spill.fileno(), 0, access=mmap.ACCESS_COPY), np.uint32)
    return words, np.array(sizes, np.int64)


def decode(modules: Iterable[Bytes]) -> tuple[Table, dict[int, SpirvError]]:
    """Scan modules that passed `little_endian`.

    Returns a table of the sound ones, in order, and the fault of each other one by its place in `modules`.
    """
    words, size = _pack(modules)
    instructions = np.zeros(len(words), np.uint32), np.zeros(len(words), np.uint16)
    table = Table(words, *instructions, np.cumsum(size) - size, size, *np.zeros((3, len(size)), np.int64))

    def scan(run: Table) -> np.ndarray:
        faults = np.empty((run.modules, 2), np.int64)
        _scan(run, MIN_WORDS, RESULT_AT, faults)
        return faults

    faults = np.concatenate(table.map(scan))
    errors = {}
    for m in np.flatnonzero(faults[:, 0]).tolist():
        fault, at = faults[m].tolist()
        if fault == _UNFINISHED:
            errors[m] = SpirvError("the module is cut short", 4 * at)
        else:
            opcode = grammar.name("Op", int(table.spirv(m)[at]) & 0xFFFF)
            errors[m] = SpirvError(f"instruction {table.length[m]} ({opcode}) {_CAUSES[fault]}", 4 * at)
    return table.take(faults[:, 0] == _OK), errors


def decode_one(data: Bytes) -> Table:
    """The table of one module in either byte order. Raises SpirvError."""
    table, errors = decode([little_endian(data)])
    if errors:
        raise errors[0]
    return table
