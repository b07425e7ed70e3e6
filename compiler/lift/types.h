/*
 * C++ types, with their layouts. clang's tree gives a type only as text, which is parsed here and
 * nowhere else. clang resolves the typedefs of a value's own type, but not those behind a pointer
 * or in an array. Those are looked up by name, and checked at each access.
 */
#ifndef GAIA_COMPILER_LIFT_TYPES_H
#define GAIA_COMPILER_LIFT_TYPES_H

#include "kernel/analysis/syntax.h"
#include "kernel/signature.h"

enum type_kind {
    TYPE_UNKNOWN,
    TYPE_VOID,
    TYPE_NUMBER, /* or an enumeration */
    TYPE_VECTOR,
    TYPE_POINTER, /* or a reference */
    TYPE_ARRAY,
    TYPE_RECORD, /* a struct, a union or a lambda */
    TYPE_TAG,    /* its type says all, as with a cooperative group */
};

struct member {
    const json_t *field; /* NULL for a base */
    const struct type *type;
    size_t offset;
};

struct type {
    enum type_kind kind;
    enum element element; /* of a number or a vector; else ELEMENT_COUNT */
    size_t size, align;
    const struct type *target; /* what a pointer, an array or a vector has */
    int64_t length;            /* of an array or a vector; the size of a tile; 0 for a block */
    bool is_reference, is_group, is_union;
    bool has_own_copy, has_own_start; /* copying it, or making it, runs the user's code */
    const char *name;
    const char *problem;  /* why one of the user's is unknown: "has bit fields" */
    const json_t *record; /* NULL where its name fits several that are laid out alike */
    const json_t *lambda; /* the expression, if it is one's type */
    const struct member *members;
    size_t member_count;
};

/* The declarations of one kernel's slice. Types live as long as it does. */
struct types;

struct types *types_open(const struct kernel_syntax *syntax);
void types_close(struct types *types);

/* `described` is the "type" of a node in the body of `function`. Never NULL. */
const struct type *types_parse(struct types *types, const json_t *function,
                               const json_t *described);
const struct type *types_number(struct types *types, enum element element);
const struct type *types_pointer(struct types *types, const struct type *target);
const struct type *types_array(struct types *types, const struct type *target, int64_t length);

/* These take the id of a declaration, which may be NULL, and give NULL if it is not the user's. */

const json_t *types_declaration(const struct types *types, const char *id);
/* The type that a record declares. */
const struct type *types_record(struct types *types, const char *id);
/* The record that has this field or method. */
const struct type *types_parent(struct types *types, const char *id);
bool types_enumerator(const struct types *types, const char *id, int64_t *value);

/* Whether two have the same numbers in the same places. */
bool type_agrees(const struct type *a, const struct type *b);
/* The field with that id, or NULL. */
const struct member *type_member(const struct type *type, const char *id);

/* A node's child in clang's tree, or NULL; -1 is the last. */
const json_t *child_at(const json_t *node, int index);
const json_t *child_of_kind(const json_t *node, const char *kind);
bool kind_is(const json_t *node, const char *kind);
const json_t *body_of(const json_t *function);
/* What the first name under a node refers to. */
const json_t *referenced(const json_t *node);

#endif
