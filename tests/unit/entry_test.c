/* The text form of entries, their signatures, and the spelling of remotes. */
#include "cache/entry.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/random.h"
#include "base/text.h"
#include "cache/keyring.h"
#include "cache/remote.h"
#include "tests/unit/test.h"

#include <math.h>

/* Pieces of the format itself, so that a field could pass for another if it were not quoted. */
static char *awkward_text(struct random *rng)
{
    static const char *const pieces[] = {"\n",
                                         "\r\n",
                                         "\r",
                                         "end\n",
                                         "| ",
                                         "|",
                                         "id: ",
                                         " ",
                                         "\t",
                                         "é",
                                         "\xff",
                                         "x",
                                         "\x1b",
                                         ":",
                                         "source:",
                                         "\ufeff",
                                         "\nkind: original\n"};
    struct buf text = {0};
    for (int64_t count = random_between(rng, 0, 6); count > 0; count--)
        buf_puts(&text, pieces[random_next(rng) % ARRAY_SIZE(pieces)]);
    return buf_detach(&text);
}

static struct entry random_entry(struct random *rng)
{
    struct entry entry = {.target = xstrdup("gfx90a"), .key = hash_bytes(rng, sizeof(*rng))};
    char **texts[] = {&entry.kernel,   &entry.inputs,   &entry.author,    &entry.source,
                      &entry.contract, &entry.strategy, &entry.reference, &entry.report};
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        *texts[i] = awkward_text(rng);
    entry.measured = random_next(rng) % 2;
    entry.speedup = exp(random_unit(rng) * 40 - 20);
    entry.dollars = random_next(rng) % 2 ? NAN : -0.0;
    entry.created = random_between(rng, 0, INT64_MAX);
    entry_seal(&entry);
    return entry;
}

TEST(any_entry_reads_back_as_it_was_written)
{
    struct random rng = {1};
    struct buf all = {0};
    const size_t count = 500;
    for (size_t i = 0; i < count; i++) {
        struct entry entry = random_entry(&rng), copy;
        size_t start = all.len;
        struct error err;
        entry_format(&entry, &all);
        assert_ok(entry_parse(&copy, all.data + start, &err), err);
        assert_string_equal(copy.id, entry.id);
        assert_string_equal(copy.source, entry.source);
        assert_string_equal(copy.kernel, entry.kernel);
        assert_true(copy.speedup == entry.speedup && copy.kind == ENTRY_TUNED);
        entry_release(&entry);
        entry_release(&copy);
    }
    struct strvec pieces = {0};
    entry_split(all.data, &pieces);
    assert_int_equal(pieces.count, count);
    strvec_release(&pieces);
    buf_release(&all);
}

static void make_keyring(struct keyring *keyring)
{
    struct error err;
    struct settings settings = {0};
    char *dir = tempdir_make(&err), *path = path_join(dir, "key");
    assert_ok(keyring_generate(path, "tester", &err), err);
    assert_ok(settings_set(&settings, SETTING_SIGNING_KEY, path, &err), err);
    assert_ok(keyring_load(keyring, &settings, &err), err);
    settings_release(&settings);
    free(path);
    tempdir_remove(dir);
}

static bool is_accepted(const struct keyring *keyring, const char *text)
{
    struct entry entry;
    bool accepted =
        entry_parse(&entry, text, NULL) == 0 && keyring_check(keyring, &entry, NULL) == 0;
    entry_release(&entry);
    return accepted;
}

TEST(no_bit_of_a_signed_entry_can_change)
{
    struct keyring keyring;
    make_keyring(&keyring);
    struct entry entry = random_entry(&(struct random){2});
    struct buf text = {0};
    keyring_sign(&keyring, &entry);
    entry_format(&entry, &text);
    assert_true(is_accepted(&keyring, text.data));
    for (size_t i = 0; i < 8 * text.len; i++) {
        unsigned char *byte = (unsigned char *)text.data + i / 8;
        *byte ^= 1U << i % 8;
        if (is_accepted(&keyring, text.data))
            fail_msg("bit %zu of byte %zu does not count", i % 8, i / 8);
        *byte ^= 1U << i % 8;
    }

    /* A forger can compute a new id, but not its signature. */
    struct error err;
    entry.speedup *= 2;
    entry_seal(&entry);
    assert_int_equal(keyring_check(&keyring, &entry, &err), -1);
    assert_contains(err.message, "altered");
    buf_release(&text);
    entry_release(&entry);
    keyring_release(&keyring);
}

TEST(an_oversized_entry_is_refused_unread)
{
    /* With no NUL to end it, the sanitizers would see any read beyond the limit. */
    char *text = memset(xmalloc(ENTRY_MAX_BYTES + 1), '|', ENTRY_MAX_BYTES + 1);
    struct entry entry;
    struct error err;
    assert_int_equal(entry_parse(&entry, text, &err), -1);
    assert_contains(err.message, "too large");
    free(text);
}

static int parse_remotes(const char *text, struct remote_list *list, struct error *err)
{
    struct settings settings = {.project_dir = xstrdup("/project")};
    assert_ok(settings_set(&settings, SETTING_REMOTE, text, err), *err);
    assert_ok(settings_set(&settings, SETTING_REMOTE_TOKEN, "token", err), *err);
    int status = remote_list_parse(list, &settings, err);
    settings_release(&settings);
    return status;
}

TEST(remotes_are_read_as_people_write_them)
{
    static const char *const cases[][2] = {
        {"file:///a b, c/", "/a b, c"},
        {"file://kernels", "/project/kernels"},
        {"file://localhost/a%20b", "/a b"},
        {"https://me:p@/ss@host:8/x/ | read-only", "https://host:8/x read-only"},
        {"file:///a,file:///b|readonly  http://h", "/a;/b read-only;http://h token"},
        {"http://h/a http://other/a http://h/b",
         "http://h/a token;http://other/a;http://h/b token"},
        {"s3://b/p|region=eu-west-1", "https://b.s3.eu-west-1.amazonaws.com/p"},
        {"s3://b.c/p", "https://s3.us-east-1.amazonaws.com/b.c/p"},
        {"s3://b/p|endpoint=http://h:9/", "http://h:9/b/p"},
    };
    clearenv();
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct remote_list list;
        struct error err;
        struct buf found = {0};
        assert_ok(parse_remotes(cases[i][0], &list, &err), err);
        for (size_t j = 0; j < list.count; j++)
            buf_printf(&found, "%s%s%s%s", j ? ";" : "", list.items[j].location,
                       list.items[j].read_only ? " read-only" : "",
                       list.items[j].token ? " token" : "");
        assert_string_equal(buf_str(&found), cases[i][1]);
        buf_release(&found);
        remote_list_release(&list);
    }
}

TEST(a_malformed_remote_is_refused_without_repeating_it)
{
    static const char *const cases[] = {
        "ftp://me:secret@h", "secret",  "http://h?key=secret",    "http://h|token=secret",
        "s3://me:secret@b",  "file://", "s3://b|endpoint=secret", "s3://b|region=secret/",
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct remote_list list;
        struct error err;
        assert_int_equal(parse_remotes(cases[i], &list, &err), -1);
        assert_int_equal(err.kind, ERROR_INPUT);
        assert_null(strstr(err.message, "secret"));
        remote_list_release(&list);
    }
}

TEST(a_kernel_with_no_baseline_outranks_the_fallback_that_it_beat)
{
    struct entry fallback = {.kind = ENTRY_ORIGINAL, .speedup = 1};
    struct entry slow = {.kind = ENTRY_TUNED, .speedup = 0.01}, fast = slow;
    fast.speedup = 0.02;
    assert_true(entry_outranks(&slow, &fallback) && entry_outranks(&fast, &slow));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_entry_reads_back_as_it_was_written),
        cmocka_unit_test(no_bit_of_a_signed_entry_can_change),
        cmocka_unit_test(an_oversized_entry_is_refused_unread),
        cmocka_unit_test(remotes_are_read_as_people_write_them),
        cmocka_unit_test(a_malformed_remote_is_refused_without_repeating_it),
        cmocka_unit_test(a_kernel_with_no_baseline_outranks_the_fallback_that_it_beat),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
