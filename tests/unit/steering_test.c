/* Which buffers of a kernel that need not lift keep their recorded lengths. */
#include "base/text.h"
#include "builder/steering.h"
#include "kernel/toolchain.h"
#include "tests/unit/test.h"

enum {
    KEYS = 1,
    X = 2,
    Y = 4,
    VIEW = 16,
    ALL = KEYS | X | Y | VIEW
};

static const char helpers[] =
    "#include <hip/hip_runtime.h>\n"
    "#include <assert.h>\n"
    "struct View { float *data; int stride; };\n"
    "__device__ __attribute__((noinline)) void put(float *y, int i) { y[i] = 1; }\n"
    "__device__ __attribute__((noinline)) void on_assert_failure(int *log) { log[*log] = 1; }\n";

static const struct {
    const char *body;
    uint64_t steered;
} cases[] = {
    {"for (; i < n; i += gridDim.x * blockDim.x) y[i] = keys[i] ? x[0] : x[0] * x[0];", 0},
    {"float v = x[i]; if (v > 0) v = sinf(v) + keys[0]; y[i] = __shfl_xor(v, 1);", KEYS},
    {"__shared__ float s[256]; s[keys[i] & 255] = x[i]; __syncthreads(); y[i] = s[i & 255];", 0},
    {"y[i] = x[i + (keys[i] == 77) * n];", X},
    {"if (keys[i] == 77) return; y[i + 1] = 0;", Y},
    {"int k = 0; while (keys[k] != 77) k++; y[k] = x[i];", KEYS | Y},
    {"y[atomicAdd(keys, 1)] = x[i];", Y},
    {"y[__popcll(__ballot(x[i] > 0))] = 0;", Y},
    {"__shared__ int s[256]; s[i & 255] = keys[i]; __syncthreads(); y[s[n]] = 0;", Y},
    {"float *both[] = {x, y, x + n, y + n}; both[n & 3][keys[i]] = 0;", X | Y},
    {"__builtin_memcpy(y, x + keys[i], n);", X | Y},
    {"put(y, keys[i]);", ALL},
    {"on_assert_failure(keys);", ALL},
    {"assert(keys[i] > 0); y[i] = 0;", 0},
    {"asm volatile(\"v_mov_b32 %0, %1\" : \"=v\"(i) : \"v\"(n)); y[i] = 0;", ALL},
    {"(keys[i] ? x : y)[i] = 0;", X | Y},
    {"switch (keys[i]) { case 1: n += i; break; case 5: n *= i; break; case 9: n /= i; } y[n] = 0;",
     Y},
    {"y[atomicCAS(keys, 0, i)] = 0;", Y},
    {"((float *)((size_t)y + keys[i]))[0] = 0;", ALL},
    {"float *volatile copy = y; copy[keys[i]] = 0;", ALL},
    {"view.data[i] = 0; if (keys[i]) y[i * view.stride] = 0;", Y},
    {"y[i] = view.data[keys[i] * view.stride];", VIEW},
};

TEST(a_buffer_is_steered_where_data_decide_an_address_or_whether_it_is_reached)
{
    SCOPED(settings) settings = {0};
    SCOPED(toolchain) toolchain = {0};
    struct error err;
    assert_ok(toolchain_open(&toolchain, &settings, "gfx90a", NULL, &err), err);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        SCOPED_TEXT *source = xasprintf(
            "%sextern \"C\" __global__ void k(int *keys, float *x, float *y, int n, View view)\n"
            "{ int i = blockIdx.x * blockDim.x + threadIdx.x; %s }\n",
            helpers, cases[i].body);
        struct kernel kernel = {.symbol = "k", .source = source, .signature.count = 5};
        uint64_t steered = steering_find(&kernel, &toolchain) & ALL;
        if (steered != cases[i].steered)
            fail_msg("%s steers %d", cases[i].body, (int)steered);
    }
}

TEST(a_name_that_cannot_be_followed_steers_all)
{
    SCOPED(settings) settings = {0};
    SCOPED(toolchain) toolchain = {0};
    struct error err;
    assert_ok(toolchain_open(&toolchain, &settings, "gfx90a", NULL, &err), err);
    strvec_push(&toolchain.candidate_argv, "-fno-discard-value-names");
    struct kernel kernel = {
        .symbol = "k",
        .source =
            "extern \"C\" __global__ void k(int *keys, float *\\u03be) { \\u03be[*keys] = 0; }",
        .signature.count = 2};
    assert_true(steering_find(&kernel, &toolchain) & X);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_buffer_is_steered_where_data_decide_an_address_or_whether_it_is_reached),
        cmocka_unit_test(a_name_that_cannot_be_followed_steers_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
