"""Modules and containers built by hand, for what no tool will write."""

import io
import struct
import zipfile

from shaderlab.files import bundled
from shaderlab.spirv import op


def samples():
    """Our own modules, by name."""
    folder = bundled("data") / "shaders"
    found = {p.relative_to(folder).as_posix(): p.read_bytes() for p in sorted(folder.rglob("*.spv"))}
    assert len(found) > 40
    return found


def inst(opcode, *operands):
    """An instruction. Operands are words, or bytes for a string."""
    body = b"".join(
        o + bytes(4 - len(o) % 4) if isinstance(o, bytes) else struct.pack("<I", o) for o in operands
    )
    return struct.pack("<HH", opcode, len(body) // 4 + 1) + body


def module(*instructions, bound=100):
    start = inst(op.Capability, 1) + inst(op.MemoryModel, 0, 1)
    return struct.pack("<5I", 0x07230203, 0x10500, 0, bound, 0) + start + b"".join(instructions)


def compute(tag=1, names=b"", types=b"", body=b"", bound=100):
    """A compute shader that uses ids 1 to 4. Different tags give different modules."""
    return module(
        inst(op.EntryPoint, 5, 1, b"main") + inst(op.ExecutionMode, 1, 17, tag, 1, 1) + names,
        inst(op.TypeVoid, 2) + inst(op.TypeFunction, 3, 2) + types,
        inst(op.Function, 2, 1, 0, 3) + inst(op.Label, 4) + body + inst(op.Return) + inst(op.FunctionEnd),
        bound=bound,
    )


def big_endian(spirv):
    return b"".join(spirv[at : at + 4][::-1] for at in range(0, len(spirv), 4))


def zipped(members, method=zipfile.ZIP_DEFLATED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, data in members.items() if isinstance(members, dict) else members:
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return stream.getvalue()


def elf(symbols, bits=64, order="<", address=0x4000):
    """An ELF file with a symbol for each blob. The blobs are back to back, and not aligned."""
    word, header_size, entry = ("Q", 64, 24) if bits == 64 else ("I", 52, 16)
    data, strings, table = b"\1", b"\0", bytes(entry)
    for name, blob in symbols.items():
        value, rest = (address + len(data), len(blob)), (0x11, 0, 1)
        fields = (*rest, *value) if bits == 64 else (*value, *rest)
        table += struct.pack(order + ("IBBHQQ" if bits == 64 else "IIIBBH"), len(strings), *fields)
        data, strings = data + blob, strings + name.encode() + b"\0"
    layout, at = struct.Struct(f"{order}II4{word}II2{word}"), header_size
    sections = bytes(layout.size)
    for kind, blob, link in ((1, data, 0), (2, table, 3), (3, strings, 0)):
        sections += layout.pack(
            0, kind, 0, address * (kind == 1), at, len(blob), link, 0, 1, entry * (kind == 2)
        )
        at += len(blob)
    ident = b"\x7fELF" + bytes([bits // 32, 1 if order == "<" else 2, 1]) + bytes(9)
    header = struct.pack(f"{order}HHI3{word}I6H", 3, 62, 1, 0, 0, at, 0, header_size, 0, 0, layout.size, 4, 3)
    return ident + header + data + table + strings + sections


def write(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data.encode() if isinstance(data, str) else data)
    return folder
