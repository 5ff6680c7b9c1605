#version 450
// Gravity between all pairs, in double precision, which many GPUs lack.
layout(local_size_x = 128) in;
layout(binding = 0) readonly buffer Bodies { dvec4 bodies[]; };  // position and mass
layout(binding = 1) buffer Velocities { dvec4 velocities[]; };
layout(push_constant) uniform Step { float seconds; float softening; };
shared dvec4 tile[128];

void main() {
    dvec3 position = bodies[gl_GlobalInvocationID.x].xyz, pull = dvec3(0.0);
    for (uint first = 0; first < bodies.length(); first += 128) {
        tile[gl_LocalInvocationIndex] = bodies[first + gl_LocalInvocationIndex];
        barrier();
        for (uint i = 0; i < 128; i++) {
            dvec3 offset = tile[i].xyz - position;
            double nearness = inversesqrt(dot(offset, offset) + softening);
            pull += offset * (tile[i].w * nearness * nearness * nearness);
        }
        barrier();
    }
    velocities[gl_GlobalInvocationID.x].xyz += pull * seconds;
}
