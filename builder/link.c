#include "builder/link.h"

#include "agent/sample.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "builder/program_file.h"
#include "cache/cache.h"
#include "eval/evaluator.h"
#include "eval/record/infer.h"
#include "eval/runner/place.h"
#include "kernel/code_object/demangle.h"
#include "kernel/gpu.h"
#include "kernel/recorded.h"
#include "wrapper/manifest.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_LISTED 40
/* A longer input file is known by its size and date. */
#define MAX_HASHED_BYTES (64 << 20)
/* The lines of a recording that start so are printed whenever it is used. */
#define MESSAGE_START "#! "

struct recording {
    const struct link_questions *questions;
    const struct settings *settings;
    struct manifest manifest;
    struct program_file file;
    struct capture capture;
    struct buf ending; /* of the last run that failed */
    struct buf *text;
    struct cache *cache;
};

static void list_names(const struct strvec *symbols, struct buf *out)
{
    struct strvec names = {0};
    for (size_t i = 0; i < symbols->count; i++) {
        char *name = demangle_kernel(symbols->items[i], NULL);
        if (!text_starts_with(name, "gaia_"))
            strvec_push_unique(&names, name);
        free(name);
    }
    for (size_t i = 0; i < names.count && i < MAX_LISTED; i++)
        buf_printf(out, "%s%s", i ? ", " : "", names.items[i]);
    buf_puts(out, names.count > MAX_LISTED ? ", and more" : names.count ? "" : "none");
    strvec_release(&names);
}

static void report_unmatched(const struct recording *recording, const char *output)
{
    const struct strvec *unmatched = &recording->questions->unmatched;
    struct strvec symbols = {0};
    struct buf names = {0};
    program_file_kernels(&recording->file, &symbols);
    list_names(&symbols, &names);
    for (size_t i = 0; i < unmatched->count; i++)
        log_warning("'%s' matches no kernel that gaia-cc compiled for '%s'; the kernels in it: %s",
                    unmatched->items[i], output, names.data);
    buf_release(&names);
    strvec_release(&symbols);
}

static void hash_input(struct hash *hash, const char *dir, const char *word)
{
    const char *name = *word == '-' && strchr(word, '=') ? strchr(word, '=') + 1 : word;
    char *path = *name == '/' || !dir ? xstrdup(name) : path_join(dir, name);
    struct buf data = {0};
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode)) {
        hash_add_int(hash, status.st_size);
        if (status.st_size <= MAX_HASHED_BYTES &&
            file_read(path, MAX_HASHED_BYTES, &data, NULL) == 0)
            hash_add(hash, buf_str(&data), data.len);
        else
            hash_add_int(hash, status.st_mtim.tv_sec);
    }
    buf_release(&data);
    free(path);
}

/* Of the program's code and data, its arguments and the files that they name. */
static struct hash name_of(const struct recording *recording)
{
    struct hash name = hash_bytes(GAIA_VERSION, sizeof GAIA_VERSION);
    hash_add_int(&name, EVALUATOR_VERSION);
    program_file_hash(&recording->file, &name);
    for (size_t i = 0; i < recording->questions->pending.count; i++)
        hash_add_text(&name, recording->questions->pending.items[i]);
    for (size_t i = 0; i < recording->manifest.run_count; i++) {
        const struct program_run *run = &recording->manifest.runs[i];
        hash_add_int(&name, (int64_t)run->arguments.count);
        for (size_t j = 0; j < run->arguments.count; j++) {
            hash_add_text(&name, run->arguments.items[j]);
            hash_input(&name, run->dir, run->arguments.items[j]);
        }
    }
    return name;
}

static bool has_gpu_for(const struct strvec *targets, const struct settings *settings)
{
    bool found = false;
    for (size_t i = 0; i < targets->count && !found; i++) {
        const struct gpu *gpu = gpu_for_target(targets->items[i], NULL);
        struct place place;
        if (gpu && place_find_here(&place, gpu, settings, NULL) == 0) {
            found = !place.simulated;
            place_release(&place);
        }
    }
    return found;
}

static int run_program(struct recording *recording, const struct program_run *run,
                       struct error *err)
{
    const struct link_questions *questions = recording->questions;
    struct strvec argv = {0};
    struct buf shown = {0}, ending = {0};
    strvec_take(&argv, path_absolute(questions->program));
    strvec_extend(&argv, &run->arguments);
    for (size_t i = 0; i < argv.count; i++) {
        buf_puts(&shown, i ? " " : "");
        text_add_shell_word(&shown, i ? argv.items[i] : path_base(questions->program));
    }
    struct capture_run capture = {.settings = recording->settings,
                                  .argv = argv.items,
                                  .dir = run->dir,
                                  .wanted = &questions->pending,
                                  .simulated =
                                      !has_gpu_for(&questions->targets, recording->settings)};
    log_note(
        "running '%s' on the %s, confined, to record its launches (GAIA_RECORD=off forbids this)",
        shown.data, capture.simulated ? "simulator" : "GPU");
    int status = capture_run(&recording->capture, &capture, &ending, err);
    if (status > 0) {
        buf_set_len(&recording->ending, 0);
        buf_puts(&recording->ending, ending.data);
    }
    buf_release(&ending);
    buf_release(&shown);
    strvec_release(&argv);
    return status < 0 ? -1 : 0;
}

static void explain_absence(const struct recording *recording, struct buf *out)
{
    struct strvec launched = {0};
    for (size_t i = 0; i < recording->capture.count; i++)
        strvec_push(&launched, recording->capture.kernels[i].symbol);
    buf_puts(out, "the program never launched it");
    if (recording->ending.len)
        buf_printf(out, " (%s)", recording->ending.data);
    buf_puts(out, "; the kernels launched: ");
    list_names(&launched, out);
    buf_puts(out, ". Give it arguments with RUN or GAIA_RUN, or use 'gaia record'");
    strvec_release(&launched);
}

static bool has_launched_sibling(const struct recording *recording, const char *name)
{
    size_t length = strcspn(name, "<");
    bool found = false;
    for (size_t i = 0; i < recording->capture.count && name[length] && !found; i++) {
        char *other = demangle_kernel(recording->capture.kernels[i].symbol, NULL);
        found = strncmp(other, name, length + 1) == 0;
        free(other);
    }
    return found;
}

/* Returns whether the kernel got a contract. */
static bool write_entry(struct recording *recording, const char *symbol)
{
    const struct captured_kernel *kernel = capture_find(&recording->capture, symbol);
    char *name = demangle_kernel(symbol, NULL);
    struct signature signature = {0};
    struct buf body = {0}, why = {0};
    struct error err;
    if (!kernel && has_launched_sibling(recording, name))
        buf_puts(&why, "the program launched only other instances");
    else if (!kernel)
        explain_absence(recording, &why);
    else if (program_file_signature(&recording->file, symbol, &signature, &err) < 0 ||
             infer_contract(kernel, &signature, recording->settings, &body, &err) < 0)
        buf_puts(&why, err.message);

    if (why.len) {
        buf_printf(recording->text, MESSAGE_START "%s: original kept: %s\n", name, why.data);
    } else {
        sample_store(recording->cache, kernel);
        buf_printf(recording->text, "[%s]\n%s", symbol, body.data);
        struct strvec lines = {0};
        strvec_split(&lines, body.data, "\n");
        for (size_t i = 0; i < lines.count; i++)
            buf_printf(&why, " %s", *lines.items[i] == '#' ? "" : lines.items[i]);
        log_note("%s: recorded %s", name, text_skip_space(buf_str(&why)));
        strvec_release(&lines);
    }
    bool written = body.len > 0;
    buf_release(&why);
    buf_release(&body);
    signature_release(&signature);
    free(name);
    return written;
}

/* Returns whether the result is worth keeping: a failed run may go better next time. */
static bool record(struct recording *recording)
{
    const struct manifest *manifest = &recording->manifest;
    struct error err;
    for (size_t i = 0; i < manifest->run_count || i == 0; i++) {
        if (run_program(recording,
                        manifest->run_count ? &manifest->runs[i] : &(struct program_run){0},
                        &err) < 0) {
            log_warning("cannot record '%s': %s", recording->questions->program, err.message);
            return false;
        }
    }
    bool complete = true;
    for (size_t i = 0; i < recording->questions->pending.count; i++)
        complete = write_entry(recording, recording->questions->pending.items[i]) && complete;
    return complete || !recording->capture.failed;
}

static void print_messages(const char *text)
{
    struct strvec lines = {0};
    strvec_split(&lines, text, "\n");
    for (size_t i = 0; i < lines.count; i++)
        if (text_starts_with(lines.items[i], MESSAGE_START))
            log_note("%s", lines.items[i] + strlen(MESSAGE_START));
    strvec_release(&lines);
}

static int recall_or_record(struct recording *recording, struct error *err)
{
    const char *marks = recording->questions->marks;
    struct cache *cache = NULL;
    if ((marks && manifest_read(&recording->manifest, marks, err) < 0) ||
        manifest_add_settings(&recording->manifest, recording->settings, err) < 0 ||
        !(cache = recording->cache = cache_open(recording->settings, err)))
        return -1;
    struct hash name = name_of(recording);
    bool may_run = settings_is(recording->settings, SETTING_MODE, "tune") &&
                   settings_is(recording->settings, SETTING_RECORD, "auto");
    if (!cache_blob_get(cache, CACHE_RECORDINGS, name, recording->text) && may_run &&
        record(recording))
        cache_blob_put(cache, CACHE_RECORDINGS, name, recording->text->data, recording->text->len);
    print_messages(buf_str(recording->text));
    cache_close(cache);
    return 0;
}

int prepare_link(const struct link_questions *questions, const struct settings *settings,
                 struct buf *answer)
{
    struct recording recording = {questions, settings, .text = answer};
    const char *output = questions->program ? questions->program : questions->library;
    struct error err;
    int status =
        program_file_read(&recording.file, output, &err) < 0 ? error_report(&err) : STATUS_OK;
    if (status == STATUS_OK && questions->unmatched.count) {
        report_unmatched(&recording, output);
        if (questions->marks && settings_is(settings, SETTING_MODE, "require"))
            status = STATUS_BAD_INPUT;
    }
    if (status == STATUS_OK && questions->program && questions->pending.count &&
        recall_or_record(&recording, &err) < 0)
        status = error_report(&err);
    manifest_release(&recording.manifest);
    program_file_release(&recording.file);
    capture_release(&recording.capture);
    buf_release(&recording.ending);
    return status;
}
