#version 450
// The corners of terrain patches.
layout(location = 0) in vec2 corner;
layout(location = 1) in vec3 tile;  // origin and size
layout(location = 0) out vec2 ground;

void main() {
    ground = tile.xy + corner * tile.z;
}
