#version 450
// The box between the ends of a line: a rectangle if both have the same w.
layout(lines) in;
layout(triangle_strip, max_vertices = 4) out;

void main() {
    vec4 a = gl_in[0].gl_Position, b = gl_in[1].gl_Position;
    a.z = b.z = 0.0;
    gl_Position = a; EmitVertex();
    gl_Position = vec4(b.x, a.yzw); EmitVertex();
    gl_Position = vec4(a.x, b.yzw); EmitVertex();
    gl_Position = b; EmitVertex();
}
