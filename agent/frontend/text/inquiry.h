/*
 * From a description to a manifest that can be trusted. One request writes the manifest. Two more,
 * which see only the description and the interface, write a second reference, and properties with
 * edge cases. All three must agree.
 */
#ifndef GAIA_AGENT_FRONTEND_TEXT_INQUIRY_H
#define GAIA_AGENT_FRONTEND_TEXT_INQUIRY_H

#include "agent/frontend/text/confined.h"
#include "agent/frontend/text/manifest.h"
#include "agent/model/model.h"

/* Set the first four members and zero the rest. */
struct inquiry {
    const struct frontend_spec *spec;
    const struct toolchain *toolchain;
    struct model *model;
    const char *description;

    struct text_manifest manifests[2]; /* the first reading and the second */
    unsigned sound;                    /* how many of them are sound in themselves, and on offer */
    bool disputed; /* the failure is a verdict on the readings, not a fault of the machinery */

    /* Only while it runs. */
    struct buf problem;
    struct reading first, second;
    double deadline;
    size_t cases;
    bool has_properties;
    bool final; /* the fault just found is not for the model to repair */
};

/* On success the first manifest is the one to use. Release both either way. */
int inquiry_run(struct inquiry *inquiry, struct error *err);
/* Appends the first request, as a command would receive it. */
void inquiry_show_prompt(const char *description, struct buf *out);

/*
 * Runs a reading on the same data every time, small shapes first, against a `second` reading and a
 * `check` of properties, where given. Returns the number of inputs, or -1 with the first that fails.
 */
int crosscheck(const struct reading *reading, const struct reading *second,
               const struct confined *check, struct error *err);

#endif
