#version 450
// One point for each sprite, from pixels to clip space.
layout(location = 0) in vec4 pixels;  // centre and size
layout(location = 1) in vec4 tint;
layout(location = 0) out vec2 halfSize;
layout(location = 1) out vec4 spriteTint;
layout(push_constant) uniform Screen { vec2 inverseSize; };

void main() {
    halfSize = pixels.zw * inverseSize;
    spriteTint = tint;
    gl_Position = vec4(pixels.xy * inverseSize * 2.0 - 1.0, 0.0, 1.0);
}
