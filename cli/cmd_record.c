/* `gaia record`: runs any command, and writes the contracts of the kernels that it launches. */
#include "cli/command.h"

#include "base/log.h"
#include "base/text.h"
#include "builder/recording.h"
#include "kernel/code_object/demangle.h"
#include "kernel/recorded.h"

#include <inttypes.h>
#include <stdio.h>

extern const struct command command_record;

static int record(struct recording *recording, const struct strvec *command, struct error *err)
{
    if (!command->count)
        return error_set(err, ERROR_INPUT, "no command to run; try 'gaia record -- ./app'");
    if (recording_run(recording, command, err) < 0)
        return -1;
    const struct capture *capture = &recording->capture;
    printf("\n%6s %12s %9s %7s  %s\n", "SHARE", capture->simulated ? "SIMULATED MS" : "MEASURED MS",
           "LAUNCHES", "SHAPES", "KERNEL");
    for (size_t i = 0; i < capture->count; i++) {
        const struct captured_kernel *kernel = &capture->kernels[i];
        SCOPED_TEXT *name = demangle_kernel(kernel->symbol, NULL);
        double share = recording->seconds > 0 ? kernel->seconds / recording->seconds : 0;
        bool failed = recording_add(recording, i, name, err) < 0;
        printf("%5.1f%% %12.3f %9" PRIu64 " %7zu  %s%s%s\n", 100 * share, 1e3 * kernel->seconds,
               kernel->launches, kernel->shape_count, name, failed ? ": no contract: " : "",
               failed ? err->message : "");
        fflush(stdout);
    }
    if (recording_save(recording, err) < 0)
        return -1;
    log_note("wrote %zu contract%s to '%s'", recording->done.count,
             recording->done.count > 1 ? "s" : "", recording->path);
    return 0;
}

static int run(int argc, char **argv)
{
    SCOPED(settings) settings = {0};
    SCOPED(strvec) names = {0}, command = {0};
    SCOPED_TEXT *nearest = recorded_locate(".");
    SCOPED(recording) recording = {&settings, &names, nearest ? nearest : RECORDED_FILE};
    const struct option options[] = {
        {"output", "FILE", "by default the nearest " RECORDED_FILE ", or a new one here",
         .value = &recording.path},
        {"kernel", "NAME", "write only this kernel's contract; repeatable", .values = &names},
        {0},
    };
    command_parse(&command_record, argc, argv, options, &settings, &command);
    struct error err;
    bool failed =
        settings_load(&settings, NULL, &err) < 0 || record(&recording, &command, &err) < 0;
    return failed ? error_report(&err) : STATUS_OK;
}

const struct command command_record = {
    .name = "record",
    .summary = "run a program, list its kernels by time, and write their contracts",
    .usage = "[--output FILE] [--kernel NAME]... -- COMMAND [ARGUMENTS]",
    .examples = "gaia record -- ./app --size 512\n"
                "gaia record --kernel matmul -- mpirun -n 4 ./solver\n"
                "gaia record --output ../gaia.contracts -- python3 train.py",
    .run = run,
};
