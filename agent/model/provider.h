/* What the files of agent/model/ share: the open model, and what a wire protocol must supply. */
#ifndef GAIA_AGENT_MODEL_PROVIDER_H
#define GAIA_AGENT_MODEL_PROVIDER_H

#include "agent/model/model.h"

#include <pthread.h>

#define MODEL_MAX_ANSWER_BYTES ((size_t)2 << 20)

struct model {
    const struct settings *settings;
    const struct provider *provider; /* NULL for a command */
    const char *name;                /* the model's id, or the command */
    char *url;
    bool own_endpoint; /* the provider's own service, not a compatible server */
    bool has_key;
    struct strvec headers;
    struct strvec secrets; /* taken out of everything that comes back */
    double patience;       /* the seconds for which it may send nothing */
    double prices[4];      /* dollars a million tokens: input, output, cache read and cache write */
    bool priced;           /* they are the model's own, and no cautious guess */

    /* What a server's errors may correct. */
    _Atomic int64_t max_tokens;
    const char *_Atomic limit_name; /* what the request calls that number */
    const char *_Atomic effort;     /* or NULL */
    _Atomic bool warned_of_truncation;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t settled;
    struct model_usage usage;
    double spent;    /* against the cap */
    double reserved; /* the most that the requests in flight can cost */
    unsigned in_flight;
};

/* One try at a request. */
struct attempt {
    struct model *model;
    const struct model_prompt *prompt;
    struct model_reply *reply;
    int64_t max_tokens;
    size_t events;
    bool ended;     /* the model said why it stopped, or the server reported an error */
    bool complete;  /* the stream reached its end */
    bool retryable; /* of a failure */
    double wait;    /* the seconds before a retry */
    bool usage_is_final;
};

struct provider {
    const char *name;
    const char *default_url, *path;
    const char *url_variable, *headers_variable;
    const char *fixed_header; /* or NULL */
    /* Headers that end in a variable's value. Only the first key that is set is sent. */
    struct variable_header {
        const char *start, *variable;
    } keys[2], options[2];
    bool needs_key; /* even behind another address */
    const char *missing_key, *own_limit_name, *default_effort;
    int64_t default_max_tokens;
    bool finish_is_enough; /* some servers close the stream without its last event */
    json_t *(*request)(const struct attempt *attempt);
    /* `data` is NULL where the event's `text` is not JSON. */
    void (*event)(struct attempt *attempt, const char *name, const json_t *data, const char *text);
};

extern const struct provider anthropic_provider, openai_provider;

/* Ends the attempt with the outcome's message and any `detail`, unless it has already failed. */
void attempt_fail(struct attempt *attempt, enum model_outcome outcome, const char *detail);
/* The same for an error from the server, whose `status` is 0 inside a stream. */
void attempt_server_error(struct attempt *attempt, int status, const char *text);
/* These three take what an event holds, and do nothing for NULL. */
void attempt_stop(struct attempt *attempt, const char *reason);
void attempt_add_text(struct attempt *attempt, const char *text);
void attempt_set_model(struct attempt *attempt, const char *name);
/* Overwrites `*count` where `usage` has a sane value for `key`. */
void attempt_read_count(const json_t *usage, const char *key, int64_t *count);

/* These make the try: over HTTP, or by running a command. */
void exchange_run(struct attempt *attempt);
void shell_model_run(struct attempt *attempt);

/* Replaces each secret in `text`. */
void model_redact(const struct model *model, struct buf *text);

/* Sets `prices` and `priced`, once the endpoint is known. */
int account_open(struct model *model, struct error *err);
/*
 * Sets aside the most that a request can cost, and returns it; -1 if too little is left. It lowers
 * `*max_tokens` to what can be paid for, and may wait for the requests in flight.
 */
double account_reserve(struct model *model, int64_t prompt_tokens, int64_t *max_tokens);
/* Prices `usage`, and books it in place of the reservation. */
void account_settle(struct model *model, double reserved, struct model_usage *usage);
void model_usage_add(struct model_usage *total, const struct model_usage *part);

#endif
