/*
 * The code generator's view of a kernel. A step is one launch: a space of indices, and the stores
 * made at each point of it. Every expression in a step is safe to evaluate, so `?:` needs no branch.
 */
#ifndef GAIA_COMPILER_CODEGEN_STEP_H
#define GAIA_COMPILER_CODEGEN_STEP_H

#include "compiler/ir/prove.h"
#include "compiler/query.h"
#include "kernel/gpu.h"

struct contract;
struct shape;

enum {
    MAX_REDUCTION_LEVELS = 32,
    MAX_STANDARD_NAMES = 2 * IR_MAX_RANK + MAX_REDUCTION_LEVELS
};

/* What the generation of one file shares. */
struct codegen {
    struct ir *ir;
    struct ir_pool *pool;
    const struct gpu *gpu;
    const struct contract *contract;
    struct ir_facts facts;     /* of the contract */
    const struct shape *shape; /* the one that costs are estimated at */
    const double *scalars;     /* the same, by parameter */
    const double *largest;     /* the largest shape whose speed matters, by parameter */
    bool baseline;             /* one operation at a time */
    bool keeps_order;          /* of the products in a chain, and of running sums */
    bool has_reordered;        /* a running sum of reals */
    enum element real;         /* real_t, in which products of matrices are summed */
    struct ir_map flat;        /* from a tensor's load of all zeros to its twin of one axis */
    node_ref names[MAX_STANDARD_NAMES]; /* see step_rename() */
    struct scheduled *scheduled;        /* the steps whose launches are known */
    size_t scheduled_count;
    struct overrun {
        bool before, beyond;
    } * overruns;              /* by parameter; see codegen_may_overrun() */
    const double *row_lengths; /* by parameter; see codegen_guess_ranges() */
};

/* Of a node or a step. */
#define codegen_of(object) ((struct codegen *)(object)->pool->owner)

struct store {
    node_ref target, value;
    node_ref condition; /* or NULL */
    enum ir_op atomic;  /* how it is combined with what other threads leave there; or IR_PLAIN */
    enum ir_op total;   /* in a total, how its values are combined */
    bool is_unordered;  /* it comes from a `+=`, whose rounding may differ from run to run */
    bool by_swaps;      /* see struct ir_statement */
};

/* Makes the store only where `condition` holds too. */
void store_narrow(struct store *store, node_ref condition);
/* Whether they are atomics of one kind, which may reach an element in any order. */
bool store_may_meet(const struct store *a, const struct store *b);

/* A value that is copied freely; what it points to is in the pool, and never changed. */
struct step {
    struct ir_pool *pool;
    unsigned index_count;
    node_ref indices[IR_MAX_RANK]; /* each starts at 0 */
    unsigned store_count;
    const struct store *stores;
    /* A total: the values of each store that has a `total` are combined within each of `total_blocks`
     * workgroups, and its tensor gets an element for each. NULL in other steps. */
    node_ref total_blocks;
    /* At each point, the stores are made for all the values of these, the outermost first. They start
     * at 0, and are the indices of a statement from its first ragged or ordered one on. */
    unsigned inner_count, ordered;
    node_ref inner[IR_MAX_RANK];
};

/* Likewise a value in the pool, so that a move can be tried on a copy. */
struct steps {
    const struct step **items;
    size_t count;
};

/* Puts a copy of `step`, or nothing for NULL, in place of `removed` steps from `at` on. */
void steps_splice(struct codegen *codegen, struct steps *steps, size_t at, size_t removed,
                  const struct step *step);

/* A step that stores `value` in a new temporary, named after `stem`, with an axis for each index. */
struct step step_define(struct codegen *codegen, const char *stem, const node_ref *indices,
                        unsigned count, node_ref value);
/* Gives the step a copy of its stores with room for `extra` more. */
struct store *step_edit(struct step *step, unsigned extra);
/* Applies ir_rewrite() to all that the step evaluates. `done` may be NULL. */
void step_rewrite(struct step *step, struct ir_map *done, ir_rewriter rewriter, void *context);
void step_substitute(struct step *step, const node_ref *from, const node_ref *to, size_t count);
/* Replaces the stores by a copy for each of the values that `index` is given. `conditions`,
 * or any of them, may be NULL. */
void step_repeat(struct step *step, node_ref index, const node_ref *values,
                 const node_ref *conditions, unsigned count);
void step_drop_index(struct step *step, node_ref index);

/*
 * Gives the indices standard names, so that equal steps, and equal reductions within a step, are
 * equal nodes. Before an expression goes into another step, codegen_freshen() must undo that.
 */
void step_rename(struct step *step);
/* The same expression, with a new index in each of its reductions. */
node_ref codegen_freshen(node_ref node);
void step_freshen(struct step *step);
/* How many points it has, as a size. */
node_ref step_volume(const struct step *step);
bool step_walks_alike(const struct step *a, const struct step *b);
bool step_equal(const struct step *a, const struct step *b);

/* The values, conditions and subscripts of the stores, and the extents of the inner indices. */
struct ir_list step_roots(const struct step *step);
/* The distinct nodes under those, operands first. */
struct ir_list step_nodes(const struct step *step);
/* The loads among those, and then the targets. */
struct ir_list step_accesses(const struct step *step);
bool step_reads(const struct step *step, const struct ir_tensor *tensor);
bool step_has_index(const struct step *step, node_ref index);
/* Whether all the indices that a node depends on are the step's own. */
bool step_binds(const struct step *step, node_ref node);
/* The reductions that no other loop holds. */
struct ir_list step_outer_reductions(const struct step *step);
/* The only one of those, or NULL if there are more or none. */
node_ref step_only_reduction(const struct step *step);

/* Whether `node` is a load that may reach an element which `target` reaches, at any two points. */
bool codegen_touches(node_ref node, node_ref target);
/* Whether each point is known to have an element of `target` that no other point names. */
bool step_owns(const struct step *step, node_ref target);
/* Whether `reader` loads the very element that `writer` stores, though other points may name it too.
 * In one step, step_has_hazard() would take that for a thread's own element. */
bool step_overtakes(const struct step *writer, const struct step *reader);
/* Whether a thread of the step could read what another one writes. */
bool step_has_hazard(const struct step *step);
/* Whether it is an assert or a trap, which keeps the later steps from their loads. */
bool step_stops(const struct step *step);
/* Whether `writer` changes anything that `other` reads or writes. */
bool step_disturbs(const struct step *writer, const struct step *other);

/* Aborts if `pass`, which made the step, has broken a rule of the IR. */
void step_verify(const struct step *step, const char *pass);
/* Appends each store as a statement of the IR. */
void step_format(const struct step *step, struct buf *out);
/* Whether an index runs from 0 to a size. */
bool codegen_is_box(node_ref index);
/* The value of a size at the planning shape. */
double codegen_estimate(node_ref size);
/* Whether the extent is the buffer's own, and not only the most that the tests give it. */
bool codegen_knows_length(const struct codegen *codegen, const struct ir_tensor *tensor);
/* overruns.c: whether data may lead a lifted kernel past the extent, or that is not known at all. */
bool codegen_may_overrun(const struct codegen *codegen, const struct ir_tensor *tensor);
/* Finds that out, before any load is clamped. */
void codegen_find_overruns(struct codegen *codegen);
/* How many elements a tensor has at the planning shape. */
double codegen_length(const struct codegen *codegen, const struct ir_tensor *tensor);
/* The length of an index's range at the planning shape; a guess where it depends on data. */
double codegen_extent(node_ref index);
/* Makes those guesses: a range that a buffer's data give shares out the shortest array along it. */
void codegen_guess_ranges(struct codegen *codegen, const struct steps *steps);
/* An offset without the choices that lead to element 0 instead, which `guard` gets; it may be NULL. */
node_ref codegen_unguarded(node_ref offset, node_ref *guard);
/* How many points the indices span, as a size. */
node_ref codegen_volume(struct ir_pool *pool, const node_ref *indices, size_t count);
node_ref codegen_ceil_div(node_ref size, int64_t divisor);

/* The node, which is valid where `guard` holds, made safe to evaluate anywhere. */
node_ref codegen_clamp(node_ref guard, node_ref node);
/* The same for what does not move with an index, and so is computed before a loop that may be empty. */
node_ref codegen_clamp_if_empty(node_ref index, node_ref node);
/* In invariants.c. Where the guards of a statement's one store would have its points repeat a reduction, the
 * same under a guard of its own, which then needs no other. Else NULL. */
node_ref codegen_guard_once(const struct step *step, node_ref reduction);
/* The steps that say what the statements say, one for each, before any fusion. */
int steps_from_ir(struct codegen *codegen, struct steps *steps, struct error *err);

#endif
