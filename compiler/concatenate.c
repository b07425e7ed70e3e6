/* Each part is printed under the names of the whole, and the text is read as one kernel. */
#include "compiler/concatenate.h"

#include "base/text.h"
#include "compiler/ir/reference.h"
#include "compiler/query.h"

#include <stdlib.h>

static int rename_part(const struct concatenation *whole, size_t index, struct ir *ir,
                       struct error *err)
{
    const struct concatenated_part *part = &whole->parts[index];
    for (size_t i = 0; i < ir->tensor_count; i++) {
        struct ir_tensor *tensor = ir->tensors[i];
        if (tensor->viewed || tensor->contents)
            return error_set(
                err, ERROR_UNSUPPORTED,
                "%s has a constant table or an assert, or takes a buffer as another type",
                part->kernel->name);
        if (i >= ir->parameter_count)
            tensor->name = pool_format(ir->pool, "part%zu_%s", index, tensor->name);
        else if (tensor->role == IR_ROLE_SCALAR)
            tensor->name = part->variables[ir_reference_variable(ir, part->contract, i)];
        else
            tensor->name = whole->contract->signature->parameters[part->parameters[i]].name;
    }
    return 0;
}

static void replace_size(const struct concatenation *whole, const struct concatenated_size *size,
                         struct ir **irs)
{
    SCOPED(buf) length = {0};
    ir_format_node(irs[size->part]->tensors[size->buffer]->extents[0], &length);
    for (size_t i = 0; i < whole->part_count; i++)
        for (size_t j = 0; j < irs[i]->parameter_count; j++)
            if (text_equal(irs[i]->tensors[j]->name, size->name))
                irs[i]->tensors[j]->name = pool_format(irs[i]->pool, "(%s)", length.data);
}

static void format_extent(const struct concatenation *whole, struct ir **irs, const char *name,
                          struct buf *out)
{
    SCOPED(strvec) extents = {0};
    for (size_t i = 0; i < whole->part_count; i++) {
        for (size_t j = 0; j < irs[i]->parameter_count; j++) {
            SCOPED(buf) extent = {0};
            if (!text_equal(irs[i]->tensors[j]->name, name))
                continue;
            ir_format_node(irs[i]->tensors[j]->extents[0], &extent);
            strvec_push_unique(&extents, extent.data);
        }
    }
    for (size_t i = 0; i < extents.count; i++)
        buf_printf(out, i + 1 < extents.count ? "max(%s, " : "%s", extents.items[i]);
    for (size_t i = 1; i < extents.count; i++)
        buf_putc(out, ')');
}

static void format_whole(const struct concatenation *whole, struct ir **irs, struct buf *out)
{
    const struct contract *contract = whole->contract;
    for (size_t i = 0; i < contract->signature->count; i++) {
        const struct parameter *own = &contract->signature->parameters[i];
        buf_printf(out, "%s%s%s %s", i ? ", " : "strict kernel gaia_fused(",
                   own->is_const ? "const " : "", ir_type_name(own->fields[0].element), own->name);
        if (!own->is_pointer)
            continue;
        buf_putc(out, '[');
        format_extent(whole, irs, own->name, out);
        buf_putc(out, ']');
    }
    for (size_t i = 0; i < contract->variable_count; i++)
        if (contract->variables[i].kind == VARIABLE_LET)
            buf_printf(out, ", long %s", contract->variables[i].name);
    buf_puts(out, ")\n");
    for (size_t i = 0; i < whole->part_count; i++) {
        for (size_t j = 0; j < irs[i]->statement_count; j++) {
            ir_format_statement(&irs[i]->statements[j], out);
            buf_putc(out, '\n');
        }
    }
}

char *concatenate(const struct concatenation *whole, struct error *err)
{
    struct ir **irs = xcalloc(whole->part_count, sizeof(struct ir *));
    int status = 0;
    for (size_t i = 0; i < whole->part_count && status == 0; i++)
        status = (irs[i] = ir_parse(whole->parts[i].kernel->ir_text, err))
                     ? rename_part(whole, i, irs[i], err)
                     : -1;
    for (size_t i = 0; i < whole->size_count && status == 0; i++)
        replace_size(whole, &whole->sizes[i], irs);
    SCOPED(buf) text = {0};
    if (status == 0)
        format_whole(whole, irs, &text);
    for (size_t i = 0; i < whole->part_count; i++)
        ir_free(irs[i]);
    free(irs);
    struct ir *ir = status == 0 ? ir_parse(text.data, err) : NULL;
    if (!ir)
        return NULL;
    forward_values(ir, whole->contract, whole->is_private);
    buf_release(&text);
    ir_format(ir, &text);
    ir_free(ir);
    return buf_detach(&text);
}
