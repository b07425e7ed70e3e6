/* Shapes, test data, the comparison and clues, with no compiler and no simulator. */
#include "tests/unit/test.h"

#include "eval/correctness/compare.h"
#include "eval/coverage/branches.h"
#include "eval/data/clues.h"
#include "eval/record/capture.h"
#include "kernel/shapes.h"

#include <math.h>

struct fixture {
    struct signature signature;
    struct contract contract;
    struct trial trial;
};

/* A kernel of (const T *x, T *y, int n), with a trial at the greatest shape. */
static void open_fixture(struct fixture *fixture, enum element element, const char *clauses,
                         struct recipe recipe)
{
    struct error err;
    *fixture = (struct fixture){.trial = {&fixture->contract, .recipe = recipe}};
    signature_add(&fixture->signature, "x", element, true, true);
    signature_add(&fixture->signature, "y", element, true, false);
    signature_add(&fixture->signature, "n", ELEMENT_I32, false, false);
    assert_ok(contract_parse(&fixture->contract, &fixture->signature, clauses, false, &err), err);
    assert_true(contract_spread(&fixture->contract, 1, &fixture->trial.shape));
    assert_ok(trial_fill(&fixture->trial, &(struct settings){0}, &err), err);
}

static void close_fixture(struct fixture *fixture)
{
    trial_release(&fixture->trial);
    contract_release(&fixture->contract);
    signature_release(&fixture->signature);
}

TEST(every_kind_of_shape_is_inside_the_contract_and_shrinks_inside_it)
{
    struct fixture fixture;
    struct random rng = {1};
    open_fixture(&fixture, ELEMENT_F32, "n=12..3000:4 m=1..n x[m*n] y[n] where(m%3!=1)",
                 (struct recipe){0});
    for (int i = 0; i < 300; i++) {
        struct shape shape;
        struct shape_wish wish = {(enum shape_kind)(i % (SHAPE_GREATEST + 1))};
        assert_true(shapes_draw(&fixture.contract, &wish, &rng, &shape));
        assert_true(contract_admits(&fixture.contract, &shape, NULL));
        assert_true(shapes_fit(&fixture.contract, &shape, 4096));
        assert_true(shapes_bytes(&fixture.contract, &shape) <= 4096);
        assert_true(contract_admits(&fixture.contract, &shape, NULL));
    }
    close_fixture(&fixture);
}

TEST(a_seed_for_floats_leaves_integers_and_addresses_alone)
{
    static const enum element elements[] = {ELEMENT_F32, ELEMENT_I32};
    for (size_t i = 0; i < ARRAY_SIZE(elements); i++) {
        struct fixture first, second;
        const char *clauses = "n=1..99 x[n] y[n]";
        open_fixture(&first, elements[i], clauses, (struct recipe){.seed = 3});
        open_fixture(&second, elements[i], clauses, (struct recipe){.seed = 3, .float_seed = 9});
        const struct job_argument *a = first.trial.arguments, *b = second.trial.arguments;
        assert_int_equal(memcmp(a->data, b->data, a->data_size) != 0, elements[i] == ELEMENT_F32);
        assert_int_equal(a->offset, b->offset);
        close_fixture(&first);
        close_fixture(&second);
    }
}

TEST(every_style_keeps_the_promises_of_the_contract)
{
    for (enum style style = 0; style < STYLE_COUNT; style++) {
        struct fixture first, second;
        struct recipe recipe = {style, 7, .quoted = style % 2 ? 40 : 0};
        open_fixture(&first, ELEMENT_I32, "n=99 x[n] offsets(x, 500) y[n] permutation(y)", recipe);
        open_fixture(&second, ELEMENT_I32, "n=99 x[n] sorted(x) y[n]=-3..n/2", recipe);
        const int32_t *offsets = first.trial.arguments[0].data;
        const int32_t *permutation = first.trial.arguments[1].data;
        const int32_t *sorted = second.trial.arguments[0].data;
        const int32_t *ranged = second.trial.arguments[1].data;
        bool seen[99] = {0};
        assert_true(offsets[0] == 0 && offsets[98] == 500);
        for (int i = 0; i < 99; i++) {
            assert_true(i == 0 || (offsets[i - 1] <= offsets[i] && sorted[i - 1] <= sorted[i]));
            assert_true(ranged[i] >= -3 && ranged[i] <= 49);
            assert_true(permutation[i] >= 0 && permutation[i] < 99 && !seen[permutation[i]]);
            seen[permutation[i]] = true;
        }
        close_fixture(&first);
        close_fixture(&second);
    }
}

/* y[i] = kept * y[i] + factor * x[i] */
static uint8_t *compute(const struct trial *trial, double kept, double factor)
{
    const struct job_argument *x = &trial->arguments[0], *y = &trial->arguments[1];
    enum element element = trial->contract->signature->parameters[0].fields[0].element;
    uint8_t *result = xmalloc(y->size);
    for (size_t at = 0; at < y->size; at += y->element_size)
        element_store(element, result + at,
                      kept * element_load(element, (const char *)y->data + at) +
                          factor * element_load(element, (const char *)x->data + at));
    return result;
}

/* Whether a candidate that is off by `error` in its factor passes. */
static bool passes(enum element element, const char *clauses, double kept, double factor,
                   double error)
{
    struct fixture fixture;
    struct mismatch mismatch;
    open_fixture(&fixture, element, clauses, (struct recipe){STYLE_SIGNED, 3});
    fixture.trial.overwritten = kept == 0 ? 2 : 0;
    fixture.trial.expected = (struct job_result){.outputs = xcalloc(3, sizeof(struct bytes)), 3};
    fixture.trial.expected.outputs[1].data = compute(&fixture.trial, kept, factor);
    struct bytes outputs[3] = {{0}, {compute(&fixture.trial, kept, factor * (1 + error))}};
    bool same = compare_outputs(&fixture.trial, outputs, NULL, false, &mismatch);
    free(outputs[1].data);
    close_fixture(&fixture);
    return same;
}

#define PLAIN "n=500 x[n] y[n]"

TEST(a_hint_is_not_kept_to)
{
    struct fixture fixture;
    open_fixture(&fixture, ELEMENT_I32, "n=99 x[n]=0..499 permutation(x) hint(x) y[n]=0..9 hint(y)",
                 (struct recipe){.strays = true});
    const int32_t *places = fixture.trial.arguments[0].data;
    const int32_t *ranged = fixture.trial.arguments[1].data;
    bool seen[500] = {0};
    int beyond = 0, strays = 0;
    for (int i = 0; i < 99; i++) {
        assert_in_range(places[i], 0, 499);
        assert_false(seen[places[i]]);
        seen[places[i]] = true;
        beyond += places[i] >= 99;
        strays += ranged[i] < 0 || ranged[i] > 9;
    }
    assert_true(beyond > 0);
    assert_in_range(strays, 1, 3);
    close_fixture(&fixture);
}

TEST(recorded_values_are_replayed_only_where_they_keep_the_promises)
{
    static const struct {
        const char *clauses;
        bool taken;
    } cases[] = {{"n=7 x[n]", true},
                 {"n=7 x[n]=0..3", true},
                 {"n=7 x[n]=0..2", false},
                 {"n=7 x[n]=0..2 hint(x)", true},
                 {"n=4 x[n] sorted(x)", true},
                 {"n=7 x[n] sorted(x)", false},
                 {"n=4 x[n] permutation(x)", true},
                 {"n=5 x[n] permutation(x)", false},
                 {"n=4 x[n] offsets(x, 3)", true},
                 {"n=4 x[n] offsets(x, 4)", false}};
    int32_t values[] = {0, 1, 2, 3};
    struct captured_argument arguments[3] = {{.data = {(char *)values, sizeof values}}};
    struct captured_shape launch = {.arguments = arguments};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct fixture fixture;
        char *clauses = xasprintf("%s y[n]", cases[i].clauses);
        open_fixture(&fixture, ELEMENT_I32, clauses, (struct recipe){.recorded = &launch});
        assert_int_equal(fixture.trial.recipe.recorded != NULL, cases[i].taken);
        const struct job_argument *sent = &fixture.trial.arguments[0];
        for (size_t j = 0; cases[i].taken && j < sent->size / sizeof(int32_t); j++)
            assert_int_equal(((const int32_t *)sent->data)[j], j % 4);
        close_fixture(&fixture);
        free(clauses);
    }
}

TEST(each_type_allows_its_own_rounding_and_not_that_of_the_next)
{
    static const struct {
        enum element element;
        double own, coarser;
    } types[] = {{ELEMENT_F64, 0x1p-47, 0x1p-25},
                 {ELEMENT_F32, 0x1p-18, 0x1p-12},
                 {ELEMENT_F16, 0x1p-11, 0x1p-8},
                 {ELEMENT_BF16, 0x1p-8, 0x1p-4},
                 {ELEMENT_I32, 0, 1e-3}};
    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        assert_true(passes(types[i].element, PLAIN, 0, 3, types[i].own));
        assert_false(passes(types[i].element, PLAIN, 0, 3, types[i].coarser));
        assert_false(element_is_float(types[i].element) &&
                     passes(types[i].element, PLAIN, 0, 3, NAN));
    }
}

TEST(an_update_in_place_is_judged_by_its_change)
{
    assert_true(passes(ELEMENT_F32, PLAIN, 1, 1e-5, 1e-6));
    assert_false(passes(ELEMENT_F32, PLAIN, 1, 1e-5, -1));
    assert_false(passes(ELEMENT_F32, PLAIN, 1, 1e-4, 0.05));
}

TEST(stated_tolerances_replace_the_defaults)
{
    assert_true(passes(ELEMENT_F32, PLAIN " rtol(1e-2)", 0, 3, 9e-3));
    assert_false(passes(ELEMENT_F32, PLAIN " rtol(1e-2)", 0, 3, 3e-2));
    assert_true(passes(ELEMENT_F32, PLAIN " atol(y, 0.1)", 0, 3, 1e-2));
    assert_false(passes(ELEMENT_F32, PLAIN " exact(y)", 0, 3, 0x1p-22));
    assert_true(passes(ELEMENT_F32, PLAIN " scratch(y)", 0, 3, 1));
}

TEST(clues_are_the_constants_that_decide_something)
{
    struct clues clues = {0};
    clues_read_source(
        &clues, "float4 v = p[x << 12]; // n == 555\n"
                "if (m == 37 && (k) > 1 << 20) top = -1e30f; /* a < 7 */ return v.x >= .25f;");
    assert_int_equal(clues.size_count, 2);
    assert_true(clues.sizes[0] == 37 && clues.sizes[1] == 1 << 20);
    assert_int_equal(clues.value_count, 3);
    assert_true(clues.values[2] == 0.25);
    assert_int_equal(clues.pin_count, 3);
    assert_string_equal(clues.pins[1].name, "k");
    assert_true(clues.pins[1].value == (1 << 20) + 1);
    assert_int_equal(clues.pins[0].statement, clues.pins[1].statement);
    assert_int_not_equal(clues.pins[1].statement, clues.pins[2].statement);
    clues_release(&clues);
}

TEST(a_comment_never_passes_for_kept_code)
{
    assert_true(branches_text_is_kept("x = 1;", "/* it's kept */ x /* here */ = 1; // isn't it"));
    assert_false(branches_text_is_kept("x = 1;", "/* ' */ /* ' x = 1; */"));
    assert_false(branches_text_is_kept("x = 1;", "// x = 1;"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_shape_is_inside_the_contract_and_shrinks_inside_it),
        cmocka_unit_test(a_seed_for_floats_leaves_integers_and_addresses_alone),
        cmocka_unit_test(every_style_keeps_the_promises_of_the_contract),
        cmocka_unit_test(a_hint_is_not_kept_to),
        cmocka_unit_test(recorded_values_are_replayed_only_where_they_keep_the_promises),
        cmocka_unit_test(each_type_allows_its_own_rounding_and_not_that_of_the_next),
        cmocka_unit_test(an_update_in_place_is_judged_by_its_change),
        cmocka_unit_test(stated_tolerances_replace_the_defaults),
        cmocka_unit_test(clues_are_the_constants_that_decide_something),
        cmocka_unit_test(a_comment_never_passes_for_kept_code),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
