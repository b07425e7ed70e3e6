/*
 * Reads the tokens and expressions of contracts and of the IR. It keeps the first fault and then
 * stands at the end of the text, where it gives made-up values, so callers need test only once.
 * A copy of a reader looks ahead.
 */
#ifndef GAIA_KERNEL_ALGEBRA_READER_H
#define GAIA_KERNEL_ALGEBRA_READER_H

#include "base/arena.h"
#include "kernel/algebra/expr.h"

enum token_kind {
    TOKEN_END,
    TOKEN_LINE_END,
    TOKEN_NAME, /* with its namespaces and fields: "limits::tile", "filter.taps[2]" */
    TOKEN_NUMBER,
    TOKEN_SYMBOL,
};

struct reader {
    struct arena *arena; /* owns all that is read */
    bool reads_ir; /* which has comments, line ends outside brackets, and numbers of any size */
    /* These may be NULL. The first reads a kind of operand of the caller's own, or returns NULL.
     * The second gets each new node, after its operands, and returns it or another. */
    struct expr *(*read_own)(struct reader *reader);
    struct expr *(*bind)(struct reader *reader, struct expr *expr);
    void *context;
    const char *example; /* for the next message; may be NULL */

    /* The present token. */
    enum token_kind kind;
    const char *token, *start, *end;
    struct position position;
    unsigned brackets, depth;

    const char *fault; /* or NULL */
    struct position fault_position;
};

void reader_start(struct reader *reader, const char *text, struct position position);
/* Moves on, from `end`, and returns the token that it leaves. */
const char *reader_next(struct reader *reader);
bool reader_at(const struct reader *reader, const char *token);
/* Whether the token after the present one is this. */
bool reader_before(const struct reader *reader, const char *token);
bool reader_take(struct reader *reader, const char *token);
void reader_expect(struct reader *reader, const char *token);
/* These return a harmless literal. The second says "expected WHAT, found ...". */
struct expr *reader_fail(struct reader *reader, struct position position, const char *fmt, ...)
    PRINTF_LIKE(3, 4);
struct expr *reader_expected(struct reader *reader, const char *what);

struct expr *reader_expression(struct reader *reader);
/* An expression with no operator outside brackets that binds less than `least`. */
struct expr *reader_binary(struct reader *reader, int least);
/* Makes a node like `head`, with a copy of its `count` operands, as if it had been read. */
struct expr *reader_make(struct reader *reader, struct expr head, struct expr *const *args);
struct expr *reader_literal(struct reader *reader, struct value value, bool is_float);

#endif
