/* Generated command lines, given directly and through response files, and the stated limits. */
#include "kernel/command_line.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/random.h"
#include "base/text.h"
#include "tests/unit/test.h"

#include <unistd.h>

#define PICK(rng, list) ((list)[random_next(rng) % ARRAY_SIZE(list)])

static const struct option_sample {
    const char *name;
    enum role role;
    bool joins, stands_apart; /* where its value may go; neither: it takes none */
} options[] = {
    {"-c", ROLE_ACTION},
    {"-Werror", ROLE_FLAG},
    {"-MD", ROLE_DEPFILE},
    {"-shared", ROLE_LINK_FLAG},
    {"-o", ROLE_OUTPUT, true, true},
    {"-D", ROLE_FLAG, true, true},
    {"-I", ROLE_INCLUDE_DIR, true, true},
    {"-isystem", ROLE_INCLUDE_DIR, true, true},
    {"-include", ROLE_INCLUDE, false, true},
    {"-MF", ROLE_DEPFILE, true, true},
    {"-l", ROLE_LIBRARY, true, true},
    {"-Xarch_device", ROLE_FLAG, false, true},
    {"-Xclang", ROLE_FLAG, false, true},
    {"-mllvm", ROLE_FLAG, false, true},
    {"-Xlinker", ROLE_LINK_FLAG, false, true},
    {"-Wl,", ROLE_LINK_FLAG, true},
    {"--offload-arch=", ROLE_TARGET, true},
    {"a b.hip", ROLE_HIP_SOURCE},
    {"é.cpp", ROLE_HIP_SOURCE},
    {"it's.c", ROLE_OTHER_SOURCE},
    {"x.hip.o", ROLE_LINK_INPUT},
};

/* Each would mean something else if it were not a value. */
static const char *const values[] = {"k.hip", "-c",    "-E",          "-o",
                                     "a b",   "\"q\"", "back\\slash", "é'"};

static int parse(struct command_line *line, const struct strvec *words, struct error *err)
{
    return command_line_parse(line, &(struct strvec){(char *[]){"hipcc", NULL}, 1}, words->items,
                              err);
}

static void write_file(const char *name, const struct buf *text)
{
    struct error err;
    assert_ok(file_write(name, buf_str(text), text->len, &err), err);
}

/* Moves the words from a random one on into a response file, saved as an editor might. */
static void move_to_file(struct strvec *words, const char *name, struct random *rng)
{
    static const char *const separators[] = {" ", "\n", "\r\n", " \t "};
    struct strvec kept = {0};
    struct buf text = {0};
    size_t first = random_next(rng) % (words->count + 1);
    buf_puts(&text, random_next(rng) % 2 ? "\ufeff" : "");
    for (size_t i = 0; i < words->count; i++) {
        if (i < first) {
            strvec_push(&kept, words->items[i]);
            continue;
        }
        buf_puts(&text, i > first ? PICK(rng, separators) : "");
        buf_putc(&text, '"');
        for (const char *c = words->items[i]; *c; c++)
            buf_printf(&text, "%s%c", strchr("\"\\", *c) ? "\\" : "", *c);
        buf_putc(&text, '"');
    }
    write_file(name, &text);
    strvec_pushf(&kept, "@%s", name);
    strvec_release(words);
    *words = kept;
    buf_release(&text);
}

static void check_random_line(struct random *rng, bool in_files)
{
    struct {
        const struct option_sample *option;
        const char *value;
    } meant[12];
    struct strvec words = {0};
    enum action action = ACTION_LINK;
    const char *output = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(meant); i++) {
        const struct option_sample *option = meant[i].option = &PICK(rng, options);
        const char *value = meant[i].value =
            option->joins || option->stands_apart ? PICK(rng, values) : NULL;
        if (option->stands_apart && (!option->joins || random_next(rng) % 2))
            strvec_pushl(&words, option->name, value, NULL);
        else
            strvec_pushf(&words, "%s%s", option->name, value ? value : "");
        action = option->role == ROLE_ACTION ? ACTION_COMPILE : action;
        output = option->role == ROLE_OUTPUT ? value : output;
    }
    if (in_files) {
        move_to_file(&words, "inner é.rsp", rng);
        move_to_file(&words, "outer.rsp", rng);
    }
    struct command_line line;
    struct error err;
    assert_ok(parse(&line, &words, &err), err);
    assert_int_equal(line.count, ARRAY_SIZE(meant));
    for (size_t i = 0; i < line.count; i++) {
        assert_int_equal(line.arguments[i].role, meant[i].option->role);
        if (meant[i].value)
            assert_string_equal(line.arguments[i].value, meant[i].value);
    }
    assert_int_equal(line.action, action);
    assert_true(text_equal(line.output, output));
    command_line_release(&line);
    strvec_release(&words);
}

TEST(each_argument_keeps_its_role_whatever_its_value_looks_like)
{
    struct random rng = {1};
    for (int i = 0; i < 2000; i++)
        check_random_line(&rng, i % 40 == 0);
}

static void check_limit(const struct buf *text, const char *refusal)
{
    struct strvec words = {0};
    struct command_line line;
    struct error err = {0};
    write_file("limit", text);
    strvec_push(&words, "@limit");
    assert_int_equal(parse(&line, &words, &err), refusal ? -1 : 0);
    assert_int_equal(err.kind, refusal ? ERROR_UNSUPPORTED : ERROR_NONE);
    if (refusal)
        assert_contains(err.message, refusal);
    command_line_release(&line);
    strvec_release(&words);
}

static void check_repeated(const char *word, int most, const char *refusal)
{
    struct buf text = {0};
    for (int i = 0; i < most; i++)
        buf_puts(&text, word);
    check_limit(&text, NULL);
    buf_puts(&text, word);
    check_limit(&text, refusal);
    buf_release(&text);
}

TEST(the_limits_are_reached_but_not_passed)
{
    struct buf text = {0};
    write_file("empty", &text);
    check_repeated("a.o ", COMMAND_LINE_MAX_WORDS, "more than 200000 words");
    check_repeated("@empty ", RESPONSE_FILE_MAX_COUNT - 1, "too many response files");
    buf_puts(&text, "@limit @limit");
    check_limit(&text, "too many response files");
    buf_puts(&text, " \"open");
    check_limit(&text, "leaves a quote open");
    buf_printf(&text, "%*s", RESPONSE_FILE_MAX_BYTES, "");
    check_limit(&text, "over the limit");
    buf_release(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_argument_keeps_its_role_whatever_its_value_looks_like),
        cmocka_unit_test(the_limits_are_reached_but_not_passed),
    };
    char *dir = tempdir_make(NULL);
    unsetenv("HIP_COMPILE_CXX_AS_HIP");
    int failures = dir && chdir(dir) == 0 ? cmocka_run_group_tests(tests, NULL, NULL) : 1;
    tempdir_remove(dir);
    return failures;
}
