/*
 * http(s):// and s3:// remotes, using nothing but GET and PUT, where the last writer wins.
 *
 * A shelf has numbered slots, each written at most once. A writer takes slot N by Lamport's
 * splitter: write its token to N.claim, give up if N.door exists, write N.door, and give up unless
 * N.claim still holds its token. At most one passes, and writes N.gaia; the others try N+1. A door
 * without a whole and new record is a gap, whose winner, if any, may yet come.
 *
 * `index` is a copy of all the slots, so that a reader needs one request. Each writer reads the
 * slots again after writing it, and writes again if it missed one, so the last index is complete.
 * The shelf called "catalog" has a record for each place, since HTTP cannot list.
 */
#include "cache/transport.h"

#include "base/clock.h"
#include "base/http.h"
#include "base/random.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#define INDEX_MAGIC "gaia-index 1"
#define DOOR_TEXT "gaia-door\n"
#define CATALOG "catalog"
#define WORD_CHARACTERS "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-"
#define FIRST_PAUSE 0.025

enum {
    INDEX_LIMIT = 32 << 20,
    SMALL_LIMIT = 64 << 10,
    MAX_SLOT = 100000000,
    MAX_GAPS = 4096,
    MOST_ATTEMPTS = 5,
    MOST_TORN = 16, /* doors in a row; more are a server that answers anything with nothing */
    LONGEST_WORD = 64
};

struct shelf {
    const struct remote *remote;
    const char *name;
    double deadline;
    uint64_t next;      /* the first slot not known to have a door */
    struct strvec gaps; /* numbers */
    struct strvec records;
    bool ahead_of_index;
    unsigned torn_doors;
    struct http_pool pool;
};

static void shelf_release(struct shelf *shelf)
{
    strvec_release(&shelf->gaps);
    strvec_release(&shelf->records);
    http_pool_release(&shelf->pool);
}

static char *url_of(const struct shelf *shelf, const char *object)
{
    SCOPED_TEXT *path = xasprintf(TRANSPORT_LAYOUT "/%s/%s", shelf->name, object);
    char hex[65];
    entry_digest(path, strlen(path), hex);
    return shelf->remote->bazel_layout ? xasprintf("%s/ac/%s", shelf->remote->location, hex)
                                       : xasprintf("%s/%s", shelf->remote->location, path);
}

static void authenticate(const struct remote *remote, struct http_request *request,
                         struct strvec *headers)
{
    request->user = remote->user;
    request->password = remote->password;
    if (remote->kind == REMOTE_S3 && remote->user)
        request->s3_region = remote->region;
    if (remote->token)
        strvec_pushf(headers,
                     remote->kind == REMOTE_S3 ? "x-amz-security-token: %s"
                                               : "Authorization: Bearer %s",
                     remote->token);
}

/* The text of an element in S3's account of an error, if it is a plain word; or else "". */
static char *s3_field(const struct http_response *response, const char *opening)
{
    const char *start = strstr(buf_str(&response->body), opening);
    start = start ? start + strlen(opening) : "";
    size_t length = strspn(start, WORD_CHARACTERS);
    return xmemdup(start, start[length] == '<' && length <= LONGEST_WORD ? length : 0);
}

static void add_advice(const struct remote *remote, const struct http_response *response,
                       const char *code, bool writing, struct buf *out)
{
    SCOPED_TEXT *in_body = s3_field(response, "<Region>");
    const char *region = http_header(response, "x-amz-bucket-region");
    region = region && !region[strspn(region, WORD_CHARACTERS)] ? region : in_body;
    int status = response->status;
    if (remote->kind == REMOTE_S3 && *region && !text_equal(region, remote->region))
        buf_printf(out, " (the bucket is in another region; add '|region=%.*s')", LONGEST_WORD,
                   region);
    else if (text_equal(code, "NoSuchBucket"))
        buf_puts(out, " (check the bucket's name, or create it)");
    else if (text_equal(code, "RequestTimeTooSkewed"))
        buf_puts(out, " (set this machine's clock)");
    else if (status == 401 || status == 403 || text_ends_with(code, "Token"))
        buf_puts(out, writing ? " (check the credentials, or mark the remote '|read-only')"
                              : " (check the credentials)");
    else if (status == 405)
        buf_puts(out, " (allow PUT on the server, or mark the remote '|read-only')");
    else if (status == 413)
        buf_puts(out, " (raise the server's limit on uploads)");
}

/* For a reply that is no success: 0 if it only says that an object is not there. */
static int read_refusal(const struct remote *remote, const struct http_request *request,
                        const struct http_response *response, struct error *err)
{
    SCOPED_TEXT *code = remote->kind == REMOTE_S3 ? s3_field(response, "<Code>") : xstrdup("");
    if (!request->body && response->status == 404 && !text_equal(code, "NoSuchBucket"))
        return 0;
    SCOPED(buf) advice = {0};
    add_advice(remote, response, code, request->body, &advice);
    return error_set(err, ERROR_SYSTEM, "%s gave HTTP %d%s%s%s", request->method, response->status,
                     *code ? " " : "", code, buf_str(&advice));
}

/* S3 answers 503 (SlowDown) and 500 in the ordinary course of things, and asks for another try. */
static int send_patiently(const struct shelf *shelf, struct http_request *request,
                          struct http_response *response, struct error *err)
{
    for (unsigned attempt = 1;; attempt++) {
        int status = http_send(request, response, err);
        double pause =
            FIRST_PAUSE * (1 << attempt) * random_unit(&(struct random){random_secret()});
        request->timeout = shelf->deadline - clock_now() - pause;
        if (status < 0 || shelf->remote->kind != REMOTE_S3 || attempt == MOST_ATTEMPTS ||
            (response->status != 503 && response->status != 500) || request->timeout < pause)
            return status;
        http_response_release(response);
        clock_sleep(pause);
    }
}

/* A GET where `body` is NULL, and then returns 1 if the object is there and 0 if not. */
static int exchange(struct shelf *shelf, const char *object, const char *body, size_t limit,
                    struct buf *reply, struct error *err)
{
    double left = shelf->deadline - clock_now();
    if (left <= 0)
        return error_set(err, ERROR_SYSTEM, "timed out");
    SCOPED_TEXT *url = url_of(shelf, object);
    SCOPED(strvec) headers = {0};
    strvec_push(&headers, body ? "Content-Type: text/plain" : "Cache-Control: no-cache");
    struct http_request request = {body ? "PUT" : "GET",
                                   url,
                                   &headers,
                                   body,
                                   body ? strlen(body) : 0,
                                   .timeout = left,
                                   .size_limit = limit,
                                   .follow_redirects = true,
                                   .pool = &shelf->pool};
    authenticate(shelf->remote, &request, &headers);
    SCOPED(http_response) response;
    int status = send_patiently(shelf, &request, &response, err);
    if (status == 0 && response.status / 100 == 2) {
        status = !body;
        if (reply)
            text_add_utf8(reply, buf_str(&response.body), response.body.len);
    } else if (status == 0) {
        status = read_refusal(shelf->remote, &request, &response, err);
    }
    if (status < 0 && body)
        error_prefix(err, TRANSPORT_LAYOUT "/%s/%s", shelf->name, object);
    return status;
}

/* The same for the part of a slot that `suffix` names. */
static int exchange_slot(struct shelf *shelf, uint64_t slot, const char *suffix, const char *body,
                         struct buf *reply, struct error *err)
{
    SCOPED_TEXT *object = xasprintf("%" PRIu64 ".%s", slot, suffix);
    size_t limit = text_equal(suffix, "gaia") ? ENTRY_MAX_BYTES : SMALL_LIMIT;
    return exchange(shelf, object, body, limit, reply, err);
}

/* A door that was cut short on its way is a door, whose writer has given up. */
static int has_door(struct shelf *shelf, uint64_t slot, struct error *err)
{
    SCOPED(buf) text = {0};
    int found = exchange_slot(shelf, slot, "door", NULL, &text, err);
    bool is_torn = found > 0 && text.len < strlen(DOOR_TEXT);
    shelf->torn_doors = is_torn ? shelf->torn_doors + 1 : 0;
    if (found > 0 &&
        (!text_starts_with(DOOR_TEXT, buf_str(&text)) || shelf->torn_doors > MOST_TORN))
        found = error_set(err, ERROR_SYSTEM,
                          "it answers with something that Gaia did not store, for " TRANSPORT_LAYOUT
                          "/%s/%" PRIu64 ".door",
                          shelf->name, slot);
    return found;
}

/* The index's first line is its magic, the next slot and the gaps. */
static bool parse_index_header(struct shelf *shelf, const char *text)
{
    SCOPED_TEXT *line = xmemdup(text, strcspn(text, "\n"));
    const char *rest = text_after(line, INDEX_MAGIC " ");
    SCOPED(strvec) numbers = {0};
    strvec_split(&numbers, rest ? rest : "", " ");
    uint64_t next = 0, gap;
    bool valid = numbers.count && numbers.count < MAX_GAPS &&
                 text_to_uint(numbers.items[0], &next) && next < MAX_SLOT;
    for (size_t i = 1; valid && i < numbers.count; i++)
        if (text_to_uint(numbers.items[i], &gap) && gap < next)
            strvec_push(&shelf->gaps, numbers.items[i]);
    shelf->next = valid ? next : 0;
    return valid;
}

static bool is_whole(const char *record)
{
    return text_ends_with(record, "\nend\n");
}

/* Each slot is a record or a gap, so an index with fewer of those was cut short. */
static void forget_if_torn(struct shelf *shelf)
{
    size_t count = shelf->gaps.count;
    for (size_t i = 0; i < shelf->records.count; i++)
        count += is_whole(shelf->records.items[i]);
    if (count < shelf->next) {
        shelf->next = 0;
        strvec_release(&shelf->gaps);
        strvec_release(&shelf->records);
    }
}

/* A damaged index counts as none, since the slots can replace it. */
static int read_index(struct shelf *shelf, struct error *err)
{
    SCOPED(buf) text = {0};
    int found = exchange(shelf, "index", NULL, INDEX_LIMIT, &text, err);
    const char *body = strchrnul(buf_str(&text), '\n');
    if (found > 0 && parse_index_header(shelf, buf_str(&text)))
        entry_split(body, &shelf->records);
    else if (found > 0 && text_starts_with(buf_str(&text), "gaia-index ") &&
             !text_starts_with(text.data, INDEX_MAGIC " "))
        found = error_set(err, ERROR_UNSUPPORTED, "its index is from a newer Gaia; upgrade Gaia");
    forget_if_torn(shelf);
    return found < 0 ? -1 : 0;
}

static int write_index(struct shelf *shelf, struct error *err)
{
    SCOPED(buf) text = {0};
    buf_printf(&text, INDEX_MAGIC " %" PRIu64, shelf->next);
    for (size_t i = 0; i < shelf->gaps.count; i++)
        buf_printf(&text, " %s", shelf->gaps.items[i]);
    buf_putc(&text, '\n');
    /* A record cut short would run into the next. */
    for (size_t i = 0; i < shelf->records.count; i++)
        if (is_whole(shelf->records.items[i]))
            buf_puts(&text, shelf->records.items[i]);
    shelf->ahead_of_index = false;
    return exchange(shelf, "index", text.data, SMALL_LIMIT, NULL, err);
}

/* Reads a slot that has a door, into the records or the gaps. */
static int read_slot(struct shelf *shelf, uint64_t slot, struct error *err)
{
    SCOPED(buf) text = {0};
    int found = exchange_slot(shelf, slot, "gaia", NULL, &text, err);
    if (found > 0 && is_whole(buf_str(&text)) && strvec_push_unique(&shelf->records, text.data))
        shelf->ahead_of_index = true;
    else
        strvec_pushf(&shelf->gaps, "%" PRIu64, slot);
    return found < 0 ? -1 : 0;
}

static int read_slots(struct shelf *shelf, struct error *err)
{
    SCOPED(strvec) gaps = shelf->gaps;
    shelf->gaps = (struct strvec){0};
    int status = 0;
    for (size_t i = 0; status == 0 && i < gaps.count; i++)
        status = read_slot(shelf, strtoull(gaps.items[i], NULL, 10), err);
    while (status == 0 && (status = has_door(shelf, shelf->next, err)) > 0)
        status = read_slot(shelf, shelf->next++, err);
    return status;
}

/* 1 if this writer alone may fill the slot. */
static int win_slot(struct shelf *shelf, uint64_t slot, struct error *err)
{
    SCOPED_TEXT *token =
        xasprintf("%016" PRIx64 "%016" PRIx64 "\n", random_secret(), random_secret());
    SCOPED(buf) holder = {0};
    if (exchange_slot(shelf, slot, "claim", token, NULL, err) < 0)
        return -1;
    int late = has_door(shelf, slot, err);
    if (late)
        return late < 0 ? -1 : 0;
    if (exchange_slot(shelf, slot, "door", DOOR_TEXT, NULL, err) < 0)
        return -1;
    int found = exchange_slot(shelf, slot, "claim", NULL, &holder, err);
    if (found == 0)
        return error_set(err, ERROR_SYSTEM, "it does not return what was just stored");
    return found < 0 ? -1 : text_equal(holder.data, token);
}

static int fill_slot(struct shelf *shelf, const char *record, struct error *err)
{
    int won;
    for (unsigned lost = 1; (won = win_slot(shelf, shelf->next, err)) == 0; lost++) {
        /* Writers in step would all lose again, and each such slot stays a gap. */
        const double pause = 0.01, longest = 20;
        clock_sleep(pause * (lost < longest ? lost : longest) *
                    random_unit(&(struct random){random_secret()}));
        if (read_slots(shelf, err) < 0)
            return -1;
    }
    if (won < 0 || exchange_slot(shelf, shelf->next++, "gaia", record, NULL, err) < 0)
        return -1;
    strvec_push_unique(&shelf->records, record);
    shelf->ahead_of_index = true;
    return 0;
}

static int add_record(struct shelf *shelf, const char *record, bool *added, struct error *err)
{
    int status = read_index(shelf, err) < 0 ? -1 : read_slots(shelf, err);
    *added = status == 0 && !strvec_contains(&shelf->records, record);
    if (*added)
        status = fill_slot(shelf, record, err);
    while (status == 0 && shelf->ahead_of_index)
        status = write_index(shelf, err) < 0 ? -1 : read_slots(shelf, err);
    return status;
}

static int push(struct shelf *shelf, struct transfer *transfer, struct error *err)
{
    SCOPED(buf) text = {0};
    entry_format(transfer->entry, &text);
    SCOPED(shelf) catalog = {shelf->remote, CATALOG, shelf->deadline};
    SCOPED_TEXT *listing = xasprintf("%s\nend\n", shelf->name);
    if (add_record(shelf, text.data, &transfer->added, err) < 0)
        return -1;
    return add_record(&catalog, listing, &(bool){false}, err);
}

/* Of the catalog's records, only the first line is wanted. */
static int fetch(struct shelf *shelf, struct transfer *transfer, struct error *err)
{
    bool listing = transfer->kind == TRANSFER_LIST;
    int status = read_index(shelf, err);
    if (status == 0 && (listing || transfer->thorough || !shelf->records.count))
        status = read_slots(shelf, err);
    for (size_t i = 0; i < shelf->records.count; i++) {
        const char *record = shelf->records.items[i];
        strvec_take(&transfer->results, xmemdup(record, strcspn(record, listing ? "\n" : "")));
    }
    return status;
}

/* The door of a shelf that is never used tells a store from a server that answers anything. */
static int probe(struct shelf *shelf, struct error *err)
{
    bool writes = !shelf->remote->read_only;
    int found = writes ? exchange_slot(shelf, 0, "door", DOOR_TEXT, NULL, err) : 0;
    if (found == 0)
        found = has_door(shelf, 0, err);
    if (shelf->torn_doors)
        return error_set(err, ERROR_SYSTEM, "it answers with less than Gaia stored");
    if (found == 0 && writes)
        return error_set(err, ERROR_SYSTEM, "it does not return what was just stored");
    return found < 0 ? -1 : 0;
}

int transport_http(const struct remote *remote, struct transfer *transfer, double timeout,
                   struct error *err)
{
    enum transfer_kind kind = transfer->kind;
    const char *name = kind == TRANSFER_LIST    ? CATALOG
                       : kind == TRANSFER_PROBE ? "probe"
                                                : transfer->place.text;
    SCOPED(shelf) shelf = {remote, name, clock_now() + timeout};
    return kind == TRANSFER_PUSH    ? push(&shelf, transfer, err)
           : kind == TRANSFER_PROBE ? probe(&shelf, err)
                                    : fetch(&shelf, transfer, err);
}
