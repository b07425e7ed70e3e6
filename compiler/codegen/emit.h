/*
 * Writes the expressions of a lowered step as statements of a kernel. A node is computed once, in
 * the outermost scope that binds its indices. The emitter also counts what one thread executes,
 * which is how the planner learns what a schedule costs.
 */
#ifndef GAIA_COMPILER_CODEGEN_EMIT_H
#define GAIA_COMPILER_CODEGEN_EMIT_H

#include "compiler/codegen/step.h"

enum {
    EMIT_MAX_POSITIONS = 64,
    PACK_BYTES = 16,
    WAVE_LANES = 64
};

struct thread_cost {
    double instructions;
    double memory_cycles; /* of a compute unit's load path, for the thread's whole wave */
    double waits;         /* round trips to memory that cannot overlap */
    node_ref last_access;
};

/* What a team keeps in shared memory, of the values that its lanes have in common. */
enum team_stages {
    STAGE_NONE,
    STAGE_COSTLY,
    STAGE_ALL
};

/* Threads that work on one row together. The kernel calls its size `team`, and the place `lane`. */
struct team {
    double size;  /* at the planning shape; 0 where each thread works alone */
    double lanes; /* how many of them are in one wave */
    bool across;  /* neighbouring threads have neighbouring rows, and not neighbouring lanes */
    enum team_stages stages; /* if any, the size is a constant */
    unsigned block;
    /* Where set, a range from 0 to `held` is not a loop: each lane keeps `packs` packs of it. */
    node_ref held;
    unsigned packs;
    node_ref held_starts[EMIT_MAX_POSITIONS], held_wanted[EMIT_MAX_POSITIONS];
    double shared_bytes;
    node_ref fits; /* what the sizes must meet for those to be enough; or NULL */
};

struct scope {
    size_t named;   /* how many nodes had names when it opened */
    double trips;   /* how often one thread runs it */
    double overlap; /* how many of those trips have their loads in flight together */
    bool together;  /* the whole team runs it, with the same indices */
    /* An index whose terms of an offset are summed apart, or NULL. A template's loop then computes
     * the half that does not change only once. */
    node_ref apart;
};

/* How an index differs among the threads of a wave: it takes `count` values, `step` apart. */
struct spread {
    double count, step;
};

struct emitter {
    struct codegen *codegen;
    struct ir_pool *pool;
    struct buf text;
    unsigned indent, lines, serial;
    struct ir_map values;
    struct ir_list named;
    struct scope scope;
    struct team team;
    unsigned width; /* elements in a pack */
    unsigned strip; /* the steps of a chain whose loads are made at once; 0 for a pack */
    bool bins;      /* atomic stores go to the workgroup's array of that name */
    const struct ir_tensor *cached; /* its atomic stores go through the workgroup's `cache` */
    bool unrolls;                   /* a loop uses the knob UNROLL */
    bool may_invert;                /* the host can pass it the inverses of sizes */
    struct ir_list inverted;        /* those sizes */
    struct ir_map spreads;
    const struct ir_tensor **used; /* the parameters and temporaries that the text names */
    size_t used_count;
    struct thread_cost cost;
    struct arena strings;
};

struct emitter emitter_make(struct codegen *codegen);
void emitter_release(struct emitter *emitter);
/* Whether the code has grown past what is worth compiling; emission then does next to nothing. */
bool emitter_is_full(const struct emitter *emitter);

/* Text that lives as long as the emitter. */
#define emit_text(emitter, ...) arena_printf(&(emitter)->strings, __VA_ARGS__)
void emit_line(struct emitter *emitter, const char *fmt, ...) PRINTF_LIKE(2, 3);
/* Writes "HEAD {", and returns the scope to give back to emit_close(). */
struct scope emit_open(struct emitter *emitter, double trips, const char *fmt, ...)
    PRINTF_LIKE(3, 4);
/* `tail` follows the brace. */
void emit_close(struct emitter *emitter, struct scope outer, const char *tail);

/* Says that, until the scope closes, `text` is the node's value. */
void emit_bind(struct emitter *emitter, node_ref node, const char *text, bool wide);
/* Declares a variable for an index, and binds it. */
const char *emit_index(struct emitter *emitter, node_ref index, const char *value);
/* A node of the same type as `like`, which stands for the variable of that name. */
node_ref emit_variable(struct emitter *emitter, node_ref like, const char *name);
/* The same for a new one, which starts as a reduction of nothing. */
node_ref emit_total(struct emitter *emitter, node_ref reduction);
/* Says, for the costs, that the threads of a wave differ in this index. */
void emit_spread(struct emitter *emitter, node_ref index, double count, double step);
/* A name for an index that no other variable has. */
const char *emit_index_name(struct emitter *emitter, node_ref index);
bool emit_has(const struct emitter *emitter, node_ref node);
/* Whether all the node's indices are bound. */
bool emit_can(const struct emitter *emitter, node_ref node);
/* Computes the node if need be, and returns a C operand for it. */
const char *emit_value(struct emitter *emitter, node_ref node);

/* The C name of a tensor or scalar. */
const char *emit_tensor_name(struct ir_pool *pool, const struct ir_tensor *tensor);
/* The same, noting that it is used. */
const char *emit_tensor(struct emitter *emitter, const struct ir_tensor *tensor);
const char *emit_storage_type(enum element type);
/* The C type of a variable for the node: "long long", "real_t", or the other of float and double. */
const char *emit_value_type(const struct emitter *emitter, node_ref node);
/* Whether it is an integer from memory that is sure to fit in 32 bits, with all its parts. */
bool emit_is_small(node_ref node);
/* Whether it is a real less the greatest of its kind, which no product may be fused into. */
bool emit_is_shift(node_ref node);
/* The functor for a reduction, such as "gaia_add()". */
const char *emit_combiner(enum ir_op op);
/* The functor with which an atomic store changes its buffer. */
const char *emit_updater(struct emitter *emitter, const struct store *store);

/* In emit_memory.c. */

/* Reads the loads, neighbours as packs. */
void emit_loads(struct emitter *emitter, const struct ir_list *loads);
/* The load at `cell` of a new array in shared memory that can hold the value. It is not declared. */
node_ref emit_shared_array(struct emitter *emitter, node_ref value, node_ref cell);
/* The terms of a sum that do, or do not, depend on an index. */
node_ref emit_terms(node_ref sum, node_ref index, bool depend);
/* Computes and makes the stores. Each thread does so alone, if `guard` (C text, or NULL) holds. */
void emit_stores(struct emitter *emitter, const struct step *step, const char *guard);

/* In emit_pairs.c. Where the roots' two halves do the same arithmetic, and much of it, computes
 * them side by side. */
void emit_pairs(struct emitter *emitter, const struct ir_list *roots);

/* In cost.c. How many instructions an operation takes, without its operands. */
double cost_price(node_ref node);

/* These count one thing each time that the present scope runs. */

void cost_operation(struct emitter *emitter, node_ref node);
/* A load or a plain store of `length` neighbours. */
void cost_access(struct emitter *emitter, node_ref load, unsigned length);
void cost_atomic(struct emitter *emitter, node_ref target);
void cost_team_reduction(struct emitter *emitter);
/* These two end a workgroup: its total, and the bins that each thread adds to memory. */
void cost_total(struct emitter *emitter);
void cost_bins(struct emitter *emitter, double bins);

/* In emit_stages.c. Has the team compute what the bodies' reductions share; `staged` gets the loads. */
void emit_stages(struct emitter *emitter, const struct ir_list *bodies, struct ir_map *staged);

/* In emit_loops.c. */

/* Computes all that the roots need and that the bound indices allow: loads first, and reductions
 * over one range in one loop. */
void emit_prepare(struct emitter *emitter, const struct ir_list *roots);
/* Makes the stores for every value of `index`, shared out among the team. */
void emit_team_stores(struct emitter *emitter, const struct step *step, node_ref index,
                      const char *guard);

#endif
