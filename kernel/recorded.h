/*
 * The file gaia.contracts: for each kernel a heading, "[symbol]" or "[name]", then its clauses.
 * A line that starts with # is a comment. Where the names of a kernel's parameters were not known,
 * the clauses call them arg1, arg2 and so on.
 */
#ifndef GAIA_KERNEL_RECORDED_H
#define GAIA_KERNEL_RECORDED_H

#include "kernel/kernel.h"

#define RECORDED_FILE "gaia.contracts"
#define RECORDED_MAX_BYTES (16 << 20)

/* The nearest such file above `source`, or else above the working folder; or NULL. Caller frees. */
char *recorded_locate(const char *source);

/* Appends the symbol or name of each entry. */
void recorded_list(const char *text, struct strvec *headings);

/*
 * Adds the kernel's clauses in `text`, if there are any, to `contract`. `label` names the text in
 * messages. Returns 1 if it did, 0 if the kernel has no entry, or -1 with an ERROR_INPUT.
 */
int recorded_apply(const char *text, const char *label, const struct kernel *kernel,
                   struct contract *contract, struct error *err);
/* The same for a file. */
int recorded_apply_file(const char *path, const struct kernel *kernel, struct contract *contract,
                        struct error *err);

/* Replaces the entry under `heading` in `text`, or adds one. Every other line stays as it is. */
void recorded_put(struct buf *text, const char *heading, const char *body);

#endif
