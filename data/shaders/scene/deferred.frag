#version 450
// Clustered lighting from the G-buffer.
layout(constant_id = 0) const uint TILE = 32;
layout(constant_id = 1) const uint SLICES = 24;
struct Light { vec4 positionAndRange; vec4 radiance; vec4 axisAndCone; };
layout(binding = 0) uniform sampler2D albedoBuffer;
layout(binding = 1) uniform sampler2D normalBuffer;
layout(binding = 2) uniform sampler2D depthBuffer;
layout(binding = 3) uniform Grid { uint columns; float near; float sliceScale; vec3 fogColor; float fog; };
layout(binding = 4) readonly buffer Lights { Light lights[]; };
layout(binding = 5) readonly buffer Clusters { uvec2 ranges[]; };
layout(binding = 6) uniform usamplerBuffer lightIndices;
layout(location = 0) in vec3 viewRay;
layout(location = 0) out vec4 color;

void main() {
    ivec2 pixel = ivec2(gl_FragCoord.xy);
    vec4 albedo = texelFetch(albedoBuffer, pixel, 0);
    vec4 surface = texelFetch(normalBuffer, pixel, 0);
    float depth = near / max(texelFetch(depthBuffer, pixel, 0).r, 1e-7);
    vec3 n = vec3(surface.xy, 1.0 - abs(surface.x) - abs(surface.y));
    n.xy -= sign(n.xy) * max(-n.z, 0.0);
    n = normalize(n);
    uvec2 tile = uvec2(pixel) / TILE;
    uint slice = min(uint(log2(depth / near) * sliceScale), SLICES - 1);
    uvec2 range = ranges[(tile.y * columns + tile.x) * SLICES + slice];
    float shininess = exp2(11.0 * (1.0 - surface.z));
    vec3 total = albedo.rgb * albedo.a;
    for (uint i = range.x; i < range.y; i++) {
        Light light = lights[texelFetch(lightIndices, int(i)).r];
        vec3 offset = light.positionAndRange.xyz - viewRay * depth;
        float reach = 1.0 - length(offset) / light.positionAndRange.w;
        if (reach <= 0.0)
            continue;
        vec3 l = normalize(offset);
        float cone = smoothstep(light.axisAndCone.w, light.axisAndCone.w + 0.05, dot(-l, light.axisAndCone.xyz));
        float highlight = pow(max(dot(n, normalize(l - normalize(viewRay))), 0.0), shininess);
        vec3 specular = mix(vec3(0.04), albedo.rgb, surface.w) * highlight * (shininess + 8.0) / 8.0;
        total += (albedo.rgb * (1.0 - surface.w) + specular) * light.radiance.rgb
            * max(dot(n, l), 0.0) * reach * reach * cone;
    }
    color = vec4(mix(fogColor, total, exp(-fog * depth)), 1.0);
}
