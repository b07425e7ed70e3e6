/* gaia compile: the search without a build, from any kind of reference to a file that compiles alone. */
#include "cli/command.h"

#include "agent/job.h"

#include <stdio.h>

extern const struct command command_compile;

static int run(int argc, char **argv)
{
    struct job job = {.spec.settings = &job.settings};
    const struct option options[] = {
        {"reference", "FILE", "a HIP or CUDA file, a PyTorch module, IR, or a description in words",
         .value = &job.spec.path, .required = true},
        {"gpu-name", "GPU", "a product such as MI300X, or a target such as gfx90a",
         .value = &job.gpu_name},
        {"output", "FILE", "where to write the kernel", .value = &job.spec.output},
        {"report", "FILE", "where to write the JSON report", .value = &job.report_path},
        {"extension", "FILE", "where to write a PyTorch extension that exports 'forward'",
         .value = &job.extension},
        {"kernel", "NAME", "which kernel, where the file has several",
         .value = &job.spec.kernel_name},
        {"contract", "CLAUSES", "clauses that add to or override the reference's",
         .value = &job.spec.clauses},
        {"retune", NULL, "search again, starting from the cached result", .flag = &job.retune},
        {"show-prompt", NULL, "print the first prompt that a model would get, and send nothing",
         .flag = &job.show_prompt},
        {0},
    };
    command_parse(&command_compile, argc, argv, options, &job.settings, NULL);

    struct error err = {0};
    int status = job_compile(&job, &err);
    fputs(buf_str(&job.printed), stdout);
    if (err.kind != ERROR_NONE)
        error_report(&err);
    buf_release(&job.printed);
    settings_release(&job.settings);
    return status;
}

const struct command command_compile = {
    .name = "compile",
    .summary = "tune one kernel without a build",
    .usage = "--reference FILE --gpu-name GPU --output FILE [--report FILE]\n"
             "--reference FILE --gpu-name GPU --show-prompt",
    .examples =
        "gaia compile --reference matmul.hip --gpu-name MI210 --output fast.hip --report r.json\n"
        "gaia compile --reference task.txt --gpu-name H100 --output k.cu --model anthropic",
    .run = run,
};
