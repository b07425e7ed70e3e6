#include "base/settings_file.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/text.h"

#include <ctype.h>
#include <ini.h>
#include <stdlib.h>
#include <string.h>

enum {
    SIZE_LIMIT = 64 << 10,
    NEAR_MISS = 2
};

/* Weak, since only the inih of Debian and Ubuntu takes its options at run time. */
/* NOLINTBEGIN(readability-redundant-declaration) */
extern int ini_max_line __attribute__((weak));
extern bool ini_allow_inline_comments __attribute__((weak));
/* NOLINTEND(readability-redundant-declaration) */

static bool is_comment_or_end(const char *text)
{
    return strchr("#;", *text_skip_space(text)) != NULL;
}

/* inih knows no quotes. A comment after a value needs a space before it, so that URLs survive. */
static char *bare_value(const char *text)
{
    const char *end = *text == '"' || *text == '\'' ? strchr(text + 1, *text) : NULL;
    if (end && is_comment_or_end(end + 1))
        return xmemdup(text + 1, (size_t)(end - text - 1));
    for (end = text; *end; end++)
        if ((end == text || isspace((unsigned char)*end)) && is_comment_or_end(end))
            break;
    return xmemdup(text, (size_t)(end - text));
}

static int keep_pair(void *pair, const char *section, const char *name, const char *value)
{
    (void)section;
    const char *exported = text_after(name, "export ");
    strvec_push(pair, exported ? text_skip_space(exported) : name);
    strvec_take(pair, bare_value(value));
    return *name != '\0';
}

static int set(struct settings_file *file, const char *name, const char *value, unsigned line,
               struct error *err)
{
    enum setting id = setting_find(name), near = setting_nearest(name, NEAR_MISS);
    if (strpbrk(name, "\xc2\xe2\xe3") || text_starts_with(value, "\u00a0") ||
        text_starts_with(value, "\xe2\x80"))
        return error_set(err, ERROR_INPUT, "a quote or space is typographic; type a plain one");
    if (near == SETTING_COUNT) {
        log_warning("%s:%u: unknown setting '%s' is ignored; 'gaia settings' lists them",
                    file->path, line, name);
        return 0;
    }
    if (id == SETTING_COUNT)
        return error_set(err, ERROR_INPUT, "unknown setting '%s'; did you mean %s?", name,
                         setting_variable(near));
    text_replace(&file->values[id], xstrdup(value));
    file->lines[id] = line;
    if (setting_is_guarded(id))
        buf_printf(&file->terms, "%s=%s\n", setting_variable(id), value);
    return 0;
}

static int read_line(struct settings_file *file, const char *text, unsigned line, struct error *err)
{
    size_t longest = INI_MAX_LINE - sizeof("\r\n");
    if (&ini_max_line) {
        ini_max_line = 2 * SIZE_LIMIT;
        ini_allow_inline_comments = false;
    } else if (strlen(text) > longest) {
        return error_set(err, ERROR_INPUT, "this system's inih reads lines of %zu bytes", longest);
    }
    SCOPED(strvec) pair = {0};
    if (ini_parse_string(text, keep_pair, &pair) != 0)
        return error_set(err, ERROR_INPUT,
                         "expected a setting and its value, such as 'budget = 90s'");
    return pair.count ? set(file, pair.items[0], pair.items[1], line, err) : 0;
}

int settings_file_read(struct settings_file *file, const char *path, struct error *err)
{
    *file = (struct settings_file){path};
    buf_printf(&file->terms, "%s\n", path);
    SCOPED(strvec) lines = {0};
    int status = file_read_lines(path, SIZE_LIMIT, &lines, err);
    for (unsigned i = 0; status == 0 && i < lines.count; i++)
        if (!text_starts_with(lines.items[i], "//") && read_line(file, lines.items[i], i + 1, err))
            status = error_prefix(err, "%s:%u", path, i + 1);
    return status;
}

void settings_file_release(struct settings_file *file)
{
    for (enum setting id = 0; id < SETTING_COUNT; id++)
        free(file->values[id]);
    buf_release(&file->terms);
}

/* The hash only names the record. The text in it is compared whole, so a collision gains nothing. */
static char *record_path(const char *path, struct error *err)
{
    char *name = xasprintf("gaia/allowed/%s", hash_hex(hash_bytes(path, strlen(path))).text);
    text_replace(&name, path_in_user_dir("XDG_CONFIG_HOME", ".config", name));
    if (!name)
        error_set(err, ERROR_SYSTEM, "neither HOME nor XDG_CONFIG_HOME is set");
    return name;
}

bool settings_file_is_allowed(const struct settings_file *file)
{
    SCOPED(buf) stored = {0};
    SCOPED_TEXT *record = record_path(file->path, NULL);
    return record && file_read(record, file->terms.len, &stored, NULL) == 0 &&
           text_equal(file->terms.data, stored.data);
}

int settings_file_allow(const struct settings_file *file, struct error *err)
{
    SCOPED_TEXT *record = record_path(file->path, err);
    return record ? file_write_durably(record, file->terms.data, file->terms.len, 0600, err) : -1;
}

int settings_file_revoke(const char *path, struct error *err)
{
    SCOPED_TEXT *record = record_path(path, err);
    return record ? file_remove(record, err) : -1;
}
