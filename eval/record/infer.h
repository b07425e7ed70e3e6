/* From a kernel's recorded launches to its contract. docs/manual/contracts.md describes the method. */
#ifndef GAIA_EVAL_RECORD_INFER_H
#define GAIA_EVAL_RECORD_INFER_H

#include "eval/record/capture.h"
#include "kernel/signature.h"

/* Appends lines of clauses, and comments on what they leave out. They hold no recorded data. */
int infer_contract(const struct captured_kernel *kernel, const struct signature *signature,
                   const struct settings *settings, struct buf *out, struct error *err);

#endif
