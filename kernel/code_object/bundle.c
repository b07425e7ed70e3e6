/* The formats are those of clang's "Offload Bundler" document. */
#include "kernel/code_object/bundle.h"

#include "base/text.h"
#include "kernel/code_object/bytes.h"
#include "kernel/gpu.h"

#include <elf.h>
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>

#define BUNDLE_MAGIC "__CLANG_OFFLOAD_BUNDLE__"
#define COMPRESSED_MAGIC "CCOB"
#define MAX_IMAGE_BYTES (UINT64_C(1) << 31)
#define MAX_ENTRIES 1024
#define MAX_ID_LENGTH 1024

enum {
    METHOD_ZLIB,
    METHOD_ZSTD
};

static int damaged(struct error *err, const char *what)
{
    return error_set(err, ERROR_INPUT, "damaged offload bundle: %s", what);
}

/* Compares bytewise, since an image of unknown size may end at the first difference. */
static bool starts_with(const uint8_t *image, size_t size, const char *magic)
{
    for (size_t i = 0; magic[i]; i++)
        if (i == size || image[i] != (uint8_t)magic[i])
            return false;
    return true;
}

/* An id reads "hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-". */
static void add_entry(struct bundle *bundle, const char *id, const uint8_t *data, size_t size)
{
    const char *triple = strstr(id, "-amdgcn-");
    const char *target = triple ? strstr(triple, "-gfx") : NULL;
    if (!target || size == 0)
        return;
    target++;
    struct bundle_entry *entry = ARRAY_PUSH(bundle->entries, bundle->count);
    snprintf(entry->target, sizeof entry->target, "%.*s", (int)strcspn(target, ":"), target);
    snprintf(entry->target_id, sizeof entry->target_id, "%s", target);
    entry->data = data;
    entry->size = size;
}

static int parse_plain(struct bundle *bundle, const uint8_t *image, size_t size, struct error *err)
{
    uint64_t at = strlen(BUNDLE_MAGIC);
    if (!starts_with(image, size, BUNDLE_MAGIC) || !bytes_within(at, 8, size))
        return damaged(err, "it has no header");
    uint64_t count = bytes_number(image + at, 8);
    if (count > MAX_ENTRIES)
        return damaged(err, "it claims too many entries");
    at += 8;
    uint64_t end = 0;
    for (uint64_t i = 0; i < count; i++) {
        if (!bytes_within(at, 24, size))
            return damaged(err, "its table of entries is cut short");
        uint64_t offset = bytes_number(image + at, 8);
        uint64_t length = bytes_number(image + at + 8, 8);
        uint64_t id_length = bytes_number(image + at + 16, 8);
        at += 24;
        if (id_length > MAX_ID_LENGTH || !bytes_within(at, id_length, size) ||
            !bytes_within(offset, length, size))
            return damaged(err, "an entry lies outside it");
        SCOPED_TEXT *id = xmemdup(image + at, id_length);
        add_entry(bundle, id, image + offset, length);
        at += id_length;
        if (offset + length > end)
            end = offset + length;
    }
    bundle->image_size = end > at ? end : at;
    return 0;
}

/* Returns how many bytes of `in` the stream took, or 0 unless it gives exactly `out_size`. */
static size_t decompress(unsigned method, const uint8_t *in, size_t in_size, uint8_t *out,
                         size_t out_size)
{
    if (method == METHOD_ZLIB) {
        uLongf made = out_size;
        uLong taken = in_size;
        return uncompress2(out, &made, in, &taken) == Z_OK && made == out_size ? taken : 0;
    }
    size_t taken = ZSTD_findFrameCompressedSize(in, in_size);
    if (ZSTD_isError(taken))
        return 0;
    return ZSTD_decompress(out, out_size, in, taken) == out_size ? taken : 0;
}

static int parse_compressed(struct bundle *bundle, const uint8_t *image, size_t size,
                            struct error *err)
{
    if (size < 8)
        return damaged(err, "it has no header");
    unsigned version = (unsigned)bytes_number(image + 4, 2);
    unsigned method = (unsigned)bytes_number(image + 6, 2);
    if (version < 1 || version > 3 || method > METHOD_ZSTD)
        return error_set(err, ERROR_UNSUPPORTED,
                         "compressed offload bundle of unknown version %u or method %u", version,
                         method);
    /* From version 2 the total size comes first. Then come the plain size and a 64-bit hash. */
    size_t width = version == 3 ? 8 : 4;
    size_t plain_size_at = version == 1 ? 8 : 8 + width;
    size_t header = plain_size_at + width + 8;
    uint64_t total = version == 1 || size < header ? size : bytes_number(image + 8, width);
    if (total < header || total > size)
        return damaged(err, "it is cut short");
    uint64_t plain_size = bytes_number(image + plain_size_at, width);
    if (plain_size == 0 || plain_size > MAX_IMAGE_BYTES)
        return damaged(err, "it claims an impossible size");

    bundle->inflated = malloc(plain_size);
    if (!bundle->inflated)
        return error_set(err, ERROR_SYSTEM, "no memory to decompress an offload bundle");
    size_t taken = decompress(method, image + header, total - header, bundle->inflated, plain_size);
    if (taken == 0)
        return damaged(err, "it cannot be decompressed");
    if (parse_plain(bundle, bundle->inflated, plain_size, err) < 0)
        return -1;
    bundle->image_size = header + taken;
    return 0;
}

void bundle_name_target(uint32_t flags, char *out, size_t out_size)
{
    snprintf(out, out_size, "unknown-0x%02x", flags & 0xff);
    for (size_t i = 0; gpu_target_at(i); i++)
        if (gpu_target_at(i)->machine == (flags & 0xff))
            snprintf(out, out_size, "%s", gpu_target_at(i)->name);
}

static int parse_bare(struct bundle *bundle, const uint8_t *image, size_t size, struct error *err)
{
    Elf64_Ehdr header;
    if (size < sizeof header)
        return error_set(err, ERROR_INPUT, "damaged code object: it has no header");
    memcpy(&header, image, sizeof header);
    if (header.e_machine != EM_AMDGPU)
        return error_set(err, ERROR_INPUT, "the ELF file is not for an AMD GPU");
    /* Linkers put the section headers last. */
    uint64_t table_bytes = (uint64_t)header.e_shnum * header.e_shentsize;
    if (!bytes_within(header.e_shoff, table_bytes, size))
        return error_set(err, ERROR_INPUT, "damaged code object: it is cut short");

    struct bundle_entry *entry = ARRAY_PUSH(bundle->entries, bundle->count);
    bundle_name_target(header.e_flags, entry->target, sizeof entry->target);
    snprintf(entry->target_id, sizeof entry->target_id, "%s", entry->target);
    entry->data = image;
    entry->size = size < MAX_IMAGE_BYTES ? size : header.e_shoff + table_bytes;
    bundle->image_size = entry->size;
    return 0;
}

int bundle_parse(struct bundle *bundle, const void *image, size_t size, struct error *err)
{
    *bundle = (struct bundle){0};
    if (size > MAX_IMAGE_BYTES)
        size = MAX_IMAGE_BYTES;
    int status;
    if (starts_with(image, size, BUNDLE_MAGIC))
        status = parse_plain(bundle, image, size, err);
    else if (starts_with(image, size, COMPRESSED_MAGIC))
        status = parse_compressed(bundle, image, size, err);
    else if (starts_with(image, size, ELFMAG))
        status = parse_bare(bundle, image, size, err);
    else
        status = error_set(err, ERROR_INPUT, "neither a code object nor an offload bundle");
    if (status < 0)
        bundle_release(bundle);
    return status;
}

void bundle_release(struct bundle *bundle)
{
    free(bundle->entries);
    free(bundle->inflated);
    *bundle = (struct bundle){0};
}

const struct bundle_entry *bundle_find(const struct bundle *bundle, const char *target)
{
    const struct gpu_target *known = gpu_target_find(target);
    const struct bundle_entry *generic = NULL;
    for (size_t i = 0; i < bundle->count; i++) {
        const struct bundle_entry *entry = &bundle->entries[i];
        if (text_equal(entry->target, target))
            return entry;
        if (!generic && known && text_equal(entry->target, known->generic))
            generic = entry;
    }
    return generic;
}
