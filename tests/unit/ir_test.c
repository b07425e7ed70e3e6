/* The IR: its text, its verifier, its interpreter, its analysis and its algebra. */
#include "tests/unit/test.h"

#include "base/random.h"
#include "kernel/ir/algebra.h"
#include "kernel/ir/ir.h"

#include <math.h>

#define HEAD "kernel k(const float x[m, n], float y[m], int m, int n)\n"

static struct ir *parse(const char *text)
{
    struct error err;
    struct ir *ir = ir_parse(text, &err);
    if (!ir)
        fail_msg("%s", err.message);
    return ir;
}

static void expect_rows(const char *statements, float first, float second)
{
    float x[] = {1, 2, 3, 4, 6, 5}, y[] = {10, 20};
    int m = 2, n = 3;
    struct error err;
    char *text = xasprintf(HEAD "%s", statements);
    struct ir *ir = parse(text);
    assert_ok(ir_interpret(ir, (void *[]){x, y, &m, &n}, &err), err);
    if (y[0] != first || y[1] != second)
        fail_msg("'%s' gives %g and %g", statements, y[0], y[1]);
    ir_free(ir);
    free(text);
}

TEST(statements_compute_what_the_manual_says)
{
    expect_rows("y[i] = sum(j < n: x[i, j])", 6, 15);
    expect_rows("y[i] += prod(1 <= j < n: x[i, j])", 16, 50);
    expect_rows("t[i < m] = max(j < n: x[i, j])\ny[i] = min(j < n: x[i, j] == t[i] ? j : n)", 2, 1);
    expect_rows("y[i] = y[m - 1 - i]", 20, 10);
    expect_rows("y[i] = 0 if x[i, 0] > 1", 10, 0);
    expect_rows("y[int(x[i, j]) % 2] += 1 for i < m, j < n", 13, 23);
    expect_rows("y[i] = i > 0 ? x[i - 1, 2] : -7 / 2", -3, 3);
    expect_rows("y[i] = sum(j <= i: x[0, j]) + round(2.5) + half(2049)", 2051, 2053);
}

TEST(the_interpreter_has_the_range_of_float32)
{
    expect_rows("y[i] = log(exp(x[i, 0] * 64))", 64, INFINITY);
}

TEST(a_subscript_outside_its_axis_is_named)
{
    float x[6] = {0}, y[2];
    int m = 2, n = 3;
    struct error err;
    struct ir *ir = parse(HEAD "y[i] = x[i, i + 2]");
    assert_int_equal(ir_interpret(ir, (void *[]){x, y, &m, &n}, &err), -1);
    assert_contains(err.message, "line 2: x[i, i + 2] has subscript 3 on an axis of 3, at i=1");
    ir_free(ir);
}

TEST(faults_say_what_to_write)
{
    static const char *const cases[][2] = {
        {"", "starts with a line such as"},
        {"kernel k(float *x, int n)", "needs its extents"},
        {HEAD, "no statement assigns an output"},
        {HEAD "x[i, j] = 0", "it is const"},
        {HEAD "y[i] = x[i]", "has 2 axes"},
        {HEAD "y[i] = x[i, j]", "'j' is not defined"},
        {HEAD "y[i] = x[i, 0.5]", "must be an integer"},
        {HEAD "y[i] = x[i, 0] ** 2", "pow(x, y)"},
        {HEAD "y[i] = gamma(1)", "there is no function 'gamma'"},
        {HEAD "t[i] = 1", "needs its extent"},
        {HEAD "y[0] = x[0, j] for j < n", "stores to the same element"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct error err;
        assert_null(ir_parse(cases[i][0], &err));
        assert_int_equal(err.kind, ERROR_INPUT);
        assert_contains(err.message, cases[i][1]);
    }
}

TEST(the_floor_counts_each_element_once)
{
    struct ir *ir = parse(
        "kernel k(const half a[m, p], const half b[p, n], float c[m, n], int m, int n, int p)\n"
        "t[i < m, j < n] = sum(q < p: a[i, q] * b[q, j])\nc[i, j] += t[i, j]");
    struct ir_work work = ir_analyse(ir, (double[]){0, 0, 0, 10, 20, 30});
    assert_true(work.least_bytes == 2 * (10 * 30 + 30 * 20) + 2 * 4 * 10 * 20);
    assert_true(work.product_operations == 2 * 10 * 20 * 30);
    ir_free(ir);
}

static void draw_integer(struct random *rng, unsigned depth, struct buf *out)
{
    static const char *const leaves[] = {"i", "j", "m", "n", "1", "2", "4", "(i * n + j)"};
    static const char *const forms[][3] = {
        {"(", " + ", ")"},   {"(", " - ", ")"}, {"(", " * ", ")"},
        {"(", " / ", ")"},   {"(", " % ", ")"}, {"min(", ", ", ")"},
        {"max(", ", ", ")"}, {"(", " < ", ")"}, {"(", " == ", ")"},
    };
    if (!depth || random_next(rng) % 5 == 0) {
        buf_puts(out, leaves[random_next(rng) % ARRAY_SIZE(leaves)]);
        return;
    }
    size_t form = random_next(rng) % ARRAY_SIZE(forms);
    buf_puts(out, forms[form][0]);
    draw_integer(rng, depth - 1, out);
    buf_puts(out, forms[form][1]);
    /* Divisors are never 0. */
    if (form == 3 || form == 4)
        buf_puts(out, (const char *[]){"n", "2", "4", "(m * n)"}[random_next(rng) % 4]);
    else
        draw_integer(rng, depth - 1, out);
    buf_puts(out, forms[form][2]);
}

TEST(simplifying_and_formatting_keep_the_value)
{
    struct random rng = {1};
    for (int round = 0; round < 1500; round++) {
        struct buf text = {0}, again = {0};
        buf_puts(&text, "kernel k(long y[m, n], int m, int n)\ny[i, j] = ");
        draw_integer(&rng, 4, &text);
        struct ir *ir = parse(text.data);
        int m = (int)random_between(&rng, 1, 5), n = (int)random_between(&rng, 1, 9);
        int64_t before[45] = {0}, after[45] = {0};
        struct error err;
        assert_ok(ir_interpret(ir, (void *[]){before, &m, &n}, &err), err);
        for (size_t i = 1; i <= 2; i++) {
            ir->tensors[i]->low = 1;
            ir->tensors[i]->high = 9;
        }
        ir->statements[0].value = ir_simplify(ir->pool, ir->statements[0].value);
        ir_format(ir, &again);
        ir_free(ir);
        ir = parse(again.data);
        assert_ok(ir_interpret(ir, (void *[]){after, &m, &n}, &err), err);
        if (memcmp(before, after, sizeof before) != 0)
            fail_msg("at m=%d n=%d\n%s\nis not\n%s", m, n, text.data, again.data);
        ir_free(ir);
        buf_release(&text);
        buf_release(&again);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(statements_compute_what_the_manual_says),
        cmocka_unit_test(the_interpreter_has_the_range_of_float32),
        cmocka_unit_test(a_subscript_outside_its_axis_is_named),
        cmocka_unit_test(faults_say_what_to_write),
        cmocka_unit_test(the_floor_counts_each_element_once),
        cmocka_unit_test(simplifying_and_formatting_keep_the_value),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
