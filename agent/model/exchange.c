/* One streamed request over HTTP, for either protocol. */
#include "agent/model/provider.h"
#include "agent/model/sse.h"
#include "base/clock.h"
#include "base/http.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define CONNECT_SECONDS 15
/* Faster than any hosted model that thinks. */
#define MOST_TOKENS_A_SECOND 200
#define CONTEXT_IS "maximum context length is "

static void on_event(void *context, const char *name, const char *text)
{
    struct attempt *attempt = context;
    if (attempt->complete)
        return;
    attempt->events++;
    json_auto_t *data = json_parse(text, strlen(text), NULL);
    attempt->model->provider->event(attempt, name, json_is_object(data) ? data : NULL, text);
}

static int on_data(void *context, const char *data, size_t size)
{
    struct sse *sse = context;
    sse_feed(sse, data, size);
    const struct attempt *attempt = sse->context;
    /* After a refusal or a cut-off the counts of tokens are still to come. */
    enum model_outcome outcome = attempt->reply->outcome;
    return attempt->complete || outcome == MODEL_TOO_LARGE || outcome > MODEL_REFUSED;
}

static void read_retry_advice(struct attempt *attempt, const struct http_response *response)
{
    const char *milliseconds = http_header(response, "retry-after-ms");
    const char *after = http_header(response, "retry-after");
    const char *advice = http_header(response, "x-should-retry");
    double value;
    struct tm date = {0};
    if (milliseconds && text_to_double(milliseconds, &value))
        attempt->wait = value / 1000;
    else if (after && text_to_double(after, &value))
        attempt->wait = value;
    else if (after && strptime(after, "%a, %d %b %Y %H:%M:%S GMT", &date))
        attempt->wait = difftime(timegm(&date), time(NULL));
    if (advice && response->status / 100 != 2 && attempt->reply->outcome != MODEL_REFUSED)
        attempt->retryable = text_equal(advice, "true");
}

/* Where an error names a default of Gaia's that this server does not take, the next try does better. */
static void adapt(struct attempt *attempt, const char *message)
{
    struct model *model = attempt->model;
    const char *context = strstr(message, CONTEXT_IS);
    int64_t room = context ? strtoll(context + strlen(CONTEXT_IS), NULL, 10) / 3 : 0;
    if (room > 0 && room < attempt->max_tokens)
        model->max_tokens = room;
    else if (strstr(message, "Use 'max_completion_tokens'"))
        model->limit_name = "max_completion_tokens";
    else if (!settings_text(model->settings, SETTING_MODEL_EFFORT) &&
             (strstr(message, "adaptive thinking") || strstr(message, "effort parameter")))
        model->effort = NULL;
    else
        return;
    attempt->retryable = true;
    attempt->wait = 0;
}

static void read_fault(struct attempt *attempt, enum http_fault fault, const char *message)
{
    if (fault == HTTP_STOPPED ||
        (fault == HTTP_TIMED_OUT && clock_now() >= attempt->prompt->deadline - 0.05))
        attempt_fail(attempt, MODEL_OUT_OF_TIME, "");
    else if (fault == HTTP_TIMED_OUT)
        attempt_fail(attempt, MODEL_STALLED, "the reply stalled (see GAIA_MODEL_TIMEOUT)");
    else
        attempt_fail(attempt,
                     fault == HTTP_TOO_LARGE     ? MODEL_TOO_LARGE
                     : fault == HTTP_BAD_REQUEST ? MODEL_BAD_REQUEST
                     : fault == HTTP_BROKEN      ? MODEL_GARBLED
                                                 : MODEL_UNAVAILABLE,
                     message);
}

/* A stream that breaks is paid for all the same, and so is thinking that it never showed. */
static void estimate_usage(struct attempt *attempt, size_t request_bytes, double seconds)
{
    struct model_usage *usage = &attempt->reply->usage;
    double hidden = attempt->reply->outcome == MODEL_ANSWERED ? 0 : seconds * MOST_TOKENS_A_SECOND;
    double shown =
        fmax((double)usage->output, (double)model_guess_tokens(attempt->reply->text.len));
    usage->output = (int64_t)fmax(shown, fmin(hidden, (double)attempt->max_tokens));
    if (usage->input + usage->cache_read + usage->cache_write == 0)
        usage->input = model_guess_tokens(request_bytes);
}

static void format_request(const struct attempt *attempt, struct buf *body)
{
    const struct model *model = attempt->model;
    json_auto_t *json = json_pack("{so sI sb}", "model", json_text(model->name), model->limit_name,
                                  (json_int_t)attempt->max_tokens, "stream", true);
    json_object_update_new(json, model->provider->request(attempt));
    json_format(json, false, body);
}

void exchange_run(struct attempt *attempt)
{
    const struct model *model = attempt->model;
    SCOPED(buf) body = {0};
    format_request(attempt, &body);
    struct sse sse = {.on_event = on_event, .context = attempt};
    double start = clock_now();
    struct http_request request = {
        .url = model->url,
        .headers = &model->headers,
        .body = body.data,
        .body_size = body.len,
        .timeout = fmax(attempt->prompt->deadline - start, 0.001),
        .connect_timeout = CONNECT_SECONDS,
        .idle_timeout = model->patience,
        .on_data = on_data,
        .context = &sse,
    };
    struct http_response response;
    struct error err = {0};
    int status = http_send(&request, &response, &err);
    if (status < 0 && !attempt->complete)
        read_fault(attempt, response.fault, err.message);
    sse_finish(&sse);
    if (status == 0 && response.status / 100 != 2)
        attempt_server_error(attempt, response.status, buf_str(&response.body));
    else if (!attempt->ended || !(attempt->complete || model->provider->finish_is_enough))
        attempt_fail(attempt, MODEL_GARBLED,
                     attempt->events ? "the stream ended early" : "it is not an event stream");
    if (attempt->events && !attempt->usage_is_final)
        estimate_usage(attempt, body.len, clock_now() - start);
    read_retry_advice(attempt, &response);
    if (response.status == 400 && attempt->reply->outcome != MODEL_REFUSED)
        adapt(attempt, attempt->reply->error.message);
    http_response_release(&response);
}
