/*
 * An assert that may fail, or a trap. The points that reach it become a statement, which comes before
 * all others. Nothing runs after a stop, so the rest of the kernel is followed as if it went on.
 */
#include "base/text.h"
#include "compiler/lift/internal.h"

/* An argument as the source has it, if it is a string or a number. */
static const char *literal_of(const json_t *node)
{
    while (kind_is(node, "ImplicitCastExpr") || kind_is(node, "ParenExpr") ||
           kind_is(node, "PredefinedExpr") ||
           (kind_is(node, "UnaryOperator") &&
            text_equal(json_get_text(node, "opcode"), "__extension__")))
        node = child_at(node, 0);
    return kind_is(node, "StringLiteral") || kind_is(node, "IntegerLiteral")
               ? json_get_text(node, "value")
               : NULL;
}

static struct memory *memory_for(struct lifter *lifter, const char *call)
{
    for (size_t i = 0; i < lifter->memory_count; i++)
        if (text_equal(lifter->memories[i]->stop, call))
            return lifter->memories[i];
    struct memory *memory = memory_new(lifter, MEMORY_PRIVATE, "an assert", ELEMENT_I32);
    memory->stop = pool_format(lifter->pool, "%s", call);
    return memory;
}

bool stop_note(struct lifter *lifter, const json_t *node, const char *name)
{
    SCOPED(buf) call = {0};
    buf_printf(&call, "%s(", name);
    for (int i = 1; child_at(node, i); i++) {
        const char *literal = literal_of(child_at(node, i));
        if (!literal)
            return false;
        buf_printf(&call, "%s%s", i > 1 ? ", " : "", literal);
    }
    buf_putc(&call, ')');
    if (!lift_is_never_reached(lifter))
        memory_write(lifter, memory_for(lifter, call.data), lifter->zero, lifter->one, IR_BIT_OR);
    return true;
}

const struct ir_tensor *stop_declare(struct lifter *lifter, const struct memory *memory)
{
    SCOPED(buf) digits = {0};
    for (const char *at = memory->stop; *at; at++)
        buf_printf(&digits, "%02x", (unsigned char)*at);
    struct ir_tensor *tensor =
        (struct ir_tensor *)lift_add_table(lifter, "stop", ELEMENT_U8,
                                           pool_format(lifter->pool, "%s", digits.data))
            ->tensor;
    tensor->role = IR_ROLE_OUTPUT;
    return tensor;
}
