/*
 * What the parts of the lifter share.
 *
 * The lifter runs clang's tree of the kernel for one symbolic thread. A variable holds an IR
 * expression in the thread's coordinates. Branches are predicated. A loop runs once for a symbolic
 * iteration, and what it carries is put in closed form. Memory is a list of writes, which a later
 * read solves for its subscript. Shuffles and trees in shared memory are followed thread by thread.
 * At the end, the indices of blocks, threads and loops are merged into those of the data.
 *
 * Each of those steps is proved, or else gives a value that is "unknown", and a kernel does not lift
 * if one of those reaches a store. The only assumption is that the kernel is well defined.
 */
#ifndef GAIA_COMPILER_LIFT_INTERNAL_H
#define GAIA_COMPILER_LIFT_INTERNAL_H

#include "base/json.h"
#include "compiler/ir/prove.h"
#include "compiler/query.h"
#include "kernel/analysis/syntax.h"
#include "kernel/kernel.h"

enum {
    LIFT_MAX_FIELDS = 16,
    LIFT_MAX_INDICES = 24,
    LIFT_MAX_DEPTH = 16,     /* of calls */
    LIFT_MAX_STEPS = 400000, /* about a second of work */
};
/* The extent of an index whose end only a guard gives. */
#define LIFT_UNBOUNDED ((int64_t)1 << 36)

/* The lifter's own tensors are numbered from here, clear of the parameters and temporaries. */
#define LIFT_FIRST_SYMBOL ((size_t)1 << 20)

/* The operation of a store that is not atomic. It is zero. */
#define LIFT_PLAIN IR_INTEGER

struct index_set {
    unsigned count;
    node_ref items[LIFT_MAX_INDICES];
};

/* One thread's store, made for each value of `indices`, which are those of finished loops. */
struct write {
    struct index_set indices;
    node_ref condition, subscript, value;
    enum ir_op atomic; /* how it is combined with what other threads leave there; or LIFT_PLAIN */
    unsigned epoch;    /* how many barriers came before */
    /* In shared memory, where thread numbers alone decide: who writes, and what they leave. */
    node_ref writers, cell;
    /* Set alone: the start of an open loop. An older element reads as a load of this. */
    const struct ir_tensor *fence;
    node_ref last_read, last_total; /* of an atomic one, so that two equal reads give one node */
};

enum memory_kind {
    MEMORY_GLOBAL,
    MEMORY_SHARED,
    MEMORY_PRIVATE,
};

/* An array of numbers. Vectors and structs are spread over several of them. */
struct memory {
    enum memory_kind kind;
    const char *name;
    enum element type;                 /* ELEMENT_COUNT until it is known */
    const char *id;                    /* of a shared one's declaration */
    const struct ir_tensor *tensor;    /* of a global one */
    const struct parameter *parameter; /* likewise */
    struct write *writes;
    size_t write_count;
    size_t written_at; /* the pool's count of steps at the last write, which may be a probe's */
};

/* A variable, or a position in memory. */
struct place {
    struct memory *memory;
    node_ref offset;
    unsigned width;    /* how many numbers make one element */
    enum element type; /* of those, as the pointer has it; ELEMENT_COUNT if its type does not say */
    size_t variable;
    const char *field; /* of the variable; NULL for all of it */
};

enum operand_kind {
    OPERAND_NUMBERS, /* one with the name "", or the fields of a vector or struct */
    OPERAND_POINTER,
    OPERAND_PLACE,
    /* An argument that holds pointers, or a part of one, whose path is `place.field`. It is fixed. */
    OPERAND_ARGUMENT,
};

struct operand {
    enum operand_kind kind;
    struct place place;
    unsigned count;
    const char *names[LIFT_MAX_FIELDS];
    node_ref values[LIFT_MAX_FIELDS];
};

struct local {
    const char *id;
    struct operand operand; /* a place, if it is a reference */
    node_ref path;          /* where it has a value; an assignment under more is predicated */
    bool is_array;
    const json_t *closure; /* where set, it is this lambda's copy of the variable `copied` */
    const char *copied;
};

/* Where `break` goes. */
struct breaking {
    node_ref broken; /* the paths that have met it */
    bool is_inner;   /* it leaves a switch or an unrolled loop, and not the symbolic loop */
};

struct lifter {
    const struct kernel *kernel;
    const struct contract *contract;
    struct ir *ir;
    struct ir_pool *pool;
    node_ref zero, one;
    unsigned wave_size;
    int64_t unrolls_up_to; /* loops of a fixed length up to this are written out */
    int64_t block_size[3]; /* the one of several that is being followed; 0 for all at once */
    char *failure;
    size_t tensor_serial;

    node_ref variables[CONTRACT_MAX_VARIABLES]; /* NULL where no candidate could know it */
    struct ir_facts facts;
    node_ref thread[3], block[3]; /* indices, or 0 where the extent is 1 */
    unsigned thread_count;        /* 0 where the size of a block is not fixed */

    node_ref path;         /* the condition under which the present statement runs */
    node_ref barrier_path; /* the path at the last barrier, which all threads share */
    unsigned epoch, call_depth;
    unsigned probing;  /* a loop is being run only to see what it changes */
    struct loop *loop; /* the innermost symbolic one of this function, or NULL */
    /* While a loop's test runs: its index, and what must be proved of its counters. */
    node_ref tested, presumed;
    node_ref continued; /* the paths that have met `continue` */
    struct breaking breaking;
    unsigned jumps;  /* counts each `return` and `continue` of this function */
    json_t *lambdas; /* their call operators, by id */
    size_t result;   /* the local that `return` assigns */
    struct local *locals;
    size_t local_count;
    struct memory **memories;
    size_t memory_count;
    struct exchange **exchanges;
    size_t exchange_count;
    /* Pairs that must be equal: what a read would find in a buffer that it may alias, and what that held at first. */
    struct ir_list alias_reads;
    node_ref number;                   /* a carried symbol that is taken not to be NaN; or NULL */
    node_ref undefined[ELEMENT_COUNT]; /* these stand for what was never set */
};

#define lifter_of(node) ((struct lifter *)(node)->pool->owner)

/* logic.c: constructors that keep conditions in one form. */

/* Notes the first failure. Lifting goes on with the value that this returns. */
node_ref lift_fail(struct lifter *lifter, const char *fmt, ...) PRINTF_LIKE(2, 3);
node_ref lift_integer(struct lifter *lifter, int64_t value);
/* A new tensor that no parameter is, whose loads serve as symbols. */
struct ir_tensor *lift_symbol(struct lifter *lifter, enum element type, unsigned rank);
/* The same, for what a loop carries in one thread. */
const struct ir_tensor *lift_own_symbol(struct lifter *lifter, enum element type, unsigned rank);
/* The node as another thread or iteration would need it: settled, and with each of those unknown. */
node_ref lift_elsewhere(node_ref node);
node_ref lift_undefined(struct lifter *lifter, enum element type);
bool lift_is_undefined(node_ref node);
/* A value that cannot be expressed, and that equals no other. */
node_ref lift_unknown(struct lifter *lifter, enum element type);
node_ref lift_unknown_like(node_ref node);
node_ref lift_index(node_ref extent);
/* A new index for each of these, with the same extent. */
struct index_set lift_twins(const struct index_set *indices);
node_ref lift_binary(enum ir_op op, node_ref a, node_ref b);
node_ref lift_by(enum ir_op op, node_ref a, int64_t constant);
/* a + b * c. */
node_ref lift_affine(node_ref a, node_ref b, node_ref c);
node_ref lift_truth(node_ref value);
node_ref lift_not(node_ref condition);
node_ref lift_and(node_ref a, node_ref b);
node_ref lift_or(node_ref a, node_ref b);
node_ref lift_select(node_ref condition, node_ref yes, node_ref no);
/* 0 <= value < extent. */
node_ref lift_within(node_ref value, node_ref extent);
/* Appends the operands of a chain of `op`. */
void lift_terms(enum ir_op op, node_ref node, struct ir_list *terms);
struct ir_list lift_conjuncts(node_ref condition);
/* The conjuncts that both have. */
node_ref lift_common(node_ref a, node_ref b);
/* The conjuncts of `condition` that depend on one of `indices`, or those that do not. */
node_ref lift_part(node_ref condition, const struct index_set *indices, bool dependent);
/* Simplifies all of `node`, given that `facts` hold. */
node_ref lift_assume(node_ref node, node_ref facts);
/* The same for its outermost choices alone. */
node_ref lift_resolve(node_ref node, node_ref facts);
/* Replaces any nodes, all at once. */
node_ref lift_replace(node_ref node, const node_ref *from, const node_ref *to, size_t count);
node_ref lift_with(node_ref node, node_ref from, node_ref to);
/* Its value where the index is 0. */
node_ref lift_at_start(node_ref node, node_ref index);
/* ir_rewrite(), keeping conditions in their form. */
node_ref lift_rewrite(node_ref node, ir_rewriter rewriter, void *context);
bool lift_contains(node_ref node, node_ref part);
/* Whether it uses a tensor or a scalar whose number is `first` or more. */
bool lift_uses_symbol(node_ref node, size_t first);
bool index_set_touches(const struct index_set *set, node_ref node);
void index_set_add(struct index_set *set, node_ref index);

/* proof.c */

/* Whether `claim` holds in every launch of the contract, wherever `given` (may be NULL) does. */
bool lift_proves(node_ref given, node_ref claim);
/* Whether a size is proved to be at most another. */
bool lift_at_most(node_ref a, node_ref b);
bool lift_at_least(node_ref size, int64_t least);
/* Whether two values are proved equal where `given` holds. An undefined `b` equals anything. */
bool lift_same(node_ref given, node_ref a, node_ref b);
/* Whether two integers are proved to differ. Each index in `from` has a twin in `to`, which is a hint. */
bool lift_apart(node_ref given, node_ref a, node_ref b, const struct index_set *from,
                const struct index_set *to);
bool lift_is_never_nan(node_ref node);

/*
 * convert.c. A variable of type bool, int or long, or of a real type, holds its value. One of any
 * other type holds a number with the right low bits, so that sums and products stay polynomials.
 */

/* Whether an integer is proved to lie in the range of `type`, on the present path. */
bool lift_fits(node_ref value, enum element type);
/* The value of what a variable of that type holds. ELEMENT_COUNT is any other type. */
node_ref lift_exact(node_ref value, enum element type);
node_ref lift_convert(node_ref value, enum element from, enum element to);
/* C's operator on two numbers of that type. */
node_ref lift_typed(enum ir_op op, node_ref a, node_ref b, enum element type);
/* Rounds the result of an operation on reals of that type. */
node_ref lift_round(node_ref value, enum element type);

/* sizes.c: the contract, as the IR's parameters and the launch's indices. */

void lift_start(struct lifter *lifter);
/* The size, or a scalar that always equals it. */
node_ref lift_plain_size(node_ref size);
/* Whether an integer depends on nothing but the thread's position in its block. */
bool lift_is_of_thread(node_ref node);
/* The value of such an integer in one thread. */
int64_t lift_in_thread(node_ref node, unsigned thread);
struct index_set lift_thread_indices(struct lifter *lifter);

/* arguments.c */

/* Declares the kernel's arguments and its device variables. */
void lift_arguments(struct lifter *lifter);
/* `step` is the name of a member of an OPERAND_ARGUMENT, or a subscript such as "[2]". */
struct operand lift_argument_part(struct lifter *lifter, struct operand whole, const char *step);

/* space.c: merging, splitting and narrowing of indices. */

struct space {
    struct index_set indices;
    node_ref condition, subscript, value;
    enum ir_op op; /* combines the values that meet; with LIFT_PLAIN they are equal */
};

struct ir_list space_nodes(const struct space *space);
/* Replaces nodes in its three expressions. */
void space_replace(struct space *space, const node_ref *from, const node_ref *to, size_t count);

void space_simplify(struct space *space);
/* Combines `value` over `indices`, which do not occur in the result, where `guard` holds. */
node_ref lift_reduce(enum ir_op op, const struct index_set *indices, node_ref guard,
                     node_ref value);
node_ref lift_reduce_over(enum ir_op op, node_ref index, node_ref guard, node_ref value);
/* Simplifies every reduction again, now that more is known of the indices around it. */
node_ref lift_reduce_again(node_ref node);
/* Where `guard` says that `index` is below something, returns that; otherwise NULL. */
node_ref lift_upper_limit(node_ref guard, node_ref index);

/* exchange.c: values that threads pass to each other. */

/* Where one thread's value comes from; `value` is NULL if from nowhere. */
struct origin {
    node_ref value;
    unsigned thread;
};

/*
 * The value that each thread gets from its origin. `fallback` (may be NULL) is the same as a
 * formula. NULL if the origins hold unrelated values and there is no fallback.
 */
node_ref exchange_gather(struct lifter *lifter, const struct origin *origins, node_ref fallback);
/* Whether it holds several threads' values, combined. */
bool exchange_is_combined(node_ref node);
/* Whether it is always one of two `choices`: some thread's own value, or a constant. */
bool exchange_picks_from(node_ref node, node_ref choices[2]);
/* op(a, b) where that is a step of a reduction across threads; otherwise NULL. */
node_ref exchange_combine(enum ir_op op, node_ref a, node_ref b);
/* Replaces every exchanged value by a reduction over the threads that went into it. */
node_ref exchange_settle(node_ref node);
/* The value that another thread has, by that thread's number in the block. */
node_ref exchange_from(node_ref value, node_ref thread);
node_ref exchange_own_number(struct lifter *lifter);

/* memory.c */

struct memory *memory_new(struct lifter *lifter, enum memory_kind kind, const char *name,
                          enum element type);
/* Reads as the first `count` writes leave it. */
node_ref memory_read(struct lifter *lifter, struct memory *memory, size_t count,
                     node_ref subscript);
void memory_write(struct lifter *lifter, struct memory *memory, node_ref subscript, node_ref value,
                  enum ir_op atomic);
/* Whether the contract lets two different buffers be the same memory. */
bool memory_may_alias(const struct lifter *lifter, const struct ir_tensor *a,
                      const struct ir_tensor *b);
/* Whether no two points of the space have the same subscript. */
bool memory_is_one_to_one(struct lifter *lifter, const struct space *space);
/* Removes each write from `first` on that a later one hides. */
void memory_drop_hidden(struct lifter *lifter, struct memory *memory, size_t first);

/* halo.c: joins the writes before the last barrier, if they fill a tile and its border. */
void halo_join(struct lifter *lifter, struct memory *memory);

/* operand.c: reading and assigning what expressions denote. */

struct operand operand_number(node_ref value);
#define operand_fail(...) operand_number(lift_fail(__VA_ARGS__))
struct operand operand_load(struct lifter *lifter, struct operand operand);
node_ref operand_scalar(struct lifter *lifter, struct operand operand);
struct operand operand_member(struct lifter *lifter, struct operand whole, const char *name);
void operand_assign(struct lifter *lifter, struct operand target, struct operand value);
/* Fails unless the memory holds numbers of the type that the place has. */
void operand_check_type(struct lifter *lifter, const struct place *place);
/* Declares a local, and returns it as a place. `id` may be NULL. */
struct operand operand_declare(struct lifter *lifter, const char *id, struct operand value);
/* The name of a vector's field. */
const char *operand_axis(unsigned index);

/* types.c */

struct type {
    /* The numbers of it, or of a vector, array or pointer of them; ELEMENT_COUNT for any other. */
    enum element element;
    enum element value; /* the same for a number or a vector alone */
    unsigned width;     /* how many numbers such a vector has, or else 1 */
    int64_t length;     /* the product of an array's extents, or else 1 */
    bool is_pointer, is_reference, is_array, points_to_rows;
    bool is_void, is_vast, is_group; /* under all that: void, 128 bits, or a cooperative group */
    int64_t tile;                    /* the size of such a group; 0 for the block */
};

struct type type_parse(const json_t *described);
struct type type_of(const json_t *node);

/* expression.c, call.c, statement.c and loop.c: running the tree. */

/* A node's child in clang's tree, or NULL; -1 is the last. */
const json_t *child_at(const json_t *node, int index);
bool kind_is(const json_t *node, const char *kind);
const json_t *body_of(const json_t *function);

struct operand lift_expression(struct lifter *lifter, const json_t *node);
/* Its exact value. */
node_ref lift_number(struct lifter *lifter, const json_t *node);
/* A binary operator or an assignment, by its C spelling, on operands of one type. */
struct operand lift_operator(struct lifter *lifter, const char *spelling, struct operand a,
                             struct operand b, enum element type);
/* Loads it, and converts each of its numbers. */
struct operand lift_convert_all(struct lifter *lifter, struct operand operand, enum element from,
                                enum element to);
struct operand lift_unary(struct lifter *lifter, const char *spelling, struct operand a,
                          bool postfix, enum element type);
/* A value of the node's type, made from its children from `first` on. */
struct operand lift_vector(struct lifter *lifter, const json_t *node, int first);
node_ref lift_arithmetic(enum ir_op op, node_ref a, node_ref b);
struct operand lift_call(struct lifter *lifter, const json_t *node);
/* threads.c: barriers, shuffles and cooperative groups. */
node_ref lift_barrier(struct lifter *lifter);
/* `mode` starts with "_up", "_down" or "_xor"; with anything else, `delta` is the lane. */
node_ref lift_shuffle(struct lifter *lifter, const char *mode, node_ref value, node_ref delta,
                      node_ref width);
/* NULL unless it is a call on a cooperative group. */
node_ref lift_group_call(struct lifter *lifter, const json_t *node, const json_t *callee,
                         const char *name);
/* threadIdx.x and its kin, where `name` is one of them; otherwise NULL. */
node_ref lift_coordinate(struct lifter *lifter, const char *name, int axis);
/* Starts a part of the tree that `break` leaves, and returns what to restore after it. */
struct breaking lift_catch_breaks(struct lifter *lifter, bool is_inner);
void lift_statement(struct lifter *lifter, const json_t *node);
void lift_declaration(struct lifter *lifter, const json_t *node);
void lift_loop(struct lifter *lifter, const json_t *test, const json_t *body, const json_t *step);
void lift_do_loop(struct lifter *lifter, const json_t *test, const json_t *body);
/* For a `break` or `return` that leaves lifter->loop. */
void lift_leave_loop(struct lifter *lifter, bool returns);

/* dependence.c: what the iterations of a loop do to each other's memory. */

struct iterations {
    node_ref index;
    node_ref path;    /* in the body */
    bool has_barrier; /* so that other threads' writes count too */
};

/* Whether no earlier iteration makes `write` at `subscript`, where `given` holds in this one. */
bool dependence_is_absent(struct lifter *lifter, const struct iterations *iterations,
                          const struct write *write, node_ref subscript, node_ref given);
/* Makes unknown each write whose order among the iterations matters. */
void dependence_check_order(struct lifter *lifter, const struct iterations *iterations,
                            struct write *writes, size_t count);

/* carried.c */

/* A value that one iteration hands to the next. */
struct carried {
    node_ref symbol;      /* stands for it at the start of an iteration */
    node_ref first, next; /* before the loop, and at the end of an iteration */
    node_ref last;        /* after the loop */
    bool sticks;          /* it is a maximum or minimum by comparison, which never leaves a NaN */
};

/* Fills `last`. The loop's own symbols are the tensors numbered from `first_symbol`. */
void carried_solve(struct carried *all, size_t count, node_ref index, node_ref guard,
                   size_t first_symbol);

/* stores.c and output.c */

struct launch_store {
    const struct ir_tensor *tensor;
    struct space space;
};

/* Turns the writes to global memory into the IR's statements. */
void lift_finish(struct lifter *lifter);
/* Reorders `stores`. */
void lift_write_statements(struct lifter *lifter, struct launch_store *stores, size_t count);

#endif
