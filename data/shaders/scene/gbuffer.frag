#version 460
#extension GL_EXT_nonuniform_qualifier : require
// Bindless materials into three attachments.
struct Material { vec4 tint; uint albedo; uint surface; float emission; };
layout(binding = 1) readonly buffer Materials { Material materials[]; };
layout(set = 1, binding = 0) uniform sampler2D textures[];
layout(location = 0) in vec3 worldNormal;
layout(location = 1) in vec2 uv;
layout(location = 2) in vec4 now;
layout(location = 3) in vec4 before;
layout(location = 4) flat in uint material;
layout(location = 0) out vec4 albedo;
layout(location = 1) out vec4 normalAndSurface;
layout(location = 2) out vec2 motion;

vec2 octahedral(vec3 n) {
    n /= abs(n.x) + abs(n.y) + abs(n.z);
    return n.z >= 0.0 ? n.xy : (1.0 - abs(n.yx)) * mix(vec2(-1.0), vec2(1.0), step(0.0, n.xy));
}

void main() {
    Material m = materials[material];
    albedo = vec4(m.tint.rgb * texture(textures[nonuniformEXT(m.albedo)], uv).rgb, m.emission);
    normalAndSurface = vec4(octahedral(worldNormal), texture(textures[nonuniformEXT(m.surface)], uv).gb);
    motion = 0.5 * (now.xy / now.w - before.xy / before.w);
}
