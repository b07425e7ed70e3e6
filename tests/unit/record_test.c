#include "tests/unit/test.h"

#include "base/random.h"
#include "eval/record/formula.h"
#include "eval/record/signatures.h"
#include "kernel/recorded.h"
#include "wrapper/jobserver.h"

#include <stdio.h>
#include <unistd.h>

static struct formula random_formula(struct random *rng)
{
    struct formula formula = {.divisor = 1};
    for (int64_t left = random_between(rng, 1, 4); left > 0; left--) {
        struct term term = {random_between(rng, -9, 9)};
        for (unsigned variable = 0; variable < 3; variable++)
            for (int64_t power = random_between(rng, 0, FORMULA_MAX_DEGREE); power > 0; power--)
                term.atoms[term.degree++] = variable;
        polynomial_add_term(&formula.top, &term);
    }
    return formula;
}

TEST(interpolation_recovers_a_polynomial_far_from_its_points)
{
    struct random rng = {1};
    for (int round = 0; round < 200; round++) {
        struct formula wanted = random_formula(&rng), found;
        struct formula_axis axes[3];
        long double values[27];
        for (uint8_t i = 0; i < 3; i++)
            axes[i] = (struct formula_axis){i, 2, random_between(&rng, 1, 32),
                                            random_between(&rng, 1, 16)};
        for (size_t at = 0; at < ARRAY_SIZE(values); at++) {
            struct point point = {0};
            for (size_t i = 0, rest = at; i < 3; i++, rest /= 3)
                point.at[i] = axes[i].start + axes[i].step * (int64_t)(rest % 3);
            values[at] = formula_value(&wanted, &point);
        }
        struct point far = {{301, 77, 150}};
        assert_true(formula_interpolate(&found, axes, 3, values));
        assert_int_equal(formula_value(&found, &far), formula_value(&wanted, &far));
    }
}

TEST(a_triangle_is_written_with_one_divisor)
{
    struct formula formula;
    struct buf text = {0};
    assert_true(formula_interpolate(&formula, &(struct formula_axis){0, 2, 4, 1}, 1,
                                    (long double[]){6, 10, 15}));
    formula_format(&formula, (char *[]){"n"}, &text);
    assert_string_equal(text.data, "(n*n-n)/2");
    buf_release(&text);
}

TEST(every_product_is_visited_once)
{
    size_t count = 0;
    for (struct term term = {1}; term_next(&term, 0x8000000000000005, 3);)
        count++;
    assert_int_equal(count, 3 + 6 + 10);
    assert_false(term_next(&(struct term){1}, 0, 3));
}

TEST(a_mangled_name_gives_plain_parameters_only)
{
    struct signature signature = {0};
    assert_true(signatures_from_symbol("_Z1kPK15HIP_vector_typeIfLj4EEPdm", &signature));
    assert_int_equal(signature.count, 3);
    assert_true(signature.parameters[0].is_const);
    assert_int_equal(signature.parameters[0].size, 16);
    assert_int_equal(signature.parameters[2].fields[0].element, ELEMENT_U64);
    signature_release(&signature);
    assert_false(signatures_from_symbol("_Z1k6Extent", &signature));
    assert_false(signatures_from_symbol("plain_c_name", &signature));
}

TEST(an_entry_is_replaced_and_its_neighbours_kept)
{
    struct buf text = {0};
    buf_puts(&text, "# mine\n[a]\nn=1\n\n[b]\nn=2");
    recorded_put(&text, "a", "n=3\n");
    recorded_put(&text, "c", "n=4\n");
    assert_string_equal(text.data, "# mine\n[a]\nn=3\n\n[b]\nn=2\n\n[c]\nn=4\n");
    buf_release(&text);
}

TEST(only_spare_tokens_are_taken_and_all_go_back)
{
    int ends[2];
    char flags[64], tokens[8];
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(write(ends[1], "ab", 2), 2);
    snprintf(flags, sizeof flags, " -j3 --jobserver-auth=%d,%d", ends[0], ends[1]);
    setenv("MAKEFLAGS", flags, 1);
    struct jobserver first, second;
    assert_int_equal(jobserver_acquire(&first, 8), 3);
    assert_int_equal(jobserver_acquire(&second, 8), 1);
    jobserver_release(&second);
    jobserver_release(&first);
    assert_int_equal(read(ends[0], tokens, sizeof tokens), 2);

    close(ends[0]);
    close(ends[1]);
    assert_int_equal(jobserver_acquire(&first, 8), 1);
    jobserver_release(&first);
    unsetenv("MAKEFLAGS");
    assert_int_equal(jobserver_acquire(&first, 8), 8);
    jobserver_release(&first);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(interpolation_recovers_a_polynomial_far_from_its_points),
        cmocka_unit_test(a_triangle_is_written_with_one_divisor),
        cmocka_unit_test(every_product_is_visited_once),
        cmocka_unit_test(a_mangled_name_gives_plain_parameters_only),
        cmocka_unit_test(an_entry_is_replaced_and_its_neighbours_kept),
        cmocka_unit_test(only_spare_tokens_are_taken_and_all_go_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
