/* Asks a compiler driver what it would do. For driver.c only. */
#ifndef GAIA_KERNEL_DRY_RUN_H
#define GAIA_KERNEL_DRY_RUN_H

#include "kernel/driver.h"

/* Fills `driver`, in part if it fails, and appends the files on which the answer depends. */
int dry_run(struct driver *driver, const struct driver_query *query, struct strvec *watched,
            struct error *err);

#endif
