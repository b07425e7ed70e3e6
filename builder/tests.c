#include "builder/tests.h"

#include "base/file.h"
#include "base/json.h"
#include "base/process.h"
#include "base/text.h"

#define LISTING_SECONDS 120

static const json_t *property_of(const json_t *test, const char *name)
{
    const json_t *properties = json_object_get(test, "properties"), *property;
    for (size_t i = 0; (property = json_array_get(properties, i)); i++)
        if (text_equal(json_get_text(property, "name"), name))
            return json_object_get(property, "value");
    return NULL;
}

static void add_texts(const json_t *array, size_t first, struct strvec *out)
{
    for (size_t i = first; json_string_value(json_array_get(array, i)); i++)
        strvec_push(out, json_string_value(json_array_get(array, i)));
}

static void add_test(struct program *program, const json_t *test)
{
    const json_t *command = json_object_get(test, "command");
    const char *started = json_string_value(json_array_get(command, 0));
    SCOPED_TEXT *path = started ? path_absolute(started) : NULL,
                *own = path_absolute(program->order->linked);
    if (!text_equal(path, own) || json_is_true(property_of(test, "DISABLED")) ||
        json_is_true(property_of(test, "WILL_FAIL")))
        return;
    struct program_run *run = ARRAY_PUSH(program->runs, program->run_count);
    run->dir = xstrdup(json_string_value(property_of(test, "WORKING_DIRECTORY")));
    add_texts(command, 1, &run->arguments);
    add_texts(property_of(test, "ENVIRONMENT"), 0, &run->environment);
}

int tests_add_runs(struct program *program, const char *place, struct error *err)
{
    SCOPED(strvec) parts = {0}, argv = {0};
    SCOPED(process_result) result = {0};
    strvec_split(&parts, place, "\t");
    if (parts.count < 2)
        return error_set(err, ERROR_INPUT, "the place of the tests is damaged; run CMake again");
    strvec_pushl(&argv, parts.items[0], "--show-only=json-v1", NULL);
    if (parts.count > 2)
        strvec_pushl(&argv, "-C", parts.items[2], NULL);
    struct process_spec spec = {
        .argv = argv.items, .dir = parts.items[1], .timeout = LISTING_SECONDS};
    json_auto_t *listing = process_run(&spec, &result, err) < 0
                               ? NULL
                               : json_parse(buf_str(&result.out), result.out.len, err);
    if (!listing) {
        err->kind = ERROR_SYSTEM;
        return error_prefix(err, "CTest does not list its tests");
    }
    const json_t *test;
    for (size_t i = 0; (test = json_array_get(json_object_get(listing, "tests"), i)); i++)
        add_test(program, test);
    return 0;
}
