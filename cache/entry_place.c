/* Apart from entry.c, so that gaia-cc can name places without linking libsodium. */
#include "cache/entry.h"

#include <stdio.h>
#include <string.h>

enum {
    MAX_TARGET_LENGTH = 32
};

struct entry_place entry_place_of(struct hash key, const char *target)
{
    struct entry_place place;
    snprintf(place.text, sizeof(place.text), "%s/%s", target ? target : "", hash_hex(key).text);
    return place;
}

struct entry_place entry_place(const struct entry *entry)
{
    return entry_place_of(entry->key, entry->target);
}

bool entry_place_is_valid(const char *text)
{
    size_t length = strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_-");
    struct hash key;
    return length > 0 && length <= MAX_TARGET_LENGTH && text[length] == '/' &&
           hash_from_hex(text + length + 1, &key);
}
