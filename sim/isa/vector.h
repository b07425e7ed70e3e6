/*
 * Eight lanes at a time, for the loops that compilers do not vectorise well by themselves. These
 * are the compiler's generic vectors, so the code runs on any processor.
 */
#ifndef GAIA_SIM_ISA_VECTOR_H
#define GAIA_SIM_ISA_VECTOR_H

#include "sim/common.h"

/* Vectors are passed only to functions that are always inlined. */
#pragma GCC diagnostic ignored "-Wpsabi"

#define ALIGNED_ROWS __attribute__((aligned(64)))

/* Compiles a function with and without AVX2 and FMA; the loader picks one. */
#if defined(__x86_64__) && !defined(__clang__) && __GNUC__ >= 12 && !defined(__SANITIZE_ADDRESS__)
#define VECTORISED __attribute__((target_clones("arch=x86-64-v3", "default")))
#else
#define VECTORISED
#endif

#ifdef __clang__
#define INDEPENDENT
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

#define UNROLLED _Pragma("GCC unroll 8")

typedef uint32_t u32x8 __attribute__((vector_size(32)));
typedef int32_t i32x8 __attribute__((vector_size(32)));
typedef float f32x8 __attribute__((vector_size(32)));
typedef uint64_t u64x4 __attribute__((vector_size(32)));
typedef uint32_t u32x4 __attribute__((vector_size(16)));
typedef uint64_t u64x2 __attribute__((vector_size(16)));
typedef uint32_t loose_u32x4 __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint16_t loose_u16 __attribute__((aligned(1), may_alias));
typedef uint32_t loose_u32 __attribute__((aligned(1), may_alias));
typedef uint64_t loose_u64 __attribute__((aligned(1), may_alias));
typedef uint32_t loose_u32x8 __attribute__((vector_size(32), aligned(1), may_alias));

#define VECTOR_AT(pointer) (*(loose_u32x8 *)(pointer))
#define VECTOR_OF(value) ((u32x8){0} + (uint32_t)(value))
#define VECTOR_RAMP ((u32x8){0, 1, 2, 3, 4, 5, 6, 7})

/* Indices from 8 up pick from `b`. */
#ifdef __clang__
#define VECTOR_SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define VECTOR_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (u32x8){__VA_ARGS__})
#endif

#if defined(__clang__) || __GNUC__ >= 12
#define VECTOR_OF_HALVES(a, b) __builtin_shufflevector(a, b, 0, 1, 2, 3, 4, 5, 6, 7)
#else
#define VECTOR_OF_HALVES(a, b) \
    ((union {                  \
         u32x4 halves[2];      \
         u32x8 whole;          \
     }){{a, b}}                \
         .whole)
#endif

/* A comparison gives all ones or zero in each lane; so must `condition`. */
#define VECTOR_CHOOSE(condition, yes, no) \
    (((yes) & (u32x8)(condition)) | ((no) & ~(u32x8)(condition)))

/* The bit of each of the eight lanes from `first` on, in its half of a lane mask. */
#define VECTOR_BITS(first) (VECTOR_OF(1U << (first) % 32) << VECTOR_RAMP)

/* All ones in those of them that are in a lane mask. */
#define VECTOR_IN_MASK(mask, first) \
    ((u32x8)((VECTOR_OF((mask) >> ((first)&32)) & VECTOR_BITS(first)) == VECTOR_BITS(first)))

/* Four 64-bit values from the halves of lanes 0, 1, 4 and 5, or of the others; and the way back. */
#define VECTOR_JOIN_FIRST(low, high) VECTOR_SHUFFLE(low, high, 0, 8, 1, 9, 4, 12, 5, 13)
#define VECTOR_JOIN_SECOND(low, high) VECTOR_SHUFFLE(low, high, 2, 10, 3, 11, 6, 14, 7, 15)
#define VECTOR_LOW_HALVES(first, second) VECTOR_SHUFFLE(first, second, 0, 2, 8, 10, 4, 6, 12, 14)
#define VECTOR_HIGH_HALVES(first, second) VECTOR_SHUFFLE(first, second, 1, 3, 9, 11, 5, 7, 13, 15)

/* The four 64-bit parts of a vector, or-ed together. */
INLINE uint64_t vector_fold(const u32x8 *vector)
{
    u32x8 two = *vector | VECTOR_SHUFFLE(*vector, *vector, 4, 5, 6, 7, 0, 1, 2, 3);
    u32x8 one = two | VECTOR_SHUFFLE(two, two, 2, 3, 0, 1, 6, 7, 4, 5);
    return ((u64x4)one)[0];
}

/* A lane mask from the VECTOR_BITS that were gathered for each of its halves. */
INLINE uint64_t vector_to_mask(const u32x8 halves[2])
{
    u32x8 both = VECTOR_JOIN_FIRST(halves[0], halves[1]) | VECTOR_JOIN_SECOND(halves[0], halves[1]);
    return vector_fold(&both);
}

/* Steps through 32 or 64 lanes, in straight code. */
#define FOR_VECTORS(i, lanes) \
    UNROLLED for (size_t i = 0; i < 64; i += 8) if (i < 32 || (lanes) > 32)

#endif
