/* What the evaluator found out about one candidate, and its form in reports. */
#ifndef GAIA_EVAL_VERDICT_H
#define GAIA_EVAL_VERDICT_H

#include "base/json.h"
#include "base/strvec.h"
#include "kernel/cuda.h"
#include "kernel/profile.h"

enum verdict_status {
    VERDICT_FAILED, /* could not evaluate, which says nothing about the candidate */
    VERDICT_REJECTED,
    VERDICT_ACCEPTED,  /* it passed all five stages, whether or not it is faster */
    VERDICT_OUTCLASSED /* slower than the submission's `floor`, so it was not checked further */
};

enum verdict_stage {
    STAGE_COMPILE,
    STAGE_CORRECTNESS,
    STAGE_CHEAT,
    STAGE_BENCHMARK,
    STAGE_PROFILE,
};

enum evidence {
    EVIDENCE_NONE,
    EVIDENCE_SIMULATED,
    EVIDENCE_MEASURED,
};

struct verdict_shape {
    char *text;    /* "m=64 n=33" */
    bool compared; /* run in full and compared with the reference */
    bool probed;   /* too large for that: its first, last and some random workgroups ran clean */
    bool held_back;
    bool timed; /* the rest is set only where this is */
    double weight, reference_seconds, seconds;
    double speedup_low,
        speedup_high;       /* a measurement's 95% interval, or the simulator's uncertainty */
    struct profile profile; /* the candidate's launches together */
    struct profile_work work;
    struct profile_verdict bound;
};

/* `{0}` is an empty one. It owns all that it points to. */
struct verdict {
    enum verdict_status status;
    enum verdict_stage stage; /* of a rejection or failure */
    enum error_kind cause;    /* of a failure; ERROR_INPUT where the contract is at fault */
    /* Why it was rejected or failed, with the shape and the first differing element. */
    char *reason;
    /* "k <= 32": where a rejected candidate seems right, or to which an accepted one is kept; or NULL. */
    char *region;
    /* The source that was judged, where the submission's had to be amended; or NULL. */
    char *amended;

    enum evidence evidence;
    /* Geometric means over the timed shapes; 0 where unknown. */
    double speedup, roofline, seconds, reference_seconds;
    double speedup_low; /* the same mean of the shapes' */
    /* Whether the gain is beyond the simulated margin, or beyond the noise of a measurement. */
    bool faster;
    /* The reference's times are an empty launch's. So a speedup only ranks, and any counts as faster. */
    bool stands_alone;

    /* Where a stand-in ran in the GPU's place (eval/portable.h). The speedup there and its account
     * may rank and guide candidates, but are never reported. */
    double estimate;
    char *guidance;
    struct cuda_resources resources; /* from nvcc; zeros if it has not run */

    bool admitted;           /* it passed the held-back set too */
    char *verified_contract; /* once admitted: the contract's text, narrowed if need be */
    bool narrowed;
    bool loses_timed_shape; /* so far that an at(...) shape is outside */
    struct strvec notes;    /* sentences for the user, such as why the contract was narrowed */
    json_t *coverage;       /* once admitted against a HIP original: as in the report; or NULL */
    json_t *
        singles; /* once admitted: the names of doubles that were held to a float's tolerance; or NULL */
    json_t *regions; /* once swept: as in the report; or NULL */
    struct verdict_shape *shapes;
    size_t shape_count;
    uint64_t seed; /* GAIA_SEED replays it; never show it to a generator */

    struct buf object; /* the very object file that was evaluated, once it has compiled */
};

void verdict_release(struct verdict *verdict);
/* The shape with this text, or NULL. */
struct verdict_shape *verdict_find(const struct verdict *verdict, const char *text);
/* The same, but a new one is added, which moves the others. It takes the text. */
struct verdict_shape *verdict_shape(struct verdict *verdict, char *text);

/* "failed", "rejected", "accepted" or "outclassed". */
const char *verdict_status_name(enum verdict_status status);
/* "compile", "correctness", "cheat", "benchmark" or "profile". */
const char *verdict_stage_name(enum verdict_stage stage);
/* "none", "simulated" or "measured". */
const char *evidence_name(enum evidence evidence);

/* A new member for a report's `candidates`: status, stage, reason, speedup, times and profile. */
json_t *verdict_to_json(const struct verdict *verdict);
/* Sets a report's evidence, speedup, roofline, verified_contract, coverage, shapes, seed and notes. */
void verdict_fill_report(const struct verdict *verdict, json_t *report);
/* Appends what a generator may learn: the reason, or each timed shape with its profile. */
void verdict_describe(const struct verdict *verdict, const struct gpu *gpu, struct buf *out);

#endif
