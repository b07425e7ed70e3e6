/*
 * The guard's logic is fixed (assets/guard/). This file writes its tables from the contracts,
 * compiles it, and adds each candidate's object with every name made private.
 */
#include "wrapper/guard.h"

#include "base/asset.h"
#include "base/text.h"
#include "cache/direct.h"
#include "kernel/tolerance.h"
#include "kernel/toolchain.h"
#include "wrapper/object.h"

#include <stdlib.h>
#include <string.h>

/* A candidate's object, ready to be appended. */
struct winner {
    struct object object;
    bool has_kernels, uses_scratch;
};

static int load_winner(struct winner *winner, const struct buf *data, size_t index,
                       struct error *err)
{
    struct object *object = &winner->object;
    if (object_parse(object, data->data, data->len, err) < 0)
        return -1;
    SCOPED_TEXT *entry = xasprintf("gaia_entry_%zu", index);
    SCOPED_TEXT *registration = xasprintf("gaia_register_%zu", index);
    object_localise(object, "gaia_entry");
    object_rename(object, "gaia_entry", entry);
    winner->uses_scratch = object_symbol(object, "gaia_scratch") != NULL;
    static const char *const queueing[] = {"gaia_hipLaunchKernel", "gaia_hipMemsetAsync",
                                           "gaia_hipMemsetD32Async", "gaia_hipMemcpyAsync"};
    for (size_t i = 0; winner->uses_scratch && i < ARRAY_SIZE(queueing); i++)
        object_rename(object, queueing[i] + strlen("gaia_"), queueing[i]);
    object_rename(object, "hipLaunchKernel", "gaia_launch_directly");
    /* A launch's error is the program's to collect. */
    object_rename(object, "hipGetLastError", "hipPeekAtLastError");
    winner->has_kernels =
        object_defer_constructor(object, "__hip_module_ctor", registration, "gaia_nothing");
    return 0;
}

static void emit_variables(const struct contract *contract, struct buf *out)
{
    static const char *const geometry[CONTRACT_GEOMETRY_COUNT] = {
        "grid.x", "grid.y", "grid.z", "block.x", "block.y", "block.z", "shared"};
    static const char *const loads[ELEMENT_COUNT] = {
        "(LOAD(uint8_t",  "(LOAD(int8_t",           "(LOAD(uint8_t",           "(LOAD(int16_t",
        "(LOAD(uint16_t", "(LOAD(int32_t",          "(LOAD(uint32_t",          "(LOAD(int64_t",
        "(LOAD(uint64_t", "from_f16(LOAD(uint16_t", "from_bf16(LOAD(uint16_t", "(LOAD(float",
        "(LOAD(double"};
    for (size_t i = 0; i < contract->variable_count; i++) {
        const struct variable *variable = &contract->variables[i];
        if (variable->kind == VARIABLE_GEOMETRY)
            buf_printf(out, "    long long v%zu = launch->%s;\n", i, geometry[i]);
        else if (variable->kind == VARIABLE_SCALAR)
            buf_printf(out, "    %s v%zu = %s, %d, %zu));\n",
                       element_is_float(variable->element) ? "double" : "long long", i,
                       loads[variable->element], variable->parameter, variable->offset);
    }
}

static size_t let_count(const struct contract *contract)
{
    size_t count = 0;
    for (size_t i = 0; i < contract->variable_count; i++)
        count += contract->variables[i].kind == VARIABLE_LET;
    return count;
}

/* How many pointers come before `parameter`, which is its place in the guard's tables. */
static size_t buffer_index(const struct signature *signature, size_t parameter)
{
    size_t index = 0;
    for (size_t i = 0; i < parameter; i++)
        index += signature->parameters[i].is_pointer;
    return index;
}

static void emit_check(const struct contract *contract, size_t index, struct buf *out)
{
    const struct signature *signature = contract->signature;
    buf_printf(out,
               "static const char *check_%zu(const struct launch *launch, long *lets, "
               "struct span *spans)\n{\n",
               index);
    emit_variables(contract, out);
    contract_emit_checks(contract, out);
    for (size_t i = 0, let = 0; i < contract->variable_count; i++)
        if (contract->variables[i].kind == VARIABLE_LET)
            buf_printf(out, "    lets[%zu] = v%zu;\n", let++, i);
    for (size_t i = 0; i < signature->count; i++) {
        const struct expr *length = contract->buffers[i].length;
        if (!signature->parameters[i].is_pointer)
            continue;
        buf_printf(out, "    spans[%zu].count = ", buffer_index(signature, i));
        if (length && contract_is_visible(contract, length))
            contract_emit(length, out);
        else
            buf_puts(out, "-1");
        buf_puts(out, ";\n");
    }
    buf_puts(out, "    return 0;\n}\n");
}

static void emit_aliases(const struct contract *contract, size_t index, struct buf *out)
{
    buf_printf(out, "static bool may_alias_%zu(size_t a, size_t b)\n{\n    return false", index);
    for (size_t i = 0; i < contract->alias_count; i++) {
        size_t a = buffer_index(contract->signature, (size_t)contract->aliases[i].first);
        size_t b = buffer_index(contract->signature, (size_t)contract->aliases[i].second);
        buf_printf(out, " || (a == %zu && b == %zu)", a < b ? a : b, a < b ? b : a);
    }
    buf_puts(out, ";\n}\n");
}

static void emit_field(const struct contract *contract, int parameter, const struct field *field,
                       struct buf *out)
{
    static const char *const kinds[ELEMENT_COUNT] = {[ELEMENT_F16] = "F16",
                                                     [ELEMENT_BF16] = "BF16",
                                                     [ELEMENT_F32] = "F32",
                                                     [ELEMENT_F64] = "F64"};
    struct tolerance one = tolerance_of(contract, parameter, field->element, 1);
    struct tolerance four = tolerance_of(contract, parameter, field->element, 4);
    /* Both relative terms rise in step with the square root of the number of terms. */
    buf_printf(out, "{NUMBER_%s, %zu, %zu, %d, %a, %a, %a, %a, %a}, ",
               kinds[field->element] ? kinds[field->element] : "INTEGER", field->offset,
               element_size(field->element), one.exact, one.atol, one.rtol, four.rtol - one.rtol,
               one.floor, four.floor - one.floor);
}

static const char *use_of(const struct parameter *parameter, const struct contract_buffer *buffer)
{
    if (buffer->is_null || parameter->is_const)
        return buffer->is_null ? "NULL" : "INPUT";
    return buffer->sum ? "SUM" : buffer->scratch ? "SCRATCH" : "OUTPUT";
}

static void emit_buffers(const struct contract *contract, size_t index, struct buf *out)
{
    buf_printf(out, "static const struct buffer buffers_%zu[] = {\n", index);
    for (size_t i = 0; i < contract->signature->count; i++) {
        const struct parameter *parameter = &contract->signature->parameters[i];
        if (!parameter->is_pointer)
            continue;
        buf_puts(out, "    {");
        text_add_c_string(out, parameter->name);
        buf_printf(out, ", %zu, USE_%s, %zu, %zu, (const struct field[]){", i,
                   use_of(parameter, &contract->buffers[i]), parameter->align, parameter->size);
        for (size_t j = 0; j < parameter->field_count; j++)
            emit_field(contract, (int)i, &parameter->fields[j], out);
        buf_printf(out, "}, %zu},\n", parameter->field_count);
    }
    buf_puts(out, "};\n");
}

static void emit_variant(const struct guard_variant *variant, const struct winner *winner,
                         size_t index, struct buf *out)
{
    buf_puts(out, "        {");
    text_add_c_string(out, variant->target);
    buf_puts(out, ", ");
    if (!variant->object) {
        text_add_c_string(out, variant->absent);
        buf_puts(out, "},\n");
        return;
    }
    const struct signature *signature = variant->contract->signature;
    buf_printf(out, "0, check_%zu, may_alias_%zu, gaia_entry_%zu, ", index, index, index);
    if (winner->has_kernels)
        buf_printf(out, "gaia_register_%zu", index);
    else
        buf_puts(out, "gaia_nothing");
    buf_printf(out, ", buffers_%zu, %zu, %zu, %zu, %d},\n", index,
               buffer_index(signature, signature->count), signature->count,
               let_count(variant->contract), winner->uses_scratch);
}

static bool is_first_of_kernel(const struct guard_variant *variants, size_t index)
{
    for (size_t i = 0; i < index; i++)
        if (text_equal(variants[i].kernel->symbol, variants[index].kernel->symbol))
            return false;
    return true;
}

static void emit_declarations(const struct guard_variant *variant, size_t index, struct buf *out)
{
    buf_printf(out, "extern char handle_%zu[] __asm__(\"" OBJECT_BIND_PREFIX "\" ", index);
    text_add_c_string(out, variant->kernel->symbol);
    buf_puts(out, ");\n");
    if (variant->entry_id) {
        buf_printf(out,
                   "static const char id_%zu[] __attribute__((used, retain)) = \"gaia-entry:\" ",
                   index);
        text_add_c_string(out, variant->entry_id);
        buf_puts(out, ";\n");
    }
    if (!variant->object)
        return;
    buf_printf(out, "int gaia_entry_%zu(void **, void *);\nvoid gaia_register_%zu(void);\n", index,
               index);
    emit_check(variant->contract, index, out);
    emit_aliases(variant->contract, index, out);
    emit_buffers(variant->contract, index, out);
}

static void emit_tables(const struct guard_variant *variants, const struct winner *winners,
                        size_t count, struct buf *out)
{
    buf_puts(out, "void gaia_nothing(void);\n");
    bool any_tuned = false;
    for (size_t i = 0; i < count; i++) {
        emit_declarations(&variants[i], i, out);
        any_tuned = any_tuned || variants[i].object;
    }
    /* Without any, half of the guard need not be compiled. */
    buf_printf(out, "#define HAS_TUNED_CODE %d\n", any_tuned);
    buf_puts(out, "static struct kernel kernels[] = {\n");
    for (size_t i = 0; i < count; i++) {
        if (!is_first_of_kernel(variants, i))
            continue;
        size_t members = 0;
        buf_puts(out, "    {");
        text_add_c_string(out, variants[i].kernel->name);
        buf_printf(out, ", handle_%zu, (struct variant[]){\n", i);
        for (size_t j = i; j < count; j++) {
            if (text_equal(variants[i].kernel->symbol, variants[j].kernel->symbol)) {
                emit_variant(&variants[j], &winners[j], j, out);
                members++;
            }
        }
        buf_printf(out, "    }, %zu},\n", members);
    }
    buf_puts(out, "};\n");
}

/* One source, in which each part may use those before it. */
static void emit_guard(const struct guard_variant *variants, const struct winner *winners,
                       size_t count, struct buf *out)
{
    buf_puts(out, asset_text("wrapper/assets/guard/tables.h"));
    emit_tables(variants, winners, count, out);
    buf_puts(out, asset_text("wrapper/assets/guard/runtime.c"));
    buf_puts(out, asset_text("wrapper/assets/guard/scratch.c"));
    buf_puts(out, asset_text("wrapper/assets/guard/admit.c"));
    buf_puts(out, asset_text("wrapper/assets/guard/verify.c"));
    buf_puts(out, asset_text("wrapper/assets/guard/hooks.c"));
}

static int compile_guard(const struct buf *source, const struct settings *settings,
                         const char *clang, struct object *guard, struct error *err)
{
    struct hash name = hash_bytes(source->data, source->len);
    hash_add_text(&name, clang);
    SCOPED(strvec) argv = {0};
    strvec_pushl(&argv, clang, "-x", "c", "-std=gnu11", "-D_GNU_SOURCE", "-O2", "-fPIC",
                 "-fno-math-errno", "-w", "-c", "-", "-o", "-", NULL);
    SCOPED(buf) data = {0};
    if (!direct_find(settings, name, &data)) {
        if (toolchain_run(&argv, source, ERROR_SYSTEM, &data, err) < 0)
            return error_prefix(err, "the guard does not compile");
        direct_store(settings, name,
                     &(struct direct_record){.blob = data.data, .blob_size = data.len});
    }
    return object_parse(guard, data.data, data.len, err);
}

int guard_build(const struct guard_variant *variants, size_t count, const struct settings *settings,
                const char *clang, struct buf *payload, struct error *err)
{
    struct winner *winners = xcalloc(count, sizeof *winners);
    SCOPED(buf) source = {0};
    SCOPED(object) guard = {0};
    int status = 0;
    for (size_t i = 0; i < count && status == 0; i++) {
        const struct contract *contract = variants[i].contract;
        if (variants[i].object &&
            contract->signature->count + let_count(contract) > GUARD_MAX_ARGUMENTS)
            status = error_set(err, ERROR_UNSUPPORTED, "'%s' has more than %d parameters",
                               variants[i].kernel->name, GUARD_MAX_ARGUMENTS);
        else if (variants[i].object)
            status = load_winner(&winners[i], variants[i].object, i, err);
    }
    if (status == 0) {
        emit_guard(variants, winners, count, &source);
        status = compile_guard(&source, settings, clang, &guard, err);
    }
    for (size_t i = 0; i < count; i++) {
        if (status == 0 && variants[i].object)
            status = object_append(&guard, &winners[i].object, err);
        object_release(&winners[i].object);
    }
    if (status == 0) {
        object_localise(&guard, "hipLaunchKernel*");
        object_write(&guard, payload);
    }
    free(winners);
    return status;
}
