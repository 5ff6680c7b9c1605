#version 450
#extension GL_KHR_shader_subgroup_arithmetic : require
// A sum for each workgroup: within subgroups, then across them.
layout(local_size_x = 256) in;
layout(binding = 0) readonly buffer Values { vec4 values[]; };
layout(binding = 1) writeonly buffer Sums { float sums[]; };
shared float partial[64];

void main() {
    float sum = 0.0;
    for (uint i = gl_GlobalInvocationID.x; i < values.length(); i += gl_NumWorkGroups.x * 256)
        sum += dot(values[i], vec4(1.0));
    sum = subgroupAdd(sum);
    if (subgroupElect())
        partial[gl_SubgroupID] = sum;
    barrier();
    if (gl_SubgroupID == 0) {
        sum = 0.0;
        for (uint i = gl_SubgroupInvocationID; i < gl_NumSubgroups; i += gl_SubgroupSize)
            sum += partial[i];
        sum = subgroupAdd(sum);
        if (subgroupElect())
            sums[gl_WorkGroupID.x] = sum;
    }
}
