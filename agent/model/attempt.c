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

const char *model_outcome_name(enum model_outcome outcome)
{
    return outcomes[outcome].name;
}

bool model_outcome_is_final(enum model_outcome outcome)
{
    return outcome >= MODEL_OUT_OF_TIME;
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
    struct buf line = {0};
    text_add_printable(&line, detail);
    model_redact(attempt->model, &line);
    for (size_t i = 0; i < line.len; i++)
        if (line.data[i] == '\n')
            line.data[i] = ' ';
    char *trimmed = text_trimmed(buf_str(&line), line.len);
    error_set(&reply->error, ERROR_SYSTEM, "%s%s%.*s", outcomes[outcome].message,
              *trimmed ? ": " : "", LONGEST_DETAIL, trimmed);
    free(trimmed);
    buf_release(&line);
    reply->outcome = outcome;
    attempt->ended = true;
    attempt->retryable = attempt->model->provider && outcome >= MODEL_STALLED;
}

static enum model_outcome classify_status(int status)
{
    switch (status) {
    case 401:
    case 403:
        return MODEL_DENIED;
    case 402:
        return MODEL_SPEND_CAP;
    case 404:
        return MODEL_UNKNOWN;
    case 413:
        return MODEL_CONTEXT_OVERFLOW;
    case 0:
    case 408:
    case 409:
    case 429:
        return MODEL_UNAVAILABLE;
    default:
        return status >= 500 ? MODEL_UNAVAILABLE : MODEL_BAD_REQUEST;
    }
}

static const char *text_or(const char *text, const char *fallback)
{
    return text ? text : fallback;
}

void attempt_server_error(struct attempt *attempt, int status, const json_t *body, const char *text)
{
    /* Most servers nest the error; some give a string there, and some do not nest it. */
    const json_t *nested = json_object_get(body, "error");
    const json_t *fields = json_is_object(nested) ? nested : body;
    const char *code = json_get_text(json_object_get(fields, "details"), "error_code");
    struct server_error error = {
        .status = status,
        .type = text_or(json_get_text(fields, "type"), ""),
        .code = text_or(code, text_or(json_get_text(fields, "code"), "")),
        .message =
            text_or(json_get_text(fields, "message"), text_or(json_string_value(nested), text)),
    };
    const struct model *model = attempt->model;
    enum model_outcome outcome = model->provider->classify(&error);
    if (outcome == MODEL_ANSWERED)
        outcome = classify_status(status);

    struct buf detail = {0};
    if (outcome == MODEL_UNKNOWN)
        buf_printf(&detail, "'%s': ", model->name);
    if (outcome == MODEL_DENIED)
        buf_printf(&detail, "check %s: ", model->provider->key_variable);
    if (status)
        buf_printf(&detail, "HTTP %d%s", status, *error.message ? ": " : "");
    buf_puts(&detail, error.message);
    attempt_fail(attempt, outcome, buf_str(&detail));
    buf_release(&detail);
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
    struct buf clean = {0};
    text_add_printable(&clean, name);
    model_redact(attempt->model, &clean);
    snprintf(attempt->reply->model, sizeof(attempt->reply->model), "%s", buf_str(&clean));
    buf_release(&clean);
}

void attempt_read_count(const json_t *usage, const char *key, int64_t *count)
{
    int64_t value = json_get_int(usage, key, -1);
    if (value >= 0 && value <= INT32_MAX)
        *count = value;
}
