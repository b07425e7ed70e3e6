/*
 * Library code returns 0, or -1 after filling a `struct error`. Messages start lower-case, quote
 * their subject and have no full stop. An error owns no memory; long messages are cut.
 */
#ifndef GAIA_BASE_ERROR_H
#define GAIA_BASE_ERROR_H

#include "base/alloc.h"

#include <stdbool.h>

enum error_kind {
    ERROR_NONE,
    ERROR_INPUT,       /* the user must correct something: exit status 2, and it fails a build */
    ERROR_UNSUPPORTED, /* valid input that Gaia cannot handle */
    ERROR_SYSTEM,      /* a tool, file or service failed; it may work another time */
};

struct error {
    enum error_kind kind;
    char message[2048];
};

/* All return -1, so that `return error_set(...)` works. `err` may be NULL. */
int error_set(struct error *err, enum error_kind kind, const char *fmt, ...) PRINTF_LIKE(3, 4);
/* An ERROR_SYSTEM whose message ends with the description of errno. */
int error_errno(struct error *err, const char *fmt, ...) PRINTF_LIKE(2, 3);
/* Puts "CONTEXT: " before the present message. */
int error_prefix(struct error *err, const char *fmt, ...) PRINTF_LIKE(2, 3);
/* Whether a message, perhaps a child's, says that the machine has run out of something. */
bool error_tells_of_shortage(const char *message);

enum exit_status {
    STATUS_OK = 0,
    STATUS_REJECTED = 1,
    STATUS_BAD_INPUT = 2,
    STATUS_COULD_NOT_EVALUATE = 3,
};

/* Prints the error and returns the exit status for its kind. */
int error_report(const struct error *err);

#endif
