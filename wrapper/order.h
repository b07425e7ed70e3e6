/*
 * What passes between gaia-cc and `gaia prepare`: an order, which is one marked source with its flags,
 * and the plan that answers it. Both are stored as "key=value" strings, each ended by a NUL.
 */
#ifndef GAIA_WRAPPER_ORDER_H
#define GAIA_WRAPPER_ORDER_H

#include "base/hash.h"
#include "wrapper/manifest.h"

/* The section in which an object tells the link what it holds and what it still lacks. */
#define ORDER_SECTION ".gaia.order"
/* The section in which a program tells `gaia record` what its kernels' parameters are. */
#define SIGNATURE_SECTION ".gaia.signatures"

/* `{0}` is an empty one. */
struct order {
    char *dir; /* the compile's working folder */
    char *source;
    struct strvec command; /* the compiler and the flags that decide the code */
    struct strvec targets;
    struct manifest manifest;
    char *contracts; /* the path of gaia.contracts, or NULL */

    /* Set from a plan, for the link. */
    struct strvec matched; /* the names in the manifest that the source defines */
    struct strvec pending; /* "SYMBOL KEY" of each kernel that has no contract yet */

    /* Set at the link, where only the pending kernels are left to do. */
    bool at_link;
    char *recorded; /* in the form of gaia.contracts; NULL where the program was not run */
};

/* `{0}` is an empty one. */
struct plan {
    struct strvec messages; /* to print whenever the plan is used */
    struct strvec matched, pending;
    struct strvec targets; /* the order's, or else the object's */
    struct strvec keys;    /* "KEY TARGET" of each lookup whose answer may change */
    struct strvec inputs;  /* files besides the sources that it rests on, for the depfile */
    bool
        try_again; /* at the next build: the set-up is broken, or the machine ran out of something */
    struct buf signatures;
    struct buf payload; /* an object to add to the user's; may be empty */
};

void order_format(const struct order *order, struct buf *out);
/* Release the order whether or not this fails. */
int order_parse(struct order *order, const char *data, size_t size, struct error *err);
/*
 * The name in the direct index of the plan for an object with this device_code_hash(). With NULL, it
 * names an empty record, which lets gaia-cc foresee a miss before there is an object.
 */
struct hash order_hash(const struct order *order, const struct settings *settings,
                       const struct hash *device_code);
/* Folds in which build of Gaia this is. */
void order_hash_gaia(struct hash *hash);
void order_release(struct order *order);

void plan_format(const struct plan *plan, struct buf *out);
/* Release the plan whether or not this fails. */
int plan_parse(struct plan *plan, const char *data, size_t size, struct error *err);
void plan_release(struct plan *plan);

#endif
