/*
 * What the agent knows about one kind of GPU: its language, and Markdown entries of knowledge, built
 * in or a team's own. docs/manual/tuning.md has their form.
 */
#ifndef GAIA_AGENT_BACKEND_BACKEND_H
#define GAIA_AGENT_BACKEND_BACKEND_H

#include "eval/verdict.h"
#include "kernel/gpu.h"
#include "kernel/kernel.h"

struct backend {
    const char *name;     /* as a team's knowledge entries name it */
    unsigned families;    /* a bit for each enum gpu_family that it serves */
    const char *folders;  /* under agent/backend/knowledge, separated by spaces */
    const char *language; /* "HIP" or "CUDA" */
    const char *runtime;  /* the prefix of the runtime's names, also used on code fences */
    /* Appends a source in HIP's names in that language; NULL for HIP itself. */
    void (*spell)(const char *source, struct buf *out);
};

/* Every family in the GPU table has a backend. */
const struct backend *backend_for(const struct gpu *gpu);
/* A source, which may use HIP's names, in the GPU's language. Caller frees. */
char *backend_spell(const struct gpu *gpu, const char *source);
/* Appends the product's own numbers, as a Markdown list. */
void backend_describe_gpu(const struct gpu *gpu, struct buf *out);

/* What advice is wanted for. */
struct subject {
    const struct gpu *gpu;
    const char *bound;
    struct strvec traits;
};

/* Sets the bound and the traits, from a kernel's text and its profile on a shape (may be NULL). */
void subject_describe(struct subject *subject, const struct kernel *kernel,
                      const struct verdict_shape *shape);

/* The score of an entry that every prompt carries. */
#define KNOWLEDGE_ALWAYS 100

/* `{0}` is an empty one. */
struct knowledge {
    struct knowledge_entry {
        char *strategy; /* what to try, in a few words; NULL for plain facts */
        char *text;
        unsigned score;
    } * entries; /* the best match first */
    size_t count;
};

/* Adds the entries that suit the subject, with those in `team_dir` (may be NULL). */
int knowledge_load(struct knowledge *knowledge, const struct subject *subject, const char *team_dir,
                   struct error *err);
void knowledge_release(struct knowledge *knowledge);

#endif
