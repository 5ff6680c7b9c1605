#version 460
#extension GL_EXT_ray_tracing : require
// A shadow ray that hits nothing reaches the sun.
layout(location = 1) rayPayloadInEXT float sunlight;

void main() {
    sunlight = 3.0;
}
