// Each entry point is named for its verdict. The .spv files beside this one are from Slang 2026.14.1:
//   slangc sprites.hlsl -target spirv -O0 -stage geometry -entry NAME -o NAME.spv
struct Sprite { float4 centre : SV_Position; float2 size : SIZE; float4 colour : COLOR; float4 atlas : ATLAS; };
struct Corner { float4 position : SV_Position; float2 uv : UV; nointerpolation float4 colour : COLOR; };
cbuffer Camera { float4x4 projection; };

static const float2 corners[4] = { float2(0, 0), float2(1, 0), float2(0, 1), float2(1, 1) };

Corner corner(Sprite sprite, float2 k) {
    Corner c;
    c.position = sprite.centre;
    c.position.xy += (k - 0.5) * sprite.size;
    c.uv = lerp(sprite.atlas.xy, sprite.atlas.zw, k);
    c.colour = sprite.colour;
    return c;
}

[maxvertexcount(4)]
void rect(point Sprite input[1], inout TriangleStream<Corner> stream) {
    if (input[0].colour.a <= 0) return;
    for (int i = 0; i < 4; i++) stream.Append(corner(input[0], corners[i]));
    stream.RestartStrip();
}

[maxvertexcount(4)]
void conditional(point Sprite input[1], inout TriangleStream<Corner> stream) {
    for (int i = 0; i < 4; i++) {
        Corner c = corner(input[0], corners[i]);
        c.position = mul(projection, c.position);
        stream.Append(c);
    }
}

[maxvertexcount(4)]
void no(point Sprite input[1], inout TriangleStream<Corner> stream) {
    for (int i = 0; i < 4; i++) {
        Corner c = corner(input[0], corners[i]);
        c.colour.r *= corners[i].x;
        stream.Append(c);
    }
}
