import pandas as pd
import pytest
from oracles import glsl, run

import shaderlab as sl
from shaderlab.corpus.grouping import place


def vertex(outputs="layout(location = 0) out vec3 a;", more=""):
    return glsl(f"#version 450\n{outputs} void main() {{ {more} gl_Position = vec4(1); }}", "vert")


def fragment(inputs="layout(location = 0) in vec3 a;", value="vec4(a.x)"):
    return glsl(
        f"#version 450\n{inputs} layout(location = 0) out vec4 o; void main() {{ o = {value}; }}", "frag"
    )


def load(folder, files, **options):
    for name, data in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_bytes(data)
    return sl.load(folder, **options)


def members(corpus):
    return {name: ([s.module for s in p.stages], p.linked) for name, p in corpus.groups.items()}


@pytest.mark.parametrize(
    ("module", "expected"),
    [
        ("a/sky.vert.spv", ("a/", "sky")),
        ("a/sky_PS.hlsl", ("a/", "sky")),
        ("vs_sky.bin", ("", "sky")),
        ("a/frag.spv", ("a/", "")),
        ("mesh.frag.spv", ("", "mesh")),
        ("sky.frag.opt.spv", ("", "sky.opt")),
        ("lib.so#sky_vert_spv", ("lib.so#", "sky")),
        ("invert.spv", ("", "invert")),
    ],
)
def test_stems(module, expected):
    assert place(module) == expected


def test_a_shared_stem_and_interface_link(tmp_path):
    files = {"a/x.vert.spv": vertex(), "a/x.frag.spv": fragment(), "b/x.frag.spv": fragment()}
    assert members(load(tmp_path, files)) == {
        "a/x": (["a/x.vert.spv", "a/x.frag.spv"], True),
        "b/x.frag.spv": (["b/x.frag.spv"], False),
    }


@pytest.mark.parametrize(
    "outputs",
    [
        "",
        "layout(location = 1) out vec3 a;",
        "layout(location = 0) out ivec3 a;",
        "layout(location = 0) out vec2 a;",
    ],
)
def test_a_wrong_partner_is_not_linked(tmp_path, outputs):
    corpus = load(tmp_path, {"x.vert.spv": vertex(outputs), "x.frag.spv": fragment()})
    assert list(corpus.pipelines.linked) == [False, False]


def test_clashing_descriptors_are_not_linked(tmp_path):
    source = "#version 450\nlayout(binding = 0) uniform U { vec4 u; }; void main() { gl_Position = u; }"
    frag = fragment("layout(binding = 0) uniform sampler2D s;", "texture(s, vec2(0))")
    assert not load(tmp_path, {"x.vert.spv": glsl(source, "vert"), "x.frag.spv": frag}).pipelines.linked.any()


def test_entry_points_of_one_module_link(tmp_path):
    (tmp_path / "v").write_bytes(vertex(more="a = vec3(1);"))
    (tmp_path / "f").write_bytes(fragment())
    run("spirv-link", tmp_path / "v", tmp_path / "f", "-o", tmp_path / "both.spv")
    table = sl.load(tmp_path / "both.spv").pipelines
    assert list(table.pipeline) == ["both", "both"] and table.linked.all()


def test_every_sample_entry_point_is_in_a_pipeline():
    corpus = sl.sample_corpus()
    table = corpus.pipelines
    assert sorted(table.module) == sorted(corpus.names)
    assert table[table.module.str.startswith("raytracing/")].pipeline.nunique() == 1
    fragments = corpus[corpus.modules.stages == "fragment"].pipelines
    assert set(fragments.stage) == {"fragment"} and not fragments.linked.any()


def test_the_users_grouping_comes_first(tmp_path):
    files = {
        "quad.vert.spv": vertex(),
        "a.frag.spv": fragment(),
        "b.frag.spv": fragment(),
        "c.frag.spv": fragment(),
    }
    given = pd.DataFrame(
        {"pipeline": list("aabb"), "module": ["a.frag.spv", "quad.vert.spv", "quad.vert.spv", "b.frag.spv"]}
    )
    corpus = load(tmp_path, files, pipelines=given)
    assert members(corpus) == {
        "a": (["quad.vert.spv", "a.frag.spv"], True),
        "b": (["quad.vert.spv", "b.frag.spv"], True),
        "c.frag.spv": (["c.frag.spv"], False),
    }
    assert members(sl.load(tmp_path, pipelines=corpus.pipelines)) == members(corpus)


@pytest.mark.parametrize(
    ("modules", "cause"),
    [
        (["a.frag.spv", "b.frag.spv"], "do not form a pipeline"),
        (["a.frag.spv", "aa.vert.spv"], "near matches"),
        (["a.frag.spv", None], "in every row"),
        (["a.frag.spv", "mute.vert.spv"], "does not write what"),
    ],
)
def test_a_bad_grouping_names_the_cause(tmp_path, modules, cause):
    files = {
        "a.vert.spv": vertex(),
        "mute.vert.spv": vertex(""),
        "a.frag.spv": fragment(),
        "b.frag.spv": fragment(),
    }
    with pytest.raises((ValueError, KeyError), match=cause):
        load(tmp_path, files, pipelines=pd.DataFrame({"pipeline": "p", "module": modules}))


def test_subsets():
    corpus = sl.sample_corpus()
    table = corpus.modules
    by_mask, by_name = corpus[table["size"] > 5000], corpus[table.module[table["size"] > 5000]]
    assert by_mask.names == by_name.names == list(table.query("size > 5000").module)
    assert corpus[table.sort_values("size")["size"] > 5000].names == by_mask.names
    assert all(by_mask.spirv(name) == corpus.spirv(name) for name in by_mask.names)
    assert corpus[[]].pipelines.empty
    with pytest.raises(ValueError, match="2 values"):
        corpus[[True, False]]
