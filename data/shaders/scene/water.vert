#version 450
// A sum of trochoidal waves, clipped at the shore.
layout(location = 0) in vec2 grid;
layout(location = 0) out vec3 worldPosition;
layout(location = 1) out vec3 worldNormal;
layout(binding = 0) uniform Sea { mat4 viewProjection; vec4 shore; vec4 waves[6]; vec3 eye; float time; };

void main() {
    vec3 p = vec3(grid.x, 0.0, grid.y), n = vec3(0.0, 1.0, 0.0);
    for (int i = 0; i < 6; i++) {
        vec4 wave = waves[i];  // direction, steepness, wave number
        float phase = wave.w * dot(wave.xy, grid) - sqrt(9.81 * wave.w) * time;
        vec3 orbit = wave.z * vec3(wave.x * cos(phase), sin(phase), wave.y * cos(phase));
        p += orbit / wave.w;
        n -= orbit;
    }
    worldPosition = p;
    worldNormal = n;
    gl_ClipDistance[0] = dot(shore, vec4(p, 1.0));
    gl_Position = viewProjection * vec4(p, 1.0);
}
