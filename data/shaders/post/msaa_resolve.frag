#version 450
// Resolves HDR samples, weighted so that bright ones leave no jagged edge.
layout(constant_id = 0) const int SAMPLES = 4;
layout(location = 0) out vec4 color;
layout(binding = 0) uniform sampler2DMS scene;

void main() {
    vec4 sum = vec4(0.0);
    for (int i = 0; i < SAMPLES; i++) {
        vec3 c = texelFetch(scene, ivec2(gl_FragCoord.xy), i).rgb;
        sum += vec4(c, 1.0) / (1.0 + max(c.r, max(c.g, c.b)));
    }
    color = sum / sum.a;
}
