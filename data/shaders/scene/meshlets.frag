#version 460
// A colour for each meshlet.
layout(location = 0) in vec3 worldNormal;
layout(location = 1) flat in uint meshletIndex;
layout(location = 0) out vec4 color;

void main() {
    vec3 tint = unpackUnorm4x8(meshletIndex * 2654435761u).yzw;
    color = vec4(tint * (0.6 + 0.4 * normalize(worldNormal).y), 1.0);
}
