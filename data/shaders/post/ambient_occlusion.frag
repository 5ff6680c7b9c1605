#version 450
// Screen-space occlusion from a spiral of depth samples. It shares the tone mapper's vertex shader.
layout(constant_id = 0) const int SAMPLES = 16;
layout(location = 0) in vec2 uv;
layout(location = 0) out float visibility;
layout(binding = 0) uniform sampler2D linearDepth;
layout(push_constant) uniform Settings { vec2 tanHalfFov; float radius; float strength; };

vec3 viewPosition(vec2 at) {
    return vec3((at * 2.0 - 1.0) * tanHalfFov, 1.0) * textureLod(linearDepth, at, 0.0).r;
}

void main() {
    vec3 centre = viewPosition(uv);
    vec3 n = normalize(cross(dFdy(centre), dFdx(centre)));
    float turn = 6.2831853 * fract(dot(gl_FragCoord.xy, vec2(0.7548777, 0.5698403)));
    float occlusion = 0.0;
    for (int i = 0; i < SAMPLES; i++) {
        float angle = turn + 2.3999632 * float(i);
        float reach = sqrt((float(i) + 0.5) / float(SAMPLES)) * radius / centre.z;
        vec3 v = viewPosition(uv + reach * vec2(cos(angle), sin(angle))) - centre;
        occlusion += max(dot(v, n) - 0.002 * centre.z, 0.0) / (dot(v, v) + 0.01);
    }
    visibility = max(1.0 - strength * occlusion / float(SAMPLES), 0.0);
}
