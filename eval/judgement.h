/* The evaluator's insides: its shared state, and one candidate on its way through the stages. */
#ifndef GAIA_EVAL_JUDGEMENT_H
#define GAIA_EVAL_JUDGEMENT_H

#include "eval/cheats/inspect.h"
#include "eval/correctness/compare.h"
#include "eval/coverage/coverage.h"
#include "eval/original.h"
#include "eval/record/capture.h"

/* The most instructions that the simulator spends on timing one shape. */
#define TIMING_LIMIT UINT64_C(150000000)

/* A shape whose speed matters, with the reference's figures on it. */
struct timed_case {
    struct trial trial;
    double weight;
    struct profile profile;
    struct profile_work work;
    double written;    /* bytes of output that any correct kernel must write */
    double compulsory; /* bytes that it must move, counted with caution */
};

/* A candidate's time at one shape. */
struct timing {
    struct profile profile;
    double reference_seconds;
    double speedup_low, speedup_high;
};

/* Constant once open, but for the original and its coverage, which have locks. */
struct evaluator {
    struct evaluator_spec spec;
    struct evaluator_spec native; /* what was asked for, where `spec` is a stand-in; else zeros */
    struct place place;
    struct original original;
    struct coverage coverage;
    uint64_t seed;
    struct trial *trials; /* the search's */
    size_t trial_count;
    /* Bit i: in them the reference left parameter i as it was; or it wrote all of it. */
    uint64_t untouched, filled;
    struct timed_case *cases;
    size_t case_count;
    struct verdict baseline;
    struct captured_shape recorded; /* what `spec.recorded` points to */
};

struct judgement {
    struct evaluator *evaluator;
    struct verdict *verdict;
    struct session session;
    struct inspection inspection;
    struct strvec compared; /* kernels that have run in full in a trial that passed */
    unsigned *trial_counts; /* in how many, for each of those */
    struct strvec excluded; /* kernels that the contract was narrowed to keep out */
    struct buf code_object; /* the candidate's; empty under nvcc */
    char *resource_report;  /* nvcc's, or NULL */
    uint64_t instructions;  /* that it took in the last trial compared */
    /* Its instructions for each of the reference's, on the costliest trial so far; and that cost. */
    double effort, effort_basis;
    /* The share by which the last simulated timing may have missed its counts, from 0 to 1. */
    double sampling_error;
    double unevenness; /* by how much samples understate its time; 0 where they miss no work */
    int64_t farthest[CONTRACT_MAX_VARIABLES]; /* each variable's greatest where values agreed */
    bool avoids_atomics;
    bool streams; /* it reads its inputs whole, about once */
    bool admitting;
    bool count;  /* ask for counters: see struct job */
    bool secret; /* the trials in progress are held back */
};

/* Functions that take a judgement return 0, or -1 once they have put an end to the verdict. */

/* `trial` may be NULL. `gist` is what a generator is told while trials are secret. */
int judgement_reject(struct judgement *judgement, enum verdict_stage stage,
                     const struct trial *trial, const char *gist, const char *fmt, ...)
    PRINTF_LIKE(5, 6);
int judgement_fail(struct judgement *judgement, enum verdict_stage stage, const struct error *err);

/* Runs the candidate on a trial's data. A problem in `result` is left to the caller. */
int judgement_run(struct judgement *judgement, const struct trial *trial, enum job_mode mode,
                  struct job_result *result);
/* Ends the verdict if the result has a problem, which counts against `stage` unless it is a cheat. */
int judgement_accept_run(struct judgement *judgement, enum verdict_stage stage,
                         const struct trial *trial, const struct job_result *result);
/* compare_outputs(), with a leeway where that may help. */
bool judgement_outputs_agree(struct judgement *judgement, struct trial *trial,
                             const struct job_result *result, bool partial,
                             struct mismatch *mismatch);
/* Ends the verdict unless they do. */
int judgement_accept_outputs(struct judgement *judgement, enum verdict_stage stage,
                             struct trial *trial, const struct job_result *result, bool partial);
/* Runs a trial in full and compares it, all three of the above. */
int judgement_compare(struct judgement *judgement, struct trial *trial);
/* What the trial that was last compared cost, in the units of original_cost(). */
double judgement_cost(const struct judgement *judgement, const struct trial *trial);
/* What the reference may cost, so that a slower candidate's share fits in `budget` too. */
double judgement_affordable(const struct judgement *judgement, double budget);
/* Notes in `farthest` that values agreed at this shape. */
void judgement_reach(struct judgement *judgement, const struct shape *shape);
/* Adds where(CONDITION) to the verified contract, and a note. Rejects if no launch is left. */
int judgement_narrow(struct judgement *judgement, struct contract *contract, const char *condition,
                     const char *why);
struct verdict_shape *judgement_shape(struct judgement *judgement, const struct shape *shape);

/*
 * Makes a trial with expected outputs, shrinking its shape until it costs at most `limit` (see
 * original_cost) and sparing the variable `keep`. ORIGINAL_TOO_LONG where no shape is that small.
 */
int evaluator_make_trial(struct evaluator *evaluator, struct trial *trial, double limit, int keep,
                         struct error *err);

/* geometry.c: fails where the original depends on a geometry that no candidate is told. */
int geometry_check(struct evaluator *evaluator, struct random *rng, struct error *err);

/* benchmark.c: chooses the timed shapes and fills the baseline; then times a candidate on them. */
int benchmark_open(struct evaluator *evaluator, struct error *err);
bool benchmark_times(const struct evaluator *evaluator, const struct shape *shape);
/* Times only the shapes inside `contract`, or failing those, the largest one in it. */
int benchmark_run(struct judgement *judgement, const struct contract *contract);

/* paired.c: measures both sides on a GPU. */
int paired_time(struct judgement *judgement, const struct timed_case *timed, struct timing *timing);
/* A GPU reports no registers, so they are taken from the code object of the profile's kernel. */
void paired_add_resources(struct profile *profile, const struct buf *code_object);

/* audit.c. These two do nothing on a GPU, which always runs every workgroup. */
struct traffic {
    double read, written, filled; /* bytes */
};
/* The sizes of the inputs, of the outputs whose every element matters, and of those written whole. */
struct traffic audit_buffers(const struct evaluator *evaluator, const struct trial *trial);
/* For the trial that was last compared: sets `unevenness`, `avoids_atomics` and `streams`. */
int audit_timing(struct judgement *judgement, const struct trial *trial);
/* The share of the compulsory reads and writes that the candidate seems to make, up to 1. */
int audit_coverage(struct judgement *judgement, struct trial *trial, double *share);

/* screening.c: on a GPU, runs the search's trials under the simulator's checks as well. */
int screening_run(struct judgement *judgement, const struct submission *submission);

/* held_back.c */
int held_back_run(struct judgement *judgement, struct random *rng);

/* far_ends.c: compares values at the top of each range, or narrows the range. */
int far_ends_run(struct judgement *judgement, struct contract *contract, struct random *rng);

/* What GAIA_CHECK_BUDGET pays for, in the units of original_cost(). */
double admission_budget(const struct evaluator *evaluator);
/* admission.c: the held-back shapes and the large ones. `contract` is narrowed where need be. */
int admission_run(struct judgement *judgement, struct contract *contract);

#endif
