/* OpenAI's Chat Completions, and the servers that imitate it: vLLM, llama.cpp and Ollama. */
#include "agent/model/provider.h"
#include "base/text.h"

#include <stdlib.h>

static json_t *make_request(const struct attempt *attempt)
{
    const struct model_prompt *prompt = attempt->prompt;
    const char *effort = attempt->model->effort;
    SCOPED_TEXT *content = xasprintf("%s\n%s", prompt->problem, prompt->task);
    json_t *request =
        json_pack("{s{sb} s[{ss so} {ss so}]}", "stream_options", "include_usage", true, "messages",
                  "role", "system", "content", json_text(prompt->system), "role", "user", "content",
                  json_text(content));
    if (effort)
        json_put_text(request, "reasoning_effort", effort);
    return request;
}

static void read_usage(struct attempt *attempt, const json_t *usage)
{
    if (!json_is_object(usage))
        return;
    struct model_usage *counts = &attempt->reply->usage;
    const json_t *details = json_object_get(usage, "prompt_tokens_details");
    attempt_read_count(usage, "prompt_tokens", &counts->input);
    attempt_read_count(usage, "completion_tokens", &counts->output);
    attempt_read_count(details, "cached_tokens", &counts->cache_read);
    attempt_read_count(details, "cache_write_tokens", &counts->cache_write);
    int64_t cached = counts->cache_read + counts->cache_write;
    counts->input = counts->input > cached ? counts->input - cached : 0;
    attempt->usage_is_final = true;
}

static void read_event(struct attempt *attempt, const char *name, const json_t *data,
                       const char *text)
{
    const json_t *error = json_object_get(data, "error");
    if (text_starts_with(text, "[DONE]")) {
        attempt->complete = true;
    } else if ((error && !json_is_null(error)) || text_equal(name, "error")) {
        attempt_server_error(attempt, 0, text);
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
    attempt_stop(attempt, json_get_text(choice, "finish_reason"));
    read_usage(attempt, json_object_get(data, "usage"));
}

const struct provider openai_provider = {
    .name = "openai",
    .default_url = "https://api.openai.com/v1",
    .path = "/chat/completions",
    .url_variable = "OPENAI_BASE_URL",
    .headers_variable = "OPENAI_CUSTOM_HEADERS",
    .keys = {{"authorization: Bearer ", "OPENAI_API_KEY"}},
    .options = {{"openai-organization: ", "OPENAI_ORG_ID"},
                {"openai-project: ", "OPENAI_PROJECT_ID"}},
    .missing_key = "set OPENAI_API_KEY, or OPENAI_BASE_URL for a server of your own",
    /* OpenAI refuses the old name, and Ollama ignores the new one. */
    .own_limit_name = "max_completion_tokens",
    .default_max_tokens = 16000,
    .finish_is_enough = true,
    .request = make_request,
    .event = read_event,
};
