/* What clang's view of a file gives: its kernels, their keys, their parameters and their limits. */
#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "kernel/analysis/unit.h"
#include "kernel/toolchain.h"
#include "tests/unit/test.h"

#define HEAD "#include <hip/hip_runtime.h>\n"
#define HELPER(body) "#define BIAS 1\n__device__ float f(float v) { return " body "; }\n"
#define KERNEL "__global__ void k(float *x, int n) { x[threadIdx.x] = f(n) + BIAS; }\n"

static struct toolchain toolchain;
static char *folder;

static int set_up(void **state __attribute__((unused)))
{
    struct settings settings = {0};
    folder = tempdir_make(NULL);
    return folder ? toolchain_open(&toolchain, &settings, "gfx90a", NULL, NULL) : -1;
}

static int tear_down(void **state __attribute__((unused)))
{
    toolchain_release(&toolchain);
    tempdir_remove(folder);
    return 0;
}

static void open_text(struct unit *unit, const char *text)
{
    struct error err;
    char *path = path_join(folder, "file.hip");
    assert_ok(file_write(path, text, strlen(text), &err), err);
    assert_ok(unit_open(unit, path, &toolchain, &err), err);
    free(path);
}

static void extract(const struct unit *unit, const char *name, struct kernel *kernel)
{
    struct error err;
    size_t index = 0;
    while (index < unit->kernel_count && !unit_kernel_is_called(&unit->kernels[index], name))
        index++;
    assert_true(index < unit->kernel_count);
    assert_ok(unit_extract(unit, index, kernel, &err), err);
}

static struct hash key_of(const char *text)
{
    struct unit unit;
    struct kernel kernel;
    open_text(&unit, text);
    extract(&unit, "k", &kernel);
    assert_null(kernel.unsupported);
    struct hash key = kernel.key;
    kernel_release(&kernel);
    unit_close(&unit);
    return key;
}

TEST(the_key_holds_the_kernel_and_what_it_uses)
{
    struct hash key = key_of(HEAD HELPER("v - -v") KERNEL);
    assert_true(hash_equal(
        key, key_of("\xef\xbb\xbf// A comment.\r\n" HEAD "int host() { return 1; }\n" HELPER(
                 "v  - /* */ -v") "__global__ void other() {}\n" KERNEL)));
    assert_false(hash_equal(key, key_of(HEAD HELPER("v-- - v") KERNEL)));
    assert_false(
        hash_equal(key, key_of(HEAD HELPER("v - -v") "#undef BIAS\n#define BIAS 2\n" KERNEL)));
}

/* A library in headers opens its namespace anew in each. */
#define LIBRARY(factor)                                                                            \
    HEAD "namespace lib { template <class T> struct scale { static const int by = 1; };\n"         \
         "template <class T> struct box; template <class T> __device__ T twice(T); void start(); " \
         "}\n"                                                                                     \
         "namespace lib { template <> struct scale<float> { static const int by = " factor         \
         "; };\n"                                                                                  \
         "template <class T> struct box { friend void lib::start(); T v; };\n"                     \
         "template <class T> __device__ T twice(T v) { return 2 * v; } void stop(); }\n"           \
         "namespace app { using lib::stop; struct both { void end() { stop(); } }; }\n"            \
         "__global__ void k(float *x, app::both) { lib::box<float> b = {*x};\n"                    \
         "*x = lib::twice(b.v) * lib::scale<float>::by; }\n"

TEST(a_slice_has_what_a_reopened_namespace_adds)
{
    assert_false(hash_equal(key_of(LIBRARY("2")), key_of(LIBRARY("3"))));
}

/* What a kernel instantiates from HIP's headers has offsets that also fall inside a long file. */
TEST(a_long_file_keeps_all_its_kernels)
{
    struct buf text = {0};
    buf_puts(&text, HEAD);
    for (int i = 0; i < 300; i++)
        buf_printf(&text, "__global__ void k%d(int *x) { x[threadIdx.x] = blockIdx.y + %d; }\n", i,
                   i);
    struct unit unit;
    struct kernel kernel;
    open_text(&unit, text.data);
    assert_int_equal(unit.kernel_count, 300);
    extract(&unit, "k200", &kernel);
    assert_null(kernel.unsupported);
    assert_int_equal(kernel.line, 202);
    assert_null(strstr(kernel.source, "k199"));
    kernel_release(&kernel);
    unit_close(&unit);
    buf_release(&text);
}

TEST(a_long_text_loses_only_what_nothing_can_use)
{
    static const char used[] =
        HEAD "#include <utility>\nnamespace a { struct P { float v; };\n"
             "template <class T> struct Gain { static constexpr float of = 2; };\n"
             "template <> struct Gain<int> { static constexpr float of = 3; };\n"
             "static __device__ float inner(float v) { return v * Gain<int>::of; }\n"
             "__device__ inline P operator-(P p) { return {inner(p.v)}; }\n"
             "__device__ inline const float *begin(const P &p) { return &p.v; }\n"
             "__device__ inline const float *end(const P &p) { return &p.v + 1; }\n"
             "constexpr bool is(int n) { return n; }\n"
             "template <int N> __device__ typename std::enable_if<is(N), P>::type make() { return "
             "{N}; }\n"
             "template <class T> __global__ void k(T *x) { for (T v : -make<2>()) *x = v; }\n"
             "template <class T> inline void start() { k<T><<<1, 1>>>(nullptr); } }\n"
             "void api() { a::start<float>(); }\n";
    struct buf text = {0};
    buf_puts(&text, used);
    /* The parser would refuse these, if it saw them. */
    for (int i = 0; i < 2000; i++)
        buf_printf(
            &text,
            "__device__ inline float spare%d(Spare%d<int>) { return missing; }\n"
            "template <class T> struct Spare%d : Missing { int f() { return spare%d(); } };\n",
            i, i, i, i);
    assert_true(hash_equal(key_of(used), key_of(text.data)));
    buf_release(&text);
}

TEST(parameters_are_reduced_to_fields)
{
    struct unit unit;
    struct kernel kernel;
    open_text(&unit,
              HEAD "namespace a { struct P { char tag; double w[2]; };\n"
                   "template <class T, int N> __global__ void k(const T *v, P p, float4 *o)\n"
                   "{ o[N].x = v[0] + p.w[1]; } }\n"
                   "void run() { a::k<short, 3><<<1, 1>>>(nullptr, {}, nullptr); }\n");
    extract(&unit, "k<short,3>", &kernel);
    assert_string_equal(kernel.name, "a::k<short, 3>");
    const struct parameter *parameters = kernel.signature.parameters;
    assert_true(parameters[0].is_const && parameters[0].fields[0].element == ELEMENT_I16);
    assert_int_equal(parameters[1].size, 24);
    assert_string_equal(parameters[1].fields[2].path, ".w[1]");
    assert_int_equal(parameters[1].fields[2].offset, 16);
    assert_true(parameters[2].size == 16 && parameters[2].field_count == 4);
    kernel_release(&kernel);
    unit_close(&unit);
}

TEST(a_loop_that_waits_for_a_write_is_found)
{
    static const struct {
        const char *body;
        bool polls;
    } cases[] = {
        {"while (!*(volatile int *)p) {} p[1] = 1;", true},
        {"for (;;) { int v = atomicAdd(p, 0); if (v >= n) break; } p[1] = 1;", true},
        {"while (atomicCAS(p, n, 0) != n) {}", true},
        {"int v; for (; n > 0; n--) { while (!(v = *(volatile int *)p)) {} atomicCAS(p, v, 0); }",
         true},
        {"while (!*p) __threadfence_system(); p[1] = 1;", true},
        {"while (!peek(p)) {} p[1] = 1;", true},
        {"for (; n > 0; n--) { if (p[n] > 0) p[n + threadIdx.x] = 1; __syncthreads(); }", false},
        {"int old = *p, seen; do { seen = old; old = atomicCAS(p, seen, max(seen * 3, n)); } "
         "while (old != seen); while (n-- > 0) atomicAdd((float *)p + n, 1.0f);",
         false},
        {"__shared__ volatile int s; s = n; while (s > 1) s = s / 2; "
         "if (*(volatile int *)p) p[1] = s;",
         false},
    };
    SCOPED(buf) text = {0};
    buf_puts(&text, HEAD
             "__device__ __attribute__((noinline)) int peek(volatile int *p) { return *p; }\n");
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        buf_printf(&text, "__global__ void k%zu(int *p, int n) { %s }\n", i, cases[i].body);
    struct unit unit;
    open_text(&unit, text.data);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        SCOPED_TEXT *name = xasprintf("k%zu", i);
        SCOPED(kernel) kernel = {0};
        extract(&unit, name, &kernel);
        if (kernel.polls != cases[i].polls)
            fail_msg("misjudged: %s", cases[i].body);
    }
    unit_close(&unit);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_key_holds_the_kernel_and_what_it_uses),
        cmocka_unit_test(a_slice_has_what_a_reopened_namespace_adds),
        cmocka_unit_test(a_long_file_keeps_all_its_kernels),
        cmocka_unit_test(a_long_text_loses_only_what_nothing_can_use),
        cmocka_unit_test(parameters_are_reduced_to_fields),
        cmocka_unit_test(a_loop_that_waits_for_a_write_is_found),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
