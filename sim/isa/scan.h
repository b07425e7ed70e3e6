/* The steps from which the two halves of the instruction parser are built. */
#ifndef GAIA_SIM_ISA_SCAN_H
#define GAIA_SIM_ISA_SCAN_H

#include "sim/isa/inst.h"

/* Each of these moves *text past what it accepts. After a failure, *text is unspecified. */

/* Leaves *text alone if it does not start with `prefix`. */
bool scan_text(const char **text, const char *prefix);
/* Likewise, and no letter, digit or underscore may follow. */
bool scan_word(const char **text, const char *word);
/* The first that fits of some prefixes, separated by spaces. Otherwise leaves *text alone. */
bool scan_choice(const char **text, const char *prefixes, unsigned *index);
/* Decimal or hexadecimal, perhaps negative. */
bool scan_integer(const char **text, int64_t *value);
bool scan_bounded(const char **text, unsigned most, unsigned *value);
/* One modifier: "glc", "offset:16", "op_sel:[0,1]", "vmcnt(0)". */
bool scan_modifier(const char **text, struct modifiers *mods);

#endif
