#version 450
// Looks up each character's box on the screen and in the atlas.
struct Glyph { vec4 bounds; vec4 atlas; };
layout(location = 0) in vec2 pen;
layout(location = 1) in uint character;
layout(location = 0) out vec4 screenBox;
layout(location = 1) out vec4 atlasBox;
layout(binding = 0) readonly buffer Font { Glyph glyphs[]; };
layout(push_constant) uniform Text { vec4 ink; vec2 scale; };

void main() {
    screenBox = pen.xyxy + glyphs[character].bounds * scale.xyxy;
    atlasBox = glyphs[character].atlas;
}
