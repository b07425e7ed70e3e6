/* Which of a file's kernels the marks and names of an order ask for, and under what contract. */
#ifndef GAIA_BUILDER_SELECTION_H
#define GAIA_BUILDER_SELECTION_H

#include "kernel/analysis/unit.h"
#include "wrapper/order.h"

/* The clauses of one mark or one gaia_optimize_kernel() call. */
struct statement {
    char *clauses;
    struct position start; /* its file belongs to the unit or the order */
};

struct chosen_kernel {
    size_t index; /* in the unit */
    struct statement *statements;
    size_t statement_count;
};

/* A host function whose launches are to be fused, if there is such a function. */
struct chosen_function {
    const char *name; /* in the manifest; NULL for a mark */
    char *identifier; /* of that name */
    struct position start;
    unsigned first_line, last_line; /* of the head below the mark */
    struct strvec scratch;
};

struct selection {
    struct chosen_kernel *kernels;
    size_t count;
    struct chosen_function *functions;
    size_t function_count;
};

enum contract_origin {
    ORIGIN_STATED, /* in a mark, or in CMake */
    ORIGIN_FILE,   /* gaia.contracts */
    ORIGIN_LINK,   /* recorded in this build */
};

/* Checks what can be checked without a compiler: the syntax of the source's marks and of the
 * manifest's contracts. Faults are ERROR_INPUT, here and below. */
int selection_check_syntax(const struct order *order, struct error *err);

/* Fills an empty selection, and notes in the plan which names matched, and which marks choose nothing. Release the selection
 * whether or not this fails. */
int selection_make(struct selection *selection, struct unit *unit, const struct order *order,
                   struct plan *plan, struct error *err);
/* NULL if that kernel of the unit is not chosen. */
const struct chosen_kernel *selection_find(const struct selection *selection, size_t index);
void selection_release(struct selection *selection);

/*
 * Fills an initialised contract from the statements, on top of a recording where they need one.
 * Returns 1 with a finished contract, 0 with an account of what it lacks in `missing`, or -1.
 */
int selection_contract(const struct chosen_kernel *chosen, const struct order *order,
                       const struct kernel *kernel, struct contract *contract,
                       enum contract_origin *origin, struct buf *missing, struct error *err);

#endif
