#include "cache/runs.h"

#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define NOTE_FORMAT 1
#define LARGEST_NOTE (1 << 20)

static char *home_folder(struct hash key)
{
    SCOPED_TEXT *name = xasprintf("gaia/runs/%s", hash_hex(key).text);
    return path_in_user_dir("XDG_STATE_HOME", ".local/state", name);
}

/* Where a guard writes if it cannot write at home. NULL unless that is this user's alone. */
static char *temporary_folder(struct hash key)
{
    const char *temporary = getenv("TMPDIR");
    SCOPED_TEXT *root =
        xasprintf("%s/gaia-runs-%u", temporary && *temporary == '/' ? temporary : "/tmp",
                  (unsigned)geteuid());
    struct stat status;
    bool is_private = lstat(root, &status) == 0 && S_ISDIR(status.st_mode) &&
                      status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH));
    return is_private ? path_join(root, hash_hex(key).text) : NULL;
}

static json_t *read_note(const char *path)
{
    json_t *note = json_read_file(path, LARGEST_NOTE, NULL);
    if (json_get_int(note, "format", 0) == NOTE_FORMAT)
        return note;
    json_decref(note);
    return NULL;
}

/* `notes` are by their files' names, which are STEM.CLASS.json beside STEM.counts. */
static void add_counts(json_t *notes, const char *path)
{
    json_auto_t *counts = read_note(path);
    struct stat status;
    if (!counts || stat(path, &status) < 0)
        return;
    const char *class, *name = path_base(path);
    int stem = (int)strcspn(name, ".");
    json_t *note, *launches = json_object_get(counts, "launches"), *pair;
    json_object_foreach(launches, class, pair)
    {
        SCOPED_TEXT *wanted = xasprintf("%.*s.%s.json", stem, name, class);
        note = json_object_get(notes, wanted);
        note = note ? note : json_put_object(notes, wanted);
        json_put_number(note, "tuned", json_number_value(json_array_get(pair, 0)));
        json_put_number(note, "original", json_number_value(json_array_get(pair, 1)));
    }
    const char *file;
    json_object_foreach(notes, file, note)
    {
        if (strncmp(file, name, (size_t)stem + 1) != 0)
            continue;
        json_put_text(note, "entry", json_get_text(counts, "entry"));
        json_put_number(note, "ended",
                        (double)status.st_mtime + 1e-9 * (double)status.st_mtim.tv_nsec);
    }
}

json_t *runs_load(struct hash key)
{
    SCOPED_TEXT *home = home_folder(key), *temporary = temporary_folder(key);
    const char *folders[] = {temporary, home};
    SCOPED(strvec) paths = {0}, counts = {0};
    for (size_t i = 0; i < ARRAY_SIZE(folders); i++) {
        if (folders[i]) {
            dir_match(folders[i], "*.{json,differs}", &paths);
            dir_match(folders[i], "*.counts", &counts);
        }
    }
    json_auto_t *by_name = json_object();
    for (size_t i = 0; i < paths.count; i++)
        json_object_set_new(by_name, path_base(paths.items[i]), read_note(paths.items[i]));
    for (size_t i = 0; i < counts.count; i++)
        add_counts(by_name, counts.items[i]);
    json_t *notes = json_array(), *note;
    const char *name;
    json_object_foreach(by_name, name, note) json_array_append(notes, note);
    return notes;
}

char *runs_news_path(struct hash key)
{
    SCOPED_TEXT *home = home_folder(key), *temporary = temporary_folder(key);
    const char *folder = temporary && dir_exists(temporary) ? temporary : home;
    return folder ? path_join(folder, "outside") : NULL;
}

struct hash runs_digest(const char *source)
{
    return hash_bytes(source, strlen(source));
}

static bool has_digest(const char *source, const char *digest)
{
    return source && text_equal(hash_hex(runs_digest(source)).text, digest);
}

bool runs_entry_has(const struct entry *entry, const char *digest)
{
    json_auto_t *report =
        entry->report ? json_parse(entry->report, strlen(entry->report), NULL) : NULL;
    const json_t *contenders = json_object_get(report, "contenders");
    bool found = has_digest(entry->source, digest);
    for (size_t i = 0; i < json_array_size(contenders); i++)
        found = found || has_digest(json_get_text(json_array_get(contenders, i), "source"), digest);
    return found;
}

void runs_format_sizes(const json_t *note, struct buf *out)
{
    size_t start = out->len;
    for (int is_geometry = 0; is_geometry < 2; is_geometry++) {
        const char *name;
        json_t *number;
        json_object_foreach(json_object_get(note, "numbers"), name, number)
        {
            long long value = json_integer_value(number);
            bool is_shared = text_equal(name, "shared.bytes");
            if ((is_shared || TEXT_MATCHES(name, "grid.[xyz]", "block.[xyz]")) == is_geometry &&
                (!is_geometry || value != !is_shared))
                buf_printf(out, "%s%s=%lld", out->len > start ? " " : "", name, value);
        }
    }
}
