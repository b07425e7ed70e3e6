/* Jansson, with helpers that cannot fail on odd text or numbers. Include this, not <jansson.h>. */
#ifndef GAIA_BASE_JSON_H
#define GAIA_BASE_JSON_H

#include "base/buf.h"
#include "base/error.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* A new string, with invalid UTF-8 replaced. NULL gives null. */
json_t *json_text(const char *text);

void json_put_text(json_t *object, const char *key, const char *text);
/* NaN and infinities become null. */
void json_put_number(json_t *object, const char *key, double value);
void json_put_int(json_t *object, const char *key, int64_t value);
void json_put_bool(json_t *object, const char *key, bool value);
/* These add an empty member and return it, borrowed. */
json_t *json_put_object(json_t *object, const char *key);
json_t *json_put_array(json_t *object, const char *key);
json_t *json_push_object(json_t *array);

/* A missing or mistyped member, or a NULL object, gives NULL, the fallback or false. */
const char *json_get_text(const json_t *object, const char *key);
double json_get_number(const json_t *object, const char *key, double fallback);
int64_t json_get_int(const json_t *object, const char *key, int64_t fallback);
bool json_get_bool(const json_t *object, const char *key);

/* A new reference, or NULL with an ERROR_INPUT. */
json_t *json_parse(const char *data, size_t size, struct error *err);
json_t *json_read_file(const char *path, size_t limit, struct error *err);
/* Indented with a final newline, or compact without. */
void json_format(const json_t *value, bool indented, struct buf *out);
int json_write_file(const char *path, const json_t *value, struct error *err);

#endif
