#version 450
#extension GL_EXT_control_flow_attributes : require
// Each thread keeps a TILE by TILE block of C in registers. At 16 that is too many, and it spills.
layout(local_size_x = 8, local_size_y = 8) in;
layout(constant_id = 0) const uint TILE = 16;  // a multiple of 4
layout(binding = 0) readonly buffer A { float a[]; };  // column by column
layout(binding = 1) readonly buffer B { vec4 b[]; };
layout(binding = 2) writeonly buffer C { vec4 c[]; };
layout(push_constant) uniform Shape { uint rows; uint columns; uint depth; };  // columns counts vectors
const uint WIDTH = TILE / 4;

void main() {
    uint row = gl_GlobalInvocationID.y * TILE, column = gl_GlobalInvocationID.x * WIDTH;
    vec4 sums[TILE * WIDTH];
    [[unroll]] for (uint i = 0; i < TILE * WIDTH; i++)
        sums[i] = vec4(0.0);
    for (uint k = 0; k < depth; k++) {
        [[unroll]] for (uint y = 0; y < TILE; y++) {
            [[unroll]] for (uint x = 0; x < WIDTH; x++)
                sums[y * WIDTH + x] += a[k * rows + row + y] * b[k * columns + column + x];
        }
    }
    [[unroll]] for (uint i = 0; i < TILE * WIDTH; i++)
        c[(row + i / WIDTH) * columns + column + i % WIDTH] = sums[i];
}
