/* A fixed number of slots, each holding a key and its code, so the folder never needs cleaning. */
#include "eval/reference_code.h"

#include "base/memo.h"
#include "kernel/analysis/unit.h"
#include "kernel/toolchain.h"

#include <stdlib.h>
#include <string.h>

enum {
    SLOTS = 64,
    MAX_KEPT_BYTES = 1 << 20,
};

static struct hash make_key(const struct kernel *kernel, const struct toolchain *toolchain)
{
    struct hash key = kernel->unit_hash;
    hash_add_text(&key, kernel->instantiation);
    hash_add_text(&key, toolchain->identity);
    for (size_t i = 0; i < toolchain->user_argv.count; i++)
        hash_add_text(&key, toolchain->user_argv.items[i]);
    return key;
}

/* Beside the toolchain's folder and not in it, since a candidate's compiler may read that. */
static char *slot_path(const struct toolchain *toolchain, struct hash key)
{
    return xasprintf("%s-references/%d", toolchain->state_dir, key.bytes[0] % SLOTS);
}

static bool recall(const struct toolchain *toolchain, struct hash key, struct buf *out)
{
    char *path = slot_path(toolchain, key);
    struct buf slot = {0};
    bool found = !toolchain->state_is_temporary && memo_load(path, &slot) &&
                 slot.len > sizeof(key) && memcmp(slot.data, &key, sizeof(key)) == 0;
    if (found)
        buf_add(out, slot.data + sizeof(key), slot.len - sizeof(key));
    buf_release(&slot);
    free(path);
    return found;
}

static void remember(const struct toolchain *toolchain, struct hash key, const struct buf *code)
{
    if (toolchain->state_is_temporary || code->len > MAX_KEPT_BYTES)
        return;
    char *path = slot_path(toolchain, key);
    struct buf slot = {0};
    buf_add(&slot, &key, sizeof(key));
    buf_add(&slot, code->data, code->len);
    memo_store(path, &(struct memo_sources){&(struct strvec){0}}, slot.data, slot.len, NULL);
    buf_release(&slot);
    free(path);
}

int reference_code_get(const struct kernel *kernel, const struct toolchain *toolchain,
                       struct buf *out, struct error *err)
{
    if (kernel->code.len) {
        buf_add(out, kernel->code.data, kernel->code.len);
        return 0;
    }
    struct hash key = make_key(kernel, toolchain);
    if (recall(toolchain, key, out))
        return 0;
    if (kernel_compile_reference(kernel, toolchain, out, err) < 0)
        return -1;
    remember(toolchain, key, out);
    return 0;
}

int reference_code_of_text(const char *source, const struct toolchain *toolchain, struct buf *out,
                           struct error *err)
{
    struct hash key = hash_bytes(source, strlen(source));
    hash_add_text(&key, toolchain->identity);
    if (recall(toolchain, key, out))
        return 0;
    if (unit_compile_slice(toolchain, source, out, err) < 0)
        return -1;
    remember(toolchain, key, out);
    return 0;
}

void reference_code_attach(struct kernel *kernel, const struct toolchain *toolchain)
{
    struct buf code = {0};
    if (kernel->symbol && !kernel->unsupported && !toolchain->nvidia &&
        reference_code_get(kernel, toolchain, &code, NULL) == 0)
        (void)kernel_set_code(kernel, code.data, code.len, NULL);
    buf_release(&code);
}
