#version 450
// Each edge is divided by its size on screen.
layout(vertices = 4) out;
layout(location = 0) in vec2 ground[];
layout(location = 0) out vec2 corners[];
layout(binding = 0) uniform Terrain { mat4 viewProjection; vec3 eye; float detail; float extent; float height; };

float divisions(vec2 a, vec2 b) {
    vec2 middle = 0.5 * (a + b);
    return clamp(detail * distance(a, b) / distance(vec3(middle.x, 0.0, middle.y), eye), 1.0, 64.0);
}

void main() {
    int i = gl_InvocationID;
    corners[gl_InvocationID] = ground[i];
    gl_TessLevelOuter[i] = divisions(ground[(i + 3) & 3], ground[i]);
    barrier();
    if (i < 2)
        gl_TessLevelInner[i] = max(gl_TessLevelOuter[1 - i], gl_TessLevelOuter[3 - i]);
}
