#version 460
#extension GL_EXT_buffer_reference : require
// Vertices are pulled through buffer addresses, so one indirect draw covers the scene.
struct Vertex { vec3 position; uint normal; vec2 uv; };
layout(buffer_reference, std430, buffer_reference_align = 16) readonly buffer Vertices { Vertex at[]; };
struct Draw { mat4 model; mat4 previousModel; Vertices vertices; uint material; };
layout(buffer_reference, std430, buffer_reference_align = 16) readonly buffer Draws { Draw at[]; };
layout(push_constant) uniform Scene { Draws draws; };
layout(binding = 0) uniform Camera { mat4 viewProjection; mat4 previousViewProjection; };
layout(location = 0) out vec3 worldNormal;
layout(location = 1) out vec2 uv;
layout(location = 2) out vec4 now;
layout(location = 3) out vec4 before;
layout(location = 4) flat out uint material;

void main() {
    Vertices vertices = draws.at[gl_DrawID].vertices;
    mat4 model = draws.at[gl_DrawID].model;
    vec4 position = vec4(vertices.at[gl_VertexIndex].position, 1.0);
    worldNormal = mat3(model) * unpackSnorm4x8(vertices.at[gl_VertexIndex].normal).xyz;
    uv = vertices.at[gl_VertexIndex].uv;
    material = draws.at[gl_DrawID].material;
    before = previousViewProjection * (draws.at[gl_DrawID].previousModel * position);
    gl_Position = now = viewProjection * (model * position);
}
