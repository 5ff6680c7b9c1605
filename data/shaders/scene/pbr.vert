#version 450
// Static meshes with a tangent frame.
layout(location = 0) in vec3 position;
layout(location = 1) in vec3 normal;
layout(location = 2) in vec4 tangent;
layout(location = 3) in vec2 texCoord;
layout(location = 0) out vec3 worldPosition;
layout(location = 1) out vec3 worldNormal;
layout(location = 2) out vec4 worldTangent;
layout(location = 3) out vec2 uv;
layout(set = 0, binding = 0) uniform Camera { mat4 viewProjection; mat4 sunMatrix; vec3 eye; } camera;
layout(push_constant) uniform Object { mat4 model; } object;

void main() {
    vec4 world = object.model * vec4(position, 1.0);
    worldPosition = world.xyz;
    worldNormal = transpose(inverse(mat3(object.model))) * normal;
    worldTangent = vec4(mat3(object.model) * tangent.xyz, tangent.w);
    uv = texCoord;
    gl_Position = camera.viewProjection * world;
}
