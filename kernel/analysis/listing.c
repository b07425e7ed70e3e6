#include "kernel/analysis/listing.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

/* A name with more than letters and digits is quoted, and has bytes written as \XX. */
bool listing_defines(const char *line, const char *symbol)
{
    const char *name = text_starts_with(line, "define ") ? strpbrk(line, "@\n") : NULL;
    if (!name || *name++ != '@')
        return false;
    for (name += *name == '"'; *symbol; symbol++) {
        bool is_escaped = name[0] == '\\' && name[1] && name[2];
        long byte =
            is_escaped ? strtol((char[]){name[1], name[2], 0}, NULL, 16) : (unsigned char)*name;
        if (byte != (unsigned char)*symbol)
            return false;
        name += is_escaped ? 3 : 1;
    }
    return *name == '(' || *name == '"';
}

size_t listing_name_length(const char *name)
{
    size_t length = 0;
    while (text_is_identifier_char(name[length]) || name[length] == '.' || name[length] == '-')
        length++;
    return length;
}

bool listing_mentions(const char *text, size_t length, const struct strvec *names)
{
    for (const char *at = text; (at = memchr(at, '%', (size_t)(text + length - at))); at++) {
        SCOPED_TEXT *name = xmemdup(at + 1, listing_name_length(at + 1));
        if (strvec_contains(names, name))
            return true;
    }
    return false;
}

char *listing_result(const char *line)
{
    line = text_after(text_skip_space(line), "%");
    return line ? xmemdup(line, listing_name_length(line)) : NULL;
}
