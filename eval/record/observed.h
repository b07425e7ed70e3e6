/* A kernel's recorded launches as numbers: those with the null pointers of the heaviest. */
#ifndef GAIA_EVAL_RECORD_OBSERVED_H
#define GAIA_EVAL_RECORD_OBSERVED_H

#include "eval/record/capture.h"
#include "eval/record/formula.h"
#include "kernel/signature.h"

#define OBSERVED_MAX_PARAMETERS 64
#define OBSERVED_MAX_MEMBERS 16
#define OBSERVED_MAX_BLOCKS 8 /* different sizes of block */

/* The variables of a point: the grid's axes, these, the integer scalars, then the bounds. */
enum {
    OBSERVED_SHARED = 3,
    OBSERVED_BLOCK, /* its three axes */
    OBSERVED_FIRST_SCALAR = OBSERVED_BLOCK + 3,
};

struct observed_launch {
    const struct captured_shape *shape;
    struct point point;
    bool has_new_block; /* no heavier launch has its size of block */
    double
        work; /* the instructions of all its workgroups and repeats, or 0; see experiments_weigh() */
};

/* A scalar that is no integer. */
struct observed_float {
    size_t parameter;
    const struct field *field;
};

/* The numbers in a buffer, or those of one member of its structs. */
struct observed_values {
    size_t parameter;
    const struct field *member; /* its first field; NULL for all of them */
    bool is_integer;
    double low, high; /* of the data that were kept */
    bool is_offsets;  /* they rise from 0 */
    bool is_permutation;
    bool are_distinct;
    /* Where the kernel uses them as places: the variable that they stay below, or which offsets
     * reach. Otherwise 0. */
    size_t bound;
    int64_t least_index;
};

struct observed_buffer {
    bool is_used;      /* a pointer that is not null */
    bool is_unordered; /* the order of its elements follows that of the workgroups */
    struct observed_values whole;
    struct observed_values
        members[OBSERVED_MAX_MEMBERS]; /* of integers, where it has several members */
    size_t member_count;
};

struct observed {
    const struct captured_kernel *kernel;
    const struct signature *signature;
    struct observed_launch *launches; /* the heaviest first */
    size_t count;
    const int64_t *block;                   /* the greatest of each axis */
    const struct captured_shape *with_data; /* the heaviest whose buffers were kept, or NULL */

    char *names[POINT_MAX];
    size_t parameters[POINT_MAX];                     /* of each scalar */
    const struct field *fields[POINT_MAX];            /* of each scalar */
    const struct observed_values *indexes[POINT_MAX]; /* of each bound */
    int64_t least[POINT_MAX], most[POINT_MAX];
    size_t first_bound, variable_count;
    struct observed_buffer buffers[OBSERVED_MAX_PARAMETERS]; /* by parameter */
    struct observed_float *floats;
    size_t float_count;
};

/* Both are borrowed. Release it whether or not this fails. */
int observed_init(struct observed *observed, const struct captured_kernel *kernel,
                  const struct signature *signature, struct error *err);
void observed_release(struct observed *observed);

/* Describes the data again, now that it is known how many elements of each buffer are used. */
void observed_trim(struct observed *observed, const int64_t *reached);
/* Gives indexes their bound, while there is room for another variable. */
void observed_add_bound(struct observed *observed, struct observed_values *values);
/* Whether a field of their buffer is among the values. */
bool observed_includes(const struct observed *observed, const struct observed_values *values,
                       size_t field);
/* The launch whose buffers were kept; or NULL. */
const struct observed_launch *observed_launch_with_data(const struct observed *observed);
/* Drops the launches that differ from the heaviest in a variable from `first` to before `end`. */
void observed_keep_alike(struct observed *observed, size_t first, size_t end);
bool observed_varies(const struct observed *observed, size_t variable);
/* The mask of the block's axes that vary. */
uint64_t observed_varying_block(const struct observed *observed);
/* The value of floats[index] in a launch; 0 for a NaN. */
double observed_float_at(const struct observed *observed, size_t index, size_t launch);
/* How many elements the allocation had room for; 0 if unknown. */
int64_t observed_room(const struct observed *observed, size_t launch, size_t parameter);
/* `wish`, changed until nothing else has that name. Caller frees. */
char *observed_new_name(const struct observed *observed, const char *wish);

#endif
