#version 450
// Sorts blocks of 512 key and value pairs in shared memory.
layout(local_size_x = 256) in;
layout(binding = 0) buffer Pairs { uvec2 pairs[]; };
shared uvec2 block[512];

void main() {
    uint lane = gl_LocalInvocationIndex, base = gl_WorkGroupID.x * 512;
    block[lane] = pairs[base + lane];
    block[lane + 256] = pairs[base + lane + 256];
    for (uint size = 2; size <= 512; size *= 2) {
        for (uint stride = size / 2; stride > 0; stride /= 2) {
            barrier();
            uint low = 2 * lane - (lane & (stride - 1));
            uvec2 a = block[low], b = block[low + stride];
            if ((a.x > b.x) == ((low & size) == 0)) {
                block[low] = b;
                block[low + stride] = a;
            }
        }
    }
    barrier();
    pairs[base + lane] = block[lane];
    pairs[base + lane + 256] = block[lane + 256];
}
