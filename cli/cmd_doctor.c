/* `gaia doctor`: prints what is in order on this machine, and the fix for what is not. */
#include "cli/command.h"

#include "builder/doctor.h"

#include <stdio.h>

extern const struct command command_doctor;

static void print_finding(const char *topic, const char *text, const char *fix)
{
    command_print("%-6s%-13s%s\n", fix ? "FAULT" : "ok", topic, text);
    if (fix)
        command_print("%19sfix: %s\n", "", fix);
    fflush(stdout);
}

static int run(int argc, char **argv)
{
    const char *name = NULL;
    const struct option options[] = {
        {"gpu-name", "GPU",
         "the GPU to check for; by default GAIA_GPU, this machine's, or " DOCTOR_DEFAULT_TARGET,
         .value = &name},
        {0},
    };
    SCOPED(settings) settings = {0};
    struct error err;
    command_parse(&command_doctor, argc, argv, options, &settings, NULL);
    if (settings_load(&settings, NULL, &err) < 0)
        return error_report(&err);
    int faults = doctor_examine(&settings, name, print_finding, &err);
    return faults < 0 ? error_report(&err) : faults ? STATUS_REJECTED : STATUS_OK;
}

const struct command command_doctor = {
    "doctor",
    "check the compiler, GPU, confinement, cache, model and remotes",
    "[--gpu-name GPU]",
    "gaia doctor\ngaia doctor --gpu-name MI300X",
    run,
};
