#version 450
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
// An unsharp mask in half precision, held to the range of its neighbours.
layout(local_size_x = 16, local_size_y = 8) in;
layout(binding = 0) uniform sampler2D source;
layout(binding = 1) writeonly uniform image2D target;
layout(push_constant) uniform Settings { float amount; };

f16vec3 tap(int x, int y) {
    ivec2 p = ivec2(gl_GlobalInvocationID.xy) + ivec2(x, y);
    return f16vec3(texelFetch(source, clamp(p, ivec2(0), textureSize(source, 0) - 1), 0).rgb);
}

void main() {
    f16vec3 centre = tap(0, 0), up = tap(0, -1), down = tap(0, 1), left = tap(-1, 0), right = tap(1, 0);
    f16vec3 low = min(min(min(up, down), min(left, right)), centre);
    f16vec3 high = max(max(max(up, down), max(left, right)), centre);
    f16vec3 detail = centre - 0.25hf * (up + down + left + right);
    f16vec3 sharp = clamp(centre + detail * float16_t(amount) * (1.0hf - (high - low)), low, high);
    imageStore(target, ivec2(gl_GlobalInvocationID.xy), vec4(sharp, 1.0));
}
