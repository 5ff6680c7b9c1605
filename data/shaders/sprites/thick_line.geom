#version 450
// A quad along a segment, at any angle: no rectangle that hardware could draw.
layout(lines) in;
layout(triangle_strip, max_vertices = 4) out;
layout(location = 0) out float across;
layout(push_constant) uniform Chart { vec4 scaleAndOffset; vec2 halfWidth; };

void main() {
    vec2 a = gl_in[0].gl_Position.xy, b = gl_in[1].gl_Position.xy;
    vec2 side = normalize(vec2(a.y - b.y, b.x - a.x)) * halfWidth;
    gl_Position = vec4(a - side, 0.0, 1.0); across = -1.0; EmitVertex();
    gl_Position = vec4(a + side, 0.0, 1.0); across = 1.0; EmitVertex();
    gl_Position = vec4(b - side, 0.0, 1.0); across = -1.0; EmitVertex();
    gl_Position = vec4(b + side, 0.0, 1.0); across = 1.0; EmitVertex();
}
