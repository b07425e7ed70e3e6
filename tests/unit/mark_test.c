/* Marks in generated files, among things that only look like them, and at the stated limits. */
#include "kernel/mark.h"

#include "base/buf.h"
#include "base/random.h"
#include "tests/unit/test.h"

#define PICK(rng, list) ((list)[random_next(rng) % ARRAY_SIZE(list)])

enum {
    MOST_MARKS = 4,
    MOST_CLAUSES = 6
};

/* A file as it is written, and what a scan must find in it. */
struct sample {
    struct random rng;
    const char *newline;
    struct buf text;
    unsigned line;
    size_t line_start, mark_count;
    struct planted {
        unsigned line, head_line;
        size_t head_offset, clause_count;
        struct {
            const char *text;
            unsigned line;
            size_t column;
        } clauses[MOST_CLAUSES];
    } marks[MOST_MARKS];
};

static void put(struct sample *sample, const char *text)
{
    for (; *text; text++) {
        if (*text != '\n') {
            buf_putc(&sample->text, *text);
            continue;
        }
        buf_puts(&sample->text, sample->newline);
        sample->line++;
        sample->line_start = sample->text.len;
    }
}

static void put_decoys(struct sample *sample)
{
    static const char *const decoys[] = {
        "const char *s = \"// gaia: optimize\";\n",
        "const char *t = \"\\\" // gaia: optimize\";\n",
        "auto r = R\"x(\n// gaia: optimize )\"\n)x\";\n",
        "char q = '\"'; int big = 1'000; /* \" */\n",
        "// Gaia: the goddess of the Earth\nint a;\n",
        "// see gaia: optimize in the manual\n__global__ void unmarked() {}\n",
        "// gaia: knob TILE=16,32\n__global__ void knobs() {}\n",
        "/* é ü 漢 */\n\n",
        "#define TWICE(x) \\\n    (2 * (x))\n",
    };
    for (int64_t count = random_between(&sample->rng, 0, 3); count > 0; count--)
        put(sample, PICK(&sample->rng, decoys));
}

static void put_mark(struct sample *sample)
{
    /* What opens the comment, goes on in the next line, and closes it. */
    static const char *const styles[][3] = {
        {"// gaia: optimize", "\n// gaia:", "\n"},
        {"\t//gaia:optimise", "\n\t//gaia:", " // a remark\n"},
        {"/// GAIA: Optimize", "\n// why\n/// gaia :", "\n\n"},
        {"/* gaia: optimize", "\n * gaia:", " */ "},
        {"// gaia: optimize", " \\\n   ", "\n"},
        {"//\u00a0gaia:\u00a0optimize", "\n//               ", "\n"},
    };
    static const char *const clauses[] = {"n=1..4096", "x[m*n]", "block(16, 16)", "at(n=8)"};
    static const char *const spaces[] = {" ", "  ", "\t", "\u00a0"};
    static const char *const heads[] = {"__global__ void k(float *x) {}\n",
                                        "template <int N>\nstatic __global__ void k(int);\n",
                                        "extern \"C\" /* c */ __global__ void k() {}\n"};
    const char *const *style = PICK(&sample->rng, styles);
    struct planted *mark = &sample->marks[sample->mark_count++];
    mark->line = sample->line;
    put(sample, style[0]);
    mark->clause_count = random_next(&sample->rng) % (MOST_CLAUSES + 1);
    for (size_t i = 0; i < mark->clause_count; i++) {
        put(sample, random_next(&sample->rng) % 3 ? "" : style[1]);
        put(sample, PICK(&sample->rng, spaces));
        mark->clauses[i].text = PICK(&sample->rng, clauses);
        mark->clauses[i].line = sample->line;
        mark->clauses[i].column = sample->text.len - sample->line_start;
        put(sample, mark->clauses[i].text);
    }
    put(sample, style[2]);
    mark->head_offset = sample->text.len;
    mark->head_line = sample->line;
    put(sample, PICK(&sample->rng, heads));
}

/* Each clause stands at its line and column of the file, and nothing else is left. */
static void check_mark(const struct sample *sample, const struct planted *planted,
                       struct mark *mark)
{
    assert_int_equal(mark->line, planted->line);
    assert_int_equal(mark->head_line, planted->head_line);
    assert_int_equal(mark->head_offset, planted->head_offset);
    assert_true(mark->says_global);
    for (size_t i = 0; i < planted->clause_count; i++) {
        char *at = mark->clauses;
        for (unsigned line = mark->line; at && line < planted->clauses[i].line; line++)
            at = strchr(at, '\n') ? strchr(at, '\n') + 1 : NULL;
        size_t column = planted->clauses[i].column, length = strlen(planted->clauses[i].text);
        if (at && strlen(at) >= column && !strncmp(at + column, planted->clauses[i].text, length))
            memset(at + column, ' ', length);
        else
            fail_msg("'%s' is misplaced in:\n%s", planted->clauses[i].text, sample->text.data);
    }
    if (mark->clauses[strspn(mark->clauses, " \n")])
        fail_msg("'%s' is no clause of:\n%s", mark->clauses, sample->text.data);
}

TEST(every_mark_is_found_in_its_place_and_no_decoy)
{
    for (uint64_t seed = 0; seed < 3000; seed++) {
        struct sample sample = {{seed}, seed % 2 ? "\n" : "\r\n", .line = 1};
        put(&sample, seed % 3 ? "" : "\ufeff");
        sample.line_start = sample.text.len;
        put_decoys(&sample);
        for (int64_t count = random_between(&sample.rng, 0, MOST_MARKS); count > 0; count--) {
            put_mark(&sample);
            put_decoys(&sample);
        }
        struct marks marks;
        struct error err;
        if (marks_scan(&marks, "k.hip", buf_str(&sample.text), sample.text.len, &err) < 0)
            fail_msg("%s\n%s", err.message, sample.text.data);
        if (marks.count != sample.mark_count)
            fail_msg("%zu marks were found in:\n%s", marks.count, sample.text.data);
        for (size_t i = 0; i < marks.count; i++)
            check_mark(&sample, &sample.marks[i], &marks.items[i]);
        marks_release(&marks);
        buf_release(&sample.text);
    }
}

static void check_refusal(const char *text, const char *start)
{
    struct marks marks;
    struct error err;
    assert_int_equal(marks_scan(&marks, "k.hip", text, strlen(text), &err), -1);
    assert_int_equal(err.kind, ERROR_INPUT);
    assert_contains(err.message, start);
    assert_contains(err.message, MARK_EXAMPLE);
}

TEST(a_malformed_mark_gives_its_place_and_an_example)
{
    check_refusal("\n// gaia: optimze\n__global__ void k();", "k.hip:2:10: a mark starts with");
    check_refusal("// gaia: n=1..9\n__global__ void k();", "k.hip:1:10: a mark starts with");
    check_refusal("int a;\r\n  // gaia: optimize\r\n", "k.hip:2:6: no kernel follows");
}

TEST(the_limits_are_reached_but_not_passed)
{
    static const char marked[] = "// gaia: optimize\n__global__ void k();\n";
    struct buf text = {0};
    struct marks marks;
    struct error err;
    for (int i = 0; i < MARK_MAX_COUNT; i++)
        buf_puts(&text, marked);
    assert_ok(marks_scan(&marks, "k.hip", text.data, text.len, &err), err);
    assert_int_equal(marks.count, MARK_MAX_COUNT);
    marks_release(&marks);
    buf_puts(&text, marked);
    check_refusal(text.data, "k.hip:2049:4: the file has more than 1024 marks");

    buf_set_len(&text, 0);
    buf_printf(&text, "// gaia: optimize %0*d\n__global__ void k();", MARK_MAX_BYTES - 20, 0);
    assert_ok(marks_scan(&marks, "k.hip", text.data, text.len, &err), err);
    marks_release(&marks);
    buf_set_len(&text, 0);
    buf_printf(&text, "// gaia: optimize %0*d\n__global__ void k();", MARK_MAX_BYTES, 0);
    check_refusal(text.data, "the mark is longer than 65536 bytes");
    buf_release(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_mark_is_found_in_its_place_and_no_decoy),
        cmocka_unit_test(a_malformed_mark_gives_its_place_and_an_example),
        cmocka_unit_test(the_limits_are_reached_but_not_passed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
