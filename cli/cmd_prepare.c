/* `gaia prepare`: what gaia-cc starts when the direct index cannot answer it. */
#include "cli/command.h"

#include "base/file.h"
#include "builder/prepare.h"

#include <unistd.h>

#define ORDER_MAX_BYTES ((size_t)256 << 20)

extern const struct command command_prepare;

static int read_order(const struct strvec *paths, struct order *order, struct error *err)
{
    if (paths->count != 3)
        return error_set(err, ERROR_INPUT, "this command is for gaia-cc; see 'gaia --help'");
    SCOPED(buf) text = {0};
    int status = file_read(paths->items[0], ORDER_MAX_BYTES, &text, err);
    if (status == 0 && (!order_parse(order, text.data, text.len) || !order->dir ||
                        !(order->linked || (order->source && order->command.count))))
        status = error_set(err, ERROR_SYSTEM, "'%s' is no order of this Gaia", paths->items[0]);
    return status == 0 && chdir(order->dir) < 0 ? error_errno(err, "cannot enter '%s'", order->dir)
                                                : status;
}

static int run(int argc, char **argv)
{
    SCOPED(strvec) paths = {0};
    command_parse(&command_prepare, argc, argv, (const struct option[]){{0}}, NULL, &paths);
    SCOPED(settings) settings = {0};
    SCOPED(order) order = {0};
    SCOPED(plan) plan = {0};
    SCOPED(buf) answer = {0};
    struct error err;
    int status =
        read_order(&paths, &order, &err) < 0 ? -1 : settings_load(&settings, order.source, &err);
    if (status == 0)
        status = order.is_offered && order.linked ? prepare_survey(&order, &settings, &plan, &err)
                 : order.linked                   ? prepare_link(&order, &settings, &plan, &err)
                                : prepare_source(&order, paths.items[2], &settings, &plan, &err);
    plan_format(&plan, &answer);
    if (status == 0)
        status = file_write(paths.items[1], answer.data, answer.len, &err);
    return status < 0 ? error_report(&err) : STATUS_OK;
}

const struct command command_prepare = {
    .name = "prepare", .usage = "ORDER PLAN OBJECT", .run = run};
