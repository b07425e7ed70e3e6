/* Ed25519 keys: the user's own, which signs entries, and those whose entries are accepted. */
#ifndef GAIA_CACHE_KEYRING_H
#define GAIA_CACHE_KEYRING_H

#include "base/settings.h"
#include "cache/entry.h"

/* `{0}` trusts nobody and cannot sign. */
struct keyring {
    struct strvec trusted; /* public keys in base64, the user's own among them */
    bool has_list;         /* GAIA_TRUSTED_KEYS is set */
    bool can_sign;
    unsigned char secret[64];
    char public_key[48];
};

/* Loads what it can, even when it fails. */
int keyring_load(struct keyring *keyring, const struct settings *settings, struct error *err);
void keyring_release(struct keyring *keyring);

/* Replaces the signature of a sealed entry. The keyring must be able to sign. */
void keyring_sign(const struct keyring *keyring, struct entry *entry);
/* Fails unless a trusted key has signed the entry. A brief one is taken at its word. */
int keyring_check(const struct keyring *keyring, const struct entry *entry, struct error *err);

/* Writes a new secret key to `path` and its public half to `path`.pub. Overwrites neither. */
int keyring_generate(const char *path, const char *owner, struct error *err);

#endif
