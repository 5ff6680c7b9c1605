import random

import oracles
import pytest
from binaries import big_endian, compute, elf, inst, samples
from elftools.elf.elffile import ELFFile

import shaderlab as sl
from shaderlab.spirv import op

A, B, C = compute(1), compute(2), compute(3)


def found(data):
    corpus = sl.load(data)
    return {name.partition("#")[2]: corpus.spirv(name) for name in corpus.names}


def test_llama_modules_are_its_symbols():
    corpus = sl.load(oracles.llama())
    with oracles.llama().open("rb") as stream:
        library = ELFFile(stream)
        expected = {}
        for symbol in library.get_section_by_name(".dynsym").iter_symbols():
            if symbol.name.endswith("_data") and symbol["st_size"]:
                stream.seek(next(library.address_offsets(symbol["st_value"])))
                expected[symbol.name] = stream.read(symbol["st_size"])
    expected = {name: data for name, data in expected.items() if data[:4] == A[:4]}
    assert len(expected) == 2199
    assert {name.partition("#")[2]: corpus.spirv(name) for name in corpus.names} == expected
    assert corpus.errors.empty


@pytest.mark.parametrize(
    ("bits", "order", "address"), [(64, "<", 0x4000), (64, ">", 0), (32, "<", 0), (32, ">", 9)]
)
def test_symbols_name_modules(bits, order, address):
    symbols = {
        "_binary_a_start": A,
        "_binary_a_end": b"",
        "_binary_b_start": big_endian(B),
        "pad": b"x",
        "c": C,
    }
    assert found(elf(symbols, bits, order, address)) == {"_binary_a_start": A, "_binary_b_start": B, "c": C}


def test_a_damaged_elf_file_keeps_its_modules():
    assert found(elf({"a": A})[:-200]) == {"0x41": A}


def test_modules_among_noise_and_stray_magic_numbers():
    rng, data, expected = random.Random(5), b"", {}
    for spirv in samples().values():
        expected[hex(len(data))] = spirv
        data += rng.choice([spirv, big_endian(spirv)])
        data += rng.choice(
            [b"", rng.randbytes(rng.randrange(40)), b"\0" + A[:4] + rng.randbytes(21), inst(op.Nop)]
        )
    assert found(data) == expected
    assert sl.load(data).errors.empty


def test_a_module_across_the_blocks_of_the_search():
    for shift in range(-5, 3):
        assert found(bytes((4 << 20) + shift) + A) == {hex((4 << 20) + shift): A}


def test_what_may_follow_a_function():
    line, function = inst(op.Line, 9, 1, 1), inst(op.Function, 2, 5, 0, 3) + inst(op.FunctionEnd)
    whole = A + line + function + inst(op.ExtInst, 2, 6, 7, 1)
    assert found(b"x" + whole + line) == {"0x1": whole}


def test_a_cut_module_does_not_swallow_the_next():
    corpus = sl.load(A[:-8] + B)
    assert [corpus.spirv(name) for name in corpus.names] == [B]
    assert corpus.errors.to_numpy().tolist() == [
        ["bytes0#0x0", f"the embedded module is cut short at byte {len(A) - 8}"]
    ]
