/*
 * Precompiled headers. NAME.pch is valid while NAME.memo holds, which lists the PCH itself and
 * every header in it, since clang refuses a PCH whose headers have a new time.
 */
#include "kernel/toolchain.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/lock.h"
#include "base/memo.h"
#include "base/process.h"
#include "base/text.h"
#include "kernel/command_line.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum {
    BUILD_TIMEOUT = 300,
    KEPT_HEADERS = 24,     /* of about 10 MB each */
    IN_USE_SECONDS = 3600, /* one used this recently is never pruned */
};

struct pch_paths {
    char *header, *pch, *memo, *lock, *partial;
};

static struct pch_paths paths_for(const char *dir, const char *name)
{
    return (struct pch_paths){
        xasprintf("%s/%s.h", dir, name),       xasprintf("%s/%s.pch", dir, name),
        xasprintf("%s/%s.memo", dir, name),    xasprintf("%s/%s.lock", dir, name),
        xasprintf("%s/%s.partial", dir, name),
    };
}

static void paths_release(struct pch_paths *paths, bool remove_files)
{
    char *all[] = {paths->memo, paths->pch, paths->header, paths->partial, paths->lock};
    for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
        if (remove_files)
            unlink(all[i]);
        free(all[i]);
    }
}

/* Removes the least recently used beyond the number kept. */
static void prune(const char *dir)
{
    struct strvec names = {0}, by_age = {0};
    dir_match(dir, "*.memo", &names);
    struct stat info;
    for (size_t i = 0; i < names.count; i++)
        if (stat(names.items[i], &info) == 0)
            strvec_pushf(&by_age, "%020lld %.32s", (long long)info.st_mtime,
                         path_base(names.items[i]));
    strvec_sort(&by_age);
    for (size_t i = 0; i + KEPT_HEADERS < by_age.count; i++) {
        char *name;
        if (strtoll(by_age.items[i], &name, 10) > time(NULL) - IN_USE_SECONDS)
            break;
        struct pch_paths paths = paths_for(dir, name + 1);
        paths_release(&paths, true);
    }
    strvec_release(&names);
    strvec_release(&by_age);
}

/* -H prints each header after a dot for each level of nesting. Other lines are diagnostics. */
static void sort_output(const char *output, struct strvec *headers, struct buf *diagnostics)
{
    struct strvec lines = {0};
    strvec_split(&lines, output, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i], *rest = line + strspn(line, ".");
        if (rest > line && *rest == ' ')
            strvec_push_unique(headers, rest + 1);
        else if (strstr(line, "error") && !diagnostics->len)
            buf_puts(diagnostics, line);
    }
    strvec_release(&lines);
}

static int compile(const struct pch_paths *paths, const struct strvec *command,
                   struct strvec *headers, struct error *err)
{
    struct strvec argv = {0};
    strvec_extend(&argv, command);
    /* Otherwise every compile instantiates the headers' templates again, which doubles its time. */
    strvec_pushl(&argv, "-Xclang", "-fpch-instantiate-templates", NULL);
    strvec_pushl(&argv, "-fsyntax-only", "-H", "-Xclang", "-sys-header-deps", "-Xclang",
                 "-emit-pch", "-Xclang", "-o", "-Xclang", paths->partial, paths->header, NULL);
    struct process_result result;
    struct buf why = {0};
    int status =
        process_run(&(struct process_spec){argv.items, .timeout = BUILD_TIMEOUT}, &result, err);
    sort_output(buf_str(&result.err), headers, &why);
    if (status == 0 && result.exit_code != 0) {
        if (!why.len)
            process_result_describe(&result, &why);
        status = error_set(err, ERROR_SYSTEM, "cannot precompile the headers: %s", why.data);
    }
    buf_release(&why);
    process_result_release(&result);
    strvec_release(&argv);
    return status;
}

static int build(const struct pch_paths *paths, const struct strvec *command, const char *text,
                 struct error *err)
{
    struct strvec files = {0};
    int status = file_write(paths->header, text, strlen(text), err);
    if (status == 0)
        status = compile(paths, command, &files, err);
    if (status == 0 && rename(paths->partial, paths->pch) < 0)
        status = error_errno(err, "cannot write '%s'", paths->pch);
    strvec_pushl(&files, paths->header, paths->pch, command->items[0], NULL);
    if (status == 0)
        status = memo_store(paths->memo, &(struct memo_sources){&files}, "", 0, err);
    strvec_release(&files);
    return status;
}

static bool is_valid(const struct pch_paths *paths)
{
    struct buf nothing = {0};
    bool valid = memo_load(paths->memo, &nothing);
    buf_release(&nothing);
    if (valid)
        utimensat(AT_FDCWD, paths->memo, NULL, 0);
    return valid;
}

static struct hash_hex name_for(const struct toolchain *toolchain, const struct strvec *command,
                                const char *text)
{
    struct hash hash = {0};
    hash_add_text(&hash, toolchain->identity);
    hash_add_text(&hash, toolchain->state_dir);
    hash_add_text(&hash, text);
    for (size_t i = 0; i < command->count; i++)
        hash_add_text(&hash, command->items[i]);
    if (command_line_depends_on_dir(command)) {
        char *here = path_absolute(".");
        hash_add_text(&hash, here);
        free(here);
    }
    return hash_hex(hash);
}

char *toolchain_pch(const struct toolchain *toolchain, const struct strvec *argv,
                    enum toolchain_side side, const char *text, struct error *err)
{
    struct strvec command = {0};
    strvec_extend(&command, argv);
    strvec_push(&command, side == TOOLCHAIN_DEVICE ? "--cuda-device-only" : "--cuda-host-only");
    struct pch_paths paths =
        paths_for(toolchain->state_dir, name_for(toolchain, &command, text).text);
    int status = 0;
    if (!is_valid(&paths)) {
        status = dir_make(toolchain->state_dir, err);
        int lock = lock_take(paths.lock, true);
        if (status == 0 && !is_valid(&paths))
            status = build(&paths, &command, text, err);
        lock_drop(lock);
        prune(toolchain->state_dir);
    }
    char *pch = status == 0 ? xstrdup(paths.pch) : NULL;
    paths_release(&paths, false);
    strvec_release(&command);
    return pch;
}
