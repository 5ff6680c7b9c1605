#version 450
// Depth only, so it has no fragment shader.
layout(location = 0) in vec3 position;
layout(push_constant) uniform Object { mat4 modelViewProjection; };
invariant gl_Position;

void main() {
    gl_Position = modelViewProjection * vec4(position, 1.0);
}
