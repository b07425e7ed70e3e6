#include "base/random.h"
#include "base/text.h"
#include "eval/region.h"
#include "tests/unit/test.h"

#include <math.h>

#define POINTS 300

static struct signature signature;
static struct contract contract;
static struct region_point points[POINTS];
static int m, n;

static int set_up(void **state __attribute__((unused)))
{
    signature_add(&signature, "x", ELEMENT_F32, true, false);
    signature_add(&signature, "m", ELEMENT_I32, false, false);
    signature_add(&signature, "n", ELEMENT_I32, false, false);
    int status = contract_parse(&contract, &signature,
                                "m=1..100000 n=1..100000 hidden=1..100000 x[m*n+hidden]", false,
                                &(struct error){0});
    m = contract_find(&contract, "m");
    n = contract_find(&contract, "n");
    return status;
}

static int tear_down(void **state __attribute__((unused)))
{
    contract_release(&contract);
    signature_release(&signature);
    return 0;
}

static double choose(void *rng, int variable __attribute__((unused)), double low, double high)
{
    return low * pow(high / low, random_unit(rng));
}

typedef bool (*truth)(double m, double n);

static struct region_point draw(struct random *rng, truth is_good)
{
    struct region_point point = {0};
    assert_true(contract_draw(&contract, choose, rng, &point.shape));
    point.is_bad = !is_good(point.shape.values[m].f, point.shape.values[n].f);
    point.worth = !point.is_bad;
    return point;
}

static void learn(struct region *region, truth is_good)
{
    struct random rng = {1};
    for (size_t i = 0; i < POINTS; i++)
        points[i] = draw(&rng, is_good);
    region_learn(region, &contract, points, POINTS);
}

static bool is_large(double rows, double columns)
{
    return rows * columns > 5e6;
}

static bool is_middling(double rows, double columns)
{
    return rows * columns > 1e3 && rows * columns < 1e8 && columns > 10;
}

static bool is_long(double rows, double columns)
{
    return rows > 5000 || columns > 5000;
}

static bool is_tall(double rows, double columns)
{
    return rows > columns;
}

static bool always(double rows, double columns)
{
    return rows * columns > 0;
}

TEST(a_region_holds_for_fresh_shapes_and_its_text_means_the_same)
{
    static const truth truths[] = {is_large, is_middling, is_long, is_tall};
    for (size_t t = 0; t < ARRAY_SIZE(truths); t++) {
        SCOPED(region) region = {0};
        SCOPED(contract) narrowed = {0};
        struct error err;
        learn(&region, truths[t]);
        for (size_t i = 0; i < POINTS; i++)
            assert_false(points[i].is_bad && region_holds_shape(&region, &points[i].shape));
        SCOPED_TEXT *text = region_format(&region, &contract);
        contract_copy(&narrowed, &contract);
        assert_ok(contract_narrow(&narrowed, text, &err), err);
        struct random rng = {2};
        unsigned good = 0, kept = 0, wrong = 0;
        for (int i = 0; i < 1000; i++) {
            struct region_point point = draw(&rng, truths[t]);
            bool is_inside = region_holds_shape(&region, &point.shape);
            assert_int_equal(is_inside, contract_admits(&narrowed, &point.shape, NULL));
            good += !point.is_bad;
            kept += !point.is_bad && is_inside;
            wrong += point.is_bad && is_inside;
        }
        /* No product follows the last one's border. */
        if (kept < (truths[t] == is_tall ? 0.6 : 0.9) * good ||
            wrong > (truths[t] == is_tall ? 20 : 5))
            fail_msg("'%s' keeps %u of %u good shapes, and %u bad ones", text, kept, good, wrong);
    }
}

TEST(one_product_is_enough_where_it_decides)
{
    SCOPED(region) region = {0};
    learn(&region, is_large);
    SCOPED_TEXT *text = region_format(&region, &contract);
    assert_true(TEXT_MATCHES(text, "m\\*n >= [56]??0000", "m\\*n >= [56]?00000"));
}

TEST(a_late_loser_only_narrows_the_region)
{
    SCOPED(region) region = {0};
    learn(&region, always);
    assert_null(region_format(&region, &contract));
    learn(&region, is_large);
    size_t late = 0;
    while (points[late].is_bad)
        late++;
    points[late].is_bad = true;
    points[late].worth = 0;
    region_tighten(&region, &contract, points, POINTS);
    assert_true(region.count > 0);
    for (size_t i = 0; i < POINTS; i++)
        assert_false(points[i].is_bad && region_holds_shape(&region, &points[i].shape));
}

TEST(a_dear_point_is_kept_even_beside_a_bad_one_that_differs_in_a_hidden_size)
{
    SCOPED(region) region = {0};
    learn(&region, is_large);
    size_t dear = 0;
    while (!points[dear].is_bad)
        dear++;
    points[dear + 1] = points[dear];
    points[dear + 1].shape.values[contract_find(&contract, "hidden")] = value_of_int(1);
    points[dear] = (struct region_point){points[dear].shape, 0.1, .is_dear = true};
    region_learn(&region, &contract, points, POINTS);
    for (size_t i = 0; i < POINTS; i++)
        if (points[i].is_bad || i == dear)
            assert_int_equal(region_holds_shape(&region, &points[i].shape),
                             i == dear || i == dear + 1);
    SCOPED_TEXT *text = region_format(&region, &contract);
    assert_null(strstr(text, "hidden"));
}

TEST(a_retreat_keeps_only_what_is_near_the_dear_points)
{
    SCOPED(region) region = {0};
    learn(&region, always);
    points[0].is_dear = true;
    points[0].shape.values[m] = value_of_int(100);
    points[0].shape.values[n] = value_of_int(90000);
    region_retreat(&region, &contract, points, POINTS);
    SCOPED_TEXT *text = region_format(&region, &contract);
    assert_string_equal(text, "m >= 50 && m <= 150 && n >= 45000");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_region_holds_for_fresh_shapes_and_its_text_means_the_same),
        cmocka_unit_test(one_product_is_enough_where_it_decides),
        cmocka_unit_test(a_late_loser_only_narrows_the_region),
        cmocka_unit_test(a_dear_point_is_kept_even_beside_a_bad_one_that_differs_in_a_hidden_size),
        cmocka_unit_test(a_retreat_keeps_only_what_is_near_the_dear_points),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
