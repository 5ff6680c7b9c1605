#version 450
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
// C = A times the transpose of B, in half precision, from tiles in shared memory.
layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0) readonly buffer A { f16vec4 a[]; };
layout(binding = 1) readonly buffer B { f16vec4 b[]; };
layout(binding = 2) writeonly buffer C { float16_t c[]; };
layout(push_constant) uniform Shape { uint columns; uint depth; };  // depth counts vectors
shared f16vec4 tileA[16][17], tileB[16][17];

void main() {
    uvec2 lane = gl_LocalInvocationID.xy, first = gl_WorkGroupID.xy * 16;
    float sum = 0.0;
    for (uint k = 0; k < depth; k += 16) {
        tileA[lane.y][lane.x] = a[(first.y + lane.y) * depth + k + lane.x];
        tileB[lane.y][lane.x] = b[(first.x + lane.y) * depth + k + lane.x];
        barrier();
        f16vec4 products = f16vec4(0.0);
        for (uint i = 0; i < 16; i++)
            products = fma(tileA[lane.y][i], tileB[lane.x][i], products);
        sum += dot(vec4(products), vec4(1.0));
        barrier();
    }
    c[gl_GlobalInvocationID.y * columns + gl_GlobalInvocationID.x] = float16_t(sum);
}
