/* What the two parts of the IR's parser share. Both turn what the reader gives into nodes. */
#ifndef GAIA_COMPILER_IR_PARSER_H
#define GAIA_COMPILER_IR_PARSER_H

#include "compiler/ir/ir.h"
#include "kernel/algebra/reader.h"

struct ir_parser {
    struct ir *ir;
    struct ir_pool *pool;
    struct reader in;
    struct ir_binding {
        const char *name;
        node_ref value;
    } * bindings; /* scalars and named sizes, then the indices in scope */
    size_t binding_count;
};

/* Records a fault at an expression, and gives a harmless node with which parsing goes on. */
#define PARSER_FAIL(parser, expr, ...) \
    ir_parser_value(parser, reader_fail(&(parser)->in, (expr)->position, __VA_ARGS__))

const struct ir_tensor *ir_parser_tensor(const struct ir_parser *parser, const char *name);
bool ir_parser_knows(const struct ir_parser *parser, const char *name);
/* The name in `x` or `x[...]`, which must not be in use yet. */
const char *ir_parser_new_name(struct ir_parser *parser, const struct expr *expr);
void ir_parser_bind(struct ir_parser *parser, const char *name, node_ref value);

node_ref ir_parser_value(struct ir_parser *parser, const struct expr *expr);
/* `what` names the place for the message, such as "a subscript". */
node_ref ir_parser_integer(struct ir_parser *parser, const struct expr *expr, const char *what);
/* The `k` of `k < n` or `lo <= k < hi`; NULL if it is no range. */
const struct expr *ir_parser_ranged(const struct expr *expr);
/* Makes the index of a range, and brings it into scope. */
node_ref ir_parser_range(struct ir_parser *parser, const struct expr *range);

#endif
