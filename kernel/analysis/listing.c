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
