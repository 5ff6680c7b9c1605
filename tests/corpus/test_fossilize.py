import os
import random
import struct

import pytest
from archives import Writer, entry, from_libraries, link, reflected

import shaderlab as sl
from shaderlab.gpu.plan import Request


@pytest.fixture(scope="module")
def samples():
    return sl.sample_corpus()


def capture(samples, *names, **options):
    writer = Writer(**options)
    return writer, [writer.pipeline(*reflected(samples, name)) for name in names]


@pytest.mark.parametrize("options", [{}, {"version": 5}, {"compress": False, "crc": False}])
def test_modules_and_pipelines_come_back(samples, tmp_path, options):
    writer, [name] = capture(samples, "scene/pbr", **options)
    corpus = sl.load(writer.save(tmp_path / "game.foz"))
    assert corpus.errors.empty
    table = corpus.pipelines
    assert set(table.pipeline) == {f"game.foz#{name}"}
    assert list(table.stage) == ["vertex", "fragment"] and table.linked.all()
    assert [corpus.spirv(m) for m in table.module] == [
        samples.spirv(f"scene/pbr.{s}.spv") for s in ("vert", "frag")
    ]
    assert len(sl.name_map(corpus)) > 100


def test_a_cut_archive_keeps_its_whole_entries(samples, tmp_path):
    writer, [first, _] = capture(samples, "scene/sky", "post/blur.comp.spv")
    (tmp_path / "cut.foz").write_bytes(writer.bytes()[:-5])
    corpus = sl.load(tmp_path)
    assert "cut short" in corpus.errors.error.item() and corpus.errors.path.item() == "cut.foz"
    assert [name for name, pipeline in corpus.groups.items() if pipeline.capture] == [f"cut.foz#{first}"]
    assert set(corpus.pipelines.module) == set(corpus.names)


def test_the_first_duplicate_wins_and_unknown_tags_are_skipped(samples):
    writer = Writer()
    name = writer.module(spirv := samples.spirv("post/blur.comp.spv"))
    corpus = sl.load(writer.bytes() + entry(4, name, b"nonsense") + entry(77, name, b"newer"))
    assert corpus.errors.empty and corpus.spirv(corpus.names[0]) == spirv


def test_a_wrong_checksum_costs_one_module(samples):
    writer, _ = capture(samples, "scene/sky")
    key = next(key for key in writer.entries if key[0] == 4)
    writer.entries[key] = writer.entries[key][:-1] + bytes([writer.entries[key][-1] ^ 1])
    corpus = sl.load(writer.bytes())
    assert len(corpus) == 1 and "checksum" in corpus.errors.error.item()
    [pipeline] = corpus.groups.values()
    assert f"module {key[1]} is missing" in Request(corpus, pipeline, {}, None).plan().error


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"\x81FOSSILIZEDB\0\0\0\x09", "version 9"),
        (
            b"\x81FOSSILIZEDB\0\0\0\x06" + b"f3" * 20 + struct.pack("<4I", 1, 1, 0, 1) + b"x",
            "Mesa's shader cache",
        ),
        (
            Writer().bytes() + entry(4, "1" * 16, b"x")[:52] + struct.pack("<I", 1 << 31) + b"x" * 9,
            "over the limit",
        ),
    ],
)
def test_refusals_name_the_cause(data, cause):
    with pytest.raises(ValueError, match=cause):
        sl.load(data)


def test_libraries_lend_their_stages(samples):
    kind, state, modules = reflected(samples, "scene/sky")
    writer = Writer()
    name = writer.pipeline(kind, from_libraries(state), modules)
    table = sl.load(writer.bytes()).pipelines
    assert list(table[table.linked].stage) == ["vertex", "fragment"]
    assert set(table[table.linked].pipeline) == {f"bytes0#{name}"}
    assert table[~table.linked].pipeline.nunique() == 2


def test_a_library_that_holds_itself_ends(samples):
    writer, _ = capture(samples, "scene/sky")
    name = "a" * 16
    state = {"flags": 0, "pNext": [link("VkPipelineLibraryCreateInfoKHR", libraries=[name] * 3)]}
    text = str({"version": 6, "graphicsPipelines": {name: state}}).replace("'", '"')
    corpus = sl.load(writer.bytes() + entry(6, name, text.encode()))
    assert "libraries hold more than" in corpus.errors.error.item()


def test_merged_archives_keep_each_applications_features(samples):
    writer, [plain, robust] = capture(samples, "post/blur.comp.spv", "compute/reduce.comp.spv")
    owners = {
        plain: writer.application("test"),
        robust: writer.application("DXVK", {"robustBufferAccess": 1}),
    }
    for name, owner in owners.items():
        writer.add(8, None, {"link": {"application": owner, "tag": 7, "hash": name}})
    corpus = sl.load(writer.bytes())
    enabled = {
        n: Request(corpus, corpus.groups[f"bytes0#{n}"], {}, None).plan().settings["enable"] for n in owners
    }
    assert enabled[plain] == []
    assert {"robustBufferAccess", "robustBufferAccess2"} <= set(enabled[robust])


def test_mutated_archives_give_a_result_or_a_named_error(samples):
    writer, _ = capture(samples, "post/tonemap", compress=False, crc=False)
    kind, state, modules = reflected(samples, "scene/sky")
    writer.pipeline(kind, from_libraries(state), modules)
    clean, rng, planned = writer.bytes(), random.Random(5), 0
    for _ in range(int(os.environ.get("SHADERLAB_MUTATIONS", 300))):
        data = bytearray(clean)
        for _ in range(rng.randint(1, 4)):
            data[rng.randrange(12, len(data))] = rng.choice([rng.randrange(256), *b'0129-e"[{'])
        try:
            corpus = sl.load(bytes(data[: rng.choice([None, None, rng.randrange(len(data))])]))
        except ValueError as error:
            assert "no shaders in" in str(error)
            continue
        for pipeline in corpus.groups.values():
            request = Request(corpus, pipeline, {}, None)
            plan = request.plan()
            assert request.key() and (plan.error or plan.state)
            planned += not plan.error
    assert planned
