#version 460
#extension GL_EXT_ray_query : require
// One ray toward the sun from each pixel.
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) uniform accelerationStructureEXT scene;
layout(binding = 1) uniform sampler2D depth;
layout(binding = 2, r32f) writeonly uniform image2D shadow;
layout(push_constant) uniform View { mat4 pixelToWorld; vec3 sun; };

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    vec4 world = pixelToWorld * vec4(pixel, texelFetch(depth, pixel, 0).r, 1.0);
    rayQueryEXT query;
    uint flags = gl_RayFlagsOpaqueEXT | gl_RayFlagsTerminateOnFirstHitEXT;
    rayQueryInitializeEXT(query, scene, flags, 0xff, world.xyz / world.w, 0.01, sun, 1000.0);
    while (rayQueryProceedEXT(query)) {}
    bool lit = rayQueryGetIntersectionTypeEXT(query, true) == gl_RayQueryCommittedIntersectionNoneEXT;
    imageStore(shadow, pixel, vec4(lit));
}
