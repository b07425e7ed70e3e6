/* The debug information in a listing of LLVM IR. A node is its text, and any may be NULL. */
#ifndef GAIA_KERNEL_ANALYSIS_METADATA_H
#define GAIA_KERNEL_ANALYSIS_METADATA_H

#include "base/strvec.h"

struct metadata {
    struct strvec lines;
    const char **nodes; /* by number: what follows "!N = " */
    size_t count;
};

void metadata_init(struct metadata *meta, const char *module);
void metadata_release(struct metadata *meta);

/* The node that an attribute refers to. */
const char *metadata_link(const struct metadata *meta, const char *node, const char *attribute);
/* Item `index` of a list such as "!{null, !4}". */
const char *metadata_item(const struct metadata *meta, const char *list, size_t index);
/* The node that is attached to a line which defines a function or a variable. */
const char *metadata_of_line(const struct metadata *meta, const char *line);
/* An attribute that counts bits, such as "size", in bytes; 0 where there is none. */
size_t metadata_bytes(const char *node, const char *attribute);
/* Never NULL. Caller frees. */
char *metadata_name(const char *node);
/* Appends the name with its namespaces and classes. */
void metadata_add_qualified(const struct metadata *meta, const char *node, struct buf *out);
/* `tag` is without its "DW_TAG_". */
bool metadata_is(const char *node, const char *tag);

/* A type, seen through its typedefs and qualifiers. */
struct bare_type {
    const char *node;
    const char *alias; /* the innermost typedef */
    bool is_const;
};

struct bare_type metadata_bare(const struct metadata *meta, const char *type);
/* The same for what a pointer points to, an array holds or a member is. */
struct bare_type metadata_base(const struct metadata *meta, const char *node);
/* The type that has this name in some scope. */
const char *metadata_find_type(const struct metadata *meta, const char *name);

#endif
