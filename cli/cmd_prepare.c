/* `gaia prepare`: what gaia-cc starts when the direct index cannot answer it. */
#include "cli/command.h"

#include "base/file.h"
#include "cli/prepare_order.h"

#include <stdlib.h>
#include <unistd.h>

#define ORDER_MAX_BYTES ((size_t)256 << 20)

extern const struct command command_prepare;

static int answer_order(const char *path, struct settings *settings, struct buf *answer)
{
    struct buf text = {0};
    struct order order = {0};
    struct error err;
    int status = file_read(path, ORDER_MAX_BYTES, &text, &err);
    if (status == 0)
        status = order_parse(&order, buf_str(&text), text.len, &err);
    if (status == 0 && (!order.dir || !order.source))
        status = error_set(&err, ERROR_SYSTEM, "'%s' names no source", path);
    if (status == 0 && chdir(order.dir) < 0)
        status = error_errno(&err, "cannot enter '%s'", order.dir);
    if (status == 0)
        status = settings_load(settings, order.source, &err);
    status = status < 0 ? command_fail(&err) : prepare_order(&order, settings, answer);
    order_release(&order);
    buf_release(&text);
    return status;
}

static int run(int argc, char **argv)
{
    const char *order = NULL, *output = NULL;
    const struct option options[] = {
        {"output", "FILE", "where the answer goes", .value = &output, .required = true},
        {"order", "FILE", "a marked source and its flags", .value = &order, .required = true},
        {0},
    };
    command_parse(&command_prepare, argc, argv, options, NULL, NULL);
    struct settings settings = {0};
    struct buf answer = {0};
    struct error err;
    int status = answer_order(order, &settings, &answer);
    if (status == STATUS_OK && file_write(output, buf_str(&answer), answer.len, &err) < 0)
        status = command_fail(&err);
    buf_release(&answer);
    settings_release(&settings);
    return status;
}

const struct command command_prepare = {
    .name = "prepare",
    .usage = "--output FILE --order FILE",
    .run = run,
};
