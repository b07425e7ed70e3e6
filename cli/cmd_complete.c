/*
 * `gaia complete WORD...`, for shells: prints what the last word could become. Commands and options
 * are read from the help, so that every command's own table is the only list of them.
 */
#include "cli/command.h"

#include "base/install.h"
#include "base/process.h"
#include "base/text.h"
#include "kernel/gpu.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void add_setting_flags(struct strvec *offers)
{
    for (enum setting id = 0; id < SETTING_COUNT; id++) {
        char *flag = xasprintf("--%s", setting_variable(id) + strlen("GAIA_"));
        for (char *c = flag; *c; c++)
            *c = (char)(*c == '_' ? '-' : tolower((unsigned char)*c));
        strvec_take(offers, flag);
    }
}

static void read_help(struct strvec *command, struct strvec *commands, struct strvec *options)
{
    struct strvec argv = {0};
    struct process_result help;
    strvec_extend(&argv, command);
    strvec_push(&argv, "--help");
    process_run(&(struct process_spec){argv.items}, &help, NULL);
    struct strvec *list = NULL;
    for (const char *at = buf_str(&help.out); *at; at += strcspn(at, "\n"), at += *at == '\n') {
        const char *item = text_after(at, "  ");
        if (item && list)
            strvec_take(list, xmemdup(item, strcspn(item, " \n")));
        else if (text_starts_with(at, "commands:"))
            list = commands;
        else
            list = text_starts_with(at, "options:") ? options : NULL;
    }
    if (strstr(buf_str(&help.out), "Every setting is also a flag"))
        add_setting_flags(options);
    strvec_push(options, "--help");
    process_result_release(&help);
    strvec_release(&argv);
}

/* Follows the words down through commands that have commands of their own. */
static void find_offers(int count, char **words, struct strvec *offers)
{
    struct strvec command = {0}, commands = {0}, options = {0};
    strvec_take(&command, install_path("bin/gaia"));
    read_help(&command, &commands, &options);
    for (int i = 0; i < count - 1 && strvec_contains(&commands, words[i]); i++) {
        strvec_push(&command, words[i]);
        strvec_release(&commands);
        strvec_release(&options);
        read_help(&command, &commands, &options);
    }
    strvec_extend(offers, words[count - 1][0] == '-' ? &options : &commands);
    strvec_release(&command);
    strvec_release(&commands);
    strvec_release(&options);
}

static int run(int argc, char **argv)
{
    if (argc < 2)
        return STATUS_BAD_INPUT;
    const char *previous = argv[argc - 2];
    struct strvec offers = {0};
    if (text_equal(previous, "--gpu-name") || text_equal(previous, "--gpu")) {
        const struct gpu *gpu;
        for (size_t i = 0; (gpu = gpu_at(i)); i++) {
            strvec_push_unique(&offers, gpu->target);
            if (!strchr(gpu->name, ' '))
                strvec_push_unique(&offers, gpu->name);
        }
    } else {
        find_offers(argc - 1, argv + 1, &offers);
    }
    for (size_t i = 0; i < offers.count; i++)
        if (text_starts_with(offers.items[i], argv[argc - 1]))
            puts(offers.items[i]);
    strvec_release(&offers);
    return STATUS_OK;
}

const struct command command_complete = {"complete", NULL, "WORD...", NULL, run};
