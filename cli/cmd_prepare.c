/* `gaia prepare`: what gaia-cc starts when the direct index cannot answer it. */
#include "cli/command.h"

#include "base/file.h"
#include "builder/link.h"
#include "builder/order.h"

#include <stdlib.h>
#include <unistd.h>

#define ORDER_MAX_BYTES ((size_t)256 << 20)

extern const struct command command_prepare;

static int answer_order(const char *path, const char *object, struct settings *settings,
                        struct buf *answer)
{
    struct buf text = {0};
    struct order order = {0};
    struct error err;
    int status = file_read(path, ORDER_MAX_BYTES, &text, &err);
    if (status == 0)
        status = order_parse(&order, buf_str(&text), text.len, &err);
    if (status == 0 && (!order.dir || !order.source || !object))
        status = error_set(&err, ERROR_SYSTEM, "'%s' names no source or object", path);
    if (status == 0 && chdir(order.dir) < 0)
        status = error_errno(&err, "cannot enter '%s'", order.dir);
    if (status == 0)
        status = settings_load(settings, order.source, &err);
    status = status < 0 ? error_report(&err) : prepare_order(&order, object, settings, answer);
    order_release(&order);
    buf_release(&text);
    return status;
}

static int answer_link(const struct link_questions *link, struct settings *settings,
                       struct buf *answer)
{
    struct error err;
    if (!link->program && !link->library)
        error_set(&err, ERROR_INPUT, "this command is for gaia-cc; see 'gaia --help'");
    else if (settings_load(settings, link->source, &err) == 0)
        return prepare_link(link, settings, answer);
    return error_report(&err);
}

static int run(int argc, char **argv)
{
    const char *order = NULL, *object = NULL, *output = NULL;
    struct link_questions link = {0};
    const struct option options[] = {
        {"output", "FILE", "where the answer goes", .value = &output, .required = true},
        {"order", "FILE", "a marked source and its flags", .value = &order},
        {"object", "FILE", "where its object appears once compiled", .value = &object},
        {"program", "FILE", "a program that has just been linked", .value = &link.program},
        {"library", "FILE", "a library that has just been linked", .value = &link.library},
        {"source", "FILE", "one of its sources, near which the settings lie",
         .value = &link.source},
        {"marks", "FILE", "its target's names and runs", .value = &link.marks},
        {"pending", "SYMBOL", "a kernel in it that has no contract", .values = &link.pending},
        {"target", "TARGET", "a GPU that it was built for", .values = &link.targets},
        {"unmatched", "NAME", "a name that no kernel in it has", .values = &link.unmatched},
        {0},
    };
    command_parse(&command_prepare, argc, argv, options, NULL, NULL);
    struct strvec pending = {0};
    for (size_t i = 0; i < link.pending.count; i++)
        strvec_push_unique(&pending, link.pending.items[i]);
    strvec_release(&link.pending);
    link.pending = pending;
    struct settings settings = {0};
    struct buf answer = {0};
    struct error err;
    int status = order ? answer_order(order, object, &settings, &answer)
                       : answer_link(&link, &settings, &answer);
    if (status == STATUS_OK && file_write(output, buf_str(&answer), answer.len, &err) < 0)
        status = error_report(&err);
    buf_release(&answer);
    strvec_release(&link.pending);
    strvec_release(&link.targets);
    strvec_release(&link.unmatched);
    settings_release(&settings);
    return status;
}

const struct command command_prepare = {
    .name = "prepare",
    .usage = "--output FILE --order FILE --object FILE\n--output FILE --program FILE [--pending "
             "SYMBOL]...",
    .run = run,
};
