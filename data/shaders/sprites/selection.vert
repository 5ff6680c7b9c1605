#version 450
// Two opposite corners of a selection box, drawn as a line.
layout(location = 0) in vec3 position;
layout(push_constant) uniform View { mat4 viewProjection; };

void main() {
    gl_Position = viewProjection * vec4(position, 1.0);
}
