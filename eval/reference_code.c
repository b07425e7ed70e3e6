/* A fixed number of slots, each holding a key and its code, so the folder never needs cleaning. */
#include "eval/reference_code.h"

#include "base/cleanup.h"
#include "base/file.h"
#include "base/memo.h"
#include "base/process.h"
#include "base/text.h"
#include "kernel/analysis/unit.h"
#include "kernel/toolchain.h"

#include <string.h>

enum {
    SLOTS = 64,
    MAX_KEPT_BYTES = 1 << 20,
    MAX_CODE_OBJECT_BYTES = 1 << 30,
    COMPILE_SECONDS = 1800,
};

static int compile_file(const struct kernel *kernel, const struct toolchain *toolchain,
                        struct buf *out, struct error *err)
{
    char *dir = tempdir_make(err);
    if (!dir)
        return -1;
    SCOPED_TEXT *output = path_join(dir, "reference.co"),
                *instance = path_join(dir, "instance.hip");
    const char *line = kernel->instantiation;
    SCOPED(strvec) argv = {0};
    SCOPED(process_result) result = {0};
    strvec_extend(&argv, &toolchain->user_argv);
    if (toolchain->nvidia)
        strvec_push(&argv, "-cubin");
    else
        strvec_pushl(&argv, "--cuda-device-only", "--no-gpu-bundle-output", "-fno-gpu-rdc",
                     "-fno-lto", "-c", NULL);
    if (line)
        strvec_pushl(&argv, "-include", kernel->unit_file, NULL);
    strvec_pushl(&argv, "-o", output, line ? instance : kernel->unit_file, NULL);
    struct process_spec spec = {.argv = argv.items, .timeout = COMPILE_SECONDS};
    int status = line ? file_write(instance, line, strlen(line), err) : 0;
    if (status == 0 && (status = process_run(&spec, &result, err)) == 0)
        status = result.exit_code == 0 ? file_read(output, MAX_CODE_OBJECT_BYTES, out, err)
                                       : error_set(err, ERROR_UNSUPPORTED,
                                                   "cannot compile the device code of '%s':\n%s",
                                                   kernel->unit_file, buf_str(&result.err));
    tempdir_remove(dir);
    return status;
}

/* Takes the code from its slot, or compiles `source`, or where that is NULL the kernel's file. */
static int obtain(struct hash key, const struct kernel *kernel, const char *source,
                  const struct toolchain *toolchain, struct buf *out, struct error *err)
{
    hash_add_text(&key, toolchain->identity);
    /* Beside the toolchain's folder and not in it, since a candidate's compiler may read that. */
    SCOPED_TEXT *path = xasprintf("%s-references/%d", toolchain->state_dir, key.bytes[0] % SLOTS);
    SCOPED(buf) slot = {0};
    int status = 0;
    if (!toolchain->state_is_temporary && memo_load(path, &slot) && slot.len > sizeof(key) &&
        memcmp(slot.data, &key, sizeof(key)) == 0) {
        buf_add(out, slot.data + sizeof(key), slot.len - sizeof(key));
    } else if ((status = source ? unit_compile_slice(toolchain, source, out, err)
                                : compile_file(kernel, toolchain, out, err)) == 0 &&
               !toolchain->state_is_temporary && out->len <= MAX_KEPT_BYTES) {
        buf_release(&slot);
        buf_add(&slot, &key, sizeof(key));
        buf_add(&slot, out->data, out->len);
        memo_store(path, &(struct memo_sources){&(struct strvec){0}}, slot.data, slot.len, NULL);
    }
    return status;
}

static int obtain_file(const struct kernel *kernel, const struct toolchain *toolchain,
                       struct buf *out, struct error *err)
{
    struct hash key = kernel->unit_hash;
    hash_add_text(&key, kernel->instantiation);
    for (size_t i = 0; i < toolchain->user_argv.count; i++)
        hash_add_text(&key, toolchain->user_argv.items[i]);
    return obtain(key, kernel, NULL, toolchain, out, err);
}

int reference_code_get(const struct kernel *kernel, const struct toolchain *toolchain,
                       struct buf *out, struct error *err)
{
    if (!kernel->code.len)
        return obtain_file(kernel, toolchain, out, err);
    buf_add(out, kernel->code.data, kernel->code.len);
    return 0;
}

/* nvcc's code has no fingerprint, and counts as different. */
static bool is_own_code(const struct kernel *kernel, const struct buf *code)
{
    struct kernel other = {.symbol = kernel->symbol};
    bool same =
        kernel->code.len && kernel_set_code(&other, code->data, code->len, NULL) == 0 &&
        memcmp(&other.code_fingerprint, &kernel->code_fingerprint, sizeof(struct hash)) == 0;
    buf_release(&other.code);
    return same;
}

static bool obtain_with(const char *flag, const struct kernel *kernel,
                        const struct toolchain *toolchain, struct buf *out)
{
    SCOPED(strvec) argv = {0};
    strvec_extend(&argv, &toolchain->user_argv);
    strvec_push(&argv, flag);
    struct toolchain changed = *toolchain;
    changed.user_argv = argv;
    return obtain_file(kernel, &changed, out, &(struct error){0}) == 0;
}

bool reference_code_unfused(const struct kernel *kernel, const struct toolchain *toolchain,
                            struct buf *out)
{
    return obtain_with(toolchain_unfusing_flag(toolchain), kernel, toolchain, out) &&
           !is_own_code(kernel, out);
}

bool reference_code_with_lines(const struct kernel *kernel, const struct toolchain *toolchain,
                               struct buf *out)
{
    return obtain_with("-gline-tables-only", kernel, toolchain, out);
}

bool reference_code_trapping(const struct kernel *kernel, const struct toolchain *toolchain,
                             struct buf *out)
{
    return !toolchain_wraps(toolchain) && obtain_with("-ftrapv", kernel, toolchain, out);
}

int reference_code_of_text(const char *source, const struct toolchain *toolchain, struct buf *out,
                           struct error *err)
{
    return obtain(hash_bytes(source, strlen(source)), NULL, source, toolchain, out, err);
}

void reference_code_attach(struct kernel *kernel, const struct toolchain *toolchain)
{
    SCOPED(buf) code = {0};
    if (kernel->symbol && !kernel->unsupported && !toolchain->nvidia &&
        reference_code_get(kernel, toolchain, &code, NULL) == 0)
        (void)kernel_set_code(kernel, code.data, code.len, NULL);
}
