/* A model may quietly put a smaller size in place of the user's. The numbers in both texts show that. */
#include "agent/frontend/text/manifest.h"

#include "base/log.h"
#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#define LEAST_SIZE 1000
#define MOST_WARNINGS 4

/* Moves past the next number and returns it, or NAN at the end. Prose has "32,000" and "2 million". */
static double next_number(const char **at, bool is_prose)
{
    static const char *const scales[] = {"thousand", "million", "billion"};
    while (**at && !isdigit((unsigned char)**at))
        do
            (*at)++;
        while (text_is_identifier_char((*at)[-1]) && (*at)[-1] != 'x' &&
               isdigit((unsigned char)**at));
    if (!**at)
        return NAN;
    char *end;
    double value = strtod(*at, &end);
    for (; is_prose && *end == ',' && strspn(end + 1, "0123456789") == 3; end += 4)
        value = 1000 * value + (double)strtol(end + 1, NULL, 10);
    *at = end;
    for (size_t i = 0; is_prose && i < ARRAY_SIZE(scales); i++)
        if (strncasecmp(text_skip_space(end), scales[i], strlen(scales[i])) == 0)
            value *= pow(1000, (double)i + 1);
    return value;
}

static bool stands_in(const char *code, double number)
{
    for (double found; code && !isnan(found = next_number(&code, false));)
        if (found == number)
            return true;
    return false;
}

static bool is_used(const struct text_manifest *manifest, const struct contract *contract,
                    double number)
{
    bool used = stands_in(manifest->ir, number) || stands_in(manifest->c, number);
    for (size_t i = 0; i < manifest->examples.count; i++)
        used = used || stands_in(manifest->examples.items[i], number);
    for (size_t i = 0; i < contract->at_count; i++) {
        struct shape shape;
        if (!contract_at_shape(contract, i, &shape))
            continue;
        for (size_t j = 0; j < contract->variable_count; j++)
            used = used || shape.values[j].f == number;
        for (int j = 0; j < (int)contract->signature->count; j++)
            used = used || (contract->signature->parameters[j].is_pointer &&
                            (double)contract_length(contract, j, &shape) == number);
    }
    return used;
}

void sizes_warn_of_dropped(const char *description, const char *manifest,
                           const struct contract *contract)
{
    SCOPED(text_manifest) parts = {0};
    SCOPED(strvec) told = {0};
    text_manifest_parse(&parts, manifest);
    for (double number;
         told.count < MOST_WARNINGS && !isnan(number = next_number(&description, true));) {
        SCOPED_TEXT *text = xasprintf("%.15g", number);
        if (number >= LEAST_SIZE && number == floor(number) && !is_used(&parts, contract, number) &&
            strvec_push_unique(&told, text))
            log_warning(
                "the description mentions %s, but its manifest does not; if that is a size, "
                "put it in the ranges and in at(...), there or with --contract",
                text);
    }
}
