/* The lifter on kernels of many styles. tests/e2e/test_generators.py runs code made from them. */
#include "compiler/lift/lift.h"

#include "base/file.h"
#include "base/text.h"
#include "compiler/ir/ir.h"
#include "compiler/lift/region.h"
#include "kernel/analysis/unit.h"
#include "kernel/mark.h"
#include "kernel/toolchain.h"
#include "tests/unit/test.h"

#define DATA GAIA_SOURCE_DIR "/tests/unit/data/"

static void add_lifted(const struct unit *unit, size_t index, const char *clauses, struct buf *out)
{
    struct error err;
    struct kernel kernel;
    struct contract contract;
    assert_ok(unit_extract(unit, index, &kernel, &err), err);
    assert_ok(contract_parse(&contract, &kernel.signature, clauses, true, &err), err);
    buf_printf(out, "%s== %s\n", out->len ? "\n" : "", kernel.name);
    char *text = lift_kernel(&kernel, &contract, gpu_find("MI210", NULL), &err);
    if (text) {
        struct ir *ir = ir_parse(text, &err);
        if (!ir)
            fail_msg("%s", err.message);
        ir_free(ir);
        buf_puts(out, strstr(text, "\n\n") + 2);
    } else {
        SCOPED(lifted_region) region;
        buf_printf(out, "%s\n", err.message);
        if (lifted_region_find(&region, &kernel, &contract, gpu_find("MI210", NULL)))
            buf_printf(out, "where %s:\n%s", region.condition, strstr(region.ir_text, "\n\n") + 2);
    }
    free(text);
    contract_release(&contract);
    kernel_release(&kernel);
}

static void expect_lifted(const char *kernels, const char *results)
{
    struct error err;
    struct settings settings = {0};
    struct toolchain toolchain;
    struct unit unit;
    struct marks marks;
    struct buf lifted = {0}, expected = {0};
    assert_ok(toolchain_open(&toolchain, &settings, "gfx90a", NULL, &err), err);
    assert_ok(unit_open(&unit, kernels, &toolchain, &err), err);
    assert_ok(marks_read(&marks, kernels, &err), err);
    assert_int_equal(marks.count, unit.kernel_count);
    for (size_t i = 0; i < marks.count; i++)
        add_lifted(&unit, i, marks.items[i].clauses, &lifted);
    assert_ok(file_read_text(results, 1 << 20, &expected, &err), err);
    /* Left in the working folder, to compare with diff. */
    if (strcmp(buf_str(&lifted), buf_str(&expected)) != 0)
        file_write(text_after(results, DATA), lifted.data, lifted.len, NULL);
    assert_string_equal(buf_str(&lifted), buf_str(&expected));
    buf_release(&lifted);
    buf_release(&expected);
    marks_release(&marks);
    unit_close(&unit);
    toolchain_release(&toolchain);
}

TEST(kernels_lift_to_what_they_compute)
{
    expect_lifted(DATA "lift.hip", DATA "lift.txt");
}

TEST(what_is_not_proved_stays_or_does_not_lift)
{
    expect_lifted(DATA "lift_exact.hip", DATA "lift_exact.txt");
}

TEST(types_calls_and_recurrences_lift_or_say_why_not)
{
    expect_lifted(DATA "lift_reach.hip", DATA "lift_reach.txt");
}

TEST(idioms_lift_and_their_near_misses_do_not)
{
    expect_lifted(DATA "lift_idioms.hip", DATA "lift_idioms.txt");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(kernels_lift_to_what_they_compute),
        cmocka_unit_test(what_is_not_proved_stays_or_does_not_lift),
        cmocka_unit_test(types_calls_and_recurrences_lift_or_say_why_not),
        cmocka_unit_test(idioms_lift_and_their_near_misses_do_not),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
