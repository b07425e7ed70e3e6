/* The layout of a kernel's parameters, read from the debug information in its slice's LLVM IR. */
#include "base/text.h"
#include "kernel/analysis/internal.h"
#include "kernel/analysis/listing.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_FIELDS = 1024,
    MAX_SCALARS = CONTRACT_MAX_VARIABLES - 32
};

struct metadata {
    struct strvec lines;
    const char **nodes; /* by number: what follows "!N = " */
    size_t count;
    struct arena *arena;         /* of the signature */
    struct parameter *parameter; /* being read */
    const char *problem;         /* the first, worded to follow the parameter's name */
};

static void metadata_init(struct metadata *meta, const char *module)
{
    strvec_split(&meta->lines, module, "\n");
    meta->count = meta->lines.count;
    meta->nodes = xcalloc(meta->count + 1, sizeof(*meta->nodes));
    for (size_t i = 0; i < meta->lines.count; i++) {
        char *rest = meta->lines.items[i];
        size_t number = *rest == '!' ? strtoul(rest + 1, &rest, 10) : 0;
        if (text_starts_with(rest, " = ") && number < meta->count)
            meta->nodes[number] = rest + 3;
    }
}

static const char *attribute(const char *node, const char *name)
{
    size_t length = strlen(name);
    bool quoted = false;
    for (const char *p = node; p && *p; p++) {
        quoted ^= *p == '"';
        if (!quoted && (*p == '(' || *p == ' ') && !strncmp(p + 1, name, length) &&
            text_starts_with(p + 1 + length, ": "))
            return p + length + 3;
    }
    return NULL;
}

static const char *follow(const struct metadata *meta, const char *reference)
{
    size_t number = reference && *reference == '!' ? strtoul(reference + 1, NULL, 10) : SIZE_MAX;
    return number < meta->count ? meta->nodes[number] : NULL;
}

static const char *link_of(const struct metadata *meta, const char *node, const char *name)
{
    return follow(meta, attribute(node, name));
}

/* Item `index` of a list such as "!{null, !4}", or NULL. */
static const char *item_of(const struct metadata *meta, const char *list, size_t index)
{
    const char *p = list ? strchr(list, '{') : NULL;
    while (p && index--)
        p = strchr(p + 1, ' ');
    return p ? follow(meta, p + 1) : NULL;
}

static size_t number_of(const char *node, const char *name)
{
    const char *value = attribute(node, name);
    return value ? strtoul(value, NULL, 10) : 0;
}

static char *name_of(const char *node)
{
    const char *value = attribute(node, "name");
    return value ? xmemdup(value + 1, strcspn(value + 1, "\"")) : xstrdup("");
}

static bool has_tag(const char *node, const char *tag)
{
    const char *value = attribute(node, "tag");
    return value && text_starts_with(value + strlen("DW_TAG_"), tag);
}

/* Looks through typedefs and qualifiers. `alias` gets the innermost typedef. */
static const char *strip(const struct metadata *meta, const char *type, bool *is_const,
                         const char **alias)
{
    for (; has_tag(type, "typedef") || has_tag(type, "const_type") ||
           has_tag(type, "restrict_type") || has_tag(type, "volatile_type");
         type = link_of(meta, type, "baseType")) {
        if (is_const)
            *is_const |= has_tag(type, "const_type");
        if (alias && has_tag(type, "typedef"))
            *alias = type;
    }
    return type;
}

static const char *plain(const struct metadata *meta, const char *type)
{
    return strip(meta, type, NULL, NULL);
}

static void add_field(struct metadata *meta, const char *path, enum element element, size_t offset)
{
    struct parameter *parameter = meta->parameter;
    if (element == ELEMENT_COUNT)
        meta->problem = "has a kind of number that Gaia does not know";
    else if (parameter->field_count == MAX_FIELDS)
        meta->problem = "has too many fields";
    else
        *ARRAY_PUSH(parameter->fields, parameter->field_count) =
            (struct field){arena_own(meta->arena, xstrdup(path)), element, offset};
    if (!meta->problem && parameter->align < element_size(element))
        parameter->align = element_size(element);
}

static enum element element_of(const char *type)
{
    SCOPED_TEXT *name = name_of(type);
    enum element element = element_find(name);
    /* A user's own type may be called `half` or `f32`. */
    if (type && !strstr(type, "DIBasicType") && *name != '_' && !strstr(name, "bfloat16"))
        element = ELEMENT_COUNT;
    return element;
}

/* HIP's vector types are unions inside, so they are known by name. Returns 0 for any other type. */
static size_t vector_lanes(const struct metadata *meta, const char *type, enum element *element)
{
    SCOPED_TEXT *name = name_of(type);
    const char *arguments = link_of(meta, type, "templateParams");
    size_t lanes = 0;
    if (text_starts_with(name, "HIP_vector_type<")) {
        *element = element_of(plain(meta, link_of(meta, item_of(meta, arguments, 0), "type")));
        lanes = strtoul(strrchr(name, ',') + 1, NULL, 10);
    } else if (!strcmp(name, "__half2") || !strcmp(name, "__hip_bfloat162")) {
        *element = strcmp(name, "__half2") ? ELEMENT_BF16 : ELEMENT_F16;
        lanes = 2;
    }
    return lanes <= 4 && *element != ELEMENT_COUNT ? lanes : 0;
}

static void flatten(struct metadata *meta, const char *type, const char *path, size_t offset);

static void flatten_array(struct metadata *meta, const char *type, const char *path, size_t offset)
{
    const char *base = plain(meta, link_of(meta, type, "baseType"));
    size_t size = number_of(base, "size") / 8, total = number_of(type, "size") / 8;
    for (size_t i = 0; size && i < total / size && !meta->problem; i++) {
        SCOPED_TEXT *inner = xasprintf("%s[%zu]", path, i);
        flatten(meta, base, inner, offset + i * size);
    }
}

static void flatten_members(struct metadata *meta, const char *type, const char *path,
                            size_t offset)
{
    const char *members = link_of(meta, type, "elements"), *member;
    for (size_t i = 0; !meta->problem && (member = item_of(meta, members, i)); i++) {
        if (!has_tag(member, "inheritance") &&
            (!has_tag(member, "member") || strstr(member, "DIFlagStaticMember")))
            continue;
        if (strstr(member, "DIFlagBitField"))
            meta->problem = "has bit fields";
        SCOPED_TEXT *name = name_of(member),
                    *inner = xasprintf("%s%s%s", path, *name ? "." : "", name);
        flatten(meta, link_of(meta, member, "baseType"), inner,
                offset + number_of(member, "offset") / 8);
    }
}

static void flatten(struct metadata *meta, const char *type, const char *path, size_t offset)
{
    type = plain(meta, type);
    enum element element = element_of(type);
    size_t lanes = element == ELEMENT_COUNT ? vector_lanes(meta, type, &element) : 0;
    size_t align =
        lanes && lanes != 3 ? lanes * element_size(element) : number_of(type, "align") / 8;
    if (meta->parameter->align < align)
        meta->parameter->align = align;
    for (size_t i = 0; i < lanes; i++) {
        SCOPED_TEXT *inner = xasprintf("%s.%c", path, "xyzw"[i]);
        add_field(meta, inner, element, offset + i * element_size(element));
    }
    if (lanes || meta->problem)
        return;
    if (!type || strstr(type, "DIFlagFwdDecl"))
        meta->problem = "points to data of no stated type";
    else if (element != ELEMENT_COUNT || strstr(type, "DIBasicType"))
        add_field(meta, path, element, offset);
    else if (has_tag(type, "enumeration_type"))
        flatten(meta, link_of(meta, type, "baseType"), path, offset);
    else if (has_tag(type, "array_type"))
        flatten_array(meta, type, path, offset);
    else if (has_tag(type, "structure_type") || has_tag(type, "class_type"))
        flatten_members(meta, type, path, offset);
    else if (has_tag(type, "union_type"))
        meta->problem = "has a union";
    else
        meta->problem = "has nested pointers, whose targets are outside any contract";
}

static void add_qualified(const struct metadata *meta, const char *node, struct buf *out)
{
    const char *scope = link_of(meta, node, "scope");
    SCOPED_TEXT *name = name_of(node);
    if (scope && (strstr(scope, "DINamespace") || strstr(scope, "DICompositeType"))) {
        size_t before = out->len;
        add_qualified(meta, scope, out);
        buf_puts(out, out->len > before && out->data[out->len - 1] != ':' ? "::" : "");
    }
    buf_puts(out, name);
}

static void spell(const struct metadata *meta, const char *type, const char *alias, struct buf *out)
{
    static const char *const vectors[ELEMENT_COUNT] = {
        [ELEMENT_I8] = "char",    [ELEMENT_U8] = "uchar", [ELEMENT_I16] = "short",
        [ELEMENT_U16] = "ushort", [ELEMENT_I32] = "int",  [ELEMENT_U32] = "uint",
        [ELEMENT_F64] = "double", [ELEMENT_F32] = "float"};
    enum element element = ELEMENT_COUNT;
    size_t lanes = vector_lanes(meta, type, &element);
    if (lanes && vectors[element])
        buf_printf(out, "%s%zu", vectors[element], lanes);
    else
        add_qualified(meta, attribute(type, "name") || !alias ? type : alias, out);
}

static void read_parameter(struct metadata *meta, const char *type)
{
    struct parameter *parameter = meta->parameter;
    const char *alias = NULL;
    type = strip(meta, type, NULL, &alias);
    if (has_tag(type, "reference_type"))
        meta->problem = "is a reference";
    parameter->is_pointer = has_tag(type, "pointer_type");
    if (parameter->is_pointer) {
        alias = NULL;
        type = strip(meta, link_of(meta, type, "baseType"), &parameter->is_const, &alias);
    }
    if (has_tag(type, "array_type") && !alias)
        meta->problem = "points to arrays";
    parameter->size = number_of(type, "size") / 8;
    parameter->align = 1;
    flatten(meta, type, "", 0);
    struct buf spelling = {0};
    buf_puts(&spelling, parameter->is_const ? "const " : "");
    spell(meta, type, alias, &spelling);
    buf_puts(&spelling, parameter->is_pointer ? " *" : "");
    parameter->spelling = arena_own(meta->arena, buf_detach(&spelling));
}

static const char *find_subprogram(const struct metadata *meta, const char *symbol)
{
    for (size_t i = 0; i < meta->lines.count; i++) {
        const char *line = meta->lines.items[i], *debug = strstr(line, " !dbg ");
        if (debug && listing_defines(line, symbol))
            return follow(meta, debug + strlen(" !dbg "));
    }
    return NULL;
}

void module_read_parameters(const char *module, const json_t *function, struct kernel *kernel)
{
    struct signature *signature = &kernel->signature;
    struct metadata meta = {.arena = &signature->arena};
    metadata_init(&meta, module);
    const char *subprogram = find_subprogram(&meta, kernel->symbol);
    const char *types = link_of(&meta, link_of(&meta, subprogram, "type"), "types");
    if (!types)
        kernel->unsupported = xstrdup("it means something else when it is compiled alone");
    size_t scalars = 0;
    json_t *node;
    FOR_EACH_CHILD (node, function) {
        if (!node_is(node, "ParmVarDecl") || kernel->unsupported)
            continue;
        const char *name = node_name(node);
        char *own = *name && signature_find(signature, name) < 0
                        ? xstrdup(name)
                        : xasprintf("arg%zu", signature->count + 1);
        meta.parameter = ARRAY_PUSH(signature->parameters, signature->count);
        meta.parameter->name = arena_own(meta.arena, own);
        read_parameter(&meta, item_of(&meta, types, signature->count));
        scalars += meta.parameter->is_pointer ? 0 : meta.parameter->field_count;
        if (scalars > MAX_SCALARS)
            meta.problem = "brings too many numbers for one contract";
        if (meta.problem)
            kernel->unsupported = xasprintf("its parameter '%s' %s", own, meta.problem);
    }
    free(meta.nodes);
    strvec_release(&meta.lines);
}
