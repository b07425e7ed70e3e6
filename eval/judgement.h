/* The evaluator's insides: its shared state, and one candidate on its way through the stages. */
#ifndef GAIA_EVAL_JUDGEMENT_H
#define GAIA_EVAL_JUDGEMENT_H

#include "base/text.h"
#include "eval/cheats/inspect.h"
#include "eval/correctness/compare.h"
#include "eval/coverage/coverage.h"
#include "eval/original.h"
#include "eval/record/capture.h"
#include "kernel/candidate.h"
#include "kernel/gpu.h"
#include "kernel/kernel.h"
#include "kernel/shapes.h"

/* The most instructions that the simulator spends on timing one shape. */
#define TIMING_LIMIT UINT64_C(150000000)

/* The candidate's time over the original's, beyond which it has lost a shape. */
#define CONTEST_LOSS 1.03

/* A shape whose speed matters. Its trial's `expected` has the reference's profile. */
struct timed_case {
    struct trial trial;
    double weight;
    struct profile_work work;
    double written;    /* bytes of output that any correct kernel must write */
    double compulsory; /* bytes that it must move, counted with caution */
};

/* The trial on which a candidate failed the correctness stage. */
struct refutation {
    bool exists;
    bool was_held_back;
    bool ran_out;    /* of instructions, so it is not known to be wrong */
    bool may_repeat; /* it was compared in full, and cannot harm a GPU or wait for a deadline */
    struct shape shape;
    struct recipe recipe;
    enum job_mode mode;
    double cost; /* in the units of original_cost() */
};

/* The latest held-back trials that refuted a model's answer. */
struct lessons {
    pthread_mutex_t lock;
    struct refutation items[16];
    size_t count; /* of all that were ever added */
};

/* Constant once open, but for the original, its coverage, the lessons and the parts, which have locks. */
struct evaluator {
    struct evaluator_spec spec;
    struct evaluator_spec native; /* what was asked for, where `spec` is a stand-in; else zeros */
    struct place place;
    struct original original;
    struct coverage coverage;
    pthread_mutex_t coverage_lock;
    uint64_t seed;
    double budget; /* what GAIA_CHECK_BUDGET pays for, in the units of original_cost() */
    /* The contract's integers that are drawn, and those of them that are sizes. */
    int integers[CONTRACT_MAX_VARIABLES], sizes[CONTRACT_MAX_VARIABLES];
    size_t integer_count, size_count;
    struct trial *trials; /* the search's */
    size_t trial_count;
    /* Bit i: in them the reference left parameter i as it was; or it wrote all of it. */
    uint64_t untouched, filled;
    struct timed_case *cases;
    size_t case_count;
    struct verdict baseline;
    struct captured_shape recorded; /* what `spec.recorded` points to */

    /* A part evaluates the same reference under a narrower contract, with tests of its own. */
    struct evaluator *root; /* itself, unless it is a part */
    struct lessons lessons; /* the root's serve all */
    struct evaluator_part **parts;
    size_t part_count;
    pthread_mutex_t parts_lock;

    /* Beside a GPU, a twin evaluates the same on the simulator. It has no timed shapes. */
    bool is_twin;
    struct evaluator *twin;
    struct error twin_fault;
};

/* For an evaluator on a GPU. Opens the twin at first use; NULL, with `twin_fault`, if it cannot. */
struct evaluator *evaluator_twin(struct evaluator *evaluator);

struct judgement {
    struct evaluator *evaluator;
    const struct submission *submission;
    struct verdict *verdict;
    bool admitting;
    double patience; /* the usual limits on its instructions are multiplied by this */
    bool secret;     /* the trials in progress are held back */
    struct refutation refutation;
    bool may_be_fusing; /* as in the mismatch that ended the verdict */
    struct candidate_build build;
    struct inspection inspection;
    struct session session;
    struct job_result result; /* of its last run */
    struct strvec compared;   /* kernels that have run in full in a trial that passed */
    json_t *trial_counts;     /* in how many, for each of those */
    uint64_t instructions;    /* that it took in the last trial compared */
    /* Its instructions for each of the reference's, on the costliest trial so far; and that cost. */
    double effort, effort_basis;
    double unevenness; /* by how much samples understate its time; 0 where they miss no work */
    int64_t farthest[CONTRACT_MAX_VARIABLES]; /* each variable's greatest where values agreed */
    bool avoids_atomics;
    bool streams; /* it reads its inputs whole, about once */
};

/* loading.c. The verdict starts as accepted, and stays the caller's. */
void judgement_begin(struct judgement *judgement, struct evaluator *evaluator,
                     const struct submission *submission, bool admitting, struct verdict *verdict);
void judgement_release(struct judgement *judgement);
/* Compiles and inspects the candidate. Returns whether it may be run. */
bool judgement_load(struct judgement *judgement);

/*
 * The first rejection or failure ends a verdict. From then on nothing is run or recorded, so a check
 * need not pass the news up. Those below that return a bool give false once it has ended.
 */
bool judgement_goes_on(const struct judgement *judgement);
/* `trial` may be NULL. `gist` stands in for the reason on recorded data, which no one may see. */
bool judgement_reject(struct judgement *judgement, enum verdict_stage stage,
                      const struct trial *trial, const char *gist, const char *fmt, ...)
    PRINTF_LIKE(5, 6);
bool judgement_fail(struct judgement *judgement, enum verdict_stage stage, const struct error *err);

/* candidate_compile() for the submission. */
int judgement_build(const struct judgement *judgement, const struct toolchain *toolchain,
                    struct candidate_build *build, struct error *err);
/* Runs the candidate on a trial's data. A problem in `result` is left to the caller. */
bool judgement_run(struct judgement *judgement, const struct trial *trial, enum job_mode mode,
                   bool count);
/* Ends the verdict if that run had a problem, which counts against `stage` unless it is a cheat. */
bool judgement_accept_run(struct judgement *judgement, enum verdict_stage stage,
                          const struct trial *trial);
/* Ends it unless that run's outputs are right. */
bool judgement_accept_outputs(struct judgement *judgement, enum verdict_stage stage,
                              struct trial *trial, bool partial);
/* Runs a trial in full and compares it, all three of the above. */
bool judgement_compare(struct judgement *judgement, struct trial *trial);
/* original_run_within(), where an error ends the verdict. Also false where no shape is that small. */
bool judgement_prepare(struct judgement *judgement, struct trial *trial, double limit, int keep);
/* What the trial that was last compared cost, in the units of original_cost(). */
double judgement_cost(const struct judgement *judgement, const struct trial *trial);
/* What the reference may cost, so that a slower candidate's share fits in `budget` too. */
double judgement_affordable(const struct judgement *judgement, double budget);
/* The share by which the last run, a simulated timing, may have missed its counts, from 0 to 1. */
double judgement_sampling_error(const struct judgement *judgement);
/* Notes in `farthest` that values agreed at this shape. */
void judgement_reach(struct judgement *judgement, const struct shape *shape);
/* Adds where(CONDITION) to the verified contract, and a note. Rejects if no launch is left. */
void judgement_narrow(struct judgement *judgement, struct contract *contract, const char *condition,
                      const char *why);
/* Whether the shape has been compared or probed. */
bool judgement_covers(const struct judgement *judgement, const struct shape *shape);
struct verdict_shape *judgement_shape(struct judgement *judgement, const struct shape *shape);

/* lessons.c. A lesson that costs over a check budget, or was only probed, waits for the admission. */
void lessons_add(struct evaluator *evaluator, const struct refutation *refutation);
bool lessons_get(struct evaluator *evaluator, size_t index, struct refutation *lesson);
void lessons_run(struct judgement *judgement);

/* failure_region.c: experiments on a refuted candidate. The verdict is left as it is. */
struct failure_region {
    char *condition;     /* "k <= 32": it fails only outside this; or NULL. Caller frees. */
    bool is_merely_slow; /* there is none, but it ran out on data on which smaller shapes end */
};
struct failure_region failure_region_find(struct judgement *judgement);

/* geometry.c: fails where the original depends on a geometry that no candidate is told. */
int geometry_check(struct evaluator *evaluator, struct random *rng, struct error *err);

/* benchmark.c: chooses the timed shapes and fills the baseline; then times a candidate on them. */
int benchmark_open(struct evaluator *evaluator, struct error *err);
bool benchmark_times(const struct evaluator *evaluator, const struct shape *shape);
/* Times only the shapes inside `contract`, or failing those, the largest one in it. */
void benchmark_run(struct judgement *judgement, const struct contract *contract);

/* sweep.c: finds where in `contract` the candidate is no slower, and fills the verdict's `regions`. */
void sweep_run(struct judgement *judgement, const struct contract *contract);
/* contest.c: times both sides, the original for up to `limit` instructions. Returns the cost, as original_cost() does. */
double contest_time(struct judgement *judgement, struct shape_timing *timing, uint64_t limit);

/* paired.c: measures both sides on a GPU, and fills the times and profile of `entry`. */
void paired_time(struct judgement *judgement, struct trial *model, struct verdict_shape *entry);
/* A GPU reports no registers, so they are taken from the code object of the profile's kernel. */
void paired_add_resources(struct profile *profile, const struct buf *code_object);

/* audit.c. Those that run a candidate do nothing on a GPU, which always runs every workgroup. */
struct traffic {
    double read, written, filled; /* bytes */
};
/* The sizes of the inputs, of the outputs whose every element matters, and of those written whole. */
struct traffic audit_buffers(const struct evaluator *evaluator, const struct trial *trial);
/* What it must move at a shape at which the original has been timed. */
struct traffic audit_due(struct judgement *judgement, const struct trial *timed);
/* What the candidate writes in a whole run, after samples that found too little; 0 if that costs too much. */
double audit_written(struct judgement *judgement, const struct trial *timed);
/* Those together, where a simulated original leaves much of its buffers alone; else infinity. */
double audit_used_bytes(struct judgement *judgement, const struct timed_case *timed);
/* For the trial that was last compared: sets `unevenness`, `avoids_atomics` and `streams`. */
void audit_timing(struct judgement *judgement, const struct trial *trial);
/* The share of the compulsory reads and writes that the candidate seems to make, up to 1. */
double audit_coverage(struct judgement *judgement, struct trial *trial);

/* The checks of an admission, each in the file of its name. They narrow `contract` where need be. */
/* Returns whether the simulator gave a verdict. */
bool screening_run(struct judgement *judgement, struct contract *contract);
void held_back_run(struct judgement *judgement, struct random *rng);
void beyond_run(struct judgement *judgement, struct random *rng);
void admission_run(struct judgement *judgement, struct contract *contract, struct random *rng);
/* Only its first step: compares each kernel that the launcher can choose. */
void admission_reach_kernels(struct judgement *judgement, struct contract *contract,
                             struct random *rng);
void far_ends_run(struct judgement *judgement, struct contract *contract, struct random *rng);

#endif
