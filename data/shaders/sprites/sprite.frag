#version 450
// A tinted texture with premultiplied alpha.
layout(location = 0) in vec2 uv;
layout(location = 1) in vec4 tint;
layout(location = 0) out vec4 color;
layout(binding = 0) uniform sampler2D image;

void main() {
    color = texture(image, uv) * vec4(tint.rgb * tint.a, tint.a);
}
