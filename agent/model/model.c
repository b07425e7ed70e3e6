/* Opens a model from the settings, and asks it under the retry rules of the providers' own SDKs. */
#include "agent/model/provider.h"
#include "base/cleanup.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/log.h"
#include "base/process.h"
#include "base/random.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_ANTHROPIC_MODEL "anthropic:claude-opus-5"
#define RETRIES 2
#define LONGEST_ASKED_WAIT 60.0
#define SHORTEST_SECRET 8

static const struct provider *const providers[] = {&anthropic_provider, &openai_provider};

static const char *full_name(const struct settings *settings)
{
    const char *name = settings_text(settings, SETTING_MODEL);
    return text_equal(name, "anthropic") ? DEFAULT_ANTHROPIC_MODEL : name;
}

bool model_is_named(const struct settings *settings)
{
    return !text_equal(full_name(settings), "none");
}

char *model_label(const struct settings *settings)
{
    const char *name = full_name(settings);
    if (text_starts_with(name, "command:"))
        return xasprintf("command:%.8s", hash_hex(hash_bytes(name, strlen(name))).text);
    return model_is_named(settings) ? xstrdup(name) : NULL;
}

const char *model_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *text_skip_space(value) ? value : NULL;
}

static void add_secret(struct model *model, const char *value)
{
    char *secret = text_trimmed(value, strlen(value));
    if (strlen(secret) >= SHORTEST_SECRET)
        strvec_push_unique(&model->secrets, secret);
    free(secret);
}

/* The secrets are the values that other children are not given. */
static void collect_secrets(struct model *model)
{
    struct strvec all = {0}, public = {0};
    process_environment(&all, true);
    process_environment(&public, false);
    for (size_t i = 0; i < all.count; i++) {
        const char *value = strchr(all.items[i], '=');
        if (value && !strvec_contains(&public, all.items[i]) &&
            !text_starts_with(all.items[i], "GAIA_MODEL_"))
            add_secret(model, value + 1);
    }
    strvec_release(&all);
    strvec_release(&public);
}

bool model_add_header(struct model *model, const char *name, const char *prefix,
                      const char *variable)
{
    const char *value = model_variable(variable);
    if (!value)
        return false;
    char *trimmed = text_trimmed(value, strlen(value));
    strvec_pushf(&model->headers, "%s: %s%s", name, prefix, trimmed);
    free(trimmed);
    return true;
}

static int add_custom_headers(struct model *model, struct error *err)
{
    const char *variable = model->provider->headers_variable, *lines = model_variable(variable);
    size_t first = model->headers.count;
    strvec_split(&model->headers, lines ? lines : "", "\r\n");
    for (size_t i = first; i < model->headers.count; i++) {
        const char *colon = strchr(model->headers.items[i], ':');
        if (!colon)
            return error_set(err, ERROR_INPUT, "each line of %s must be 'Name: value'", variable);
        add_secret(model, colon + 1);
    }
    return 0;
}

static int open_endpoint(struct model *model, struct error *err)
{
    const struct provider *provider = model->provider;
    const char *base = settings_text(model->settings, SETTING_MODEL_URL);
    base = base ? base : model_variable(provider->url_variable);
    base = text_skip_space(base ? base : provider->default_url);
    if (!text_starts_with(base, "http://") && !text_starts_with(base, "https://"))
        return error_set(err, ERROR_INPUT,
                         "the model's address (GAIA_MODEL_URL or %s) must start with http:// or "
                         "https://",
                         provider->url_variable);
    int length = (int)strcspn(base, "? \r\n");
    const char *query = base[length] == '?' ? base + length : "";
    while (base[length - 1] == '/')
        length--;
    model->url = xasprintf("%.*s%s%s", length, base, provider->path, query);
    model->own_endpoint = text_starts_with(model->url, provider->default_url);
    strvec_pushl(&model->headers, "content-type: application/json", "accept: text/event-stream",
                 NULL);
    if (provider->add_headers(model, err) < 0)
        return -1;
    return add_custom_headers(model, err);
}

static int64_t choose_max_tokens(const struct model *model)
{
    double given = settings_number(model->settings, SETTING_MODEL_MAX_TOKENS);
    double context = settings_number(model->settings, SETTING_MODEL_CONTEXT);
    double usual = model->provider ? (double)model->provider->default_max_tokens : 16000;
    return (int64_t)(given >= 1 ? given : context >= 3 ? fmin(usual, context / 3) : usual);
}

struct model *model_open(const struct settings *settings, struct error *err)
{
    if (!model_is_named(settings)) {
        error_set(err, ERROR_INPUT,
                  "no model is set; set GAIA_MODEL to anthropic, openai:NAME or command:CMD");
        return NULL;
    }
    struct model *model = xcalloc(1, sizeof(*model));
    const char *name = full_name(settings);
    model->settings = settings;
    model->name = name + strcspn(name, ":") + 1;
    for (size_t i = 0; i < ARRAY_SIZE(providers); i++)
        if (text_starts_with(name, providers[i]->name))
            model->provider = providers[i];
    model->max_tokens = choose_max_tokens(model);
    pthread_mutex_init(&model->lock, NULL);
    pthread_cond_init(&model->settled, NULL);
    collect_secrets(model);
    if (account_open(model, err) < 0 || (model->provider && open_endpoint(model, err) < 0)) {
        model_close(model);
        return NULL;
    }
    if (model->own_endpoint && !model->priced)
        log_warning("the prices of '%s' are unknown, so GAIA_MAX_DOLLARS cannot limit it; set "
                    "GAIA_MODEL_PRICES",
                    model->name);
    return model;
}

void model_close(struct model *model)
{
    if (!model)
        return;
    free(model->url);
    strvec_release(&model->headers);
    strvec_release(&model->secrets);
    pthread_mutex_destroy(&model->lock);
    pthread_cond_destroy(&model->settled);
    free(model);
}

unsigned model_parallel(const struct model *model)
{
    double given = settings_number(model->settings, SETTING_MODEL_PARALLEL);
    if (given >= 1)
        return (unsigned)fmin(given, 16);
    /* A command may keep state between calls, so it gets one at a time unless told otherwise. */
    return model->provider ? 3 : 1;
}

void model_prompt_format(const struct model_prompt *prompt, struct buf *out)
{
    buf_printf(out, "%s\n%s\n%s", prompt->system, prompt->problem, prompt->task);
}

int64_t model_guess_tokens(size_t bytes)
{
    return (int64_t)(bytes * 2 / 5) + 1;
}

static bool wait_until(double moment)
{
    while (!cleanup_interrupted() && clock_now() < moment)
        clock_sleep(fmin(0.1, moment - clock_now()));
    return !cleanup_interrupted();
}

static double retry_wait(int retry, double asked)
{
    if (asked >= 0 && asked <= LONGEST_ASKED_WAIT)
        return asked;
    struct random rng = {random_secret()};
    return ldexp(0.5, retry) * (1 - random_unit(&rng) / 4);
}

/* Some servers drop what does not fit their context and say nothing. */
static void notice_truncation(struct model *model, const struct model_usage *usage, int64_t guess)
{
    int64_t seen = usage->input + usage->cache_read + usage->cache_write;
    if (model->own_endpoint || seen < 1000 || seen > guess / 2)
        return;
    pthread_mutex_lock(&model->lock);
    if (!model->warned_of_truncation)
        log_warning("the server read only %lld tokens of a longer prompt; raise its context (for "
                    "Ollama, OLLAMA_CONTEXT_LENGTH) or set GAIA_MODEL_CONTEXT",
                    (long long)seen);
    model->warned_of_truncation = true;
    pthread_mutex_unlock(&model->lock);
}

/* Makes one try within the cap and the deadline. Returns the wait that the server asked for. */
static double try_once(struct model *model, const struct model_prompt *prompt,
                       struct attempt *attempt)
{
    struct model_reply *reply = attempt->reply;
    int64_t guess =
        model_guess_tokens(strlen(prompt->system) + strlen(prompt->problem) + strlen(prompt->task));
    double reserved = account_reserve(model, guess, &attempt->max_tokens), asked = -1;
    if (reserved < 0) {
        attempt_fail(attempt, MODEL_OUT_OF_MONEY, "");
        return asked;
    }
    double timeout = settings_number(model->settings, SETTING_MODEL_TIMEOUT);
    if (prompt->deadline > 0)
        timeout = fmin(timeout > 0 ? timeout : INFINITY, prompt->deadline - clock_now());
    if ((prompt->deadline > 0 && timeout <= 0) || cleanup_interrupted()) {
        attempt_fail(attempt, MODEL_OUT_OF_TIME, "");
    } else {
        reply->usage.requests = 1;
        asked = (model->provider ? exchange_run : shell_model_run)(attempt, prompt, timeout);
    }
    if (model->provider && reply->outcome == MODEL_ANSWERED)
        notice_truncation(model, &reply->usage, guess);
    account_settle(model, reserved, &reply->usage);
    return asked;
}

void model_ask(struct model *model, const struct model_prompt *prompt, struct model_reply *reply)
{
    struct model_usage usage = {0};
    for (int retry = 0;; retry++) {
        *reply = (struct model_reply){0};
        struct attempt attempt = {.model = model, .reply = reply, .max_tokens = model->max_tokens};
        double asked = try_once(model, prompt, &attempt);
        model_usage_add(&usage, &reply->usage);
        if (reply->outcome == MODEL_ANSWERED)
            break;
        buf_release(&reply->text);
        double moment = clock_now() + retry_wait(retry, asked);
        if (!attempt.retryable || retry == RETRIES ||
            (prompt->deadline > 0 && moment > prompt->deadline) || !wait_until(moment))
            break;
        log_debug("trying again: %s", reply->error.message);
    }
    reply->usage = usage;
    model_redact(model, &reply->text);
}
