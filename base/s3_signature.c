#include "base/s3_signature.h"

#include "base/text.h"

#include <ctype.h>
#include <sodium.h>
#include <string.h>

#define ALGORITHM "AWS4-HMAC-SHA256"

struct digest {
    unsigned char bytes[crypto_hash_sha256_BYTES];
    char hex[2 * crypto_hash_sha256_BYTES + 1];
};

static struct digest digest_of(const void *data, size_t size)
{
    struct digest digest;
    crypto_hash_sha256(digest.bytes, data, size);
    sodium_bin2hex(digest.hex, sizeof(digest.hex), digest.bytes, sizeof(digest.bytes));
    return digest;
}

static struct digest keyed_digest(const void *key, size_t key_size, const char *text)
{
    struct digest digest;
    crypto_auth_hmacsha256_state state;
    crypto_auth_hmacsha256_init(&state, key, key_size);
    crypto_auth_hmacsha256_update(&state, (const unsigned char *)text, strlen(text));
    crypto_auth_hmacsha256_final(&state, digest.bytes);
    sodium_bin2hex(digest.hex, sizeof(digest.hex), digest.bytes, sizeof(digest.bytes));
    return digest;
}

/* Appends a line "name:value" for each header, in the order of their names, and lists those. */
static void add_canonical(const struct strvec *headers, struct buf *lines, struct buf *names)
{
    SCOPED(strvec) sorted = {0};
    for (size_t i = 0; i < headers->count; i++) {
        const char *header = headers->items[i];
        int length = (int)strcspn(header, ":");
        /* A space sorts before anything in a name, as the colon does not. */
        strvec_pushf(&sorted, "%.*s %s", length, header, text_skip_space(header + length + 1));
        for (int k = 0; k < length; k++)
            sorted.items[i][k] = (char)tolower((unsigned char)header[k]);
    }
    strvec_sort(&sorted);
    for (size_t i = 0; i < sorted.count; i++) {
        const char *line = sorted.items[i];
        int length = (int)strcspn(line, " ");
        buf_printf(lines, "%.*s:%s\n", length, line, line + length + 1);
        buf_printf(names, "%s%.*s", i ? ";" : "", length, line);
    }
}

static struct digest sign(const struct http_request *request, const char *day, const char *text)
{
    SCOPED_TEXT *secret = xasprintf("AWS4%s", request->password ? request->password : "");
    struct digest key = keyed_digest(secret, strlen(secret), day);
    const char *const steps[] = {request->s3_region, "s3", "aws4_request", text};
    for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
        key = keyed_digest(key.bytes, sizeof(key.bytes), steps[i]);
    return key;
}

void s3_signature_headers(const struct http_request *request, time_t now, struct strvec *headers)
{
    char moment[32], day[16];
    strftime(moment, sizeof(moment), "%Y%m%dT%H%M%SZ", gmtime_r(&now, &(struct tm){0}));
    strftime(day, sizeof(day), "%Y%m%d", gmtime_r(&now, &(struct tm){0}));
    const char *host = strstr(request->url, "://") + strlen("://"), *path = strchrnul(host, '/');
    struct digest body = digest_of(request->body ? request->body : "", request->body_size);
    if (request->headers)
        strvec_extend(headers, request->headers);
    strvec_pushf(headers, "Host: %.*s", (int)(path - host), host);
    strvec_pushf(headers, "x-amz-content-sha256: %s", body.hex);
    strvec_pushf(headers, "x-amz-date: %s", moment);

    SCOPED(buf) canonical = {0}, names = {0};
    buf_printf(&canonical, "%s\n%s\n\n", request->method, path);
    add_canonical(headers, &canonical, &names);
    buf_printf(&canonical, "\n%s\n%s", names.data, body.hex);
    SCOPED_TEXT *scope = xasprintf("%s/%s/s3/aws4_request", day, request->s3_region);
    SCOPED_TEXT *text = xasprintf(ALGORITHM "\n%s\n%s\n%s", moment, scope,
                                  digest_of(canonical.data, canonical.len).hex);
    strvec_pushf(headers,
                 "Authorization: " ALGORITHM " Credential=%s/%s, SignedHeaders=%s, Signature=%s",
                 request->user, scope, names.data, sign(request, day, text).hex);
}
