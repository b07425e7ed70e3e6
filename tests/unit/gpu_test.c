/* GPU names as people and drivers write them, the table's consistency, and occupancy. */
#include "kernel/gpu.h"

#include "base/error.h"
#include "tests/unit/test.h"

TEST(finds_products_by_any_spelling)
{
    static const char *const cases[][2] = {
        {"MI300X", "MI300X"},
        {"mi-300x", "MI300X"},
        {"MI300", "MI300X"},
        {"AMD Instinct MI250X/MI250", "MI250X"},
        {"rx7900xtx", "RX 7900 XTX"},
        {"AMD Radeon RX 7900 XT", "RX 7900 XT"},
        {"NVIDIA H100 80GB HBM3", "H100"},
        {"NVIDIA A100-SXM4-40GB", "A100"},
        {"gfx90a:sramecc+:xnack-", "MI210"},
        {"sm_90a", "H100"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        const struct gpu *gpu = gpu_find(cases[i][0], NULL);
        assert_non_null(gpu);
        assert_string_equal(gpu->name, cases[i][1]);
    }
}

TEST(an_unknown_name_lists_the_known_ones)
{
    static const char *const names[] = {"", "AMD", "gfx90", "MI3000", "\xff\xfe"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        struct error err;
        assert_null(gpu_find(names[i], &err));
        assert_int_equal(err.kind, ERROR_INPUT);
        assert_contains(err.message, "gfx90a: MI210");
        assert_contains(err.message, "RTX 5090");
    }
}

TEST(a_preferred_product_counts_only_for_its_own_target)
{
    assert_string_equal(gpu_for_target("gfx90a", "MI250X")->name, "MI250X");
    assert_string_equal(gpu_for_target("gfx942", "MI250X")->name, "MI300X");
    assert_null(gpu_for_target("gfx803", "MI250X"));
}

TEST(every_row_is_reachable_and_plausible)
{
    for (size_t i = 0; gpu_at(i); i++) {
        const struct gpu *gpu = gpu_at(i);
        assert_ptr_equal(gpu_find(gpu->name, NULL), gpu);
        if (gpu->vendor == GPU_VENDOR_AMD)
            assert_int_equal(gpu_target_find(gpu->target)->family, gpu->family);
        assert_true(gpu->sustained_bandwidth < gpu->memory_bandwidth);
        assert_true(gpu->memory_bandwidth < gpu->l2_bandwidth);
        assert_int_equal(gpu->compute_units % gpu->partitions, 0);
        assert_true(gpu_occupancy(gpu, 1024, 32, 0).groups_per_core > 0);
    }
}

TEST(occupancy_names_its_limit)
{
    const struct gpu *gpu = gpu_find("MI210", NULL);
    struct gpu_occupancy light = gpu_occupancy(gpu, 256, 32, 0);
    assert_int_equal(light.groups_per_core, 8);
    assert_int_equal(light.limit, GPU_LIMIT_WAVE_SLOTS);

    struct gpu_occupancy registers = gpu_occupancy(gpu, 256, 129, 0);
    assert_int_equal(registers.groups_per_core, 3);
    assert_int_equal(registers.limit, GPU_LIMIT_REGISTERS);

    struct gpu_occupancy lds = gpu_occupancy(gpu, 256, 32, 32768);
    assert_int_equal(lds.groups_per_core, 2);
    assert_int_equal(lds.limit, GPU_LIMIT_LDS);

    assert_int_equal(gpu_occupancy(gpu, 256, 32, 65537).groups_per_core, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(finds_products_by_any_spelling),
        cmocka_unit_test(an_unknown_name_lists_the_known_ones),
        cmocka_unit_test(a_preferred_product_counts_only_for_its_own_target),
        cmocka_unit_test(every_row_is_reachable_and_plausible),
        cmocka_unit_test(occupancy_names_its_limit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
