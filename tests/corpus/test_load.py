import os
import struct
import zipfile

import pandas as pd
import pytest
from binaries import big_endian, compute, samples, write, zipped

import shaderlab as sl
from shaderlab.corpus import load as loading

A, B, C = compute(1), compute(2), compute(3)


def contents(corpus):
    return {name: corpus.spirv(name) for name in corpus.names}


def errors(corpus):
    return dict(corpus.errors.to_numpy())


def test_the_sample_sources_do_not_count_twice():
    corpus = sl.sample_corpus()
    assert contents(corpus) == samples()
    assert corpus.errors.empty
    assert set(corpus.sources) == set(corpus.names)


def test_modules_are_known_by_content_in_either_byte_order(tmp_path):
    files = {"a.spv": A, "deep/er/b": big_endian(B), "c.png": C, "d.frag": A}
    others = {
        "notes.txt": "hello",
        "x.bin": bytes(100),
        "empty": b"",
        ".git/a.spv": A,
        "._a.spv": b"\0\5\26\7",
    }
    corpus = sl.load(write(tmp_path, files | others))
    assert contents(corpus) == files | {"deep/er/b": B}
    assert (len(corpus.hashes), errors(corpus)) == (3, {})


@pytest.mark.parametrize(
    ("given", "names"),
    [
        (["one/a.spv"], ["a.spv"]),
        (["one/"], ["a.spv", "sub/b.spv"]),
        (["one", "two"], ["one/a.spv", "one/sub/b.spv", "two/a.spv"]),
        ([["two/a.spv", ("one/a.spv",)]], ["two/a.spv", "one/a.spv"]),
        (["one", "one/sub", "one/a.spv", "two/../one"], ["a.spv", "sub/b.spv"]),
        (["*/a.spv"], ["one/a.spv", "two/a.spv"]),
        (["one/**/*.spv"], ["a.spv", "sub/b.spv"]),
        (["one/**"], ["a.spv", "sub/b.spv"]),
        (["t?o"], ["two/a.spv"]),
        (["[x]"], ["größe 1.spv"]),
        (["[x]/*.spv"], ["größe 1.spv"]),
        ([A, "two", bytearray(B), memoryview(A)], ["bytes0", "a.spv", "bytes2", "bytes3"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_names(tmp_path, monkeypatch, given, names):
    files = {"one/a.spv": A, "one/sub/b.spv": B, "two/a.spv": C, "[x]/größe 1.spv": A}
    monkeypatch.chdir(write(tmp_path, files))
    assert sl.load(*given).modules.module.tolist() == names


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_names_are_unique_whatever_the_inputs(tmp_path):
    write(
        tmp_path,
        {"bytes0": B, "z.zip": zipped([("a", A), ("a", B)]), "z.zip#a": C, os.fsdecode(b"\xff.spv"): A},
    )
    assert contents(sl.load(A, tmp_path)) == {
        "bytes0": A, "bytes0~2": B, "z.zip#a": A, "z.zip#a~2": B, "z.zip#a~3": C, "\\xff.spv": A,
    }  # fmt: skip


def test_a_bad_file_is_a_row_and_the_rest_loads(tmp_path):
    write(
        tmp_path,
        {"a.spv": A[:-4], "b.spv": B, "c.spv": A[:-4], "d.spv": "version https", "e.spv": C, "f.spv": A[:9]},
    )
    (tmp_path / "g.spv").symlink_to("nowhere")
    corpus = sl.load(tmp_path)
    assert contents(corpus) == {"b.spv": B, "e.spv": C}
    assert corpus.errors.path.tolist() == ["a.spv", "c.spv", "d.spv", "f.spv", "g.spv"]
    assert errors(corpus)["c.spv"] == f"the module is cut short at byte {len(A) - 4}"
    assert errors(corpus)["d.spv"].startswith("no SPIR-V magic number at byte 0")


def test_nothing_to_load_raises(tmp_path):
    write(tmp_path, {"good/a.spv": A, "text/a.txt": "hello", "cut.spv": A[:-4]})
    for missing in ("nowhere", "*.frag"):
        with pytest.raises(FileNotFoundError, match=missing.lstrip("*")):
            sl.load(tmp_path / "good", tmp_path / missing)
    with pytest.raises(FileNotFoundError):
        sl.load("")
    with pytest.raises(ValueError, match=r"no shaders in .*text$"):
        sl.load(tmp_path / "good", tmp_path / "text")
    with pytest.raises(ValueError, match=r"cut\.spv: the module is cut short at byte"):
        sl.load(tmp_path / "cut.spv")
    with pytest.raises(ValueError, match="no shaders in an empty list"):
        sl.load([])
    with pytest.raises(TypeError, match="not int"):
        sl.load(3)


def test_links_and_fifos(tmp_path):
    write(tmp_path, {"top/real/a.spv": A, "outside/b.spv": B, "top/lib.so.1": b"x" + C})
    top = tmp_path / "top"
    links = {"again": "real", "real/up": "..", "real/here": ".", "self": "self", "out": "../outside"}
    for name, target in (links | {"c.spv": "real/a.spv", "lib.so": "lib.so.1"}).items():
        (top / name).symlink_to(target)
    os.mkfifo(top / "pipe.spv")
    assert sl.load(top).names == ["c.spv", "lib.so#0x1", "out/b.spv", "real/a.spv"]
    assert sl.load(top / "**" / "*.spv").names == ["c.spv", "out/b.spv", "real/a.spv"]
    assert errors(sl.load(top / "pipe.spv", A)) == {"pipe.spv": "not a regular file"}


def test_zip_files(tmp_path, monkeypatch):
    inner = zipped({"b": big_endian(B), "lib.bin": b"x" + C}, zipfile.ZIP_STORED)
    members = {"d/": b"", "d\\a.spv": A, "inner.jar": inner, "a.png": bytes(99), "__MACOSX/._a.spv": b"x"}
    write(tmp_path, {"pack.dat": zipped(members)})
    expected = {"pack.dat#d/a.spv": A, "pack.dat#inner.jar#b": B, "pack.dat#inner.jar#lib.bin#0x1": C}
    for mapped in (1 << 20, 0):
        monkeypatch.setattr(loading.paths, "_MAPPED", mapped)
        corpus = sl.load(tmp_path)
        assert (contents(corpus), errors(corpus)) == (expected, {})


def test_zip_members_are_never_written_outside(tmp_path, monkeypatch):
    scratch = tmp_path / "a" / "b"
    scratch.mkdir(parents=True)
    monkeypatch.setattr("tempfile.tempdir", str(scratch))
    members = {"../../up.spv": A, "../../up.h": "x", "..\\..\\back.h": "x", f"{tmp_path}/absolute.h": "x"}
    assert sl.load(zipped(members)).names == ["bytes0#../../up.spv"]
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == []


def test_damaged_and_excessive_zip_files(monkeypatch):
    monkeypatch.setattr(loading, "ALLOWANCE", 0)
    stored = zipped({"a.spv": A, "b.spv": B}, zipfile.ZIP_STORED)
    nested = A
    for _ in range(5):
        nested = zipped({"z": nested})
    bomb = zipped({"a": bytes(1 << 20), "b.spv": B})
    corpus = sl.load(
        stored.replace(A, C), stored[:-30], nested, bomb, zipped({"a": A}, zipfile.ZIP_BZIP2),
        bomb.replace(struct.pack("<I", 1 << 20), struct.pack("<I", 8)),
    )  # fmt: skip
    assert corpus.names == ["bytes0#b.spv", "bytes3#b.spv", "bytes5#b.spv"]
    causes = [
        "at byte 0: Bad CRC-32",
        "unreadable zip file",
        "nested more than 4",
        "100 times",
        "deflated",
        "Bad CRC-32",
    ]
    for cause, error in zip(causes, corpus.errors.error, strict=True):
        assert cause in error


def test_a_module_past_the_limit(monkeypatch):
    monkeypatch.setattr(loading, "MAX_MODULE", len(A))
    assert "passes the limit" in errors(sl.load(A, B + bytes(4)))["bytes1"]


def test_a_bad_pipeline_table_fails_at_once():
    with pytest.raises(KeyError, match="nowhere"):
        sl.load(A, pipelines=pd.DataFrame({"pipeline": ["p"], "module": ["nowhere"]}))
    given = pd.DataFrame({"pipeline": ["p"], "module": ["bytes0"]})
    assert sl.load(A, pipelines=given).pipelines.pipeline.tolist() == ["p"]
