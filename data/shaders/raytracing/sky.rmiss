#version 460
#extension GL_EXT_ray_tracing : require
// A ray that leaves the scene sees the sky.
struct Hit { vec3 color; float travelled; vec3 normal; };
layout(location = 0) rayPayloadInEXT Hit hit;
layout(binding = 3) uniform samplerCube sky;

void main() {
    hit = Hit(textureLod(sky, gl_WorldRayDirectionEXT, 0.0).rgb, -1.0, vec3(0.0));
}
