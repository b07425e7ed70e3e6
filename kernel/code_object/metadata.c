/* The keys are those of "Code Object V3 and Above Metadata" in LLVM's AMDGPU documentation. */
#include "kernel/code_object/metadata.h"

#include "base/text.h"
#include "kernel/code_object/bytes.h"
#include "kernel/code_object/msgpack.h"

#include <stdlib.h>

#define MAX_KERNARG_BYTES (1u << 20)

static const char *const kind_names[] = {
    [CODE_ARG_BY_VALUE] = "by_value",
    [CODE_ARG_GLOBAL_BUFFER] = "global_buffer",
    [CODE_ARG_BLOCK_COUNT_X] = "hidden_block_count_x",
    [CODE_ARG_BLOCK_COUNT_Y] = "hidden_block_count_y",
    [CODE_ARG_BLOCK_COUNT_Z] = "hidden_block_count_z",
    [CODE_ARG_GROUP_SIZE_X] = "hidden_group_size_x",
    [CODE_ARG_GROUP_SIZE_Y] = "hidden_group_size_y",
    [CODE_ARG_GROUP_SIZE_Z] = "hidden_group_size_z",
    [CODE_ARG_REMAINDER_X] = "hidden_remainder_x",
    [CODE_ARG_REMAINDER_Y] = "hidden_remainder_y",
    [CODE_ARG_REMAINDER_Z] = "hidden_remainder_z",
    [CODE_ARG_GLOBAL_OFFSET_X] = "hidden_global_offset_x",
    [CODE_ARG_GLOBAL_OFFSET_Y] = "hidden_global_offset_y",
    [CODE_ARG_GLOBAL_OFFSET_Z] = "hidden_global_offset_z",
    [CODE_ARG_GRID_DIMS] = "hidden_grid_dims",
    [CODE_ARG_PRINTF_BUFFER] = "hidden_printf_buffer",
    [CODE_ARG_HOSTCALL_BUFFER] = "hidden_hostcall_buffer",
    [CODE_ARG_HEAP] = "hidden_heap_v1",
    [CODE_ARG_DEFAULT_QUEUE] = "hidden_default_queue",
    [CODE_ARG_COMPLETION_ACTION] = "hidden_completion_action",
    [CODE_ARG_MULTIGRID_SYNC] = "hidden_multigrid_sync_arg",
    [CODE_ARG_DYNAMIC_LDS_SIZE] = "hidden_dynamic_lds_size",
    [CODE_ARG_PRIVATE_BASE] = "hidden_private_base",
    [CODE_ARG_SHARED_BASE] = "hidden_shared_base",
    [CODE_ARG_QUEUE_PTR] = "hidden_queue_ptr",
};

static const struct {
    const char *key;
    size_t offset;
} kernel_numbers[] = {
    {".kernarg_segment_size", offsetof(struct code_kernel, kernarg_bytes)},
    {".wavefront_size", offsetof(struct code_kernel, wave_size)},
    {".max_flat_workgroup_size", offsetof(struct code_kernel, max_block_threads)},
    {".sgpr_count", offsetof(struct code_kernel, sgprs)},
    {".vgpr_count", offsetof(struct code_kernel, vgprs)},
    {".agpr_count", offsetof(struct code_kernel, agprs)},
    {".sgpr_spill_count", offsetof(struct code_kernel, sgpr_spills)},
    {".vgpr_spill_count", offsetof(struct code_kernel, vgpr_spills)},
    {".group_segment_fixed_size", offsetof(struct code_kernel, lds_bytes)},
    {".private_segment_fixed_size", offsetof(struct code_kernel, scratch_bytes)},
};

static enum code_arg_kind read_kind(struct msgpack *in)
{
    struct msgpack_text name = msgpack_text(in);
    for (size_t kind = 0; kind < ARRAY_SIZE(kind_names); kind++)
        if (kind_names[kind] && msgpack_text_is(name, kind_names[kind]))
            return (enum code_arg_kind)kind;
    struct msgpack_text prefix = {name.data, name.length < 7 ? name.length : 7};
    return msgpack_text_is(prefix, "hidden_") ? CODE_ARG_HIDDEN_NONE : CODE_ARG_OTHER;
}

static void read_arg(struct msgpack *in, struct code_arg *arg)
{
    for (size_t left = msgpack_map(in); left > 0 && !in->failed; left--) {
        struct msgpack_text key = msgpack_text(in);
        if (msgpack_text_is(key, ".offset"))
            arg->offset = msgpack_uint32(in);
        else if (msgpack_text_is(key, ".size"))
            arg->size = msgpack_uint32(in);
        else if (msgpack_text_is(key, ".value_kind"))
            arg->kind = read_kind(in);
        else
            msgpack_skip(in);
    }
}

static void read_number(struct msgpack *in, struct msgpack_text key, struct code_kernel *kernel)
{
    for (size_t i = 0; i < ARRAY_SIZE(kernel_numbers); i++) {
        if (msgpack_text_is(key, kernel_numbers[i].key)) {
            uint32_t value = msgpack_uint32(in);
            memcpy((char *)kernel + kernel_numbers[i].offset, &value, sizeof value);
            return;
        }
    }
    msgpack_skip(in);
}

static void read_kernel(struct msgpack *in, struct code_kernel *kernel)
{
    for (size_t left = msgpack_map(in); left > 0 && !in->failed; left--) {
        struct msgpack_text key = msgpack_text(in);
        if (msgpack_text_is(key, ".symbol")) {
            struct msgpack_text symbol = msgpack_text(in);
            free(kernel->name);
            kernel->name = xmemdup(symbol.data, symbol.length);
        } else if (msgpack_text_is(key, ".args")) {
            for (size_t args = msgpack_array(in); args > 0 && !in->failed; args--)
                read_arg(in, ARRAY_PUSH(kernel->args, kernel->arg_count));
        } else if (msgpack_text_is(key, ".uses_dynamic_stack")) {
            kernel->dynamic_stack = msgpack_bool(in);
        } else {
            read_number(in, key, kernel);
        }
    }
}

/* Returns what is wrong with the kernel, or NULL. */
static const char *finish_kernel(struct code_kernel *kernel)
{
    if (!kernel->name || !text_ends_with(kernel->name, ".kd"))
        return "a kernel has no descriptor symbol";
    kernel->name[strlen(kernel->name) - strlen(".kd")] = '\0';
    if (kernel->wave_size != 32 && kernel->wave_size != 64)
        return "a kernel's wave size is neither 32 nor 64";
    if (kernel->kernarg_bytes > MAX_KERNARG_BYTES)
        return "a kernel's arguments are too large";
    for (size_t i = 0; i < kernel->arg_count; i++) {
        const struct code_arg *arg = &kernel->args[i];
        if (!bytes_within(arg->offset, arg->size, kernel->kernarg_bytes))
            return "an argument lies outside its kernel's segment";
        if (arg->kind < CODE_ARG_HIDDEN_NONE && kernel->explicit_arg_count++ != i)
            return "an explicit argument follows a hidden one";
    }
    return NULL;
}

int code_metadata_parse(struct code_object *object, const uint8_t *note, size_t size,
                        struct error *err)
{
    struct msgpack in = {note, note + size};
    const char *fault = NULL;
    for (size_t left = msgpack_map(&in); left > 0 && !in.failed && !fault; left--) {
        if (!msgpack_text_is(msgpack_text(&in), "amdhsa.kernels")) {
            msgpack_skip(&in);
            continue;
        }
        for (size_t kernels = msgpack_array(&in); kernels > 0 && !in.failed && !fault; kernels--) {
            struct code_kernel *kernel = ARRAY_PUSH(object->kernels, object->kernel_count);
            read_kernel(&in, kernel);
            fault = finish_kernel(kernel);
        }
    }
    if (in.failed)
        fault = "its metadata is not valid MessagePack of the expected form";
    return fault ? error_set(err, ERROR_INPUT, "damaged code object: %s", fault) : 0;
}
