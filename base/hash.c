#include "base/hash.h"

#include <string.h>

/* Inlined, so that gaia-cc has one library fewer to load. */
#define XXH_INLINE_ALL
#include <xxhash.h>

static const char digits[] = "0123456789abcdef";

struct hash hash_bytes(const void *data, size_t size)
{
    XXH128_canonical_t canonical;
    struct hash hash;
    XXH128_canonicalFromHash(&canonical, XXH3_128bits(data, size));
    memcpy(hash.bytes, canonical.digest, sizeof(hash.bytes));
    return hash;
}

void hash_add(struct hash *hash, const void *data, size_t size)
{
    const struct hash pair[] = {*hash, hash_bytes(data, size)};
    *hash = hash_bytes(pair, sizeof(pair));
}

void hash_add_text(struct hash *hash, const char *text)
{
    hash_add(hash, text, text ? strlen(text) : 0);
}

void hash_add_int(struct hash *hash, int64_t value)
{
    hash_add(hash, &value, sizeof(value));
}

bool hash_equal(struct hash a, struct hash b)
{
    return memcmp(a.bytes, b.bytes, sizeof(a.bytes)) == 0;
}

struct hash_hex hash_hex(struct hash hash)
{
    struct hash_hex hex = {0};
    for (size_t i = 0; i < sizeof(hash.bytes); i++) {
        hex.text[2 * i] = digits[hash.bytes[i] >> 4];
        hex.text[2 * i + 1] = digits[hash.bytes[i] & 15];
    }
    return hex;
}

bool hash_from_hex(const char *text, struct hash *hash)
{
    size_t length = 2 * sizeof(hash->bytes);
    if (strspn(text, digits) != length || text[length])
        return false;
    for (size_t i = 0; i < sizeof(hash->bytes); i++)
        hash->bytes[i] = (uint8_t)((strchr(digits, text[2 * i]) - digits) << 4 |
                                   (strchr(digits, text[2 * i + 1]) - digits));
    return true;
}
