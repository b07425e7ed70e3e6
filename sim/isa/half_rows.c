#include "sim/isa/half_rows.h"

#include "sim/isa/number.h"

#if defined(__x86_64__) && !defined(__clang__)
#include <immintrin.h>

#define WITH_F16C __attribute__((target("avx,f16c")))
#define LANES_AT_ONCE 4

WITH_F16C static void widen_natively(float *to, const uint32_t *row, size_t lanes)
{
    for (size_t i = 0; i < lanes; i += LANES_AT_ONCE)
        _mm256_storeu_ps(to + 2 * i, _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(row + i))));
}

WITH_F16C static void narrow_natively(uint32_t *row, const float *from, size_t lanes)
{
    for (size_t i = 0; i < lanes; i += LANES_AT_ONCE)
        _mm_storeu_si128((__m128i *)(row + i),
                         _mm256_cvtps_ph(_mm256_loadu_ps(from + 2 * i), _MM_FROUND_TO_NEAREST_INT));
}

#define NATIVELY(call) (__builtin_cpu_supports("f16c") && ((call), true))
#else
#define NATIVELY(call) false
#endif

void half_rows_widen(float *to, const uint32_t *row, size_t lanes)
{
    if (NATIVELY(widen_natively(to, row, lanes)))
        return;
    FOR_LANES (i, lanes) {
        to[2 * i] = f16_from_bits(row[i]);
        to[2 * i + 1] = f16_from_bits(row[i] >> 16);
    }
}

void half_rows_narrow(uint32_t *row, const float *from, size_t lanes)
{
    if (NATIVELY(narrow_natively(row, from, lanes)))
        return;
    FOR_LANES (i, lanes)
        row[i] = f16_bits(from[2 * i]) | f16_bits(from[2 * i + 1]) << 16;
}
