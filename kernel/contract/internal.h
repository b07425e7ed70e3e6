/* What the parts of the contract module share. */
#ifndef GAIA_KERNEL_CONTRACT_INTERNAL_H
#define GAIA_KERNEL_CONTRACT_INTERNAL_H

#include "kernel/algebra/reader.h"
#include "kernel/contract.h"

struct contract_store {
    struct arena arena;
    struct strvec stated; /* what the present layer has stated, to refuse it a second time */
    size_t inherited_ats; /* how many of the first `at` clauses come from an earlier layer */
    unsigned expanding;   /* how many constants are being read, one inside another */
    struct position start;
    bool geometry;
    variable_set ancestors[CONTRACT_MAX_VARIABLES]; /* each variable, and all it depends on */
    variable_set computed;                          /* lets that come from their definition */
    variable_set unseen;                            /* those of VARIABLE_FREE */
    struct interval bounds[CONTRACT_MAX_VARIABLES];
};

/* Returns the new variable's index, or -1 if there are too many. */
int contract_add_variable(struct contract *contract, const char *name, enum variable_kind kind,
                          struct position position);
/* Gives an axis of the geometry its default. */
void contract_reset_axis(struct contract *contract, int axis);
int contract_fail(struct error *err, struct position position, const char *example, const char *fmt,
                  ...) PRINTF_LIKE(4, 5);
variable_set contract_with_ancestors(const struct contract *contract, variable_set set);
/* Whether the shape of an `at` clause is inside the contract. */
bool contract_at_holds(const struct contract *contract, size_t index);

/* Appends what follows "NAME=". */
void domain_format(const struct variable *variable, struct buf *out);
variable_set domain_uses(const struct variable *variable);
/* The value as the variable's type holds it. */
struct value variable_round(const struct variable *variable, struct value value);

/* A reader whose expressions are this contract's formulas. Its context is the contract. */
struct reader contract_reader(struct contract *contract, const char *text, struct position start);
/* The index of a variable, which it makes if it is new; 0 after a fault. */
int variable_named(struct reader *reader, const char *name, struct position position);
/* A number as C. */
const char *value_code(struct arena *arena, struct value value, bool is_float);

#endif
