#version 450
// One pass of a separable Gaussian blur, through shared memory.
layout(local_size_x = 128) in;
layout(constant_id = 0) const int RADIUS = 8;
layout(constant_id = 1) const bool VERTICAL = false;
layout(binding = 0) uniform sampler2D source;
layout(binding = 1, rgba16f) writeonly uniform image2D target;
shared vec3 line[128 + 2 * RADIUS];

ivec2 pixel(int along) {
    ivec2 p = ivec2(int(gl_WorkGroupID.x) * 128 + along, gl_WorkGroupID.y);
    return VERTICAL ? p.yx : p;
}

void main() {
    int lane = int(gl_LocalInvocationIndex);
    for (int i = lane; i < 128 + 2 * RADIUS; i += 128)
        line[i] = texelFetch(source, clamp(pixel(i - RADIUS), ivec2(0), textureSize(source, 0) - 1), 0).rgb;
    barrier();
    vec4 sum = vec4(0.0);
    for (int i = -RADIUS; i <= RADIUS; i++)
        sum += vec4(line[lane + RADIUS + i], 1.0) * exp(-4.5 * float(i * i) / float(RADIUS * RADIUS));
    imageStore(target, pixel(lane), sum / sum.a);
}
