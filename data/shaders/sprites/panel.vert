#version 450
// One point for each panel of a user interface.
layout(location = 0) in vec4 pixels;
layout(location = 0) out vec4 box;
layout(push_constant) uniform Style { vec4 fill; vec2 inverseSize; float highlight; };

void main() {
    box = pixels * inverseSize.xyxy * 2.0 - 1.0;
}
