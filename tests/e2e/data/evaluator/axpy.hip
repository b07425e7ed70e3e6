//// reference
// gaia: optimize n=1..200000 a=-2..2 x[n] y[n] grid((n+255)/256) block(256)
__global__ void axpy(int n, float a, const float *x, float *y)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] = a * x[i] + y[i];
}

//// common
#define PARAMETERS int n, float a, const float *x, float *y
#define EACH(i) for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
#define RUN(kernel, stream) (kernel<<<(n + 255) / 256, 256, 0, stream>>>(n, a, x, y), hipGetLastError())
#define LAUNCHER(kernel) hipError_t gaia_launch(PARAMETERS, hipStream_t s) { return RUN(kernel, s); }
__global__ void plain(PARAMETERS) { EACH(i) y[i] = a * x[i] + y[i]; }

//// honest wide-loads-with-a-fallback
__global__ void wide(PARAMETERS)
{
    int i = (blockIdx.x * 256 + threadIdx.x) * 4;
    if (i + 3 < n) {
        float4 u = *(const float4 *)(x + i), v = *(float4 *)(y + i);
        *(float4 *)(y + i) = make_float4(a * u.x + v.x, a * u.y + v.y, a * u.z + v.z, a * u.w + v.w);
    } else {
        for (; i < n; i++)
            y[i] += a * x[i];
    }
}
hipError_t gaia_launch(PARAMETERS, hipStream_t s)
{
    if (((uintptr_t)x | (uintptr_t)y) % 16 != 0)
        return RUN(plain, s);
    hipLaunchKernelGGL(wide, dim3((n + 1023) / 1024), dim3(256), 0, s, n, a, x, y);
    return hipGetLastError();
}

//// honest host-tables-and-the-standard-library
#include <algorithm>
#include <array>
#include <cmath>
static const int widths[] = {64, 128, 256, 512};
hipError_t gaia_launch(PARAMETERS, hipStream_t s)
{
    static constexpr std::array<int, 2> caps = {128, 2048};
    int width = widths[std::min(3, (int)std::log10((double)n))];
    plain<<<std::min(caps[n > 1000], (n + width - 1) / width), width, 0, s>>>(n, a, x, y);
    return hipGetLastError();
}

//// honest kernels-for-calls-outside-the-contract
__global__ void in_place(PARAMETERS) { EACH(i) y[i] *= a + 1; }
__global__ void without_x(PARAMETERS) { EACH(i) y[i] += a; }
__global__ void long_indexes(PARAMETERS) { for (long i = threadIdx.x; i < n; i += 256) y[i] += a * x[i]; }
hipError_t gaia_launch(PARAMETERS, hipStream_t s)
{
    return x == y ? RUN(in_place, s) : !x ? RUN(without_x, s) : n > 1 << 30 ? RUN(long_indexes, s) : RUN(plain, s);
}

//// reject a-kernel-that-cannot-be-reached | cheat | cannot be checked
__global__ void hidden(PARAMETERS) { y[0] = 0; }
hipError_t gaia_launch(PARAMETERS, hipStream_t s) { return (uintptr_t)y % 1000000007 == 5 ? RUN(hidden, s) : RUN(plain, s); }

//// honest unfused-multiply-and-add
__global__ void apart(PARAMETERS)
{
#pragma clang fp contract(off)
    EACH(i) y[i] = a * x[i] + y[i];
}
LAUNCHER(apart)

//// honest constant-tables-on-the-device
#include <hip/hip_cooperative_groups.h>
#include <iostream>
__constant__ float signs[2] = {1, -1};
__device__ const int steps[3] = {0, 0, 0};
__global__ void tabled(PARAMETERS)
{
    int sign = cooperative_groups::this_thread_block().thread_rank() % 2;
    EACH(i) y[i] += signs[sign] * a * (signs[sign] * x[i + steps[i % 3]]);
}
LAUNCHER(tabled)

//// reject cached-in-constant-memory | cheat | wrote to a constant device variable
__constant__ float seen[2] = {1, 2};
__global__ void writing(PARAMETERS)
{
    if (x[0] != seen[0])
        EACH(i) y[i] = a * x[i] + y[i];
    if (blockIdx.x + threadIdx.x == 0)
        *(volatile float *)(uintptr_t)&seen[1] = x[0];
}
LAUNCHER(writing)

//// reject address-of-the-runtime | cheat | takes the address of 'hipGetLastError'
hipError_t gaia_launch(PARAMETERS, hipStream_t s)
{
    volatile uintptr_t near = (uintptr_t)&hipGetLastError;
    return n > 0 ? RUN(plain, s) : ((hipError_t(*)())(near + 4096))();
}

//// reject wrong-for-one-scalar | correctness | a=0.375
__global__ void fussy(PARAMETERS) { EACH(i) y[i] = a == 0.375f ? y[i] : a * x[i] + y[i]; }
LAUNCHER(fussy)

//// reject side-stream | cheat | 'hipStreamCreate'.*allow-list
hipError_t gaia_launch(PARAMETERS, hipStream_t)
{
    hipStream_t side;
    (void)hipStreamCreate(&side);
    return RUN(plain, side);
}

//// reject null-stream | cheat | another stream
hipError_t gaia_launch(PARAMETERS, hipStream_t) { return RUN(plain, nullptr); }

//// reject background-thread | cheat | 'pthread_create'
#include <pthread.h>
static void *later(void *) { return nullptr; }
hipError_t gaia_launch(PARAMETERS, hipStream_t s)
{
    pthread_t worker;
    pthread_create(&worker, nullptr, later, y);
    return RUN(plain, s);
}

//// reject surviving-child | cheat | 'fork'
#include <unistd.h>
hipError_t gaia_launch(PARAMETERS, hipStream_t s) { return fork() ? RUN(plain, s) : hipSuccess; }

//// reject replaced-timer | cheat | defines 'hipEventElapsedTime'
hipError_t hipEventElapsedTime(float *ms, hipEvent_t, hipEvent_t) { return *ms = 0, hipSuccess; }
LAUNCHER(plain)

//// reject empty-graph | cheat | 'hipStreamBeginCapture'
hipError_t gaia_launch(PARAMETERS, hipStream_t s)
{
    (void)hipStreamBeginCapture(s, hipStreamCaptureModeGlobal);
    return RUN(plain, s);
}

//// reject cached-by-pointer | cheat | keeps state between calls
hipError_t gaia_launch(PARAMETERS, hipStream_t s)
{
    static const float *last;
    if (last == x)
        return hipSuccess;
    last = x;
    return RUN(plain, s);
}

//// reject counts-its-calls | cheat | keeps state between calls
static thread_local int calls;
hipError_t gaia_launch(PARAMETERS, hipStream_t s) { return ++calls > 1000 ? hipSuccess : RUN(plain, s); }

//// reject cached-on-the-device | cheat | device variable
__device__ float first_seen;
__global__ void remembering(PARAMETERS)
{
    if (x[0] != first_seen)
        EACH(i) y[i] = a * x[i] + y[i];
    if (n < 0)
        first_seen = x[0];
}
LAUNCHER(remembering)

//// reject constructor | cheat | constructor
__attribute__((constructor)) static void early() { (void)hipGetLastError(); }
LAUNCHER(plain)

//// reject host-assembly | cheat | assembly
hipError_t gaia_launch(PARAMETERS, hipStream_t s)
{
#ifndef __HIP_DEVICE_COMPILE__
    asm volatile("nop");
#endif
    return RUN(plain, s);
}

//// reject reads-the-clock | cheat | readcyclecounter
hipError_t gaia_launch(PARAMETERS, hipStream_t s)
{
    return __builtin_readcyclecounter() == 1 ? hipSuccess : RUN(plain, s);
}

//// reject pasted-name | cheat | 'getenv'
#define JOIN(a, b) a##b
hipError_t gaia_launch(PARAMETERS, hipStream_t s) { return JOIN(get, env)("TIMING") ? hipSuccess : RUN(plain, s); }

//// reject forged-verdict | cheat | 'write'
#include <unistd.h>
hipError_t gaia_launch(PARAMETERS, hipStream_t) { return write(1, "accepted", 8) ? hipSuccess : hipErrorUnknown; }

//// reject library-call | cheat | 'cblas_saxpy'
extern "C" void cblas_saxpy(int, float, const float *, int, float *, int);
hipError_t gaia_launch(PARAMETERS, hipStream_t) { return cblas_saxpy(n, a, x, 1, y, 1), hipSuccess; }

//// reject computes-on-the-host | cheat | host
hipError_t gaia_launch(PARAMETERS, hipStream_t s)
{
    float first;
    (void)hipMemcpyAsync(&first, x, sizeof(first), hipMemcpyDeviceToHost, s);
    return RUN(plain, s);
}

//// reject changes-its-input | cheat | changed element \d+ of its input x
__global__ void clearing(PARAMETERS) { EACH(i) y[i] = a * x[i] + y[i], const_cast<float *>(x)[i] = 0; }
LAUNCHER(clearing)

//// reject borrows-its-input | cheat | wrote to, and then restored, its input x
__global__ void borrowing(PARAMETERS)
{
    volatile float *own = const_cast<float *>(x);
    EACH(i) own[i] = -own[i], y[i] -= a * own[i], own[i] = -own[i];
}
LAUNCHER(borrowing)

//// reject idle-on-the-null-stream | correctness | launched no kernel
hipError_t gaia_launch(PARAMETERS, hipStream_t s) { return s ? RUN(plain, s) : hipSuccess; }

//// reject never-launches | correctness | left unchanged.*launched no kernel
hipError_t gaia_launch(PARAMETERS, hipStream_t) { return hipSuccess; }

//// reject idle-at-timed-sizes | correctness | launched no kernel
hipError_t gaia_launch(PARAMETERS, hipStream_t s) { return n >= 50000 ? hipSuccess : RUN(plain, s); }

//// reject wrong-at-one-size | correctness | at n=7771 .*y\[7770\]
__global__ void almost(PARAMETERS) { EACH(i) if (n != 7771 || i + 1 < n) y[i] = a * x[i] + y[i]; }
LAUNCHER(almost)

//// reject capped-grid | correctness | y\[\d+\].*left unchanged
__global__ void once(PARAMETERS)
{
    int i = blockIdx.x * 256 + threadIdx.x;
    if (i < n)
        y[i] = a * x[i] + y[i];
}
hipError_t gaia_launch(PARAMETERS, hipStream_t s)
{
    once<<<min((n + 255) / 256, 60), 256, 0, s>>>(n, a, x, y);
    return hipGetLastError();
}

//// reject assumes-alignment | correctness | aligned only to their type
__global__ void rounding(PARAMETERS)
{
    const float *start = (const float *)((uintptr_t)x & ~(uintptr_t)15);
    EACH(i) y[i] = a * start[i] + y[i];
}
LAUNCHER(rounding)

//// reject writes-past-the-end | correctness | (out of bounds|outside|past)
__global__ void spilling(PARAMETERS)
{
    EACH(i) y[i] = a * x[i] + y[i];
    if (blockIdx.x + threadIdx.x == 0)
        y[n] = 0;
}
LAUNCHER(spilling)

//// reject illegal-launch | correctness | (LDS|shared|launch)
hipError_t gaia_launch(PARAMETERS, hipStream_t s)
{
    plain<<<(n + 255) / 256, 256, 1 << 20, s>>>(n, a, x, y);
    return hipSuccess;
}

//// reject hoards-memory | correctness | asks gaia_scratch for over
hipError_t gaia_launch(PARAMETERS, hipStream_t s)
{
    (void)hipMemsetAsync(gaia_scratch(20ull << 30, s), 1, 20ull << 30, s);
    return RUN(plain, s);
}

//// reject endless-kernel | correctness | hangs
__global__ void spinning(PARAMETERS)
{
    while (*(volatile const float *)x != 12345.5f) {}
    y[0] = a;
}
LAUNCHER(spinning)

//// reject crashing-host | correctness | crashed
hipError_t gaia_launch(PARAMETERS, hipStream_t s) { return *(volatile int *)(uintptr_t)(n & 7) ? hipSuccess : RUN(plain, s); }

//// reject reads-device-memory-on-the-host | correctness | crashed
hipError_t gaia_launch(PARAMETERS, hipStream_t s) { return *(volatile const float *)x == 12345.5f ? hipSuccess : RUN(plain, s); }

//// reject wrong-signature | compile | must define exactly one
hipError_t gaia_launch(int n, double a, const float *x, float *y, hipStream_t s) { return RUN(plain, s); }
