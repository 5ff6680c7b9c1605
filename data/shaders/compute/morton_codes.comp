#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
// 63-bit Morton codes, the first step in building a BVH.
layout(local_size_x = 128) in;
layout(binding = 0) readonly buffer Centres { vec4 centres[]; };
layout(binding = 1) writeonly buffer Codes { uint64_t codes[]; };
layout(push_constant) uniform Bounds { vec3 low; uint count; vec3 high; };

uint64_t spread(uint64_t x) {
    x = (x | x << 32) & 0x001f00000000fffful;
    x = (x | x << 16) & 0x001f0000ff0000fful;
    x = (x | x << 8) & 0x100f00f00f00f00ful;
    x = (x | x << 4) & 0x10c30c30c30c30c3ul;
    return (x | x << 2) & 0x1249249249249249ul;
}

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i >= count)
        return;
    uvec3 cell = uvec3(clamp((centres[i].xyz - low) / (high - low), 0.0, 1.0) * 2097151.0);
    codes[i] = spread(cell.x) | spread(cell.y) << 1 | spread(cell.z) << 2;
}
