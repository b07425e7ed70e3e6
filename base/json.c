#include "base/json.h"

#include "base/file.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

json_t *json_text(const char *text)
{
    if (!text)
        return json_null();
    SCOPED(buf) clean = {0};
    text_add_utf8(&clean, text, strlen(text));
    return json_string(buf_str(&clean));
}

void json_put_text(json_t *object, const char *key, const char *text)
{
    json_object_set_new(object, key, json_text(text));
}

void json_put_number(json_t *object, const char *key, double value)
{
    json_object_set_new(object, key, isfinite(value) ? json_real(value) : json_null());
}

void json_put_int(json_t *object, const char *key, int64_t value)
{
    json_object_set_new(object, key, json_integer(value));
}

void json_put_bool(json_t *object, const char *key, bool value)
{
    json_object_set_new(object, key, json_boolean(value));
}

json_t *json_put_object(json_t *object, const char *key)
{
    json_object_set_new(object, key, json_object());
    return json_object_get(object, key);
}

json_t *json_put_array(json_t *object, const char *key)
{
    json_object_set_new(object, key, json_array());
    return json_object_get(object, key);
}

json_t *json_push_object(json_t *array)
{
    json_array_append_new(array, json_object());
    return json_array_get(array, json_array_size(array) - 1);
}

const char *json_get_text(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

double json_get_number(const json_t *object, const char *key, double fallback)
{
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : fallback;
}

int64_t json_get_int(const json_t *object, const char *key, int64_t fallback)
{
    const json_t *value = json_object_get(object, key);
    return json_is_integer(value) ? json_integer_value(value) : fallback;
}

bool json_get_bool(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_true(value);
}

json_t *json_parse(const char *data, size_t size, struct error *err)
{
    json_error_t problem;
    json_t *value = json_loadb(data ? data : "", size, JSON_DECODE_ANY, &problem);
    if (!value)
        error_set(err, ERROR_INPUT, "invalid JSON at line %d: %s", problem.line, problem.text);
    return value;
}

json_t *json_read_file(const char *path, size_t limit, struct error *err)
{
    SCOPED(buf) text = {0};
    if (file_read_text(path, limit, &text, err) < 0)
        return NULL;
    json_t *value = json_parse(text.data, text.len, err);
    if (!value)
        error_prefix(err, "'%s'", path);
    return value;
}

static int add_chunk(const char *data, size_t size, void *out)
{
    buf_add(out, data, size);
    return 0;
}

void json_format(const json_t *value, bool indented, struct buf *out)
{
    size_t style = indented ? JSON_INDENT(2) | JSON_REAL_PRECISION(15) : JSON_COMPACT;
    json_dump_callback(value, add_chunk, out, style | JSON_ENCODE_ANY);
    if (indented)
        buf_putc(out, '\n');
}

int json_write_file(const char *path, const json_t *value, struct error *err)
{
    SCOPED(buf) text = {0};
    json_format(value, true, &text);
    return file_write(path, text.data, text.len, err);
}
