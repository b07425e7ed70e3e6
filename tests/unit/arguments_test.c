/* Views, lambdas, untyped pointers, unions, device variables and asserts, from source to IR. */
#include "base/file.h"
#include "base/text.h"
#include "compiler/lift/lift.h"
#include "kernel/analysis/unit.h"
#include "kernel/toolchain.h"
#include "tests/unit/test.h"

#define KERNELS GAIA_SOURCE_DIR "/tests/unit/data/arguments.hip"
#define RESULTS GAIA_SOURCE_DIR "/tests/unit/data/arguments.txt"

static struct toolchain toolchain;
static struct unit unit;

static int set_up(void **state __attribute__((unused)))
{
    return toolchain_open(&toolchain, &(struct settings){0}, "gfx90a", NULL, NULL) < 0
               ? -1
               : unit_open(&unit, KERNELS, &toolchain, &(struct error){0});
}

static int tear_down(void **state __attribute__((unused)))
{
    unit_close(&unit);
    toolchain_release(&toolchain);
    return 0;
}

static void add_signature(const struct signature *signature, struct buf *out)
{
    for (size_t i = 0; i < signature->count; i++) {
        const struct parameter *parameter = &signature->parameters[i];
        buf_printf(out, "%s %s", parameter->spelling, parameter->name);
        if (parameter->is_pointer && parameter->field_count)
            buf_printf(out, " of %zu %s", parameter->field_count,
                       element_name(parameter->fields[0].element));
        buf_puts(out, i + 1 < signature->count ? ", " : "\n");
    }
    if (signature->map.text)
        buf_printf(out, "map %s\n", signature->map.text);
}

static void add_kernel(size_t index, const char *clauses, struct buf *out)
{
    struct error err;
    SCOPED(kernel) kernel;
    SCOPED(contract) contract = {0};
    assert_ok(unit_extract(&unit, index, &kernel, &err), err);
    buf_printf(out, "== %s\n", kernel.name);
    if (kernel.unsupported) {
        buf_printf(out, "%s\n", kernel.unsupported);
        return;
    }
    add_signature(&kernel.signature, out);
    assert_ok(contract_check_syntax(clauses, (struct position){0}, &err), err);
    assert_ok(contract_parse(&contract, &kernel.signature, clauses, true, &err), err);
    lift_attach(&kernel, &contract, gpu_find("MI210", NULL));
    const char *text = kernel.ir_text;
    buf_puts(out, text ? strstr(text, "\n\n") + 2 : "no lift\n");
    if (kernel_untestable_deed(&kernel))
        buf_printf(out, "it %s\n", kernel_untestable_deed(&kernel));
}

TEST(each_kernel_has_its_signature_and_its_ir)
{
    struct error err;
    SCOPED(marks) marks = {0};
    SCOPED(buf) found = {0}, expected = {0};
    assert_ok(marks_read(&marks, KERNELS, &err), err);
    for (size_t i = 0; i < unit.kernel_count; i++)
        for (size_t j = 0; j < marks.count; j++)
            if (unit_kernel_follows(&unit, i, KERNELS, &marks.items[j]))
                add_kernel(i, marks.items[j].clauses, &found);
    assert_ok(file_read_text(RESULTS, 1 << 20, &expected, &err), err);
    if (!text_equal(buf_str(&found), buf_str(&expected)))
        file_write("arguments.actual.txt", found.data, found.len, NULL);
    assert_string_equal(buf_str(&found), buf_str(&expected));
}

static size_t count_called(const char *name)
{
    size_t count = 0;
    for (size_t i = 0; i < unit.kernel_count; i++)
        count += unit_kernel_is_called(&unit.kernels[i], name);
    return count;
}

TEST(a_lambda_is_named_by_its_function_or_its_label)
{
    assert_int_equal(count_called("physics::scale"), 2);
    assert_int_equal(count_called("rescale"), 2);
    assert_int_equal(count_called("Managed::step"), 1);
    assert_int_equal(count_called("each"), 2);
    assert_int_equal(count_called("upload"), 0);
}

TEST(a_map_that_leaves_its_arguments_is_malformed)
{
    static const char *const malformed[] = {"16",    "16/1+0", "16/0+16",         "16/0",
                                            "x/0+0", "8/*0",   "8/0+0,*0+1+2+3+4"};
    SCOPED(argument_map) map = {0};
    for (size_t i = 0; i < ARRAY_SIZE(malformed); i++)
        assert_false(argument_map_parse(&map, malformed[i]));
    assert_true(argument_map_parse(&map, "12/0+8,@v"));
    assert_true(argument_map_holds(&map, 0, 4) && !argument_map_holds(&map, 0, 8));
    assert_int_equal(argument_map_slot(&map, 1).argument, 1);
}

TEST(a_contract_cannot_change_what_a_device_variable_is)
{
    static const char *const cases[][2] = {{"table[5]", "has the length 4"},
                                           {"table=null", "has the length 4"},
                                           {"alias(x, table)", "only arguments"}};
    SCOPED(signature) signature = {0};
    signature_add(&signature, "x", ELEMENT_F32, true, false);
    signature_add(&signature, "table", ELEMENT_F32, true, true)->length = 4;
    assert_true(argument_map_parse(&signature.map, "8/0+0,@table"));
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct error err;
        SCOPED(contract) contract = {0};
        SCOPED_TEXT *clauses = xasprintf("x[4] %s", cases[i][0]);
        assert_int_equal(contract_parse(&contract, &signature, clauses, false, &err), -1);
        assert_contains(err.message, cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kernel_has_its_signature_and_its_ir),
        cmocka_unit_test(a_lambda_is_named_by_its_function_or_its_label),
        cmocka_unit_test(a_map_that_leaves_its_arguments_is_malformed),
        cmocka_unit_test(a_contract_cannot_change_what_a_device_variable_is),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
