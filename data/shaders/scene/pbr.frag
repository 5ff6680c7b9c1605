#version 450
// Metallic-roughness shading: point lights, a shadowed sun and image-based light.
layout(constant_id = 0) const int LIGHT_COUNT = 4;
layout(constant_id = 1) const bool NORMAL_MAPPING = true;
layout(constant_id = 2) const float SHADOW_BIAS = 0.002;
layout(location = 0) in vec3 worldPosition;
layout(location = 1) in vec3 worldNormal;
layout(location = 2) in vec4 worldTangent;
layout(location = 3) in vec2 uv;
layout(location = 0) out vec4 color;

struct Light { vec3 position; float range; vec3 radiance; };
struct Surface { vec3 normal; vec3 diffuse; vec3 f0; float roughness; };
layout(set = 0, binding = 0) uniform Camera { mat4 viewProjection; mat4 sunMatrix; vec3 eye; } camera;
layout(set = 0, binding = 1) uniform Lights { vec3 sunDirection; vec3 sunRadiance; Light lights[16]; };
layout(set = 0, binding = 2) uniform sampler2DShadow shadowMap;
layout(set = 0, binding = 3) uniform samplerCube irradianceMap;
layout(set = 0, binding = 4) uniform samplerCube reflectionMap;
layout(set = 0, binding = 5) uniform sampler2D brdfTable;
layout(set = 1, binding = 0) uniform sampler2D albedoMap;
layout(set = 1, binding = 1) uniform sampler2D normalMap;
layout(set = 1, binding = 2) uniform sampler2D materialMap;
const float PI = 3.14159265;

vec3 reflectance(Surface surface, vec3 view, vec3 light) {
    vec3 halfway = normalize(view + light);
    float nl = max(dot(surface.normal, light), 0.0);
    float nv = max(dot(surface.normal, view), 1e-4);
    float nh = max(dot(surface.normal, halfway), 0.0);
    float a2 = pow(surface.roughness, 4.0);
    float d = nh * nh * (a2 - 1.0) + 1.0;
    float visibility = 0.5 / (nl * sqrt(nv * nv * (1.0 - a2) + a2) + nv * sqrt(nl * nl * (1.0 - a2) + a2));
    vec3 fresnel = mix(surface.f0, vec3(1.0), pow(1.0 - max(dot(view, halfway), 0.0), 5.0));
    return (surface.diffuse * (1.0 - fresnel) + fresnel * visibility * a2 / (d * d)) * nl / PI;
}

float sunlight() {
    vec3 p = (camera.sunMatrix * vec4(worldPosition, 1.0)).xyz;
    vec2 texel = 1.0 / vec2(textureSize(shadowMap, 0));
    float lit = 0.0;
    for (int y = -1; y <= 1; y++)
        for (int x = -1; x <= 1; x++)
            lit += texture(shadowMap, vec3(p.xy * 0.5 + 0.5 + vec2(x, y) * texel, p.z - SHADOW_BIAS));
    return lit / 9.0;
}

void main() {
    vec4 albedo = texture(albedoMap, uv);
    vec3 material = texture(materialMap, uv).rgb;  // occlusion, roughness, metalness
    vec3 n = normalize(worldNormal);
    if (NORMAL_MAPPING) {
        vec3 t = normalize(worldTangent.xyz);
        n = normalize(mat3(t, cross(n, t) * worldTangent.w, n) * (texture(normalMap, uv).xyz * 2.0 - 1.0));
    }
    Surface surface = Surface(n, albedo.rgb * (1.0 - material.b), mix(vec3(0.04), albedo.rgb, material.b),
                              max(material.g, 0.05));
    vec3 view = normalize(camera.eye - worldPosition);
    vec3 total = reflectance(surface, view, sunDirection) * sunRadiance * sunlight();
    for (int i = 0; i < LIGHT_COUNT; i++) {
        Light light = lights[i];
        vec3 offset = light.position - worldPosition;
        float window = clamp(1.0 - pow(length(offset) / light.range, 4.0), 0.0, 1.0);
        total += reflectance(surface, view, normalize(offset)) * light.radiance * window / dot(offset, offset);
    }
    vec2 split = texture(brdfTable, vec2(max(dot(n, view), 0.0), surface.roughness)).rg;
    float level = surface.roughness * float(textureQueryLevels(reflectionMap) - 1);
    vec3 ambient = texture(irradianceMap, n).rgb * surface.diffuse
        + textureLod(reflectionMap, reflect(-view, n), level).rgb * (surface.f0 * split.x + split.y);
    color = vec4(total + ambient * material.r, albedo.a);
}
