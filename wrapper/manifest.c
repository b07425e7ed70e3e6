#include "wrapper/manifest.h"

#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#define MANIFEST_MAX_BYTES (1 << 20)

static void add_kernel(struct manifest *manifest, const char *name, size_t length)
{
    *ARRAY_PUSH(manifest->kernels, manifest->kernel_count) =
        (struct named_kernel){text_trimmed(name, length), xstrdup("")};
}

static void replace(char **text, const char *value)
{
    free(*text);
    *text = xstrdup(value);
}

bool manifest_add_field(struct manifest *manifest, const char *field)
{
    size_t kernels = manifest->kernel_count, runs = manifest->run_count;
    const char *value;
    if ((value = text_after(field, "kernel=")))
        add_kernel(manifest, value, strlen(value));
    else if (kernels && (value = text_after(field, "contract=")))
        replace(&manifest->kernels[kernels - 1].clauses, value);
    else if (kernels && (value = text_after(field, "origin=")))
        replace(&manifest->kernels[kernels - 1].origin, value);
    else if ((value = text_after(field, "run=")))
        ARRAY_PUSH(manifest->runs, manifest->run_count)->dir = xstrdup(value);
    else if (runs && (value = text_after(field, "argument=")))
        strvec_push(&manifest->runs[runs - 1].arguments, value);
    else if ((value = text_after(field, "library=")))
        manifest->is_library = text_equal(value, "1");
    return value != NULL;
}

int manifest_read(struct manifest *manifest, const char *path, struct error *err)
{
    struct buf text = {0};
    struct strvec lines = {0};
    int status = file_read_text(path, MANIFEST_MAX_BYTES, &text, err);
    strvec_split(&lines, buf_str(&text), "\n");
    for (size_t i = 0; i < lines.count && status == 0; i++)
        if (!manifest_add_field(manifest, lines.items[i]))
            status =
                error_set(err, ERROR_INPUT, "'%s' has the unknown line '%s'", path, lines.items[i]);
    if (status < 0)
        error_prefix(err, "run CMake again");
    strvec_release(&lines);
    buf_release(&text);
    return status;
}

/* A separator inside brackets belongs to the name, as in "tile<float, 4>". */
static size_t name_length(const char *text)
{
    size_t length = 0;
    for (int depth = 0; text[length] && (depth > 0 || !strchr(",; \t", text[length])); length++)
        depth += !!strchr("<(", text[length]) - !!strchr(">)", text[length]);
    return length;
}

int manifest_add_settings(struct manifest *manifest, const struct settings *settings,
                          struct error *err)
{
    const char *names = settings_text(settings, SETTING_KERNELS);
    while (names && *names) {
        size_t length = name_length(names);
        if (length)
            add_kernel(manifest, names, length);
        names += length ? length : 1;
    }
    const char *arguments = settings_text(settings, SETTING_RUN);
    if (!arguments || (manifest->run_count && manifest->runs[0].arguments.count))
        return 0;
    struct program_run *run =
        manifest->run_count ? manifest->runs : ARRAY_PUSH(manifest->runs, manifest->run_count);
    if (!strvec_split_words(&run->arguments, arguments))
        return error_set(err, ERROR_INPUT, "GAIA_RUN leaves a quote open: %s", arguments);
    return 0;
}

void manifest_kernel_fields(const struct manifest *manifest, struct strvec *fields)
{
    for (size_t i = 0; i < manifest->kernel_count; i++) {
        const struct named_kernel *kernel = &manifest->kernels[i];
        strvec_pushf(fields, "kernel=%s", kernel->name);
        strvec_pushf(fields, "contract=%s", kernel->clauses);
        if (kernel->origin)
            strvec_pushf(fields, "origin=%s", kernel->origin);
    }
    strvec_pushf(fields, "library=%d", manifest->is_library);
}

void manifest_release(struct manifest *manifest)
{
    for (size_t i = 0; i < manifest->kernel_count; i++) {
        free(manifest->kernels[i].name);
        free(manifest->kernels[i].clauses);
        free(manifest->kernels[i].origin);
    }
    for (size_t i = 0; i < manifest->run_count; i++) {
        free(manifest->runs[i].dir);
        strvec_release(&manifest->runs[i].arguments);
    }
    free(manifest->kernels);
    free(manifest->runs);
    *manifest = (struct manifest){0};
}

char *manifest_identifier(const char *name)
{
    if (text_starts_with(name, "_Z"))
        return NULL;
    const char *anonymous = strstr(name, "namespace)::");
    const char *start = anonymous ? anonymous + strlen("namespace)::") : name;
    const char *end = start + strcspn(start, "<(");
    while (end > start && !text_is_identifier_char(end[-1]))
        end--;
    const char *word = end;
    while (word > start && text_is_identifier_char(word[-1]))
        word--;
    return xmemdup(word, (size_t)(end - word));
}
