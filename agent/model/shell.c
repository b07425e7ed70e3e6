/* A model that is a shell command: the prompt on stdin, the answer on stdout. */
#include "agent/model/provider.h"
#include "base/cleanup.h"
#include "base/process.h"
#include "base/text.h"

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

static void read_result(struct attempt *attempt, struct process_result *result, double timeout)
{
    bool own_limit = timeout == settings_number(attempt->model->settings, SETTING_MODEL_TIMEOUT);
    if (result->timed_out && own_limit) {
        attempt_fail(attempt, MODEL_STALLED, "the command ran past GAIA_MODEL_TIMEOUT");
    } else if (result->timed_out || cleanup_interrupted()) {
        attempt_fail(attempt, MODEL_OUT_OF_TIME, "");
    } else if (result->exit_code != 0) {
        struct buf detail = {0};
        buf_puts(&detail, "its command failed with ");
        process_result_describe(result, &detail);
        model_redact(attempt->model, &result->err);
        size_t skip = result->err.len > STDERR_SHOWN ? result->err.len - STDERR_SHOWN : 0;
        buf_printf(&detail, "%s%s", result->err.len ? ": " : "", buf_str(&result->err) + skip);
        attempt_fail(attempt, MODEL_UNAVAILABLE, detail.data);
        buf_release(&detail);
    } else {
        struct buf text = {0};
        text_normalise(&result->out);
        text_add_utf8(&text, buf_str(&result->out), result->out.len);
        attempt_add_text(attempt, buf_str(&text));
        buf_release(&text);
    }
}

double shell_model_run(struct attempt *attempt, const struct model_prompt *prompt, double timeout)
{
    struct strvec argv = {0}, env = {0};
    struct buf input = {0};
    strvec_pushl(&argv, "/bin/sh", "-c", attempt->model->name, NULL);
    make_environment(&env);
    model_prompt_format(prompt, &input);
    struct process_spec spec = {
        .argv = argv.items,
        .env = env.items,
        .input = input.data,
        .input_size = input.len,
        .timeout = timeout,
        .output_limit = 2 * (size_t)MODEL_MAX_ANSWER_BYTES,
    };
    struct process_result result;
    struct error err;
    if (process_run(&spec, &result, &err) < 0)
        attempt_fail(attempt, MODEL_UNAVAILABLE, err.message);
    else
        read_result(attempt, &result, timeout);
    attempt->reply->usage.input = model_guess_tokens(input.len);
    attempt->reply->usage.output = model_guess_tokens(result.out.len);
    process_result_release(&result);
    buf_release(&input);
    strvec_release(&argv);
    strvec_release(&env);
    return -1;
}
