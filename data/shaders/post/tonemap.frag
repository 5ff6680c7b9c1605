#version 450
// Bloom, exposure, a tone curve, colour grading and dither.
layout(constant_id = 0) const int CURVE = 1;  // 0 clips, 1 is Reinhard's, 2 is exponential
layout(constant_id = 1) const bool GRADING = true;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 color;
layout(binding = 0) uniform sampler2D scene;
layout(binding = 1) uniform sampler2D bloom;
layout(binding = 2) uniform sampler3D grade;
layout(push_constant) uniform Film { float exposure; float bloomAmount; float vignette; };

void main() {
    vec3 c = mix(texture(scene, uv).rgb, texture(bloom, uv).rgb, bloomAmount) * exposure;
    c *= 1.0 - vignette * dot(uv - 0.5, uv - 0.5);
    switch (CURVE) {
    case 1: c /= 1.0 + dot(c, vec3(0.2126, 0.7152, 0.0722)); break;
    case 2: c = 1.0 - exp(-c); break;
    }
    c = clamp(c, 0.0, 1.0);
    c = mix(c * 12.92, 1.055 * pow(c, vec3(1.0 / 2.4)) - 0.055, step(0.0031308, c));
    if (GRADING)
        c = texture(grade, c * (31.0 / 32.0) + 0.5 / 32.0).rgb;
    color = vec4(c + (fract(dot(gl_FragCoord.xy, vec2(0.7548777, 0.5698403))) - 0.5) / 255.0, 1.0);
}
