"""Seeded geometry shaders that emit rectangles or nearly do, and llvmpipe to run them on."""

import re
from itertools import permutations
from random import Random

import numpy as np

PRIMITIVES = 48
OUTPUTS = {"gl_Position": 4, "uv": 2, "colour": 4, "tag": 1, "primitive": 1}
HEADER = """#version 450
layout({input}) in;
layout(triangle_strip, max_vertices = {most}) out;
layout(location = 0) in vec4 a[];
layout(location = 1) in vec4 b[];
layout(location = 2) in float angle[];
layout(std140, binding = 0) uniform Camera {{ mat4 proj; mat4 view; vec4 right; vec4 up; vec4 u; }};
layout(location = 0) out vec2 uv;
layout(location = 1) out vec4 colour;
layout(location = 2) flat out float tag;
layout(location = 3) flat out float primitive;
struct Corner {{ vec4 position; vec2 uv; vec4 colour; float tag; }};
vec2 lo, hi, centre, extent; float depth, w, shade;
"""
VERTEX = """#version 450
in vec4 p, q, r; in float s;
layout(location = 0) out vec4 a;
layout(location = 1) out vec4 b;
layout(location = 2) out float angle;
void main() { gl_Position = p; a = q; b = r; angle = s; }
"""
LEAVES = ["a[0].x", "a[0].y", "a[0].z", "b[0].x", "b[0].y", "b[0].w", "u.x", "u.y", "gl_in[0].gl_Position.x"]
FORMS = ["({} + {})", "({} - {})", "({} * {})", "min({}, {})", "max({}, {})", "abs({})", "cos({})", "(-{})"]
FORMS += ["({} / 3.0)", "({} * 0.3 + 0.1)", "mix({}, {}, {})", "({} > 0.1 ? {} : {})", "fma({}, {}, {})"]
FORMS += ["({} / (2.0 + abs({})))", "length(vec2({}, {}))", "dot(vec2({}, {}), a[0].xy)", "floor({} * 3.0)"]
FORMS += ["clamp({}, -0.5, 0.5)", "u[int(abs({}) * 2.0) & 3]", "smoothstep(-1.0, 1.0, {})", "step({}, 0.2)"]
FORMS += ["float(int({} * 9.0) / 2)", "float(uint(int({} * 9.0)) >> 29)", "mod({}, 0.7)", "sign({})"]
FORMS += ["cross(a[0].xyz, vec3({}, {}, 1)).y", "normalize(vec2({}, 1)).x"]
# Ways to write the corner at k, whose components are 0 or 1.
PLACES = [
    "mix(lo, hi, k)",
    "lo + k * (hi - lo)",
    "centre + (k * 2.0 - 1.0) * extent",
    "hi - (1.0 - k) * 2.0 * extent",
]
PLACES += ["vec2(k.x > 0.5 ? hi.x : lo.x, k.y > 0.5 ? hi.y : lo.y)", "mix(lo, hi, greaterThan(k, vec2(0.5)))"]
PLACES += [
    "lo + mat2(hi.x - lo.x, 0, 0, hi.y - lo.y) * k",
    "vec2(vec4(lo, hi)[2 * int(k.x)], vec4(lo, hi)[1 + 2 * int(k.y)])",
]
# Each list of choices has those that keep a rectangle, then those that may not.
TRANSFORMS = (
    [
        "p",
        "p",
        "p.yxzw",
        "p * vec4(u.zw, 1, 1)",
        "p / p.w",
        "vec4(sin(p.xy), p.zw)",
        "p + u",
        "p * u.z",
        "mat4(2, 0, 0, 0, 0, -3, 0, 0, 0, 0, 1, 0, 0.1, 0.2, 0, 1) * p",
        "vec4(mat2(0, 1, -1, 0) * p.xy, p.zw)",
    ],
    [
        "proj * p",
        "proj * view * p",
        "proj * (view * p)",
        "p * proj",
        "transpose(view) * p",
        "proj * p.xzyw",
        "proj * p / (proj * p).w",
        "vec4(mat3(view) * p.xyz, 1)",
        "vec4(turn(angle[0]) * p.xy, p.zw)",
        "proj * vec4(turn(radians(angle[0])) * p.xy, p.zw)",
        "vec4(right.xyz * p.x + up.xyz * p.y, 1)",
        "vec4(dot(right, p), dot(up, p), p.zw)",
        "vec4(turn(0.5) * p.xy, p.zw)",
        "p + vec4(p.y * 0.25, 0, 0, 0)",
        "vec4(p.x * p.y, p.yzw)",
        "p.xxzw",
        "proj * vec4(p.xy, p.y, 1)",
        "vec4(p.xy, p.z + k.x * u.z, p.w)",
    ],
)
UVS = (
    [
        "k",
        "k.yx",
        "1.0 - k",
        "mix(b[0].xy, b[0].zw, k)",
        "k * k",
        "vec2(k.x + k.y, k.x - k.y)",
        "p.xy * 0.5 + 0.5",
        "turn(angle[0]) * k",
        "u.x > 0.0 ? k : 1.0 - k",
        "sqrt(k + abs(u.xy))",
        "vec2(ivec2(k) + ivec2(u.xy * 9.0))",
    ],
    [
        "vec2(k.x * k.y, k.y)",
        "vec2(length(k))",
        "vec2(max(k.x, k.y), 0)",
        "abs(k - k.yx)",
        "k * (1.0 + k.x * u.x)",
    ],
)
COLOURS = (["vec4(shade)", "b[0]", "mix(a[0], b[0], k.y)"], ["mix(a[0], b[0], k.x * k.y)", "vec4(a[0][i])"])
TAGS = (["shade", "3.0", "a[0].w"], ["k.x", "float(i / 3)"])
NUDGES = ["c.position.x", "c.position.y", "c.position.z", "c.position.w", "c.uv.y", "c.colour.z", "c.tag"]
TABLES = [
    "vec2(i & 1, i >> 1)",
    "vec2(i % 2, i / 2)",
    "vec2(i / 2, 1 - i % 2)",
    "vec2(i == 1 || i == 3, i >= 2)",
]
LOOPS = [
    "put(0); put(1); put(2); put(3);",
    "for (int i = 0; i < 4; ++i) put(i);",
    "for (int i = 3; i >= 0; i--) put(i);",
    "for (uint y = 0u; y < 2u; y++) for (uint x = 0u; x < 2u; x++) put(int(x + 2u * y));",
    "int i = 0; do { put(i++); } while (i != 4);",
    "for (float t = 0.0; t < 0.9; t += 0.25) put(int(t * 4.0));",
    "for (int i = 0; ; i++) { if (i == 2) continue; if (i > 4) break; put(i > 2 ? i - 1 : i); }",
    "for (int i = 0; i < 4; i++) switch (i) { case 1: case 2: put(3 - i); break; default: put(i); }",
]
FLOWS = (
    [
        "@",
        "@",
        "@ EndPrimitive();",
        "if (a[0].w < -0.3) return; @",
        "if (a[0].x > 0.0 && b[0].y < 0.5) { @ }",
        "if (a[0].w > 0.0) { @ } else { depth = 0.25; @ }",
        "EndPrimitive(); @",
        "if (b[0].z > 0.0) shade = 1.0; @",
        "if (a[0].w > 0.0) { put(0); put(1); } if (a[0].w > 0.0) { put(2); put(3); }",
        "if (a[0].w > 0.2) { @ } if (a[0].w < -0.2) { @ }",
    ],
    [
        "put(0); put(1); put(2); if (a[0].w > 0.0) put(3);",
        "put(0); put(1); put(2); EndPrimitive(); put(3);",
        "for (int i = 0; i < int(a[0].w * 2.0 + 4.5); i++) put(i & 3);",
        "{ @ } EndPrimitive(); { @ }",
        "if (a[0].w > -0.2) { @ } if (a[0].w < 0.2) { @ }",
        "put(0); put(1); if (b[0].z > 0.0) lo.x--, centre.x--, hi.x--; put(2); put(3);",
        "if (a[0].w > 2.0 && a[0].w < 1.0) { @ }",
        "put(0); put(1); put(2); depth += u.z; put(3);",
    ],
)


def shader(seed):
    random = Random(seed)

    def pick(choices, risk=0.07):
        return random.choice(choices[random.random() < risk])

    def value(depth=2):
        if depth == 0 or random.random() < 0.3:
            return random.choice(LEAVES)
        return random.choice(FORMS).format(*(value(depth - 1) for _ in range(3)))

    lines = random.random() < 0.15
    orders = list(permutations(["vec2(0, 0)", "vec2(1, 0)", "vec2(0, 1)", "vec2(1, 1)"]))
    table = (
        f"vec2[]({', '.join(random.choice(orders))})[i]" if random.random() < 0.2 else random.choice(TABLES)
    )
    ends = "gl_in[int(k.x)].gl_Position"
    depth = random.choice([f"{ends}.zw", f"depth, {ends}.w", "depth, w"]) if lines else "depth, w"
    when, amount = random.choice(["true", "b[0].z > 0.0"]), random.choice(["0.05", "u.z", "sin(angle[0])"])
    nudge = f"if (i == {random.randrange(4)} && {when}) {random.choice(NUDGES)} += {amount};"
    once = random.random() < 0.3  # the colour is set before the first vertex only
    store = random.choice(
        ["gl_Position = c.position;", "gl_Position = u; gl_Position.wzyx += c.position.wzyx - u.wzyx;"]
    )
    text = HEADER.format(input="lines" if lines else "points", most=random.choice([8, 12]))
    return f"""{text}
mat2 turn(float t) {{ return mat2(cos(t), sin(t), -sin(t), cos(t)); }}
Corner corner(int i) {{
    vec2 k = {table};
    vec4 p = vec4(i == {random.randrange(4)} ? {random.choice(PLACES)} : {random.choice(PLACES)}, {depth});
    Corner c = Corner({pick(TRANSFORMS, 0.35)}, {pick(UVS)}, {pick(COLOURS)}, {pick(TAGS)});
    {nudge if random.random() < 0.12 else ""}
    return c;
}}
void put(int i) {{
    Corner c = corner(i);
    {store}
    uv = c.uv; tag = c.tag; {"" if once else "colour = c.colour;"}
    primitive = float(gl_PrimitiveIDIn + 1);
    EmitVertex();
}}
void main() {{
    centre = vec2({value()}, {value()}); extent = vec2({value(1)}, {value(1)}) * 0.25 + a[0].zw;
    lo = centre - extent; hi = centre + extent;
    depth = {value(1)}; w = {random.choice(["1.0", "2.0 + u.w", "gl_in[0].gl_Position.w"])};
    shade = {value()};
    {"colour = b[0];" if once else ""}
    {pick(FLOWS, 0.1).replace("@", random.choice(LOOPS))}
}}
"""


def data(seed, condition=None):
    """Random inputs by their names in GLSL, changed so that a stated condition holds."""
    random = np.random.default_rng(seed)
    vectors = [f"{matrix}[{n}]" for matrix in ("proj", "view") for n in range(4)] + ["right", "up", "u"]
    values = {f"{v}.{c}": np.full(PRIMITIVES, random.uniform(-1, 1)) for v in vectors for c in "xyzw"}
    for n in range(2):
        names = [f"{v}.{c}" for v in (f"gl_in[{n}].gl_Position", f"a[{n}]", f"b[{n}]") for c in "xyzw"]
        values |= {name: random.uniform(-1, 1, PRIMITIVES) for name in [*names, f"angle[{n}]"]}
    for equation in condition.split(" and ") if condition else []:
        *names, last = equation.split(" = ")
        for name in names:
            name = "angle[0]" if re.fullmatch(r"sin\((radians\()?angle\[0\]\)+", name) else name
            values[name][:] = 0 if last == "0" else values[last]
    return {name: own.astype("f4") for name, own in values.items()}


class Program:
    def __init__(self, context, source):
        self.context, self.ends = context, 2 if "layout(lines)" in source else 1
        self.program = context.program(vertex_shader=VERTEX, geometry_shader=source, varyings=list(OUTPUTS))

    def run(self, values):
        """For each input primitive, its triangles by transform feedback: triangle, vertex, component."""
        context, columns = self.context, np.array(list(values.values())).T
        uniforms = context.buffer(columns[0, :44].tobytes())
        uniforms.bind_to_uniform_block(0)
        vertices = context.buffer(columns[:, 44 : 44 + 13 * self.ends].tobytes())
        out = context.buffer(bytes(PRIMITIVES * 30 * 48))
        layout = [(vertices, "4f 4f 4f 1f", *"pqrs")]
        array = context.vertex_array(self.program, layout, skip_errors=True)
        array.transform(out, context.LINES if self.ends == 2 else context.POINTS, PRIMITIVES * self.ends)
        triangles = np.frombuffer(out.read(), "f4").reshape(-1, 3, 12).astype(float)
        for resource in (array, out, vertices, uniforms):
            resource.release()
        return [triangles[triangles[:, 0, -1] == n + 1] for n in range(PRIMITIVES)]


def strip(triangles):
    """The four vertices of two triangles that form a strip, or None."""
    if len(triangles) == 2 and np.array_equal(triangles[0, [2, 1]], triangles[1, :2], equal_nan=True):
        return np.concatenate([triangles[0], triangles[1, 2:]])
    return None


def rectangles(primitives):
    """Whether each primitive drew nothing or a rectangle, and some drew one with an area."""
    area = False
    for triangles in (own for own in primitives if len(own)):
        if (v := strip(triangles)) is None:
            return False
        slack = 2e-4 * (1 + np.abs(v).max(axis=0)) * max(1, np.abs(v[:, :2]).max())
        across, down = (
            np.abs(v[a] - v[b]).max(axis=0) <= slack for a, b in (([0, 2], [1, 3]), ([0, 1], [2, 3]))
        )
        aligned = (across[0] and down[1]) or (across[1] and down[0])
        affine = np.abs(v[0] + v[3] - v[1] - v[2]) <= slack
        if not (aligned and (across & down)[[2, 3, 10]].all() and affine[4:10].all()):
            return False
        area |= not (across & down)[:2].any()
    return area
