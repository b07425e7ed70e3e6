/*
 * clang's tree gives a type only as text, which is parsed here and nowhere else. Names are matched
 * whole. clang resolves the typedefs of a value's own type, but not those behind a pointer or in an
 * array, so what such a name suggests is checked at each access.
 */
#include "base/text.h"
#include "compiler/lift/internal.h"

#include <stdlib.h>
#include <string.h>

/* Where the name ends, with its template arguments and parts such as "(anonymous namespace)". */
static const char *find_declarator(const char *text)
{
    for (int depth = 0; *text; text++) {
        if (!depth && (strchr("*&[", *text) || (*text == '(' && strchr("*&", text[1]))))
            break;
        depth += (*text == '<' || *text == '(') - (*text == '>' || *text == ')');
    }
    return text;
}

/* A number's type, or one of HIP's names for a vector, such as "uint4" and "__half2". */
static void find_numbers(char *name, struct type *type)
{
    static const char *const stems[][2] = {{"uchar", "u8"},     {"ushort", "u16"},
                                           {"uint", "u32"},     {"ulong", "u64"},
                                           {"longlong", "i64"}, {"ulonglong", "u64"}};
    size_t length = strlen(name);
    unsigned width = 1;
    if (element_find(name) == ELEMENT_COUNT && length && strchr("1234", name[length - 1])) {
        width = (unsigned)(name[length - 1] - '0');
        name[length - 1] = '\0';
    }
    type->element = element_find(name);
    for (size_t i = 0; i < ARRAY_SIZE(stems); i++)
        type->element = text_equal(name, stems[i][0]) ? element_find(stems[i][1]) : type->element;
    type->width = type->element == ELEMENT_COUNT ? 1 : width;
}

static void parse_name(const char *text, size_t length, struct type *type)
{
    char *name = text_trimmed(text, length), *arguments = name + strcspn(name, "<");
    if (*arguments)
        *arguments++ = '\0';
    type->is_void = text_equal(name, "void");
    type->is_vast = text_equal(name, "__int128") || text_equal(name, "unsigned __int128");
    type->tile = text_equal(name, "thread_block_tile") ? strtol(arguments, NULL, 10) : 0;
    type->is_group = type->tile || text_equal(name, "thread_block");
    char *width = text_equal(name, "HIP_vector_type") ? strchr(arguments, ',') : NULL;
    if (width)
        *width++ = '\0';
    find_numbers(width ? arguments : name, type);
    type->width = width ? (unsigned)strtoul(width, NULL, 10) : type->width;
    free(name);
}

struct type type_parse(const json_t *described)
{
    static const char *const ignored[] = {"const ", "volatile ", "struct ",
                                          "class ", "std::",     "cooperative_groups::"};
    const char *text = json_get_text(described, "desugaredQualType");
    text = text ? text : json_get_text(described, "qualType");
    text = text ? text : "";
    for (size_t i = 0; i < ARRAY_SIZE(ignored); i++)
        text = text_starts_with(text, ignored[i]) ? text_after(text, ignored[i]) : text;
    const char *declarator = find_declarator(text);
    struct type type = {.is_pointer = strchr(declarator, '*'),
                        .is_reference = strchr(declarator, '&'),
                        .is_array = strchr(declarator, '[') && !strchr(declarator, '('),
                        .points_to_rows = strstr(declarator, ")["),
                        .length = 1};
    parse_name(text, (size_t)(declarator - text), &type);
    type.value = strpbrk(declarator, "*[") ? ELEMENT_COUNT : type.element;
    for (const char *p = declarator; (p = strchr(p, '[')); p++)
        if (p[1] != ']' && type.length < INT32_MAX)
            type.length *= strtol(p + 1, NULL, 10) & INT32_MAX;
    return type;
}

struct type type_of(const json_t *node)
{
    return type_parse(json_object_get(node, "type"));
}
