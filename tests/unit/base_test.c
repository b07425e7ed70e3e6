/* Text, lists, files and children. */
#include "base/cleanup.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/process.h"
#include "base/random.h"
#include "base/s3_signature.h"
#include "base/text.h"
#include "tests/unit/test.h"

#define BYTES(literal) literal, sizeof(literal) - 1

TEST(saved_text_becomes_plain)
{
    static const struct {
        const char *data;
        size_t size;
    } cases[] = {
        {BYTES("\xef\xbb\xbf"
               "a\r\n\xc3\xa9\r\n")},
        {BYTES("a\r\xc3\xa9\r")},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct buf text = {0};
        buf_add(&text, cases[i].data, cases[i].size);
        text_normalise(&text);
        assert_string_equal(text.data, "a\n\xc3\xa9\n");
        buf_release(&text);
    }
}

TEST(numbers_are_whole_or_refused)
{
    int64_t number;
    double seconds;
    assert_true(text_to_int("-0x10", &number) && number == -16);
    assert_true(text_to_int("010", &number) && number == 10);
    assert_false(text_to_int("12a", &number) || text_to_int("", &number));
    assert_false(text_to_int("9223372036854775808", &number));
    assert_true(text_to_duration("1.5m", &seconds) && seconds == 90);
    assert_true(text_to_duration("500 ms", &seconds) && seconds == 0.5);
    assert_false(text_to_duration("-1s", &seconds) || text_to_duration("3 weeks", &seconds));
}

TEST(any_word_survives_a_shell)
{
    static const char letters[] = "a \"'\\$`*;\n#~\xc3";
    struct random rng = {1};
    struct buf command = {0}, expected = {0};
    struct strvec words = {0}, again = {0};
    for (int i = 0; i < 200; i++) {
        char word[8] = {0};
        for (int64_t j = random_between(&rng, 0, 7); j-- > 0;)
            word[j] = letters[random_between(&rng, 0, sizeof letters - 2)];
        strvec_push(&words, word);
        buf_putc(&command, ' ');
        text_add_shell_word(&command, word);
        buf_printf(&expected, "%s|", word);
    }
    assert_true(strvec_split_words(&again, command.data));
    assert_int_equal(again.count, words.count);
    for (size_t i = 0; i < words.count; i++)
        assert_string_equal(again.items[i], words.items[i]);
    char *line = xasprintf("printf '%%s|' %s", command.data);
    struct process_result result;
    assert_int_equal(
        process_run(&(struct process_spec){(char *[]){"sh", "-c", line, NULL}}, &result, NULL), 0);
    assert_string_equal(buf_str(&result.out), expected.data);
    process_result_release(&result);
    free(line);
    buf_release(&command);
    buf_release(&expected);
    strvec_release(&words);
    strvec_release(&again);
}

TEST(hashed_fields_do_not_run_together)
{
    struct hash a = {0}, b = {0}, read;
    hash_add_text(&a, "ab");
    hash_add_text(&a, "c");
    hash_add_text(&b, "a");
    hash_add_text(&b, "bc");
    assert_false(hash_equal(a, b));
    assert_true(hash_from_hex(hash_hex(a).text, &read) && hash_equal(read, a));
}

TEST(files_are_capped_and_binary_is_no_text)
{
    struct error err;
    struct buf data = {0};
    char *folder = tempdir_make(&err), *path = path_join(folder, "file");
    assert_ok(file_write(path, BYTES("ab\0\1cd"), &err), err);
    assert_int_equal(file_read(path, 5, &data, &err), -1);
    assert_int_equal(err.kind, ERROR_INPUT);
    assert_int_equal(file_read_text(path, 100, &data, &err), -1);
    assert_contains(err.message, path);
    tempdir_remove(folder);
    assert_false(file_exists(path));
    buf_release(&data);
    free(path);
}

static struct process_result run_shell(const char *line, struct process_spec spec)
{
    struct error err;
    struct process_result result;
    spec.argv = (char *[]){"sh", "-c", (char *)line, NULL};
    assert_ok(process_run(&spec, &result, &err), err);
    return result;
}

TEST(children_meet_their_limits_and_see_no_secret)
{
    struct process_result result =
        run_shell("sleep 600 & sleep 600", (struct process_spec){.timeout = 0.1});
    assert_true(result.timed_out);
    process_result_release(&result);
    result =
        run_shell("head -c 300000 /dev/zero; exit 7", (struct process_spec){.output_limit = 10});
    assert_true(result.truncated && result.out.len == 10 && result.exit_code == 7);
    process_result_release(&result);
    setenv("ANTHROPIC_API_KEY", "secret", 1);
    setenv("ORDINARY", "seen", 1);
    result = run_shell("cat; echo $ANTHROPIC_API_KEY$ORDINARY",
                       (struct process_spec){.input = "in ", .input_size = 3});
    assert_string_equal(buf_str(&result.out), "in seen\n");
    process_result_release(&result);
    struct error err;
    assert_int_equal(
        process_run(&(struct process_spec){(char *[]){"no-such-program", NULL}}, &result, &err),
        -1);
    assert_contains(err.message, "no-such-program");
    process_result_release(&result);
}

/* The example in Amazon's description of Signature Version 4. */
TEST(s3_requests_are_signed_as_amazon_documents)
{
    struct strvec given = {0}, headers = {0};
    strvec_push(&given, "Range: bytes=0-9");
    struct http_request request = {"GET",
                                   "https://examplebucket.s3.amazonaws.com/test.txt",
                                   &given,
                                   .user = "AKIAIOSFODNN7EXAMPLE",
                                   .password = "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY",
                                   .s3_region = "us-east-1"};
    s3_signature_headers(&request, 1369353600, &headers);
    assert_string_equal(
        headers.items[headers.count - 1],
        "Authorization: AWS4-HMAC-SHA256 Credential=AKIAIOSFODNN7EXAMPLE/20130524/us-east-1/s3/"
        "aws4_request, SignedHeaders=host;range;x-amz-content-sha256;x-amz-date, "
        "Signature=f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41");
    strvec_release(&headers);
    strvec_release(&given);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(s3_requests_are_signed_as_amazon_documents),
        cmocka_unit_test(saved_text_becomes_plain),
        cmocka_unit_test(numbers_are_whole_or_refused),
        cmocka_unit_test(any_word_survives_a_shell),
        cmocka_unit_test(hashed_fields_do_not_run_together),
        cmocka_unit_test(files_are_capped_and_binary_is_no_text),
        cmocka_unit_test(children_meet_their_limits_and_see_no_secret),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
