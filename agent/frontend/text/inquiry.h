/*
 * From a description to a manifest that can be trusted. One request writes the manifest. Two more,
 * which see only the description and the interface, write a second reference, and properties with
 * edge cases. All three must agree.
 */
#ifndef GAIA_AGENT_FRONTEND_TEXT_INQUIRY_H
#define GAIA_AGENT_FRONTEND_TEXT_INQUIRY_H

#include "agent/frontend/text/manifest.h"
#include "agent/model/model.h"

/* Set the first four members and zero the rest. */
struct inquiry {
    const struct frontend_spec *spec;
    const struct toolchain *toolchain;
    struct model *model;
    const char *description;

    struct text_manifest first, second;
    bool disputed;     /* the failure is a verdict on the readings, not a fault of the machinery */
    unsigned readings; /* how many of `first` and `second` are sound in themselves, and on offer */
};

/* On success `first` is the manifest. Release the inquiry either way. */
int inquiry_run(struct inquiry *inquiry, struct error *err);
void inquiry_release(struct inquiry *inquiry);

/* Appends the first request, as a command would receive it. */
void inquiry_show_prompt(const char *description, struct buf *out);

/* crosscheck.c. All of these use small shapes first, and the same data every time. */

struct confined;

/* Fails if the reading cannot run on some data that its contract allows. */
int crosscheck_runs(const struct reading *reading, struct error *err);
/* The number of inputs on which they agree, or -1 with the smallest one found where they differ. */
int crosscheck_readings(const struct reading *first, const struct reading *second,
                        struct error *err);
/* Fails with a small input on whose results `check` finds a fault. */
int crosscheck_properties(const struct reading *reading, const struct confined *check,
                          struct error *err);

#endif
