/* One call of tune(), as its two halves share it. This header is private to agent/. */
#ifndef GAIA_AGENT_TUNING_H
#define GAIA_AGENT_TUNING_H

#include "agent/search/search.h"
#include "cache/cache.h"

struct tuning {
    const struct tune_request *request;
    struct tune_result *result;
    struct cache_query query;
    struct model *model;      /* NULL where none is named, or it cannot be used */
    struct error model_error; /* why not */
    struct entry seed;        /* a cached result that is being reopened; or zeroed */
    bool original_passed;     /* as a candidate, which shows that the set-up works */
};

/* reuse.c. Fills the result from the cache and returns true, or may set `seed` and return false. */
bool reuse_cached(struct tuning *tuning, bool may_search);

/* tune.c */

/* Opens an evaluator for the request's kernel under `contract`. */
struct evaluator *tuning_open_evaluator(const struct tune_request *request,
                                        const struct contract *contract, struct error *err);
/* Reads a contract for the request's kernel. Release it either way. */
int tuning_parse_contract(const struct tune_request *request, const char *text,
                          struct contract *contract, struct error *err);
/* Whether a model is named and can be asked. It is opened at the first call. */
bool tuning_has_model(struct tuning *tuning);
/* Fills the result from an entry and its report, which it takes. */
void tuning_take_entry(struct tuning *tuning, const struct entry *entry, json_t *report);

#endif
