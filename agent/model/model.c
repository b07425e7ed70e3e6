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
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Later ones are cheaper, but may refuse work on kernels, or need the account to retain data. */
#define DEFAULT_ANTHROPIC_MODEL "anthropic:claude-opus-5"
#define RETRIES 2
/* A command says nothing until it is done, and a local server may keep a request in a queue. */
#define HOSTED_PATIENCE 300
#define LOCAL_PATIENCE 900
#define SHORTEST_SECRET 8
#define OLLAMA_PORT ":11434/"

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

/* NULL where it is unset or blank. */
static const char *variable(const char *name)
{
    const char *value = name ? getenv(name) : NULL;
    return value && *text_skip_space(value) ? value : NULL;
}

static void add_secret(struct model *model, const char *value)
{
    SCOPED_TEXT *secret = text_trimmed(value, strlen(value));
    if (strlen(secret) >= SHORTEST_SECRET)
        strvec_push_unique(&model->secrets, secret);
}

/* The secrets are the values that other children are not given. */
static void collect_secrets(struct model *model)
{
    SCOPED(strvec) all = {0}, public = {0};
    process_environment(&all, true);
    process_environment(&public, false);
    for (size_t i = 0; i < all.count; i++) {
        const char *value = strchr(all.items[i], '=');
        if (value && !strvec_contains(&public, all.items[i]) &&
            !text_starts_with(all.items[i], "GAIA_MODEL_"))
            add_secret(model, value + 1);
    }
}

static bool add_header(struct model *model, const struct variable_header *header)
{
    const char *value = variable(header->variable);
    SCOPED_TEXT *trimmed = value ? text_trimmed(value, strlen(value)) : NULL;
    if (value)
        strvec_pushf(&model->headers, "%s%s", header->start, trimmed);
    return value != NULL;
}

static int add_headers(struct model *model, struct error *err)
{
    const struct provider *provider = model->provider;
    strvec_pushl(&model->headers, "content-type: application/json", "accept: text/event-stream",
                 provider->fixed_header, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(provider->keys); i++) {
        model->has_key = model->has_key || add_header(model, &provider->keys[i]);
        add_header(model, &provider->options[i]);
    }
    if (!model->has_key && (provider->needs_key || model->own_endpoint))
        return error_set(err, ERROR_INPUT, "the API key is missing; %s", provider->missing_key);
    const char *lines = variable(provider->headers_variable);
    size_t first = model->headers.count;
    strvec_split(&model->headers, lines ? lines : "", "\r\n");
    for (size_t i = first; i < model->headers.count; i++) {
        const char *colon = strchr(model->headers.items[i], ':');
        if (!colon)
            return error_set(err, ERROR_INPUT, "each line of %s must be 'Name: value'",
                             provider->headers_variable);
        add_secret(model, colon + 1);
        model->has_key = true;
    }
    return 0;
}

static int open_endpoint(struct model *model, struct error *err)
{
    const struct provider *provider = model->provider;
    const char *base = settings_text(model->settings, SETTING_MODEL_URL);
    base = base ? base : variable(provider->url_variable);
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
    model->limit_name = model->own_endpoint ? provider->own_limit_name : "max_tokens";
    const char *effort = settings_text(model->settings, SETTING_MODEL_EFFORT);
    model->effort = !effort                         ? provider->default_effort
                    : text_equal(effort, "default") ? NULL
                                                    : effort;
    return add_headers(model, err);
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
    if ((model->provider && open_endpoint(model, err) < 0) || account_open(model, err) < 0) {
        model_close(model);
        return NULL;
    }
    model->patience = settings_number(settings, SETTING_MODEL_TIMEOUT);
    if (isnan(model->patience))
        model->patience = model->own_endpoint ? HOSTED_PATIENCE : LOCAL_PATIENCE;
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
    if (!model->provider)
        return 1;
    /* Ollama serves one at a time by default, and a request in its queue looks stalled. */
    return strstr(model->url, OLLAMA_PORT) ? 1 : 3;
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

/* Some servers drop what does not fit their context and say nothing. */
static void notice_truncation(struct model *model, const struct model_usage *usage, int64_t guess)
{
    int64_t seen = usage->input + usage->cache_read + usage->cache_write;
    if (!model->own_endpoint && seen >= 1000 && seen <= guess / 2 &&
        !atomic_exchange(&model->warned_of_truncation, true))
        log_warning("the server read only %lld tokens of a longer prompt; raise its context (for "
                    "Ollama, OLLAMA_CONTEXT_LENGTH) or set GAIA_MODEL_CONTEXT",
                    (long long)seen);
}

/* Makes one try within the cap and the deadline. */
static void try_once(struct attempt *attempt)
{
    struct model *model = attempt->model;
    const struct model_prompt *prompt = attempt->prompt;
    struct model_reply *reply = attempt->reply;
    int64_t guess =
        model_guess_tokens(strlen(prompt->system) + strlen(prompt->problem) + strlen(prompt->task));
    double reserved = account_reserve(model, guess, &attempt->max_tokens);
    if (reserved < 0) {
        attempt_fail(attempt, MODEL_OUT_OF_MONEY, "");
        return;
    }
    reply->usage.requests = clock_now() < prompt->deadline && !cleanup_interrupted();
    if (reply->usage.requests)
        (model->provider ? exchange_run : shell_model_run)(attempt);
    else
        attempt_fail(attempt, MODEL_OUT_OF_TIME, "");
    if (model->provider && reply->outcome == MODEL_ANSWERED)
        notice_truncation(model, &reply->usage, guess);
    account_settle(model, reserved, &reply->usage);
}

/* Local reasoning models put their drafts first. The opening tag may be a part of their prompt. */
static void drop_thinking(struct buf *text)
{
    const char *end = strstr(buf_str(text), "</think>");
    if (!end)
        return;
    end += strlen("</think>");
    size_t length = strlen(end);
    memmove(text->data, end, length);
    buf_set_len(text, length);
}

void model_ask(struct model *model, const struct model_prompt *prompt, struct model_reply *reply)
{
    struct model_usage usage = {0};
    struct random rng = {random_secret()};
    for (int retry = 0;; retry++) {
        *reply = (struct model_reply){0};
        struct attempt attempt = {model, prompt, reply, model->max_tokens,
                                  .wait = ldexp(0.5, retry) * (1 - random_unit(&rng) / 4)};
        try_once(&attempt);
        model_usage_add(&usage, &reply->usage);
        if (reply->outcome == MODEL_ANSWERED)
            break;
        buf_release(&reply->text);
        double moment = clock_now() + attempt.wait;
        if (!attempt.retryable || retry == RETRIES || moment > prompt->deadline ||
            !wait_until(moment))
            break;
        log_debug("trying again: %s", reply->error.message);
    }
    reply->usage = usage;
    drop_thinking(&reply->text);
    model_redact(model, &reply->text);
}
