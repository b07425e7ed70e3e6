// Usage: differential SEED [FAMILY]. Prints how many results of each family agreed.
#include "lanes.h"
#include "matrix.h"
#include "memory.h"
#include "small_float.h"

#include <cstdlib>
#include <cstring>

#define VECTOR_FAMILIES(X)                                                                       \
    X(integer32) X(integer64) X(integer16) X(saturating16) X(packed_integer) X(bit_fields) X(sdwa) X(float32)    \
    X(float64) X(packed_float32) X(conversion) X(transcendental32) X(transcendental64) X(float16) \
    X(packed_float16) X(dot) X(dpp) X(permute) X(ballot) X(load_store) X(atomics) X(control)     \
    X(mfma) X(wmma) X(extremes) X(small_float) X(transposed)
#define SCALAR_FAMILIES(X) X(integer32) X(integer64) X(integer16) X(uniform)

#define RUNNERS(name, family, index)                                                  \
    __global__ __launch_bounds__(BLOCK) void name##_kernel(const Input *__restrict__ all, \
                                                           u64 *__restrict__ slots)   \
    {                                                                                 \
        int id = index;                                                               \
        Case test = {all, id, slots + id * SLOTS};                                    \
        family(test, UNPACK(all[id]));                                                \
    }                                                                                 \
    void name##_host(Case &test) { family(test, UNPACK(test.all[test.id])); }
#define VECTOR_RUNNERS(family) RUNNERS(family, family, blockIdx.x * BLOCK + threadIdx.x)
#define SCALAR_RUNNERS(family) RUNNERS(scalar_##family, family, blockIdx.x)
VECTOR_FAMILIES(VECTOR_RUNNERS)
SCALAR_FAMILIES(SCALAR_RUNNERS)

struct Family {
    const char *name;
    void (*kernel)(const Input *, u64 *);
    void (*host)(Case &);
    int block;
};

int simulated_target;
static u64 random_state;

static u64 random_bits()
{
    u64 word = random_state += 0x9e3779b97f4a7c15;
    word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9;
    word = (word ^ word >> 27) * 0x94d049bb133111eb;
    return word ^ word >> 31;
}

static u64 random_integer(int width)
{
    switch (random_bits() % 8) {
    case 0: return random_bits() % 9 - 4;
    case 1: return (1ull << (width - 1)) - random_bits() % 2;
    case 2: return random_bits() >> random_bits() % 64;
    default: return random_bits();
    }
}

static double random_moderate() { return (double)(random_bits() >> 11) * 0x1p-49 - 8; }

// Signalling NaNs are left out: what min and max make of them differs between processors.
template <class T, class Bits> static T random_float()
{
    static const float specials[] = {0.0f, -0.0f, 1, -1, 0.5f, 2.5f, INFINITY, -INFINITY, NAN};
    Bits word = (Bits)random_bits();
    switch (random_bits() % 8) {
    case 0: return (T)specials[random_bits() % 9];
    case 1: return bits<T>((Bits)(word >> (sizeof(T) == 2 ? 6 : 12)));
    case 2:
    case 3: return bits<T>(word) == bits<T>(word) ? bits<T>(word) : (T)NAN;
    default: return (T)(float)random_moderate() * (T)(float)random_moderate();
    }
}

static Input random_input()
{
    return {(u32)random_integer(32), (u32)random_integer(32), (u32)random_integer(32),
            random_integer(64), random_integer(64),
            random_float<float, u32>(), random_float<float, u32>(), random_float<float, u32>(),
            random_float<double, u64>(), random_float<double, u64>(), random_float<double, u64>(),
            random_float<f16, u16>(), random_float<f16, u16>(), random_float<f16, u16>(),
            (float)random_moderate(), (float)random_moderate(), random_moderate(), random_moderate()};
}

static int find_target()
{
    hipDeviceProp_t properties;
    const char *names[] = {"gfx908", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx950", "gfx1201", "gfx1151"};
    if (hipGetDeviceProperties(&properties, 0) == hipSuccess)
        for (int i = 0; i < 8; i++)
            if (strcmp(properties.gcnArchName, names[i]) == 0)
                return 1 << i;
    exit(2);
}

static bool run_family(const Family &family, const Input *inputs, u64 *slots)
{
    memset(slots, 0xa5, THREADS * SLOTS * sizeof *slots);
    family.kernel<<<THREADS / family.block, family.block>>>(inputs, slots);
    if (hipGetLastError() != hipSuccess || hipDeviceSynchronize() != hipSuccess)
        exit(2);
    Case test = {inputs};
    long compared = 0;
    for (test.id = 0; test.id < THREADS; test.id++) {
        test.slot = slots + test.id * SLOTS;
        family.host(test);
        compared += test.slot - (slots + test.id * SLOTS);
    }
    printf("%s: %ld of %ld agree\n", family.name, compared - test.failures, compared);
    return test.failures == 0;
}

int main(int argc, char **argv)
{
#define VECTOR_ENTRY(family) {#family, family##_kernel, family##_host, BLOCK},
#define SCALAR_ENTRY(family) {"scalar_" #family, scalar_##family##_kernel, scalar_##family##_host, 1},
    const Family families[] = {VECTOR_FAMILIES(VECTOR_ENTRY) SCALAR_FAMILIES(SCALAR_ENTRY)};
    Input *inputs;
    u64 *slots;
    if (argc < 2 || hipHostMalloc(&inputs, THREADS * sizeof *inputs) != hipSuccess ||
        hipHostMalloc(&slots, THREADS * SLOTS * sizeof *slots) != hipSuccess)
        return 2;
    simulated_target = find_target();
    random_state = strtoull(argv[1], nullptr, 10);
    for (int i = 0; i < THREADS; i++)
        inputs[i] = random_input();
    bool passed = true;
    for (const Family &family : families)
        if (argc < 3 || strcmp(argv[2], family.name) == 0)
            passed &= run_family(family, inputs, slots);
    return passed ? 0 : 1;
}
