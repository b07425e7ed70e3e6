/* Anthropic's Messages API. */
#include "agent/model/provider.h"
#include "base/text.h"

#include <string.h>

static int add_headers(struct model *model, struct error *err)
{
    strvec_push(&model->headers, "anthropic-version: 2023-06-01");
    /* The API refuses a request that carries both. */
    if (model_add_header(model, "x-api-key", "", "ANTHROPIC_API_KEY") ||
        model_add_header(model, "authorization", "Bearer ", "ANTHROPIC_AUTH_TOKEN"))
        return 0;
    return error_set(err, ERROR_INPUT,
                     "the API key is missing; set ANTHROPIC_API_KEY or ANTHROPIC_AUTH_TOKEN");
}

static void add_block(json_t *blocks, const char *text, bool cached)
{
    if (!*text)
        return;
    json_t *block = json_push_object(blocks);
    json_put_text(block, "type", "text");
    json_put_text(block, "text", text);
    if (cached)
        json_put_text(json_put_object(block, "cache_control"), "type", "ephemeral");
}

static json_t *make_request(const struct model *model, const struct model_prompt *prompt,
                            int64_t max_tokens)
{
    json_t *request = json_object();
    json_put_text(request, "model", model->name);
    json_put_int(request, "max_tokens", max_tokens);
    json_put_bool(request, "stream", true);
    const char *effort = settings_text(model->settings, SETTING_MODEL_EFFORT);
    if (!text_equal(effort, "default")) {
        json_put_text(json_put_object(request, "thinking"), "type", "adaptive");
        json_put_text(json_put_object(request, "output_config"), "effort",
                      effort ? effort : "high");
    }
    add_block(json_put_array(request, "system"), prompt->system, true);
    json_t *message = json_push_object(json_put_array(request, "messages"));
    json_put_text(message, "role", "user");
    json_t *content = json_put_array(message, "content");
    add_block(content, prompt->problem, true);
    add_block(content, prompt->task, false);
    return request;
}

/* The counts are cumulative, so later ones replace earlier ones. */
static void read_usage(struct attempt *attempt, const json_t *usage)
{
    struct model_usage *counts = &attempt->reply->usage;
    attempt_read_count(usage, "input_tokens", &counts->input);
    attempt_read_count(usage, "cache_read_input_tokens", &counts->cache_read);
    attempt_read_count(usage, "cache_creation_input_tokens", &counts->cache_write);
    attempt_read_count(usage, "output_tokens", &counts->output);
}

static void read_stop(struct attempt *attempt, const json_t *delta)
{
    const char *reason = json_get_text(delta, "stop_reason");
    if (!reason)
        return;
    attempt->ended = attempt->usage_is_final = true;
    const char *category = json_get_text(json_object_get(delta, "stop_details"), "category");
    struct buf detail = {0};
    if (text_equal(reason, "refusal")) {
        buf_printf(&detail, "category %s", category ? category : "not given");
        attempt_fail(attempt, MODEL_REFUSED, detail.data);
    } else if (text_equal(reason, "max_tokens")) {
        attempt_fail(attempt, MODEL_CUT_OFF, "");
    } else if (text_equal(reason, "model_context_window_exceeded")) {
        attempt_fail(attempt, MODEL_CONTEXT_OVERFLOW, "");
    } else if (!text_equal(reason, "end_turn")) {
        buf_printf(&detail, "it stopped for '%s'", reason);
        attempt_fail(attempt, MODEL_GARBLED, detail.data);
        attempt->retryable = false;
    }
    buf_release(&detail);
}

static void read_event(struct attempt *attempt, const char *name, const json_t *data,
                       const char *text)
{
    const char *type = *name ? name : json_get_text(data, "type");
    const json_t *message = json_object_get(data, "message");
    const json_t *delta = json_object_get(data, "delta");
    const json_t *block = json_object_get(data, "content_block");
    if (text_equal(type, "error")) {
        attempt_server_error(attempt, 0, data, text);
    } else if (!data && (!type || text_starts_with(type, "message_") ||
                         text_starts_with(type, "content_block_"))) {
        attempt_fail(attempt, MODEL_GARBLED, "an event is not JSON");
    } else if (text_equal(type, "message_start")) {
        attempt_set_model(attempt, json_get_text(message, "model"));
        read_usage(attempt, json_object_get(message, "usage"));
    } else if (text_equal(json_get_text(block, "type"), "text")) {
        attempt_add_text(attempt, json_get_text(block, "text"));
    } else if (text_equal(json_get_text(delta, "type"), "text_delta")) {
        attempt_add_text(attempt, json_get_text(delta, "text"));
    } else if (text_equal(type, "message_delta")) {
        read_usage(attempt, json_object_get(data, "usage"));
        read_stop(attempt, delta);
    } else if (text_equal(type, "message_stop")) {
        attempt->complete = true;
    }
}

static enum model_outcome classify(const struct server_error *error)
{
    static const struct {
        const char *type;
        enum model_outcome outcome;
    } types[] = {
        {"invalid_request_error", MODEL_BAD_REQUEST}, {"authentication_error", MODEL_DENIED},
        {"permission_error", MODEL_DENIED},           {"billing_error", MODEL_SPEND_CAP},
        {"not_found_error", MODEL_UNKNOWN},           {"request_too_large", MODEL_CONTEXT_OVERFLOW},
    };
    bool invalid = text_equal(error->type, "invalid_request_error");
    if (text_equal(error->code, "enforced_spend_limit_reached") ||
        (invalid &&
         (strcasestr(error->message, "usage limit") || strcasestr(error->message, "spend limit") ||
          strcasestr(error->message, "credit balance"))))
        return MODEL_SPEND_CAP;
    if (strstr(error->message, "prompt is too long"))
        return MODEL_CONTEXT_OVERFLOW;
    for (size_t i = 0; !error->status && i < ARRAY_SIZE(types); i++)
        if (text_equal(error->type, types[i].type))
            return types[i].outcome;
    return MODEL_ANSWERED;
}

const struct provider anthropic_provider = {
    .name = "anthropic",
    .default_url = "https://api.anthropic.com",
    .path = "/v1/messages",
    .url_variable = "ANTHROPIC_BASE_URL",
    .headers_variable = "ANTHROPIC_CUSTOM_HEADERS",
    .key_variable = "ANTHROPIC_API_KEY",
    .default_max_tokens = 64000,
    .add_headers = add_headers,
    .request = make_request,
    .event = read_event,
    .classify = classify,
};
