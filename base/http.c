#include "base/http.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/s3_signature.h"
#include "base/text.h"

#include <curl/curl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define DEFAULT_SIZE_LIMIT ((size_t)64 << 20)

enum {
    MAX_REDIRECTS = 3,
    MAX_HEADERS = 256
};

struct transfer {
    const struct http_request *request;
    struct http_response *response;
    CURL *curl;
    size_t received;
};

static void initialise(void)
{
    curl_global_init(CURL_GLOBAL_DEFAULT);
}

static size_t size_limit(const struct http_request *request)
{
    return request->size_limit ? request->size_limit : DEFAULT_SIZE_LIMIT;
}

static int status_of(CURL *curl)
{
    long status = 0;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    return (int)status;
}

static size_t on_body(char *data, size_t one, size_t size, void *context)
{
    struct transfer *transfer = context;
    const struct http_request *request = transfer->request;
    struct http_response *response = transfer->response;
    size *= one;
    transfer->received += size;
    if (transfer->received > size_limit(request))
        response->fault = HTTP_TOO_LARGE;
    else if (!request->on_data || status_of(transfer->curl) / 100 != 2)
        buf_add(&response->body, data, size);
    else if (request->on_data(request->context, data, size) != 0)
        response->fault = HTTP_STOPPED;
    return response->fault ? 0 : size;
}

static size_t on_header(char *data, size_t one, size_t size, void *context)
{
    struct strvec *headers = context;
    SCOPED_TEXT *line = text_trimmed(data, size * one);
    if (text_starts_with(line, "HTTP/"))
        strvec_release(headers); /* those of a proxy or an interim reply */
    else if (*line && headers->count < MAX_HEADERS)
        strvec_push(headers, line);
    return size * one;
}

/* "scheme://host:port", or NULL if the URL is not plain http or https. */
static char *origin_of(const char *url)
{
    CURLU *parsed = curl_url();
    char *scheme = NULL, *host = NULL, *port = NULL, *origin = NULL;
    if (curl_url_set(parsed, CURLUPART_URL, url, 0) == CURLUE_OK &&
        curl_url_get(parsed, CURLUPART_SCHEME, &scheme, 0) == CURLUE_OK &&
        curl_url_get(parsed, CURLUPART_HOST, &host, 0) == CURLUE_OK &&
        curl_url_get(parsed, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT) == CURLUE_OK &&
        (text_equal(scheme, "http") || text_equal(scheme, "https")))
        origin = xasprintf("%s://%s:%s", scheme, host, port);
    curl_free(scheme);
    curl_free(host);
    curl_free(port);
    curl_url_cleanup(parsed);
    return origin;
}

static bool is_loopback(const char *origin)
{
    const char *host = strstr(origin, "://") + strlen("://");
    return text_starts_with(host, "localhost:") || text_starts_with(host, "[::1]:") ||
           (text_starts_with(host, "127.") && !host[strspn(host, "0123456789.:")]);
}

/* NULL if one of them holds a line break. */
static struct curl_slist *make_headers(const struct http_request *request)
{
    SCOPED(strvec) headers = {0};
    if (request->s3_region)
        s3_signature_headers(request, time(NULL), &headers);
    else if (request->headers)
        strvec_extend(&headers, request->headers);
    struct curl_slist *list = curl_slist_append(NULL, "Expect:");
    for (size_t i = 0; list && i < headers.count; i++) {
        list = curl_slist_append(list, headers.items[i]);
        if (strpbrk(headers.items[i], "\r\n")) {
            curl_slist_free_all(list);
            list = NULL;
        }
    }
    return list;
}

static long milliseconds(double seconds)
{
    const double longest = 2e6;
    return seconds > 0 ? (long)((seconds < longest ? seconds : longest) * 1000) + 1 : 0;
}

static void set_request(CURL *curl, const struct http_request *request, const char *origin)
{
    curl_easy_setopt(curl, CURLOPT_URL, request->url);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "gaia/" GAIA_VERSION);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    /* Otherwise a timeout still waits for a name server that does not answer. */
    curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
#endif
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, milliseconds(request->timeout));
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, milliseconds(request->connect_timeout));
    curl_easy_setopt(curl, CURLOPT_MAXFILESIZE_LARGE, (curl_off_t)size_limit(request));
    if (is_loopback(origin))
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
    const char *authorities = getenv("CURL_CA_BUNDLE");
    if (authorities || (authorities = getenv("SSL_CERT_FILE")))
        curl_easy_setopt(curl, CURLOPT_CAINFO, authorities);
    if (request->body) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)request->body_size);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body);
    }
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    if (request->user && !request->s3_region) {
        curl_easy_setopt(curl, CURLOPT_USERNAME, request->user);
        curl_easy_setopt(curl, CURLOPT_PASSWORD, request->password ? request->password : "");
    }
}

static enum http_fault fault_of(CURLcode code)
{
    switch (code) {
    case CURLE_OK:
        return HTTP_NO_FAULT;
    case CURLE_OPERATION_TIMEDOUT:
        return HTTP_TIMED_OUT;
    case CURLE_FILESIZE_EXCEEDED:
        return HTTP_TOO_LARGE;
    case CURLE_URL_MALFORMAT:
        return HTTP_BAD_REQUEST;
    case CURLE_COULDNT_RESOLVE_HOST:
    case CURLE_COULDNT_RESOLVE_PROXY:
    case CURLE_COULDNT_CONNECT:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_SSL_CACERT_BADFILE:
    case CURLE_PEER_FAILED_VERIFICATION:
        return HTTP_UNREACHABLE;
    default:
        return HTTP_BROKEN;
    }
}

static const char *describe(enum http_fault fault, CURLcode code)
{
    if (fault == HTTP_TIMED_OUT)
        return "timed out";
    if (fault == HTTP_TOO_LARGE)
        return "the reply is too large";
    return fault == HTTP_STOPPED ? "stopped" : curl_easy_strerror(code);
}

void http_pool_release(struct http_pool *pool)
{
    if (pool->handle)
        curl_multi_cleanup(pool->handle);
    pool->handle = NULL;
}

/* libcurl's own loop wakes only once a second, which is too rare for deadlines and signals. */
static CURLcode perform(struct transfer *transfer)
{
    const int poll_milliseconds = 100;
    SCOPED(http_pool) own = {0};
    struct http_pool *pool = transfer->request->pool ? transfer->request->pool : &own;
    if (!pool->handle)
        pool->handle = curl_multi_init();
    CURLM *multi = pool->handle;
    curl_multi_add_handle(multi, transfer->curl);
    int running = 1, events;
    double idle_timeout = transfer->request->idle_timeout, last_event = clock_now();
    enum http_fault *fault = &transfer->response->fault;
    while (!*fault && curl_multi_perform(multi, &running) == CURLM_OK && running) {
        if (curl_multi_poll(multi, NULL, 0, poll_milliseconds, &events) == CURLM_OK && events)
            last_event = clock_now();
        if (cleanup_interrupted())
            *fault = HTTP_STOPPED;
        else if (idle_timeout > 0 && clock_now() - last_event > idle_timeout)
            *fault = HTTP_TIMED_OUT;
    }
    const CURLMsg *message = curl_multi_info_read(multi, &running);
    CURLcode code = message ? message->data.result : CURLE_ABORTED_BY_CALLBACK;
    curl_multi_remove_handle(multi, transfer->curl);
    return code;
}

/* `location` gets the address that a redirect names, or NULL. */
static int send_once(const struct http_request *request, struct http_response *response,
                     char **location, struct error *err)
{
    SCOPED_TEXT *origin = origin_of(request->url);
    char *next = NULL;
    struct curl_slist *headers = origin ? make_headers(request) : NULL;
    if (!headers) {
        response->fault = HTTP_BAD_REQUEST;
        return error_set(err, ERROR_INPUT,
                         origin ? "a header holds a line break" : "the URL is not http or https");
    }
    struct transfer transfer = {request, response, curl_easy_init()};
    if (!transfer.curl)
        BUG("cannot start libcurl");
    curl_easy_setopt(transfer.curl, CURLOPT_HTTPHEADER, headers);
    set_request(transfer.curl, request, origin);
    curl_easy_setopt(transfer.curl, CURLOPT_WRITEFUNCTION, on_body);
    curl_easy_setopt(transfer.curl, CURLOPT_WRITEDATA, &transfer);
    curl_easy_setopt(transfer.curl, CURLOPT_HEADERFUNCTION, on_header);
    curl_easy_setopt(transfer.curl, CURLOPT_HEADERDATA, &response->headers);
    CURLcode code = perform(&transfer);
    response->status = status_of(transfer.curl);
    if (!response->fault)
        response->fault = fault_of(code);
    curl_easy_getinfo(transfer.curl, CURLINFO_REDIRECT_URL, &next);
    text_replace(location, xstrdup(next));
    curl_easy_cleanup(transfer.curl);
    curl_slist_free_all(headers);
    if (response->fault)
        return error_set(err, ERROR_SYSTEM, "%s: %s", origin, describe(response->fault, code));
    return 0;
}

/* Unless the URL is on the same server. */
static void drop_credentials_for(const char *url, struct http_request *request)
{
    SCOPED_TEXT *from = origin_of(request->url), *to = origin_of(url);
    if (!text_equal(from, to)) {
        request->headers = NULL;
        request->user = request->password = request->s3_region = NULL;
    }
}

int http_send(const struct http_request *request, struct http_response *response, struct error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialise);
    *response = (struct http_response){0};
    struct http_request current = *request;
    SCOPED_TEXT *url = NULL, *location = NULL;
    double deadline = clock_now() + request->timeout;
    for (int redirects = 0;; redirects++) {
        int status = send_once(&current, response, &location, err);
        if (status < 0 || !location || !request->follow_redirects || request->body ||
            redirects == MAX_REDIRECTS)
            return status;
        drop_credentials_for(location, &current);
        text_replace(&url, xstrdup(location));
        current.url = url;
        if (request->timeout > 0)
            current.timeout = deadline > clock_now() ? deadline - clock_now() : 1e-3;
        http_response_release(response);
    }
}

const char *http_header(const struct http_response *response, const char *name)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < response->headers.count; i++) {
        const char *line = response->headers.items[i];
        if (strncasecmp(line, name, length) == 0 && line[length] == ':')
            return text_skip_space(line + length + 1);
    }
    return NULL;
}

void http_response_release(struct http_response *response)
{
    strvec_release(&response->headers);
    buf_release(&response->body);
    *response = (struct http_response){0};
}
