#version 450
// An alpha test that keeps its coverage in the distance.
layout(constant_id = 0) const float CUTOFF = 0.5;
layout(location = 0) in vec2 uv;
layout(binding = 1) uniform sampler2D leaves;

void main() {
    float level = max(textureQueryLod(leaves, uv).x, 0.0);
    if (texture(leaves, uv).a * (1.0 + 0.25 * level) < CUTOFF)
        discard;
}
