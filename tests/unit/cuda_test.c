/* CUDA's spelling of a candidate, and what is read from nvcc's outputs. */
#include "kernel/cuda.h"
#include "tests/unit/test.h"

#include <string.h>

TEST(only_whole_names_are_spelled_anew)
{
    struct buf text = {0};
    cuda_spell("  #  include \"hip/hip_fp16.h\"\n#include <vector>\n"
               "hipError_t ship(hipStream_t my_hipStream_t) { return __all(hipSuccess); }",
               &text);
    assert_string_equal(
        text.data, "#include <cuda_bf16.h>\n#include <cuda_fp16.h>\n#include <cuda_runtime.h>\n"
                   "#define __all(predicate) __all_sync(__activemask(), predicate)\n"
                   "#include <vector>\n"
                   "cudaError_t ship(cudaStream_t my_hipStream_t) { return __all(cudaSuccess); }");
    buf_release(&text);
}

TEST(a_name_that_needs_a_function_brings_it)
{
    SCOPED(buf) text = {0};
    cuda_spell("__any(x)", &text);
    assert_ptr_equal(strstr(text.data, "#ifndef __any\n#define __any gaia_any\n__device__"),
                     text.data);
    assert_string_equal(strstr(text.data, "#endif"), "#endif\n__any(x)");
}

TEST(resources_are_read_for_one_kernel_or_all)
{
    const char *report = "ptxas info    : Compiling entry function '_Z1aPf' for 'sm_90'\n"
                         "    24 bytes stack frame, 16 bytes spill stores, 8 bytes spill loads\n"
                         "ptxas info    : Used 255 registers, used 0 barriers\n"
                         "ptxas info    : Compiling entry function '_Z1bPf' for 'sm_90'\n"
                         "    0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads\n"
                         "ptxas info    : Used 10 registers, used 1 barriers, 256 bytes smem\n";
    struct cuda_resources one = cuda_read_resources(report, "_Z1bPf");
    struct cuda_resources all = cuda_read_resources(report, NULL);
    assert_memory_equal(&one, (&(struct cuda_resources){10, 0, 0, 256}), sizeof(one));
    assert_memory_equal(&all, (&(struct cuda_resources){255, 16, 24, 256}), sizeof(all));
}

TEST(a_kernel_is_found_under_cudas_mangling)
{
    static const char names[] = "\0.text._Z4copyP6float4\0.text._Z5copy2Pf\0.text._Z4copyP6float4\0"
                                ".text._Z1fP4int2\0.text._Z1fP4int4";
    struct buf cubin = {0};
    buf_add(&cubin, names, sizeof(names));
    assert_string_equal(cuda_find_kernel(&cubin, "_Z4copyP15HIP_vector_typeIfLj4EE"),
                        "_Z4copyP6float4");
    assert_null(cuda_find_kernel(&cubin, "_Z1fP15HIP_vector_typeIiLj4EE"));
    buf_release(&cubin);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_whole_names_are_spelled_anew),
        cmocka_unit_test(a_name_that_needs_a_function_brings_it),
        cmocka_unit_test(resources_are_read_for_one_kernel_or_all),
        cmocka_unit_test(a_kernel_is_found_under_cudas_mangling),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
