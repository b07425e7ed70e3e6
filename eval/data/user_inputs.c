/* Files and arguments are the interface, so that a generator can be written in any language. */
#include "eval/data/user_inputs.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/sandbox.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>

#define GENERATOR_SECONDS 300

static void make_command(const struct trial *trial, const struct settings *settings,
                         struct strvec *argv)
{
    const struct contract *contract = trial->contract;
    const char *python = settings_text(settings, SETTING_PYTHON);
    if (text_ends_with(contract->inputs, ".py"))
        strvec_push(argv, python ? python : "python3");
    else if (text_ends_with(contract->inputs, ".sh"))
        strvec_push(argv, "sh");
    strvec_push(argv, contract->inputs);
    strvec_pushf(argv, "seed=%" PRIu64, trial->recipe.seed >> 33);
    for (size_t i = CONTRACT_GEOMETRY_COUNT; i < contract->variable_count; i++) {
        const struct variable *variable = &contract->variables[i];
        if (element_is_float(variable->element))
            strvec_pushf(argv, "%s=%.17g", variable->name, trial->shape.values[i].f);
        else
            strvec_pushf(argv, "%s=%" PRId64, variable->name, trial->shape.values[i].i);
    }
}

static int move_buffers(const struct trial *trial, const char *dir, bool out, struct error *err)
{
    const struct signature *signature = trial->contract->signature;
    for (size_t i = 0; i < signature->count; i++) {
        const struct job_argument *sent = &trial->arguments[i];
        SCOPED_TEXT *path = xasprintf("%s/%s.bin", dir, signature->parameters[i].name);
        SCOPED(buf) content = {0};
        if (job_is_buffer(sent) && out && file_write(path, sent->data, sent->data_size, err) < 0)
            return -1;
        if (!job_is_buffer(sent) || out)
            continue;
        if (file_read(path, sent->data_size, &content, NULL) < 0 || content.len != sent->data_size)
            return error_set(err, ERROR_INPUT, "it must leave '%s' with exactly %zu bytes",
                             path_base(path), sent->data_size);
        memcpy((void *)sent->data, buf_str(&content), content.len);
    }
    return 0;
}

static int run_generator(const struct trial *trial, const struct settings *settings,
                         const char *dir, struct error *err)
{
    if (!settings_flag(settings, SETTING_UNCONFINED) && !sandbox_available(err))
        return error_prefix(err, "it cannot be confined (GAIA_UNCONFINED=1 runs it even so)");
    SCOPED(strvec) argv = {0}, env = {0};
    SCOPED(sandbox) box = {0};
    SCOPED(process_result) result = {0};
    SCOPED(buf) account = {0};
    sandbox_for_script(&box, &env, dir);
    make_command(trial, settings, &argv);
    struct process_spec spec = {argv.items, env.items, dir, .timeout = GENERATOR_SECONDS,
                                .output_limit = 1500};
    if (sandbox_run(&box, &spec, &result, err) < 0) {
        err->kind = ERROR_INPUT;
        return -1;
    }
    if (result.exit_code == 0)
        return 0;
    process_result_describe(&result, &account);
    SCOPED_TEXT *said = text_trimmed(buf_str(&result.err), result.err.len);
    return error_set(err, cleanup_interrupted() ? ERROR_SYSTEM : ERROR_INPUT, "%s%s%s",
                     buf_str(&account), *said ? ": " : "", said);
}

int user_inputs_apply(struct trial *trial, const struct settings *settings, struct error *err)
{
    char *dir = tempdir_make(err);
    if (!dir)
        return -1;
    int status = 0;
    if (move_buffers(trial, dir, true, err) < 0 || run_generator(trial, settings, dir, err) < 0 ||
        move_buffers(trial, dir, false, err) < 0)
        status = error_prefix(err, "the generator '%s' failed", trial->contract->inputs);
    tempdir_remove(dir);
    return status;
}
