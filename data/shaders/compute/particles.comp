#version 460
#extension GL_EXT_buffer_reference : require
// Moves particles through a list of attractors, and bounces them off the walls of a box.
layout(local_size_x = 128) in;
struct Particle { vec4 position; vec4 velocity; };
layout(buffer_reference, std430, buffer_reference_align = 16) buffer Particles { Particle at[]; };
layout(buffer_reference) buffer Attractor;
layout(buffer_reference, std430, buffer_reference_align = 16) readonly buffer Attractor {
    vec3 centre;
    float strength;
    Attractor next;
};
layout(push_constant) uniform Step { Particles particles; Attractor first; uint attractors; float seconds; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    vec3 position = particles.at[i].position.xyz, pull = vec3(0.0, -9.81, 0.0);
    Attractor attractor = first;
    for (uint n = 0; n < attractors; n++) {
        vec3 offset = attractor.centre - position;
        pull += attractor.strength * offset / (dot(offset, offset) + 0.01);
        attractor = attractor.next;
    }
    particles.at[i].velocity += vec4(pull * seconds, 0.0);
    particles.at[i].position += particles.at[i].velocity * seconds;
    for (int axis = 0; axis < 3; axis++)
        if (abs(position[axis]) > 50.0 && position[axis] * particles.at[i].velocity[axis] > 0.0)
            particles.at[i].velocity[axis] *= -0.8;
}
