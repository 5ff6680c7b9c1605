#version 460
#extension GL_EXT_buffer_reference : require
#extension GL_KHR_shader_subgroup_ballot : require
// Writes an indirect draw for each object in the frustum, with one atomic for each subgroup.
layout(local_size_x = 64) in;
struct Object { mat4x3 transform; float radius; uint indexCount; uint firstIndex; int vertexOffset; };
struct Command { uint indexCount; uint instanceCount; uint firstIndex; int vertexOffset; uint firstInstance; };
layout(buffer_reference, std430, row_major, buffer_reference_align = 16) readonly buffer Objects {
    Object at[];
};
layout(buffer_reference, std430, buffer_reference_align = 4) buffer Commands { uint count; Command at[]; };
layout(push_constant) uniform Cull { vec4 planes[6]; Objects objects; Commands commands; uint objectCount; };

void main() {
    uint index = gl_GlobalInvocationID.x;
    uint n = min(index, objectCount - 1);
    // A column of a row-major matrix. It starts 12 bytes in, yet glslang marks the load Aligned 16.
    vec3 centre = objects.at[n].transform[3];
    float radius = objects.at[n].radius;
    bool visible = index < objectCount;
    for (int i = 0; i < 6; i++)
        visible = visible && dot(planes[i], vec4(centre, 1.0)) > -radius;
    uvec4 votes = subgroupBallot(visible);
    uint first = 0;
    if (subgroupElect())
        first = atomicAdd(commands.count, subgroupBallotBitCount(votes));
    uint slot = subgroupBroadcastFirst(first) + subgroupBallotExclusiveBitCount(votes);
    if (visible)
        commands.at[slot] = Command(objects.at[n].indexCount, 1, objects.at[n].firstIndex,
                                    objects.at[n].vertexOffset, index);
}
