/* The C source of a guard's tables, whose types are in assets/guard/tables.h. */
#ifndef GAIA_WRAPPER_GUARD_TABLES_H
#define GAIA_WRAPPER_GUARD_TABLES_H

#include "wrapper/guard.h"

/* What the tables say of one object with device code, whose functions are named by `suffix`. */
struct guard_code {
    char suffix[48];
    bool has_kernels, uses_scratch;
};

struct guard_row {
    const struct guard_variant *variant;
    struct guard_code candidates[GUARD_MAX_CANDIDATES];
    struct guard_code instruments; /* shared by the rows of one target */
};

/* Fails where a kernel has too many parameters for the guard. */
int guard_tables_format(const struct guard_row *rows, size_t count, struct buf *out,
                        struct error *err);

#endif
