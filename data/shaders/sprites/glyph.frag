#version 450
// Text from a multi-channel distance field.
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;
layout(binding = 1) uniform sampler2D atlas;
layout(push_constant) uniform Text { vec4 ink; vec2 scale; };

void main() {
    vec3 d = texture(atlas, uv).rgb;
    float median = max(min(d.r, d.g), min(max(d.r, d.g), d.b)) - 0.5;
    color = ink * clamp(median / fwidth(median) + 0.5, 0.0, 1.0);
}
