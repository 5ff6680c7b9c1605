#version 450
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_explicit_arithmetic_types_int8 : require
// A quantised dense layer with a clamped ReLU.
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Weights { i8vec4 weights[]; };
layout(binding = 1) readonly buffer Inputs { i8vec4 inputs[]; };
layout(binding = 2) writeonly buffer Outputs { int8_t outputs[]; };
layout(push_constant) uniform Layer { uint depth; int shift; };

void main() {
    uint row = gl_GlobalInvocationID.x;
    ivec4 sum = ivec4(0);
    for (uint i = 0; i < depth; i++)
        sum += ivec4(weights[row * depth + i]) * ivec4(inputs[i]);
    int8_t narrow = int8_t(clamp((sum.x + sum.y + sum.z + sum.w) >> shift, -128, 127));
    outputs[row] = max(narrow, int8_t(0));
}
