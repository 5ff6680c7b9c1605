#version 450
// A rectangle but for one attribute: a single corner shines.
layout(points) in;
layout(triangle_strip, max_vertices = 4) out;
layout(location = 0) in vec4 box[];
layout(location = 0) out vec2 uv;
layout(location = 1) out float shine;
layout(push_constant) uniform Style { vec4 fill; vec2 inverseSize; float highlight; };

void main() {
    gl_Position = vec4(box[0].xy, 0.0, 1.0); uv = vec2(0, 0); shine = highlight; EmitVertex();
    gl_Position = vec4(box[0].zy, 0.0, 1.0); uv = vec2(1, 0); shine = 0.0; EmitVertex();
    gl_Position = vec4(box[0].xw, 0.0, 1.0); uv = vec2(0, 1); shine = 0.0; EmitVertex();
    gl_Position = vec4(box[0].zw, 0.0, 1.0); uv = vec2(1, 1); shine = 0.0; EmitVertex();
}
