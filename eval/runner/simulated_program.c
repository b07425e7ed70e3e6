#include "eval/runner/simulated_program.h"

#include "base/file.h"
#include "base/install.h"
#include "base/process.h"
#include "base/text.h"
#include "sim/environment.h"

#include <fcntl.h>
#include <gelf.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void prepend(struct strvec *env, const char *name, const char *item)
{
    char *prefix = xasprintf("%s=", name);
    const char *old = NULL;
    for (size_t i = 0; i < env->count && !old; i++)
        old = text_after(env->items[i], prefix);
    char *value = old && *old ? xasprintf("%s:%s", item, old) : xstrdup(item);
    process_environment_set(env, name, value);
    free(value);
    free(prefix);
}

/* The runtime that a program needs, if its DT_RPATH would beat LD_LIBRARY_PATH. Caller frees. */
static char *runtime_behind_rpath(Elf *elf)
{
    const char *needed = NULL;
    bool has_rpath = false;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        GElf_Shdr header;
        GElf_Dyn entry;
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_DYNAMIC)
            continue;
        for (int i = 0; gelf_getdyn(elf_getdata(section, NULL), i, &entry); i++) {
            has_rpath |= entry.d_tag == DT_RPATH;
            const char *name =
                entry.d_tag == DT_NEEDED ? elf_strptr(elf, header.sh_link, entry.d_un.d_val) : NULL;
            if (name && text_starts_with(name, "libamdhip64.so."))
                needed = name;
        }
    }
    return has_rpath ? xstrdup(needed) : NULL;
}

static void preload_if_needed(struct strvec *env, const char *program, const char *folder)
{
    char *path = path_find_program(program);
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    free(path);
    if (fd < 0)
        return;
    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
    char *runtime = runtime_behind_rpath(elf);
    if (runtime) {
        char *library = path_join(folder, runtime);
        prepend(env, "LD_PRELOAD", library);
        free(library);
    }
    free(runtime);
    elf_end(elf);
    close(fd);
}

int simulated_program_environment(struct strvec *env, const char *program, struct error *err)
{
    char *folder = install_path(SIM_LIBRARY_FOLDER);
    int status = 0;
    if (!dir_exists(folder)) {
        status = error_set(err, ERROR_SYSTEM, "the simulator is missing from '%s'", folder);
    } else if (strpbrk(folder, ":;")) {
        status = error_set(err, ERROR_UNSUPPORTED,
                           "the dynamic loader cannot search '%s', which has a ':' or ';'", folder);
    } else {
        prepend(env, "LD_LIBRARY_PATH", folder);
        preload_if_needed(env, program, folder);
    }
    free(folder);
    return status;
}
