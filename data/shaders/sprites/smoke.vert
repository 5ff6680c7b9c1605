#version 450
// Particles in view space, growing and fading with age.
layout(location = 0) in vec4 particle;  // position and age
layout(location = 0) out vec2 radiusAndAlpha;
layout(binding = 0) uniform Camera { mat4 view; mat4 projection; };

void main() {
    radiusAndAlpha = vec2(0.2 + sqrt(particle.w), exp(-particle.w));
    gl_Position = view * vec4(particle.xyz, 1.0);
}
