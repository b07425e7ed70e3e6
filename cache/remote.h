/*
 * The remotes that GAIA_REMOTE names, and what this machine remembers of them. Nothing here talks
 * to one; see transport.h.
 */
#ifndef GAIA_CACHE_REMOTE_H
#define GAIA_CACHE_REMOTE_H

#include "base/settings.h"
#include "base/strvec.h"

enum remote_kind {
    REMOTE_FILE,
    REMOTE_HTTP,
    REMOTE_S3,
};

struct remote {
    enum remote_kind kind;
    char *name;     /* for messages, without credentials */
    char *location; /* a folder, or the URL that paths are appended to */
    bool read_only;
    bool bazel_layout;
    char *user, *password, *token, *region;

    double timeout; /* seconds */

    char *outbox;    /* a folder with a note for each entry yet to be pushed */
    char *wait_note; /* a file with the seconds that builds have lately lost to it */
    bool failed;     /* in this process */
};

struct remote_list {
    struct remote *items;
    size_t count;
};

/* A malformed remote is an ERROR_INPUT that repeats no credential. Release the list regardless. */
int remote_list_parse(struct remote_list *list, const struct settings *settings, struct error *err);
void remote_list_release(struct remote_list *list);

/* Whether builds have lately lost a whole timeout to it, so that they should skip it for now. */
bool remote_is_down(const struct remote *remote);
void remote_add_lost_time(const struct remote *remote, double seconds);
void remote_forgive(const struct remote *remote);

/* Whether the remotes were asked about a place in the last few seconds. */
bool remote_was_asked(const char *cache_dir, const char *place);
void remote_note_asked(const char *cache_dir, const char *place);

#endif
