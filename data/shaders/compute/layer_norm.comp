#version 450
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_shader_subgroup_arithmetic : require
// Normalises one row in each subgroup. Its debugging code is switched off, and optimising removes it.
layout(local_size_x = 128) in;
layout(binding = 0) buffer Rows { float values[]; };
layout(binding = 1) readonly buffer Parameters { vec2 scaleAndBias[]; };
layout(binding = 2) writeonly buffer Debug { vec2 checks[]; };
layout(push_constant) uniform Shape { uint columns; float epsilon; };
const bool CHECK = false;

void main() {
    uint row = gl_WorkGroupID.x * gl_NumSubgroups + gl_SubgroupID, base = row * columns;
    vec2 moments = vec2(0.0);
    for (uint i = gl_SubgroupInvocationID; i < columns; i += gl_SubgroupSize)
        moments += vec2(1.0, values[base + i]) * values[base + i];
    moments = subgroupAdd(moments) / float(columns);
    if (CHECK && subgroupElect()) {
        float64_t sum = 0.0;
        uint64_t checksum = 0;
        for (uint i = 0; i < columns; i++) {
            sum += values[base + i];
            checksum = checksum * 31 + floatBitsToUint(values[base + i]);
        }
        checks[row] = vec2(sum / columns - moments.x, checksum >> 40);
    }
    float scale = inversesqrt(moments.y - moments.x * moments.x + epsilon);
    for (uint i = gl_SubgroupInvocationID; i < columns; i += gl_SubgroupSize)
        values[base + i] = (values[base + i] - moments.x) * scale * scaleAndBias[i].x + scaleAndBias[i].y;
}
