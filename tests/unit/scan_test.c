/* A mark is found by every way that a header can reach the compiler. */
#include "wrapper/scan.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/text.h"
#include "tests/unit/test.h"

#include <unistd.h>

#define KERNEL "__global__ void k(int *x) {}\n"
#define MARKED "// gaia: optimize\n" KERNEL

static char *root;

static void put(const char *path, const char *text)
{
    struct error err;
    char *dir = path_dir(path);
    assert_ok(dir_make(dir, &err), err);
    assert_ok(file_write(path, text, strlen(text), &err), err);
    free(dir);
}

static enum scan_finding scan(const char *source, const char *flags, const char *name)
{
    struct strvec words = {0};
    struct command_line line;
    struct strvec manifest = {0};
    struct settings settings = {0};
    struct error err;
    put("main.hip", source);
    strvec_split_words(&words, flags);
    struct strvec compiler = {(char *[]){"rocm/bin/hipcc", NULL}, 1};
    assert_ok(command_line_parse(&line, &compiler, words.items, &err), err);
    assert_ok(settings_set(&settings, SETTING_CACHE_DIR, "cache", &err), err);
    if (name)
        strvec_push(&manifest, name);
    enum scan_finding found = scan_source(&line, "main.hip", &manifest, &settings);
    settings_release(&settings);
    strvec_release(&manifest);
    command_line_release(&line);
    strvec_release(&words);
    return found;
}

static int set_up(void **state __attribute__((unused)))
{
    root = tempdir_make(NULL);
    if (!root || chdir(root) < 0)
        return -1;
    put("lib/marked.h", MARKED);
    put("lib/plain.h", KERNEL);
    put("lib/hip/own.h", MARKED);
    put("view/hip/hip_version.h", MARKED);
    put("view/beside.h", KERNEL);
    put("rocm/include/installed.h", MARKED);
    return 0;
}

static int tear_down(void **state __attribute__((unused)))
{
    tempdir_remove(root);
    return 0;
}

TEST(every_option_that_names_a_folder_is_followed)
{
    static const char *const flags[] = {
        "-Ilib",          "-iquote lib",         "-isystem lib",
        "-idirafter lib", "-cxx-isystem lib",    "--include-directory=lib",
        "-Wp,-I,lib",     "-Xarch_device -Ilib", "-Xclang -isystem -Xclang lib"};
    assert_int_equal(scan("#include \"marked.h\"\n", "", NULL), SCAN_NOTHING);
    for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
        assert_int_equal(scan("#include \"marked.h\"\n", flags[i], NULL), SCAN_MARKS);
        assert_int_equal(scan("#include \"plain.h\"\n", flags[i], NULL), SCAN_KERNELS);
        assert_int_equal(scan("#include \"plain.h\"\n", flags[i], "kernel=k"), SCAN_MARKS);
    }
}

TEST(so_is_the_environment)
{
    static const char *const variables[][2] = {{"CPATH", "none:lib"},
                                               {"CPLUS_INCLUDE_PATH", "lib"},
                                               {"HIPCC_COMPILE_FLAGS_APPEND", "-O2 -Ilib"}};
    for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
        setenv(variables[i][0], variables[i][1], 1);
        assert_int_equal(scan("#include <marked.h>\n", "", NULL), SCAN_MARKS);
        unsetenv(variables[i][0]);
    }
}

TEST(and_a_name_that_a_macro_makes)
{
    assert_int_equal(scan("#include QUOTE(lib/marked.h)\n", "", NULL), SCAN_MARKS);
    assert_int_equal(scan("#define H <marked.h>\n#include H\n", "-Ilib", NULL), SCAN_MARKS);
    assert_int_equal(scan("#include QUOTE(H)\n", "-DH=lib/marked.h", NULL), SCAN_MARKS);
    assert_int_equal(scan("", "-Xclang -include -Xclang lib/marked.h", NULL), SCAN_MARKS);
}

TEST(only_the_real_hip_folder_is_passed_over)
{
    assert_int_equal(scan("#include <hip/own.h>\n", "-Iview -Ilib", NULL), SCAN_MARKS);
    assert_int_equal(scan("#include <hip/hip_version.h>\n", "-Iview", NULL), SCAN_NOTHING);
    assert_int_equal(scan("#include <beside.h>\n", "-Iview", "kernel=k"), SCAN_NOTHING);
    assert_int_equal(scan("#include <installed.h>\n", "", NULL), SCAN_MARKS);
}

TEST(a_remembered_scan_sees_a_header_that_shadows_another)
{
    struct buf source = {0};
    for (int i = 0; i < 30; i++) {
        char *path = xasprintf("late/part/%d.h", i);
        put(path, "");
        buf_printf(&source, "#include <part/%d.h>\n", i);
        free(path);
    }
    assert_int_equal(scan(source.data, "-Iearly -Ilate", NULL), SCAN_NOTHING);
    assert_true(dir_exists("cache/direct"));
    put("early/part/7.h", MARKED);
    assert_int_equal(scan(source.data, "-Iearly -Ilate", NULL), SCAN_MARKS);
    buf_release(&source);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_option_that_names_a_folder_is_followed),
        cmocka_unit_test(so_is_the_environment),
        cmocka_unit_test(and_a_name_that_a_macro_makes),
        cmocka_unit_test(only_the_real_hip_folder_is_passed_over),
        cmocka_unit_test(a_remembered_scan_sees_a_header_that_shadows_another),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
