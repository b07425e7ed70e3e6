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

/* Removes the least recently used beyond the number kept. */
static void prune(const char *dir)
{
    SCOPED(strvec) names = {0}, by_age = {0};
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
        SCOPED(strvec) files = {0};
        SCOPED_TEXT *pattern = xasprintf("%s.{memo,pch,h,partial,lock}", name + 1);
        dir_match(dir, pattern, &files);
        for (size_t j = 0; j < files.count; j++)
            unlink(files.items[j]);
    }
}

/* -H prints each header after a dot for each level of nesting. Other lines are diagnostics. */
static void sort_output(const char *output, struct strvec *headers, struct buf *diagnostics)
{
    SCOPED(strvec) lines = {0};
    strvec_split(&lines, output, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i], *rest = line + strspn(line, ".");
        if (rest > line && *rest == ' ')
            strvec_push_unique(headers, rest + 1);
        else if (strstr(line, "error") && !diagnostics->len)
            buf_puts(diagnostics, line);
    }
}

static int build(const char *stem, const struct strvec *command, const char *text,
                 struct error *err)
{
    SCOPED_TEXT *header = xasprintf("%s.h", stem), *partial = xasprintf("%s.partial", stem);
    SCOPED_TEXT *pch = xasprintf("%s.pch", stem), *memo = xasprintf("%s.memo", stem);
    SCOPED(strvec) argv = {0}, files = {0};
    strvec_extend(&argv, command);
    /* Otherwise every compile instantiates the headers' templates again, which doubles its time. */
    strvec_pushl(&argv, "-Xclang", "-fpch-instantiate-templates", NULL);
    strvec_pushl(&argv, "-fsyntax-only", "-H", "-Xclang", "-sys-header-deps", "-Xclang",
                 "-emit-pch", "-Xclang", "-o", "-Xclang", partial, header, NULL);
    SCOPED(process_result) result = {0};
    if (file_write(header, text, strlen(text), err) < 0 ||
        process_run(&(struct process_spec){argv.items, .timeout = BUILD_TIMEOUT}, &result, err) < 0)
        return -1;
    SCOPED(buf) why = {0};
    sort_output(buf_str(&result.err), &files, &why);
    if (!why.len)
        process_result_describe(&result, &why);
    if (result.exit_code != 0)
        return error_set(err, ERROR_SYSTEM, "cannot precompile the headers: %s", why.data);
    if (rename(partial, pch) < 0)
        return error_errno(err, "cannot write '%s'", pch);
    strvec_pushl(&files, header, pch, command->items[0], NULL);
    return memo_store(memo, &(struct memo_sources){&files}, "", 0, err);
}

static bool is_valid(const char *stem)
{
    SCOPED_TEXT *memo = xasprintf("%s.memo", stem);
    SCOPED(buf) nothing = {0};
    bool valid = memo_load(memo, &nothing);
    if (valid)
        utimensat(AT_FDCWD, memo, NULL, 0);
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
        SCOPED_TEXT *here = path_absolute(".");
        hash_add_text(&hash, here);
    }
    return hash_hex(hash);
}

int toolchain_add_pch(const struct toolchain *toolchain, struct strvec *argv,
                      enum toolchain_side side, const char *text, struct error *err)
{
    strvec_push(argv, side == TOOLCHAIN_DEVICE ? "--cuda-device-only" : "--cuda-host-only");
    SCOPED_TEXT *stem = path_join(toolchain->state_dir, name_for(toolchain, argv, text).text);
    int status = 0;
    if (!is_valid(stem)) {
        status = dir_make(toolchain->state_dir, err);
        SCOPED_TEXT *lock_path = xasprintf("%s.lock", stem);
        int lock = lock_take(lock_path, true);
        if (status == 0 && !is_valid(stem))
            status = build(stem, argv, text, err);
        lock_drop(lock);
        prune(toolchain->state_dir);
    }
    strvec_pushl(argv, "-Xclang", "-include-pch", "-Xclang", NULL);
    strvec_pushf(argv, "%s.pch", stem);
    return status;
}
