/* gaia report: one HTML page from JSON reports, or from the cache entries that a build holds. */
#include "cli/command.h"

#include "agent/job.h"
#include "base/log.h"

#define DEFAULT_OUTPUT "gaia-report.html"

extern const struct command command_report;

static int run(int argc, char **argv)
{
    const char *output = DEFAULT_OUTPUT;
    SCOPED(settings) settings = {0};
    SCOPED(strvec) paths = {0};
    const struct option options[] = {
        {"output", "FILE", "where to write the page; by default " DEFAULT_OUTPUT, .value = &output},
        {0},
    };
    command_parse(&command_report, argc, argv, options, &settings, &paths);

    struct error err = {0};
    int status = settings_load(&settings, NULL, &err) < 0
                     ? STATUS_BAD_INPUT
                     : job_report(&settings, &paths, output, &err);
    if (status == STATUS_OK)
        log_note("wrote '%s'", output);
    else
        error_report(&err);
    return status;
}

const struct command command_report = {
    .name = "report",
    .summary = "write an HTML page about a run, a build or the whole cache",
    .usage = "[REPORT.json | PROGRAM | BUILD-FOLDER]... [--output FILE]",
    .examples = "gaia report r.json --output r.html\ngaia report build",
    .run = run,
};
