#version 450
// Instanced plants that sway in the wind, drawn into a shadow cascade.
layout(location = 0) in vec3 position;
layout(location = 1) in vec2 texCoord;
layout(location = 2) in vec4 placement;  // root and scale
layout(location = 0) out vec2 uv;
layout(binding = 0) uniform Cascades { mat4 cascades[4]; vec2 wind; float time; };
layout(push_constant) uniform Pass { uint cascade; };

void main() {
    float phase = dot(placement.xz, vec2(0.7, 0.3)) + time;
    float sway = (sin(phase) + 0.3 * sin(phase * 3.7)) * position.y * position.y;
    vec3 world = placement.xyz + placement.w * (position + vec3(wind.x, 0.0, wind.y) * sway);
    uv = texCoord;
    gl_Position = cascades[cascade] * vec4(world, 1.0);
}
