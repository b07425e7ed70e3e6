/* `gaia complete WORD...`, for shells: prints what the last word could become. */
#include "cli/command.h"

#include "base/text.h"
#include "kernel/gpu.h"

#include <string.h>

/* A target comes once for each of its products; shells drop the repeats. */
static void offer_gpus(void)
{
    const struct gpu *gpu;
    for (size_t i = 0; (gpu = gpu_at(i)); i++) {
        command_offer(gpu->target);
        if (!strchr(gpu->name, ' ') && !text_equal(gpu->name, gpu->target))
            command_offer(gpu->name);
    }
}

/* The command that the words begin with is asked for its help, which now comes as offers. */
static int run(int argc, char **argv)
{
    if (argc < 2)
        return STATUS_BAD_INPUT;
    command_begin_offers(argv[argc - 1]);
    if (text_equal(argv[argc - 2], "--gpu-name") || text_equal(argv[argc - 2], "--gpu")) {
        offer_gpus();
        return STATUS_OK;
    }
    const struct command *command = &command_gaia;
    int words = 1;
    for (int i; words < argc - 1 && (i = command_find(command, argv[words])) >= 0; words++)
        command = command->part((size_t)i);
    argv[words] = "--help";
    argv[words + 1] = NULL;
    return command_gaia.run(words + 1, argv);
}

const struct command command_complete = {"complete", NULL, "WORD...", NULL, run};
