/* Has `gaia prepare` answer an order, and takes in the plan. */
#include "wrapper/build.h"

#include "base/file.h"
#include "base/install.h"
#include "base/log.h"
#include "base/text.h"
#include "wrapper/keeper.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define PLAN_MAX_BYTES ((size_t)1 << 30)

static void say_how_to_fill(const struct build *build)
{
    SCOPED(strvec) words = {0};
    strvec_take(&words, install_path("bin/gaia-cc"));
    if (build->manifest_path)
        strvec_pushf(&words, "--gaia-marks=%s", build->manifest_path);
    strvec_extend(&words, &build->command);
    SCOPED_TEXT *dir = path_absolute(".");
    SCOPED(buf) command = {0};
    text_add_shell_word(&command, dir);
    buf_puts(&command, " && GAIA_MODE=tune");
    if (settings_text(&build->settings, SETTING_KERNELS)) {
        buf_puts(&command, " GAIA_KERNELS=");
        text_add_shell_word(&command, settings_text(&build->settings, SETTING_KERNELS));
    }
    for (size_t i = 0; i < words.count; i++) {
        buf_putc(&command, ' ');
        text_add_shell_word(&command, words.items[i]);
    }
    log_note("'gaia cache why' explains the miss. To fill it, build with GAIA_MODE=tune; where the "
             "contract is known, this step is enough: cd %s",
             command.data);
}

static int do_without(const struct build *build, const char *why, struct plan *plan)
{
    log_warning("%s; keeping the original kernels", why);
    plan_release(plan);
    plan->try_again = true;
    return settings_is(&build->settings, SETTING_MODE, "require");
}

int build_take_plan(struct build *build, const struct buf *data, struct plan *plan)
{
    if (!plan_parse(plan, data))
        return do_without(build, "'gaia' and 'gaia-cc' are of different versions", plan);
    SCOPED(strvec) said = {0};
    for (size_t i = 0; i < plan->messages.count; i++)
        if (strvec_push_unique(&said, plan->messages.items[i]))
            log_note("%s", plan->messages.items[i]);
    strvec_extend(&build->places, &plan->places);
    if (plan->refusal) {
        log_error("%s", plan->refusal);
        say_how_to_fill(build);
    }
    return plan->refusal != NULL;
}

void question_ask(struct build *build, const struct order *order, struct question *question)
{
    SCOPED_TEXT *path = build_temp_path(build, "order", &question->fault);
    if (!path)
        return;
    question->plan = xasprintf("%s.plan", path);
    question->object = xasprintf("%s.o", path);
    char *argv[] = {install_path("bin/gaia"), "prepare",        path,
                    question->plan,           question->object, NULL};
    struct process_spec spec = {
        .argv = argv, .env = environ, .inherit = true, .prepare = keeper_join};
    SCOPED(buf) text = {0};
    order_format(order, &text);
    question->is_open = file_write(path, text.data, text.len, &question->fault) == 0 &&
                        process_start(&spec, &question->child, &question->fault) == 0;
    free(argv[0]);
}

static int await(struct question *question)
{
    SCOPED(process_result) result = {0};
    process_finish(&question->child, &(struct process_spec){0}, &result);
    question->is_open = false;
    return result.exit_code;
}

/* Returns STATUS_BAD_INPUT where `gaia prepare` has said what the user must correct. */
static int hear(struct question *question, const char *output, struct buf *answer)
{
    SCOPED_TEXT *absolute = path_absolute(output);
    int status = symlink(absolute, question->object) < 0
                     ? error_errno(&question->fault, "cannot write '%s'", question->object)
                     : await(question);
    if (status > 0 && status != STATUS_BAD_INPUT)
        return error_set(&question->fault, ERROR_SYSTEM, "'gaia prepare' ended with status %d",
                         status);
    return status ? status : file_read(question->plan, PLAN_MAX_BYTES, answer, &question->fault);
}

int question_answer(struct build *build, const struct order *order, const char *output,
                    struct question *question, struct plan *plan)
{
    build_set_outdated(output);
    if (!question->plan)
        question_ask(build, order, question);
    SCOPED(buf) answer = {0};
    int status = question->is_open ? hear(question, output, &answer) : -1;
    if (status <= 0)
        status = status ? do_without(build, question->fault.message, plan)
                        : build_take_plan(build, &answer, plan);
    question_withdraw(question);
    return status != 0;
}

void question_withdraw(struct question *question)
{
    if (question->is_open) {
        kill(question->child.pid, SIGTERM);
        await(question);
    }
    text_replace(&question->plan, NULL);
    text_replace(&question->object, NULL);
}
