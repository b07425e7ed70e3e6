/* A remote is a URL and then options, each after a "|". Commas or spaces separate remotes. */
#include "cache/remote.h"

#include "base/file.h"
#include "base/hash.h"
#include "base/memo.h"
#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define SEPARATORS ", \t\n"
#define DOWN_SECONDS 300
#define NEWS_SECONDS 10

static char *percent_decoded(const char *text, size_t length)
{
    struct buf out = {0};
    for (size_t i = 0; i < length; i++) {
        char c = text[i];
        if (c == '%' && i + 2 < length && isxdigit((unsigned char)text[i + 1]) &&
            isxdigit((unsigned char)text[i + 2])) {
            c = (char)strtol((char[]){text[i + 1], text[i + 2], '\0'}, NULL, 16);
            i += 2;
        }
        buf_putc(&out, c);
    }
    return buf_detach(&out);
}

static char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? text_trimmed(value, strlen(value)) : NULL;
}

static void trim_slashes(char *text)
{
    for (size_t length = strlen(text); length > 1 && text[length - 1] == '/'; length--)
        text[length - 1] = '\0';
}

static void parse_file(struct remote *remote, const char *path, const struct settings *settings)
{
    if (text_starts_with(path, "localhost/"))
        path += strlen("localhost");
    char *decoded = percent_decoded(path, strlen(path));
    const char *home = getenv("HOME");
    if (home && text_starts_with(decoded, "~/"))
        text_replace(&decoded, path_join(home, decoded + strlen("~/")));
    if (decoded[0] != '/' && settings->project_dir)
        text_replace(&decoded, path_join(settings->project_dir, decoded));
    /* An absolute path is not resolved, since even that would wait for a dead mount. */
    if (decoded[0] != '/')
        text_replace(&decoded, path_absolute(decoded));
    trim_slashes(decoded);
    remote->kind = REMOTE_FILE;
    remote->location = decoded;
    remote->name = xasprintf("file://%s", decoded);
}

/* A password may hold a raw "/" or "@", so the host follows the last "@". */
static void parse_http(struct remote *remote, const char *url, const char *rest)
{
    const char *at = strrchr(rest, '@');
    if (at) {
        size_t user_length = strcspn(rest, ":@");
        const char *password = rest + user_length + (rest + user_length < at);
        remote->user = percent_decoded(rest, user_length);
        remote->password = percent_decoded(password, (size_t)(at - password));
    }
    remote->kind = REMOTE_HTTP;
    remote->location = xasprintf("%.*s%s", (int)(rest - url), url, at ? at + 1 : rest);
    trim_slashes(remote->location);
    remote->name = xstrdup(remote->location);
}

static char *first_variable(const char *name, const char *other)
{
    char *value = variable(name);
    return value ? value : variable(other);
}

/* Until finish_s3(), `location` is the endpoint, if there is one. */
static void parse_s3(struct remote *remote, const char *url)
{
    remote->kind = REMOTE_S3;
    remote->name = xstrdup(url);
    trim_slashes(remote->name);
    remote->location = first_variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL");
    remote->region = first_variable("AWS_REGION", "AWS_DEFAULT_REGION");
    remote->user = variable("AWS_ACCESS_KEY_ID");
    remote->password = variable("AWS_SECRET_ACCESS_KEY");
    remote->token = variable("AWS_SESSION_TOKEN");
}

static int finish_s3(struct remote *remote, struct error *err)
{
    const char *bucket = remote->name + strlen("s3://");
    int length = (int)strcspn(bucket, "/");
    /* Any other character would have to be escaped in the URL that is signed. */
    for (const char *c = bucket; *c; c++)
        if (!isalnum((unsigned char)*c) && !strchr("/._-", *c))
            return error_set(err, ERROR_INPUT,
                             "a bucket and prefix may hold only letters, digits and /._-");
    if (!remote->region)
        remote->region = xstrdup("us-east-1");
    if (remote->region[strspn(remote->region, "abcdefghijklmnopqrstuvwxyz0123456789-_")] &&
        !remote->location)
        return error_set(err, ERROR_INPUT, "its region is not a name such as eu-west-1");
    if (remote->location && !text_starts_with(remote->location, "http://") &&
        !text_starts_with(remote->location, "https://"))
        return error_set(err, ERROR_INPUT, "its endpoint does not start with http:// or https://");
    if (remote->location) {
        trim_slashes(remote->location);
        text_replace(&remote->location, xasprintf("%s/%s", remote->location, bucket));
    } else if (memchr(bucket, '.', (size_t)length)) { /* no certificate would cover the host name */
        remote->location = xasprintf("https://s3.%s.amazonaws.com/%s", remote->region, bucket);
    } else {
        remote->location = xasprintf("https://%.*s.s3.%s.amazonaws.com%s", length, bucket,
                                     remote->region, bucket + length);
    }
    return 0;
}

static int parse_option(struct remote *remote, const char *option, struct error *err)
{
    const char *value;
    if (text_equal(option, "read-only") || text_equal(option, "readonly"))
        remote->read_only = true;
    else if (remote->kind == REMOTE_HTTP && text_equal(option, "layout=bazel"))
        remote->bazel_layout = true;
    else if (remote->kind == REMOTE_HTTP && (value = text_after(option, "token-env=")))
        text_replace(&remote->token, variable(value));
    else if (remote->kind == REMOTE_S3 && (value = text_after(option, "endpoint=")))
        text_replace(&remote->location, xstrdup(value));
    else if (remote->kind == REMOTE_S3 && (value = text_after(option, "region=")))
        text_replace(&remote->region, xstrdup(value));
    else
        return error_set(
            err, ERROR_INPUT,
            "it has an unknown option; there are read-only, for http also token-env=NAME "
            "and layout=bazel, and for s3 endpoint=URL and region=NAME");
    return 0;
}

static int parse_url(struct remote *remote, const char *url, const struct settings *settings,
                     struct error *err)
{
    const char *rest;
    if ((rest = text_after(url, "file://")) && *rest)
        parse_file(remote, rest, settings);
    else if (((rest = text_after(url, "http://")) || (rest = text_after(url, "https://"))) && *rest)
        parse_http(remote, url, rest);
    else if ((rest = text_after(url, "s3://")) && *rest)
        parse_s3(remote, url);
    else
        return error_set(err, ERROR_INPUT,
                         "it is not file://FOLDER, http(s)://HOST/PATH or s3://BUCKET/PREFIX");
    if (remote->kind == REMOTE_HTTP && strpbrk(remote->location, "?# "))
        return error_set(
            err, ERROR_INPUT,
            "its URL has a query or a space; options follow a '|', as in URL|read-only");
    return 0;
}

static int parse_remote(struct remote *remote, const char *text, const struct settings *settings,
                        struct error *err)
{
    SCOPED(strvec) parts = {0};
    strvec_split(&parts, text, "|");
    int status = parse_url(remote, parts.count ? parts.items[0] : "", settings, err);
    for (size_t i = 1; status == 0 && i < parts.count; i++)
        status = parse_option(remote, parts.items[i], err);
    if (status < 0 || (remote->kind == REMOTE_S3 && finish_s3(remote, err) < 0))
        return -1;
    SCOPED_TEXT *cache = settings_cache_dir(settings);
    struct hash_hex hash = hash_hex(hash_bytes(remote->location, strlen(remote->location)));
    remote->outbox = xasprintf("%s/remotes/%s.outbox", cache, hash.text);
    remote->wait_note = xasprintf("%s/remotes/%s.lost", cache, hash.text);
    remote->timeout = settings_number(settings, SETTING_REMOTE_TIMEOUT);
    return 0;
}

/* A separator counts only before a URL, so that a folder's name may hold spaces and commas. */
static size_t remote_length(const char *text)
{
    for (const char *at = text + strcspn(text, SEPARATORS);; at += strcspn(at, SEPARATORS)) {
        const char *end = at;
        at += strspn(at, SEPARATORS);
        if (!*at || text_starts_with(at + strspn(at, "abcdefghijklmnopqrstuvwxyz3"), "://"))
            return (size_t)(end - text);
    }
}

static size_t origin_length(const char *url)
{
    const char *host = strstr(url, "://") + strlen("://");
    return (size_t)(host - url) + strcspn(host, "/");
}

/* The token goes to one server only: that of the first remote with no credentials of its own. */
static void give_token(struct remote_list *list, const char *token)
{
    const char *first = NULL;
    for (size_t i = 0; token && i < list->count; i++) {
        struct remote *remote = &list->items[i];
        if (remote->kind != REMOTE_HTTP || remote->user || remote->token)
            continue;
        first = first ? first : remote->location;
        size_t length = origin_length(first);
        if (origin_length(remote->location) == length && !strncmp(first, remote->location, length))
            remote->token = text_trimmed(token, strlen(token));
    }
}

int remote_list_parse(struct remote_list *list, const struct settings *settings, struct error *err)
{
    *list = (struct remote_list){0};
    const char *text = settings_text(settings, SETTING_REMOTE);
    while (text && *(text += strspn(text, SEPARATORS))) {
        SCOPED_TEXT *one = xmemdup(text, remote_length(text));
        int status = parse_remote(ARRAY_PUSH(list->items, list->count), one, settings, err);
        text += strlen(one);
        if (status < 0)
            return error_prefix(err, "GAIA_REMOTE: remote number %zu", list->count);
    }
    give_token(list, settings_text(settings, SETTING_REMOTE_TOKEN));
    return 0;
}

void remote_list_release(struct remote_list *list)
{
    for (size_t i = 0; i < list->count; i++) {
        struct remote *remote = &list->items[i];
        char *owned[] = {remote->name,  remote->location, remote->user,   remote->password,
                         remote->token, remote->region,   remote->outbox, remote->wait_note};
        for (size_t j = 0; j < ARRAY_SIZE(owned); j++)
            free(owned[j]);
    }
    free(list->items);
    *list = (struct remote_list){0};
}

/* A file server's clock may be a little ahead of this one. */
static bool is_younger(const char *path, double seconds)
{
    struct stat info;
    return stat(path, &info) == 0 && fabs((double)memo_clock() / 1e9 - (double)info.st_mtim.tv_sec -
                                          (double)info.st_mtim.tv_nsec / 1e9) < seconds;
}

static void write_note(const char *path, const char *text)
{
    if (dir_make_for(path, NULL) == 0)
        file_write(path, text, strlen(text), NULL);
}

static double lost_time(const struct remote *remote)
{
    const size_t limit = 64;
    SCOPED(buf) text = {0};
    double seconds = 0;
    if (is_younger(remote->wait_note, DOWN_SECONDS) &&
        file_read(remote->wait_note, limit, &text, NULL) == 0)
        text_to_double(buf_str(&text), &seconds);
    return seconds;
}

bool remote_is_down(const struct remote *remote)
{
    double seconds = lost_time(remote);
    return seconds > 0 && seconds >= remote->timeout;
}

void remote_add_lost_time(const struct remote *remote, double seconds)
{
    SCOPED_TEXT *text = xasprintf("%.17g", lost_time(remote) + seconds);
    write_note(remote->wait_note, text);
}

void remote_forgive(const struct remote *remote)
{
    unlink(remote->wait_note);
}

bool remote_was_asked(const char *cache_dir, const char *place)
{
    SCOPED_TEXT *path = xasprintf("%s/asked/%s", cache_dir, place);
    return is_younger(path, NEWS_SECONDS);
}

void remote_note_asked(const char *cache_dir, const char *place)
{
    SCOPED_TEXT *path = xasprintf("%s/asked/%s", cache_dir, place);
    write_note(path, "");
}
