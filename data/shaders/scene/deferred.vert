#version 450
// One triangle over the screen, with a view ray at each corner.
layout(location = 0) out vec3 viewRay;
layout(push_constant) uniform Lens { vec2 tanHalfFov; };

void main() {
    vec2 corner = vec2(gl_VertexIndex & 1, gl_VertexIndex >> 1) * 4.0 - 1.0;
    viewRay = vec3(corner * tanHalfFov, -1.0);
    gl_Position = vec4(corner, 0.0, 1.0);
}
