/* The state that the three parts of the IR's parser share: tokens, expressions and statements. */
#ifndef GAIA_COMPILER_IR_PARSER_H
#define GAIA_COMPILER_IR_PARSER_H

#include "compiler/ir/ir.h"

enum ir_token_kind {
    IR_TOKEN_END, /* of a statement; the last token is one too */
    IR_TOKEN_NAME,
    IR_TOKEN_NUMBER,
    IR_TOKEN_SYMBOL,
};

struct ir_token {
    enum ir_token_kind kind;
    const char *text;
    const char *start; /* in the source */
    unsigned line;
    unsigned depth; /* of the brackets around it; a bracket itself counts as outside */
};

struct ir_binding {
    const char *name;
    const struct ir_node *value;
};

/* After the first fault, parsing goes on to the end of the statement with made-up values. */
struct ir_parser {
    struct ir *ir;
    struct ir_pool *pool;
    const char *source;
    struct ir_token *tokens;
    size_t token_count, at;
    struct ir_binding *bindings; /* scalars and named sizes, then the indices in scope */
    size_t binding_count;
    unsigned nesting;
    bool failed;
    struct error *err;
};

/* Fills `tokens`, and gathers the contract lines. */
void ir_parser_scan(struct ir_parser *parser);
/* Records the first fault, with the line of the token, and returns a harmless node. */
const struct ir_node *ir_parser_fail(struct ir_parser *parser, size_t token, const char *fmt, ...)
    PRINTF_LIKE(3, 4);

/* The token `ahead` places on; past the end, the last one. */
const struct ir_token *ir_parser_peek(const struct ir_parser *parser, size_t ahead);
bool ir_parser_sees(const struct ir_parser *parser, size_t ahead, const char *text);
bool ir_parser_accept(struct ir_parser *parser, const char *text);
void ir_parser_expect(struct ir_parser *parser, const char *text);

const struct ir_tensor *ir_parser_tensor(const struct ir_parser *parser, const char *name);
bool ir_parser_knows(const struct ir_parser *parser, const char *name);
/* Reads a name that must not be in use yet. */
const char *ir_parser_new_name(struct ir_parser *parser);
void ir_parser_bind(struct ir_parser *parser, const char *name, const struct ir_node *value);
/* The type of that name, or ELEMENT_COUNT. */
enum element ir_parser_type(const char *name);

const struct ir_node *ir_parser_expression(struct ir_parser *parser);
/* `what` names the place for the message, such as "a subscript". */
const struct ir_node *ir_parser_integer(struct ir_parser *parser, const char *what);
/* Reads `k < n` or `lo <= k < hi`, and brings the index into scope. */
const struct ir_node *ir_parser_range(struct ir_parser *parser);

#endif
