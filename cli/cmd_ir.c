/* gaia ir: shows a reference as the IR, with its floor, or the code that is generated from it. */
#include "cli/command.h"

#include "agent/frontend/frontend.h"
#include "compiler/inspect.h"
#include "kernel/gpu.h"

#include <stdio.h>

extern const struct command command_ir;

static int run(int argc, char **argv)
{
    SCOPED(settings) settings = {0};
    struct frontend_spec spec = {.settings = &settings};
    SCOPED(frontend) frontend = {0};
    SCOPED(strvec) files = {0};
    SCOPED(buf) out = {0};
    struct error err;
    const char *gpu_name = "MI210";
    struct inspection wanted = {0};
    const struct option options[] = {
        {"gpu-name", "GPU", "the GPU for the floor and the code (default MI210)",
         .value = &gpu_name},
        {"kernel", "NAME", "which kernel or module, where the file has several",
         .value = &spec.kernel_name},
        {"contract", "CLAUSES", "clauses that add to or override the reference's",
         .value = &spec.clauses},
        {"code", "WHICH", "print untested generated code: a number, 'baseline', or 'list'",
         .value = &wanted.code},
        {"rewrite", "WHICH", "print an untested rewrite of the kernel's text: a number, or 'list'",
         .value = &wanted.rewrite},
        {"after", "PASS", "print the steps as a pass leaves them, from 'steps' to 'schedule'",
         .value = &wanted.pass},
        {"interpret", "SHAPE", "run it at a shape such as 'm=2, n=3', on raw buffers from stdin",
         .value = &wanted.shape},
        {0},
    };
    command_parse(&command_ir, argc, argv, options, &settings, &files);
    spec.path = files.count == 1 ? files.items[0] : NULL;
    int status = STATUS_OK;
    if (!spec.path)
        error_set(&err, ERROR_INPUT, "name one reference; see 'gaia ir --help'");
    if (!spec.path || settings_load(&settings, spec.path, &err) < 0 ||
        !(spec.gpu = gpu_find(gpu_name, &err)) || frontend_load(&frontend, &spec, &err) < 0 ||
        inspect(&(struct generator_input){&frontend.kernel, &frontend.contract, spec.gpu}, wanted,
                &out, &err) < 0)
        status = error_report(&err);
    fwrite(buf_str(&out), 1, out.len, stdout);
    return status;
}

const struct command command_ir = {
    .name = "ir",
    .summary = "show what a reference computes, in the IR",
    .usage = "FILE [--gpu-name GPU] [--code WHICH | --rewrite WHICH | --after PASS]\nFILE "
             "--interpret SHAPE <INPUTS "
             ">OUTPUTS",
    .examples = "gaia ir model.py\ngaia ir softmax.gir --gpu-name MI300X --code 1",
    .run = run,
};
