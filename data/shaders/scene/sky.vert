#version 450
// A cube around the camera, at the far plane.
layout(location = 0) in vec3 position;
layout(location = 0) out vec3 direction;
layout(binding = 0) uniform Sky { mat4 rotationProjection; vec3 sun; float altitude; };

void main() {
    direction = position;
    gl_Position = (rotationProjection * vec4(position, 1.0)).xyww;
}
