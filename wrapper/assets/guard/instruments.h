/* What the guard asks of its own kernels, which are in instruments.hip. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum number_kind {
    NUMBER_INTEGER,
    NUMBER_F16,
    NUMBER_BF16,
    NUMBER_F32,
    NUMBER_F64
};

struct field {
    enum number_kind kind;
    size_t offset, size;
    bool exact;
    double atol, rtol, rtol_growth, floor, floor_growth; /* see kernel/tolerance.h */
    double drift; /* what each term of a long sum of one sign may add to rtol */
};

enum ties {
    TIES_NONE,
    TIES_INDEXES, /* each may name any equal key of its row */
    TIES_RUNS,    /* they may change places among equal keys */
};

/* The first difference between a candidate's results and the original's. */
struct finding {
    bool differs;
    size_t buffer, index;
    double expected, got;
};

/* Device memory for one comparison. */
struct tally {
    double squares, written, expected, got, magnitude;
    unsigned long long largest, first; /* the bits of a magnitude, and an index */
};

/* One field of one buffer, before and after both runs. */
struct comparison {
    const char *before, *expected, *got;
    size_t buffer, count, stride;
    struct field field; /* with its growth and drift applied */
    bool only_sum;
    struct tally *tally;
    struct finding *finding;
    enum ties ties;
    const char *keys;
    size_t key_stride, key_row, own_row; /* the lengths of a row of the keys, and of this buffer */
    struct field key_field;
};

/* Whichever is set is done. */
struct instrument_order {
    uint64_t *stamp; /* gets the GPU's clock, which is never 0, once earlier work is done */
    char *to;        /* aligned like `from`, modulo 16 */
    const char *from;
    size_t bytes;
    const struct comparison *comparison;
};
