#version 450
#extension GL_EXT_shader_16bit_storage : require
#extension GL_EXT_shader_8bit_storage : require
// Blocks of 32 bytes with one scale each. The small types are only loaded and widened.
layout(local_size_x = 64) in;
struct Block { float16_t scale; int8_t weights[32]; };
layout(binding = 0) readonly buffer Blocks { Block blocks[]; };
layout(binding = 1) writeonly buffer Values { float values[]; };

void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < values.length())
        values[i] = float(blocks[i / 32].scale) * float(int(blocks[i / 32].weights[i % 32]));
}
