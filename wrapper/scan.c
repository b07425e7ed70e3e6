#include "wrapper/scan.h"

#include "base/file.h"
#include "base/text.h"
#include "cache/direct.h"
#include "kernel/driver.h"
#include "kernel/mark.h"
#include "wrapper/compiler.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_FILE_BYTES ((size_t)256 << 20)
#define MAX_FILES 20000
/* A smaller scan is quicker to repeat than to look up. */
#define WORTH_REMEMBERING_FILES 24
#define WORTH_REMEMBERING_BYTES (512 << 10)

/* Among the system's headers, and those beside HIP's, only a mark makes a kernel the user's. */
struct folder {
    char *path;
    bool is_system;
};

struct file_id {
    dev_t device;
    ino_t inode;
    bool is_system;
};

struct scan {
    struct folder *folders;
    size_t folder_count;
    struct strvec identifiers;
    struct strvec files;    /* those found so far, which are read in turn */
    struct file_id *ids;    /* one for each of them */
    struct strvec searched; /* the names already sought in the folders */
    struct strvec missing;  /* where a new header would be found */
    size_t bytes;
    bool lacks_header; /* some name with an extension is in none of the folders */
};

/* Says whether the file exists. */
static bool offer(struct scan *scan, const struct folder *folder, const char *name)
{
    SCOPED_TEXT *path = path_join(folder->path, name);
    struct stat status;
    size_t count = scan->files.count;
    bool exists = stat(path, &status) == 0 && S_ISREG(status.st_mode), is_new = exists;
    for (size_t i = 0; is_new && i < count; i++)
        is_new = scan->ids[i].inode != status.st_ino || scan->ids[i].device != status.st_dev;
    if (is_new && count < MAX_FILES) {
        *ARRAY_PUSH(scan->ids, count) =
            (struct file_id){status.st_dev, status.st_ino, folder->is_system};
        strvec_push(&scan->files, path);
    } else if (!exists) {
        strvec_push(&scan->missing, path);
    }
    return exists;
}

/* `beside` is where a quoted name is sought first, or NULL. */
static void include(struct scan *scan, const struct folder *beside, const char *name)
{
    if ((beside && offer(scan, beside, name)) || !strvec_push_unique(&scan->searched, name))
        return;
    bool is_hips = text_starts_with(name, "hip/"), found = is_hips || !strchr(name, '.');
    for (size_t i = 0; i < scan->folder_count; i++)
        if (!scan->folders[i].is_system || !is_hips)
            found = offer(scan, &scan->folders[i], name) || found;
    scan->lacks_header = scan->lacks_header || !found;
}

static const char *skip_blanks(const char *at)
{
    return at + strspn(at, " \t");
}

/* A macro's value or argument that looks like a header's name counts as included, with its quotes
 * or without, which covers `#include MACRO` and `#include QUOTE(name.h)`. */
static void include_if_header(struct scan *scan, const struct folder *beside, const char *at)
{
    at += *at == '"' || *at == '<';
    size_t length = strcspn(at, "\">\r\n\t %(),;");
    const char *dot = memrchr(at, '.', length);
    SCOPED_TEXT *name = dot && dot[1] && strchr("hci", dot[1]) ? xmemdup(at, length) : NULL;
    if (name)
        include(scan, beside, name);
}

static void follow_include(struct scan *scan, const struct folder *beside, const char *at)
{
    if (*at != '"' && *at != '<') {
        for (; *at && *at != '\n'; at++)
            if (*at == '(' || *at == ',')
                include_if_header(scan, beside, skip_blanks(at + 1));
        return;
    }
    size_t length = strcspn(at + 1, "\">\n");
    SCOPED_TEXT *name = xmemdup(at + 1, length);
    if (length && at[length + 1] != '\n')
        include(scan, *at == '"' ? beside : NULL, name);
}

static void follow_includes(struct scan *scan, size_t index, const struct buf *text)
{
    struct folder beside = {path_dir(scan->files.items[index]), scan->ids[index].is_system};
    const char *end = buf_str(text) + text->len, *rest;
    for (const char *at = buf_str(text); (at = memchr(at, '#', (size_t)(end - at)));) {
        at = skip_blanks(at + 1);
        if ((rest = text_after(at, "include_next"))) {
            follow_include(scan, NULL, skip_blanks(rest));
        } else if ((rest = text_after(at, "include")) || (rest = text_after(at, "import"))) {
            follow_include(scan, &beside, skip_blanks(rest));
        } else if (!beside.is_system && (rest = text_after(at, "define"))) {
            rest = skip_blanks(rest);
            include_if_header(scan, &beside, skip_blanks(rest + strcspn(rest, " \t\n")));
        }
    }
    free(beside.path);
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

static enum scan_finding judge(const struct scan *scan, const struct buf *text, bool is_system)
{
    SCOPED(marks) marks = {0};
    bool found =
        marks_scan(&marks, "", buf_str(text), text->len, NULL) < 0 ? !is_system : marks.count > 0;
    for (size_t i = 0; i < scan->identifiers.count && !found && !is_system; i++)
        found = has_word(text, scan->identifiers.items[i]);
    if (found)
        return SCAN_MARKS;
    return !is_system && has_word(text, "__global__") ? SCAN_KERNELS : SCAN_NOTHING;
}

static enum scan_finding read_files(struct scan *scan)
{
    SCOPED(buf) text = {0};
    enum scan_finding found = SCAN_NOTHING;
    for (size_t i = 0; i < scan->files.count && found != SCAN_MARKS; i++) {
        buf_set_len(&text, 0);
        if (file_read(scan->files.items[i], MAX_FILE_BYTES, &text, NULL) < 0)
            continue;
        scan->bytes += text.len;
        enum scan_finding here = judge(scan, &text, scan->ids[i].is_system);
        found = here > found ? here : found;
        bool lacked_header = scan->lacks_header;
        if (found != SCAN_MARKS)
            follow_includes(scan, i, &text);
        if (scan->ids[i].is_system)
            scan->lacks_header = lacked_header;
    }
    return found;
}

static void add_folder(struct scan *scan, const struct folder *here, const char *name,
                       bool is_system)
{
    char *path = path_join(here->path, name);
    SCOPED_TEXT *version = path_join(path, "hip/hip_version.h");
    *ARRAY_PUSH(scan->folders, scan->folder_count) =
        (struct folder){path, is_system || file_exists(version)};
}

/* The folders of the environment, and those in which a library is installed by default. */
static void add_implicit_folders(struct scan *scan, const struct folder *here,
                                 const struct command_line *line)
{
    static const char *const variables[] = {"CPATH", "CPLUS_INCLUDE_PATH"};
    for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
        SCOPED_TEXT *list = xstrdup(getenv(variables[i]));
        for (char *rest = list && *list ? list : NULL, *name; (name = strsep(&rest, ":"));)
            add_folder(scan, here, name, false);
    }
    add_folder(scan, here, "/usr/local/include", true);
    add_folder(scan, here, "/usr/include", true);
    SCOPED_TEXT *own = path_absolute(line->program);
    text_replace(&own, path_dir(own));
    text_replace(&own, path_dir(own));
    text_replace(&own, path_join(own, "include"));
    if (!text_equal(own, "/usr/include"))
        add_folder(scan, here, own, true);
}

static void start(struct scan *scan, const struct command_line *line, const char *source)
{
    struct folder here = {path_absolute(".")};
    for (size_t i = 0; i < line->count; i++)
        if (line->arguments[i].role == ROLE_INCLUDE_DIR)
            add_folder(scan, &here, line->arguments[i].value, false);
    add_implicit_folders(scan, &here, line);
    offer(scan, &here, source);
    struct folder beside = {path_dir(scan->files.count ? scan->files.items[0] : ".")};
    for (size_t i = 0; i < line->count; i++) {
        const char *value = line->arguments[i].value, *equals = strchr(value, '=');
        if (line->arguments[i].role == ROLE_INCLUDE)
            include(scan, &here, value);
        else if (line->arguments[i].role == ROLE_FLAG && equals)
            include_if_header(scan, &beside, equals + 1);
    }
    free(beside.path);
    free(here.path);
}

static struct hash name_of(const struct scan *scan)
{
    struct hash name = hash_bytes("findings", sizeof "findings");
    for (size_t i = 0; i < scan->folder_count; i++) {
        hash_add_text(&name, scan->folders[i].path);
        hash_add_int(&name, scan->folders[i].is_system);
    }
    const struct strvec *lists[] = {&scan->identifiers, &scan->files, &scan->searched};
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++) {
        hash_add_int(&name, (int64_t)lists[i]->count);
        for (size_t j = 0; j < lists[i]->count; j++)
            hash_add_text(&name, lists[i]->items[j]);
    }
    return name;
}

/* A folder that is not there stands for all the headers that were sought in it. */
static void watch_missing(struct scan *scan)
{
    strvec_sort(&scan->missing);
    const char *absent = NULL;
    for (size_t i = 0; i < scan->missing.count; i++) {
        const char *rest = absent ? text_after(scan->missing.items[i], absent) : NULL;
        if (rest && (!*rest || *rest == '/'))
            continue;
        char *path = xstrdup(scan->missing.items[i]), *above;
        for (; !file_exists(above = path_dir(path)); path = above)
            free(path);
        free(above);
        strvec_take(&scan->files, path);
        absent = path;
    }
}

static enum scan_finding read_or_recall(struct scan *scan, const struct settings *settings)
{
    struct hash name = name_of(scan);
    SCOPED(buf) answer = {0};
    bool recalled = direct_find(settings, name, &answer);
    enum scan_finding found = (enum scan_finding) * buf_str(&answer);
    scan->lacks_header = scan->lacks_header || (answer.len > 1 && answer.data[1]);
    if (recalled)
        return found;
    int64_t started = memo_clock();
    found = read_files(scan);
    if (scan->files.count >= WORTH_REMEMBERING_FILES || scan->bytes >= WORTH_REMEMBERING_BYTES) {
        if (found != SCAN_MARKS)
            watch_missing(scan);
        const char blob[] = {(char)found, scan->lacks_header};
        struct direct_record record = {
            .files = &scan->files, .started = started, .blob = blob, .blob_size = sizeof blob};
        direct_store(settings, name, &record);
    }
    return found;
}

static enum scan_finding scan_with(const struct command_line *line, const char *source,
                                   const struct strvec *manifest, const struct settings *settings,
                                   bool *lacks_header)
{
    struct scan scan = {0};
    struct named_kernel named;
    for (size_t at = 0; manifest_next(manifest, &at, &named);) {
        char *identifier = manifest_identifier(named.name);
        strvec_take(&scan.identifiers, identifier ? identifier : xstrdup("__global__"));
    }
    SCOPED(command_line) unwrapped = {0};
    start(&scan, command_line_unwrap(line, &unwrapped) == 0 ? &unwrapped : line, source);
    enum scan_finding found = read_or_recall(&scan, settings);
    *lacks_header = scan.lacks_header;
    for (size_t i = 0; i < scan.folder_count; i++)
        free(scan.folders[i].path);
    free(scan.folders);
    free(scan.ids);
    struct strvec *lists[] = {&scan.identifiers, &scan.files, &scan.searched, &scan.missing};
    for (size_t i = 0; i < ARRAY_SIZE(lists); i++)
        strvec_release(lists[i]);
    return found;
}

/* A site's script may add folders of its own. Asking costs time, so it takes a missing header. */
enum scan_finding scan_source(const struct command_line *line, const char *source,
                              const struct strvec *manifest, const struct settings *settings)
{
    bool lacks_header;
    enum scan_finding found = scan_with(line, source, manifest, settings, &lacks_header);
    if (found == SCAN_MARKS || !lacks_header || !driver_is_site_script(line->program))
        return found;
    SCOPED(strvec) job = {0}, words = {0};
    SCOPED(command_line) added = {0}, whole = {0};
    compiler_list_own_flags(line->program, settings, &job);
    strvec_extend(&words, &line->words);
    if (command_line_parse(&added, &line->compiler, job.items, NULL) == 0)
        command_line_select(&added, ROLE_BIT(ROLE_INCLUDE_DIR), &words);
    if (command_line_parse(&whole, &line->compiler, words.items, NULL) == 0)
        found = scan_with(&whole, source, manifest, settings, &lacks_header);
    return found;
}
