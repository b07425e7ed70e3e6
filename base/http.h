/* HTTP through libcurl. The usual proxy variables apply, except to loopback addresses. */
#ifndef GAIA_BASE_HTTP_H
#define GAIA_BASE_HTTP_H

#include "base/error.h"
#include "base/strvec.h"

/* Keeps connections open between the requests of one thread. `{0}` has none yet. */
struct http_pool {
    void *handle;
};

struct http_request {
    const char *method;           /* NULL: GET, or POST where there is a body */
    const char *url;              /* http or https, without credentials */
    const struct strvec *headers; /* "Name: value"; one with a line break is refused */
    const void *body;
    size_t body_size;
    const char *user, *password; /* basic authentication, or S3's key and secret */
    const char *s3_region;       /* set: sign as S3 wants, which needs `method` too */

    /* In seconds; 0: none. */
    double timeout;         /* the whole request */
    double connect_timeout; /* name lookup, connection and TLS */
    double idle_timeout;    /* time without a byte in either direction */
    size_t size_limit;      /* of the reply's body; 0: 64 MiB */
    /* Follows a GET's redirects. Another scheme, host or port gets no headers or credentials. */
    bool follow_redirects;

    /* Receives the body of a 2xx reply as it arrives, in place of `body` in the response.
     * Nonzero ends the request, which then fails with HTTP_STOPPED. */
    int (*on_data)(void *context, const char *data, size_t size);
    void *context;

    struct http_pool *pool; /* NULL: a connection for this request alone */
};

enum http_fault {
    HTTP_NO_FAULT,
    HTTP_BAD_REQUEST, /* the URL or a header is malformed */
    HTTP_UNREACHABLE, /* nothing was sent: no such host, refused, or no trusted certificate */
    HTTP_TIMED_OUT,
    HTTP_BROKEN, /* the connection was lost, or the reply was not HTTP */
    HTTP_TOO_LARGE,
    HTTP_STOPPED, /* by a callback or a deferred signal */
};

struct http_response {
    int status; /* 0 if no reply began */
    enum http_fault fault;
    struct strvec headers;
    struct buf body;
};

/*
 * Succeeds for any complete reply, whatever its status. No message holds a credential. `response`
 * is always initialised and must be released. Safe from any thread.
 */
int http_send(const struct http_request *request, struct http_response *response,
              struct error *err);
/* A header's value, by its name in any case; NULL if absent. */
const char *http_header(const struct http_response *response, const char *name);
void http_response_release(struct http_response *response);
void http_pool_release(struct http_pool *pool);

#endif
