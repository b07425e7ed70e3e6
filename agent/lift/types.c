/* What clang's spelling of a type says. */
#include "agent/lift/internal.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

const char *type_text(const json_t *node)
{
    const json_t *type = json_object_get(node, "type");
    const char *text = json_get_text(type, "desugaredQualType");
    text = text ? text : json_get_text(type, "qualType");
    return text ? text : "";
}

bool type_is_real(const json_t *node)
{
    const char *text = type_text(node);
    return strcasestr(text, "float") || strstr(text, "double") || strstr(text, "half");
}

unsigned type_width(const json_t *node)
{
    static const char *const stems[] = {"char", "short", "int", "long", "float", "double", "half"};
    const char *text = type_text(node), *vector = strstr(text, "HIP_vector_type<");
    if (vector && strchr(vector, ','))
        return (unsigned)strtoul(strchr(vector, ',') + 1, NULL, 10);
    for (size_t i = 0; i < ARRAY_SIZE(stems); i++) {
        const char *end = strstr(text, stems[i]);
        end = end ? end + strlen(stems[i]) : "";
        if (*end >= '1' && *end <= '4' && !text_is_identifier_char(end[1]))
            return (unsigned)(*end - '0');
    }
    return 1;
}

int64_t type_elements(const json_t *node)
{
    int64_t count = 1;
    for (const char *p = type_text(node); (p = strchr(p, '[')); p++)
        if (p[1] != ']' && count < INT32_MAX)
            count *= strtol(p + 1, NULL, 10) & INT32_MAX;
    return count;
}
