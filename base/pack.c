#include "base/pack.h"

#include "base/text.h"

#include <string.h>

static const char heading[] = "gaia=" GAIA_VERSION;

void pack_write(const struct pack_member *members, const void *record, struct buf *out)
{
    buf_add(out, heading, sizeof heading);
    for (; members->key; members++) {
        const void *place = (const char *)record + members->offset;
        const struct strvec *list = place;
        if (members->type == PACK_TEXT && *(char *const *)place)
            buf_printf(out, "%s%s%c", members->key, *(char *const *)place, 0);
        if (members->type == PACK_FLAG && *(const bool *)place)
            buf_printf(out, "%s1%c", members->key, 0);
        for (size_t i = 0; members->type == PACK_LIST && i < list->count; i++)
            buf_printf(out, "%s%s%c", members->key, list->items[i], 0);
    }
    buf_putc(out, 0);
}

static void read_string(const struct pack_member *members, void *record, const char *string)
{
    const char *value = NULL;
    while (members->key && !(value = text_after(string, members->key)))
        members++;
    void *place = (char *)record + members->offset;
    if (value && members->type == PACK_TEXT)
        text_replace(place, xstrdup(value));
    else if (value && members->type == PACK_LIST)
        strvec_push(place, value);
    else if (value)
        *(bool *)place = true;
}

size_t pack_read(const struct pack_member *members, void *record, const char *data, size_t size)
{
    if (size < sizeof heading || memcmp(data, heading, sizeof heading) != 0)
        return 0;
    for (size_t at = sizeof heading; memchr(data + at, 0, size - at); at += strlen(data + at) + 1) {
        if (!data[at])
            return at + 1;
        read_string(members, record, data + at);
    }
    return 0;
}

void pack_release(const struct pack_member *members, void *record)
{
    for (; members->key; members++) {
        void *place = (char *)record + members->offset;
        if (members->type == PACK_TEXT)
            text_replace(place, NULL);
        else if (members->type == PACK_LIST)
            strvec_release(place);
        else
            *(bool *)place = false;
    }
}
