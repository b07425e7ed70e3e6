#include "wrapper/originals.h"

#include "base/file.h"
#include "base/process.h"
#include "base/text.h"
#include "kernel/analysis/listing.h"
#include "kernel/code_object/bytes.h"
#include "kernel/toolchain.h"
#include "wrapper/device_code.h"

#include <stdlib.h>
#include <string.h>

#define COMPILE_SECONDS 1800
#define MAX_CODE_BYTES ((size_t)1 << 30)
/* Under -fgpu-rdc a static kernel's name gets this and a hash, to keep it apart from other files'. */
#define STATIC_SUFFIX ".intern."

/* The start of an image in LLVM's offload packaging. Offsets count from here. */
struct packed_header {
    uint32_t magic, version;
    uint64_t size, entry_offset, entry_size;
};
#define PACKED_MAGIC 0xad10ff10

struct packed_entry {
    uint16_t image_kind, offload_kind;
    uint32_t flags;
    uint64_t strings_offset, string_count, image_offset, image_size;
};

static void add_image(struct originals *originals, const char *target, const void *data,
                      size_t size)
{
    if (target)
        *ARRAY_PUSH(originals->images, originals->count) =
            (struct original_image){xstrdup(target), data, size};
}

/* The strings are pairs of offsets: of a key and of its value. A NUL follows the section. */
static const char *packed_target(const char *data, size_t size, const struct packed_entry *entry)
{
    uint64_t pair[2], at = entry->strings_offset;
    for (uint64_t i = 0; i < entry->string_count && bytes_within(at, sizeof pair, size); i++) {
        memcpy(pair, data + at, sizeof pair);
        at += sizeof pair;
        if (pair[0] < size && pair[1] < size && text_equal(data + pair[0], "arch"))
            return data + pair[1];
    }
    return NULL;
}

static int add_packed(struct originals *originals, const struct buf *section, struct error *err)
{
    struct packed_header header;
    struct packed_entry entry;
    for (size_t at = 0; bytes_within(at, sizeof header, section->len); at += header.size) {
        const char *data = section->data + at;
        memcpy(&header, data, sizeof header);
        if (header.magic != PACKED_MAGIC || header.version != 1 ||
            header.size > section->len - at ||
            !bytes_within(header.entry_offset, sizeof entry, header.size))
            return error_set(err, ERROR_UNSUPPORTED, "its device code is packed in an unknown way");
        memcpy(&entry, data + header.entry_offset, sizeof entry);
        if (bytes_within(entry.image_offset, entry.image_size, header.size))
            add_image(originals, packed_target(data, header.size, &entry),
                      data + entry.image_offset, entry.image_size);
    }
    return 0;
}

int originals_read(struct originals *originals, const char *path, struct error *err)
{
    *originals = (struct originals){0};
    int status = object_read(&originals->object, path, err);
    const struct buf *bundled = NULL;
    for (size_t i = 0; i < originals->object.section_count && status == 0; i++) {
        const struct object_section *section = &originals->object.sections[i];
        if (text_starts_with(section->name, DEVICE_SECTION_TARGET))
            add_image(originals, strstr(section->name, "gfx"), section->data.data,
                      section->data.len);
        else if (text_equal(section->name, DEVICE_SECTION_PACKED))
            status = add_packed(originals, &section->data, err);
        else if (!bundled && text_equal(section->name, DEVICE_SECTION_BUNDLE))
            bundled = &section->data;
    }
    /* Any other bundle is tuned code that has been added since. */
    if (status == 0 && bundled && !originals->count)
        status = bundle_parse(&originals->bundle, buf_str(bundled), bundled->len, err);
    for (size_t i = 0; i < originals->bundle.count; i++) {
        const struct bundle_entry *entry = &originals->bundle.entries[i];
        add_image(originals, entry->target_id, entry->data, entry->size);
    }
    return status;
}

void originals_release(struct originals *originals)
{
    for (size_t i = 0; i < originals->count; i++) {
        free(originals->images[i].target);
        free(originals->images[i].listing);
    }
    free(originals->images);
    bundle_release(&originals->bundle);
    object_release(&originals->object);
    *originals = (struct originals){0};
}

/* One run of clang on LLVM's IR, from memory to memory. */
struct backend {
    const struct toolchain *toolchain;
    const char *target, *dir;
};

static int run_backend(const struct backend *backend, const char *const *action, const void *input,
                       size_t size, struct buf *out, struct error *err)
{
    const struct strvec *flags = &backend->toolchain->user_argv;
    char *output = path_join(backend->dir, "original");
    struct strvec argv = {0};
    strvec_pushl(&argv, backend->toolchain->compiler, "--target=amdgcn-amd-amdhsa", "-nogpulib",
                 "-w", "-Qunused-arguments", "-x", "ir", "-", "-o", output, NULL);
    strvec_pushf(&argv, "-mcpu=%s", backend->target);
    for (size_t i = 0; i < flags->count; i++)
        if (text_starts_with(flags->items[i], "-mcode-object-version="))
            strvec_push(&argv, flags->items[i]);
    for (; *action; action++)
        strvec_push(&argv, *action);
    struct process_spec spec = {argv.items, .input = input, .input_size = size,
                                .timeout = COMPILE_SECONDS};
    struct process_result result;
    int status = process_run(&spec, &result, err);
    if (status == 0 && result.exit_code != 0)
        status = error_set(err, ERROR_SYSTEM, "its relocatable device code does not link alone: %s",
                           buf_str(&result.err));
    if (status == 0)
        status = file_read(output, MAX_CODE_BYTES, out, err);
    process_result_release(&result);
    strvec_release(&argv);
    free(output);
    return status;
}

static char *without_static_suffixes(const char *text)
{
    struct buf out = {0};
    for (const char *suffix; (suffix = strstr(text, STATIC_SUFFIX));) {
        buf_add(&out, text, (size_t)(suffix - text));
        text = suffix + strlen(STATIC_SUFFIX);
        text += strspn(text, "0123456789abcdef");
    }
    buf_puts(&out, text);
    return buf_detach(&out);
}

/* The other kernels are emptied, since they may call into other files, and would cost time. */
static void keep_one_kernel(const char *listing, const char *symbol, struct buf *out)
{
    static const char kind[] = " amdgpu_kernel ";
    for (const char *line = listing, *end; *line; line = end + (*end != 0)) {
        end = strchrnul(line, '\n');
        size_t length = (size_t)(end - line);
        const char *close = NULL;
        if (text_starts_with(line, "define ") && memmem(line, length, kind, sizeof kind - 1) &&
            !listing_defines(line, symbol))
            close = strstr(end, "\n}\n");
        buf_add(out, line, length);
        buf_puts(out, close ? "\nret void\n" : "\n");
        end = close ? close : end;
    }
}

static int compile_bitcode(struct original_image *image, const struct backend *backend,
                           const char *symbol, struct buf *code, struct error *err)
{
    static const char *const list[] = {"-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes", NULL};
    static const char *const link[] = {"-O3", "-fno-lto", "-mllvm", "-amdgpu-internalize-symbols",
                                       NULL};
    struct buf text = {0};
    int status =
        image->listing ? 0 : run_backend(backend, list, image->data, image->size, &text, err);
    if (status == 0 && !image->listing)
        image->listing = without_static_suffixes(buf_str(&text));
    buf_set_len(&text, 0);
    if (status == 0) {
        keep_one_kernel(image->listing, symbol, &text);
        status = run_backend(backend, link, buf_str(&text), text.len, code, err);
    }
    buf_release(&text);
    return status;
}

int originals_attach(struct originals *originals, const struct toolchain *toolchain,
                     const char *dir, struct kernel *kernel, struct error *err)
{
    for (size_t i = 0; i < originals->count; i++) {
        struct original_image *image = &originals->images[i];
        const char *features = text_after(image->target, toolchain->target);
        if (!features || (*features && *features != ':'))
            continue;
        if (image->size >= SELFMAG && memcmp(image->data, ELFMAG, SELFMAG) == 0)
            return kernel_set_code(kernel, image->data, image->size, err);
        struct buf code = {0};
        int status = compile_bitcode(image, &(struct backend){toolchain, image->target, dir},
                                     kernel->symbol, &code, err);
        if (status == 0)
            status = kernel_set_code(kernel, buf_str(&code), code.len, err);
        buf_release(&code);
        return status;
    }
    return error_set(err, ERROR_SYSTEM, "the object has no device code for %s", toolchain->target);
}
