/* gaia-cc: stands in for hipcc, or before a compiler, and steps aside unless a kernel is marked. */
#include "wrapper/build.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "wrapper/compiler.h"
#include "wrapper/keeper.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MARKS_OPTION "--gaia-marks="
/* Counts the gaia-cc processes above this one. Only the outermost does any work. */
#define DEPTH_VARIABLE "GAIA_CC_DEPTH"
#define MAX_DEPTH 8

static const char usage[] =
    "usage: gaia-cc ARGUMENTS             in place of hipcc\n"
    "       gaia-cc COMPILER ARGUMENTS    before hipcc, clang++, amdclang++ or ccache\n"
    "\n"
    "Compiles as the compiler does, and adds faster code for each kernel that has a\n"
    "'// gaia: optimize' comment or is named in GAIA_KERNELS.\n"
    "\n"
    "examples:\n"
    "  gaia-cc --offload-arch=gfx90a -c matmul.hip\n"
    "  GAIA_KERNELS=matmul make HIPCC=gaia-cc\n"
    "  make HIPCC='gaia-cc ccache hipcc'\n"
    "\n"
    "'gaia settings' lists the settings, and 'gaia-cc hipcc --help' the compiler's options.\n";

static int become_compiler(const struct strvec *command)
{
    execvp(command->items[0], command->items);
    log_error("cannot run '%s': %s", command->items[0], strerror(errno));
    return COMMAND_NOT_FOUND;
}

static uint64_t descend(void)
{
    const char *text = getenv(DEPTH_VARIABLE);
    uint64_t depth = 0;
    if (text && !text_to_uint(text, &depth))
        depth = 0;
    SCOPED_TEXT *next = xasprintf("%llu", (unsigned long long)depth + 1);
    setenv(DEPTH_VARIABLE, next, 1);
    return depth;
}

static const char *first_source(const struct command_line *line)
{
    for (size_t i = 0; i < line->count; i++)
        if (ROLE_BIT(line->arguments[i].role) & ROLES_SOURCE)
            return line->arguments[i].value;
    return NULL;
}

static int act(struct build *build)
{
    struct error err;
    if (build->line.action == ACTION_OTHER)
        return BUILD_UNMARKED;
    bool is_off = settings_is(&build->settings, SETTING_MODE, "off");
    if (!is_off &&
        manifest_load(&build->manifest, build->manifest_path, &build->settings, &err) < 0) {
        log_error("%s", err.message);
        return EXIT_FAILURE;
    }
    if (build->line.action == ACTION_PREPROCESS)
        return preprocess_run(build);
    return build->line.action == ACTION_COMPILE ? compile_run(build) : link_run(build);
}

/* The settings lie near the source, and may name the compiler, which decides what a source is. */
static int read_command(struct build *build, const char *own_name, char *const *words,
                        struct error *err)
{
    struct strvec *chain = &build->command;
    bool named;
    words = compiler_split(words, chain, &named);
    (void)command_line_parse(&build->line, chain, words, NULL);
    const char *source = first_source(&build->line);
    bool is_link_name = strstr(own_name, "hipcc") || strstr(own_name, "clang");
    if (settings_load(&build->settings, source, err) < 0 ||
        compiler_resolve(chain, named, is_link_name ? own_name : "hipcc", &build->settings, err) <
            0)
        return -1;
    command_line_release(&build->line);
    if (command_line_parse(&build->line, chain, words, err) < 0) {
        log_warning("%s; compiling without looking for marks", err->message);
        build->line.action = ACTION_OTHER;
    }
    for (; *words; words++)
        strvec_push(chain, *words);
    return 0;
}

static int run(struct build *build, const char *own_name, char *const *words)
{
    struct error err;
    uint64_t depth = descend();
    if (depth >= MAX_DEPTH) {
        log_error("the compiler leads back to gaia-cc; set GAIA_HIPCC to the real hipcc");
        return EXIT_FAILURE;
    }
    if (*words && text_starts_with(*words, MARKS_OPTION))
        build->manifest_path = *words++ + strlen(MARKS_OPTION);
    if (read_command(build, own_name, words, &err) < 0) {
        log_error("%s", err.message);
        return err.kind == ERROR_INPUT ? EXIT_FAILURE : COMMAND_NOT_FOUND;
    }
    int status = depth ? BUILD_UNMARKED : act(build);
    tempdir_remove(build->temp);
    keeper_dismiss();
    return status == BUILD_UNMARKED ? become_compiler(&build->command) : status;
}

int main(int argc, char **argv)
{
    const char *own_name = argc ? path_base(argv[0]) : "gaia-cc";
    if (argc < 1 || (text_equal(own_name, "gaia-cc") &&
                     (argc == 1 || (argc == 2 && text_equal(argv[1], "--help"))))) {
        fputs(usage, argc == 2 ? stdout : stderr);
        return argc == 2 ? EXIT_SUCCESS : EXIT_FAILURE;
    }
    struct build build = {0};
    int status = run(&build, own_name, argv + 1);
    strvec_release(&build.command);
    command_line_release(&build.line);
    settings_release(&build.settings);
    strvec_release(&build.manifest);
    strvec_release(&build.places);
    return status;
}
