#version 450
// Single scattering, marched through the atmosphere. Lengths are in kilometres.
layout(constant_id = 0) const int VIEW_STEPS = 12;
layout(constant_id = 1) const int SUN_STEPS = 4;
layout(location = 0) in vec3 direction;
layout(location = 0) out vec4 color;
layout(binding = 0) uniform Sky { mat4 rotationProjection; vec3 sun; float altitude; };
const float GROUND = 6360.0, TOP = 6440.0, MIE = 0.021;
const vec3 RAYLEIGH = vec3(0.0058, 0.0135, 0.0331);

float toSpace(vec3 origin, vec3 ray) {
    float b = dot(origin, ray);
    return sqrt(max(b * b - dot(origin, origin) + TOP * TOP, 0.0)) - b;
}

vec2 density(vec3 p) {
    return exp((GROUND - length(p)) / vec2(8.0, 1.2));
}

void main() {
    vec3 ray = normalize(direction), origin = vec3(0.0, GROUND + altitude, 0.0);
    float stride = toSpace(origin, ray) / float(VIEW_STEPS), mu = dot(ray, sun);
    vec3 phaseRayleigh = RAYLEIGH * 0.0597 * (1.0 + mu * mu);
    float phaseMie = MIE * 0.0336 / pow(1.5776 - 1.52 * mu, 1.5);
    vec2 behind = vec2(0.0);
    vec3 total = vec3(0.0);
    for (int i = 0; i < VIEW_STEPS; i++) {
        vec3 p = origin + ray * stride * (float(i) + 0.5);
        vec2 here = density(p) * stride;
        behind += here;
        vec2 path = behind;
        float sunStride = toSpace(p, sun) / float(SUN_STEPS);
        for (int j = 0; j < SUN_STEPS; j++)
            path += density(p + sun * sunStride * (float(j) + 0.5)) * sunStride;
        total += exp(-RAYLEIGH * path.x - 1.1 * MIE * path.y) * (phaseRayleigh * here.x + phaseMie * here.y);
    }
    color = vec4(20.0 * total, 1.0);
}
