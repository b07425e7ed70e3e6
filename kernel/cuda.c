/* Headers and spellings that carry code between CUDA and HIP, and what nvcc says of a kernel. */
#include "kernel/cuda.h"

#include "base/asset.h"
#include "base/file.h"
#include "base/hash.h"
#include "base/json.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define HIP_ON_CUDA "kernel/assets/hip_on_cuda.hip"

/* By HIP's name: CUDA's; or the whole #define, where it has arguments or stands for a number; or
 * the #ifndef around it. */
static json_t *read_table(void)
{
    json_t *table = json_object();
    for (const char *at = asset_text(HIP_ON_CUDA); (at = strstr(at, "\n#define "));) {
        const char *line = at + 1, *word = line + strlen("#define ");
        SCOPED_TEXT *name = xmemdup(word, strcspn(word, " (\n"));
        const char *rest = word + strlen(name);
        const char *value = *rest == ' ' && !isdigit((unsigned char)rest[1]) ? rest + 1 : line;
        do
            at = strchrnul(at + 1, '\n');
        while (at[-1] == '\\');
        SCOPED_TEXT *guard = xasprintf("#ifndef %s\n#define %s ", name, name);
        const char *block = strstr(asset_text(HIP_ON_CUDA), guard);
        if (block) {
            value = block;
            at = strstr(at, "\n#endif") + strlen("\n#endif");
        }
        json_object_set_new(table, name, json_stringn(value, (size_t)(at - value)));
    }
    return table;
}

static char *write_headers(const char *state_dir, const char *const *names, const char *text,
                           struct error *err)
{
    SCOPED_TEXT *dir =
        xasprintf("%s/cuda-%.8s", state_dir, hash_hex(hash_bytes(text, strlen(text))).text);
    for (; *names; names++) {
        SCOPED_TEXT *path = path_join(dir, *names);
        SCOPED(buf) present = {0};
        if ((file_read(path, strlen(text), &present, NULL) < 0 ||
             !text_equal(present.data, text)) &&
            (dir_make_for(path, err) < 0 || file_write(path, text, strlen(text), err) < 0))
            return NULL;
    }
    return xstrdup(dir);
}

char *cuda_write_hip_headers(const char *state_dir, struct error *err)
{
    static const char *const names[] = {"hip/hip_runtime.h", "hip/hip_runtime_api.h",
                                        "hip/hip_fp16.h", "hip/hip_bf16.h", NULL};
    return write_headers(state_dir, names, asset_text(HIP_ON_CUDA), err);
}

char *cuda_write_cuda_headers(const char *state_dir, struct error *err)
{
    static const char *const names[] = {
        "cuda.h",      "cuda_runtime.h", "cuda_runtime_api.h",
        "cuda_fp16.h", "cuda_bf16.h",    "device_launch_parameters.h",
        NULL};
    json_auto_t *table = read_table();
    SCOPED(buf) defines = {0}, text = {0};
    for (void *at = json_object_iter(table); at; at = json_object_iter_next(table, at)) {
        const char *value = json_string_value(json_object_iter_value(at));
        if (text_starts_with(value, "cuda"))
            buf_printf(&defines, "#define %s %s\n", value, json_object_iter_key(at));
    }
    asset_expand(&text, "kernel/assets/cuda_on_hip.hip", "NAMES", buf_str(&defines), NULL);
    return write_headers(state_dir, names, text.data, err);
}

static bool includes_hip(const char *line)
{
    const char *rest = text_after(line + strspn(line, " \t"), "#");
    rest = rest ? text_after(text_skip_space(rest), "include") : NULL;
    rest = rest ? text_skip_space(rest) : "";
    return *rest && text_starts_with(rest + 1, "hip/");
}

void cuda_spell(const char *source, struct buf *out)
{
    json_auto_t *table = read_table();
    SCOPED(strvec) macros = {0};
    struct buf body = {0};
    bool had_includes = false;
    for (const char *at = source; *at;) {
        if ((at == source || at[-1] == '\n') && includes_hip(at)) {
            at += strcspn(at, "\n");
            at += *at != '\0';
            had_includes = true;
            continue;
        }
        size_t length = 1;
        while (text_is_identifier_char(*at) && text_is_identifier_char(at[length]))
            length++;
        SCOPED_TEXT *word = xmemdup(at, length);
        const char *meaning = json_get_text(table, word);
        if (meaning && *meaning == '#')
            strvec_push_unique(&macros, meaning);
        buf_puts(&body, meaning && *meaning != '#' ? meaning : word);
        at += length;
    }
    if (had_includes)
        buf_puts(out,
                 "#include <cuda_bf16.h>\n#include <cuda_fp16.h>\n#include <cuda_runtime.h>\n");
    strvec_take(&macros, buf_detach(&body));
    strvec_join(&macros, "\n", out);
}

const char *cuda_find_kernel(const struct buf *cubin, const char *symbol)
{
    static const char section[] = "\0.text.";
    const char *best = NULL, *at = buf_str(cubin), *end = at + cubin->len;
    size_t longest = 0;
    while ((at = memmem(at, (size_t)(end - at), section, sizeof(section) - 1))) {
        at += sizeof(section) - 1;
        if (text_equal(at, symbol))
            return at;
        size_t common = 0;
        while (at[common] && at[common] == symbol[common])
            common++;
        if (common > longest)
            best = at;
        else if (common == longest && !text_equal(at, best))
            best = NULL;
        longest = common > longest ? common : longest;
    }
    return best;
}

/* Raises `*most` to the number that stands before `unit` in the line. */
static void take_number(const char *line, const char *unit, unsigned *most)
{
    const char *at = strstr(line, unit);
    while (at && at > line && isdigit((unsigned char)at[-1]))
        at--;
    unsigned number = at ? (unsigned)strtoul(at, NULL, 10) : 0;
    *most = number > *most ? number : *most;
}

struct cuda_resources cuda_read_resources(const char *report, const char *kernel)
{
    struct cuda_resources resources = {0};
    SCOPED(strvec) lines = {0};
    strvec_split(&lines, report, "\n");
    SCOPED_TEXT *heading = xasprintf("entry function '%s'", kernel ? kernel : "");
    bool all = !strstr(report, heading), inside = all;
    for (size_t i = 0; i < lines.count; i++) {
        const char *line = lines.items[i];
        if (strstr(line, "entry function '"))
            inside = all || strstr(line, heading);
        if (!inside)
            continue;
        take_number(line, " registers", &resources.registers);
        take_number(line, " bytes spill stores", &resources.spill_bytes);
        take_number(line, " bytes stack frame", &resources.stack_bytes);
        take_number(line, " bytes smem", &resources.shared_bytes);
    }
    return resources;
}
