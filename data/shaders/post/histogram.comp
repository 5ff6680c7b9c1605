#version 450
// A histogram of log luminance, for automatic exposure.
layout(local_size_x = 16, local_size_y = 16) in;
layout(binding = 0, rgba16f) readonly uniform image2D scene;
layout(binding = 1) buffer Histogram { uint bins[256]; };
layout(push_constant) uniform Range { float lowest; float inverseRange; };
shared uint counts[256];

void main() {
    counts[gl_LocalInvocationIndex] = 0;
    barrier();
    ivec2 pixel = ivec2(gl_GlobalInvocationID.xy);
    if (all(lessThan(pixel, imageSize(scene)))) {
        float luminance = dot(imageLoad(scene, pixel).rgb, vec3(0.2126, 0.7152, 0.0722));
        float level = clamp((log2(max(luminance, 1e-6)) - lowest) * inverseRange, 0.0, 1.0);
        atomicAdd(counts[uint(level * 255.0)], 1);
    }
    barrier();
    atomicAdd(bins[gl_LocalInvocationIndex], counts[gl_LocalInvocationIndex]);
}
