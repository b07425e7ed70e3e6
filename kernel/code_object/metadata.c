/*
 * Reads the MessagePack note in which a code object describes its kernels, through libmpack, which
 * allocates nothing. The keys are those of "Code Object V3 and Above Metadata" in LLVM's AMDGPU
 * documentation.
 */
#include "base/text.h"
#include "kernel/code_object/bytes.h"
#include "kernel/code_object/code_object.h"

#include <mpack.h>

#define MAX_KERNARG_BYTES (1u << 20)

/* A place in the note. After a failure, and where `at` is NULL, every read gives zero. */
struct cursor {
    const char *at;
    size_t left;
    bool *failed;
};

/* The token of a string is returned with its bytes, and so are those of other blobs. */
static mpack_token_t take(struct cursor *in)
{
    mpack_tokbuf_t state = MPACK_TOKBUF_INITIAL_VALUE;
    mpack_token_t token = {0};
    if (!in->at || *in->failed)
        return token;
    *in->failed = !in->left || mpack_read(&state, &in->at, &in->left, &token) != MPACK_OK ||
                  (token.type >= MPACK_TOKEN_ARRAY && token.length > in->left);
    if (!*in->failed && token.type >= MPACK_TOKEN_BIN) {
        token.data.chunk_ptr = in->at;
        in->at += token.length;
        in->left -= token.length;
    }
    return *in->failed ? (mpack_token_t){0} : token;
}

static mpack_token_t expect(struct cursor *in, mpack_token_type_t type)
{
    mpack_token_t token = take(in);
    *in->failed |= in->at && token.type != type;
    return *in->failed ? (mpack_token_t){0} : token;
}

/* Passes one value, with all that it contains. */
static void skip(struct cursor *in)
{
    for (uint64_t left = 1; left > 0 && !*in->failed; left--) {
        mpack_token_t token = take(in);
        if (token.type == MPACK_TOKEN_ARRAY || token.type == MPACK_TOKEN_MAP)
            left += (uint64_t)token.length << (token.type == MPACK_TOKEN_MAP);
    }
}

static struct cursor member(struct cursor map, const char *key)
{
    for (size_t left = expect(&map, MPACK_TOKEN_MAP).length; left > 0; left--, skip(&map)) {
        mpack_token_t name = expect(&map, MPACK_TOKEN_STR);
        if (name.length == strlen(key) && memcmp(name.data.chunk_ptr, key, name.length) == 0)
            return map;
    }
    return (struct cursor){.failed = map.failed};
}

static mpack_token_t field(struct cursor map, const char *key, mpack_token_type_t type)
{
    struct cursor value = member(map, key);
    return expect(&value, type);
}

static uint32_t number(struct cursor map, const char *key)
{
    mpack_value_t value = field(map, key, MPACK_TOKEN_UINT).data.value;
    *map.failed |= value.hi != 0;
    return value.lo;
}

/* These two return what is wrong, or NULL. */
static const char *read_args(struct code_kernel *kernel, struct cursor list)
{
    for (size_t left = expect(&list, MPACK_TOKEN_ARRAY).length; left > 0 && !*list.failed;
         left--, skip(&list)) {
        struct code_arg *arg = ARRAY_PUSH(kernel->args, kernel->arg_count);
        mpack_token_t kind = field(list, ".value_kind", MPACK_TOKEN_STR);
        *arg = (struct code_arg){.offset = number(list, ".offset"), .size = number(list, ".size")};
        if (kind.length)
            memcpy(arg->kind, kind.data.chunk_ptr,
                   kind.length < sizeof arg->kind ? kind.length : sizeof arg->kind - 1);
        if (!bytes_within(arg->offset, arg->size, kernel->kernarg_bytes))
            return "an argument lies outside its kernel's segment";
        if (!text_starts_with(arg->kind, "hidden_") &&
            ++kernel->explicit_arg_count != kernel->arg_count)
            return "an explicit argument follows a hidden one";
    }
    return NULL;
}

static const char *read_kernel(struct code_kernel *kernel, struct cursor map)
{
    mpack_token_t symbol = field(map, ".symbol", MPACK_TOKEN_STR);
    *kernel = (struct code_kernel){
        .name = symbol.length ? xmemdup(symbol.data.chunk_ptr, symbol.length) : NULL,
        .kernarg_bytes = number(map, ".kernarg_segment_size"),
        .wave_size = number(map, ".wavefront_size"),
        .max_block_threads = number(map, ".max_flat_workgroup_size"),
        .sgprs = number(map, ".sgpr_count"),
        .vgprs = number(map, ".vgpr_count"),
        .sgpr_spills = number(map, ".sgpr_spill_count"),
        .vgpr_spills = number(map, ".vgpr_spill_count"),
        .lds_bytes = number(map, ".group_segment_fixed_size"),
        .scratch_bytes = number(map, ".private_segment_fixed_size"),
        .dynamic_stack = field(map, ".uses_dynamic_stack", MPACK_TOKEN_BOOLEAN).data.value.lo,
    };
    if (!kernel->name || !text_ends_with(kernel->name, ".kd"))
        return "a kernel has no descriptor symbol";
    kernel->name[strlen(kernel->name) - strlen(".kd")] = '\0';
    if (kernel->wave_size != 32 && kernel->wave_size != 64)
        return "a kernel's wave size is neither 32 nor 64";
    if (kernel->kernarg_bytes > MAX_KERNARG_BYTES)
        return "a kernel's arguments are too large";
    return read_args(kernel, member(map, ".args"));
}

int code_metadata_parse(struct code_object *object, const uint8_t *note, size_t size,
                        struct error *err)
{
    bool failed = false;
    const char *fault = NULL;
    struct cursor list =
        member((struct cursor){(const char *)note, size, &failed}, "amdhsa.kernels");
    for (size_t left = expect(&list, MPACK_TOKEN_ARRAY).length; left > 0 && !fault;
         left--, skip(&list))
        fault = read_kernel(ARRAY_PUSH(object->kernels, object->kernel_count), list);
    if (failed)
        fault = "its metadata is not valid MessagePack of the expected form";
    return fault ? error_set(err, ERROR_INPUT, "damaged code object: %s", fault) : 0;
}
