from pathlib import Path

import pytest
from declaring import module, swapped

from shaderlab.analysis.fix import fix


def contents(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in Path(folder).rglob("*") if p.is_file()}


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    wasteful = module("Int64")
    own = {
        "a.spv": wasteful,
        "größe 1/big.bin": swapped(wasteful),
        "clean.spv": module(),
        "notes.txt": b"text",
    }
    for name, data in own.items():
        Path("in", name).parent.mkdir(parents=True, exist_ok=True)
        Path("in", name).write_bytes(data)
    return own


def test_writes_to_a_new_folder_by_default(files):
    changes = fix("in", trim=True)
    assert contents("in") == files
    assert contents("fixed") == {
        "a.spv": module(),
        "größe 1/big.bin": swapped(module()),
        "clean.spv": module(),
    }
    assert changes[["module", "action", "name"]].to_numpy().tolist() == [
        ["a.spv", "remove", "Int64"],
        ["größe 1/big.bin", "remove", "Int64"],
    ]
    again = fix("fixed", output="again", trim=True)
    assert again.empty and list(again) == list(changes)


def test_one_file_to_a_file(files):
    fix("in/a.spv", output="out/b.spv", trim=True)
    assert contents("out") == {"b.spv": module()}


def test_in_place_touches_only_what_changes(files):
    before = Path("in/clean.spv").stat().st_ino
    fix("in", in_place=True, trim=True)
    assert Path("in/a.spv").read_bytes() == module()
    assert Path("in/clean.spv").stat().st_ino == before
    assert contents("in").keys() == files.keys()


@pytest.mark.parametrize(("source", "output"), [("in", "in"), ("in/a.spv", "in/a.spv"), ("in", "link")])
def test_never_overwrites_an_input(files, source, output):
    Path("link").symlink_to("in")
    with pytest.raises(ValueError, match="is an input"):
        fix(source, output=output, trim=True)
    assert contents("in") == files


def test_never_follows_a_link_out_of_the_output(files):
    Path("out").mkdir()
    Path("elsewhere").mkdir()
    Path("out/größe 1").symlink_to("../elsewhere")
    with pytest.raises(ValueError, match="leads out"):
        fix("in", output="out")
    assert not contents("elsewhere") and not contents("out")


def test_a_bad_file_is_a_row_and_the_rest_go_on(files):
    Path("in/0.spv").write_bytes(module()[:-4])
    errors = fix("in", trim=True).query("action == 'error'")
    assert errors.module.tolist() == ["0.spv"] and "cut short" in errors.detail.iloc[0]
    assert len(contents("fixed")) == 3


def test_a_failed_write_leaves_the_old_file(files, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full)
    changes = fix("in", in_place=True, trim=True)
    assert set(changes.action) == {"error"} and "No space" in changes.detail[0]
    assert contents("in") == files


def test_bad_options(files):
    with pytest.raises(ValueError, match="not both"):
        fix("in", output="out", in_place=True)
    with pytest.raises(ValueError, match="not a folder"):
        fix("in", output="in/notes.txt")
    with pytest.raises(FileNotFoundError):
        fix("nowhere")
