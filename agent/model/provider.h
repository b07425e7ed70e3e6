/* What the files of agent/model/ share: the open model, and what a wire protocol must supply. */
#ifndef GAIA_AGENT_MODEL_PROVIDER_H
#define GAIA_AGENT_MODEL_PROVIDER_H

#include "agent/model/model.h"
#include "base/strvec.h"

#include <pthread.h>

enum {
    MODEL_MAX_ANSWER_BYTES = 2 << 20,
};

/* Dollars a million tokens. */
struct prices {
    double input, output, cache_read, cache_write;
};

struct model {
    const struct settings *settings;
    const struct provider *provider; /* NULL for a command */
    const char *name;                /* the model's id, or the command */
    char *url;
    bool own_endpoint; /* the provider's own service, not a compatible server */
    struct strvec headers;
    struct strvec secrets; /* taken out of everything that comes back */
    int64_t max_tokens;
    bool priced;
    struct prices prices;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t settled;
    struct model_usage usage;
    double reserved; /* the most that the requests in flight can cost */
    unsigned in_flight;
    bool warned_of_truncation;
};

/* One try at a request. */
struct attempt {
    const struct model *model;
    struct model_reply *reply;
    int64_t max_tokens;
    bool ended;     /* the model said why it stopped, or the server reported an error */
    bool complete;  /* the stream reached its end */
    bool retryable; /* of a failure */
    bool usage_is_final;
};

/* An error as a server reports it, in a reply's body or in the stream. No string is NULL. */
struct server_error {
    int status; /* 0 inside a stream */
    const char *type, *code, *message;
};

struct provider {
    const char *name;
    const char *default_url, *path;
    const char *url_variable, *headers_variable, *key_variable;
    int64_t default_max_tokens;
    bool finish_is_enough; /* some servers close the stream without its last event */
    int (*add_headers)(struct model *model, struct error *err);
    json_t *(*request)(const struct model *model, const struct model_prompt *prompt,
                       int64_t max_tokens);
    /* `data` is NULL where the event's `text` is not JSON. */
    void (*event)(struct attempt *attempt, const char *name, const json_t *data, const char *text);
    /* The outcome for an error that its status alone does not explain; else MODEL_ANSWERED. */
    enum model_outcome (*classify)(const struct server_error *error);
};

extern const struct provider anthropic_provider, openai_provider;

/* Ends the attempt with the outcome's message and `detail`, unless it has already failed. */
void attempt_fail(struct attempt *attempt, enum model_outcome outcome, const char *detail);
/* The same for an error from the server: `body` where it is JSON, or else `text`. */
void attempt_server_error(struct attempt *attempt, int status, const json_t *body,
                          const char *text);
/* NULL is allowed. */
void attempt_add_text(struct attempt *attempt, const char *text);
void attempt_set_model(struct attempt *attempt, const char *name);
/* Overwrites `*count` where `usage` has a sane value for `key`. */
void attempt_read_count(const json_t *usage, const char *key, int64_t *count);

/* These make one try, and return the seconds that the server asked to wait, or -1. */
double exchange_run(struct attempt *attempt, const struct model_prompt *prompt, double timeout);
double shell_model_run(struct attempt *attempt, const struct model_prompt *prompt, double timeout);

/* Replaces each secret in `text`. */
void model_redact(const struct model *model, struct buf *text);
/* A variable's value, or NULL where it is unset or blank. */
const char *model_variable(const char *name);
/* Adds "NAME: PREFIXVALUE" where the variable is set, and says whether it was. */
bool model_add_header(struct model *model, const char *name, const char *prefix,
                      const char *variable);

/* Sets `prices` and `priced`, from GAIA_MODEL_PRICES or the built-in list. */
int account_open(struct model *model, struct error *err);
/*
 * Sets aside the most that a request can cost, and returns it; -1 if too little is left. It lowers
 * `*max_tokens` to what can be paid for, and may wait for the requests in flight.
 */
double account_reserve(struct model *model, int64_t prompt_tokens, int64_t *max_tokens);
/* Prices `usage`, and books it in place of the reservation. */
void account_settle(struct model *model, double reserved, struct model_usage *usage);

#endif
