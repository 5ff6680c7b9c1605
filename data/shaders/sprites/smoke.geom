#version 450
// A billboard: a rectangle on screen only if the projection keeps the axes apart.
layout(points) in;
layout(triangle_strip, max_vertices = 4) out;
layout(location = 0) in vec2 radiusAndAlpha[];
layout(location = 0) out vec2 offset;
layout(location = 1) flat out float alpha;
layout(binding = 0) uniform Camera { mat4 view; mat4 projection; };
const vec2 CORNERS[4] = {vec2(-1, -1), vec2(1, -1), vec2(-1, 1), vec2(1, 1)};

void main() {
    for (int i = 0; i < 4; i++) {
        offset = CORNERS[i];
        alpha = radiusAndAlpha[0].y;
        gl_Position = projection * (gl_in[0].gl_Position + vec4(CORNERS[i] * radiusAndAlpha[0].x, 0.0, 0.0));
        EmitVertex();
    }
}
