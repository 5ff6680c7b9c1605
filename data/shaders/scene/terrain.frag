#version 450
// Grass, rock and snow, each projected along three axes.
layout(location = 0) in vec3 worldPosition;
layout(location = 1) in vec3 worldNormal;
layout(location = 0) out vec4 color;
layout(binding = 2) uniform sampler2DArray layers;
layout(push_constant) uniform Weather { vec3 sun; float snowLine; };

vec3 triplanar(float layer, vec3 blend) {
    vec3 p = worldPosition * 0.25;
    return texture(layers, vec3(p.yz, layer)).rgb * blend.x + texture(layers, vec3(p.xz, layer)).rgb * blend.y
        + texture(layers, vec3(p.xy, layer)).rgb * blend.z;
}

void main() {
    vec3 n = normalize(worldNormal), blend = n * n;
    vec3 albedo = mix(triplanar(1.0, blend), triplanar(0.0, blend), smoothstep(0.6, 0.8, n.y));
    albedo = mix(albedo, triplanar(2.0, blend), smoothstep(0.0, 20.0, worldPosition.y - snowLine) * n.y);
    color = vec4(albedo * (0.15 + max(dot(n, sun), 0.0)), 1.0);
}
