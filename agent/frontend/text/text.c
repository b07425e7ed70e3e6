/* Loads a description or a manifest, and keeps the manifest in the cache and beside the output. */
#include "agent/frontend/text/text.h"

#include "agent/frontend/text/inquiry.h"
#include "agent/frontend/text/sample.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "cache/cache.h"
#include "compiler/ir/ir.h"

#include <stdlib.h>
#include <string.h>

#define LONGEST_DESCRIPTION (64 << 10)
#define LONGEST_MANIFEST (4 << 20)
/* Raise it when the checks on a manifest get stricter, so that cached ones are made again. */
#define INQUIRY_VERSION 1
#define SUFFIX ".manifest.md"

/* k.manifest.md beside k.hip; NULL where the output is no file. */
static char *manifest_path(const char *output)
{
    if (!output || text_starts_with(output, "/dev/"))
        return NULL;
    int stem = (int)(strlen(output) - strlen(path_extension(output)));
    return xasprintf("%.*s" SUFFIX, stem, output);
}

/* Returns the path that was written. A manifest that the user has edited is never replaced. */
static char *write_manifest(const char *wanted, const char *text, struct error *err)
{
    struct buf old = {0};
    bool edited =
        file_exists(wanted) && (file_read_text(wanted, LONGEST_MANIFEST, &old, NULL) < 0 ||
                                !text_manifest_is_sealed(buf_str(&old)));
    char *path = edited ? xasprintf("%s.new.md", wanted) : xstrdup(wanted);
    if (edited)
        log_warning("'%s' has been edited, so it is left alone; to use it, give it as --reference",
                    wanted);
    if (!text_equal(old.data, text) && file_write(path, text, strlen(text), err) < 0) {
        free(path);
        path = NULL;
    }
    buf_release(&old);
    return path;
}

/* Writes each reading as a manifest, so that the user can choose one by giving it back. */
static void offer_readings(struct frontend *frontend, const struct inquiry *inquiry)
{
    char *base = manifest_path(inquiry->spec->output);
    json_t *paths = json_put_array(frontend->report, "readings");
    for (unsigned i = 0; base && i < inquiry->readings; i++) {
        struct buf text = {0};
        struct error err;
        text_manifest_format(i ? &inquiry->second : &inquiry->first, &text);
        char *wanted = xasprintf("%.*s.%s" SUFFIX, (int)(strlen(base) - strlen(SUFFIX)), base,
                                 i ? "second" : "first");
        char *path = write_manifest(wanted, text.data, &err);
        if (path)
            log_note("the %s reading is in '%s'; if it is what you meant, give it as --reference",
                     i ? "second" : "first", path);
        json_array_append_new(paths, json_text(path));
        free(path);
        free(wanted);
        buf_release(&text);
    }
    free(base);
}

static int ask_model(struct frontend *frontend, const struct frontend_spec *spec,
                     const char *description, struct buf *manifest, struct error *err)
{
    if (!settings_is(spec->settings, SETTING_MODE, "tune"))
        return error_set(err, ERROR_SYSTEM,
                         "its manifest is not cached, and GAIA_MODE forbids tuning");
    struct model *model = model_open(spec->settings, err);
    if (!model)
        return error_prefix(err, "a description in words needs a model");
    /* The user's clauses apply to the kernel, not to what is cached for the description. */
    struct frontend_spec plain = *spec;
    plain.clauses = NULL;
    struct inquiry inquiry = {&plain, &frontend->toolchain, model, description};
    int status = inquiry_run(&inquiry, err);
    if (status == 0)
        text_manifest_format(&inquiry.first, manifest);
    if (status < 0 && inquiry.readings)
        offer_readings(frontend, &inquiry);
    frontend->rejected = inquiry.disputed;
    struct model_usage usage = model_total_usage(model);
    model_usage_put(&usage, json_put_object(frontend->report, "reading_cost"));
    frontend->dollars = model_charge(model, 0);
    inquiry_release(&inquiry);
    model_close(model);
    return status;
}

static int find_manifest(struct frontend *frontend, const struct frontend_spec *spec,
                         const char *description, struct buf *manifest, struct error *err)
{
    char *trimmed = text_trimmed(description, strlen(description));
    struct hash name = {0};
    hash_add_int(&name, INQUIRY_VERSION);
    hash_add_text(&name, trimmed);
    free(trimmed);
    if (spec->cache && cache_blob_get(spec->cache, CACHE_MANIFESTS, name, manifest))
        return 0;
    if (spec->prompt) {
        inquiry_show_prompt(description, spec->prompt);
        return 0;
    }
    if (ask_model(frontend, spec, description, manifest, err) < 0)
        return -1;
    if (spec->cache)
        cache_blob_put(spec->cache, CACHE_MANIFESTS, name, manifest->data, manifest->len);
    return 0;
}

static void add_to_report(json_t *report, const struct text_manifest *manifest, const char *path)
{
    json_t *json = json_put_object(report, "manifest");
    json_put_text(json, "path", path);
    json_put_text(json, "note", "correctness is relative to this manifest, not to the description");
    json_put_text(json, "algorithm", manifest->algorithm);
    json_t *assumptions = json_put_array(json, "assumptions");
    for (size_t i = 0; i < manifest->assumptions.count; i++)
        json_array_append_new(assumptions, json_text(manifest->assumptions.items[i]));
    json_put_text(json, "language", manifest->c ? "c" : "ir");
    json_put_int(json, "examples", (int64_t)manifest->examples.count);
    json_put_text(json, "checked", manifest->checked);
}

static int load_manifest(struct frontend *frontend, const struct frontend_spec *spec,
                         const char *text, const char *path, struct error *err)
{
    struct text_manifest manifest;
    text_manifest_parse(&manifest, text);
    struct reading reading = {&frontend->kernel, &frontend->contract};
    int status = manifest.ir ? reading_open(&reading, &manifest, spec, &frontend->toolchain, err)
                             : error_set(err, ERROR_INPUT, "it has no fenced ir block");
    for (size_t i = 0; status == 0 && i < manifest.examples.count; i++)
        status = example_check(manifest.examples.items[i], &reading, err) == EXAMPLE_HOLDS ? 0 : -1;
    add_to_report(frontend->report, &manifest, path);
    ir_free(reading.ir);
    text_manifest_release(&manifest);
    return status;
}

static int load_description(struct frontend *frontend, const struct frontend_spec *spec,
                            const struct buf *description, struct error *err)
{
    if (!*text_skip_space(buf_str(description)))
        return error_set(err, ERROR_INPUT, "the description is empty");
    if (description->len > LONGEST_DESCRIPTION)
        return error_set(err, ERROR_INPUT,
                         "the description is too long: %zu KiB, where one kernel may have %d",
                         description->len >> 10, LONGEST_DESCRIPTION >> 10);
    struct buf manifest = {0};
    char *wanted = manifest_path(spec->output), *path = NULL;
    int status = find_manifest(frontend, spec, description->data, &manifest, err);
    if (status == 0 && manifest.len && wanted) {
        path = write_manifest(wanted, manifest.data, err);
        status = path ? 0 : -1;
    }
    if (status == 0 && manifest.len)
        status = load_manifest(frontend, spec, manifest.data, path, err);
    if (status == 0 && path)
        log_note("the kernel will be correct relative to '%s'; check its assumptions", path);
    free(path);
    free(wanted);
    buf_release(&manifest);
    return status;
}

int text_reference_load(struct frontend *frontend, const struct frontend_spec *spec,
                        struct error *err)
{
    struct buf text = {0};
    int status = file_read_text(spec->path, LONGEST_MANIFEST, &text, err);
    if (status == 0) {
        bool is_manifest =
            text_manifest_is_one(buf_str(&text)) || text_ends_with(spec->path, SUFFIX);
        status = is_manifest ? load_manifest(frontend, spec, buf_str(&text), spec->path, err)
                             : load_description(frontend, spec, &text, err);
        if (status < 0)
            error_prefix(err, "%s", spec->path);
    }
    buf_release(&text);
    return status;
}
