/* How one try at a request ends: each outcome's message, and the errors that servers report. */
#include "agent/model/provider.h"
#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define LONGEST_DETAIL 400

static const struct {
    const char *name, *message;
} outcomes[] = {
    [MODEL_ANSWERED] = {"answered", ""},
    [MODEL_CUT_OFF] = {"cut-off", "the model's reply was cut off at its token limit (see "
                                  "GAIA_MODEL_MAX_TOKENS)"},
    [MODEL_CONTEXT_OVERFLOW] = {"context-overflow", "the prompt does not fit the model's context "
                                                    "(see GAIA_MODEL_CONTEXT)"},
    [MODEL_TOO_LARGE] = {"too-large", "the model's reply is too large"},
    [MODEL_OUT_OF_TIME] = {"out-of-time", "the time budget ran out before the model answered"},
    [MODEL_OUT_OF_MONEY] = {"out-of-money", "another request could pass the dollar budget "
                                            "(GAIA_MAX_DOLLARS)"},
    [MODEL_REFUSED] = {"refused", "the model refused the request, which is not sent again"},
    [MODEL_NOT_SET_UP] = {"not-set-up", "the model is not set up"},
    [MODEL_DENIED] = {"denied", "the server did not accept the API key"},
    [MODEL_UNKNOWN] = {"unknown-model", "unknown model or address (see GAIA_MODEL)"},
    [MODEL_SPEND_CAP] = {"spend-cap", "the account has reached its spend cap or has no credit"},
    [MODEL_BAD_REQUEST] = {"bad-request", "the server rejected the request"},
    [MODEL_STALLED] = {"stalled", "the model timed out"},
    [MODEL_GARBLED] = {"garbled", "the model's reply was malformed or incomplete"},
    [MODEL_UNAVAILABLE] = {"unavailable", "the model is unavailable"},
};

/* What servers of either protocol say: a reason to stop, or the type or code of an error. */
static const struct {
    const char *word;
    enum model_outcome outcome;
} words[] = {
    {"end_turn", MODEL_ANSWERED},
    {"stop", MODEL_ANSWERED},
    {"max_tokens", MODEL_CUT_OFF},
    {"length", MODEL_CUT_OFF},
    {"model_context_window_exceeded", MODEL_CONTEXT_OVERFLOW},
    {"context_length_exceeded", MODEL_CONTEXT_OVERFLOW},
    {"exceed_context_size_error", MODEL_CONTEXT_OVERFLOW},
    {"request_too_large", MODEL_CONTEXT_OVERFLOW},
    {"content_filter", MODEL_REFUSED},
    {"content_policy_violation", MODEL_REFUSED},
    {"authentication_error", MODEL_DENIED},
    {"permission_error", MODEL_DENIED},
    {"invalid_api_key", MODEL_DENIED},
    {"not_found_error", MODEL_UNKNOWN},
    {"model_not_found", MODEL_UNKNOWN},
    {"billing_error", MODEL_SPEND_CAP},
    {"billing_hard_limit_reached", MODEL_SPEND_CAP},
    {"enforced_spend_limit_reached", MODEL_SPEND_CAP},
    {"insufficient_quota", MODEL_SPEND_CAP},
};

static enum model_outcome outcome_of(const char *word, enum model_outcome fallback)
{
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        if (text_equal(word, words[i].word))
            return words[i].outcome;
    return fallback;
}

const char *model_outcome_name(enum model_outcome outcome)
{
    return outcomes[outcome].name;
}

void model_redact(const struct model *model, struct buf *text)
{
    for (size_t i = 0; i < model->secrets.count; i++) {
        const char *secret = model->secrets.items[i], *rest = buf_str(text);
        struct buf clean = {0};
        for (const char *hit; (hit = strstr(rest, secret)); rest = hit + strlen(secret)) {
            buf_add(&clean, rest, (size_t)(hit - rest));
            buf_puts(&clean, "[redacted]");
        }
        buf_puts(&clean, rest);
        buf_release(text);
        *text = clean;
    }
}

void attempt_fail(struct attempt *attempt, enum model_outcome outcome, const char *detail)
{
    struct model_reply *reply = attempt->reply;
    if (reply->outcome != MODEL_ANSWERED)
        return;
    SCOPED(buf) line = {0};
    text_add_printable(&line, detail);
    model_redact(attempt->model, &line);
    for (size_t i = 0; i < line.len; i++)
        if (line.data[i] == '\n')
            line.data[i] = ' ';
    SCOPED_TEXT *trimmed = text_trimmed(buf_str(&line), line.len);
    error_set(&reply->error, ERROR_SYSTEM, "%s%s%.*s", outcomes[outcome].message,
              *trimmed ? ": " : "", LONGEST_DETAIL, trimmed);
    reply->outcome = outcome;
    attempt->ended = true;
    attempt->retryable = attempt->model->provider && outcome >= MODEL_STALLED;
}

void attempt_stop(struct attempt *attempt, const char *reason)
{
    if (!reason || !*reason)
        return;
    enum model_outcome outcome = outcome_of(reason, MODEL_GARBLED);
    SCOPED_TEXT *detail = xasprintf("it stopped for '%s'", reason);
    if (outcome != MODEL_ANSWERED)
        attempt_fail(attempt, outcome, outcome == MODEL_GARBLED ? detail : "");
    attempt->ended = true;
    attempt->retryable &= outcome == MODEL_ANSWERED;
}

/* For an error with no telling type or code. */
static enum model_outcome classify(int status, const char *message)
{
    if (strstr(message, "prompt is too long") || strstr(message, "maximum context length") ||
        status == 413)
        return MODEL_CONTEXT_OVERFLOW;
    bool names_limit = strcasestr(message, "usage limit") || strcasestr(message, "spend limit") ||
                       strcasestr(message, "credit balance");
    if (status == 402 || (status == 400 && names_limit))
        return MODEL_SPEND_CAP;
    if (status == 401 || status == 403)
        return MODEL_DENIED;
    if (status == 404)
        return MODEL_UNKNOWN;
    bool passes = !status || status == 408 || status == 409 || status == 429 || status >= 500;
    return passes ? MODEL_UNAVAILABLE : MODEL_BAD_REQUEST;
}

void attempt_server_error(struct attempt *attempt, int status, const char *text)
{
    /* Most servers nest the error; some give a string there, and some do not nest it. */
    json_t *body = json_parse(text, strlen(text), NULL), *nested = json_object_get(body, "error");
    const json_t *fields = json_is_object(nested) ? nested : body;
    const char *message = json_get_text(fields, "message"), *type = json_get_text(fields, "type");
    message = message ? message : json_is_string(nested) ? json_string_value(nested) : text;
    bool invalid = !status && text_equal(type, "invalid_request_error");
    enum model_outcome outcome = outcome_of(type, classify(invalid ? 400 : status, message));
    outcome = outcome_of(json_get_text(fields, "code"), outcome);
    outcome = outcome_of(json_get_text(json_object_get(fields, "details"), "error_code"), outcome);

    SCOPED(buf) detail = {0};
    if (outcome == MODEL_UNKNOWN)
        buf_printf(&detail, "'%s': ", attempt->model->name);
    if (outcome == MODEL_DENIED)
        buf_printf(&detail, "check %s: ", attempt->model->provider->keys[0].variable);
    if (status)
        buf_printf(&detail, "HTTP %d%s", status, *message ? ": " : "");
    buf_puts(&detail, message);
    attempt_fail(attempt, outcome == MODEL_ANSWERED ? MODEL_GARBLED : outcome, buf_str(&detail));
    json_decref(body);
}

void attempt_add_text(struct attempt *attempt, const char *text)
{
    if (!text)
        return;
    if (attempt->reply->text.len + strlen(text) > MODEL_MAX_ANSWER_BYTES)
        attempt_fail(attempt, MODEL_TOO_LARGE, "over 2 MiB");
    else
        buf_puts(&attempt->reply->text, text);
}

void attempt_set_model(struct attempt *attempt, const char *name)
{
    if (!name || *attempt->reply->model)
        return;
    SCOPED(buf) clean = {0};
    text_add_printable(&clean, name);
    model_redact(attempt->model, &clean);
    snprintf(attempt->reply->model, sizeof(attempt->reply->model), "%s", buf_str(&clean));
}

void attempt_read_count(const json_t *usage, const char *key, int64_t *count)
{
    int64_t value = json_get_int(usage, key, -1);
    if (value >= 0 && value <= INT32_MAX)
        *count = value;
}
