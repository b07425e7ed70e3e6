/* Longer rows for a kernel's shared arrays, against bank conflicts. */
#ifndef GAIA_COMPILER_REWRITE_PAD_H
#define GAIA_COMPILER_REWRITE_PAD_H

#include "compiler/rewrite/edit.h"

/* Adds GAIA_PAD elements to each row whose length nothing can notice. False if there is none. */
bool pad_rows(struct edit *body);

#endif
