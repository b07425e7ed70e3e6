/* OpenAI's Chat Completions, and the servers that imitate it: vLLM, llama.cpp and Ollama. */
#include "agent/model/provider.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

static int add_headers(struct model *model, struct error *err)
{
    model_add_header(model, "openai-organization", "", "OPENAI_ORG_ID");
    model_add_header(model, "openai-project", "", "OPENAI_PROJECT_ID");
    if (model_add_header(model, "authorization", "Bearer ", "OPENAI_API_KEY") ||
        !model->own_endpoint)
        return 0;
    return error_set(err, ERROR_INPUT,
                     "the API key is missing; set OPENAI_API_KEY, or OPENAI_BASE_URL for a server "
                     "of your own");
}

/* OpenAI refuses the old name, and Ollama ignores the new one. */
static const char *token_field(const struct model *model)
{
    if (!settings_is(model->settings, SETTING_MODEL_TOKEN_FIELD, "auto"))
        return settings_text(model->settings, SETTING_MODEL_TOKEN_FIELD);
    return model->own_endpoint ? "max_completion_tokens" : "max_tokens";
}

static void add_message(json_t *messages, const char *role, const char *content)
{
    json_t *message = json_push_object(messages);
    json_put_text(message, "role", role);
    json_put_text(message, "content", content);
}

static json_t *make_request(const struct model *model, const struct model_prompt *prompt,
                            int64_t max_tokens)
{
    json_t *request = json_object();
    json_put_text(request, "model", model->name);
    json_put_int(request, token_field(model), max_tokens);
    json_put_bool(request, "stream", true);
    json_put_bool(json_put_object(request, "stream_options"), "include_usage", true);
    const char *effort = settings_text(model->settings, SETTING_MODEL_EFFORT);
    if (effort && !text_equal(effort, "default"))
        json_put_text(request, "reasoning_effort", effort);
    json_t *messages = json_put_array(request, "messages");
    char *content = xasprintf("%s\n%s", prompt->problem, prompt->task);
    add_message(messages, "system", prompt->system);
    add_message(messages, "user", content);
    free(content);
    return request;
}

static void read_usage(struct attempt *attempt, const json_t *usage)
{
    if (!json_is_object(usage))
        return;
    struct model_usage *counts = &attempt->reply->usage;
    int64_t prompt = 0, cached = 0;
    attempt_read_count(usage, "prompt_tokens", &prompt);
    attempt_read_count(json_object_get(usage, "prompt_tokens_details"), "cached_tokens", &cached);
    attempt_read_count(usage, "completion_tokens", &counts->output);
    counts->cache_read = cached < prompt ? cached : prompt;
    counts->input = prompt - counts->cache_read;
    attempt->usage_is_final = true;
}

static void read_finish(struct attempt *attempt, const char *reason)
{
    if (!reason || !*reason)
        return;
    attempt->ended = true;
    if (text_equal(reason, "length")) {
        attempt_fail(attempt, MODEL_CUT_OFF, "");
    } else if (text_equal(reason, "content_filter")) {
        attempt_fail(attempt, MODEL_REFUSED, "content filter");
    } else if (!text_equal(reason, "stop")) {
        char *detail = xasprintf("it stopped for '%s'", reason);
        attempt_fail(attempt, MODEL_GARBLED, detail);
        attempt->retryable = false;
        free(detail);
    }
}

static void read_event(struct attempt *attempt, const char *name, const json_t *data,
                       const char *text)
{
    const json_t *error = json_object_get(data, "error");
    if (text_starts_with(text, "[DONE]")) {
        attempt->complete = true;
    } else if ((error && !json_is_null(error)) || text_equal(name, "error")) {
        attempt_server_error(attempt, 0, data, text);
    } else if (!data && !*name) {
        attempt_fail(attempt, MODEL_GARBLED, "an event is not JSON");
    }
    const json_t *choice = json_array_get(json_object_get(data, "choices"), 0);
    const json_t *delta = json_object_get(choice, "delta");
    const char *refusal = json_get_text(delta, "refusal");
    attempt_set_model(attempt, json_get_text(data, "model"));
    attempt_add_text(attempt, json_get_text(delta, "content"));
    if (refusal && *refusal)
        attempt_fail(attempt, MODEL_REFUSED, "");
    read_finish(attempt, json_get_text(choice, "finish_reason"));
    read_usage(attempt, json_object_get(data, "usage"));
}

static enum model_outcome classify(const struct server_error *error)
{
    static const struct {
        const char *word; /* the error's type or code */
        enum model_outcome outcome;
    } words[] = {
        {"insufficient_quota", MODEL_SPEND_CAP},
        {"billing_hard_limit_reached", MODEL_SPEND_CAP},
        {"model_not_found", MODEL_UNKNOWN},
        {"invalid_api_key", MODEL_DENIED},
        {"context_length_exceeded", MODEL_CONTEXT_OVERFLOW},
        {"exceed_context_size_error", MODEL_CONTEXT_OVERFLOW},
        {"content_filter", MODEL_REFUSED},
        {"content_policy_violation", MODEL_REFUSED},
    };
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        if (text_equal(error->type, words[i].word) || text_equal(error->code, words[i].word))
            return words[i].outcome;
    if (strstr(error->message, "maximum context length"))
        return MODEL_CONTEXT_OVERFLOW;
    return MODEL_ANSWERED;
}

const struct provider openai_provider = {
    .name = "openai",
    .default_url = "https://api.openai.com/v1",
    .path = "/chat/completions",
    .url_variable = "OPENAI_BASE_URL",
    .headers_variable = "OPENAI_CUSTOM_HEADERS",
    .key_variable = "OPENAI_API_KEY",
    .default_max_tokens = 16000,
    .finish_is_enough = true,
    .add_headers = add_headers,
    .request = make_request,
    .event = read_event,
    .classify = classify,
};
