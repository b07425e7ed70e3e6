#include "wrapper/compiler.h"

#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "cache/direct.h"
#include "kernel/driver.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DRY_RUN_SECONDS 120

static bool is_compiler_name(const char *word)
{
    /* A dot may only start a version, or clang.cpp would be a compiler. */
    return !TEXT_MATCHES(word, "[-@]*", "*=*") && !strstr(path_base(word), ".so") &&
           TEXT_MATCHES(path_extension(word), "", ".[0-9]*", ".pl", ".bin") &&
           TEXT_MATCHES(path_base(word), "*hipcc*", "*clang*", "*++*", "*gcc*", "cc", "nvcc");
}

static bool is_launcher_name(const char *word)
{
    return TEXT_MATCHES(path_base(word), "ccache", "sccache", "buildcache", "distcc", "icecc");
}

/* Sources on some file systems are executable, so the name has a say. */
static bool is_program_word(const char *word)
{
    if (is_compiler_name(word) || is_launcher_name(word))
        return true;
    if (TEXT_MATCHES(word, "", "[-@]*") || !TEXT_MATCHES(path_extension(word), "", ".sh", ".py"))
        return false;
    SCOPED_TEXT *path = path_find_program(word);
    return path != NULL;
}

static bool is_self(const char *path)
{
    struct stat self, other;
    return stat("/proc/self/exe", &self) == 0 && stat(path, &other) == 0 &&
           self.st_dev == other.st_dev && self.st_ino == other.st_ino;
}

/* How many words a launcher with arguments of its own, such as `env A=B hipcc`, takes up. */
static size_t chain_length(char *const *words)
{
    size_t length = 0;
    while (words[length] && is_program_word(words[length]))
        length++;
    if (!length || is_compiler_name(words[length - 1]) || is_launcher_name(words[length - 1]))
        return length;
    for (size_t i = length; words[i] && !text_equal(words[i], "-c") && !text_equal(words[i], "-o");
         i++)
        if (is_compiler_name(words[i]) && !dir_exists(words[i]))
            return i + 1;
    return length;
}

char *const *compiler_split(char *const *words, struct strvec *chain, bool *named)
{
    size_t length = chain_length(words);
    *named = false;
    for (size_t i = 0; i < length; i++) {
        bool is_gaia = text_equal(path_base(words[i]), "gaia-cc");
        *named = !is_gaia && !is_launcher_name(words[i]);
        if (!is_gaia)
            strvec_push(chain, words[i]);
    }
    return words + length;
}

int compiler_resolve(struct strvec *chain, bool named, const char *default_name,
                     const struct settings *settings, struct error *err)
{
    const char *chosen = settings_text(settings, SETTING_HIPCC);
    if (!named)
        strvec_push(chain, chosen ? chosen : default_name);
    char **name = &chain->items[chain->count - 1];
    char *path = path_find_program(*name);
    if (!path || is_self(path)) {
        const char *other = path && chosen ? chosen : *name;
        text_replace(&path, driver_search(text_equal(path_base(other), "gaia-cc") ? "hipcc" : other,
                                          is_self));
    }
    if (!path)
        return error_set(err, ERROR_SYSTEM,
                         "cannot find the compiler '%s'; install it (Debian: apt install hipcc), "
                         "or set GAIA_HIPCC to its path",
                         *name);
    text_replace(name, path);
    return 0;
}

/* A script may read any variable, but these change at every step of a build. */
static struct hash name_dry_run(const char *program)
{
    struct hash name = hash_bytes(program, strlen(program));
    for (char **entry = environ; *entry; entry++)
        if (!TEXT_MATCHES(*entry, "PWD=*", "OLDPWD=*", "_=*", "SHLVL=*", "MAKE*", "MFLAGS=*"))
            hash_add_text(&name, *entry);
    return name;
}

void compiler_list_own_flags(const char *program, const struct settings *settings,
                             struct strvec *words)
{
    struct hash name = name_dry_run(program);
    SCOPED(buf) job = {0};
    if (!direct_find(settings, name, &job)) {
        SCOPED(strvec) argv = {0}, files = {0};
        SCOPED(process_result) result = {0};
        int64_t started = memo_clock();
        strvec_pushl(&argv, program, "--offload-arch=gfx90a", "-###", "-c", "-x", "hip",
                     "/dev/null", NULL);
        process_run(&(struct process_spec){argv.items, .timeout = DRY_RUN_SECONDS}, &result, NULL);
        const char *start = strstr(buf_str(&result.err), "\"-cc1\"");
        buf_add(&job, start ? start : "", start ? strcspn(start, "\n") : 0);
        strvec_take(&files, path_absolute(program));
        direct_store(
            settings, name,
            &(struct direct_record){&files, started, .blob = job.data, .blob_size = job.len});
    }
    strvec_split_words(words, buf_str(&job));
}

const char *compiler_outer_cache(void)
{
    SCOPED_TEXT *path = xasprintf("/proc/%d/comm", (int)getppid());
    SCOPED(buf) name = {0};
    (void)file_read(path, 64, &name, NULL);
    if (text_equal(buf_str(&name), "sccache\n"))
        return "sccache";
    return text_equal(buf_str(&name), "ccache\n") ? "ccache" : NULL;
}
