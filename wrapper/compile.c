/*
 * A marked source is compiled exactly as it was asked for, so its diagnostics, depfile and debug
 * information are the compiler's own. The payload is then added to the finished object.
 */
#include "wrapper/build.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "cache/direct.h"
#include "kernel/recorded.h"
#include "wrapper/compiler.h"
#include "wrapper/depfile.h"
#include "wrapper/device_code.h"
#include "wrapper/jobserver.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The search for one order's plan, which may begin while the compiler is still at work. */
struct lookup {
    struct order order;
    struct question question;
    char *object; /* where `gaia prepare` awaits the object; NULL until it has been asked */
    struct plan plan;
};

static void describe_order(const struct build *build, const struct argument *source,
                           struct order *order)
{
    *order = (struct order){.dir = path_absolute("."),
                            .source = xstrdup(source->value),
                            .contracts = recorded_locate(source->value)};
    strvec_extend(&order->command, &build->line.compiler);
    command_line_select(&build->line, ROLES_CODE, &order->command);
    command_line_targets(&build->line, &order->targets);
    if (strvec_contains(&order->targets, "native"))
        strvec_release(&order->targets);
    struct strvec fields = {0};
    manifest_kernel_fields(&build->manifest, &fields);
    for (size_t i = 0; i < fields.count; i++)
        manifest_add_field(&order->manifest, fields.items[i]);
    strvec_release(&fields);
}

static void ask(struct build *build, struct lookup *lookup)
{
    char *path = build_temp_path(build, "order");
    struct buf text = {0};
    struct strvec arguments = {0};
    struct error err;
    order_format(&lookup->order, &text);
    if (path && file_write(path, text.data, text.len, &err) == 0) {
        lookup->object = build_temp_path(build, "object");
        strvec_pushl(&arguments, "--order", path, "--object", lookup->object, NULL);
        build_ask(build, &arguments, &lookup->question);
    } else if (path) {
        log_warning("%s; keeping the original kernels", err.message);
    }
    strvec_release(&arguments);
    buf_release(&text);
    free(path);
}

static int ask_and_hear(struct build *build, struct lookup *lookup, const char *path,
                        struct buf *answer)
{
    build_set_outdated(path);
    if (!lookup->object)
        ask(build, lookup);
    char *absolute = path_absolute(path);
    if (lookup->object && symlink(absolute, lookup->object) < 0) {
        log_warning("cannot write '%s': %s; keeping the original kernels", lookup->object,
                    strerror(errno));
        build_withdraw(&lookup->question);
    }
    free(absolute);
    int status = build_hear(build, &lookup->question, answer);
    build_set_current(path);
    return status;
}

/* `to` as seen from the folder of `file`, so that the object does not say where it was built. */
static char *relative_to_file(const char *file, const char *to)
{
    char *absolute = path_absolute(file), *from = path_dir(absolute);
    struct buf out = {0};
    size_t length = strlen(from);
    for (; length > 1 && (strncmp(from, to, length) != 0 || (to[length] && to[length] != '/'));) {
        length = (size_t)((char *)memrchr(from, '/', length) - from);
        buf_puts(&out, "../");
    }
    buf_printf(&out, "./%s", to + length);
    free(from);
    free(absolute);
    return buf_detach(&out);
}

static void add_order_note(struct object *object, const struct order *order,
                           const struct plan *plan, const char *path)
{
    struct order noted = plan->pending.count ? *order : (struct order){0};
    noted.dir = plan->pending.count ? relative_to_file(path, order->dir) : NULL;
    noted.contracts = NULL;
    noted.targets = plan->pending.count ? plan->targets : (struct strvec){0};
    noted.matched = plan->matched;
    noted.pending = plan->pending;
    struct buf text = {0};
    order_format(&noted, &text);
    object_add_note(object, ORDER_SECTION, &text, false);
    buf_release(&text);
    free(noted.dir);
}

static int merge(struct object *object, const struct order *order, const struct plan *plan,
                 const char *path, struct error *err)
{
    bool needs_note = !order->at_link && (plan->matched.count || plan->pending.count);
    if (!plan->payload.len && !needs_note)
        return 0;
    struct object payload = {0};
    int status = 0;
    if (plan->payload.len)
        status = object_parse(&payload, plan->payload.data, plan->payload.len, err) < 0
                     ? -1
                     : object_append(object, &payload, err);
    if (status == 0 && needs_note)
        add_order_note(object, order, plan, path);
    if (status == 0 && !order->at_link && plan->signatures.len)
        object_add_note(object, SIGNATURE_SECTION, &plan->signatures, true);
    if (status == 0)
        status = object_save(object, path, err);
    object_release(&payload);
    return status;
}

static int keep_originals(const struct build *build, struct lookup *lookup, const struct error *why)
{
    log_warning("%s: keeping the original kernels: %s", lookup->order.source, why->message);
    buf_release(&lookup->plan.payload);
    lookup->plan.try_again |= error_tells_of_shortage(why->message);
    return settings_is(&build->settings, SETTING_MODE, "require");
}

/*
 * A plan is filed under the device code of the object that it was made for. So whatever the index
 * fails to watch, it cannot hand a winner to other code than it was judged against.
 */
static int apply(struct build *build, struct lookup *lookup, const char *path, struct strvec *keys)
{
    const struct order *order = &lookup->order;
    struct plan *plan = &lookup->plan;
    struct object object;
    struct error err;
    if (object_read(&object, path, &err) < 0)
        return keep_originals(build, lookup, &err);
    struct hash device_code = device_code_hash(&object);
    struct buf answer = {0};
    int status = 0;
    if (direct_find(&build->settings, order_hash(order, &build->settings, &device_code), &answer))
        build_withdraw(&lookup->question);
    else
        status = ask_and_hear(build, lookup, path, &answer);
    plan->try_again = !answer.len;
    if (status == 0 && answer.len &&
        (plan_parse(plan, answer.data, answer.len, &err) < 0 ||
         merge(&object, order, plan, path, &err) < 0))
        status = keep_originals(build, lookup, &err);
    for (size_t i = 0; i < plan->messages.count; i++)
        log_note("%s", plan->messages.items[i]);
    strvec_extend(keys, &plan->keys);
    buf_release(&answer);
    object_release(&object);
    return status;
}

static void lookup_release(struct lookup *lookup)
{
    build_withdraw(&lookup->question);
    order_release(&lookup->order);
    plan_release(&lookup->plan);
    free(lookup->object);
}

int compile_apply(struct build *build, const struct order *order, const char *path,
                  struct strvec *keys, bool *tuned)
{
    struct lookup lookup = {*order};
    int status = apply(build, &lookup, path, keys);
    *tuned = lookup.plan.payload.len > 0;
    lookup.order = (struct order){0};
    lookup_release(&lookup);
    return status;
}

static bool foresees_miss(const struct build *build, const struct order *order)
{
    struct buf nothing = {0};
    bool found = direct_find(&build->settings, order_hash(order, &build->settings, NULL), &nothing);
    buf_release(&nothing);
    return !found;
}

/* After an edit, finding the kernel's key takes half as long as compiling, so a spare core does it
 * meanwhile. */
static int compile_and_look(struct build *build, const struct strvec *argv, struct lookup *lookup)
{
    struct jobserver server = {.fd = -1};
    if (lookup->order.targets.count && process_core_count() > 1 &&
        settings_number(&build->settings, SETTING_JOBS) != 1 &&
        foresees_miss(build, &lookup->order) && jobserver_acquire(&server, 2) == 2)
        ask(build, lookup);
    int status = build_run(argv);
    jobserver_release(&server);
    return status;
}

/* `lookup` is NULL for a source with no mark, whose kernels a setting may yet name. */
static void complete_depfile(const struct build *build, const struct argument *source,
                             const struct lookup *lookup)
{
    char *product = command_line_object(&build->line, source);
    char *depfile = command_line_depfile(&build->line, product);
    struct strvec inputs = {0};
    build_list_settings(build, &inputs);
    if (lookup && lookup->order.contracts)
        strvec_push(&inputs, lookup->order.contracts);
    if (lookup)
        strvec_extend(&inputs, &lookup->plan.inputs);
    /* A file that is never there has the object made again. Dating it back could stop the link. */
    if (lookup && lookup->plan.try_again)
        strvec_push(&inputs, "gaia-could-not-finish");
    for (size_t i = 0; depfile && i < inputs.count; i++)
        depfile_add(depfile, inputs.items[i]);
    strvec_release(&inputs);
    free(depfile);
    free(product);
}

static int finish(struct build *build, const struct argument *source, struct lookup *lookup,
                  const char *path, struct strvec *keys)
{
    if (!build_is_file(path))
        return 0;
    int status = apply(build, lookup, path, keys);
    complete_depfile(build, source, lookup);
    return status;
}

/* clang puts a hash of its command into the device code, and this command names a temporary file. */
static void add_compilation_id(const struct build *build, const struct argument *source,
                               struct strvec *argv)
{
    char *path = path_absolute(source->value);
    struct hash hash = hash_bytes(path, strlen(path));
    hash_add_int(&hash, (int64_t)source->first);
    bool is_stated = false;
    for (size_t i = 0; i < build->line.words.count; i++) {
        hash_add_text(&hash, build->line.words.items[i]);
        is_stated = is_stated || strstr(build->line.words.items[i], "-cuid=");
    }
    if (!is_stated)
        strvec_pushf(argv, "-cuid=%s", hash_hex(hash).text);
    free(path);
}

int compile_marked(struct build *build, struct strvec *argv, const struct argument *source,
                   const char *path, struct strvec *keys)
{
    struct lookup lookup = {0};
    describe_order(build, source, &lookup.order);
    if (lookup.order.targets.count)
        add_compilation_id(build, source, argv);
    int status = compile_and_look(build, argv, &lookup);
    if (status == 0)
        status = finish(build, source, &lookup, path, keys);
    lookup_release(&lookup);
    return status;
}

static int finish_object(struct build *build, const struct argument *source, struct lookup *lookup)
{
    char *path = command_line_object(&build->line, source);
    struct strvec keys = {0};
    int status = finish(build, source, lookup, path, &keys);
    if (status == 0)
        build_watch(build, &keys, path);
    else if (build_is_file(path))
        unlink(path);
    strvec_release(&keys);
    free(path);
    return status;
}

static int compile_line(struct build *build, struct lookup *lookup)
{
    const struct command_line *line = &build->line;
    const char *outer = compiler_outer_cache();
    if (outer)
        log_warning("%s runs before gaia-cc and may serve stale objects; write 'gaia-cc %s hipcc'",
                    outer, outer);
    struct strvec argv = {0};
    strvec_extend(&argv, &line->compiler);
    strvec_extend(&argv, &line->words);
    if (!line->is_hipcc || build_spell(build, &argv) < 0) {
        strvec_release(&argv);
        strvec_extend(&argv, &build->command);
    }
    /* Nothing can be added to bitcode. */
    if (line->lto)
        strvec_push(&argv, "-fno-lto");
    int status = compile_and_look(build, &argv, lookup);
    strvec_release(&argv);
    return status;
}

/* One run of the compiler makes all the line's objects. */
static int compile_marked_sources(struct build *build, const enum scan_finding *findings)
{
    const struct command_line *line = &build->line;
    int status = BUILD_UNMARKED;
    bool compiled = false;
    for (size_t i = 0; i < line->count; i++) {
        if (findings[i] != SCAN_MARKS)
            continue;
        struct lookup lookup = {0};
        describe_order(build, &line->arguments[i], &lookup.order);
        if (status == BUILD_UNMARKED) {
            status = compile_line(build, &lookup);
            compiled = status == 0;
        }
        /* Where another source failed, this one's object may be there without its tuned code. */
        char *path = command_line_object(line, &line->arguments[i]);
        if (!compiled && build_is_file(path))
            build_set_outdated(path);
        free(path);
        if (compiled && finish_object(build, &line->arguments[i], &lookup) != 0)
            status = 1;
        lookup_release(&lookup);
    }
    return status;
}

static bool has_settings_to_list(const struct build *build)
{
    struct strvec files = {0};
    build_list_settings(build, &files);
    bool any = files.count && command_line_count(&build->line, ROLE_BIT(ROLE_DEPFILE));
    strvec_release(&files);
    return any;
}

int compile_run(struct build *build)
{
    const struct command_line *line = &build->line;
    bool lists_settings = has_settings_to_list(build), has_work = false;
    if (!lists_settings && settings_is(&build->settings, SETTING_MODE, "off"))
        return BUILD_UNMARKED;
    enum scan_finding *findings = xcalloc(line->count + 1, sizeof *findings);
    for (size_t i = 0; i < line->count; i++) {
        findings[i] = build_scan(build, &line->arguments[i]);
        if (findings[i] == SCAN_MARKS || (findings[i] == SCAN_KERNELS && lists_settings)) {
            char *path = command_line_object(line, &line->arguments[i]);
            build_begin_output(path);
            free(path);
            has_work = true;
        }
    }
    int status = compile_marked_sources(build, findings);
    if (status == BUILD_UNMARKED && has_work)
        status = build_run(&build->command);
    for (size_t i = 0; i < line->count && status == 0 && lists_settings; i++)
        if (findings[i] == SCAN_KERNELS)
            complete_depfile(build, &line->arguments[i], NULL);
    free(findings);
    return status;
}
