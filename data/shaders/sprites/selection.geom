#version 450
// The box between a line's ends: a rectangle if both ends have the same depth and w.
layout(lines) in;
layout(triangle_strip, max_vertices = 4) out;

void main() {
    vec4 a = gl_in[0].gl_Position, b = gl_in[1].gl_Position;
    gl_Position = a; EmitVertex();
    gl_Position = vec4(b.x, a.yzw); EmitVertex();
    gl_Position = vec4(a.x, b.yzw); EmitVertex();
    gl_Position = b; EmitVertex();
}
