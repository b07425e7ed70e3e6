/* From a type's text to its layout. */
#include "base/text.h"
#include "compiler/lift/declarations.h"

#include <stdlib.h>
#include <string.h>

enum {
    POINTER_BYTES = 8,
    MAX_BYTES = 1 << 30
};

static const struct type *parse(struct types *types, const struct declared *scope,
                                const char *text);

static const struct type *keep(struct types *types, struct type type)
{
    type.element =
        type.kind == TYPE_NUMBER || type.kind == TYPE_VECTOR ? type.element : ELEMENT_COUNT;
    return arena_own(&types->arena, xmemdup(&type, sizeof type));
}

static const struct type *unknown(struct types *types, const char *name, const char *problem)
{
    return keep(types, (struct type){TYPE_UNKNOWN, .name = name, .problem = problem});
}

const struct type *types_number(struct types *types, enum element element)
{
    return &types->numbers[element];
}

const struct type *types_pointer(struct types *types, const struct type *target)
{
    return keep(types, (struct type){TYPE_POINTER, 0, POINTER_BYTES, POINTER_BYTES, target,
                                     .name = "a pointer"});
}

const struct type *types_array(struct types *types, const struct type *target, int64_t length)
{
    if (target->kind == TYPE_UNKNOWN)
        return target;
    if (length < 0 || length > MAX_BYTES || target->size * (size_t)length > MAX_BYTES)
        return unknown(types, target->name, "is too large");
    return keep(types, (struct type){TYPE_ARRAY, 0, target->size * (size_t)length, target->align,
                                     target, length, .has_own_copy = target->has_own_copy,
                                     .has_own_start = target->has_own_start, .name = target->name});
}

/* HIP's vectors of three have no padding, and clang's own have. */
static const struct type *vector_of(struct types *types, const struct type *lane, int64_t length,
                                    bool is_padded)
{
    if (lane->kind != TYPE_NUMBER || length < 1 || length > 64)
        return unknown(types, lane->name, NULL);
    size_t size = lane->size * (size_t)(length == 3 && is_padded ? 4 : length);
    return keep(types, (struct type){TYPE_VECTOR, lane->element, size,
                                     size & (size - 1) ? lane->size : size, lane, length,
                                     .name = "a vector"});
}

bool type_agrees(const struct type *a, const struct type *b)
{
    bool agrees = a->kind == b->kind && a->element == b->element && a->size == b->size &&
                  a->length == b->length && a->member_count == b->member_count &&
                  (a->kind != TYPE_ARRAY || type_agrees(a->target, b->target));
    for (size_t i = 0; agrees && a != b && i < a->member_count; i++)
        agrees = a->members[i].offset == b->members[i].offset &&
                 type_agrees(a->members[i].type, b->members[i].type);
    return agrees;
}

const struct member *type_member(const struct type *type, const char *id)
{
    for (size_t i = 0; id && i < type->member_count; i++)
        if (text_equal(json_get_text(type->members[i].field, "id"), id))
            return &type->members[i];
    return NULL;
}

/* Raises `align` to what the node's attributes ask. False if one of them is not understood. */
static bool read_attributes(const json_t *node, size_t *align)
{
    const json_t *child;
    for (int i = 0; (child = child_at(node, i)); i++) {
        const char *stated = json_get_text(child_at(child, 0), "value");
        uint64_t value = 0;
        if (kind_is(child, "MaxFieldAlignmentAttr") || kind_is(child, "NoUniqueAddressAttr") ||
            (kind_is(child, "AlignedAttr") && (!stated || !text_to_uint(stated, &value))))
            return false;
        *align = value > *align ? value : *align;
    }
    return true;
}

static size_t round_up(size_t size, size_t align)
{
    return (size + align - 1) / align * align;
}

/* Where a record's last member ends. */
static size_t used_size(const struct type *type)
{
    size_t end = 0;
    for (const struct member *member = type->members; member < type->members + type->member_count;
         member++) {
        size_t own =
            member->offset + (member->field ? member->type->size : used_size(member->type));
        end = own > end ? own : end;
    }
    return end;
}

static void add_member(struct type *type, struct member **members, struct member member)
{
    const struct type *own = member.type;
    bool is_packed =
        child_of_kind(type->record, "PackedAttr") || child_of_kind(member.field, "PackedAttr");
    size_t align = is_packed && member.field ? 1 : own->align;
    size_t size = member.field ? own->size : used_size(own);
    if (own->kind == TYPE_UNKNOWN || own->kind == TYPE_TAG)
        type->problem =
            own->problem ? own->problem : "has a member whose layout Gaia does not know";
    else if (json_get_bool(member.field, "isBitfield"))
        type->problem = "has bit fields";
    else if (!read_attributes(member.field, &align) || (size && size != own->size) ||
             (member.field && !type->size && type->member_count && !type->is_union &&
              own->kind == TYPE_RECORD))
        type->problem = "has a layout that Gaia does not know";
    if (type->problem)
        return;
    member.offset = type->is_union || !size ? 0 : round_up(type->size, align);
    type->size = member.offset + size > type->size ? member.offset + size : type->size;
    type->align = align > type->align ? align : type->align;
    type->has_own_copy |= own->has_own_copy;
    type->has_own_start |=
        own->has_own_start || json_get_bool(member.field, "hasInClassInitializer");
    *ARRAY_PUSH(*members, type->member_count) = member;
}

/* Notes the special functions that the user wrote. */
static void note_method(struct type *type, const json_t *method)
{
    const char *own = json_get_text(type->record, "name");
    const char *signature = declarations_type_text(json_object_get(method, "type"));
    if (json_get_bool(method, "isImplicit") || json_object_get(method, "explicitlyDefaulted") ||
        json_get_bool(method, "explicitlyDeleted"))
        return;
    if (kind_is(method, "CXXDestructorDecl"))
        type->problem = "has a destructor";
    bool constructs = kind_is(method, "CXXConstructorDecl");
    type->has_own_start |= constructs;
    type->has_own_copy |= (constructs && own && strchr(signature, '&')) ||
                          text_equal(json_get_text(method, "name"), "operator=");
}

static const struct type *lay_out(struct types *types, const struct declared *declared)
{
    const json_t *node = declared->node, *bases = json_object_get(node, "bases"), *child;
    struct type type = {TYPE_RECORD,
                        .align = 1,
                        .record = node,
                        .lambda = declared->lambda,
                        .is_union = text_equal(json_get_text(node, "tagUsed"), "union"),
                        .name = *declared->name == '@' ? "an unnamed struct" : declared->name};
    struct member *members = NULL;
    if (json_get_bool(json_object_get(node, "definitionData"), "isPolymorphic"))
        type.problem = "has virtual functions";
    else if (!read_attributes(node, &type.align))
        type.problem = "is packed by a pragma";
    for (size_t i = 0; i < json_array_size(bases) && !type.problem; i++) {
        const json_t *base = json_array_get(bases, i);
        const char *text = declarations_type_text(json_object_get(base, "type"));
        type.problem = json_get_bool(base, "isVirtual") ? "has a virtual base" : NULL;
        add_member(&type, &members, (struct member){NULL, parse(types, declared->parent, text)});
    }
    for (int i = 0; (child = child_at(node, i)) && !type.problem; i++) {
        const char *text = declarations_type_text(json_object_get(child, "type"));
        if (kind_is(child, "FieldDecl"))
            add_member(&type, &members, (struct member){child, parse(types, declared, text)});
        else
            note_method(&type, child);
    }
    type.members = arena_own(&types->arena, members);
    type.size = round_up(type.size ? type.size : 1, type.align);
    return type.problem ? unknown(types, type.name, type.problem) : keep(types, type);
}

static const struct type *type_of_enum(struct types *types, const struct declared *declared)
{
    const json_t *fixed = json_object_get(declared->node, "fixedUnderlyingType");
    if (fixed)
        return parse(types, declared, declarations_type_text(fixed));
    int64_t low = 0, high = 0;
    for (size_t i = 0; i < types->count; i++) {
        int64_t value = types->all[i]->parent == declared ? types->all[i]->value : 0;
        low = value < low ? value : low;
        high = value > high ? value : high;
    }
    bool is_long = low < INT32_MIN || high > (low ? INT32_MAX : UINT32_MAX);
    return types_number(types, is_long ? ELEMENT_I64 : low ? ELEMENT_I32 : ELEMENT_U32);
}

static const struct type *type_of_declared(struct types *types, struct declared *declared);

static const struct type *type_of_alias(struct types *types, const struct declared *declared)
{
    const json_t *meant = child_at(declared->node, 0);
    while (kind_is(meant, "ElaboratedType"))
        meant = child_at(meant, 0);
    bool is_tag = kind_is(meant, "RecordType") || kind_is(meant, "EnumType");
    struct declared *tag =
        declarations_find(types, json_get_text(json_object_get(meant, "decl"), "id"));
    if (child_of_kind(declared->node, "AlignedAttr"))
        return unknown(types, declared->name, "has an alignment of its own");
    return is_tag && tag ? type_of_declared(types, tag)
                         : parse(types, declared->parent,
                                 declarations_type_text(json_object_get(declared->node, "type")));
}

static const struct type *type_of_declared(struct types *types, struct declared *declared)
{
    if (declared->type)
        return declared->type;
    /* This is what its own members see of it, behind their pointers. */
    declared->type = unknown(types, declared->name, NULL);
    return declared->type = kind_is(declared->node, "EnumDecl") ? type_of_enum(types, declared)
                            : json_object_get(declared->node, "tagUsed")
                                ? lay_out(types, declared)
                                : type_of_alias(types, declared);
}

/* "b" in "a<x::y>::b<z>", as a length from `*start` on. */
static size_t last_name(const char *name, const char **start)
{
    int depth = 0;
    for (*start = name; *name; name++) {
        depth += (*name == '<') - (*name == '>');
        *start = !depth && *name == ':' && name[1] == ':' ? name + 2 : *start;
    }
    return strcspn(*start, "<");
}

/* How surely a name means that declaration, where it stands in `scope`; 0 if it cannot. */
static int likelihood(const struct declared *declared, const struct declared *scope,
                      const char *name)
{
    enum {
        NEAREST = 100
    };
    const char *own, *wanted;
    size_t length = last_name(declared->name, &own);
    if (length != last_name(name, &wanted) || strncmp(own, wanted, length) != 0)
        return 0;
    size_t before = strlen(declared->name) - strlen(name);
    if (!text_ends_with(declared->name, name) || (before && declared->name[before - 1] != ':'))
        return json_object_get(declared->node, "tagUsed") && !text_starts_with(name, "std::");
    for (int near = NEAREST;; scope = scope->parent, near--) {
        if (scope == declared->parent)
            return 2 * near + !before;
        if (!scope)
            return 2 + !before;
    }
}

/* One of the user's types, or NULL. */
static const struct type *look_up(struct types *types, const struct declared *scope,
                                  const char *name)
{
    int best = 0;
    for (size_t i = 0; i < types->count; i++) {
        int own = types->all[i]->name ? likelihood(types->all[i], scope, name) : 0;
        best = own > best ? own : best;
    }
    const struct type *found = NULL;
    for (size_t i = 0; best && i < types->count; i++) {
        if (!types->all[i]->name || likelihood(types->all[i], scope, name) != best)
            continue;
        const struct type *own = type_of_declared(types, types->all[i]);
        if (found && !type_agrees(found, own))
            return unknown(types, *name == '@' ? own->name : name, "has the name of another type");
        struct type both = *own;
        both.record = both.lambda = NULL;
        both.has_own_copy |= found && found->has_own_copy;
        both.has_own_start |= found && found->has_own_start;
        found = found && found != own ? keep(types, both) : own;
    }
    return found;
}

/* A number's type, or one of HIP's names for a vector, such as "uint4" and "__half2". */
static const struct type *find_numbers(struct types *types, const char *name)
{
    static const char *const stems[][2] = {
        {"uchar", "u8"},     {"ushort", "u16"},    {"uint", "u32"},      {"ulong", "u64"},
        {"longlong", "i64"}, {"ulonglong", "u64"}, {"uintptr_t", "u64"}, {"intptr_t", "i64"}};
    size_t length = strlen(name);
    bool is_vector =
        element_find(name) == ELEMENT_COUNT && length && strchr("1234", name[length - 1]);
    SCOPED_TEXT *stem = xmemdup(name, length - is_vector);
    enum element element = element_find(stem);
    for (size_t i = 0; i < ARRAY_SIZE(stems); i++)
        element = text_equal(stem, stems[i][0]) ? element_find(stems[i][1]) : element;
    if (element == ELEMENT_COUNT)
        return unknown(types, name, NULL);
    const struct type *number = types_number(types, element);
    return is_vector ? vector_of(types, number, name[length - 1] - '0', false) : number;
}

static const struct type *find_builtin(struct types *types, const char *whole)
{
    const char *name;
    size_t length = last_name(whole, &name);
    const char *arguments = name + length + (name[length] == '<'), *comma = strchr(arguments, ',');
    SCOPED_TEXT *stem = xmemdup(name, length);
    bool is_tile = text_equal(stem, "thread_block_tile");
    if (is_tile || text_equal(stem, "thread_block"))
        return keep(types,
                    (struct type){TYPE_TAG, .length = is_tile ? strtol(arguments, NULL, 10) : 0,
                                  .is_group = true, .name = whole});
    if (TEXT_MATCHES(stem, "integral_constant", "true_type", "false_type"))
        return keep(types, (struct type){TYPE_TAG, .name = whole});
    if (text_starts_with(whole, "__HIP_Coordinates<") && name != whole)
        return types_number(types, ELEMENT_U32);
    if (text_equal(stem, "void"))
        return keep(types, (struct type){TYPE_VOID, .size = 1, .name = whole});
    if (text_equal(stem, "nullptr_t"))
        return types_pointer(types, unknown(types, whole, NULL));
    if (!text_equal(stem, "HIP_vector_type") || !comma)
        return find_numbers(types,
                            name == whole || text_starts_with(whole, "std::") ? name : whole);
    const char *lane = arena_printf(&types->arena, "%.*s", (int)(comma - arguments), arguments);
    return vector_of(types, find_numbers(types, lane), strtol(comma + 1, NULL, 10), false);
}

static const struct type *parse_name(struct types *types, const struct declared *scope,
                                     const char *text, size_t length)
{
    const char *name = declarations_plain_name(types, text, length);
    const char *attribute = strstr(name, "__attribute__(("), *lanes = strstr(name, "vector_");
    if (attribute && lanes) {
        const char *before = arena_printf(&types->arena, "%.*s", (int)(attribute - name), name);
        const char *lane = *before ? before : strrchr(name, ')') + 1;
        return vector_of(types, parse(types, scope, lane),
                         strtol(lanes + strcspn(lanes, "(") + 1, NULL, 10), true);
    }
    const struct type *own = look_up(types, scope, name);
    return own && (own->kind != TYPE_UNKNOWN || own->problem) ? own : find_builtin(types, name);
}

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

static const char *closing_bracket(const char *text)
{
    for (int depth = 0; *text && (depth += (*text == '(') - (*text == ')')) > 0;)
        text++;
    return text;
}

/* Applies such a text as "*const *" or "(*)[4]" to the type before it. */
static const struct type *declare(struct types *types, const struct type *type, const char *text)
{
    text += strcspn(text, "*&[()");
    if (*text == '*' || *text == '&') {
        struct type pointer = *types_pointer(types, type);
        pointer.is_reference = *text == '&';
        return declare(types, keep(types, pointer), text + (*text == '&' ? strspn(text, "&") : 1));
    }
    if (*text == '[')
        return types_array(types, declare(types, type, text + strcspn(text, "]")),
                           strtol(text + 1, NULL, 10));
    if (*text != '(')
        return type;
    const char *end = closing_bracket(text);
    if (!*end || !strchr("*&", text[1]))
        return unknown(types, "a function", NULL);
    return declare(types, declare(types, type, end + 1), text + 1);
}

static const struct type *parse(struct types *types, const struct declared *scope, const char *text)
{
    const char *declarator = find_declarator(text);
    return declare(types, parse_name(types, scope, text, (size_t)(declarator - text)), declarator);
}

const struct type *types_parse(struct types *types, const json_t *function, const json_t *described)
{
    const char *text = declarations_type_text(described), *id = json_get_text(function, "id");
    SCOPED_TEXT *key = xasprintf("%s %s", id ? id : "", text);
    const json_t *position = json_object_get(types->by_text, key);
    if (position)
        return types->known[json_integer_value(position)];
    const struct type *type = parse(types, declarations_find(types, id), text);
    json_object_set_new_nocheck(types->by_text, key, json_integer((json_int_t)types->known_count));
    return *ARRAY_PUSH(types->known, types->known_count) = type;
}

const json_t *types_declaration(const struct types *types, const char *id)
{
    const struct declared *declared = declarations_find(types, id);
    return declared ? declared->node : NULL;
}

const struct type *types_record(struct types *types, const char *id)
{
    struct declared *declared = declarations_find(types, id);
    return declared && declared->name ? type_of_declared(types, declared) : NULL;
}

const struct type *types_parent(struct types *types, const char *id)
{
    const struct declared *declared = declarations_find(types, id);
    struct declared *parent = declared ? declared->parent : NULL;
    return parent && parent->name ? type_of_declared(types, parent) : NULL;
}

bool types_enumerator(const struct types *types, const char *id, int64_t *value)
{
    const struct declared *declared = declarations_find(types, id);
    *value = declared ? declared->value : 0;
    return declared && kind_is(declared->node, "EnumConstantDecl");
}

struct types *types_open(const struct kernel_syntax *syntax)
{
    struct types *types = xmalloc(sizeof *types);
    *types = (struct types){syntax, .by_id = json_object(), .by_text = json_object()};
    for (enum element element = 0; element < ELEMENT_COUNT; element++)
        types->numbers[element] =
            (struct type){TYPE_NUMBER, element, element_size(element), element_size(element),
                          .name = element_spelling(element)};
    declarations_index(types);
    return types;
}

void types_close(struct types *types)
{
    arena_release(&types->arena);
    json_decref(types->by_id);
    json_decref(types->by_text);
    free((void *)types->all);
    free((void *)types->known);
    free(types);
}
