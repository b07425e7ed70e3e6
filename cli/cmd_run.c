/* `gaia run`: starts a program with the simulator in place of ROCm's runtime. */
#include "cli/command.h"

#include "eval/runner/simulated_program.h"

extern const struct command command_run;

static int run(int argc, char **argv)
{
    SCOPED(settings) settings = {0};
    SCOPED(strvec) words = {0};
    struct simulated_program request = {&words};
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
    command_parse(&command_run, argc, argv, options, &settings, &words);

    struct error err;
    int status = settings_load(&settings, NULL, &err) < 0
                     ? -1
                     : simulated_program_run(&request, &settings, &err);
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
