#version 450
// Blends with the last frame, clipped to the spread of the neighbourhood.
layout(local_size_x = 8, local_size_y = 8) in;
layout(binding = 0) uniform sampler2D current;
layout(binding = 1) uniform sampler2D history;
layout(binding = 2) uniform sampler2D motion;
layout(binding = 3) uniform sampler2D depth;
layout(binding = 4, r11f_g11f_b10f) writeonly uniform image2D target;
const mat3 TO_YCOCG = mat3(0.25, 0.5, -0.25, 0.5, 0.0, 0.5, 0.25, -0.5, -0.25);
const mat3 TO_RGB = mat3(1, 1, 1, 1, 0, -1, -1, 1, -1);

void main() {
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy), size = imageSize(target), nearest = pixel;
    if (any(greaterThanEqual(pixel, size)))
        return;
    vec3 mean = vec3(0.0), square = vec3(0.0);
    float nearestDepth = 0.0;
    for (int i = 0; i < 9; i++) {
        ivec2 p = clamp(pixel + ivec2(i % 3, i / 3) - 1, ivec2(0), size - 1);
        vec3 c = TO_YCOCG * texelFetch(current, p, 0).rgb;
        mean += c / 9.0;
        square += c * c / 9.0;
        float z = texelFetch(depth, p, 0).r;
        if (z > nearestDepth) {
            nearestDepth = z;
            nearest = p;
        }
    }
    vec2 before = (vec2(pixel) + 0.5) / vec2(size) - texelFetch(motion, nearest, 0).xy;
    vec3 offset = TO_YCOCG * textureLod(history, before, 0.0).rgb - mean;
    vec3 outside = abs(offset) * inversesqrt(max(square - mean * mean, 1e-6));
    vec3 past = TO_RGB * (mean + offset / max(1.0, max(outside.x, max(outside.y, outside.z))));
    float keep = before == clamp(before, 0.0, 1.0) ? 0.9 : 0.0;
    imageStore(target, pixel, vec4(mix(texelFetch(current, pixel, 0).rgb, past, keep), 1.0));
}
