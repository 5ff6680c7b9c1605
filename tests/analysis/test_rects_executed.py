"""Verdicts against what llvmpipe emits. SHADERLAB_RECT_SHADERS=2000 runs the full proof."""

import os
from collections import Counter

import moderngl
import numpy as np
import pytest
import quads
from oracles import glsl, need, optimise

import shaderlab as sl
from shaderlab.analysis.rectlist.expressions import evaluate, text
from shaderlab.analysis.rectlist.preview import Preview

COUNT = int(os.environ.get("SHADERLAB_RECT_SHADERS", "50"))


@pytest.fixture(scope="module")
def context():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LIBGL_ALWAYS_SOFTWARE", "1")
        patch.setenv("MESA_SHADER_CACHE_DISABLE", "true")
        try:
            found = moderngl.create_context(standalone=True, backend="egl", require=450)
        except Exception:  # moderngl raises nothing more specific
            found = None
    need(found, "Mesa's EGL with llvmpipe")
    found.simple_framebuffer((1, 1)).use()
    yield found
    found.release()


def expressions_agree(preview, values, primitives):
    """Compare our expressions with the vertices of the first few strips. Returns how many there were."""
    strips = [(n, v) for n, own in enumerate(primitives) if (v := quads.strip(own)) is not None][:3]
    for n, vertices in strips:
        given = {name: float(own[n]) for name, own in values.items()} | {
            "gl_PrimitiveIDIn": n,
            "undefined": 0,
        }
        if any(text(node) not in given for node in preview.inputs):  # u[i] is an input of its own
            return 0
        found = evaluate(preview.nodes, {node: given[text(node)] for node in preview.inputs})
        (path,) = [p for p in preview.paths if all(found[t] == truth for t, truth in p.conditions.items())]
        slots = preview.outputs(path)
        order = [n for name in quads.OUTPUTS for n, slot in slots.items() if slot.output == name]
        ours = [[found[vertex.values[n]] for n in order] for vertex in path.vertices[:4]]
        np.testing.assert_allclose(ours, vertices, rtol=5e-3, atol=2e-3)
    return len(strips)


def test_verdicts_hold_when_the_shaders_run(context):
    seen = Counter()
    for seed in range(COUNT):
        source = quads.shader(seed)
        spirv, program = glsl(source, "geom"), quads.Program(context, source)
        corpus = sl.load(spirv, optimise(spirv))
        samples = [quads.data([seed, n]) for n in range(3)]
        runs = [program.run(values) for values in samples]
        truth = quads.rectangles([primitive for run in runs for primitive in run])
        seen["true rectangles"] += truth
        for form, row in zip(("compiled", "optimised"), sl.rect_lists(corpus).itertuples(), strict=True):
            story = f"seed {seed}, {form}: {row.verdict}, {row.reason}\n{source}"
            seen[f"{form}: {row.verdict}"] += 1
            seen[f"{form}: true rectangles found"] += truth and row.verdict == "rect"
            assert truth or row.verdict != "rect", story
            if row.verdict == "conditional":
                assert not truth, f"the condition is not needed: {story}"
                held = [p for n in range(3) for p in program.run(quads.data([seed, n], row.condition))]
                assert quads.rectangles(held), story
            elif truth and row.verdict != "rect":
                print(f"missed: seed {seed}, {form}: {row.verdict}, {row.reason}")
            if row.verdict != "unknown" and row.rule != "strip":
                seen["strips compared"] += expressions_agree(Preview(corpus, row.module), samples[0], runs[0])
        program.program.release()
    print(*(f"{name}: {count}" for name, count in sorted(seen.items())), sep="\n")
    assert seen["strips compared"] > COUNT
    for form in ("compiled", "optimised"):
        assert seen[f"{form}: true rectangles found"] >= 0.95 * seen["true rectangles"] > COUNT / 5
        assert min(seen[f"{form}: conditional"], seen[f"{form}: no"]) > COUNT / 20
