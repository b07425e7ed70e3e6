/*
 * What the parts of the lifter share.
 *
 * The lifter runs clang's tree of the kernel for one symbolic thread. A variable holds an IR
 * expression in the thread's coordinates. Branches are predicated. A loop runs once for a symbolic
 * iteration, and what it carries is put in closed form or becomes a fold.
 * Memory is a list of writes, which a later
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
#include "compiler/lift/types.h"
#include "compiler/query.h"
#include "kernel/kernel.h"

enum {
    LIFT_MAX_CELLS = 256,
    LIFT_MAX_INDICES = 24,
    LIFT_MAX_RISING = 4,
    LIFT_MAX_DEPTH = 16,     /* of calls */
    LIFT_MAX_STEPS = 400000, /* about a second of work */
};

/* The lifter's own tensors are numbered from here, clear of the parameters and temporaries. */
#define LIFT_FIRST_SYMBOL ((size_t)1 << 20)

struct index_set {
    unsigned count;
    node_ref items[LIFT_MAX_INDICES];
};

/* What a write that stands for a loop of swaps does to an element that is NaN. */
enum swapping {
    SWAP_NONE,
    SWAP_REPLACES, /* as its operator does */
    SWAP_STICKS,   /* it compares, and so leaves the NaN */
};

/* One thread's store, made for each value of `indices`, which are those of finished loops. */
struct write {
    struct index_set indices;
    node_ref condition, subscript, value;
    enum ir_op atomic; /* how it is combined with what other threads leave there; or IR_PLAIN */
    unsigned epoch;    /* how many barriers came before */
    /* In shared memory, where thread numbers alone decide: who writes, and what they leave. */
    node_ref writers, cell;
    /* Set alone: the start of an open loop. An older element reads as a load of this. */
    const struct ir_tensor *fence;
    node_ref last_read, last_total; /* of an atomic one, so that two equal reads give one node */
    const json_t *where;
    size_t time; /* the pool's count of steps */
    enum swapping swapping;
    bool has_ticket;  /* of an atomic one: its result is followed */
    unsigned ordered; /* a bit for each index along which it may meet itself; the later then wins */
};

enum memory_kind {
    MEMORY_GLOBAL,
    MEMORY_SHARED,
    MEMORY_PRIVATE,
    MEMORY_CHOICE,   /* one of two others, as a condition decides */
    MEMORY_VARIABLE, /* only a name for a local, which has its value itself */
};

/* What a pointer can point into. All but a variable are arrays of numbers of one type. */
struct memory {
    enum memory_kind kind;
    const char *name;
    enum element type;
    const char *id;                 /* of a shared one's declaration, or a table's */
    const char *stop;               /* of a private one: a write stands for this call, in C */
    const struct ir_tensor *tensor; /* of a global one */
    struct memory *buffer;          /* of a global one: itself, or what it is a view of */
    bool is_mixed;                  /* of a buffer: not all of it is declared with that type */
    bool has_plain_updates;         /* some of its atomic writes are no atomics in the kernel */
    struct ir_list seen;            /* of a buffer that is swapped: the reads that are still good */
    size_t record_size;             /* of a buffer: the largest struct that is reached in it */
    size_t variable;                /* a position among the locals */
    bool is_copy;                   /* of a variable: it stands for a value that has no place */
    const json_t *function;         /* of a variable: it is no object, but this function */
    node_ref condition;             /* of a choice: where it is the first */
    struct memory *either[2];       /* of a choice; NULL for a null pointer */
    struct write *writes;
    size_t write_count;
    size_t written_at; /* the pool's count of steps at the last write, which may be a probe's */
};

/* One number in a value. A pointer is a number of bytes into `memory`, and null without one. */
struct cell {
    size_t offset;
    enum element type;
    node_ref value;
    struct memory *memory;
};

/*
 * What an expression denotes: a place, which is `offset` bytes into `memory`, or else a value. The
 * cells of a value need not have the form of its type, and are shared until they are edited.
 */
struct operand {
    const struct type *type;
    struct memory *memory;
    node_ref offset;
    unsigned count;
    const struct cell *cells;
};

struct local {
    const char *id;
    struct operand operand; /* a place, if it is a reference or an array */
    node_ref path;          /* where it has a value; an assignment under more is predicated */
    struct memory *memory;  /* what points to that value */
};

/* The function that is running. */
struct frame {
    const json_t *function;
    struct operand result; /* what `return` assigns, or the place that it gave */
    node_ref path;         /* at its start */
    bool gives_reference;
    struct loop *loop; /* the innermost symbolic one, or NULL */
    unsigned jumps;    /* counts each `return` and `continue` */
};

/* Where `break` goes. */
struct breaking {
    node_ref broken; /* the paths that have met it */
    bool is_inner;   /* it leaves a switch or an unrolled loop, and not the symbolic loop */
};

/* Comparisons that keep one value of that type below limits which stay as they are. */
struct bound {
    node_ref test, value;
    enum element type;
};

/* A loop's test, while it runs. */
struct testing {
    node_ref index; /* NULL where none does */
    node_ref path;
    node_ref presumed; /* what must be proved of its counters */
    node_ref limits;   /* what it shows of the ints that it compares */
    struct bound bound;
};

struct lifter {
    const struct kernel *kernel;
    const struct contract *contract;
    struct ir *ir;
    struct ir_pool *pool;
    node_ref zero, one;
    unsigned wave_size;
    bool needs_alignment;  /* of each number, to its size */
    int64_t unrolls_up_to; /* loops of a fixed length up to this are written out */
    int64_t block_size[3]; /* the one of several that is being followed; 0 for all at once */
    bool is_thorough;      /* in the last attempt, which accepts what gives slow code */
    bool is_rough;         /* writing out more loops may give something plainer */
    bool is_too_long;
    bool has_short_arrays, holds_short_arrays; /* it met some; it keeps them like structs */
    /* By parameter, for all attempts: atomicCAS reaches it. An attempt that adds one starts again. */
    bool *is_swapped;
    unsigned swaps; /* counts the calls of that, outside inner loops */
    double *effort; /* of all attempts, as a multiple of LIFT_MAX_STEPS */
    char *failure;
    const json_t *where; /* the innermost node that has a line */
    struct types *types;
    json_t *purities; /* of the calls that have been asked about, by their text */
    size_t tensor_serial;

    node_ref variables[CONTRACT_MAX_VARIABLES]; /* NULL where no candidate could know it */
    struct ir_facts facts;
    node_ref thread[3], block[3]; /* indices, or 0 where the extent is 1 */
    unsigned thread_count;        /* 0 where the size of a block is not fixed */

    node_ref path;         /* the condition under which the present statement runs */
    node_ref barrier_path; /* the path at the last barrier, which all threads share */
    unsigned epoch, call_depth;
    unsigned probing; /* a loop is being run only to see what it changes */
    unsigned shuffles;
    unsigned open_loops; /* symbolic ones, in all the functions that are running */
    node_ref
        flags; /* that the open loops still run; each must prove that its waves end as a whole */
    struct frame frame;
    size_t loop_locals; /* how many locals are older than the innermost loop that is not unrolled */
    struct testing testing;
    node_ref limits;    /* what the tests of the open loops have shown */
    node_ref continued; /* the paths that have met `continue` */
    struct breaking breaking;
    struct local *locals;
    size_t local_count;
    struct memory **memories;
    size_t memory_count;
    struct exchange **exchanges;
    size_t exchange_count;
    struct ir_map choices; /* from a choice among exchanged values to its scan, or to itself */
    /* Pairs that must be equal: what a read would find in a buffer that it may alias, and what that held at first. */
    struct ir_list alias_reads;
    struct ir_list accesses; /* triples: a path, and a subscript that it reaches with its extent */
    struct ir_list scans;    /* pairs: the index of a scan's fold, and the length of its loop */
    node_ref number;         /* a carried symbol that is taken not to be NaN; or NULL */
    node_ref undefined[ELEMENT_COUNT]; /* these stand for what was never set */
};

#define lifter_of(node) ((struct lifter *)(node)->pool->owner)

/* reasons.c. A reason says what the kernel does, and then what would help. */

/* Notes the first failure. Lifting goes on with the value that these return. */
node_ref lift_fail(struct lifter *lifter, const char *fmt, ...) PRINTF_LIKE(2, 3);
node_ref lift_fail_as_too_long(struct lifter *lifter);
node_ref lift_fail_on_type(struct lifter *lifter, const struct type *type);
/* For a symbol or an index that has reached a store. */
node_ref lift_fail_on_unknown(node_ref node);
/* For a node of clang's tree that is not followed. */
struct operand lift_unsupported(struct lifter *lifter, const json_t *node);
#define operand_fail(...) operand_number(lift_fail(__VA_ARGS__), ELEMENT_I64)
/* Whether no launch takes the present path, so that nothing on it need be understood. */
bool lift_is_never_reached(struct lifter *lifter);
/* Makes the node's line that of failures, if it has one. Returns what to restore `where` to. */
const json_t *lift_move_to(struct lifter *lifter, const json_t *node);
/* "file:line: why". `where` may be NULL for the kernel's own line. Caller frees. */
char *lift_explain(const struct kernel *kernel, const json_t *where, const char *why);
/* A new tensor that no parameter is, whose loads serve as symbols. */
struct ir_tensor *lift_symbol(struct lifter *lifter, enum element type, unsigned rank);
/* The same for a number, and lift_unknown_like(), with the reason to give if it reaches a store. */
struct ir_tensor *lift_symbol_because(struct lifter *lifter, enum element type, const char *why);
node_ref lift_unknown_because(node_ref like, const char *why);

/* logic.c: constructors that keep conditions in one form. */

node_ref lift_integer(struct lifter *lifter, int64_t value);
/* A symbol for what a loop carries in one thread. */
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
/* Whether a term of it may be near the ends of 64 bits, where moving it across would wrap. */
bool lift_may_be_vast(node_ref node);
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
/* Whether a condition, once it fails, fails at every later value of the index too. */
bool lift_only_ends(node_ref condition, node_ref index);
/* Whether a buffer's extent is its own, and not only the most that it can be. */
bool lift_knows_length(const struct lifter *lifter, const struct ir_tensor *tensor);
/* Whether it is proved to end, and to read only inside its buffers, wherever `given` holds. */
bool lift_is_valid(node_ref given, node_ref node);
bool lift_is_never_nan(node_ref node);

/*
 * convert.c. A variable of type bool, int or long, or of a real type, holds its value. One of any
 * other type holds a number with the right low bits, so that sums and products stay polynomials.
 */

node_ref lift_in_range(node_ref value, enum element type);
/* An operator for which the sign matters, on unsigned longs that the IR's integers may not hold. */
node_ref lift_on_vast(enum ir_op op, node_ref a, node_ref b);
/* Whether it is the call that such a `<` makes. */
bool lift_is_vast_comparison(node_ref node);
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
struct memory *lift_add_view(struct lifter *lifter, struct memory *buffer, enum element type);
struct memory *lift_add_table(struct lifter *lifter, const char *name, enum element type,
                              const char *contents);
/* The name, or one like it that no tensor has. */
const char *lift_free_name(struct lifter *lifter, const char *name);
/* The size, or a scalar that always equals it. */
node_ref lift_plain_size(node_ref size);
/* Whether an integer depends on nothing but the thread's position in its block. */
bool lift_is_of_thread(node_ref node);
/* The value of such an integer in one thread. */
int64_t lift_in_thread(node_ref node, unsigned thread);
struct index_set lift_thread_indices(struct lifter *lifter);

/* arguments.c: declares the kernel's own, and its device variables. */
void lift_arguments(struct lifter *lifter);

/* table.c: the memory of a variable that is a long array of constants; else NULL. */
struct memory *table_of(struct lifter *lifter, const json_t *declaration);

/* space.c: merging, splitting and narrowing of indices. */

struct space {
    struct index_set indices;
    node_ref condition, subscript, value;
    enum ir_op
        op; /* combines the values that meet; with IR_PLAIN they are equal, or else ordered */
    unsigned ordered; /* as in a statement */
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
/* Whether one inequality is another with more on its left, and so implies it and has its loads. */
bool lift_is_stricter(node_ref guard, node_ref other);
/* Where `guard` says that `index` is below something, returns that; otherwise NULL. */
node_ref lift_upper_limit(node_ref guard, node_ref index);
/* The same where the index has a size for a factor, which hides it from merging. */
node_ref lift_any_upper_limit(node_ref guard, node_ref index);

/* ranges.c: the ranges of a store's indices. */

/* Gives an end to each index that only the condition ends. Those that no size bounds become ragged,
 * and go after the others that are not ordered. */
void ranges_close(struct space *space);
/* How often a loop that `condition` ends runs, given the indices outside `inner`, which starts with
 * its own; or NULL. `*implied` gets the conjuncts that hold at each value below that. */
node_ref ranges_limit(node_ref condition, const struct index_set *inner, node_ref *implied);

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
/* Whether it holds so many threads' values, combined, that no fallback would be used. */
bool exchange_needs_no_formula(node_ref node);
/* Whether it is always one of two `choices`: some thread's own value, or a constant. */
bool exchange_picks_from(node_ref node, node_ref choices[2]);
/* op(a, b) where that is a step of a reduction across threads; otherwise NULL. */
node_ref exchange_combine(enum ir_op op, node_ref a, node_ref b);
/* `test ? yes : no` where that is a step of an arg-max across threads; otherwise NULL. */
node_ref exchange_choose(node_ref test, node_ref yes, node_ref no);
/* The value that another thread has, by that thread's number in the block. */
node_ref exchange_from(node_ref value, node_ref thread);
/* The same thread's value in the block of that flat number. */
node_ref exchange_from_block(node_ref value, node_ref block);
node_ref exchange_own_number(struct lifter *lifter);

/* settle.c: replaces every exchanged value by a reduction over the threads that went into it. */
node_ref exchange_settle(node_ref node);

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

/* tickets.c */

/* What an atomic addition that is about to be made returns; or NULL. No other write may come near it. */
node_ref ticket_take(struct lifter *lifter, struct memory *memory, node_ref subscript,
                     node_ref value);
/* Makes one sum of that over the earlier blocks and that over the earlier threads of a block. */
node_ref ticket_join(node_ref node);

/* swaps.c: loops of atomicCAS. */

/* What a read of a buffer that is swapped gives; NULL for other memory. */
node_ref swap_read(struct lifter *lifter, struct memory *memory, node_ref bytes, enum element type);
/* Other threads may act here, so that no earlier read is good for a swap. */
void swap_forget(struct lifter *lifter);
/* Returns what was there. */
node_ref swap_make(struct lifter *lifter, const struct operand *place, node_ref expected,
                   node_ref wanted);
node_ref swap_unknown(struct lifter *lifter, enum element type);
node_ref swap_fail(struct lifter *lifter);

/* stops.c: asserts and traps. */

/* Takes the call's node. False if its arguments are not plain strings and numbers. */
bool stop_note(struct lifter *lifter, const json_t *node, const char *name);
/* Adds the parameter to which a store makes that call. */
const struct ir_tensor *stop_declare(struct lifter *lifter, const struct memory *memory);

/* halo.c: joins the writes before the last barrier, if they fill a tile and its border. */
void halo_join(struct lifter *lifter, struct memory *memory);

/* cells.c: values as bytes. */

enum element cells_unsigned(size_t size);
/* A value of which nothing is set. */
struct operand cells_blank(struct lifter *lifter, const struct type *type);
/* Gives the value cells of its own, with `extra` more. */
struct cell *cells_edit(struct lifter *lifter, struct operand *value, unsigned extra);
void cells_push(struct lifter *lifter, struct operand *value, struct cell cell);
bool cells_has(const struct operand *value, size_t offset);
struct cell cells_read(struct lifter *lifter, const struct operand *value, size_t offset,
                       enum element type);
struct operand cells_part(struct lifter *lifter, const struct operand *value, size_t offset,
                          const struct type *type);
/* Where `condition` holds. Unless `may_change_form`, the cells keep their types. */
void cells_write(struct lifter *lifter, struct operand *held, struct cell new, node_ref condition,
                 bool may_change_form);
struct cell cells_choose(node_ref condition, struct cell yes, struct cell no);
/* A narrower number, `bytes` into a cell; and the cell's value with one put there. */
node_ref cells_shifted(const struct cell *cell, node_ref bytes, enum element type);
node_ref cells_patched(const struct cell *old, const struct cell *new, node_ref bytes);

/* access.c: memory other than variables, as any type. */

/* The quotient, or NULL unless it is proved exact on the present path. */
node_ref access_divide(node_ref bytes, size_t size);
/* That quotient, if the GPU can move a number of that size there at once. */
node_ref access_subscript(const struct memory *memory, node_ref bytes, size_t size);
node_ref access_read(struct lifter *lifter, struct memory *memory, node_ref bytes,
                     enum element type);
struct operand access_load(struct lifter *lifter, const struct operand *place);
void access_store(struct lifter *lifter, const struct operand *place, const struct operand *value);
/* Returns what was there, or NULL if that is not known. */
node_ref access_atomically(struct lifter *lifter, const struct operand *place, enum ir_op op,
                           node_ref value);
/* What the accesses from the `first` on say of their subscripts on the present path. */
node_ref access_bounds(struct lifter *lifter, size_t first);
/* The buffer of which a node is a load, if nothing can change it; else NULL. */
struct memory *access_input_of(node_ref node);
/* The type in which a shared or private variable is kept. */
enum element access_element_for(struct lifter *lifter, const struct type *type);

/* operand.c: reading and assigning what expressions denote. */

/* ELEMENT_COUNT is taken as long. */
struct operand operand_number(node_ref value, enum element type);
struct operand operand_pointer(const struct type *type, struct memory *memory, node_ref offset);
struct operand operand_address(struct lifter *lifter, struct operand place);
/* The place of that type to which a pointer points. */
struct operand operand_target(struct lifter *lifter, struct operand pointer,
                              const struct type *type);
struct operand operand_part(struct lifter *lifter, struct operand whole, size_t offset,
                            const struct type *type);
struct operand operand_load(struct lifter *lifter, struct operand operand);
struct cell operand_cell(struct lifter *lifter, struct operand operand);
node_ref operand_scalar(struct lifter *lifter, struct operand operand);
struct operand operand_choose(struct lifter *lifter, node_ref condition, struct operand yes,
                              const struct operand *no);
void operand_assign(struct lifter *lifter, struct operand target, struct operand value);
/* Declares a variable for a value, or a name for a place, and returns the place. `id` may be NULL. */
struct operand operand_declare(struct lifter *lifter, const char *id, struct operand operand);
/* The same for a variable or a parameter of that type, which may be a reference. */
void operand_bind(struct lifter *lifter, const char *id, const struct type *type,
                  struct operand value);
struct operand operand_of(struct lifter *lifter, const struct local *local);
/* A number counts as a vector of one lane, and stands for each lane of a longer one. */
int64_t operand_lanes(const struct operand *value);
struct operand operand_lane(struct lifter *lifter, const struct operand *value, int64_t lane);
void operand_add_lane(struct operand *value, node_ref number);
/* Loads a number or a vector, and converts each lane. */
struct operand operand_convert(struct lifter *lifter, struct operand value, const struct type *to);

/* operators.c. An operator is named by its spelling in C. */

node_ref lift_arithmetic(enum ir_op op, node_ref a, node_ref b);
struct operand lift_operator(struct lifter *lifter, const char *spelling, struct operand a,
                             struct operand b);
struct operand lift_unary(struct lifter *lifter, const char *spelling, struct operand a,
                          bool postfix);
/* Adds to a pointer, or takes from it, a count of `target`. */
struct operand lift_move(struct lifter *lifter, struct operand pointer, enum ir_op op,
                         struct operand count, const struct type *target);

/* initialise.c */

struct operand lift_zero(struct lifter *lifter, const struct type *type);
/* The value of a list in braces, a constructor or a lambda. */
struct operand lift_construction(struct lifter *lifter, const json_t *node);
void lift_initialise(struct lifter *lifter, struct operand place, const json_t *node);
void lift_initialise_member(struct lifter *lifter, struct operand whole,
                            const struct member *member, const json_t *node);

/* expression.c and call.c */

const struct type *type_of(struct lifter *lifter, const json_t *node);
struct operand lift_expression(struct lifter *lifter, const json_t *node);
/* Its exact value. */
node_ref lift_number(struct lifter *lifter, const json_t *node);
struct operand lift_field(struct lifter *lifter, struct operand whole, const struct member *member);
struct operand lift_call(struct lifter *lifter, const json_t *node);
/* `node` is the expression, which has the arguments. */
void lift_run_constructor(struct lifter *lifter, struct operand object, const json_t *constructor,
                          const json_t *node);
struct operand lift_function_pointer(struct lifter *lifter, const json_t *named);

/* threads.c: barriers, shuffles, votes and cooperative groups. */

node_ref lift_barrier(struct lifter *lifter);
/* Whether each run of `size` lanes is proved to meet the condition all or none. */
bool lift_is_uniform(struct lifter *lifter, node_ref condition, int64_t size);
/* `mode` starts with "_up", "_down" or "_xor"; with anything else, `delta` is the lane. */
node_ref lift_shuffle(struct lifter *lifter, const char *mode, node_ref value, node_ref delta,
                      node_ref width);
/* __any, __all, __ballot or a barrier that counts, by its name. `mask` has a bit for each lane that counts. */
node_ref lift_vote(struct lifter *lifter, const char *name, node_ref condition, node_ref mask);
/* How many of the low `width` bits are set, if they come from a ballot; otherwise NULL. */
node_ref lift_count_votes(node_ref bits, int64_t width);
/* NULL unless it is a call on a cooperative group. */
node_ref lift_group_call(struct lifter *lifter, const json_t *node, const json_t *callee,
                         const char *name);
/* threadIdx.x and its kin, where `name` is one of them; otherwise NULL. */
node_ref lift_coordinate(struct lifter *lifter, const char *name, int axis);

/* statement.c and loop.c */

/* Starts a part of the tree that `break` leaves, and returns what to restore after it. */
struct breaking lift_catch_breaks(struct lifter *lifter, bool is_inner);
void lift_statement(struct lifter *lifter, const json_t *node);
/* `is_outer` says that it stands outside any function. */
void lift_declaration(struct lifter *lifter, const json_t *node, bool is_outer);
void lift_loop(struct lifter *lifter, const json_t *test, const json_t *body, const json_t *step);
void lift_do_loop(struct lifter *lifter, const json_t *test, const json_t *body);
/* For a `break` or `return` that leaves lifter->frame.loop. */
void lift_leave_loop(struct lifter *lifter, bool returns);

/* dependence.c: what the iterations of a loop do to each other's memory. */

/* An integer that a loop carries, and that no iteration lowers. */
struct rising {
    node_ref symbol, next;
};

struct iterations {
    node_ref index;
    node_ref path;       /* in the body */
    size_t first_symbol; /* those from here on stand for what changes as it runs */
    bool has_barrier;    /* so that other threads' writes count too */
    unsigned rising_count;
    struct rising rising[LIFT_MAX_RISING];
};

/* Whether the node may differ among the iterations. */
bool dependence_moves(const struct iterations *iterations, node_ref node);
/* Whether each iteration replaces the same elements, once each. */
bool dependence_stays_put(const struct iterations *iterations, const struct write *write);
/* Whether no earlier iteration makes `write` at `subscript`, where `given` holds in this one. */
bool dependence_is_absent(struct lifter *lifter, const struct iterations *iterations,
                          const struct write *write, node_ref subscript, node_ref given);
/* Whether no other thread of the block makes it there, in any iteration. */
bool dependence_is_of_one_thread(struct lifter *lifter, const struct iterations *iterations,
                                 const struct write *write, node_ref subscript, node_ref given);
/* Whether a write may reach what itself or one before it in the body reaches in a later iteration. */
bool dependence_needs_order(struct lifter *lifter, const struct iterations *iterations,
                            const struct write *writes, size_t position);

/* order.c: writes to global memory whose iterations may meet. */

/* Where all the writes from `first` on only add to what is there, or the like, makes them atomic. */
bool order_as_updates(struct lifter *lifter, struct memory *memory, size_t first);
/* Joins the writes from `first` on, whose outermost index is one loop's, into one that keeps their order. */
void order_writes(struct lifter *lifter, struct memory *memory, size_t first);

/* carried.c */

/* A value that one iteration hands to the next. */
struct carried {
    node_ref symbol;      /* stands for it at the start of an iteration */
    node_ref first, next; /* before the loop, and at the end of an iteration */
    node_ref last;        /* after the loop */
    bool sticks;          /* it is a maximum or minimum by comparison, which never leaves a NaN */
    node_ref in_order;    /* `next` for a fold; NULL where only a closed form is right */
    node_ref running;     /* the fold that `symbol` stands for, once it is needed */
    node_ref cache;       /* `next` as written, where that only saves computing `cached` again */
    node_ref cached;
    bool is_folded; /* `last` rests on `in_order` */
};

/* All that a loop carries. Its own symbols are the tensors numbered from `first_symbol`. */
struct carrying {
    struct carried *all;
    size_t count;
    node_ref index, guard;
    size_t first_symbol;
    const struct carried *alive; /* where the data ends the loop: 0 once it has; else NULL */
};

/* Finds e such that next = op(symbol, e), or returns NULL. */
node_ref carried_increment(enum ir_op op, node_ref symbol, node_ref next);
/* Fills each `last`. */
void carried_solve(const struct carrying *loop);

/* search.c: fills each `last` that only the end of a search by votes decides. */
void search_solve(const struct carrying *loop);

/* fold.c */

/* How often the loop may run. `rest` gets the part of its guard that this does not say. */
node_ref fold_length(const struct carrying *loop, node_ref *rest);
node_ref fold_at_end(const struct carrying *loop, const struct carried *carried);
/* Replaces what the loop carries by its value in the present iteration. */
node_ref fold_as_it_runs(const struct carrying *loop, node_ref node);
/* For one of those values, a size that its steps never exceed; or NULL. */
node_ref fold_most_steps(node_ref fold);

/* stores.c and output.c */

struct launch_store {
    const struct ir_tensor *tensor;
    struct space space;
    const json_t *where;
    size_t time; /* of a stop: as in its write */
};

/* Turns the writes to global memory into the IR's statements. */
void lift_finish(struct lifter *lifter);
/* Reorders `stores`. */
void lift_write_statements(struct lifter *lifter, struct launch_store *stores, size_t count);

#endif
