/* The work behind gaia-cc's link: names that matched nothing, and contracts that its objects lack. */
#include "builder/prepare.h"

#include "agent/sample.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "builder/outside.h"
#include "builder/recording.h"
#include "eval/evaluator.h"
#include "eval/runner/place.h"
#include "kernel/code_object/bundle.h"
#include "kernel/code_object/code_object.h"
#include "kernel/code_object/demangle.h"
#include "kernel/gpu.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_LISTED 40
/* A longer input file is known by its size and date. */
#define MAX_HASHED_BYTES (64 << 20)

/* One way to run the program. */
struct run {
    const char *dir; /* NULL: the link's working folder */
    struct strvec arguments;
};

struct link {
    const struct order *order;
    const struct settings *settings;
    struct plan *plan;
    struct buf file;       /* what was linked */
    struct strvec pending; /* symbols */
    json_t *outside;       /* by symbol, the notes on its launches that fell outside */
    struct run *runs;
    size_t run_count;
    struct cache *cache;
    struct capture capture;
    struct buf ending; /* of the last run that failed */
};

static void list_names(const struct strvec *symbols, struct buf *out)
{
    SCOPED(strvec) names = {0};
    for (size_t i = 0; i < symbols->count; i++) {
        SCOPED_TEXT *name = demangle_kernel(symbols->items[i], NULL);
        if (!text_starts_with(name, "gaia_"))
            strvec_push_unique(&names, name);
    }
    for (size_t i = 0; i < names.count && i < MAX_LISTED; i++)
        buf_printf(out, "%s%s", i ? ", " : "", names.items[i]);
    buf_puts(out, names.count > MAX_LISTED ? ", and more" : names.count ? "" : "none");
}

/* The section is one bundle for each source, with zeros between them. */
static void list_kernels(const struct buf *file, struct buf *out)
{
    SCOPED(strvec) symbols = {0};
    size_t length = 0;
    const char *section =
        object_peek_section(file->data, file->len, DEVICE_SECTION_BUNDLE, &length);
    for (size_t at = 0; at < length; at++) {
        SCOPED(bundle) bundle = {0};
        struct code_object object;
        if (!section[at] || bundle_parse(&bundle, section + at, length - at, NULL) < 0)
            continue;
        if (bundle.count &&
            code_object_parse(&object, bundle.entries[0].data, bundle.entries[0].size, NULL) == 0) {
            for (size_t i = 0; i < object.kernel_count; i++)
                strvec_push(&symbols, object.kernels[i].name);
            code_object_release(&object);
        }
        at += bundle.image_size - 1;
    }
    list_names(&symbols, out);
}

/* GAIA_KERNELS holds for every link of a build, so only CMake's names can fail one. */
static int check_names(const struct link *link, struct error *err)
{
    struct named_kernel named;
    SCOPED(buf) kernels = {0};
    int status = 0;
    for (size_t at = 0; status == 0 && manifest_next(&link->order->manifest, &at, &named);) {
        if (strvec_contains(&link->order->matched, named.name))
            continue;
        if (!kernels.len)
            list_kernels(&link->file, &kernels);
        error_set(err, ERROR_INPUT,
                  "'%s' matches no kernel that gaia-cc compiled for '%s'; the kernels in it: %s",
                  named.name, link->order->linked, kernels.data);
        strvec_pushf(&link->plan->messages, "warning: %s", err->message);
        status = named.origin && settings_is(link->settings, SETTING_MODE, "require") ? -1 : 0;
    }
    return status;
}

/* There is always one. It takes GAIA_RUN, unless CMake has given it arguments. */
static int list_runs(struct link *link, struct error *err)
{
    for (size_t i = 0; i < link->order->manifest.count; i++) {
        const char *line = link->order->manifest.items[i], *value;
        if ((value = text_after(line, "run=")))
            ARRAY_PUSH(link->runs, link->run_count)->dir = value;
        else if (link->run_count && (value = text_after(line, "argument=")))
            strvec_push(&link->runs[link->run_count - 1].arguments, value);
    }
    struct run *first = link->run_count ? link->runs : ARRAY_PUSH(link->runs, link->run_count);
    const char *stated = settings_text(link->settings, SETTING_RUN);
    if (stated && !first->arguments.count && !strvec_split_words(&first->arguments, stated))
        return error_set(err, ERROR_INPUT, "GAIA_RUN leaves a quote open: %s", stated);
    return 0;
}

static void hash_input(struct hash *hash, const char *dir, const char *word)
{
    const char *name = *word == '-' && strchr(word, '=') ? strchr(word, '=') + 1 : word;
    SCOPED_TEXT *path = path_join(dir ? dir : "", name);
    SCOPED(buf) data = {0};
    struct stat status;
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode)) {
        hash_add_int(hash, status.st_size);
        if (status.st_size <= MAX_HASHED_BYTES &&
            file_read(path, MAX_HASHED_BYTES, &data, NULL) == 0)
            hash_add(hash, buf_str(&data), data.len);
        else
            hash_add_int(hash, status.st_mtim.tv_sec);
    }
}

/* Of the program's arguments and the files that they name, and of its code and data; but not of its
 * debug information, which names the build's folder. */
static struct hash name_of(const struct link *link)
{
    static const char *const sections[] = {".text",        ".rodata", ".data",
                                           ".data.rel.ro", ".dynstr", DEVICE_SECTION_BUNDLE};
    struct hash name = hash_bytes(GAIA_VERSION, sizeof GAIA_VERSION);
    hash_add_int(&name, EVALUATOR_VERSION);
    for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
        size_t length = 0;
        const char *section =
            object_peek_section(link->file.data, link->file.len, sections[i], &length);
        hash_add(&name, section ? section : "", length);
    }
    for (size_t i = 0; i < link->pending.count; i++)
        hash_add_text(&name, link->pending.items[i]);
    for (const struct run *run = link->runs; run < link->runs + link->run_count; run++) {
        hash_add_int(&name, (int64_t)run->arguments.count);
        for (size_t i = 0; i < run->arguments.count; i++) {
            hash_add_text(&name, run->arguments.items[i]);
            hash_input(&name, run->dir, run->arguments.items[i]);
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

static int run_program(struct link *link, const struct run *run, struct error *err)
{
    SCOPED(strvec) argv = {0};
    SCOPED(buf) shown = {0}, ending = {0};
    strvec_take(&argv, path_absolute(link->order->linked));
    strvec_extend(&argv, &run->arguments);
    for (size_t i = 0; i < argv.count; i++) {
        buf_puts(&shown, i ? " " : "");
        text_add_shell_word(&shown, i ? argv.items[i] : path_base(link->order->linked));
    }
    struct capture_run capture = {.settings = link->settings,
                                  .argv = argv.items,
                                  .dir = run->dir,
                                  .wanted = &link->pending,
                                  .simulated = !has_gpu_for(&link->order->targets, link->settings)};
    log_note(
        "running '%s' on the %s, confined, to record its launches (GAIA_RECORD=off forbids this)",
        shown.data, capture.simulated ? "simulator" : "GPU");
    int status = capture_run(&link->capture, &capture, &ending, err);
    if (status > 0) {
        buf_set_len(&link->ending, 0);
        buf_puts(&link->ending, ending.data);
    }
    return status < 0 ? -1 : 0;
}

static void explain_absence(const struct link *link, struct buf *out)
{
    SCOPED(strvec) launched = {0};
    for (size_t i = 0; i < link->capture.count; i++)
        strvec_push(&launched, link->capture.kernels[i].symbol);
    buf_puts(out, "the program never launched it");
    if (link->ending.len)
        buf_printf(out, " (%s)", link->ending.data);
    buf_puts(out, "; the kernels launched: ");
    list_names(&launched, out);
    buf_puts(out, ". Give it arguments with RUN or GAIA_RUN, or use 'gaia record'");
}

static bool has_launched_sibling(const struct link *link, const char *name)
{
    size_t length = strcspn(name, "<");
    bool found = false;
    for (size_t i = 0; i < link->capture.count && name[length] && !found; i++) {
        SCOPED_TEXT *other = demangle_kernel(link->capture.kernels[i].symbol, NULL);
        found = strncmp(other, name, length + 1) == 0;
    }
    return found;
}

/* Appends the kernel's entry for gaia.contracts, and returns whether it got one. */
static bool write_entry(struct link *link, const char *symbol, struct buf *out)
{
    const struct captured_kernel *kernel = capture_find(&link->capture, symbol);
    SCOPED_TEXT *name = demangle_kernel(symbol, NULL);
    SCOPED(buf) body = {0}, why = {0};
    struct error err;
    if (kernel)
        outside_add(json_object_get(link->outside, symbol),
                    &link->capture.kernels[kernel - link->capture.kernels]);
    if (kernel && kernel->later_count)
        log_note("%s: adding %zu %s that fell outside its contract when a program ran", name,
                 kernel->later_count, kernel->later_count > 1 ? "shapes" : "shape");
    if (!kernel && has_launched_sibling(link, name))
        buf_puts(&why, "the program launched only other instances");
    else if (!kernel)
        explain_absence(link, &why);
    else if (recording_infer(&link->file, kernel, link->settings, &body, &err) < 0)
        buf_puts(&why, err.message);

    bool written = !why.len;
    if (written) {
        sample_store(link->cache, kernel);
        buf_printf(out, "[%s]\n%s", symbol, body.data);
        for (char *rest = body.data, *line; (line = strsep(&rest, "\n"));)
            if (*line && *line != '#')
                buf_printf(&why, " %s", text_skip_space(line));
        log_note("%s: recorded%s", name, buf_str(&why));
    } else {
        strvec_pushf(&link->plan->messages, "%s: original kept: %s", name, why.data);
    }
    return written;
}

/* Returns whether the plan is worth keeping: a failed run may go better next time. */
static bool record(struct link *link)
{
    struct error err;
    for (size_t i = 0; i < link->run_count; i++) {
        if (run_program(link, &link->runs[i], &err) < 0) {
            strvec_pushf(&link->plan->messages, "warning: cannot record '%s': %s",
                         link->order->linked, err.message);
            return false;
        }
    }
    struct buf text = {0};
    bool complete = true;
    for (size_t i = 0; i < link->pending.count; i++)
        complete = write_entry(link, link->pending.items[i], &text) && complete;
    link->plan->recorded = buf_detach(&text);
    return complete || !link->capture.failed;
}

static bool recall(struct link *link, struct hash name)
{
    SCOPED(buf) kept = {0};
    return cache_blob_get(link->cache, CACHE_RECORDINGS, name, &kept) &&
           plan_parse(link->plan, &kept);
}

/* A build that may not run the program takes the latest recording, whatever has fallen outside since. */
static int recall_or_record(struct link *link, struct error *err)
{
    if (list_runs(link, err) < 0 || !(link->cache = cache_open(link->settings, err)))
        return -1;
    struct hash latest = name_of(link), name = latest;
    hash_add_text(&name, "and the launches outside");
    for (size_t i = 0; i < link->pending.count; i++)
        outside_hash(json_object_get(link->outside, link->pending.items[i]), &name);
    bool may_record = settings_is(link->settings, SETTING_MODE, "tune") &&
                      settings_is(link->settings, SETTING_RECORD, "auto");
    bool is_known = recall(link, name) || (!may_record && recall(link, latest));
    if (!is_known && may_record && record(link)) {
        SCOPED(buf) kept = {0};
        plan_format(link->plan, &kept);
        cache_blob_put(link->cache, CACHE_RECORDINGS, name, kept.data, kept.len);
        cache_blob_put(link->cache, CACHE_RECORDINGS, latest, kept.data, kept.len);
    }
    cache_close(link->cache);
    return 0;
}

/* `line` is "SYMBOL KEY". A kernel has a key for each target. */
static void add_pending(struct link *link, const char *line)
{
    size_t length = strcspn(line, " ");
    SCOPED_TEXT *symbol = xmemdup(line, length);
    struct hash key;
    if (strvec_push_unique(&link->pending, symbol))
        json_put_array(link->outside, symbol);
    if (line[length] && hash_from_hex(line + length + 1, &key))
        outside_load(key, json_object_get(link->outside, symbol));
}

int prepare_link(const struct order *order, const struct settings *settings, struct plan *plan,
                 struct error *err)
{
    json_auto_t *outside = json_object();
    struct link link = {order, settings, plan, .outside = outside};
    for (size_t i = 0; i < order->pending.count && !order->is_library; i++)
        add_pending(&link, order->pending.items[i]);
    int status = file_read(order->linked, PROGRAM_MAX_BYTES, &link.file, err);
    if (status == 0 && link.pending.count)
        status = recall_or_record(&link, err);
    if (status == 0)
        status = check_names(&link, err);
    for (size_t i = 0; i < link.run_count; i++)
        strvec_release(&link.runs[i].arguments);
    free(link.runs);
    strvec_release(&link.pending);
    buf_release(&link.file);
    capture_release(&link.capture);
    buf_release(&link.ending);
    return status;
}
