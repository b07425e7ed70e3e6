/* The simulated address space. */
#include "tests/unit/test.h"

#include "sim/runtime/memory.h"

static void assert_described(uint64_t address, const char *words)
{
    struct phrase place = sim_memory_describe(address);
    assert_contains(place.text, words);
}

TEST(bounds_are_exact_and_freed_memory_is_remembered)
{
    struct sim_allocation *allocation = sim_memory_allocate(SIM_MEMORY_DEVICE, 100, false);
    uint64_t base = allocation->base;
    assert_non_null(sim_memory_bytes(base + 96, 4));
    assert_null(sim_memory_bytes(base + 97, 4));
    assert_described(base + 104, "4 bytes past the end");
    assert_described(base - 8, "8 bytes before the start");
    sim_memory_free(allocation);
    assert_null(sim_memory_bytes(base, 1));
    assert_described(base + 1, "at byte 1 of freed allocation");
}

TEST(an_index_that_wraps_at_32_bits_meets_no_neighbour)
{
    uint64_t size = UINT64_C(20) << 30;
    sim_memory_allocate(SIM_MEMORY_DEVICE, size, false);
    struct sim_allocation *second = sim_memory_allocate(SIM_MEMORY_DEVICE, size, false);
    assert_ptr_equal(sim_memory_near(second->base - (UINT64_C(8) << 31)), second);
    sim_memory_free_all();
    assert_int_equal(sim_memory_device_bytes(), 0);
}

TEST(addresses_are_used_again_without_disturbing_live_memory)
{
    struct sim_allocation *kept = sim_memory_allocate(SIM_MEMORY_DEVICE, 1, false);
    for (int i = 0; i < 3000; i++) {
        struct sim_allocation *passing = sim_memory_allocate(SIM_MEMORY_DEVICE, 1 << 24, false);
        assert_non_null(passing);
        sim_memory_free(passing);
    }
    assert_ptr_equal(sim_memory_bytes(kept->base, 1), kept->host);
}

TEST(registered_ranges_may_touch_but_not_overlap)
{
    static uint8_t bytes[300];
    struct sim_allocation *middle = sim_memory_register(bytes + 100, 100);
    assert_null(sim_memory_register(bytes, 101));
    assert_null(sim_memory_register(bytes + 199, 10));
    assert_non_null(sim_memory_register(bytes, 100));
    assert_ptr_equal(sim_memory_near((uintptr_t)bytes + 100), middle);
    sim_memory_free(middle);
    assert_non_null(sim_memory_register(bytes + 150, 150));
}

TEST(copies_carry_what_is_uninitialised)
{
    struct sim_allocation *from = sim_memory_allocate(SIM_MEMORY_DEVICE, 32, true);
    struct sim_allocation *to = sim_memory_allocate(SIM_MEMORY_DEVICE, 32, true);
    sim_memory_mark_written(from, 3, 15);
    assert_memory_equal(from->written, "\xf8\xff\x03", 4);
    sim_memory_mark_written(to, 0, 32);
    sim_memory_copy_written(to, 1, from, 0, 23);
    assert_memory_equal(to->written, "\xf1\xff\x07\xff", 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bounds_are_exact_and_freed_memory_is_remembered),
        cmocka_unit_test(an_index_that_wraps_at_32_bits_meets_no_neighbour),
        cmocka_unit_test(addresses_are_used_again_without_disturbing_live_memory),
        cmocka_unit_test(registered_ranges_may_touch_but_not_overlap),
        cmocka_unit_test(copies_carry_what_is_uninitialised),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
