#include "tests/unit/test.h"

#include "base/text.h"
#include "builder/outside.h"

#include <stdlib.h>
#include <string.h>

/* A guard's note on a launch of kernel(float *x, int n). */
static json_t *push_note(json_t *notes, const char *x, const char *n, int64_t count)
{
    json_t *note =
        json_pack("{ss ss ss s{si si si si si si si si} s[ss] s[i] sI}", "target", "gfx90a",
                  "entry", "e1", "why", "outside n=1..4096", "numbers", "grid.x", 64, "grid.y", 1,
                  "grid.z", 1, "block.x", 256, "block.y", 1, "block.z", 1, "shared.bytes", 0, "n",
                  16384, "arguments", x, n, "allocations", 65536, "original", (json_int_t)count);
    json_array_append_new(notes, note);
    return note;
}

static void add_recorded(struct capture *capture)
{
    struct captured_kernel *kernel = ARRAY_PUSH(capture->kernels, capture->count);
    kernel->target = xstrdup("gfx90a");
    struct captured_shape *shape = ARRAY_PUSH(kernel->shapes, kernel->shape_count);
    *shape = (struct captured_shape){{{4, 1, 1}, {256, 1, 1}, 0, 2},
                                     xcalloc(2, sizeof *shape->arguments)};
    shape->arguments[0].is_pointer = true;
    buf_add(&shape->arguments[0].value, &(uint64_t){4096}, sizeof(uint64_t));
    buf_add(&shape->arguments[1].value, &(int32_t){1024}, sizeof(int32_t));
}

TEST(a_launch_joins_a_recording_once_and_a_damaged_note_never)
{
    SCOPED(capture) capture = {0};
    json_auto_t *notes = json_array();
    add_recorded(&capture);
    push_note(notes, "0010000000000000", "00400000", 3);
    push_note(notes, "0020000000000000", "00400000", 7);
    push_note(notes, "0020000000000000", "0080", 1);
    push_note(notes, "0020000000000000", "0080zz00", 1);
    json_put_text(push_note(notes, "0020000000000000", "00800000", 1), "target", "gfx942");
    json_put_int(json_object_get(push_note(notes, "0020000000000000", "00800000", 1), "numbers"),
                 "block.y", 0);
    json_array_append_new(notes, json_pack("{ss si}", "target", "gfx90a", "arguments", 1));

    struct captured_kernel *kernel = capture.kernels;
    outside_add(notes, kernel);
    assert_int_equal(kernel->shape_count, 2);
    assert_int_equal(kernel->later_count, 1);
    assert_int_equal(kernel->shapes[1].launches, 7);
    assert_int_equal(kernel->shapes[1].geometry.grid[0], 64);
    assert_int_equal(kernel->shapes[1].arguments[0].available, 65536);
    assert_memory_equal(kernel->shapes[1].arguments[1].value.data, &(int32_t){16384}, 4);
}

TEST(the_advice_fits_the_clause_and_whose_it_is)
{
    static const struct {
        const char *why;
        enum contract_origin origin;
        const char *remedy;
    } cases[] = {
        {"outside n=1..4096", ORIGIN_STATED, "widen that in its contract"},
        {"outside where(n%4==0)", ORIGIN_FILE,
         "widen that in gaia.contracts, or run 'gaia record'"},
        {"outside where(n<=2048)", ORIGIN_STATED, "add at(n=16384) to its contract"},
        {"outside where(n<=2048)", ORIGIN_LINK, "GAIA_CHECK_BUDGET"},
        {"outside n=1..4096", ORIGIN_LINK, "state a contract"},
        {"y overlaps x", ORIGIN_STATED, "alias(...)"},
        {"x is not aligned to 4 bytes", ORIGIN_STATED, "no contract admits that"},
    };
    SCOPED(signature) signature = {0};
    signature_add(&signature, "x", ELEMENT_F32, true, false);
    signature_add(&signature, "n", ELEMENT_I32, false, false);
    SCOPED(contract) contract = {0};
    assert_int_equal(contract_parse(&contract, &signature,
                                    "n=1..4096 x[n] grid((n+255)/256) block(256) where(n%4==0)",
                                    true, &(struct error){0}),
                     0);
    json_auto_t *notes = json_array();
    json_t *note = push_note(notes, "0010000000000000", "00400000", 3);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        json_put_text(note, "why", cases[i].why);
        SCOPED_TEXT *line = outside_advise(notes, "e1", &contract, cases[i].origin);
        assert_non_null(strstr(line, "3 launches fell outside the contract, chiefly at n=16384"));
        assert_non_null(strstr(line, cases[i].why));
        assert_non_null(strstr(line, cases[i].remedy));
    }
    assert_null(outside_advise(notes, "another entry", &contract, ORIGIN_STATED));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_launch_joins_a_recording_once_and_a_damaged_note_never),
        cmocka_unit_test(the_advice_fits_the_clause_and_whose_it_is),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
