#version 460
#extension GL_EXT_ray_tracing : require
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_scalar_block_layout : require
// Interpolates the normal of the triangle that was hit.
struct Hit { vec3 color; float travelled; vec3 normal; };
layout(buffer_reference, scalar, buffer_reference_align = 4) readonly buffer Normals { vec3 at[]; };
layout(buffer_reference, scalar, buffer_reference_align = 4) readonly buffer Triangles { uvec3 at[]; };
struct Mesh { vec4 albedo; Normals normals; Triangles triangles; };
layout(binding = 4) readonly buffer Meshes { Mesh meshes[]; };
layout(location = 0) rayPayloadInEXT Hit hit;
hitAttributeEXT vec2 barycentrics;

void main() {
    Mesh mesh = meshes[gl_InstanceCustomIndexEXT];
    uvec3 corners = mesh.triangles.at[gl_PrimitiveID];
    mat3 normals = mat3(mesh.normals.at[corners.x], mesh.normals.at[corners.y], mesh.normals.at[corners.z]);
    vec3 n = normals * vec3(1.0 - barycentrics.x - barycentrics.y, barycentrics);
    n = normalize(n * mat3(gl_WorldToObjectEXT));
    hit = Hit(mesh.albedo.rgb, gl_HitTEXT, faceforward(n, gl_WorldRayDirectionEXT, n));
}
