/* gaia bench: the search over a folder of references. */
#include "cli/command.h"

#include "agent/job.h"

#include <stdio.h>

extern const struct command command_bench;

static int run(int argc, char **argv)
{
    struct job job = {.spec.settings = &job.settings};
    SCOPED(strvec) folders = {0};
    const struct option options[] = {
        {"gpu-name", "GPU", "a product or a target (default GAIA_GPU, or else MI300X)",
         .value = &job.gpu_name},
        {"report", "FILE", "where to write the results as JSON, after each reference",
         .value = &job.report_path},
        {"torch-compile", NULL, "also time torch.compile; the simulator needs Triton",
         .flag = &job.torch_compile},
        {"retune", NULL, "search again, starting from the cached results", .flag = &job.retune},
        {0},
    };
    command_parse(&command_bench, argc, argv, options, &job.settings, &folders);
    job.spec.path = folders.count == 1 ? folders.items[0] : NULL;
    struct error err = {0};
    int status = job_bench(&job, &err);
    fputs(buf_str(&job.printed), stdout);
    if (err.kind != ERROR_NONE)
        error_report(&err);
    buf_release(&job.printed);
    settings_release(&job.settings);
    return status;
}

const struct command command_bench = {
    .name = "bench",
    .summary = "compile a folder of references and print a table of scores",
    .usage = "FOLDER [--gpu-name GPU] [--report FILE]",
    .examples = "gaia bench examples/pytorch --gpu-name MI300X\n"
                "gaia bench examples/pytorch --gpu-name H100 --torch-compile",
    .run = run,
};
