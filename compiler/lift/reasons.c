/* Why a kernel does not lift: one sentence, at a line of the user's. */
#include "base/file.h"
#include "base/text.h"
#include "compiler/lift/declarations.h"
#include "compiler/lift/internal.h"

#include <string.h>

/* Every tensor of the lifter's own is one of these. */
struct symbol {
    struct ir_tensor tensor;
    const char *why; /* said if it reaches a store */
    const json_t *where;
};

const json_t *lift_move_to(struct lifter *lifter, const json_t *node)
{
    const json_t *outer = lifter->where;
    if (json_object_get(node, "offset") || json_object_get(node, "loc"))
        lifter->where = node;
    return outer;
}

char *lift_explain(const struct kernel *kernel, const json_t *where, const char *why)
{
    const json_t *line = where ? declarations_line(kernel->syntax, where) : NULL;
    const char *file = line ? json_string_value(json_array_get(line, 2)) : kernel->file;
    return xasprintf("%s:%u: %s", path_base(file),
                     line ? (unsigned)json_integer_value(json_array_get(line, 3)) : kernel->line,
                     why);
}

node_ref lift_fail(struct lifter *lifter, const char *fmt, ...)
{
    if (!lifter->failure && !lifter->probing) {
        SCOPED(buf) why = {0};
        va_list args;
        va_start(args, fmt);
        buf_vprintf(&why, fmt, args);
        va_end(args);
        lifter->failure = lift_explain(lifter->kernel, lifter->where, why.data);
    }
    return lift_unknown(lifter, ELEMENT_I64);
}

node_ref lift_fail_as_too_long(struct lifter *lifter)
{
    lifter->is_too_long |= !lifter->failure;
    return lift_fail(lifter, "it is too long for Gaia to follow; fewer values of its sizes in the "
                             "contract, or a smaller kernel, would help");
}

node_ref lift_fail_on_type(struct lifter *lifter, const struct type *type)
{
    const char *name = type->name && *type->name && *type->name != '@' ? type->name : "a type";
    /* clang names a lambda by its place in the text that it was given. */
    int length = (int)strcspn(name, "<(");
    const char *quote = strchr(name, ' ') && *name == 'a' ? "" : "'";
    if (type->problem)
        return lift_fail(lifter, "it uses %s%.*s%s, which %s; a plain struct of numbers would lift",
                         quote, length, name, quote, type->problem);
    return lift_fail(lifter,
                     "it uses %s%.*s%s in a way that Gaia cannot follow; numbers, HIP's "
                     "vectors and structs of your own would lift",
                     quote, length, name, quote);
}

struct operand lift_unsupported(struct lifter *lifter, const json_t *node)
{
    static const char *const known[][2] = {
        {"*AsmStmt", "it uses inline assembly; the same in C++ or in HIP's functions would lift"},
        {"*GotoStmt", "it uses 'goto'; 'if', 'break' and 'return' would lift"},
        {"LabelStmt", "it has a label for 'goto'; 'if', 'break' and 'return' would lift"},
        {"CaseStmt",
         "it has a 'case' inside another statement; one directly in the 'switch' would lift"},
        {"AtomicExpr", "it uses an atomic builtin; atomicAdd, atomicMax and atomicMin would lift"},
        {"ExtVectorElementExpr",
         "it names a lane of a clang vector; a subscript such as v[0] would lift"},
        {"SizeOfPackExpr", "it uses 'sizeof...'; a template argument with that number would lift"},
        {"ArrayInitLoopExpr",
         "it copies an array into a lambda or a struct; a reference to it would lift"},
        {"*CastExpr", "it has a cast that Gaia cannot follow; one between numbers or between "
                      "pointers would lift"},
    };
    const char *kind = json_get_text(node, "kind");
    const char *why = "it has a form of C++ that Gaia cannot follow; plain loops, branches and "
                      "arithmetic would lift";
    for (size_t i = 0; kind && i < ARRAY_SIZE(known); i++)
        why = TEXT_MATCHES(kind, known[i][0]) ? known[i][1] : why;
    if (lift_is_never_reached(lifter))
        return lift_zero(lifter, type_of(lifter, node)->kind
                                     ? type_of(lifter, node)
                                     : types_number(lifter->types, ELEMENT_I32));
    return operand_fail(lifter, "%s", why);
}

bool lift_is_never_reached(struct lifter *lifter)
{
    return !lifter->probing && lift_proves(lifter->path, lifter->zero);
}

struct ir_tensor *lift_symbol(struct lifter *lifter, enum element type, unsigned rank)
{
    type = type == ELEMENT_COUNT ? ELEMENT_I64 : ir_working_type(type);
    struct symbol symbol = {{"symbol", IR_ROLE_TEMPORARY, type, lifter->tensor_serial++, rank},
                            .where = lifter->where};
    return pool_copy(lifter->pool, &symbol);
}

struct ir_tensor *lift_symbol_because(struct lifter *lifter, enum element type, const char *why)
{
    struct ir_tensor *tensor = lift_symbol(lifter, type, 0);
    ((struct symbol *)tensor)->why = why;
    return tensor;
}

node_ref lift_unknown_because(node_ref like, const char *why)
{
    return ir_load(like->pool, lift_symbol_because(lifter_of(like), like->type, why), NULL);
}

node_ref lift_fail_on_unknown(node_ref node)
{
    struct lifter *lifter = lifter_of(node);
    const struct symbol *symbol = node->op == IR_LOAD ? (const struct symbol *)node->tensor : NULL;
    if (lift_is_undefined(node))
        return lift_fail(lifter, "it may store a value that was never set; give each variable and "
                                 "shared element a first value");
    lifter->where = symbol && symbol->where ? symbol->where : lifter->where;
    return lift_fail(lifter, "%s",
                     symbol && symbol->why
                         ? symbol->why
                         : "Gaia cannot prove which iteration or thread a value comes from; a "
                           "result that each thread computes from the inputs would lift");
}
