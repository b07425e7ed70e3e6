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
#include "wrapper/jobserver.h"
#include "wrapper/object.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define OBJECT_MAX_BYTES ((size_t)4 << 30)

/* Where the compiler chose the GPU, the names in the object's offload bundle tell which. */
static void read_targets(const char *path, struct strvec *targets)
{
    static const char triple[] = "-amdgcn-amd-amdhsa--";
    struct buf data = {0};
    (void)file_read(path, OBJECT_MAX_BYTES, &data, NULL);
    const char *at = buf_str(&data), *end = at + data.len;
    while ((at = memmem(at, (size_t)(end - at), triple, sizeof triple - 1))) {
        at += sizeof triple - 1;
        size_t length = strspn(at, "abcdefghijklmnopqrstuvwxyz0123456789");
        /* In a bundle's table a name is not terminated, but its length stands before it. */
        const char *name = at - (sizeof triple - 1) - strlen("hipv4");
        if (name - buf_str(&data) >= 8 && text_starts_with(name, "hipv4") &&
            (unsigned char)name[-8] > at - name &&
            (size_t)(name + (unsigned char)name[-8] - at) < length)
            length = (size_t)(name + (unsigned char)name[-8] - at);
        char *target = xmemdup(at, length);
        strvec_push_unique(targets, target);
        free(target);
    }
    buf_release(&data);
}

/* The search for one order's plan, which may begin while the compiler is still at work. */
struct lookup {
    struct order order;
    struct buf answer;
    bool has_looked, is_found, has_asked;
    struct question question;
};

static bool has_targets(const struct order *order)
{
    return order->targets.count && !strvec_contains(&order->targets, "native");
}

static void describe_order(const struct build *build, const struct argument *source,
                           struct order *order)
{
    *order = (struct order){.dir = path_absolute("."),
                            .source = xstrdup(source->value),
                            .contracts = recorded_locate(source->value)};
    strvec_extend(&order->command, &build->line.compiler);
    command_line_select(&build->line, ROLES_CODE, &order->command);
    command_line_targets(&build->line, &order->targets);
    struct strvec fields = {0};
    manifest_kernel_fields(&build->manifest, &fields);
    for (size_t i = 0; i < fields.count; i++)
        manifest_add_field(&order->manifest, fields.items[i]);
    strvec_release(&fields);
}

static bool look(const struct build *build, struct lookup *lookup)
{
    if (!lookup->has_looked)
        lookup->is_found = direct_find(
            &build->settings, order_hash(&lookup->order, &build->settings), &lookup->answer);
    lookup->has_looked = true;
    return lookup->is_found;
}

static void ask(struct build *build, struct lookup *lookup)
{
    char *path = build_temp_path(build, "order");
    struct buf text = {0};
    struct strvec arguments = {0};
    struct error err;
    order_format(&lookup->order, &text);
    if (path && file_write(path, text.data, text.len, &err) == 0) {
        strvec_pushl(&arguments, "--order", path, NULL);
        build_ask(build, &arguments, &lookup->question);
    } else if (path) {
        log_warning("%s; keeping the original kernels", err.message);
    }
    lookup->has_asked = true;
    strvec_release(&arguments);
    buf_release(&text);
    free(path);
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
    noted.matched = plan->matched;
    noted.pending = plan->pending;
    struct buf text = {0};
    order_format(&noted, &text);
    object_add_note(object, ORDER_SECTION, &text, false);
    buf_release(&text);
    free(noted.dir);
}

static int merge(const struct order *order, const struct plan *plan, const char *path,
                 struct error *err)
{
    bool needs_note = !order->at_link && (plan->matched.count || plan->pending.count);
    if (!plan->payload.len && !needs_note)
        return 0;
    struct object object, payload = {0};
    int status = object_read(&object, path, err);
    if (status == 0 && plan->payload.len)
        status = object_parse(&payload, plan->payload.data, plan->payload.len, err) < 0
                     ? -1
                     : object_append(&object, &payload, err);
    if (status == 0 && needs_note)
        add_order_note(&object, order, plan, path);
    if (status == 0 && !order->at_link && plan->signatures.len)
        object_add_note(&object, SIGNATURE_SECTION, &plan->signatures, true);
    if (status == 0)
        status = object_save(&object, path, err);
    object_release(&payload);
    object_release(&object);
    return status;
}

static int apply(struct build *build, struct lookup *lookup, const char *path, struct strvec *keys,
                 bool *tuned)
{
    const struct order *order = &lookup->order;
    struct plan plan = {0};
    struct error err;
    int status = 0;
    if (!look(build, lookup)) {
        build_set_outdated(path);
        if (!lookup->has_asked)
            ask(build, lookup);
        status = build_hear(build, &lookup->question, &lookup->answer);
        build_set_current(path);
    }
    const struct buf answer = lookup->answer;
    if (status == 0 && answer.len &&
        (plan_parse(&plan, answer.data, answer.len, &err) < 0 ||
         merge(order, &plan, path, &err) < 0)) {
        log_warning("%s: keeping the original kernels: %s", order->source, err.message);
        status = settings_is(&build->settings, SETTING_MODE, "require");
    } else if (plan.payload.len) {
        *tuned = true;
    }
    for (size_t i = 0; i < plan.messages.count; i++)
        log_note("%s", plan.messages.items[i]);
    strvec_extend(keys, &plan.keys);
    plan_release(&plan);
    return status;
}

int compile_apply(struct build *build, const struct order *order, const char *path,
                  struct strvec *keys, bool *tuned)
{
    struct lookup lookup = {*order};
    int status = apply(build, &lookup, path, keys, tuned);
    buf_release(&lookup.answer);
    return status;
}

static void lookup_release(struct lookup *lookup)
{
    build_withdraw(&lookup->question);
    order_release(&lookup->order);
    buf_release(&lookup->answer);
}

/* After an edit, finding the kernel's key takes half as long as compiling, so a spare core does it
 * meanwhile. */
static int compile_and_look(struct build *build, const struct strvec *argv, struct lookup *lookup)
{
    struct jobserver server = {.fd = -1};
    if (has_targets(&lookup->order) && !look(build, lookup) && process_core_count() > 1 &&
        settings_number(&build->settings, SETTING_JOBS) != 1 && jobserver_acquire(&server, 2) == 2)
        ask(build, lookup);
    int status = build_run(argv);
    jobserver_release(&server);
    return status;
}

static int finish(struct build *build, const struct argument *source, struct lookup *lookup,
                  const char *path, struct strvec *keys)
{
    struct order *order = &lookup->order;
    if (!build_is_file(path))
        return 0;
    if (!has_targets(order)) {
        strvec_release(&order->targets);
        read_targets(path, &order->targets);
    }
    bool tuned = false;
    int status = apply(build, lookup, path, keys, &tuned);
    char *product = command_line_object(&build->line, source);
    char *depfile = command_line_depfile(&build->line, product);
    if (depfile && order->contracts)
        depfile_add(depfile, order->contracts);
    free(depfile);
    free(product);
    return status;
}

int compile_marked(struct build *build, const struct strvec *argv, const struct argument *source,
                   const char *path, struct strvec *keys)
{
    struct lookup lookup = {0};
    describe_order(build, source, &lookup.order);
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

/* hipcc overlooks the options in a response file, targets among them, and spoils its accents. */
static void spell_out(const struct build *build, struct strvec *argv)
{
    const struct command_line *line = &build->line;
    struct buf text = {0};
    strvec_join(&line->words, " ", &text);
    if (line->is_hipcc && text.len < BUILD_LONGEST_COMMAND) {
        strvec_extend(argv, &line->compiler);
        strvec_extend(argv, &line->words);
    } else {
        strvec_extend(argv, &build->command);
    }
    /* Nothing can be added to bitcode. */
    if (line->lto)
        strvec_push(argv, "-fno-lto");
    buf_release(&text);
}

int compile_run(struct build *build)
{
    const struct command_line *line = &build->line;
    const char *outer = NULL;
    int status = BUILD_UNMARKED;
    bool compiled = false;
    for (const struct argument *source = line->arguments; source < line->arguments + line->count;
         source++) {
        if (!build_is_marked(build, source))
            continue;
        struct lookup lookup = {0};
        describe_order(build, source, &lookup.order);
        /* One run of the compiler makes all the line's objects. */
        if (status == BUILD_UNMARKED) {
            if ((outer = compiler_outer_cache()))
                log_warning(
                    "%s runs before gaia-cc and may serve stale objects; write 'gaia-cc %s hipcc'",
                    outer, outer);
            struct strvec argv = {0};
            spell_out(build, &argv);
            status = compile_and_look(build, &argv, &lookup);
            strvec_release(&argv);
            compiled = status == 0;
        }
        if (compiled && finish_object(build, source, &lookup) != 0)
            status = 1;
        lookup_release(&lookup);
    }
    return status;
}
