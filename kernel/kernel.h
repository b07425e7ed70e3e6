/* A reference kernel, as every later stage sees it, whichever front end it came from. */
#ifndef GAIA_KERNEL_KERNEL_H
#define GAIA_KERNEL_KERNEL_H

#include "base/hash.h"
#include "kernel/contract.h"

struct toolchain;
struct kernel_syntax;

/* The least that any implementation must do on one shape. */
struct kernel_work {
    double bytes;
    double flops;        /* a multiply-add counts two */
    double matrix_flops; /* the part of them that matrix units could do */
    enum element element;
    double serial_steps;  /* turns of loops, where the oracle is plain C; else 0 */
    double integer_terms; /* of reductions: no flops, but work for the oracle */
};

/* `{0}` is an empty one. It must not move while a contract points to its signature. */
struct kernel {
    char *name; /* for people: "blas::axpy<float>" */
    struct signature signature;
    /* Of the kernel and all that it uses. The target is not in it: the cache adds that. */
    struct hash key;
    char *key_text; /* the exact text behind it: key is its hash_bytes() */
    /* What a model is shown: HIP that compiles alone, or the front end's own source. */
    char *source;
    /* Why it must keep the original, such as "a.hip:7: it uses textures"; or NULL. Where this is
     * set, only the name, symbol and place are sure to be. */
    char *unsupported;
    /* What it touches, in its own body or through what it calls. */
    bool uses_barrier, uses_shared, uses_wave_operations, uses_atomics;
    bool polls; /* a loop may go on until something outside the launch writes to memory */
    /* It can reach an assert or a printf, which no comparison of buffers would show. */
    bool asserts, prints;
    bool wraps;          /* its compiler's flags define signed overflow */
    bool stores_nothing; /* to memory that outlasts it */
    bool writes_targets; /* it may, of a table of pointers */

    /* A HIP kernel, which is launched once with the contract's geometry. Otherwise NULL. */
    char *symbol; /* mangled, as in the code object and as the host's handle is called */
    char *file;   /* where it is defined, which may be a header */
    unsigned line;
    char *unit_file;       /* the file that was compiled */
    struct hash unit_hash; /* of that file after preprocessing */
    char *instantiation;   /* a line that makes that file emit it, if it would not; or NULL */
    /* The code object that a candidate is judged against, and its fingerprint: a verdict holds for
     * that code alone. Empty until kernel_set_code(). */
    struct buf code;
    struct hash code_fingerprint;
    struct kernel_syntax *syntax; /* for the rewrites; see kernel/analysis/syntax.h */

    /* A reference that is no HIP kernel. Otherwise NULL. With no oracle, the baseline is right. */
    char *baseline;         /* a candidate's source, against which speed is judged */
    bool baseline_is_empty; /* it computes nothing, and only gives times a common scale */
    char *fallback;         /* a right but slow candidate, where the baseline is none; or NULL */
    char *baseline_label;   /* what that is, for reports: "one operation at a time" */
    /*
     * Computes the expected result on the host; safe from any thread. args[i] points to the bytes of
     * a scalar, or is the buffer itself, whose outputs are replaced in place.
     */
    int (*oracle)(const struct kernel *kernel, const struct contract *contract,
                  const struct shape *shape, void *const *args, struct error *err);
    /* The same with intermediate values rounded another way at each call; or NULL. */
    int (*noisy_oracle)(const struct kernel *kernel, const struct contract *contract,
                        const struct shape *shape, void *const *args, struct error *err);

    /* Which results a NaN or an infinity reaches depends on the oracle's choice of algorithm. */
    bool needs_finite_inputs;
    bool multiplies_quickly; /* the oracle has a tuned library for products of matrices */

    /* The body in the IR, where there is one. Otherwise NULL. */
    char *ir_text;
    bool ir_stops;    /* that body has an assert or a trap */
    char *why_opaque; /* of a HIP kernel that does not lift: one sentence, with a file and line */
    void (*work)(const struct kernel *kernel, const struct contract *contract,
                 const struct shape *shape, struct kernel_work *work);
    void *body; /* the front end's own */
    void (*release_body)(void *body);
};

/* Copies an AMDGPU code object, which must hold kernel->symbol. */
int kernel_set_code(struct kernel *kernel, const void *elf, size_t size, struct error *err);
/* Appends "hipError_t gaia_launch(const float *x, int n, long rows, hipStream_t stream)". */
void kernel_format_launch(const struct kernel *kernel, const struct contract *contract,
                          struct buf *out);
/*
 * What it does that no test can check, such as "may call printf"; or NULL. Only a rewrite of its own
 * statements is then sure to be right. So is the code made from its body, if it lifts.
 */
const char *kernel_untestable_deed(const struct kernel *kernel);
void kernel_release(struct kernel *kernel);

#endif
