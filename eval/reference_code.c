/* A fixed number of slots, each holding a key and its code, so the folder never needs cleaning. */
#include "eval/reference_code.h"

#include "base/file.h"
#include "base/memo.h"
#include "kernel/toolchain.h"

#include <stdlib.h>
#include <string.h>

enum {
    SLOTS = 64,
    MAX_KEPT_BYTES = 1 << 20,
};

/* The file's own text is in it for what a slice leaves out, such as pragmas and line numbers. */
static bool make_key(const struct kernel *kernel, const struct toolchain *toolchain,
                     struct hash *key)
{
    struct buf text = {0};
    bool readable = file_read(kernel->unit_file, MAX_KEPT_BYTES, &text, NULL) == 0;
    *key = kernel->key;
    hash_add(key, buf_str(&text), text.len);
    hash_add_text(key, kernel->symbol);
    hash_add_text(key, toolchain->identity);
    for (size_t i = 0; i < toolchain->user_argv.count; i++)
        hash_add_text(key, toolchain->user_argv.items[i]);
    buf_release(&text);
    return readable;
}

int reference_code_get(const struct kernel *kernel, const struct toolchain *toolchain,
                       struct buf *out, struct error *err)
{
    struct hash key;
    if (toolchain->state_is_temporary || !make_key(kernel, toolchain, &key))
        return kernel_compile_reference(kernel, toolchain, out, err);
    /* Beside the toolchain's folder and not in it, since a candidate's compiler may read that. */
    char *path = xasprintf("%s-references/%d", toolchain->state_dir, key.bytes[0] % SLOTS);
    struct buf slot = {0};
    int status = 0;
    if (memo_load(path, &slot) && slot.len > sizeof(key) &&
        memcmp(slot.data, &key, sizeof(key)) == 0) {
        buf_add(out, slot.data + sizeof(key), slot.len - sizeof(key));
    } else if ((status = kernel_compile_reference(kernel, toolchain, out, err)) == 0 &&
               out->len <= MAX_KEPT_BYTES) {
        buf_release(&slot);
        buf_add(&slot, &key, sizeof(key));
        buf_add(&slot, out->data, out->len);
        memo_store(path, &(struct memo_sources){&(struct strvec){0}}, slot.data, slot.len, NULL);
    }
    buf_release(&slot);
    free(path);
    return status;
}
