/* A model that is a shell command: the prompt on stdin, the answer on stdout. */
#include "agent/model/provider.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/process.h"
#include "base/text.h"

#include <math.h>

#define STDERR_SHOWN 300

/* The command may need a provider's key, but none of Gaia's own secrets. */
static void make_environment(struct strvec *env)
{
    static const char *const withheld[] = {"GAIA_SIGNING_KEY", "GAIA_REMOTE", "GAIA_REMOTE_TOKEN",
                                           "GAIA_SEED"};
    process_environment(env, true);
    for (size_t i = 0; i < ARRAY_SIZE(withheld); i++)
        process_environment_set(env, withheld[i], NULL);
}

static void read_result(struct attempt *attempt, struct process_result *result)
{
    if (result->timed_out && clock_now() < attempt->prompt->deadline - 0.05) {
        attempt_fail(attempt, MODEL_STALLED, "the command ran past GAIA_MODEL_TIMEOUT");
    } else if (result->timed_out || cleanup_interrupted()) {
        attempt_fail(attempt, MODEL_OUT_OF_TIME, "");
    } else if (result->exit_code != 0) {
        SCOPED(buf) detail = {0};
        buf_puts(&detail, "its command failed with ");
        process_result_describe(result, &detail);
        model_redact(attempt->model, &result->err);
        size_t skip = result->err.len > STDERR_SHOWN ? result->err.len - STDERR_SHOWN : 0;
        buf_printf(&detail, "%s%s", result->err.len ? ": " : "", buf_str(&result->err) + skip);
        attempt_fail(attempt, MODEL_UNAVAILABLE, detail.data);
    } else {
        SCOPED(buf) text = {0};
        text_add_utf8(&text, buf_str(&result->out), result->out.len);
        attempt_add_text(attempt, buf_str(&text));
    }
}

void shell_model_run(struct attempt *attempt)
{
    SCOPED(strvec) env = {0};
    SCOPED(buf) input = {0};
    double left = fmax(attempt->prompt->deadline - clock_now(), 0.001);
    make_environment(&env);
    model_prompt_format(attempt->prompt, &input);
    struct process_spec spec = {
        .argv = (char *[]){"/bin/sh", "-c", (char *)attempt->model->name, NULL},
        .env = env.items,
        .input = input.data,
        .input_size = input.len,
        .timeout = attempt->model->patience > 0 ? fmin(attempt->model->patience, left) : left,
        .output_limit = 2 * MODEL_MAX_ANSWER_BYTES,
    };
    struct process_result result;
    struct error err;
    if (process_run(&spec, &result, &err) < 0)
        attempt_fail(attempt, MODEL_UNAVAILABLE, err.message);
    else
        read_result(attempt, &result);
    attempt->reply->usage.input = model_guess_tokens(input.len);
    attempt->reply->usage.output = model_guess_tokens(result.out.len);
    process_result_release(&result);
}
