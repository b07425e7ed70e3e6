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
/* An event wraps each few bytes of text in a few hundred. */
#define MAX_STREAM_BYTES (64 << 20)

struct exchange {
    struct attempt *attempt;
    struct sse sse;
    size_t events;
};

static void on_event(void *context, const char *name, const char *text)
{
    struct exchange *exchange = context;
    struct attempt *attempt = exchange->attempt;
    if (attempt->complete)
        return;
    exchange->events++;
    json_t *data = json_parse(text, strlen(text), NULL);
    attempt->model->provider->event(attempt, name, json_is_object(data) ? data : NULL, text);
    json_decref(data);
}

static int on_data(void *context, const char *data, size_t size)
{
    struct exchange *exchange = context;
    sse_feed(&exchange->sse, data, size);
    const struct attempt *attempt = exchange->attempt;
    /* After a refusal or a cut-off the counts of tokens are still to come. */
    enum model_outcome outcome = attempt->reply->outcome;
    return attempt->complete || outcome == MODEL_TOO_LARGE || outcome > MODEL_REFUSED;
}

static double asked_wait(const struct http_response *response)
{
    const char *milliseconds = http_header(response, "retry-after-ms");
    const char *after = http_header(response, "retry-after");
    double value;
    struct tm date = {0};
    if (milliseconds && text_to_double(milliseconds, &value))
        return value / 1000;
    if (after && text_to_double(after, &value))
        return value;
    if (after && strptime(after, "%a, %d %b %Y %H:%M:%S GMT", &date))
        return fmax(0, difftime(timegm(&date), time(NULL)));
    return -1;
}

static void read_error_reply(struct attempt *attempt, const struct http_response *response)
{
    json_t *body = json_parse(buf_str(&response->body), response->body.len, NULL);
    attempt_server_error(attempt, response->status, body, buf_str(&response->body));
    json_decref(body);
    const char *advice = http_header(response, "x-should-retry");
    if (advice && attempt->reply->outcome != MODEL_REFUSED)
        attempt->retryable = text_equal(advice, "true");
}

static void read_fault(struct attempt *attempt, enum http_fault fault, const char *message,
                       const struct http_request *request, double seconds)
{
    bool whole_deadline = request->timeout > 0 && seconds >= request->timeout - 0.05;
    if (fault == HTTP_TIMED_OUT && whole_deadline) {
        bool own_limit =
            request->timeout == settings_number(attempt->model->settings, SETTING_MODEL_TIMEOUT);
        attempt_fail(attempt, own_limit ? MODEL_STALLED : MODEL_OUT_OF_TIME,
                     own_limit ? "no whole reply within GAIA_MODEL_TIMEOUT" : "");
        attempt->retryable = false;
    } else if (fault == HTTP_TIMED_OUT) {
        attempt_fail(attempt, MODEL_STALLED, "the reply stalled (see GAIA_MODEL_IDLE_TIMEOUT)");
    } else if (fault == HTTP_STOPPED) {
        attempt_fail(attempt, MODEL_OUT_OF_TIME, "interrupted");
    } else {
        attempt_fail(attempt,
                     fault == HTTP_TOO_LARGE     ? MODEL_TOO_LARGE
                     : fault == HTTP_BAD_REQUEST ? MODEL_BAD_REQUEST
                     : fault == HTTP_BROKEN      ? MODEL_GARBLED
                                                 : MODEL_UNAVAILABLE,
                     message);
    }
}

/* A stream that breaks is paid for all the same, so what it did not count is estimated. */
static void estimate_usage(struct attempt *attempt, size_t request_bytes)
{
    struct model_usage *usage = &attempt->reply->usage;
    int64_t output = model_guess_tokens(attempt->reply->text.len);
    if (usage->input + usage->cache_read + usage->cache_write == 0)
        usage->input = model_guess_tokens(request_bytes);
    if (usage->output < output)
        usage->output = output;
}

double exchange_run(struct attempt *attempt, const struct model_prompt *prompt, double timeout)
{
    const struct model *model = attempt->model;
    struct buf body = {0};
    json_t *json = model->provider->request(model, prompt, attempt->max_tokens);
    json_format(json, false, &body);
    json_decref(json);

    struct exchange exchange = {attempt, {.on_event = on_event, .context = &exchange}};
    struct http_request request = {
        .url = model->url,
        .headers = &model->headers,
        .body = body.data,
        .body_size = body.len,
        .timeout = timeout,
        .connect_timeout = CONNECT_SECONDS,
        .idle_timeout = settings_number(model->settings, SETTING_MODEL_IDLE_TIMEOUT),
        .size_limit = MAX_STREAM_BYTES,
        .on_data = on_data,
        .context = &exchange,
    };
    struct http_response response;
    struct error err = {0};
    double start = clock_now();
    int status = http_send(&request, &response, &err);
    if (status < 0 && !attempt->complete)
        read_fault(attempt, response.fault, err.message, &request, clock_now() - start);
    sse_finish(&exchange.sse);
    if (status == 0 && response.status / 100 != 2)
        read_error_reply(attempt, &response);
    else if (!attempt->ended || !(attempt->complete || model->provider->finish_is_enough))
        attempt_fail(attempt, MODEL_GARBLED,
                     exchange.events ? "the stream ended early" : "it is not an event stream");
    if (exchange.events && !attempt->usage_is_final)
        estimate_usage(attempt, body.len);

    double wait = asked_wait(&response);
    http_response_release(&response);
    buf_release(&body);
    return wait;
}
