#version 450
// A rectangle from two boxes. A space emits nothing.
layout(points) in;
layout(triangle_strip, max_vertices = 4) out;
layout(location = 0) in vec4 screenBox[];
layout(location = 1) in vec4 atlasBox[];
layout(location = 0) out vec2 uv;

void corner(vec2 position, vec2 texCoord) {
    gl_Position = vec4(position, 0.0, 1.0);
    uv = texCoord;
    EmitVertex();
}

void main() {
    vec4 screen = screenBox[0], atlas = atlasBox[0];
    if (screen.x >= screen.z)
        return;
    corner(screen.xy, atlas.xy);
    corner(screen.zy, atlas.zy);
    corner(screen.xw, atlas.xw);
    corner(screen.zw, atlas.zw);
    EndPrimitive();
}
