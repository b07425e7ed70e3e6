/*
 * The five stages: compile, correctness, cheat checks, benchmark and profile. An evaluator is
 * opened once for a reference. It then judges many candidates cheaply, on a few small shapes, and
 * admits the winner on a held-back set. Only an admitted candidate may reach a user's program.
 */
#ifndef GAIA_EVAL_EVALUATOR_H
#define GAIA_EVAL_EVALUATOR_H

#include "base/settings.h"
#include "eval/verdict.h"
#include "kernel/contract.h"

/* Raised whenever a check is added or tightened, so that older verdicts are evaluated again. */
#define EVALUATOR_VERSION 7

struct captured_shape;
struct evaluator;
struct kernel;
struct toolchain;

/* All but `recorded` is borrowed until evaluator_close(). */
struct evaluator_spec {
    const struct kernel *kernel;
    const struct contract *contract;
    const struct gpu *gpu;
    struct toolchain *toolchain;
    const struct settings *settings;
    const struct captured_shape *recorded; /* a launch to admit on too, or NULL; it is taken */
    bool
        is_guess; /* the contract was recorded, so the user has not vouched for all that it admits */
};

/* Both sides' times at one shape. Both are 0 where the original cannot be timed. */
struct shape_timing {
    struct shape shape;
    /* The simulator's cheap, rough times will do where the first over the second is below this. */
    double rough_below;
    double seconds, reference_seconds; /* the first is infinite where it takes far too long */
};

struct submission {
    const char *source; /* a whole candidate, its knobs already given values */
    /* Made by a built-in generator, so it may run even where the system cannot confine it. */
    bool trusted;
    /* For a search: a candidate whose speedup is below this is VERDICT_OUTCLASSED, at less cost. */
    double floor;
    double compile_seconds; /* shortens the compiler's deadline, unless it is trusted; or 0 */
    /* For an admission: also time it across the contract, and fill the verdict's `regions`. */
    bool sweeps;
    /* It joins an admitted candidate to the baseline, so its condition may cut off a checked kernel. */
    bool joins_admitted;
    /* For evaluator_judge(): further shapes to time, which have no part in the speedup. */
    struct shape_timing *timings;
    size_t timing_count;
    /* Its writer will be told of a rejection. So that gets a `region`, and its test joins the quick ones. */
    bool is_answer;
    /* The caller takes a verdict's `amended` source in place of this one. */
    bool may_amend;
    unsigned draw;      /* each number gives other held-back tests */
    const char *region; /* a verdict's: judge it only where this holds; or NULL */
};

/*
 * Compiles the reference, runs it on the search's shapes and times it. Returns NULL with an
 * ERROR_INPUT where the reference breaks its own contract or no shape meets the contract, an
 * ERROR_UNSUPPORTED where no test can be trusted (the reference is racy, a candidate that does
 * nothing would pass, the simulator lacks an instruction), or an ERROR_SYSTEM.
 */
struct evaluator *evaluator_open(const struct evaluator_spec *spec, struct error *err);
/* NULL is allowed. */
void evaluator_close(struct evaluator *evaluator);

/* The evidence that evaluation for this GPU would give, without opening an evaluator. */
enum evidence evaluator_evidence(const struct gpu *gpu, const struct toolchain *toolchain,
                                 const struct settings *settings);

/* The reference as an accepted verdict of speedup 1, with its times and profile and no object. */
const struct verdict *evaluator_baseline(const struct evaluator *evaluator);
/* Why its tests could not tell a right candidate from a lucky one, so that only trusted ones can pass;
 * or NULL. */
const char *evaluator_blind_spot(const struct evaluator *evaluator);
/* Adds a sentence for each of the original's branches whose text an untrusted candidate must keep. */
void evaluator_list_demands(struct evaluator *evaluator, struct strvec *demands);

/*
 * These two always fill `verdict`, which the caller releases. Any number of threads may call them
 * at once. After an interrupt (base/cleanup.h) they give VERDICT_FAILED promptly.
 */
void evaluator_judge(struct evaluator *evaluator, const struct submission *submission,
                     struct verdict *verdict);
/* All that evaluator_judge() does, then the held-back shapes and the rule for large shapes. */
void evaluator_admit(struct evaluator *evaluator, const struct submission *submission,
                     struct verdict *verdict);
/* One or the other for each source, up to GAIA_JOBS at a time. They may be amended. */
void evaluator_judge_all(struct evaluator *evaluator, const struct strvec *sources, bool admitting,
                         struct verdict *verdicts);

#endif
