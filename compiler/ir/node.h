/*
 * The IR's expressions. Nodes are immutable and interned in a pool, so equal expressions are equal
 * pointers. They live as long as their pool, which one thread may build in at a time.
 */
#ifndef GAIA_COMPILER_IR_NODE_H
#define GAIA_COMPILER_IR_NODE_H

#include "base/arena.h"
#include "kernel/algebra/expr.h"
#include "kernel/signature.h"

typedef const struct ir_node *node_ref;

enum {
    IR_MAX_RANK = 12,
    IR_MAX_STATES = 24,
    IR_MAX_OPERANDS = 2 + 2 * IR_MAX_STATES,
    IR_MAX_ARGUMENTS = 6,
};
/* The extent of an index whose end only a condition gives. */
#define IR_UNBOUNDED ((int64_t)1 << 36)

/* "float" or "uint", as the text form spells a type. */
const char *ir_type_name(enum element type);
/* By that or any other spelling; ELEMENT_COUNT if there is none. */
enum element ir_type_find(const char *name);

/* A function of reals. The table, in function.c, ends with a NULL name. */
struct ir_function {
    const char *name; /* in the IR's text */
    const char *in_c; /* of doubles, and with "f" of floats; NULL if HIP has no such function */
    unsigned cost;    /* in GPU instructions, roughly */
    double (*unary)(double);
    double (*binary)(double, double);
    const char *aliases; /* HIP's other names for it, less "__", "f" and "_rn" */
    bool is_own;         /* generated device code calls gaia_NAME() */
    bool jumps;          /* one ulp in an argument can change the result greatly */
};

extern const struct ir_function ir_functions[];
/* The position of a function, by its name in the IR or in HIP; or -1. */
int ir_function_find(const char *name);
int ir_function_from_c(const char *name);

/* A pure function of the device, of which only the types are known. "bits" keeps a value's bits. */
struct ir_opaque {
    const char *name;
    enum element result;
    unsigned count;
    enum element parameters[IR_MAX_ARGUMENTS];
};

enum ir_role {
    IR_ROLE_SCALAR,
    IR_ROLE_INPUT,
    IR_ROLE_OUTPUT,
    IR_ROLE_TEMPORARY,
    IR_ROLE_SHARED, /* made by the code generator, in the memory of one workgroup */
};

/* A parameter or a temporary. */
struct ir_tensor {
    const char *name;
    enum ir_role role;
    enum element type;
    size_t number; /* unique in its kernel; a parameter's position */
    unsigned rank;
    node_ref extents[IR_MAX_RANK];
    node_ref strides[IR_MAX_RANK]; /* all NULL where it is dense */
    double low, high;              /* of a scalar; infinite unless known */
    /* Of a view, the buffer whose bytes it has as another type; else NULL. What is stored through
     * one type is never reached through another. */
    const struct ir_tensor *viewed;
    /* Of a constant table, which is an input that no launch gives: its bytes in hexadecimal. Likewise
     * the call, in C, that a store to a stop makes instead. */
    const char *contents;
};

/* Whether it is an output that stands for an assert or a trap. What follows its store waits for that. */
bool ir_is_stop(const struct ir_tensor *tensor);

/* The number of the parameter or temporary that holds its elements. */
size_t ir_buffer_number(const struct ir_tensor *tensor);

/*
 * IR_INTEGER  `integer`
 * IR_NUMBER   `number`; `integer` is 1 if its type is wider than the pool's precision
 * IR_SCALAR   `tensor`, a scalar parameter
 * IR_INDEX    args[0] up to, but not including, args[1]; `integer` is its identity
 * IR_LOAD     `tensor` at args
 * IR_STATE    state number `integer` of the fold over the index args[0], as a step finds it
 * IR_REDUCE   args[1] over the index args[0]; `integer` is an operator with an ir_reduction_name()
 * IR_FOLD     the last value of state number `integer`; args are those of a struct ir_fold
 * IR_CALL     args; `integer` is a position in ir_functions
 * IR_OPAQUE   args; `integer` is a position in the pool's `opaques`
 */
struct ir_node {
    enum ir_op op;
    /* Of a load, a scalar or a conversion, any type. Operations are done in ir_working_type(), which
     * all their operands share; those that give a truth are ELEMENT_BOOL. */
    enum element type;
    bool real;        /* element_is_float(type) */
    bool loads;       /* it, or something under it, is data: a load, a state or an opaque call */
    bool reduces;     /* it, or something under it, is a reduction or a fold */
    unsigned nesting; /* how many of those stand inside each other, at most */
    unsigned id;      /* counts from 0 in order of creation */
    unsigned weight;  /* how many nodes it has when written out; saturates */
    unsigned depth;
    struct ir_pool *pool; /* in which all that is made from it goes */
    int64_t integer;
    double number;
    const struct ir_tensor *tensor;
    const char *name; /* of an index */
    node_ref normal;  /* what ir_normalise() made of it, where the pool has final bounds; or NULL */
    unsigned free_count;
    node_ref *free; /* the indices that it depends on, by id */
    unsigned count;
    node_ref args[];
};

struct ir_pool {
    struct arena arena;
    node_ref *nodes; /* by id */
    size_t node_count, index_count;
    void *owner;  /* the lifter or code generator that builds in it, which a node thus leads to */
    size_t steps; /* of work, for a user that bounds its effort and counts them here */
    bool has_final_bounds; /* no scalar's will change, so a normal form need be found only once */
    /* The least type in which operations on reals are done: ELEMENT_F32 at first, or ELEMENT_F64. */
    enum element precision;
    struct ir_opaque *opaques;
    size_t opaque_count;
    node_ref *table;
    size_t capacity;
};

struct ir_pool *ir_pool_new(void);
void ir_pool_free(struct ir_pool *pool);
/* Zeroed memory that lives as long as the pool. */
void *ir_pool_alloc(struct ir_pool *pool, size_t size);

/* ELEMENT_I64, ELEMENT_F32 or ELEMENT_F64, whichever holds the values of a type in registers. */
enum element ir_working_type(enum element type);
/* The narrowest type that is sure to hold a real exactly; ELEMENT_I64 for an integer. */
enum element ir_exact_type(node_ref node);

/* Constructors convert operands as C does, fold constants, and apply the rules of rules.h. */
node_ref ir_integer(struct ir_pool *pool, int64_t value);
/* It has the pool's precision, but keeps all its digits for when it meets a wider operand. */
node_ref ir_number(struct ir_pool *pool, double value);
node_ref ir_scalar(struct ir_pool *pool, const struct ir_tensor *scalar);
/* A new index, distinct from every other. `name` must live as long as the pool. */
node_ref ir_index(const char *name, node_ref low, node_ref high);
/* The same, from 0. */
node_ref ir_counter(const char *name, node_ref extent);
node_ref ir_load(struct ir_pool *pool, const struct ir_tensor *tensor, const node_ref *subscripts);
node_ref ir_reduce(enum ir_op op, node_ref index, node_ref body);
node_ref ir_cast(enum element type, node_ref value);
/* The same to a working type, except that a number keeps its digits. */
node_ref ir_convert(enum element type, node_ref value);
/* 1 where it is not 0, and else 0. */
node_ref ir_truth(node_ref value);
/* `b` is NULL for a function of one argument. */
node_ref ir_call(int function, node_ref a, node_ref b);
/* Copies `function`, whose name must live as long as the pool. */
node_ref ir_opaque(const struct ir_opaque *function, const node_ref *args);
const struct ir_opaque *ir_opaque_of(node_ref node);
/* The bits of a value of the type `from`, as the type `to`, which has the same size. */
node_ref ir_bits(enum element to, enum element from, node_ref value);
node_ref ir_select(node_ref condition, node_ref yes, node_ref no);
node_ref ir_unary(enum ir_op op, node_ref a);
node_ref ir_binary(enum ir_op op, node_ref a, node_ref b);
/* Any operator from IR_SELECT on. */
node_ref ir_operation(enum ir_op op, const node_ref *args);
/* The same operation on other operands. */
node_ref ir_rebuild(node_ref node, const node_ref *args);
/* What a reduction of nothing gives. */
node_ref ir_identity(struct ir_pool *pool, enum ir_op op, enum element type);

/* A loop in order. Each step replaces all the states at once, and none is made once `goes_on` fails. */
struct ir_fold {
    node_ref index, goes_on;
    unsigned count;
    node_ref first[IR_MAX_STATES], next[IR_MAX_STATES]; /* a state has the type of its first */
};

node_ref ir_state(node_ref index, unsigned number, enum element type);
node_ref ir_fold(const struct ir_fold *fold, unsigned result);
struct ir_fold ir_fold_of(node_ref node);
/* Whether it is a reduction or a fold, which binds its first operand. */
bool ir_is_loop(node_ref node);

bool ir_is_integer(node_ref node, int64_t value);
bool ir_is_number(node_ref node, double value);
bool ir_compares_integers(node_ref node);
/* Whether its first operand decides which others count, as in ?:, && and ||. */
bool ir_is_choice(node_ref node);
bool ir_depends(node_ref node, node_ref index);
/* Whether it is made of scalars and constants alone, so that the host can compute it. */
bool ir_is_size(node_ref node);

/* Integers wrap, and division by zero gives 0. */
int64_t ir_apply_integer(enum ir_op op, int64_t a, int64_t b);
/* "sum" for IR_ADD; NULL for an operator that cannot reduce. */
const char *ir_reduction_name(enum ir_op op);

/* A table from nodes to pointers. `{0}` is an empty one, and a missing node gives NULL. */
struct ir_map {
    struct ir_map_slot *slots;
    size_t capacity, count;
};

struct ir_map ir_map_of(const node_ref *from, const node_ref *to, size_t count);
const void *ir_map_get(const struct ir_map *map, node_ref node);
void ir_map_put(struct ir_map *map, node_ref node, const void *value);
void ir_map_release(struct ir_map *map);

/* A list of nodes. `{0}` is an empty one. */
struct ir_list {
    node_ref *items;
    size_t count;
};

/* Declares `node` for each item of a new list, which is released however the loop is left. */
#define FOR_EACH_NODE(node, list)                                                    \
    for (node_ref node,                                                              \
         *node##_all __attribute__((cleanup(ir_items_release))) = ir_list_end(list), \
                     *node##_next = node##_all;                                      \
         (node = *node##_next++);)
/* The items, with a NULL after them. */
node_ref *ir_list_end(struct ir_list list);
void ir_items_release(node_ref **items);

void ir_list_push(struct ir_list *list, node_ref node);
void ir_list_release(struct ir_list *list);
bool ir_list_contains(const struct ir_list *list, node_ref node);
/* Appends each distinct node under `root`, operands first, unless it is in `seen`, and adds it. */
void ir_collect(node_ref root, struct ir_map *seen, struct ir_list *out);
/* The distinct nodes under `root`, in that order. */
struct ir_list ir_nodes(node_ref root);

#endif
