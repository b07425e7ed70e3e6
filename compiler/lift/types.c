/* What clang's spelling of a type says. */
#include "base/text.h"
#include "compiler/lift/internal.h"

#include <stdlib.h>
#include <string.h>

static const char *spelling_of(const json_t *type)
{
    const char *text = json_get_text(type, "desugaredQualType");
    text = text ? text : json_get_text(type, "qualType");
    return text ? text : "";
}

const char *type_text(const json_t *node)
{
    return spelling_of(json_object_get(node, "type"));
}

struct numbers {
    enum element element;
    unsigned width;
};

/* A number's type, or one of HIP's names for a vector, such as "uint4" and "__half2". */
static struct numbers find_name(char *name, size_t length)
{
    static const struct {
        const char *stem;
        enum element element;
    } stems[] = {
        {"uchar", ELEMENT_U8},  {"ushort", ELEMENT_U16},   {"uint", ELEMENT_U32},
        {"ulong", ELEMENT_U64}, {"longlong", ELEMENT_I64}, {"ulonglong", ELEMENT_U64},
    };
    struct numbers found = {element_find(name), 1};
    if (found.element == ELEMENT_COUNT && length && strchr("1234", name[length - 1])) {
        found.width = (unsigned)(name[length - 1] - '0');
        name[length - 1] = '\0';
        found.element = element_find(name);
    }
    for (size_t i = 0; i < ARRAY_SIZE(stems); i++)
        found.element = text_equal(name, stems[i].stem) ? stems[i].element : found.element;
    return found.element == ELEMENT_COUNT ? (struct numbers){ELEMENT_COUNT, 1} : found;
}

static struct numbers numbers_of(const char *text)
{
    static const char *const ignored[] = {"const ", "volatile ", "struct ", "std::"};
    for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
        text = text_starts_with(text, ignored[i]) ? text_after(text, ignored[i]) : text;
    const char *vector = text_after(text, "HIP_vector_type<");
    text = vector ? vector : text;
    char *name = text_trimmed(text, strcspn(text, ",*&[("));
    struct numbers found = find_name(name, strlen(name));
    if (vector && strchr(vector, ','))
        found.width = (unsigned)strtoul(strchr(vector, ',') + 1, NULL, 10);
    free(name);
    return found;
}

enum element type_element(const json_t *node)
{
    return numbers_of(type_text(node)).element;
}

enum element type_of_value(const json_t *node)
{
    return strpbrk(type_text(node), "*[(") ? ELEMENT_COUNT : type_element(node);
}

enum element type_of_computation(const json_t *node)
{
    const char *text = spelling_of(json_object_get(node, "computeResultType"));
    return strchr(text, '*') ? ELEMENT_COUNT : numbers_of(text).element;
}

unsigned type_width(const json_t *node)
{
    return numbers_of(type_text(node)).width;
}

int64_t type_elements(const json_t *node)
{
    int64_t count = 1;
    for (const char *p = type_text(node); (p = strchr(p, '[')); p++)
        if (p[1] != ']' && count < INT32_MAX)
            count *= strtol(p + 1, NULL, 10) & INT32_MAX;
    return count;
}
