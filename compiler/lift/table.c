/* Long arrays of constants, which become inputs whose contents are in the IR. */
#include "base/text.h"
#include "compiler/lift/internal.h"

#include <stdlib.h>
#include <string.h>

enum {
    LEAST_TABLE_NUMBERS = 33,
    MAX_TABLE_BYTES = 1 << 16
};

/* False unless every number is a constant. */
static bool read_constants(struct lifter *lifter, const json_t *node, const struct type *type,
                           char *bytes)
{
    if (type->kind == TYPE_NUMBER) {
        node_ref value = operand_scalar(lifter, lift_expression(lifter, node));
        if (value->op == IR_INTEGER)
            element_store_int(type->element, bytes, value->integer);
        else if (value->op == IR_NUMBER)
            element_store(type->element, bytes, value->number);
        return value->op == IR_INTEGER || value->op == IR_NUMBER;
    }
    const json_t *filled = json_object_get(node, "array_filler"), *item;
    bool is_constant = type->kind == TYPE_ARRAY &&
                       (kind_is(node, "InitListExpr") || kind_is(node, "ImplicitValueInitExpr"));
    for (int i = 0;
         is_constant && (item = filled ? json_array_get(filled, (size_t)i + 1) : child_at(node, i));
         i++)
        is_constant =
            read_constants(lifter, item, type->target, bytes + (size_t)i * type->target->size);
    return is_constant;
}

struct memory *table_of(struct lifter *lifter, const json_t *declaration)
{
    const struct type *type = type_of(lifter, declaration), *number = type;
    const char *id = json_get_text(declaration, "id");
    const char *stated = json_get_text(json_object_get(declaration, "type"), "qualType");
    for (size_t i = 0; i < lifter->memory_count; i++)
        if (lifter->memories[i]->tensor && text_equal(lifter->memories[i]->id, id))
            return lifter->memories[i];
    while (number->kind == TYPE_ARRAY)
        number = number->target;
    if (number->kind != TYPE_NUMBER || !text_starts_with(stated, "const ") ||
        type->size < LEAST_TABLE_NUMBERS * number->size || type->size > MAX_TABLE_BYTES)
        return NULL;
    SCOPED_TEXT *bytes = xcalloc(type->size, 1);
    if (!read_constants(lifter, child_at(declaration, 0), type, bytes))
        return NULL;
    SCOPED(buf) digits = {0};
    for (size_t i = 0; i < type->size; i++)
        buf_printf(&digits, "%02x", (unsigned char)bytes[i]);
    struct memory *table =
        lift_add_table(lifter, json_get_text(declaration, "name"), number->element,
                       pool_format(lifter->pool, "%s", digits.data));
    table->id = id;
    return table->buffer = table;
}
