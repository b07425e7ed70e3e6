/* Knobs, and candidates compiled by the real toolchain. */
#include "kernel/candidate.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/process.h"
#include "base/sandbox.h"
#include "kernel/kernel.h"
#include "tests/unit/test.h"

#include <sys/stat.h>

#define KERNEL                                                                            \
    "__global__ void twice(float *x, int n) { int i = blockIdx.x * TILE + threadIdx.x;\n" \
    "  __syncthreads(); if (i < n) x[i] *= 2; }\n"
#define LAUNCH(parameters)                                      \
    "hipError_t gaia_launch(" parameters ", hipStream_t s) {\n" \
    "  twice<<<(n + TILE - 1) / TILE, TILE, 0, s>>>((float *)x, n); return hipSuccess; }\n"
#define GOOD "// gaia: knob TILE=64,128\n" KERNEL LAUNCH("float *x, int n")

static char *fix(const char *source, const size_t *choice)
{
    struct knobs knobs;
    struct error err;
    assert_ok(knobs_parse(&knobs, source, &err), err);
    char *fixed = knobs_fix(&knobs, source, choice);
    knobs_release(&knobs);
    return fixed;
}

TEST(knobs_reach_each_kind_of_definition)
{
    static const char *const cases[][2] = {
        {"// gaia: knob A=1,2\nint x = A;\n", "#define A 2\nint x = A;\n"},
        {"//gaia:knob A = 1 , 2 B=3,4 (sizes)\n", "#define A 2\n#define B 4\n"},
        {"// gaia: knob A=1,2\n#ifndef A\n#define A 1\n#endif\n",
         "\n#ifndef A\n#define A 2\n#endif\n"},
        {"constexpr int AA = 7, A = 1; // gaia: knob A=1,2\n", "constexpr int AA = 7, A = 2; \n"},
        {"// gaia: knob A=1,-2\n#define AB(x) x\n", "#define A -2\n#define AB(x) x\n"},
        {"// gaia: knobs are nice", "// gaia: knobs are nice"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        char *fixed = fix(cases[i][0], (size_t[]){1, 1});
        assert_string_equal(fixed, cases[i][1]);
        free(fixed);
    }
}

TEST(malformed_knobs_name_their_line)
{
    static const char *const cases[] = {"\n// gaia: knob", "\n// gaia: knob A",
                                        "\n// gaia: knob A=", "\n// gaia: knob A=1..9",
                                        "\n// gaia: knob A=1 A=2"};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct knobs knobs;
        struct error err;
        assert_int_equal(knobs_parse(&knobs, cases[i], &err), -1);
        assert_contains(err.message, "line 2: ");
    }
}

/* Returns the object's bytes, or else the diagnostics. */
static struct buf compile(const char *target, const char *source, bool expect_ok)
{
    struct error err;
    struct toolchain toolchain;
    struct kernel kernel = {0};
    signature_add(&kernel.signature, "x", ELEMENT_F32, true, false);
    signature_add(&kernel.signature, "n", ELEMENT_I32, false, false);
    struct settings settings = {0};
    assert_ok(settings_load(&settings, NULL, &err), err);
    assert_ok(toolchain_open(&toolchain, &settings, target, NULL, &err), err);
    struct candidate_job job = {&toolchain, &kernel, NULL, source, true, true};
    struct candidate_build build;
    bool ok = candidate_compile(&job, &build, &err) == 0;
    if (ok != expect_ok || ok == (build.diagnostics != NULL))
        fail_msg("%s", ok ? "it compiled" : err.message);
    struct buf result = {0};
    if (ok) {
        assert_true(build.library.len > 0);
        if (!toolchain.nvidia)
            assert_contains(build.host_ir, "@gaia_entry(");
        buf_add(&result, build.object.data, build.object.len);
    } else {
        buf_puts(&result, build.diagnostics);
    }
    candidate_build_release(&build);
    toolchain_release(&toolchain);
    settings_release(&settings);
    signature_release(&kernel.signature);
    return result;
}

static void expect_error(const char *source, const char *part)
{
    struct buf text = compile("gfx90a", source, false);
    assert_contains(text.data, part);
    assert_null(strstr(text.data, "/usr/"));
    assert_null(strstr(text.data, "gaia_thunk"));
    buf_release(&text);
}

TEST(objects_are_reproducible)
{
    static const char *const targets[] = {"gfx90a", "gfx942"};
    for (size_t i = 0; i < ARRAY_SIZE(targets); i++) {
        struct buf first = compile(targets[i], GOOD, true),
                   second = compile(targets[i], GOOD, true);
        assert_non_null(memmem(first.data, first.len, targets[i], strlen(targets[i])));
        assert_non_null(memmem(first.data, first.len, "__hipRegisterFunction", 21));
        assert_int_equal(first.len, second.len);
        assert_memory_equal(first.data, second.data, first.len);
        buf_release(&first);
        buf_release(&second);
    }
}

TEST(errors_are_short_and_name_the_cause)
{
    expect_error("__global__ void k() {\n  __shfl_down();\n}\n", "candidate.hip:2:3: error");
    expect_error("int nothing;", "hipError_t gaia_launch(float *x, int n, hipStream_t stream)");
    expect_error("#define TILE 64\n" KERNEL LAUNCH("double *x, int n"),
                 "parameter 1 does not have");
    expect_error("#define TILE 64\n" KERNEL LAUNCH("float *x, float n"),
                 "parameter 2 does not have");
    expect_error("#define TILE 64\n" KERNEL LAUNCH("float *x, int n, int m"),
                 "number of parameters");
}

TEST(the_compiler_cannot_read_other_files)
{
    assert_true(sandbox_available(NULL));
    struct error err;
    char *dir = tempdir_make(&err), *decoy = path_join(dir, "decoy.h");
    assert_ok(file_write(decoy, "int decoy;\n", 11, &err), err);
    char *source = xasprintf("#include \"%s\"\n%s", decoy, GOOD);
    expect_error(source, "decoy.h");
    free(source);
    free(decoy);
    tempdir_remove(dir);
}

TEST(the_standalone_file_compiles_with_and_without_gaia)
{
    struct buf text = {0};
    candidate_standalone("void *gaia_scratch(size_t, hipStream_t);\n"
                         "hipError_t gaia_launch(float *x, int n, hipStream_t s) {\n"
                         "  return hipMemsetAsync(gaia_scratch(n, s), 0, n, s); }\n",
                         &text);
    struct buf object = compile("gfx90a", text.data, true);
    assert_null(memmem(object.data, object.len, "hipMalloc", 9));
    struct error err;
    char *dir = tempdir_make(&err), *path = path_join(dir, "alone.hip");
    assert_ok(file_write(path, text.data, text.len, &err), err);
    char *argv[] = {
        "hipcc", "--offload-arch=gfx90a", "--cuda-host-only", "-S", "-c", "-o", "-", path, NULL};
    struct process_result result;
    assert_ok(process_run(&(struct process_spec){argv}, &result, &err), err);
    free(path);
    tempdir_remove(dir);
    if (result.exit_code)
        fail_msg("%s", buf_str(&result.err));
    assert_contains(result.out.data, "hipMalloc");
    process_result_release(&result);
    buf_release(&object);
    buf_release(&text);
}

static char *write_script(const char *dir, const char *name, const char *starts)
{
    struct error err;
    char *folder = xasprintf("%s/%s/bin", dir, name), *path = path_join(folder, name);
    char *text = xasprintf("#!/bin/sh\nexec '%s' \"$@\"\n", starts);
    assert_ok(dir_make(folder, &err), err);
    assert_ok(file_write(path, text, strlen(text), &err), err);
    assert_int_equal(chmod(path, 0755), 0);
    free(folder);
    free(text);
    return path;
}

TEST(nvcc_takes_hip_names_behind_a_script_and_with_any_host_compiler)
{
    char *nvcc = path_find_program("nvcc");
    struct settings settings = {0};
    struct toolchain toolchain;
    struct error err;
    assert_ok(settings_set(&settings, SETTING_NVCC, "/no/such/nvcc", &err), err);
    assert_int_equal(toolchain_open(&toolchain, &settings, "sm_90", NULL, &err), -1);
    assert_contains(err.message, "GAIA_NVCC");
    settings_release(&settings);
    assert_non_null(nvcc);
    char *dir = tempdir_make(&err), *script = write_script(dir, "nvcc", nvcc);
    char *host = write_script(dir, "g++",
                              file_exists("/usr/bin/g++-14") ? "/usr/bin/g++-14" : "/usr/bin/g++");
    setenv("GAIA_NVCC", script, 1);
    setenv("NVCC_CCBIN", host, 1);
    struct buf object = compile("sm_90", GOOD, true);
    unsetenv("GAIA_NVCC");
    unsetenv("NVCC_CCBIN");
    tempdir_remove(dir);
    free(script);
    free(host);
    assert_non_null(memmem(object.data, object.len, "__cudaRegisterFunction", 22));
    buf_release(&object);
    free(nvcc);
}

int main(void)
{
    const char *deps = getenv("GAIA_TEST_DEPS");
    char *libraries = path_join(deps ? deps : "deps", "rocm");
    setenv("HIP_PLATFORM", "amd", 1);
    setenv("GAIA_DEVICE_LIBS", libraries, 0);
    free(libraries);
    char *search = xasprintf("%s:%s/cuda/bin", getenv("PATH"), deps ? deps : "deps");
    setenv("PATH", search, 1);
    free(search);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(knobs_reach_each_kind_of_definition),
        cmocka_unit_test(malformed_knobs_name_their_line),
        cmocka_unit_test(objects_are_reproducible),
        cmocka_unit_test(errors_are_short_and_name_the_cause),
        cmocka_unit_test(nvcc_takes_hip_names_behind_a_script_and_with_any_host_compiler),
        cmocka_unit_test(the_compiler_cannot_read_other_files),
        cmocka_unit_test(the_standalone_file_compiles_with_and_without_gaia),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
