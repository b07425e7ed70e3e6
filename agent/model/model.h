/* The model that GAIA_MODEL names, behind one call, with the account of what it has cost. */
#ifndef GAIA_AGENT_MODEL_MODEL_H
#define GAIA_AGENT_MODEL_MODEL_H

#include "base/json.h"
#include "base/settings.h"

struct model;

enum model_outcome {
    MODEL_ANSWERED,
    /* This request was lost, but another may do better. */
    MODEL_CUT_OFF,
    MODEL_CONTEXT_OVERFLOW,
    MODEL_TOO_LARGE,
    /* No request should follow any of the rest. One of Gaia's own limits was reached: */
    MODEL_OUT_OF_TIME,
    MODEL_OUT_OF_MONEY,
    /* Asking again is useless, or not allowed: */
    MODEL_REFUSED,
    MODEL_NOT_SET_UP, /* model_open() failed */
    MODEL_DENIED,
    MODEL_UNKNOWN,
    MODEL_SPEND_CAP,
    MODEL_BAD_REQUEST,
    MODEL_STALLED,
    MODEL_GARBLED,
    MODEL_UNAVAILABLE,
};

/* Each request is one turn. The first two parts should be the same from one to the next, so that
 * the provider can cache them. */
struct model_prompt {
    const char *system;
    const char *problem;
    const char *task;
    double deadline; /* on clock_now() */
};

struct model_usage {
    int64_t requests;
    int64_t input, cache_read, cache_write, output; /* tokens; `input` is the uncached part */
    double dollars;                                 /* NAN where the prices are unknown */
};

struct model_reply {
    enum model_outcome outcome;
    struct buf text; /* empty unless answered */
    char model[128]; /* as the server named it, or "" */
    struct model_usage usage;
    struct error error; /* the message for any other outcome */
};

bool model_is_named(const struct settings *settings);
/* For reports and shared entries: a command appears only as its hash. NULL for none. Caller frees. */
char *model_label(const struct settings *settings);

/* Sends nothing. NULL where no model is named, a key is missing or a setting is malformed. */
struct model *model_open(const struct settings *settings, struct error *err);
/* NULL is allowed. */
void model_close(struct model *model);

/* Always fills `reply`, whose text the caller releases. Safe from any thread. */
void model_ask(struct model *model, const struct model_prompt *prompt, struct model_reply *reply);

/* How many requests to make at once. */
unsigned model_parallel(const struct model *model);
/* These three may not be called while a request is in flight. */

/* Counts the usage of an earlier run, in the total and against GAIA_MAX_DOLLARS. */
void model_add_usage(struct model *model, const struct model_usage *usage);
/* Counts more dollars against GAIA_MAX_DOLLARS alone, and returns all that count against it. */
double model_charge(struct model *model, double dollars);
/* Zeros for NULL. */
struct model_usage model_total_usage(const struct model *model);

/* Appends the prompt as one text, as a command receives it. */
void model_prompt_format(const struct model_prompt *prompt, struct buf *out);
/* A high guess at the number of tokens in so many bytes. */
int64_t model_guess_tokens(size_t bytes);

/* "answered", "cut-off", "refused", ... */
const char *model_outcome_name(enum model_outcome outcome);

/* Sets `requests`, `tokens` and `dollars` in a report's object, and reads them back. */
void model_usage_put(const struct model_usage *usage, json_t *object);
struct model_usage model_usage_get(const json_t *object);

#endif
