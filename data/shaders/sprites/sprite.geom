#version 450
// The commonest rectangle: a point grows into a quad with texture coordinates 0 and 1.
layout(points) in;
layout(triangle_strip, max_vertices = 4) out;
layout(location = 0) in vec2 halfSize[];
layout(location = 1) in vec4 spriteTint[];
layout(location = 0) out vec2 uv;
layout(location = 1) out vec4 tint;

void main() {
    for (int i = 0; i < 4; i++) {
        vec2 corner = vec2(i & 1, i >> 1);
        uv = corner;
        tint = spriteTint[0];
        gl_Position = gl_in[0].gl_Position + vec4((corner * 2.0 - 1.0) * halfSize[0], 0.0, 0.0);
        EmitVertex();
    }
}
