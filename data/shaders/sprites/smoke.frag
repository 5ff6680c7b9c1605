#version 450
// A soft particle, which fades where it meets the scene.
layout(location = 0) in vec2 offset;
layout(location = 1) flat in float alpha;
layout(location = 0) out vec4 color;
layout(binding = 1) uniform sampler2D sceneDistance;

void main() {
    float gap = texelFetch(sceneDistance, ivec2(gl_FragCoord.xy), 0).r - 1.0 / gl_FragCoord.w;
    color = vec4(vec3(0.6), alpha * clamp(gap, 0.0, 1.0) * smoothstep(0.0, 0.8, 1.0 - length(offset)));
}
