#version 450
// Rounded corners from a distance function.
layout(location = 0) in vec2 uv;
layout(location = 1) in float shine;
layout(location = 0) out vec4 color;
layout(push_constant) uniform Style { vec4 fill; vec2 inverseSize; float highlight; };

void main() {
    const float RADIUS = 8.0;
    vec2 inside = (0.5 - abs(uv - 0.5)) / abs(vec2(dFdxFine(uv.x), dFdyFine(uv.y)));
    float coverage = clamp(RADIUS - length(max(RADIUS - inside, 0.0)) + 0.5, 0.0, 1.0);
    color = vec4(fill.rgb + shine, fill.a * coverage);
}
