/* Which real compiler gaia-cc stands for. */
#ifndef GAIA_WRAPPER_COMPILER_H
#define GAIA_WRAPPER_COMPILER_H

#include "base/settings.h"
#include "base/strvec.h"

/*
 * Moves the launchers and the compiler at the start of `words` to `chain`, leaving out gaia-cc
 * itself, and returns the rest. `named` says whether the chain ends with a compiler.
 */
char *const *compiler_split(char *const *words, struct strvec *chain, bool *named);

/*
 * Makes the chain runnable. Unless it is `named`, the compiler is added: GAIA_HIPCC, or else the
 * program called `default_name`. A compiler that is a link to gaia-cc gives way to the next one in
 * the PATH.
 */
int compiler_resolve(struct strvec *chain, bool named, const char *default_name,
                     const struct settings *settings, struct error *err);

/* Appends the words of the device pass's command for an empty source, from a dry run. They are kept
 * for as long as the compiler and the environment stay the same. */
void compiler_list_own_flags(const char *program, const struct settings *settings,
                             struct strvec *words);

/* The name of the compiler cache that started this process, or NULL. */
const char *compiler_outer_cache(void);

#endif
