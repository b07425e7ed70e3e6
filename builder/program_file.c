#include "builder/program_file.h"

#include "base/file.h"
#include "eval/record/signatures.h"
#include "kernel/code_object/bundle.h"
#include "kernel/code_object/code_object.h"
#include "wrapper/object.h"
#include "wrapper/order.h"

#include <stdlib.h>
#include <string.h>

#define PROGRAM_MAX_BYTES ((size_t)8 << 30)
#define DEVICE_SECTION ".hip_fatbin"

static const char *section_of(const struct program_file *file, const char *name, size_t *length)
{
    const char *start = object_peek_section(buf_str(&file->data), file->data.len, name, length);
    *length = start ? *length : 0;
    return start ? start : "";
}

int program_file_read(struct program_file *file, const char *path, struct error *err)
{
    return file_read(path, PROGRAM_MAX_BYTES, &file->data, err);
}

void program_file_release(struct program_file *file)
{
    buf_release(&file->data);
}

static void add_kernels(const struct bundle *bundle, struct strvec *symbols)
{
    struct code_object object;
    if (!bundle->count ||
        code_object_parse(&object, bundle->entries[0].data, bundle->entries[0].size, NULL) < 0)
        return;
    for (size_t i = 0; i < object.kernel_count; i++)
        strvec_push_unique(symbols, object.kernels[i].name);
    code_object_release(&object);
}

/* The section is one bundle for each source, with zeros between them. */
void program_file_kernels(const struct program_file *file, struct strvec *symbols)
{
    size_t length;
    const char *section = section_of(file, DEVICE_SECTION, &length);
    for (size_t at = 0; at < length; at++) {
        struct bundle bundle;
        if (section[at] && bundle_parse(&bundle, section + at, length - at, NULL) == 0) {
            add_kernels(&bundle, symbols);
            at += bundle.image_size - 1;
            bundle_release(&bundle);
        }
    }
}

void program_file_hash(const struct program_file *file, struct hash *hash)
{
    static const char *const names[] = {".text",        ".rodata", ".data",
                                        ".data.rel.ro", ".dynstr", DEVICE_SECTION};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        size_t length;
        const char *section = section_of(file, names[i], &length);
        hash_add(hash, section, length);
    }
}

static bool find_noted(const struct program_file *file, const char *symbol,
                       struct signature *signature)
{
    size_t length;
    const char *section = section_of(file, SIGNATURE_SECTION, &length);
    char *lines = xmemdup(section, length);
    for (size_t i = 0; i < length; i++)
        if (!lines[i])
            lines[i] = '\n';
    bool found = signatures_find(lines, symbol, signature);
    free(lines);
    return found;
}

bool program_file_marks(const struct program_file *file, const char *symbol)
{
    struct signature signature = {0};
    bool found = find_noted(file, symbol, &signature);
    signature_release(&signature);
    return found;
}

int program_file_signature(const struct program_file *file, const char *symbol,
                           struct signature *signature, struct error *err)
{
    return find_noted(file, symbol, signature) || signatures_from_symbol(symbol, signature)
               ? 0
               : error_set(err, ERROR_UNSUPPORTED,
                           "its parameters are unknown; mark it and build with gaia-cc first");
}
