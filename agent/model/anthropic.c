/* Anthropic's Messages API. */
#include "agent/model/provider.h"
#include "base/text.h"

#include <stdlib.h>

static json_t *cached_block(const char *text)
{
    return json_pack("{ss so s{ss}}", "type", "text", "text", json_text(text), "cache_control",
                     "type", "ephemeral");
}

static json_t *make_request(const struct attempt *attempt)
{
    const struct model_prompt *prompt = attempt->prompt;
    const char *effort = attempt->model->effort;
    json_t *request =
        json_pack("{s[o] s[{ss s[o {ss so}]}]}", "system", cached_block(prompt->system), "messages",
                  "role", "user", "content", cached_block(prompt->problem), "type", "text", "text",
                  json_text(prompt->task));
    if (effort) {
        json_put_text(json_put_object(request, "thinking"), "type", "adaptive");
        json_put_text(json_put_object(request, "output_config"), "effort", effort);
    }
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
    const char *category = json_get_text(json_object_get(delta, "stop_details"), "category");
    SCOPED_TEXT *detail = xasprintf("category %s", category ? category : "not given");
    if (text_equal(reason, "refusal"))
        attempt_fail(attempt, MODEL_REFUSED, detail);
    attempt_stop(attempt, reason);
    attempt->usage_is_final |= reason != NULL;
}

static void read_event(struct attempt *attempt, const char *name, const json_t *data,
                       const char *text)
{
    const char *type = *name ? name : json_get_text(data, "type");
    const json_t *message = json_object_get(data, "message");
    const json_t *delta = json_object_get(data, "delta");
    const json_t *block = json_object_get(data, "content_block");
    if (text_equal(type, "error")) {
        attempt_server_error(attempt, 0, text);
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

const struct provider anthropic_provider = {
    .name = "anthropic",
    .default_url = "https://api.anthropic.com",
    .path = "/v1/messages",
    .url_variable = "ANTHROPIC_BASE_URL",
    .headers_variable = "ANTHROPIC_CUSTOM_HEADERS",
    .fixed_header = "anthropic-version: 2023-06-01",
    .keys = {{"x-api-key: ", "ANTHROPIC_API_KEY"},
             {"authorization: Bearer ", "ANTHROPIC_AUTH_TOKEN"}},
    .needs_key = true,
    .missing_key = "set ANTHROPIC_API_KEY or ANTHROPIC_AUTH_TOKEN",
    .own_limit_name = "max_tokens",
    .default_effort = "high",
    .default_max_tokens = 64000,
    .request = make_request,
    .event = read_event,
};
