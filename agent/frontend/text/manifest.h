/* A manifest: one reading of a description, precise enough to test against. See docs/manual/pytorch.md. */
#ifndef GAIA_AGENT_FRONTEND_TEXT_MANIFEST_H
#define GAIA_AGENT_FRONTEND_TEXT_MANIFEST_H

#include "agent/frontend/frontend.h"

#define LONGEST_MANIFEST (4 << 20)

/* The front end for a description in plain words, and for the manifest that is made from one. */
int text_reference_load(struct frontend *frontend, const struct frontend_spec *spec,
                        const char *text, struct error *err);

/* `{0}` is an empty one. */
struct text_manifest {
    char *algorithm;
    struct strvec assumptions;
    char *ir; /* with `c`, only the kernel and contract lines */
    char *c;  /* or NULL */
    struct strvec examples;
    char *checked; /* what it has been checked against, as a sentence; NULL once edited */
};

/* Replaces it by a file's or a model's answer, which have the same parts. Missing ones stay empty. */
void text_manifest_parse(struct text_manifest *manifest, const char *text);
void text_manifest_release(struct text_manifest *manifest);
/* Appends the file, sealed with a hash so that an edit can be noticed. */
void text_manifest_format(const struct text_manifest *manifest, struct buf *out);
/* Appends the fenced reference alone. */
void text_manifest_format_reference(const struct text_manifest *manifest, struct buf *out);
/* Appends the kernel and contract lines of its IR, or else the others. */
void text_manifest_format_lines(const struct text_manifest *manifest, bool interface,
                                struct buf *out);

bool text_manifest_is_one(const char *text);
/* Whether the text is as Gaia wrote it. */
bool text_manifest_is_sealed(const char *text);

/* sizes.c: warns of each large whole number of a description that its manifest does not use. */
void sizes_warn_of_dropped(const char *description, const char *manifest,
                           const struct contract *contract);

/* A manifest made runnable. It must not move. */
struct reading {
    struct kernel *kernel;
    struct contract *contract;
    struct ir *ir;    /* for the parameters' extents */
    bool only_to_run; /* on the host: no kernel will be made from it */
};

/*
 * Fills the kernel and contract that `reading` points to, in place of any earlier ones. A fault in the
 * manifest is an ERROR_INPUT. Call reading_release() whether or not it fails.
 */
int reading_open(struct reading *reading, const struct text_manifest *manifest,
                 const struct frontend_spec *spec, const struct toolchain *toolchain,
                 struct error *err);
/* Leaves the kernel and contract empty. */
void reading_release(struct reading *reading);

#endif
