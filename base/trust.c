#include "base/trust.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/settings.h"
#include "base/text.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The hash only names the record. The text in it is compared whole, so a collision gains nothing. */
static char *record_path(const char *path, struct error *err)
{
    char *name = xasprintf("gaia/allowed/%s", hash_hex(hash_bytes(path, strlen(path))).text);
    char *record = path_in_user_dir("XDG_CONFIG_HOME", ".config", name);
    free(name);
    if (!record)
        error_set(err, ERROR_SYSTEM, "neither HOME nor XDG_CONFIG_HOME is set");
    return record;
}

static void describe(const char *path, const struct ini *ini, struct buf *out)
{
    buf_printf(out, "%s\n", path);
    for (size_t i = 0; i < ini->count; i++) {
        enum setting id = setting_find(ini->items[i].name);
        if (id != SETTING_COUNT && setting_is_guarded(id))
            buf_printf(out, "%s=%s\n", setting_variable(id), ini->items[i].value);
    }
}

bool trust_is_allowed(const char *path, const struct ini *ini)
{
    struct buf wanted = {0}, stored = {0};
    char *record = record_path(path, NULL);
    describe(path, ini, &wanted);
    bool allowed = record && file_read(record, wanted.len, &stored, NULL) == 0 &&
                   text_equal(wanted.data, stored.data);
    free(record);
    buf_release(&wanted);
    buf_release(&stored);
    return allowed;
}

int trust_allow(const char *path, const struct ini *ini, struct error *err)
{
    char *record = record_path(path, err);
    if (!record)
        return -1;
    struct buf text = {0};
    describe(path, ini, &text);
    char *dir = path_dir(record);
    int status = dir_make(dir, err);
    if (status == 0)
        status = file_write_durably(record, text.data, text.len, 0600, err);
    free(dir);
    free(record);
    buf_release(&text);
    return status;
}

int trust_revoke(const char *path, struct error *err)
{
    char *record = record_path(path, err);
    if (!record)
        return -1;
    int status = 0;
    if (unlink(record) < 0 && errno != ENOENT)
        status = error_errno(err, "cannot remove '%s'", record);
    free(record);
    return status;
}
