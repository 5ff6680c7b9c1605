#version 450
// The points of a chart.
layout(location = 0) in vec2 value;
layout(push_constant) uniform Chart { vec4 scaleAndOffset; vec2 halfWidth; };

void main() {
    gl_Position = vec4(value * scaleAndOffset.xy + scaleAndOffset.zw, 0.0, 1.0);
}
