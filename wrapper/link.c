/*
 * The link. A line with marked sources is split into compiles and a link. Then, if an object has
 * kernels that wait for a contract, the program just linked is run to record them, copies of those
 * objects get their tuned code, and the program is linked again from the copies.
 */
#include "wrapper/build.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "kernel/recorded.h"
#include "wrapper/link_inputs.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct link {
    struct build *build;
    const char *output;
    struct strvec *objects; /* for command_line_split_link() */
    struct link_inputs inputs;
    struct strvec keys;
};

static int compile_source(struct link *link, size_t index, bool marked)
{
    struct build *build = link->build;
    const struct argument *source = &build->line.arguments[index];
    char *path = build_temp_path(build, "source.o");
    if (!path)
        return BUILD_UNMARKED;
    struct strvec argv = {0};
    command_line_split_compile(&build->line, source, path, &argv);
    if (marked && build->line.lto)
        strvec_push(&argv, "-fno-lto");
    int status = BUILD_UNMARKED;
    if (build_spell(build, &argv) == 0)
        status =
            marked ? compile_marked(build, &argv, source, path, &link->keys) : build_run(&argv);
    link_inputs_add(&link->inputs, index, path);
    strvec_take(&link->objects[index], path);
    strvec_release(&argv);
    return status;
}

/* hipcc takes an object that follows a source for a source, so all are compiled apart, or none. */
static int compile_sources(struct link *link)
{
    const struct command_line *line = &link->build->line;
    bool *marked = xcalloc(line->count + 1, sizeof *marked), needed = false;
    for (size_t i = 0; i < line->count; i++) {
        marked[i] = build_scan(link->build, &line->arguments[i]) == SCAN_MARKS;
        needed = needed || marked[i];
    }
    for (size_t i = 0; i < link->inputs.count; i++)
        needed = needed || link->inputs.objects[i].order.pending.count;
    int status = 0;
    for (size_t i = 0; i < line->count && needed && status == 0; i++)
        if (ROLE_BIT(line->arguments[i].role) & ROLES_SOURCE)
            status = compile_source(link, i, marked[i]);
    free(marked);
    return status;
}

static bool is_rewritten(const struct link *link)
{
    for (size_t i = 0; i < link->build->line.count; i++)
        if (link->objects[i].count)
            return true;
    return false;
}

static bool writes_depfile(const struct command_line *line)
{
    for (size_t i = 0; i < line->words.count; i++)
        if (strstr(line->words.items[i], "--dependency-file"))
            return true;
    return false;
}

static int run_linker(const struct link *link, bool again)
{
    build_begin_output(link->output);
    if (!is_rewritten(link))
        return build_run(&link->build->command);
    struct strvec argv = {0};
    command_line_split_link(&link->build->line, link->objects, &argv);
    /* The first link's depfile stands. One with temporary objects would relink at every build. */
    if (again && writes_depfile(&link->build->line))
        strvec_push(&argv, "-Wl,--dependency-file=/dev/null");
    int status = build_spell(link->build, &argv) < 0 ? BUILD_UNMARKED : build_run(&argv);
    strvec_release(&argv);
    return status;
}

static bool is_matched(const struct link *link, const char *name)
{
    for (size_t i = 0; i < link->inputs.count; i++)
        if (strvec_contains(&link->inputs.objects[i].order.matched, name))
            return true;
    return false;
}

static char *source_of(const struct order *order)
{
    return *order->source == '/' ? xstrdup(order->source) : path_join(order->dir, order->source);
}

/* The arguments of `gaia prepare` that say what is left to do; none if nothing is. */
static void list_open_questions(const struct link *link, struct strvec *arguments)
{
    const struct manifest *manifest = &link->build->manifest;
    for (size_t i = 0; i < manifest->kernel_count; i++)
        if (!is_matched(link, manifest->kernels[i].name))
            strvec_pushl(arguments, "--unmatched", manifest->kernels[i].name, NULL);
    for (size_t i = 0; i < link->inputs.count; i++) {
        const struct order *order = &link->inputs.objects[i].order;
        for (size_t j = 0; j < order->pending.count; j++)
            strvec_pushf(arguments, "--pending=%.*s", (int)strcspn(order->pending.items[j], " "),
                         order->pending.items[j]);
        for (size_t j = 0; j < order->targets.count && order->pending.count; j++)
            strvec_pushl(arguments, "--target", order->targets.items[j], NULL);
        if (order->pending.count && !strvec_contains(arguments, "--source")) {
            strvec_push(arguments, "--source");
            strvec_take(arguments, source_of(order));
        }
    }
}

static int tune_object(struct link *link, struct noted_object *object, const struct buf *recorded,
                       bool *tuned)
{
    struct order *order = &object->order;
    char *source = source_of(order);
    order->at_link = true;
    order->contracts = recorded_locate(source);
    order->recorded = recorded->len ? xstrdup(recorded->data) : NULL;
    free(source);

    char *path = build_temp_path(link->build, "tuned.o");
    struct error err;
    bool changed = false;
    int status = 0;
    if (path && file_write(path, object->data.data, object->data.len, &err) == 0)
        status = compile_apply(link->build, order, path, &link->keys, &changed);
    else if (path)
        log_warning("%s; keeping the original kernels", err.message);
    if (changed) {
        if (ROLE_BIT(link->build->line.arguments[object->argument].role) & ROLES_SOURCE)
            strvec_release(&link->objects[object->argument]);
        strvec_push(&link->objects[object->argument], path);
        *tuned = true;
    }
    free(path);
    return status;
}

/* The plain program is kept aside, since a failed link removes its output. */
static int link_again(struct link *link)
{
    char *plain = xasprintf("%s.gaia-plain", link->output);
    build_begin_output(plain);
    bool is_kept = rename(link->output, plain) == 0;
    int status = run_linker(link, true);
    if (status != 0 && is_kept && rename(plain, link->output) == 0) {
        log_warning("'%s' does not link with its tuned kernels; keeping the originals",
                    link->output);
        status = settings_is(&link->build->settings, SETTING_MODE, "require");
    }
    unlink(plain);
    free(plain);
    return status;
}

static int record_and_tune(struct link *link, struct strvec *arguments)
{
    struct build *build = link->build;
    strvec_pushl(arguments, build->line.links_library ? "--library" : "--program", link->output,
                 NULL);
    if (build->manifest_path)
        strvec_pushl(arguments, "--marks", build->manifest_path, NULL);
    struct buf recorded = {0};
    bool tuned = false;
    build_set_outdated(link->output);
    struct question question;
    build_ask(build, arguments, &question);
    int status = build_hear(build, &question, &recorded);
    for (size_t i = 0; i < link->inputs.count && status == 0; i++)
        if (link->inputs.objects[i].order.pending.count)
            status = tune_object(link, &link->inputs.objects[i], &recorded, &tuned);
    if (status == 0 && tuned)
        status = link_again(link);
    if (status == 0)
        build_set_current(link->output);
    else
        unlink(link->output);
    buf_release(&recorded);
    return status;
}

static int link_all(struct link *link)
{
    struct strvec questions = {0};
    link_inputs_add_line(&link->inputs, &link->build->line);
    int status = compile_sources(link);
    if (status != 0)
        return status;
    list_open_questions(link, &questions);
    status = questions.count || is_rewritten(link) ? run_linker(link, false) : BUILD_UNMARKED;
    if (status == 0 && questions.count && build_is_file(link->output))
        status = record_and_tune(link, &questions);
    if (status == 0)
        build_watch(link->build, &link->keys, link->output);
    strvec_release(&questions);
    return status;
}

int link_run(struct build *build)
{
    const struct command_line *line = &build->line;
    if (settings_is(&build->settings, SETTING_MODE, "off") ||
        !command_line_count(line, ROLES_SOURCE | ROLE_BIT(ROLE_LINK_INPUT)))
        return BUILD_UNMARKED;
    struct link link = {.build = build,
                        .output = line->output ? line->output : "a.out",
                        .objects = xcalloc(line->count, sizeof *link.objects)};
    int status = link_all(&link);
    for (size_t i = 0; i < line->count; i++)
        strvec_release(&link.objects[i]);
    free(link.objects);
    link_inputs_release(&link.inputs);
    strvec_release(&link.keys);
    return status;
}
