/*
 * The guard's tables, and the little of HIP that it uses. It declares that itself, so that it
 * compiles in a moment, and against any version of ROCm.
 */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MAX_ARGUMENTS 256
#define HIP_SUCCESS 0
#define HIP_STREAM_PER_THREAD ((void *)2)

struct dim3 {
    uint32_t x, y, z;
};

typedef int (*launch_function)(const void *kernel, struct dim3 grid, struct dim3 block, void **args,
                               size_t shared, void *stream);

/* Every guard in one program shares this layout; a new one needs a new section name. */
struct launch {
    const void *kernel;
    struct dim3 grid, block;
    void **args;
    size_t shared;
    void *stream;
    launch_function original;
};

enum number_kind {
    NUMBER_INTEGER,
    NUMBER_F16,
    NUMBER_BF16,
    NUMBER_F32,
    NUMBER_F64
};

struct field {
    enum number_kind kind;
    size_t offset, size;
    bool exact;
    double atol, rtol, rtol_growth, floor, floor_growth; /* see kernel/tolerance.h */
};

enum buffer_use {
    USE_NULL,
    USE_INPUT,
    USE_OUTPUT,
    USE_SUM,
    USE_SCRATCH
};

struct buffer {
    const char *name;
    size_t parameter;
    enum buffer_use use;
    size_t alignment, element_size;
    const struct field *fields;
    size_t field_count;
};

/* Where a buffer lies. A negative count means that only its allocation tells. */
struct span {
    uintptr_t start;
    long long count;
    size_t bytes;
};

/* The tuned code of one kernel for one GPU, or the reason that there is none. */
struct variant {
    const char *target;
    const char *absent;
    /* Returns why the launch is outside the contract; or fills the let values and the counts. */
    const char *(*check)(const struct launch *launch, long *lets, struct span *spans);
    bool (*may_alias)(size_t first, size_t second);
    int (*entry)(void **args, void *stream);
    void (*register_code)(void);
    const struct buffer *buffers;
    size_t buffer_count, parameter_count, let_count;
    bool uses_scratch;
    int state;
};

struct kernel {
    const char *name;
    const void *handle;
    struct variant *variants;
    size_t variant_count;
    unsigned long tuned, original, differed;
};

#define LOAD(type, parameter, offset)                                                             \
    ({                                                                                            \
        type value;                                                                               \
        __builtin_memcpy(&value, (const char *)launch->args[parameter] + (offset), sizeof value); \
        value;                                                                                    \
    })

static inline double from_bf16(uint16_t bits)
{
    uint32_t wide = (uint32_t)bits << 16;
    float value;
    __builtin_memcpy(&value, &wide, sizeof value);
    return value;
}

static inline double from_f16(uint16_t bits)
{
    int exponent = bits >> 10 & 31, fraction = bits & 1023;
    double size = exponent == 31 ? (fraction ? __builtin_nan("") : __builtin_inf())
                  : exponent     ? (double)((long long)(fraction + 1024) << exponent) * 0x1p-25
                                 : fraction * 0x1p-24;
    return bits >> 15 ? -size : size;
}
