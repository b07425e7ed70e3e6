// Families of expressions are evaluated for the same seeded inputs on the device and on the host.
// On the device each result goes to the next slot of the thread's row; the host then walks the
// same code and compares.
#pragma once

#include <hip/hip_runtime.h>

#include <cmath>
#include <cstdint>
#include <cstdio>

#define SHARED_CODE __host__ __device__ inline

using u8 = uint8_t;
using u16 = uint16_t;
using u32 = uint32_t;
using u64 = unsigned long long;
using i8 = int8_t;
using i16 = int16_t;
using i64 = long long;
using f16 = _Float16;
template <class T, int N> using vec = T __attribute__((ext_vector_type(N)));

constexpr int BLOCK = 128, THREADS = 256, SLOTS = 256;

enum Target {
    GFX908 = 1,
    GFX90A = 2,
    GFX942 = 4,
    GFX1030 = 8,
    GFX1100 = 16,
    GFX950 = 32,
    GFX1201 = 64,
    GFX1151 = 128
};
constexpr int GFX11 = GFX1100 | GFX1151;
constexpr int CDNA = GFX908 | GFX90A | GFX942 | GFX950, RDNA = GFX1030 | GFX11 | GFX1201;

// A constant on the device, so that code for other targets is never emitted.
#if !defined(__HIP_DEVICE_COMPILE__)
extern int simulated_target;
#define TARGET simulated_target
#elif defined(__gfx908__)
#define TARGET GFX908
#elif defined(__gfx90a__)
#define TARGET GFX90A
#elif defined(__gfx942__)
#define TARGET GFX942
#elif defined(__gfx1030__)
#define TARGET GFX1030
#elif defined(__gfx1100__)
#define TARGET GFX1100
#elif defined(__gfx950__)
#define TARGET GFX950
#elif defined(__gfx1201__)
#define TARGET GFX1201
#elif defined(__gfx1151__)
#define TARGET GFX1151
#endif
#ifdef __HIP_DEVICE_COMPILE__
#define ON(targets) if constexpr ((TARGET & (targets)) != 0)
#else
#define ON(targets) if ((TARGET & (targets)) != 0)
#endif
#define WAVE ((TARGET & RDNA) ? 32 : 64)

struct Input {
    u32 a, b, c;    // random bits, small numbers and extremes
    u64 x, y;       // the same
    float f, g, h;  // any float: zeros, denormals, infinities and NaNs too
    double p, q, r; // the same
    f16 k, l, m;    // the same
    float s, t;     // from -8 to 8
    double u, v;    // the same
};

template <class To, class From> SHARED_CODE To bits(From from)
{
    return __builtin_bit_cast(To, from);
}

template <class T> SHARED_CODE u64 to_slot(T value)
{
    u64 slot = 0;
    __builtin_memcpy(&slot, &value, sizeof value);
    return slot;
}

struct Case {
    const Input *all; // of the whole grid
    int id;           // of this thread
    u64 *slot;
    int failures;

    SHARED_CODE int lane() const
    {
        return id % WAVE;
    }
    SHARED_CODE const Input &of_lane(int other) const
    {
        return all[id - lane() + other];
    }
    SHARED_CODE const Input &of_thread(int other) const
    {
        return all[id / BLOCK * BLOCK + other];
    }

    template <class T> static bool agree(T got, T want, double, double)
    {
        return got == want;
    }
    static bool close(double got, double want, double ulp, double ulps, double absolute)
    {
        if (std::isnan(got) || std::isnan(want))
            return std::isnan(got) && std::isnan(want);
        if (got == want)
            return ulps > 0 || std::signbit(got) == std::signbit(want);
        return std::isfinite(want) &&
               std::abs(got - want) <= ulps * ulp * std::abs(want) + absolute;
    }
    static bool agree(f16 got, f16 want, double ulps, double absolute)
    {
        return close((float)got, (float)want, 0x1p-10, ulps, absolute);
    }
    static bool agree(float got, float want, double ulps, double absolute)
    {
        return close(got, want, 0x1p-23, ulps, absolute);
    }
    static bool agree(double got, double want, double ulps, double absolute)
    {
        return close(got, want, 0x1p-52, ulps, absolute);
    }

    template <class T>
    void compare(T want, double ulps, double absolute, const char *text, const char *file, int line)
    {
        T got;
        __builtin_memcpy(&got, slot, sizeof got);
        if (!agree(got, want, ulps, absolute) && failures++ < 8)
            printf("%s:%d: thread %d: %s is %llx, not %llx\n", file, line, id, text, to_slot(got),
                   to_slot(want));
        slot++;
    }
};

// MODEL is for what the host lacks: an intrinsic or an instruction, beside its meaning in plain C++.
#ifdef __HIP_DEVICE_COMPILE__
#define MODEL_NEAR(type, device, host, ulps, absolute) (*test.slot++ = to_slot((type)(device)))
#define NEAR(expression, ulps, absolute) (*test.slot++ = to_slot(expression))
#define DEVICE(...) __VA_ARGS__
#define HOST(...)
#else
#define MODEL_NEAR(type, device, host, ulps, absolute) \
    test.compare((type)(host), ulps, absolute, #device, __FILE__, __LINE__)
#define NEAR(expression, ulps, absolute) \
    test.compare(expression, ulps, absolute, #expression, __FILE__, __LINE__)
#define DEVICE(...)
#define HOST(...) __VA_ARGS__
#endif
#define SAME(...) NEAR((__VA_ARGS__), 0, 0)
#define MODEL(type, device, host) MODEL_NEAR(type, device, host, 0, 0)

// One instruction on up to three 32-bit registers, which are %1 to %3.
#define ASM(text, first, second, third)                                   \
    ({                                                                    \
        u32 result_;                                                      \
        asm(text : "=&v"(result_) : "v"(first), "v"(second), "v"(third)); \
        result_;                                                          \
    })
// The same for one that keeps or reads its destination, which starts as the third value.
#define ASM_INTO(text, first, second, third)                              \
    ({                                                                    \
        u32 result_ = (third);                                            \
        asm("s_nop 4\n" text : "+&v"(result_) : "v"(first), "v"(second)); \
        result_;                                                          \
    })
// Where the compiler names the halves of registers, an instruction on halves must do so too.
#if __clang_major__ >= 22 && defined(__GFX11__)
#define LO ".l"
#else
#define LO ""
#endif

#define FAMILY(name)                                                                        \
    __attribute__((always_inline)) SHARED_CODE void name(                                   \
        Case &test, u32 a, u32 b, u32 c, u64 x, u64 y, float f, float g, float h, double p, \
        double q, double r, f16 k, f16 l, f16 m, float s, float t, double u, double v)
#define UNPACK(in)                                                                            \
    in.a, in.b, in.c, in.x, in.y, in.f, in.g, in.h, in.p, in.q, in.r, in.k, in.l, in.m, in.s, \
        in.t, in.u, in.v
