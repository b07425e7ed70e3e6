/* What the parts of the contract module share. */
#ifndef GAIA_KERNEL_CONTRACT_INTERNAL_H
#define GAIA_KERNEL_CONTRACT_INTERNAL_H

#include "kernel/contract.h"

/* A set of variables, one bit each. */
__extension__ typedef unsigned __int128 variable_set;
#define VARIABLE_BIT(index) ((variable_set)1 << (index))

/* The binary operators come first, in the order of `operators`. */
enum op {
    OP_OR,
    OP_AND,
    OP_BIT_OR,
    OP_BIT_XOR,
    OP_BIT_AND,
    OP_EQ,
    OP_NE,
    OP_LE,
    OP_GE,
    OP_LT,
    OP_GT,
    OP_SHL,
    OP_SHR,
    OP_ADD,
    OP_SUB,
    OP_MUL,
    OP_DIV,
    OP_MOD,
    OP_MIN,
    OP_MAX,
    OP_NEGATE,
    OP_NOT,
    OP_COMPLEMENT,
    OP_TO_INT,
    OP_TO_FLOAT,
    OP_CHOOSE,
    OP_LITERAL,
    OP_VARIABLE,
};

struct operator_info {
    const char *text;
    int precedence; /* higher binds tighter */
};
extern const struct operator_info operators[OP_VARIABLE + 1];

/* Never changed once made, so contracts and threads may share them. */
struct expr {
    enum op op;
    bool is_float;
    struct expr *a, *b, *c;
    struct value value;
    int variable;
    variable_set uses;
    unsigned weight; /* the number of nodes, were it written out */
};

struct interval {
    double low, high;
};

struct contract_store {
    void **blocks;
    size_t block_count;
    struct strvec stated; /* what the present layer has stated, to refuse it a second time */
    size_t inherited_ats; /* how many of the first `at` clauses come from an earlier layer */
    struct position start;
    bool geometry;
    variable_set ancestors[CONTRACT_MAX_VARIABLES]; /* each variable, and all it depends on */
    variable_set computed;                          /* lets that come from their definition */
    struct interval bounds[CONTRACT_MAX_VARIABLES];
};

/* Frees `block` when the contract is released, and returns it. */
void *contract_own(struct contract *contract, void *block);
/* Returns the new variable's index, or -1 if there are too many. */
int contract_add_variable(struct contract *contract, const char *name, enum variable_kind kind,
                          struct position position);
int contract_fail(struct error *err, struct position position, const char *example, const char *fmt,
                  ...) PRINTF_LIKE(4, 5);

struct expr *expr_literal(struct contract *contract, struct value value, bool is_float);
struct expr *expr_variable(struct contract *contract, int variable);
/* Folds what is constant. Operands that the operator does not take are NULL. */
struct expr *expr_make(struct contract *contract, enum op op, struct expr *a, struct expr *b,
                       struct expr *c);
/* False on a division by zero or an overflow. */
bool expr_evaluate(const struct expr *expr, const struct shape *shape, struct value *value);
/* `bounds` is indexed by variable. */
struct interval expr_bounds(const struct expr *expr, const struct interval *bounds);
void expr_format(const struct contract *contract, const struct expr *expr, struct buf *out);
void format_float(double number, struct buf *out);
/* What follows "NAME=". */
void domain_format(const struct contract *contract, const struct variable *variable,
                   struct buf *out);
variable_set domain_uses(const struct variable *variable);
/* The value as the variable's type holds it. */
struct value variable_round(const struct variable *variable, struct value value);
/* Whether the shape of an `at` clause is inside the contract. */
bool contract_at_holds(const struct contract *contract, size_t index);

enum token_kind {
    TOKEN_END,
    TOKEN_NAME,
    TOKEN_NUMBER,
    TOKEN_SYMBOL,
    TOKEN_BAD
};

struct reader {
    struct contract *contract;
    struct error *err;
    const char *example; /* for the next message */
    unsigned depth;
    bool in_constant;
    /* The present token. */
    enum token_kind kind;
    const char *start, *end;
    struct position position;
};

void reader_init(struct reader *reader, struct contract *contract, const char *text,
                 struct position start, struct error *err);
void reader_next(struct reader *reader);
bool reader_at(const struct reader *reader, const char *text);
bool reader_take(struct reader *reader, const char *text);
int reader_expect(struct reader *reader, const char *text);
/* Fails with "expected WHAT, found ...". */
int reader_expected(const struct reader *reader, const char *what);
/* The present token's text, owned by the contract. */
char *reader_text(const struct reader *reader);
/* Reads a name as a variable, making it if it is new. Returns its index or -1. */
int reader_variable(struct reader *reader);
/* NULL on failure. */
struct expr *reader_formula(struct reader *reader);

#endif
