#version 450
// Cel shading through a ramp texture, with a rim light.
layout(location = 0) in vec3 worldNormal;
layout(location = 1) in vec2 uv;
layout(location = 0) out vec4 color;
layout(binding = 3) uniform sampler2D albedoMap;
layout(binding = 4) uniform sampler1D ramp;
layout(push_constant) uniform Look { vec3 toLight; float rimPower; vec3 toEye; } look;

void main() {
    vec3 n = normalize(gl_FrontFacing ? worldNormal : -worldNormal);
    vec3 shade = texture(ramp, dot(n, look.toLight) * 0.5 + 0.5).rgb;
    float rim = smoothstep(0.4, 0.5, pow(1.0 - max(dot(n, look.toEye), 0.0), look.rimPower));
    color = vec4(texture(albedoMap, uv).rgb * shade + 0.3 * rim, 1.0);
}
