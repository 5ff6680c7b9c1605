#version 450
// Displacement by a height map.
layout(quads, fractional_even_spacing, cw) in;
layout(location = 0) in vec2 corners[];
layout(location = 0) out vec3 worldPosition;
layout(location = 1) out vec3 worldNormal;
layout(binding = 0) uniform Terrain { mat4 viewProjection; vec3 eye; float detail; float extent; float height; };
layout(binding = 1) uniform sampler2D heightMap;

void main() {
    vec2 t = gl_TessCoord.xy;
    vec2 p = mix(mix(corners[0], corners[1], t.x), mix(corners[3], corners[2], t.x), t.y);
    vec4 around = textureGather(heightMap, p / extent) * height;
    float spacing = extent / float(textureSize(heightMap, 0).x);
    worldPosition = vec3(p.x, textureLod(heightMap, p / extent, 0.0).r * height, p.y);
    worldNormal = vec3(around.w - around.z, spacing, around.w - around.x);
    gl_Position = viewProjection * vec4(worldPosition, 1.0);
}
