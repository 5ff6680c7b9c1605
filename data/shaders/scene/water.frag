#version 450
// Refraction, and reflections marched in screen space.
layout(location = 0) in vec3 worldPosition;
layout(location = 1) in vec3 worldNormal;
layout(location = 0) out vec4 color;
layout(binding = 0) uniform Sea { mat4 viewProjection; vec4 shore; vec4 waves[6]; vec3 eye; float time; };
layout(binding = 1) uniform sampler2D sceneColor;
layout(binding = 2) uniform sampler2D sceneDepth;
layout(binding = 3) uniform sampler2D ripples;
layout(binding = 4) uniform samplerCube sky;

vec3 onScreen(vec3 p) {
    vec4 clip = viewProjection * vec4(p, 1.0);
    return vec3(clip.xy / clip.w * 0.5 + 0.5, clip.z / clip.w);
}

vec3 reflection(vec3 ray) {
    for (float travelled = 0.25; travelled < 200.0; travelled *= 1.4) {
        vec3 p = onScreen(worldPosition + ray * travelled);
        if (any(notEqual(p.xy, clamp(p.xy, 0.0, 1.0))))
            break;
        if (textureLod(sceneDepth, p.xy, 0.0).r < p.z)
            return textureLod(sceneColor, p.xy, 0.0).rgb;
    }
    return textureLod(sky, ray, 0.0).rgb;
}

void main() {
    vec2 ripple = texture(ripples, worldPosition.xz * 0.2 + time * 0.03).rg
        - texture(ripples, worldPosition.zx * 0.13 - time * 0.02).rg;
    vec3 n = normalize(worldNormal + 0.2 * vec3(ripple.x, 0.0, ripple.y));
    vec3 view = normalize(worldPosition - eye);
    vec3 below = texture(sceneColor, onScreen(worldPosition).xy + 0.03 * n.xz).rgb * vec3(0.4, 0.7, 0.8);
    float fresnel = 0.02 + 0.98 * pow(1.0 - max(dot(n, -view), 0.0), 5.0);
    color = vec4(mix(below, reflection(reflect(view, n)), fresnel), 1.0);
}
