/*
 * Which projects' gaia.ini files the user has accepted with `gaia allow`. Consent covers one path
 * and the exact text of its guarded settings, so a change to any of them withdraws it.
 */
#ifndef GAIA_BASE_TRUST_H
#define GAIA_BASE_TRUST_H

#include "base/ini.h"

#include <stdbool.h>

/* `path` is absolute, and `ini` is what was read from it. */
bool trust_is_allowed(const char *path, const struct ini *ini);
int trust_allow(const char *path, const struct ini *ini, struct error *err);
int trust_revoke(const char *path, struct error *err);

#endif
