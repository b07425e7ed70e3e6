/*
 * The guard's logic is fixed (assets/guard/), and is compiled once on a machine. This file joins it to
 * the tables of one source file, and to each candidate's object, with every name made private.
 */
#include "wrapper/guard.h"

#include "base/asset.h"
#include "base/file.h"
#include "base/memo.h"
#include "base/text.h"
#include "kernel/candidate.h"
#include "wrapper/guard_tables.h"
#include "wrapper/object.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ASSETS "wrapper/assets/guard/"

void guard_variant_release(struct guard_variant *variant)
{
    contract_release(&variant->contract);
    contract_release(&variant->region);
    for (size_t i = 0; i < GUARD_MAX_CANDIDATES; i++)
        buf_release(&variant->candidates[i].object);
    strvec_release(&variant->singles);
    buf_release(&variant->instruments);
}

typedef int compile_function(const struct toolchain *toolchain, const struct buf *source,
                             struct buf *object, struct error *err);

/* For sources that hold nothing of the user's, and so are few. */
static int compile_once(compile_function *compile, const struct toolchain *toolchain,
                        const struct buf *source, struct buf *object, struct error *err)
{
    struct hash name = hash_bytes(source->data, source->len);
    hash_add_text(&name, toolchain->compiler);
    hash_add_text(&name, toolchain->identity);
    hash_add_text(&name, toolchain->target);
    SCOPED_TEXT *path = xasprintf("%s/%s.guard", toolchain->state_dir, hash_hex(name).text);
    if (memo_load(path, object))
        return 0;
    if (compile(toolchain, source, object, err) < 0)
        return -1;
    (void)memo_store(path, &(struct memo_sources){&(struct strvec){0}}, object->data, object->len,
                     NULL);
    return 0;
}

static int compile_c(const struct toolchain *toolchain, const struct buf *source,
                     struct buf *object, struct error *err)
{
    SCOPED(strvec) argv = {0};
    strvec_pushl(&argv, toolchain->compiler, "-x", "c", "-std=gnu11", "-D_GNU_SOURCE", "-O2",
                 "-fPIC", "-fno-math-errno", "-w", "-c", "-", "-o", "-", NULL);
    if (toolchain_run(&argv, source, ERROR_SYSTEM, object, err) < 0)
        return error_prefix(err, "the guard does not compile");
    return 0;
}

static int compile_instruments(const struct toolchain *toolchain, const struct buf *source,
                               struct buf *object, struct error *err)
{
    SCOPED(kernel) kernel = {.name = xstrdup("the guard")};
    signature_add(&kernel.signature, "order", ELEMENT_U8, true, true);
    struct candidate_job job = {toolchain, &kernel, .source = source->data, .unconfined = true};
    SCOPED(candidate_build) build = {0};
    if (candidate_compile(&job, &build, err) < 0)
        return build.diagnostics ? error_set(err, ERROR_SYSTEM, "the guard does not compile: %s",
                                             build.diagnostics)
                                 : -1;
    buf_add(object, build.object.data, build.object.len);
    return 0;
}

int guard_compile_instruments(const struct toolchain *toolchain, struct buf *object,
                              struct error *err)
{
    SCOPED(buf) source = {0};
    buf_printf(&source, "%s%s", asset_text(ASSETS "instruments.h"),
               asset_text(ASSETS "instruments.hip"));
    return compile_once(compile_instruments, toolchain, &source, object, err);
}

/* Appends a candidate's object, or the instruments', and fills in `code` but for its suffix. */
static int append_code(struct object *payload, const struct buf *data, struct guard_code *code,
                       struct error *err)
{
    SCOPED(object) object = {0};
    if (object_parse(&object, data->data, data->len, err) < 0)
        return -1;
    SCOPED_TEXT *entry = xasprintf("gaia_entry_%s", code->suffix);
    SCOPED_TEXT *registration = xasprintf("gaia_register_%s", code->suffix);
    object_localise(&object, CANDIDATE_ENTRY);
    object_rename(&object, CANDIDATE_ENTRY, entry);
    code->uses_scratch = object_symbol(&object, CANDIDATE_SCRATCH) != NULL;
    static const char *const calls[] = {
        "gaia_hipLaunchKernel",          "gaia_hipMemsetAsync",  "gaia_hipMemsetD32Async",
        "gaia_hipMemcpyAsync",           "gaia_hipGetLastError", "gaia___hipPushCallConfiguration",
        "gaia___hipPopCallConfiguration"};
    for (size_t i = 0; i < ARRAY_SIZE(calls); i++)
        object_rename(&object, calls[i] + strlen("gaia_"), calls[i]);
    code->has_kernels =
        object_defer_constructor(&object, "__hip_module_ctor", registration, "gaia_nothing");
    return object_append(payload, &object, err);
}

static int append_row(struct object *payload, struct guard_row *rows, size_t index,
                      struct error *err)
{
    struct guard_row *row = &rows[index];
    const struct guard_variant *variant = row->variant;
    for (size_t i = 0; i < variant->candidate_count + variant->twin_count; i++) {
        snprintf(row->candidates[i].suffix, sizeof row->candidates[i].suffix, "%zu_%zu", index, i);
        if (append_code(payload, &variant->candidates[i].object, &row->candidates[i], err) < 0)
            return -1;
    }
    for (size_t i = 0; i < index; i++) {
        if (!rows[i].variant->absent && text_equal(rows[i].variant->target, variant->target)) {
            row->instruments = rows[i].instruments;
            return 0;
        }
    }
    snprintf(row->instruments.suffix, sizeof row->instruments.suffix, "%zu", index);
    return append_code(payload, &variant->instruments, &row->instruments, err);
}

static void add_types(struct buf *source)
{
    buf_printf(source, "%s%s", asset_text(ASSETS "instruments.h"), asset_text(ASSETS "tables.h"));
}

/* One source, in which each part may use those before it. Most of it is dropped without tuned code. */
static int load_logic(const struct toolchain *toolchain, bool has_tuned_code, struct object *logic,
                      struct error *err)
{
    static const char *const parts[] = {ASSETS "imports.c", ASSETS "runtime.c", ASSETS "admit.c",
                                        ASSETS "tuned.c",   ASSETS "trial.c",   ASSETS "notes.c",
                                        ASSETS "will.c",    ASSETS "classes.c", ASSETS "hooks.c",
                                        ASSETS "calls.c",   ASSETS "sequence.c"};
    SCOPED(buf) source = {0}, data = {0};
    buf_printf(&source, "#define HAS_TUNED_CODE %d\n", has_tuned_code);
    add_types(&source);
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        buf_puts(&source, asset_text(parts[i]));
    if (compile_once(compile_c, toolchain, &source, &data, err) < 0)
        return -1;
    return object_parse(logic, data.data, data.len, err);
}

static int load_tables(const struct guard_row *rows, size_t count,
                       const struct toolchain *toolchain, struct object *tables, struct error *err)
{
    SCOPED(buf) source = {0}, data = {0};
    add_types(&source);
    if (guard_tables_format(rows, count, &source, err) < 0 ||
        compile_c(toolchain, &source, &data, err) < 0)
        return -1;
    return object_parse(tables, data.data, data.len, err);
}

int guard_build(const struct guard_variant *const *variants, size_t count,
                const struct toolchain *toolchain, struct buf *payload, struct error *err)
{
    struct guard_row *rows = xcalloc(count, sizeof *rows);
    bool has_tuned_code = false;
    for (size_t i = 0; i < count; i++) {
        rows[i].variant = variants[i];
        has_tuned_code = has_tuned_code || !variants[i]->absent;
    }
    SCOPED(object) guard = {0}, tables = {0};
    int status = load_logic(toolchain, has_tuned_code, &guard, err);
    for (size_t i = 0; i < count && status == 0; i++)
        if (!variants[i]->absent)
            status = append_row(&guard, rows, i, err);
    if (status == 0)
        status = load_tables(rows, count, toolchain, &tables, err);
    if (status == 0)
        status = object_append(&tables, &guard, err);
    if (status == 0) {
        object_localise(&tables, "");
        object_write(&tables, payload);
    }
    free(rows);
    return status;
}
