/* Whatever a remote sends, each piece is refused or is an entry with one spelling and a safe place. */
#include "tests/fuzz/fuzz.h"

#include "base/text.h"
#include "cache/keyring.h"

#include <stdlib.h>
#include <string.h>

static void check(const char *text)
{
    struct entry entry;
    if (entry_parse(&entry, text, NULL) < 0)
        return;
    struct buf given = {0}, again = {0};
    buf_puts(&given, text);
    text_normalise(&given);
    entry_format(&entry, &again);
    if (!text_equal(given.data, again.data) ||
        !entry_place_is_valid(entry_place_of(entry.key, entry.target).text) ||
        keyring_check(&(struct keyring){0}, &entry, NULL) == 0)
        abort();
    buf_release(&given);
    buf_release(&again);
    entry_release(&entry);
}

/* Mutation cannot forge an id, so the input is also put inside an entry that has a true one. */
static void check_as_fields(const char *text)
{
    struct entry entry = {.target = xstrdup("gfx90a"),
                          .kernel = xstrdup(text),
                          .inputs = xstrdup(""),
                          .author = xstrdup(""),
                          .source = xstrdup(text)},
                 copy;
    struct buf sealed = {0};
    entry_seal(&entry);
    entry_format(&entry, &sealed);
    if (sealed.len <= ENTRY_MAX_BYTES) {
        if (entry_parse(&copy, sealed.data, NULL) < 0 || !text_equal(copy.source, entry.source))
            abort();
        entry_release(&copy);
    }
    buf_release(&sealed);
    entry_release(&entry);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = xmemdup(data, size);
    struct strvec pieces = {0};
    entry_split(text, &pieces);
    for (size_t i = 0; i < pieces.count; i++)
        check(pieces.items[i]);
    check_as_fields(text);
    strvec_release(&pieces);
    free(text);
    return 0;
}
