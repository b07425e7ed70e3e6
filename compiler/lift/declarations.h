/* What the index of declarations and the parser of types share. */
#ifndef GAIA_COMPILER_LIFT_DECLARATIONS_H
#define GAIA_COMPILER_LIFT_DECLARATIONS_H

#include "compiler/lift/types.h"

struct declared {
    const json_t *node;
    const json_t *lambda;
    struct declared *parent; /* a record or a function; NULL in a namespace */
    const char *name;        /* of a type, in full, as clang writes it; else NULL */
    int64_t value;           /* of an enumerator */
    const struct type *type; /* once it has been asked for */
};

struct types {
    const struct kernel_syntax *syntax;
    struct arena arena;
    struct declared **all;
    size_t count;
    json_t *by_id; /* positions in `all` */
    const struct type **known;
    size_t known_count;
    json_t *by_text; /* positions in `known` */
    struct type numbers[ELEMENT_COUNT];
};

/* Fills `all` and `by_id`. */
void declarations_index(struct types *types);
struct declared *declarations_find(const struct types *types, const char *id);
/* A type's name without qualifiers and keywords. One that has none is called "@line:column". */
const char *declarations_plain_name(struct types *types, const char *text, size_t length);
/* The text of a node's "type", with as few typedefs as clang gives. Never NULL. */
const char *declarations_type_text(const json_t *described);

/* The entry of syntax->lines for a declaration, a statement or a call; or NULL. */
const json_t *declarations_line(const struct kernel_syntax *syntax, const json_t *node);

#endif
