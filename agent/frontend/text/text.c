/* Loads a description or a manifest, and keeps the manifest in the cache and beside the output. */
#include "base/text.h"
#include "agent/frontend/text/inquiry.h"
#include "agent/frontend/text/sample.h"
#include "base/file.h"
#include "base/log.h"
#include "cache/cache.h"
#include "compiler/ir/ir.h"

#include <stdlib.h>
#include <string.h>

#define LONGEST_DESCRIPTION (64 << 10)
/* Raise it when the checks on a manifest get stricter, so that cached ones are made again. */
#define INQUIRY_VERSION 1
#define SUFFIX ".manifest.md"

/*
 * Writes k.manifest.md beside k.hip, with `infix` after the k, unless the output is no file. Sets
 * `*path` to what was written. A manifest that the user has edited is never replaced.
 */
static int write_manifest(const char *output, const char *infix, const char *text, char **path,
                          struct error *err)
{
    if (!output || text_starts_with(output, "/dev/"))
        return 0;
    SCOPED(buf) old = {0};
    *path = xasprintf("%.*s%s" SUFFIX, (int)(strlen(output) - strlen(path_extension(output))),
                      output, infix);
    if (file_exists(*path) && (file_read_text(*path, LONGEST_MANIFEST, &old, NULL) < 0 ||
                               !text_manifest_is_sealed(buf_str(&old)))) {
        log_warning("'%s' has been edited, so it is left alone; to use it, give it as --reference",
                    *path);
        text_replace(path, xasprintf("%s.new.md", *path));
    }
    return text_equal(old.data, text) ? 0 : file_write(*path, text, strlen(text), err);
}

/* Writes each reading as a manifest, so that the user can choose one by giving it back. */
static void offer_readings(json_t *paths, const struct inquiry *inquiry)
{
    for (unsigned i = 0; i < inquiry->sound; i++) {
        SCOPED(buf) text = {0};
        SCOPED_TEXT *path = NULL;
        text_manifest_format(&inquiry->manifests[i], &text);
        if (write_manifest(inquiry->spec->output, i ? ".second" : ".first", text.data, &path,
                           NULL) == 0 &&
            path) {
            log_note("the %s reading is in '%s'; if it is what you meant, give it as --reference",
                     i ? "second" : "first", path);
            json_array_append_new(paths, json_text(path));
        }
    }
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
        text_manifest_format(&inquiry.manifests[0], manifest);
    if (status < 0 && inquiry.sound)
        offer_readings(json_put_array(frontend->report, "readings"), &inquiry);
    frontend->rejected = inquiry.disputed;
    struct model_usage usage = model_total_usage(model);
    model_usage_put(&usage, json_put_object(frontend->report, "reading_cost"));
    frontend->dollars = model_charge(model, 0);
    text_manifest_release(&inquiry.manifests[0]);
    text_manifest_release(&inquiry.manifests[1]);
    model_close(model);
    return status;
}

static int find_manifest(struct frontend *frontend, const struct frontend_spec *spec,
                         const char *description, struct buf *manifest, struct error *err)
{
    SCOPED_TEXT *trimmed = text_trimmed(description, strlen(description));
    struct hash name = {0};
    hash_add_int(&name, INQUIRY_VERSION);
    hash_add_text(&name, trimmed);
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
    SCOPED(text_manifest) manifest = {0};
    text_manifest_parse(&manifest, text);
    struct reading reading = {&frontend->kernel, &frontend->contract};
    int status = manifest.ir ? reading_open(&reading, &manifest, spec, &frontend->toolchain, err)
                             : error_set(err, ERROR_INPUT, "it has no fenced ir block");
    if (status == 0)
        status = example_check_all(&manifest.examples, &reading, err);
    add_to_report(frontend->report, &manifest, path);
    ir_free(reading.ir);
    return status;
}

int text_reference_load(struct frontend *frontend, const struct frontend_spec *spec,
                        const char *text, struct error *err)
{
    if (text_manifest_is_one(text) || text_ends_with(spec->path, SUFFIX))
        return load_manifest(frontend, spec, text, spec->path, err);
    if (!*text_skip_space(text))
        return error_set(err, ERROR_INPUT, "the description is empty");
    if (strlen(text) > LONGEST_DESCRIPTION)
        return error_set(err, ERROR_INPUT,
                         "the description is too long: %zu KiB, where one kernel may have %d",
                         strlen(text) >> 10, LONGEST_DESCRIPTION >> 10);
    SCOPED(buf) manifest = {0};
    SCOPED_TEXT *path = NULL;
    int status = find_manifest(frontend, spec, text, &manifest, err);
    if (status == 0 && manifest.len &&
        (write_manifest(spec->output, "", manifest.data, &path, err) < 0 ||
         load_manifest(frontend, spec, manifest.data, path, err) < 0))
        status = -1;
    if (status == 0 && manifest.len)
        sizes_warn_of_dropped(text, manifest.data, &frontend->contract);
    if (status == 0 && path)
        log_note("the kernel will be correct relative to '%s'; check its assumptions", path);
    return status;
}
