/*
 * A record is a memo (base/memo.h) whose result is a line for each entry used, a NUL, and
 * the blob. Each line holds the version of its place: a random word in a file, which is replaced
 * whenever the entries there change.
 */
#include "cache/direct.h"

#include "base/file.h"
#include "base/install.h"
#include "base/process.h"
#include "base/random.h"
#include "base/text.h"
#include "cache/remote.h"
#include "cache/tally.h"
#include "kernel/driver.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    SMALL_FILE_LIMIT = 16 << 20
};
enum {
    USE_PLACE,
    USE_VERSION,
    USE_SECONDS,
    USE_DOLLARS,
    USE_KERNEL,
    USE_COLUMNS
};

void direct_list_settings_files(const struct settings *settings, struct strvec *files)
{
    strvec_extend(files, &settings->files);
    const char *named[] = {settings_text(settings, SETTING_LOCK_FILE),
                           settings_text(settings, SETTING_TRUSTED_KEYS)};
    for (size_t i = 0; i < ARRAY_SIZE(named); i++)
        if (named[i] && file_exists(named[i]))
            strvec_push(files, named[i]);
}

/* All that may change any answer, besides its own command and files. */
static void hash_circumstances(struct hash *hash, const struct settings *settings)
{
    for (enum setting id = 0; id < SETTING_COUNT; id++)
        if (id != SETTING_JOBS && id != SETTING_REMOTE_TOKEN)
            hash_add_text(hash, settings_text(settings, id));
    SCOPED(strvec) files = {0};
    direct_list_settings_files(settings, &files);
    for (size_t i = 0; i < files.count; i++) {
        SCOPED(buf) contents = {0};
        hash_add_int(hash, file_read(files.items[i], SMALL_FILE_LIMIT, &contents, NULL));
        hash_add(hash, buf_str(&contents), contents.len);
    }
    driver_hash_environment(hash);
    /* A machine with a GPU measures what one without has only simulated. */
    hash_add_int(hash, file_exists("/dev/kfd"));
    SCOPED_TEXT *gaia = install_path("bin/gaia");
    struct stat build = {0};
    (void)stat(gaia, &build);
    hash_add_int(hash, build.st_size);
    hash_add(hash, &build.st_mtim, sizeof build.st_mtim);
}

static char *record_path(const char *dir, const struct settings *settings, struct hash hash)
{
    hash_add_text(&hash, GAIA_VERSION);
    hash_circumstances(&hash, settings);
    struct hash_hex name = hash_hex(hash);
    return xasprintf("%s/direct/%.2s/%s", dir, name.text, name.text + 2);
}

struct hash_hex direct_version(const char *dir, const char *place)
{
    SCOPED_TEXT *path = xasprintf("%s/versions/%s", dir, place);
    SCOPED(buf) word = {0};
    file_read(path, SMALL_FILE_LIMIT, &word, NULL);
    struct hash_hex version = hash_hex(hash_bytes(buf_str(&word), word.len));
    return version;
}

void direct_store(const struct settings *settings, struct hash command,
                  const struct direct_record *record)
{
    SCOPED_TEXT *dir = settings_cache_dir(settings), *path = record_path(dir, settings, command);
    SCOPED(buf) result = {0};
    for (size_t i = 0; i < record->use_count; i++) {
        const struct direct_use *use = &record->uses[i];
        struct entry_place place = entry_place_of(use->key, use->target);
        buf_printf(&result, "%s\t%s\t%g\t%g\t%.*s\n", place.text,
                   direct_version(dir, place.text).text, use->seconds, use->dollars,
                   (int)strcspn(use->kernel, "\t\n"), use->kernel);
    }
    buf_putc(&result, '\0');
    buf_add(&result, record->blob, record->blob_size);
    struct memo_sources sources = {record->files ? record->files : &(struct strvec){0},
                                   record->started ? record->started : memo_clock(),
                                   record->signals};
    memo_store(path, &sources, result.data, result.len, NULL);
}

static void run_gaia(const struct settings *settings, const struct strvec *places)
{
    static const enum setting passed[] = {SETTING_CACHE_DIR,    SETTING_REMOTE,
                                          SETTING_REMOTE_TOKEN, SETTING_REMOTE_TIMEOUT,
                                          SETTING_SIGNING_KEY,  SETTING_TRUSTED_KEYS};
    SCOPED(strvec) argv = {0}, env = {0};
    strvec_take(&argv, install_path("bin/gaia"));
    strvec_pushl(&argv, "cache", "refresh", NULL);
    strvec_extend(&argv, places);
    process_environment(&env, true);
    for (size_t i = 0; i < ARRAY_SIZE(passed); i++)
        process_environment_set(&env, setting_variable(passed[i]), settings->values[passed[i]]);
    struct process_spec spec = {argv.items, env.items, settings->project_dir, .inherit = true};
    SCOPED(process_result) result = {0};
    process_run(&spec, &result, NULL);
}

/* Retirements and better entries come in, and pushes that failed go out, on hits too. */
static void refresh_if_due(const struct settings *settings, const char *dir,
                           const struct strvec *uses)
{
    struct remote_list remotes;
    bool any_up = false, any_unsent = false;
    if (remote_list_parse(&remotes, settings, NULL) == 0)
        for (size_t i = 0; i < remotes.count; i++) {
            const struct remote *remote = &remotes.items[i];
            bool up = !remote_is_down(remote);
            any_up = any_up || up;
            any_unsent = any_unsent || (up && !remote->read_only && dir_exists(remote->outbox));
        }
    remote_list_release(&remotes);
    SCOPED(strvec) due = {0};
    for (size_t i = 0; any_up && i < uses->count; i += USE_COLUMNS)
        if (!remote_was_asked(dir, uses->items[i]))
            strvec_push_unique(&due, uses->items[i]);
    if (due.count || any_unsent)
        run_gaia(settings, &due);
}

static bool uses_hold(const char *dir, const struct strvec *uses)
{
    for (size_t i = 0; i < uses->count; i += USE_COLUMNS)
        if (!text_equal(uses->items[i + USE_VERSION], direct_version(dir, uses->items[i]).text))
            return false;
    return true;
}

static void count_hits(const char *dir, const struct strvec *uses)
{
    for (size_t i = 0; i < uses->count; i += USE_COLUMNS) {
        char *const *use = uses->items + i;
        SCOPED_TEXT *target = path_dir(use[USE_PLACE]);
        struct tally tally = {use[USE_KERNEL], target, .counts[CACHE_HITS] = 1};
        text_to_double(use[USE_SECONDS], &tally.seconds_saved);
        text_to_double(use[USE_DOLLARS], &tally.dollars_saved);
        tally_add(dir, &tally);
    }
}

bool direct_find(const struct settings *settings, struct hash command, struct buf *blob)
{
    SCOPED_TEXT *dir = settings_cache_dir(settings), *path = record_path(dir, settings, command);
    SCOPED(buf) result = {0};
    SCOPED(strvec) uses = {0};
    bool found = memo_load(path, &result);
    strvec_split(&uses, buf_str(&result), "\t\n");
    size_t start = strlen(buf_str(&result)) + 1;
    found = found && start <= result.len && uses.count % USE_COLUMNS == 0;
    if (found && uses.count)
        refresh_if_due(settings, dir, &uses);
    found = found && uses_hold(dir, &uses);
    if (found) {
        count_hits(dir, &uses);
        buf_add(blob, result.data + start, result.len - start);
    }
    return found;
}

/* What tells an output from a later file of the same name; NULL if there is none. */
static char *describe_output(const char *path)
{
    struct stat info;
    if (stat(path, &info) < 0 || !S_ISREG(info.st_mode))
        return NULL;
    return xasprintf("%lld.%ld %lld\n%s", (long long)info.st_mtim.tv_sec, info.st_mtim.tv_nsec,
                     (long long)info.st_size, path);
}

static void write_under(const char *dir, const char *name, const char *text)
{
    SCOPED_TEXT *path = path_join(dir, name);
    /* On a full disk, removal changes a version too. */
    if (dir_make_for(path, NULL) < 0 || file_write(path, text, strlen(text), NULL) < 0)
        unlink(path);
}

void direct_watch(const struct settings *settings, const char *place, const char *output)
{
    SCOPED_TEXT *dir = settings_cache_dir(settings), *path = path_absolute(output);
    SCOPED_TEXT *description = describe_output(path);
    SCOPED_TEXT *name =
        xasprintf("watched/%s/%s", place, hash_hex(hash_bytes(path, strlen(path))).text);
    if (description)
        write_under(dir, name, description);
}

static void date_back(const char *note_path)
{
    SCOPED(buf) note = {0};
    file_read(note_path, SMALL_FILE_LIMIT, &note, NULL);
    const char *output = strchr(buf_str(&note), '\n');
    SCOPED_TEXT *now = output ? describe_output(output + 1) : NULL;
    if (now && text_equal(now, note.data))
        utimensat(AT_FDCWD, output + 1, (struct timespec[]){{0, UTIME_OMIT}, {1, 0}}, 0);
    unlink(note_path);
}

void direct_announce_change(const char *cache_dir, const char *place)
{
    SCOPED_TEXT *name = path_join("versions", place),
                *word = xasprintf("%" PRIx64 "\n", random_secret());
    write_under(cache_dir, name, word);
    SCOPED_TEXT *watched = xasprintf("%s/watched/%s", cache_dir, place);
    SCOPED(strvec) notes = {0};
    dir_match(watched, "*", &notes);
    for (size_t i = 0; i < notes.count; i++)
        date_back(notes.items[i]);
}
