"""Against llvm-readelf's account of code objects that tools/record_kernels.py --fixtures built."""

import os
import random
import re
import struct
import zlib
from pathlib import Path

import pytest

import shaderlab as sl
from shaderlab.stats.codeobjects import read

FOLDER = Path(__file__).with_name("codeobjects")
CDNA, RDNA, COMPRESSED = (
    (FOLDER / n).read_bytes() for n in ("gfx90a.hsaco", "gfx1030.hsaco", "compressed.co")
)


def bundle(*objects):
    entries = [(b"host-x86_64-unknown-linux-gnu-", b"")]
    entries += [(b"hipv4-amdgcn-amd-amdhsa--any", each) for each in objects]
    head, offset = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(entries)), 512
    for triple, content in entries:
        head += struct.pack("<QQQ", offset, len(content), len(triple)) + triple
        offset += len(content)
    return head.ljust(512, b"\0") + b"".join(objects)


def host_library(section, content):
    names = b"\0" + section + b"\0"
    start = 64 + 3 * 64
    places = [(0, 0, 0, 0), (0, 3, start, len(names)), (1, 1, start + len(names), len(content))]
    header = b"\x7fELF\x02\x01" + struct.pack("<12xH20xQ10xHHH", 62, 64, 64, 3, 1)
    return header + b"".join(struct.pack("<II16xQQ24x", *place) for place in places) + names + content


@pytest.mark.parametrize("name", ["gfx90a.hsaco", "gfx1030.hsaco"])
def test_every_number_equals_llvm_readelfs(name):
    text = (FOLDER / f"{name}.txt").read_text()
    sizes = {symbol: int(size) for size, symbol in re.findall(r"(\d+) FUNC .* (\w+)$", text, re.M)}
    rows = read((FOLDER / name).read_bytes(), name).set_index("pipeline")
    kernels = re.split(r"^  - ", text.split("amdhsa.target")[0], flags=re.M)[1:]
    assert len(kernels) == len(rows) == 12
    for kernel in kernels:
        fields = dict(re.findall(r"^    (\.\w+): +(\S+)$", "    " + kernel, re.M))
        fields = {key: {"true": "1", "false": "0"}.get(value, value) for key, value in fields.items()}
        expected = {key: int(value) for key, value in fields.items() if value.isdigit()}
        row = rows.loc[fields[".name"]]
        assert row.filter(regex=r"^\.").to_dict() == expected
        assert row["Code size"] == sizes[fields[".name"]]
    assert set(rows.target) == set(re.findall(r"amdhsa--([\w:+-]+)", text))


def test_the_columns_that_describe_a_kernel():
    rows = read(CDNA, "gfx90a.hsaco").set_index("pipeline")
    columns = [
        "architecture",
        "driver",
        "driver_version",
        "stages",
        "subgroup_size",
        "workgroup_size",
        "status",
    ]
    assert list(rows.loc["transpose", columns]) == [
        "AMD CDNA 2",
        "LLVM",
        "22.1.0",
        "kernel",
        64,
        "32x8x1",
        "ok",
    ]
    assert rows.workgroup_size.isna()["saxpy"]


def test_an_unknown_chip_is_kept():
    rows = read(RDNA.replace(b"gfx1030", b"gfx1999"), "new.hsaco")
    assert set(rows.target) == {"gfx1999"}
    assert rows.architecture.isna().all()


def test_every_container_gives_the_same_rows():
    plain = bundle(CDNA, RDNA)
    stream = zlib.compress(plain)
    deflated = b"CCOB" + struct.pack("<HHII8x", 2, 0, 24 + len(stream), len(plain)) + stream
    library = host_library(b".hip_fatbin", bundle(CDNA) + bytes(99) + bundle(RDNA) + COMPRESSED)
    expected = read(COMPRESSED, "all.co")
    assert expected.target.value_counts().to_dict() == {"gfx90a:sramecc+:xnack-": 12, "gfx1030": 12}
    for data in (plain, deflated, library):
        assert read(data, "all.co").equals(expected)


def test_kernels_match_across_targets_but_not_across_files(tmp_path):
    for name, data in {"a_gfx90a-xnack-.co": CDNA, "a_gfx1030.co": RDNA, "b_gfx1030.co": RDNA}.items():
        (tmp_path / name).write_bytes(data)
    stats = sl.read_stats(tmp_path)
    assert stats.pipeline_hash.value_counts().value_counts().to_dict() == {2: 12, 1: 12}
    assert list(sl.averages(stats, common=False).pipelines) == [12, 24]


def test_different_kernels_of_one_name_are_both_kept():
    rows = read(bundle(RDNA, RDNA.replace(b"softmax", b"SOFTMAX").replace(b"saxpy", b"nbody")), "a.co")
    assert {"nbody", "nbody (2)", "SOFTMAX"} <= set(rows.pipeline)
    assert rows.pipeline_hash.is_unique


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (CDNA[:20], "cut short"),
        (CDNA[:-100], "cut short"),
        (COMPRESSED[:-1], "cut short"),
        (b"\x7fELF\x01\x01" + CDNA[6:], "64-bit"),
        (host_library(b".text", b""), "machine 62"),
        (CDNA.replace(b"AMDGPU\0", b"AMD\0\0\0\0"), "version 3"),
        (CDNA.replace(b"amdhsa.kernels", b"amdpal.kernels"), "PAL"),
        (b"CCOB" + struct.pack("<HHQQ8x", 3, 1, 32, 2**40), "limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors_name_the_file_and_the_cause(data, cause):
    with pytest.raises(ValueError, match=f"^bad.hsaco: .*{cause}"):
        read(data, "bad.hsaco")


def test_mutated_files_are_read_or_refused():
    rng, count, refused = random.Random(5), int(os.environ.get("SHADERLAB_MUTATIONS", 400)), 0
    for _ in range(count):
        data = bytearray(
            rng.choice([CDNA, RDNA, COMPRESSED, bundle(RDNA), host_library(b".hip_fatbin", COMPRESSED)])
        )
        for _ in range(rng.randint(1, 4)):
            # The headers, the metadata and symbols, the table of sections, or anywhere.
            at = rng.choice(
                [rng.randrange(n) for n in (64, 600, 14000, len(data))] + [-rng.randrange(9, 1100)]
            )
            piece = rng.choice([rng.randbytes(1), rng.randbytes(1), bytes(4), b"\xff" * 8, rng.randbytes(4)])
            data[at : at + len(piece)] = piece
        try:
            rows = read(bytes(data[: rng.randrange(len(data))] if rng.random() < 0.05 else data), "m.co")
        except ValueError as error:
            assert re.match(r"m\.co: .*: \S", str(error))
            refused += 1
        else:
            assert rows.pipeline.notna().all()
    assert 0 < refused < count


def test_the_recording_covers_ten_processors():
    stats = sl.sample_stats("kernels")
    processors = {sl.Target.parse(target).processor for target in stats.target}
    assert processors == {f"gfx{n}" for n in (908, "90a", 942, 950, 1010, 1011, 1012, 1030, 1200, 1201)}
    assert set(sl.averages(stats).pipelines) == {12}
