/* Tells references from the other files of a benchmark's folder. */
#include "agent/report/bench/bench.h"

#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum {
    MOST_DEPTH = 8,
    LONGEST_REFERENCE = 16 << 20
};

/* A task of AgentKernelArena keeps its reference here, beside a harness and a second form of it. */
#define ARENA_FOLDER "pytorch_code_module"

static bool holds(const char *path, const char *first, const char *second)
{
    struct buf text = {0};
    bool found = file_read_text(path, LONGEST_REFERENCE, &text, NULL) == 0 &&
                 (strstr(buf_str(&text), first) || strstr(buf_str(&text), second));
    buf_release(&text);
    return found;
}

static bool is_reference(const char *path, bool with_model)
{
    static const char *const documents[] = {"readme", "license", "cmakelists", "requirements"};
    const char *extension = path_extension(path);
    if (frontend_check_path(path, NULL) < 0)
        return false;
    if (strcasecmp(extension, ".py") == 0)
        return holds(path, "get_inputs", "example_inputs");
    if (strcasecmp(extension, ".txt") != 0 && strcasecmp(extension, ".md") != 0)
        return strcasecmp(extension, ".gir") == 0 || holds(path, "gaia: optimize", "gaia:optimize");
    for (size_t i = 0; i < ARRAY_SIZE(documents); i++)
        with_model &= strncasecmp(path_base(path), documents[i], strlen(documents[i])) != 0;
    return with_model;
}

static int find(const char *dir, bool with_model, unsigned depth, struct strvec *paths,
                struct error *err)
{
    struct strvec names = {0};
    int status = dir_list(dir, &names, err);
    bool is_task = strvec_contains(&names, ARENA_FOLDER);
    for (size_t i = 0; i < names.count && status == 0; i++) {
        if (names.items[i][0] == '.' || (is_task && !text_equal(names.items[i], ARENA_FOLDER)))
            continue;
        char *path = path_join(dir, names.items[i]);
        if (dir_exists(path) && depth < MOST_DEPTH)
            status = find(path, with_model, depth + 1, paths, err);
        else if (is_reference(path, with_model))
            strvec_push(paths, path);
        free(path);
    }
    strvec_release(&names);
    return status;
}

int bench_find(const char *dir, bool with_model, struct strvec *paths, struct error *err)
{
    if (!dir_exists(dir))
        return error_set(err, ERROR_INPUT, "'%s' is no folder", dir);
    if (find(dir, with_model, 0, paths, err) < 0)
        return -1;
    if (paths->count)
        return 0;
    return error_set(err, ERROR_INPUT,
                     "'%s' holds no reference: a .py file with get_inputs(), a .gir file, a "
                     "marked kernel or, with a model, a description",
                     dir);
}
