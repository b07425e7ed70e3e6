/*
 * Built-in generators: what proposes candidates with no model. Each yields a few whole candidate
 * files, best guess first. A file may hold `// gaia: knob TILE=32,16,64` lines, whose first value
 * is the best guess; the loop searches the others, in the order given, while they pay. A candidate
 * costs a second or two, so only the first few proposals and knobs are sure to be tried. A
 * combination of knobs that makes no sense may simply fail to compile.
 */
#ifndef GAIA_COMPILER_GENERATOR_H
#define GAIA_COMPILER_GENERATOR_H

#include "base/error.h"

struct contract;
struct gpu;
struct kernel;

struct proposal {
    char *strategy; /* a few words for reports, such as "swap the grid's axes" */
    char *source;
    char *region; /* the condition under which alone it is right; or NULL */
};

/* `{0}` is an empty list. */
struct proposals {
    struct proposal *items;
    size_t count;
};

/* Copies both strings. */
void proposals_add(struct proposals *proposals, const char *strategy, const char *source);
void proposals_release(struct proposals *proposals);

struct generator_input {
    const struct kernel *kernel;
    const struct contract *contract;
    const struct gpu *gpu;
    size_t most; /* proposals that will be tried, so that further ones are wasted work; 0 for all */
    double check_seconds; /* that the evaluator may spend on comparing one shape; 0 if not known */
};

struct generator {
    const char *name;
    /* Raise it when the generator gets better: that reopens cached "the original is best".
     * Where it wrote wrong code, recall that too, in cache/recall.c. */
    unsigned version;
    /* Adds nothing to a kernel that it does not suit. A failure is noted and the loop goes on. */
    int (*propose)(const struct generator_input *input, struct proposals *out, struct error *err);
};

/* From the IR of any kernel that has an ir_text, from that of a HIP kernel which lifts only for a part
 * of its contract, and from the text of a HIP kernel. */
extern const struct generator codegen_generator, region_generator, rewrite_generator;

/* Walks the table in compiler/generator.c; NULL past its end. */
const struct generator *generator_at(size_t index);

/* Changes whenever a generator is added or its version rises. */
unsigned generator_generation(void);

#endif
