#version 450
// Linear blend skinning with four joints, after morph targets.
layout(constant_id = 0) const uint MORPH_TARGETS = 2;
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec2 texCoord;
layout(location = 3) in uvec4 joints;
layout(location = 4) in vec4 weights;
layout(location = 0) out vec3 worldNormal;
layout(location = 1) out vec2 uv;
layout(binding = 0) uniform Frame { mat4 viewProjection; vec4 morphWeights; uint vertexCount; };
layout(binding = 1) readonly buffer Skeleton { mat4 bones[]; };
layout(binding = 2) readonly buffer Morphs { vec4 deltas[]; };

void main() {
    vec3 morphed = position;
    for (uint i = 0; i < MORPH_TARGETS; i++)
        morphed += morphWeights[i] * deltas[i * vertexCount + gl_VertexIndex].xyz;
    mat4 skin = weights.x * bones[joints.x] + weights.y * bones[joints.y]
        + weights.z * bones[joints.z] + weights.w * bones[joints.w];
    worldNormal = mat3(skin) * normal;
    uv = texCoord;
    gl_Position = viewProjection * (skin * vec4(morphed, 1.0));
}
