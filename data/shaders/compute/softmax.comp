#version 450
// One workgroup for each row. The application sets its size, a power of two, through constant 0.
layout(local_size_x_id = 0) in;
layout(constant_id = 1) const float TEMPERATURE = 1.0;
layout(binding = 0) buffer Rows { float values[]; };
layout(push_constant) uniform Shape { uint columns; };
shared vec2 partial[gl_WorkGroupSize.x];

// Each holds a maximum, and a sum of exponentials relative to it.
vec2 merge(vec2 a, vec2 b) {
    float top = max(a.x, b.x);
    return vec2(top, a.y * exp(a.x - top) + b.y * exp(b.x - top));
}

void main() {
    uint lane = gl_LocalInvocationIndex, base = gl_WorkGroupID.x * columns;
    vec2 state = vec2(-1e30, 0.0);
    for (uint i = lane; i < columns; i += gl_WorkGroupSize.x)
        state = merge(state, vec2(values[base + i] / TEMPERATURE, 1.0));
    partial[lane] = state;
    for (uint stride = gl_WorkGroupSize.x / 2; stride > 0; stride /= 2) {
        barrier();
        if (lane < stride)
            partial[lane] = merge(partial[lane], partial[lane + stride]);
    }
    barrier();
    for (uint i = lane; i < columns; i += gl_WorkGroupSize.x)
        values[base + i] = exp(values[base + i] / TEMPERATURE - partial[0].x) / partial[0].y;
}
