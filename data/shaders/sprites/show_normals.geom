#version 450
// A debugging aid that goes behind any vertex shader: a line along each triangle's normal.
layout(triangles) in;
layout(line_strip, max_vertices = 2) out;
layout(location = 0) in vec3 worldPosition[];
layout(push_constant) uniform View { mat4 viewProjection; float size; };

void main() {
    vec3 a = worldPosition[0], b = worldPosition[1], c = worldPosition[2];
    vec3 centre = (a + b + c) / 3.0;
    gl_Position = viewProjection * vec4(centre, 1.0);
    EmitVertex();
    gl_Position = viewProjection * vec4(centre + size * normalize(cross(b - a, c - a)), 1.0);
    EmitVertex();
}
