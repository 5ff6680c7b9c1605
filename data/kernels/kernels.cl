// Small kernels of the kinds that machine learning and simulation run. They call clang's AMDGPU
// built-ins directly, so they build without ROCm's device libraries.
#pragma OPENCL EXTENSION cl_khr_fp16 : enable

#define KERNEL(x, y) __kernel __attribute__((reqd_work_group_size(x, y, 1))) void
#define LANE_X __builtin_amdgcn_workitem_id_x()
#define LANE_Y __builtin_amdgcn_workitem_id_y()
#define GROUP_X __builtin_amdgcn_workgroup_id_x()
#define GROUP_Y __builtin_amdgcn_workgroup_id_y()

static void synchronize(void) {
    __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
    __builtin_amdgcn_s_barrier();
    __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

static float exponential(float x) {
    return __builtin_amdgcn_exp2f(x * 1.44269504f);
}

// The sum, or the maximum, over a workgroup of 256.
static float across_group(float value, __local float *shared, bool maximum) {
    synchronize();
    shared[LANE_X] = value;
    for (uint stride = 128; stride > 0; stride /= 2) {
        synchronize();
        if (LANE_X < stride) {
            float a = shared[LANE_X], b = shared[LANE_X + stride];
            shared[LANE_X] = maximum ? __builtin_fmaxf(a, b) : a + b;
        }
    }
    synchronize();
    return shared[0];
}

// Any workgroup size will do for this one.
__kernel void saxpy(float a, __global const float *x, __global float *y, uint group_size, uint count) {
    uint i = GROUP_X * group_size + LANE_X;
    if (i < count)
        y[i] += a * x[i];
}

KERNEL(256, 1) dot_product(__global const float *x, __global const float *y, __global float *sums) {
    __local float shared[256];
    float sum = 0;
    for (uint i = GROUP_X * 4096 + LANE_X; i < (GROUP_X + 1) * 4096; i += 256)
        sum += x[i] * y[i];
    sum = across_group(sum, shared, false);
    if (LANE_X == 0)
        sums[GROUP_X] = sum;
}

KERNEL(256, 1) softmax(__global float *rows, uint columns) {
    __local float shared[256];
    __global float *row = rows + (ulong)GROUP_X * columns;
    float top = -1e30f, sum = 0;
    for (uint i = LANE_X; i < columns; i += 256)
        top = __builtin_fmaxf(top, row[i]);
    top = across_group(top, shared, true);
    for (uint i = LANE_X; i < columns; i += 256)
        sum += exponential(row[i] - top);
    sum = across_group(sum, shared, false);
    for (uint i = LANE_X; i < columns; i += 256)
        row[i] = exponential(row[i] - top) / sum;
}

KERNEL(256, 1) rms_norm(__global half *rows, __global const half *weights, uint columns) {
    __local float shared[256];
    __global half *row = rows + (ulong)GROUP_X * columns;
    float squares = 0;
    for (uint i = LANE_X; i < columns; i += 256)
        squares += (float)row[i] * (float)row[i];
    half scale = __builtin_amdgcn_rsqf(across_group(squares, shared, false) / columns + 1e-6f);
    for (uint i = LANE_X; i < columns; i += 256)
        row[i] *= scale * weights[i];
}

KERNEL(32, 8) transpose(__global const float *in, __global float *out, uint size) {
    __local float tile[32][33];
    for (uint y = LANE_Y; y < 32; y += 8)
        tile[y][LANE_X] = in[(GROUP_Y * 32 + y) * size + GROUP_X * 32 + LANE_X];
    synchronize();
    for (uint y = LANE_Y; y < 32; y += 8)
        out[(GROUP_X * 32 + y) * size + GROUP_Y * 32 + LANE_X] = tile[LANE_X][y];
}

// Each thread keeps a block of C in registers. A is stored column by column.
#define GEMM(name, type, rows, columns)                                                              \
    KERNEL(16, 16) name(__global const type *a, __global const type *b, __global type *c, uint size) { \
        uint top = (GROUP_Y * 16 + LANE_Y) * rows, left = (GROUP_X * 16 + LANE_X) * columns;          \
        type sums[rows * columns] = {0};                                                             \
        for (ulong k = 0; k < size; k++)                                                             \
            _Pragma("unroll") for (int i = 0; i < rows * columns; i++)                               \
                sums[i] += a[k * size + top + i / columns] * b[k * size + left + i % columns];       \
        _Pragma("unroll") for (int i = 0; i < rows * columns; i++)                                   \
            c[(ulong)(top + i / columns) * size + left + i % columns] = sums[i];                     \
    }

GEMM(gemm_half_8x8, half, 8, 8)
GEMM(gemm_float_8x8, float, 8, 8)
GEMM(gemm_float_16x16, float, 16, 16)  // more than 256 vector registers hold

KERNEL(64, 4) heat_stencil(__global const double *in, __global double *out, ulong n, double rate) {
    ulong i = (n + GROUP_Y * 4 + LANE_Y + 1) * n + GROUP_X * 64 + LANE_X + 1;
    for (ulong z = 1; z < n - 1; z++, i += n * n) {
        double around = in[i - 1] + in[i + 1] + in[i - n] + in[i + n] + in[i - n * n] + in[i + n * n];
        out[i] = in[i] + rate * (around - 6 * in[i]);
    }
}

KERNEL(128, 1) sparse_matvec(__global const uint *starts, __global const uint *columns,
                             __global const double *values, __global const double *x, __global double *y) {
    uint row = GROUP_X * 128 + LANE_X;
    double sum = 0;
    for (uint i = starts[row]; i < starts[row + 1]; i++)
        sum += values[i] * x[columns[i]];
    y[row] = sum;
}

KERNEL(256, 1) nbody(__global const float4 *bodies, __global float4 *velocities, uint count, float seconds) {
    __local float4 tile[256];
    float3 position = bodies[GROUP_X * 256 + LANE_X].xyz, pull = 0;
    for (uint first = 0; first < count; first += 256) {
        tile[LANE_X] = bodies[first + LANE_X];
        synchronize();
#pragma unroll 8
        for (uint i = 0; i < 256; i++) {
            float3 d = tile[i].xyz - position;
            float nearness = __builtin_amdgcn_rsqf(d.x * d.x + d.y * d.y + d.z * d.z + 1e-4f);
            pull += d * (tile[i].w * nearness * nearness * nearness);
        }
        synchronize();
    }
    velocities[GROUP_X * 256 + LANE_X].xyz += pull * seconds;
}

KERNEL(256, 1) histogram(__global const uchar *bytes, __global uint *bins) {
    __local uint counts[256];
    counts[LANE_X] = 0;
    synchronize();
    for (uint i = LANE_X; i < 16384; i += 256)
        __atomic_fetch_add(&counts[bytes[GROUP_X * 16384 + i]], 1, __ATOMIC_RELAXED);
    synchronize();
    __atomic_fetch_add(&bins[LANE_X], counts[LANE_X], __ATOMIC_RELAXED);
}
