/* The knowledge base: Markdown entries, built in or a team's own. docs/manual/tuning.md has their form. */
#ifndef GAIA_AGENT_BACKEND_KNOWLEDGE_H
#define GAIA_AGENT_BACKEND_KNOWLEDGE_H

#include "agent/backend/backend.h"
#include "base/error.h"
#include "base/strvec.h"

struct kernel;
struct profile;

struct knowledge_entry {
    char *strategy; /* what to try, in a few words; NULL for plain facts */
    char *text;
    bool always;
    bool from_team;
    struct strvec bounds, traits;
    unsigned score; /* set by knowledge_rank() */
};

/* `{0}` is an empty one. */
struct knowledge {
    struct knowledge_entry *entries;
    size_t count;
};

/* Loads the entries for a GPU, and those in `team_dir` (may be NULL). Release it either way. */
int knowledge_load(struct knowledge *knowledge, const struct gpu *gpu, const char *team_dir,
                   struct error *err);
void knowledge_release(struct knowledge *knowledge);

/* Keeps the entries that match the traits or the bound, best match first. */
void knowledge_rank(struct knowledge *knowledge, const struct strvec *traits, const char *bound);

/* Pushes the words that describe a kernel, from its text and its profile (may be NULL). */
void knowledge_find_traits(const struct kernel *kernel, const struct profile *profile,
                           struct strvec *traits);

#endif
