"""SPIR-V modules inside any other file."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ..spirv import op
from ..spirv.jit import kernel
from ..spirv.table import HEADER, MAGIC_BYTES, SpirvError
from .paths import Buffer, stream

_FIRST = 2 << 16 | op.Capability  # every module's first instruction
_MAGIC = np.frombuffer(b"".join(MAGIC_BYTES), "<u4")
_NOWHERE = np.empty(0, np.int64)
_SYMBOL = {  # by ELF class, the offsets of: name, info, section, value; then the size of a symbol
    32: ((0, 12, 14, 4), 16),
    64: ((0, 4, 6, 8), 24),
}


@kernel
def _magic_at(words: np.ndarray, magic: np.ndarray, found: np.ndarray) -> int:
    """Where either magic number is. Whole blocks are ruled out by a loop that vectorises."""
    count, little, big = 0, magic[0], magic[1]
    for begin in range(0, len(words), 256):
        block, hits = words[begin : begin + 256], np.uint32(0)
        for i in range(len(block)):
            hits |= (block[i] == little) | (block[i] == big)
        for i in range(len(block) if hits else 0):
            if block[i] == little or block[i] == big:
                if count < len(found):
                    found[count] = begin + i
                count += 1
    return count


def _headers(data: Buffer) -> list[int]:
    """Where modules start. The magic number occurs by chance, so the words after it must fit too."""
    starts = []
    found = np.empty(min(len(data) // 4, 1 << 20), np.int64)
    for block in range(0, len(data) - 4 * HEADER, 4 << 20):
        for at in range(block, block + 4):
            words = np.frombuffer(data, np.uint32, min(len(found), (len(data) - at) // 4), at)
            starts += (at + 4 * found[: _magic_at(words, _MAGIC, found)]).tolist()

    def fits(at: int) -> bool:
        version, rest = data[at + 4 : at + 8], data[at + 16 : at + 24]
        if data[at] == MAGIC_BYTES[1][0]:
            version, rest = version[::-1], rest[3::-1] + rest[:3:-1]
        return version[:1] + version[2:] == b"\0\1\0" and rest == (_FIRST << 32).to_bytes(8, "little")

    return sorted(filter(fits, starts))


def alone(data: Buffer) -> bool:
    """Whether no other module follows the one at the start."""
    words = np.frombuffer(data, np.uint32, len(data) // 4)
    return (len(data) % 4 == 0 and _magic_at(words, _MAGIC, _NOWHERE) == 1) or not any(_headers(data))


@kernel
def _walk(words: np.ndarray) -> tuple[int, int]:
    """The end of the last function that no other follows (0 if there is none), and where the walk stopped."""
    at, end, between = HEADER, 0, False
    while at < len(words):
        count, opcode = words[at] >> 16, words[at] & 0xFFFF
        if count == 0 or at + count > len(words):
            break
        if between:
            if opcode == op.Function and count == 5:
                end, between = 0, False
            elif opcode == op.ExtInst and count >= 5 and 0 < words[at + 2] < words[3]:
                end = at + count  # non-semantic instructions may follow the functions
            elif not ((opcode == op.Line and count == 4) or (opcode == op.NoLine and count == 1)):
                break
        elif opcode == op.FunctionEnd:
            end, between = at + count, True
        at += count
    return end, at


def _symbols(data: Buffer, starts: list[int]) -> dict[int, str]:
    """The names of the ELF symbols at these offsets."""
    from elftools.elf.elffile import ELFFile

    elf = ELFFile(stream(data))
    sections = [
        elf.structs.Elf_Shdr.parse(data[at : at + elf["e_shentsize"]])
        for at in range(elf["e_shoff"], len(data), elf["e_shentsize"])[: elf.num_sections()]
    ]
    # Sections without contents, and the reserved numbers, get a shift that matches no offset.
    shift = np.full(1 << 16, 1 << 62, np.uint64)
    for n, section in enumerate(sections[:0xFF00]):
        if section.sh_type == "SHT_PROGBITS":
            shift[n] = (section.sh_offset - section.sh_addr) % (1 << 64)
    order, (offsets, size) = "<" if elf.little_endian else ">", _SYMBOL[elf.elfclass]
    formats = [f"{order}u{n}" for n in (4, 1, 2, elf.elfclass // 8)]
    layout = np.dtype(
        {
            "names": ["name", "info", "section", "value"],
            "formats": formats,
            "offsets": offsets,
            "itemsize": size,
        }
    )
    names: dict[int, list[str]] = {}
    for table in {s.sh_type: s for s in sections if s.sh_type in ("SHT_SYMTAB", "SHT_DYNSYM")}.values():
        symbols = np.frombuffer(data, layout, table.sh_size // size, table.sh_offset)
        places = shift[symbols["section"]] + symbols["value"]
        chosen = np.isin(places, np.array(starts, np.uint64)) & (
            symbols["info"] & 0xF <= 1
        )  # data, not sections
        for at, name in zip(places[chosen].tolist(), symbols["name"][chosen].tolist(), strict=True):
            begin = sections[table.sh_link].sh_offset + name
            names.setdefault(at, []).append(
                data[begin : begin + 512].partition(b"\0")[0].decode(errors="replace")
            )
    # A linker's `_end` of one blob is the `_start` of the next, and `$d` only marks data.
    return {
        at: min(own, key=lambda name: (name.endswith("_end"), name[:1] in "$.", name))
        for at, own in names.items()
    }


def modules(data: Buffer) -> Iterator[tuple[str, bytes | SpirvError]]:
    """Each embedded module, named by its ELF symbol or else by its offset."""
    starts = _headers(data)
    try:
        names = _symbols(data, starts) if starts and data[:4] == b"\x7fELF" else {}
    except Exception:  # pyelftools raises all kinds on a damaged file, whose modules may still be whole
        names = {}
    # No walk passes the next header, so a cut module cannot swallow its neighbour, and time stays linear.
    for start, limit in pairwise([*starts, len(data)]):
        words = np.frombuffer(data, np.uint32, (limit - start) // 4, start)
        end, stopped = _walk(
            words
            if data[start] == MAGIC_BYTES[0][0]
            else np.frombuffer(words.byteswap().tobytes(), np.uint32)
        )
        fault = SpirvError("the embedded module is cut short", min(limit, start + 4 * stopped))
        yield names.get(start) or f"{start:#x}", data[start : start + 4 * end] if end else fault
