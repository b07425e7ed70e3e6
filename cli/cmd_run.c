/* `gaia run`: starts a program with the simulator in place of ROCm's runtime. */
#include "cli/command.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/log.h"
#include "base/process.h"
#include "base/text.h"
#include "eval/runner/simulated_program.h"
#include "kernel/gpu.h"
#include "sim/environment.h"

#include <signal.h>
#include <stdlib.h>

struct request {
    bool check, profile, sample;
    const char *gpu_name, *limit;
    struct strvec argv;
    struct settings settings;
};

extern const struct command command_run;

static int check_request(const struct request *request, struct error *err)
{
    if (request->argv.count == 0)
        return error_set(err, ERROR_INPUT, "no program to run; try 'gaia run -- ./app'");
    const char *name = request->argv.items[0];
    char *path = path_find_program(name);
    bool found = path != NULL;
    free(path);
    if (!found && file_exists(name))
        return error_set(err, ERROR_INPUT,
                         "cannot run '%s': it must be executable and named by a path, as in ./app",
                         name);
    if (!found)
        return error_set(err, ERROR_INPUT, "cannot find the program '%s'", name);

    if (request->sample && request->check)
        return error_set(err, ERROR_INPUT,
                         "--check needs every workgroup, so it excludes --sample");
    uint64_t limit;
    if (request->limit && (!text_to_uint(request->limit, &limit) || limit == 0))
        return error_set(err, ERROR_INPUT, "--limit needs a positive whole number, not '%s'",
                         request->limit);
    if (!request->gpu_name)
        return 0;
    const struct gpu *gpu = gpu_find(request->gpu_name, err);
    if (gpu && !gpu_is_simulated(gpu))
        return error_set(err, ERROR_UNSUPPORTED, "the simulator does not run code for the %s (%s)",
                         gpu->name, gpu->target);
    return gpu ? 0 : -1;
}

static void add_options(struct strvec *env, const struct request *request)
{
    process_environment_set(env, SIM_ENV_GPU, request->gpu_name);
    process_environment_set(env, SIM_ENV_PREFERRED, settings_text(&request->settings, SETTING_GPU));
    process_environment_set(env, SIM_ENV_CHECK, request->check ? "1" : NULL);
    process_environment_set(env, SIM_ENV_PROFILE, request->profile ? "1" : NULL);
    process_environment_set(env, SIM_ENV_SAMPLE, request->sample ? "1" : NULL);
    process_environment_set(env, SIM_ENV_LIMIT, request->limit);
    process_environment_set(env, SIM_ENV_THREADS, settings_text(&request->settings, SETTING_JOBS));
}

/* Returns the exit status, or -1. */
static int run_program(const struct request *request, const char *fault_file, struct error *err)
{
    struct strvec env = {0};
    process_environment(&env, true);
    add_options(&env, request);
    process_environment_set(&env, SIM_ENV_FAULT_FILE, fault_file);

    struct process_result result = {0};
    int status = simulated_program_environment(&env, request->argv.items[0], err);
    if (status == 0) {
        struct process_spec spec = {.argv = request->argv.items, .env = env.items, .inherit = true};
        status = process_run(&spec, &result, err) < 0 ? -1 : result.exit_code;
    }
    if (result.signal == SIGSEGV)
        log_note("the program crashed on the host; one cause is following a pointer from "
                 "hipMalloc in host code, which a discrete Radeon need not allow");
    process_result_release(&result);
    strvec_release(&env);
    return status;
}

static int run_checked(const struct request *request, struct error *err)
{
    char *dir = tempdir_make(err);
    if (!dir)
        return -1;
    char *fault_file = path_join(dir, "fault");
    int status = run_program(request, fault_file, err);
    if (file_exists(fault_file))
        status = STATUS_REJECTED;
    free(fault_file);
    tempdir_remove(dir);
    return status;
}

static int run(int argc, char **argv)
{
    struct request request = {0};
    const struct option options[] = {
        {"check", NULL, "look for races, uninitialised reads, bad barriers and illegal calls",
         .flag = &request.check},
        {"profile", NULL, "print each kernel's counters, simulated time and verdict",
         .flag = &request.profile},
        {"sample", NULL, "time large launches from a few workgroups; their results are garbage",
         .flag = &request.sample},
        {"gpu-name", "G", "the GPU to simulate; by default one that the program was built for",
         .value = &request.gpu_name},
        {"limit", "N", "stop a launch after N wave-instructions", .value = &request.limit},
        {0},
    };
    command_parse(&command_run, argc, argv, options, &request.settings, &request.argv);

    struct error err;
    int status = -1;
    if (settings_load(&request.settings, NULL, &err) == 0 && check_request(&request, &err) == 0)
        status = request.check ? run_checked(&request, &err) : run_program(&request, NULL, &err);
    strvec_release(&request.argv);
    settings_release(&request.settings);
    return status < 0 ? error_report(&err) : status;
}

const struct command command_run = {
    .name = "run",
    .summary = "run a HIP program on the simulator",
    .usage = "[--check] [--profile] [--sample] [--gpu-name G] -- PROGRAM [ARGUMENTS]",
    .examples = "gaia run -- ./app\n"
                "gaia run --check -- ./app --size 64\n"
                "gaia run --profile --gpu-name MI250X -- ./app",
    .run = run,
};
