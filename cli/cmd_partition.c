/* `gaia partition`: what the back end of torch.compile starts for each part of a graph. */
#include "cli/command.h"

#include "agent/job.h"
#include "base/file.h"
#include "base/text.h"

extern const struct command command_partition;

static int run(int argc, char **argv)
{
    struct job job = {.spec.settings = &job.settings};
    struct error err = {0};
    SCOPED(strvec) words = {0};
    command_parse(&command_partition, argc, argv, (const struct option[]){{0}}, &job.settings,
                  &words);
    if (words.count != 3) {
        settings_release(&job.settings);
        error_set(&err, ERROR_INPUT, "this command is for torch.compile; see 'gaia --help'");
        return error_report(&err);
    }
    SCOPED_TEXT *output = path_join(words.items[2], "partition.hip"),
                *library = path_join(words.items[2], "partition.so"),
                *report = path_join(words.items[2], "report.json");
    job.spec.path = words.items[0];
    job.gpu_name = words.items[1];
    job.spec.output = output;
    job.library = library;
    job.report_path = report;
    int status = job_compile(&job, &err);
    if (err.kind != ERROR_NONE)
        error_report(&err);
    settings_release(&job.settings);
    return status;
}

const struct command command_partition = {
    .name = "partition", .usage = "REFERENCE GPU FOLDER", .run = run};
