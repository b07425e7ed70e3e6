#include "kernel/analysis/metadata.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

void metadata_init(struct metadata *meta, const char *module)
{
    *meta = (struct metadata){0};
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

void metadata_release(struct metadata *meta)
{
    free(meta->nodes);
    strvec_release(&meta->lines);
}

static const char *value_of(const char *node, const char *attribute)
{
    size_t length = strlen(attribute);
    bool quoted = false;
    for (const char *p = node; p && *p; p++) {
        quoted ^= *p == '"';
        if (!quoted && (*p == '(' || *p == ' ') && !strncmp(p + 1, attribute, length) &&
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

const char *metadata_link(const struct metadata *meta, const char *node, const char *attribute)
{
    return follow(meta, value_of(node, attribute));
}

const char *metadata_item(const struct metadata *meta, const char *list, size_t index)
{
    const char *p = list ? strchr(list, '{') : NULL;
    while (p && index--)
        p = strchr(p + 1, ' ');
    return p ? follow(meta, p + 1) : NULL;
}

const char *metadata_of_line(const struct metadata *meta, const char *line)
{
    const char *debug = line ? strstr(line, " !dbg ") : NULL;
    return debug ? follow(meta, debug + strlen(" !dbg ")) : NULL;
}

size_t metadata_bytes(const char *node, const char *attribute)
{
    const char *value = value_of(node, attribute);
    return value ? strtoul(value, NULL, 10) / 8 : 0;
}

char *metadata_name(const char *node)
{
    const char *value = value_of(node, "name");
    return value ? xmemdup(value + 1, strcspn(value + 1, "\"")) : xstrdup("");
}

void metadata_add_qualified(const struct metadata *meta, const char *node, struct buf *out)
{
    const char *scope = metadata_link(meta, node, "scope");
    SCOPED_TEXT *name = metadata_name(node);
    if (scope && (strstr(scope, "DINamespace") || strstr(scope, "DICompositeType"))) {
        size_t before = out->len;
        metadata_add_qualified(meta, scope, out);
        buf_puts(out, out->len > before && out->data[out->len - 1] != ':' ? "::" : "");
    }
    buf_puts(out, name);
}

bool metadata_is(const char *node, const char *tag)
{
    const char *value = value_of(node, "tag");
    return value && text_starts_with(value + strlen("DW_TAG_"), tag);
}

struct bare_type metadata_bare(const struct metadata *meta, const char *type)
{
    struct bare_type bare = {type};
    for (; metadata_is(bare.node, "typedef") || metadata_is(bare.node, "const_type") ||
           metadata_is(bare.node, "restrict_type") || metadata_is(bare.node, "volatile_type");
         bare.node = metadata_link(meta, bare.node, "baseType")) {
        bare.is_const |= metadata_is(bare.node, "const_type");
        if (metadata_is(bare.node, "typedef"))
            bare.alias = bare.node;
    }
    return bare;
}

struct bare_type metadata_base(const struct metadata *meta, const char *node)
{
    return metadata_bare(meta, metadata_link(meta, node, "baseType"));
}

const char *metadata_find_type(const struct metadata *meta, const char *name)
{
    SCOPED_TEXT *inner = xasprintf("::%s", name);
    const char *found = NULL;
    for (size_t i = 0; i < meta->count; i++) {
        const char *node = meta->nodes[i];
        if (!node || !(metadata_is(node, "typedef") || strstr(node, "!DIBasicType(") ||
                       strstr(node, "!DICompositeType(")))
            continue;
        SCOPED(buf) qualified = {0};
        metadata_add_qualified(meta, node, &qualified);
        if (text_equal(buf_str(&qualified), name))
            return node;
        found = !found && text_ends_with(buf_str(&qualified), inner) ? node : found;
    }
    return found;
}
