import re
import sys

import oracles
import pytest
from binaries import compute, write, zipped

import shaderlab as sl
from shaderlab.corpus import sources
from shaderlab.files import find_tool
from shaderlab.spirv import tools

COMPUTE = "#version 450\nlayout(local_size_x = SIZE) in;\nvoid main() {}\n"
PLAIN = COMPUTE.replace("SIZE", "8")
VERTEX = """#version 330 core
uniform mat4 model; uniform sampler2D height; uniform Window { mat4 projection; } window;
in vec2 corner; layout(location = 0) in vec2 position;
out mat2 turn; out vec2 uv; out Extra { vec3 normal; float fog; } extra; out vec4 colour;
void main() {
    uv = corner; turn = mat2(model); extra.normal = vec3(1); extra.fog = 1; colour = texture(height, corner);
    gl_Position = window.projection * model * vec4(position, gl_VertexID, 1);
}
"""
FRAGMENT = """#version 330
uniform sampler2D atlas; uniform Light { vec4 tint; }; uniform Window { mat4 projection; } window;
in vec4 colour; in Extra { vec3 normal; float fog; } more; in vec2 uv; out vec4 result;
void main() { result = colour * more.fog * texture(atlas, uv) * tint * window.projection[0]; }
"""
HLSL = """Texture2D atlas : register(t0); SamplerState near : register(s0);
cbuffer View : register(b0) { float4x4 view; };
struct V { float4 position : SV_Position; float2 uv : TEXCOORD0; };
V VSMain(float4 p : POSITION) { V v; v.position = mul(view, p); v.uv = p.xy; return v; }
float4 PSMain(V v) : SV_Target { return atlas.Sample(near, v.uv); }
"""


@pytest.fixture
def load(tmp_path):
    oracles.need(find_tool("glslang"), "glslang")

    def load(files, **options):
        corpus = sl.load(write(tmp_path / "my shäders", files), **options)
        assert [oracles.invalid(corpus.spirv(name)) for name in corpus.names] == [""] * len(corpus)
        return corpus

    return load


def stages(corpus):
    return dict(corpus.modules[["module", "stages"]].to_numpy())


def numbers(corpus, name, decoration):
    return {
        k: int(v) for k, v in re.findall(rf"OpDecorate %(\w+) {decoration} (\d+)", corpus.disassemble(name))
    }


def test_a_vulkan_source_gives_what_glslang_gives(load):
    corpus = load({"-a b.comp": PLAIN, "windows.comp": "\ufeff" + PLAIN.replace("\n", "\r\n")})
    assert corpus.spirv("-a b.comp") == corpus.spirv("windows.comp") == oracles.glsl(PLAIN)
    assert corpus.sources["-a b.comp"] == PLAIN


@pytest.mark.parametrize("defines", [{"SIZE": 8, "OTHER": None}, ["SIZE=8"], "SIZE=8"])
def test_defines_apply_even_beside_a_module(load, defines):
    corpus = load({"a.comp": COMPUTE, "a.comp.spv": compute()}, defines=defines)
    assert corpus.spirv("a.comp") == oracles.glsl(PLAIN)


def test_includes(load, tmp_path):
    def including(line):
        return COMPUTE.replace("\n", f"\n#include {line}\n", 1)

    library = write(tmp_path / "library", {"far.h": "#define SIZE 8\n"})
    files = {"a/near.comp": including('"../lib/size.glsl"'), "lib/size.glsl": "#define SIZE 8 // main()\n"}
    files |= {"a/bare_cs.glsl": including(":system:lib/size.glsl"), "a/far.comp": including("<far.h>")}
    files |= {
        "a/body.comp": COMPUTE.partition("\n")[2],
        "a/variant.comp": '#version 450\n#define SIZE 8\n#include "body.comp"\n',
    }
    corpus = load(files | {"z.zip": zipped(files)}, includes=library)
    assert (len(corpus), len(corpus.errors)) == (8, 0)
    assert all("LocalSize 8 1 1" in corpus.disassemble(name) for name in corpus.names)
    with pytest.raises(FileNotFoundError, match="nowhere"):
        load(files, includes=[tmp_path / "nowhere"])


@pytest.mark.parametrize("twin", ["a.comp.spv", "a.spv", "a_comp.spv", "comp.spv"])
def test_a_source_beside_its_module_counts_once(load, twin):
    corpus = load({"a.comp": PLAIN, twin: compute()})
    assert (corpus.names, dict(corpus.sources)) == ([twin], {twin: PLAIN})


def test_a_module_that_two_sources_could_have_made_replaces_neither(load):
    assert load({"a.comp": PLAIN, "b.comp": PLAIN, "comp.spv": compute()}).names == [
        "comp.spv",
        "a.comp",
        "b.comp",
    ]


def test_a_source_stands_in_for_its_damaged_module(tmp_path):
    oracles.need(find_tool("glslang"), "glslang")
    corpus = sl.load(write(tmp_path, {"a.comp": PLAIN, "a.comp.spv": b""}))
    assert (corpus.names, corpus.errors.path.tolist()) == (["a.comp"], ["a.comp.spv"])


@pytest.mark.parametrize("names", [("a.vert", "a.frag"), ("a_vs.glsl", "a_fs.glsl"), ("a.vs", "a.fs")])
def test_opengl_stages_link_by_name(load, names):
    corpus = load(dict(zip(names, (VERTEX, FRAGMENT), strict=True)))
    assert corpus.pipelines[["pipeline", "linked"]].to_numpy().tolist() == [["a", True]] * 2
    written, read = (numbers(corpus, name, "Location") for name in names)
    assert [written[name] for name in ("uv", "extra", "colour")] == [
        read[name] for name in ("uv", "more", "colour")
    ]
    assert (written["position"], written["corner"], read["result"]) == (0, 1, 0)
    first, second = (numbers(corpus, name, "Binding") for name in names)
    assert first["window"] == second["window"]
    assert len({first["height"], first["window"], second["atlas"]}) == 3


def test_opengl_stages_with_other_names_do_not_link(load):
    corpus = load(
        {"a.vert": VERTEX, "a.frag": "#version 330\nin vec2 st; out vec4 o; void main() { o = st.xyxy; }"}
    )
    assert corpus.pipelines.linked.tolist() == [False, False]


def test_stages_in_one_file(load):
    vertex, fragment = (text.partition("\n")[2] for text in (VERTEX, FRAGMENT))
    both = (
        f"#version 330\n#if defined VERTEX_SHADER\n{vertex}#elif defined(FRAGMENT_SHADER)\n{fragment}#endif\n"
    )
    corpus = load({"a.glsl": both, "b.hlsl": HLSL})
    assert corpus.names == ["a.glsl#vert", "a.glsl#frag", "b.hlsl#vert", "b.hlsl#frag"]
    assert corpus.pipelines.linked.all()


def test_how_a_stage_is_known(load):
    pixel = "float4 main(float2 uv : TEXCOORD0) : SV_Target { return uv.xyxy; }"
    es = "#version 300 es\nprecision mediump float; out vec4 o; void main() { o = vec4(1); }"
    files = {"a.frag.hlsl": pixel, "b.frag": pixel, "c.hlsl": pixel, "es.FRAG": es, "blur.glsl": PLAIN}
    files |= {"no_version.frag": "out vec4 o; void main() { o = vec4(1); }"}
    files |= {"pragma.glsl": "#version 450\n#pragma shader_stage(vertex)\nvoid main() {}"}
    unrelated = {"Program.fs": "let main (args) = 0", "cube.mesh": b"\0\1", "script.py": "def main(): ..."}
    corpus = load(files | unrelated)
    assert stages(corpus) == dict.fromkeys(files, "fragment") | {
        "blur.glsl": "compute",
        "pragma.glsl": "vertex",
    }
    assert corpus.errors.empty


def test_errors_name_the_file_and_the_line(load):
    corpus = load(
        {
            "a.comp": PLAIN,
            "b.comp": PLAIN.replace("{}", "{ oops; }"),
            "c.glsl": "#version 450\nvoid main() {}",
        }
    )
    errors = dict(corpus.errors.to_numpy())
    assert errors["b.comp"] == "glslang: line 3: 'oops' : undeclared identifier"
    assert "Missing entry point" in load({"empty.frag": ""}).errors.error.iloc[-1]
    assert "its stage is unknown" in errors["c.glsl"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits another process's memory")
def test_a_header_that_includes_itself(load, monkeypatch):
    monkeypatch.setattr(sources, "MAX_MEMORY", 200 << 20)
    corpus = load({"a.spv": compute(), "b.comp": PLAIN + '#include "b.h"\n', "b.h": '#include "b.h"\n'})
    assert "include itself" in corpus.errors.error[0]


def test_without_glslang_the_rest_loads(tmp_path, monkeypatch):
    monkeypatch.setattr(tools, "find_tool", lambda name: None)
    corpus = sl.load(write(tmp_path, {"a.spv": compute(), "b.comp": PLAIN}))
    assert corpus.names == ["a.spv"]
    assert "conda install -c conda-forge glslang" in corpus.errors.error[0]
