/* Content hashes (XXH3-128). Fast, and no defence against forgery. */
#ifndef GAIA_BASE_HASH_H
#define GAIA_BASE_HASH_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct hash {
    uint8_t bytes[16];
};

/* Returned by value, so that `hash_hex(h).text` can be an argument. */
struct hash_hex {
    char text[33];
};

struct hash hash_bytes(const void *data, size_t size);
/* These fold one more field into `*hash`, which may start as {0}. Fields never run together. */
void hash_add(struct hash *hash, const void *data, size_t size);
void hash_add_text(struct hash *hash, const char *text); /* NULL counts as "" */
void hash_add_int(struct hash *hash, int64_t value);

bool hash_equal(struct hash a, struct hash b);
struct hash_hex hash_hex(struct hash hash);
bool hash_from_hex(const char *text, struct hash *hash);

#endif
