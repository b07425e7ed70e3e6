#include "wrapper/compiler.h"

#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "cache/direct.h"
#include "wrapper/keeper.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define DRY_RUN_SECONDS 120

static bool is_compiler_name(const char *word)
{
    const char *name = path_base(word), *extension = path_extension(name);
    /* A dot may only start a version, or clang.cpp would be a compiler. */
    if (*word == '-' || *word == '@' || strchr(word, '=') || strstr(name, ".so") ||
        (*extension && !strchr("0123456789", extension[1]) && !text_equal(extension, ".pl") &&
         !text_equal(extension, ".bin")))
        return false;
    return strstr(name, "hipcc") || strstr(name, "clang") || strstr(name, "++") ||
           strstr(name, "gcc") || text_equal(name, "cc") || text_equal(name, "nvcc");
}

static bool is_launcher_name(const char *word)
{
    static const char *const names[] = {"ccache", "sccache", "buildcache", "distcc", "icecc"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        if (text_equal(path_base(word), names[i]))
            return true;
    return false;
}

/* Sources on some file systems are executable, so the name has a say. */
static bool is_program_word(const char *word)
{
    if (is_compiler_name(word) || is_launcher_name(word))
        return true;
    const char *extension = path_extension(word);
    if (*word == '-' || *word == '@' || !*word ||
        (*extension && !text_equal(extension, ".sh") && !text_equal(extension, ".py")))
        return false;
    char *path = path_find_program(word);
    bool found = path != NULL;
    free(path);
    return found;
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

static char *find_other_program(const char *name)
{
    struct strvec dirs = {0};
    const char *search = getenv("PATH"), *rocm = getenv("ROCM_PATH");
    strvec_split(&dirs, search ? search : "/usr/local/bin:/usr/bin:/bin", ":");
    strvec_pushf(&dirs, "%s/bin", rocm && *rocm ? rocm : "/opt/rocm");
    char *found = NULL;
    for (size_t i = 0; i < dirs.count && !found; i++) {
        char *path = path_join(dirs.items[i], name);
        found = is_self(path) ? NULL : path_find_program(path);
        free(path);
    }
    strvec_release(&dirs);
    return found;
}

int compiler_resolve(struct strvec *chain, bool named, const char *default_name,
                     const struct settings *settings, struct error *err)
{
    const char *chosen = settings_text(settings, SETTING_HIPCC);
    if (!named)
        strvec_push(chain, chosen ? chosen : default_name);
    char **name = &chain->items[chain->count - 1];
    char *path = path_find_program(*name);
    if (path && is_self(path)) {
        free(path);
        path = chosen ? path_find_program(chosen) : NULL;
        if (!path || is_self(path)) {
            free(path);
            path = find_other_program(text_equal(path_base(*name), "gaia-cc") ? "hipcc"
                                                                              : path_base(*name));
        }
    } else if (!path && !named && !chosen) {
        path = find_other_program(*name);
    }
    if (!path)
        return error_set(err, ERROR_SYSTEM,
                         "cannot find the compiler '%s'; install it (Debian: apt install hipcc), "
                         "or set GAIA_HIPCC to its path",
                         *name);
    free(*name);
    *name = path;
    return 0;
}

int compiler_run(const struct strvec *argv, struct error *err)
{
    struct process_spec spec = {
        .argv = argv->items, .env = environ, .inherit = true, .prepare = keeper_join};
    struct process_result result;
    int status = process_run(&spec, &result, err) < 0 ? -1 : result.exit_code;
    process_result_release(&result);
    return status;
}

static struct hash name_dry_run(const char *program)
{
    static const char *const passing[] = {"PWD=", "OLDPWD=", "_=", "SHLVL=", "MAKE", "MFLAGS="};
    struct hash name = hash_bytes(program, strlen(program));
    for (char **entry = environ; *entry; entry++) {
        bool counts = true;
        for (size_t i = 0; i < ARRAY_SIZE(passing); i++)
            counts = counts && !text_starts_with(*entry, passing[i]);
        if (counts)
            hash_add_text(&name, *entry);
    }
    return name;
}

void compiler_list_own_flags(const char *program, const struct settings *settings,
                             struct strvec *words)
{
    struct hash name = name_dry_run(program);
    struct buf job = {0};
    if (!direct_find(settings, name, &job)) {
        struct strvec argv = {0}, files = {0};
        struct process_result result;
        int64_t started = direct_clock();
        strvec_pushl(&argv, program, "--offload-arch=gfx90a", "-###", "-c", "-x", "hip",
                     "/dev/null", NULL);
        process_run(&(struct process_spec){argv.items, .timeout = DRY_RUN_SECONDS}, &result, NULL);
        const char *start = strstr(buf_str(&result.err), "\"-cc1\"");
        buf_add(&job, start ? start : "", start ? strcspn(start, "\n") : 0);
        strvec_take(&files, path_absolute(program));
        direct_store(
            settings, name,
            &(struct direct_record){&files, started, .blob = job.data, .blob_size = job.len});
        process_result_release(&result);
        strvec_release(&files);
        strvec_release(&argv);
    }
    strvec_split_words(words, buf_str(&job));
    buf_release(&job);
}

const char *compiler_outer_cache(void)
{
    char *path = xasprintf("/proc/%d/comm", (int)getppid());
    struct buf name = {0};
    (void)file_read(path, 64, &name, NULL);
    const char *found = text_equal(buf_str(&name), "ccache\n")    ? "ccache"
                        : text_equal(buf_str(&name), "sccache\n") ? "sccache"
                                                                  : NULL;
    buf_release(&name);
    free(path);
    return found;
}
