#include "wrapper/scan.h"

#include "base/file.h"
#include "base/text.h"
#include "cache/direct.h"
#include "kernel/mark.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_FILE_BYTES ((size_t)256 << 20)
#define MAX_FILES 20000
/* A smaller scan is quicker to repeat than to look up. */
#define WORTH_REMEMBERING_FILES 24
#define WORTH_REMEMBERING_BYTES (512 << 10)

struct file_id {
    dev_t device;
    ino_t inode;
};

struct scan {
    struct strvec dirs, identifiers;
    struct strvec files;    /* those found so far, which are read in turn */
    struct strvec searched; /* the names already sought in `dirs` */
    struct strvec missing;  /* headers that a build may yet generate */
    struct file_id *ids;
    size_t id_count;
    size_t bytes;
};

/* Says whether the file exists. */
static bool offer(struct scan *scan, const char *dir, const char *name)
{
    char *path = *name == '/' ? xstrdup(name) : path_join(dir, name);
    struct stat status;
    bool exists = stat(path, &status) == 0 && S_ISREG(status.st_mode), is_new = exists;
    for (size_t i = 0; is_new && i < scan->id_count; i++)
        is_new = scan->ids[i].inode != status.st_ino || scan->ids[i].device != status.st_dev;
    if (is_new && scan->id_count < MAX_FILES) {
        *ARRAY_PUSH(scan->ids, scan->id_count) = (struct file_id){status.st_dev, status.st_ino};
        strvec_push(&scan->files, path);
    }
    free(path);
    return exists;
}

/* `beside` is where a quoted name is sought first, or NULL. */
static void include(struct scan *scan, const char *beside, const char *name)
{
    if ((beside && offer(scan, beside, name)) || text_starts_with(name, "hip/") ||
        !strvec_push_unique(&scan->searched, name))
        return;
    bool found = false;
    for (size_t i = 0; i < scan->dirs.count; i++)
        found = offer(scan, scan->dirs.items[i], name) || found;
    for (size_t i = 0; beside && !found && i <= scan->dirs.count; i++)
        strvec_take(&scan->missing, path_join(i ? scan->dirs.items[i - 1] : beside, name));
}

static void include_quoted(struct scan *scan, const char *dir, const char *at)
{
    if (*at != '"' && *at != '<')
        return;
    size_t length = strcspn(at + 1, "\">\n");
    char *name = xmemdup(at + 1, length);
    if (length && at[length + 1] != '\n')
        include(scan, *at == '"' ? dir : NULL, name);
    free(name);
}

static bool names_a_header(const char *at)
{
    size_t length = *at == '"' || *at == '<' ? strcspn(at + 1, "\">\n %") : 0;
    const char *dot = memrchr(at, '.', length);
    return dot && dot[1] && strchr("hci", dot[1]);
}

static const char *skip_blanks(const char *at)
{
    return at + strspn(at, " \t");
}

/* A macro whose value is a header's name counts as included, which covers `#include MACRO`. */
static void follow_includes(struct scan *scan, const char *path, const struct buf *text)
{
    char *dir = path_dir(path);
    const char *end = buf_str(text) + text->len, *rest;
    for (const char *at = buf_str(text); (at = memchr(at, '#', (size_t)(end - at)));) {
        at = skip_blanks(at + 1);
        if ((rest = text_after(at, "include_next")) || (rest = text_after(at, "include"))) {
            include_quoted(scan, dir, skip_blanks(rest));
        } else if ((rest = text_after(at, "define"))) {
            rest = skip_blanks(rest);
            rest = skip_blanks(rest + strcspn(rest, " \t\n"));
            if (names_a_header(rest))
                include_quoted(scan, dir, rest);
        }
    }
    free(dir);
}

static bool has_word(const struct buf *text, const char *word)
{
    const char *start = buf_str(text), *end = start + text->len;
    size_t length = strlen(word);
    for (const char *at = start; length && (at = memmem(at, (size_t)(end - at), word, length));
         at++)
        if ((at == start || !text_is_identifier_char(at[-1])) &&
            !text_is_identifier_char(at[length]))
            return true;
    return false;
}

static bool is_of_interest(const struct scan *scan, const struct buf *text)
{
    struct marks marks;
    bool found = marks_scan(&marks, "", buf_str(text), text->len, NULL) < 0 || marks.count;
    marks_release(&marks);
    for (size_t i = 0; i < scan->identifiers.count && !found; i++)
        found = has_word(text, scan->identifiers.items[i]);
    return found;
}

static bool read_files(struct scan *scan)
{
    struct buf text = {0};
    bool found = false;
    for (size_t i = 0; i < scan->files.count && !found; i++) {
        buf_set_len(&text, 0);
        if (file_read(scan->files.items[i], MAX_FILE_BYTES, &text, NULL) < 0)
            continue;
        scan->bytes += text.len;
        found = is_of_interest(scan, &text);
        if (!found)
            follow_includes(scan, scan->files.items[i], &text);
    }
    buf_release(&text);
    return found;
}

static void start(struct scan *scan, const struct command_line *line, const char *dir,
                  const char *source)
{
    for (size_t i = 0; i < line->count; i++) {
        const char *value = line->arguments[i].value;
        if (line->arguments[i].role == ROLE_INCLUDE_DIR)
            strvec_take(&scan->dirs, *value == '/' ? xstrdup(value) : path_join(dir, value));
    }
    offer(scan, dir, source);
    for (size_t i = 0; i < line->count; i++) {
        const char *value = line->arguments[i].value, *equals = strchr(value, '=');
        if (line->arguments[i].role == ROLE_INCLUDE) {
            include(scan, dir, value);
        } else if (line->arguments[i].role == ROLE_FLAG && equals && names_a_header(equals + 1) &&
                   scan->files.count) {
            char *beside = path_dir(scan->files.items[0]);
            include_quoted(scan, beside, equals + 1);
            free(beside);
        }
    }
}

static struct hash name_of(const struct scan *scan)
{
    struct hash name = hash_bytes("scan " GAIA_VERSION, sizeof "scan " GAIA_VERSION);
    const struct strvec *lists[] = {&scan->dirs, &scan->identifiers, &scan->files};
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        hash_add_int(&name, (int64_t)lists[i]->count);
        for (size_t j = 0; j < lists[i]->count; j++)
            hash_add_text(&name, lists[i]->items[j]);
    }
    return name;
}

static bool read_or_recall(struct scan *scan, const struct settings *settings)
{
    struct hash name = name_of(scan);
    struct buf answer = {0};
    bool recalled = direct_find(settings, name, &answer), found = answer.len > 0;
    buf_release(&answer);
    if (recalled)
        return found;
    int64_t started = direct_clock();
    found = read_files(scan);
    if (scan->files.count >= WORTH_REMEMBERING_FILES || scan->bytes >= WORTH_REMEMBERING_BYTES) {
        strvec_extend(&scan->files, &scan->missing);
        struct direct_record record = {
            .files = &scan->files, .started = started, .blob = "1", .blob_size = found};
        direct_store(settings, name, &record);
    }
    return found;
}

bool scan_finds_marks(const struct command_line *line, const char *source,
                      const struct manifest *manifest, const struct settings *settings)
{
    struct scan scan = {0};
    for (size_t i = 0; i < manifest->kernel_count; i++) {
        char *identifier = manifest_identifier(manifest->kernels[i].name);
        strvec_take(&scan.identifiers, identifier ? identifier : xstrdup("__global__"));
    }
    char *dir = path_absolute(".");
    start(&scan, line, dir, source);
    bool found = read_or_recall(&scan, settings);
    free(dir);
    free(scan.ids);
    struct strvec *lists[] = {&scan.dirs, &scan.identifiers, &scan.files, &scan.searched,
                              &scan.missing};
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
        strvec_release(lists[i]);
    return found;
}
