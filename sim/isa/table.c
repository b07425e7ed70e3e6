/* One index over all the instruction tables. */
#include "sim/isa/table.h"

#include <pthread.h>
#include <search.h>
#include <string.h>

#include "base/alloc.h"

static const struct isa_op *const tables[] = {
    isa_scalar_ops, isa_control_ops, isa_integer_ops, isa_float_ops,   isa_division_ops,
    isa_lane_ops,   isa_half_ops,    isa_dot_ops,     isa_convert_ops,
};

#define SLOTS 4096 /* several times the number of mnemonics */

/* The byte before each key is its mark, if it has one. */
static struct hsearch_data mnemonics;

static void index_op(const struct isa_op *op)
{
    char *rest = xasprintf(" %s", op->names);
    for (char *name; (name = strtok_r(rest, " ", &rest));) {
        ENTRY wanted = {name + strspn(name, "+~^"), (void *)op}, *entry;
        if (!hsearch_r(wanted, ENTER, &entry, &mnemonics) || entry->data != op)
            BUG("the instruction '%s' is defined twice", name);
    }
}

static void index_tables(void)
{
    hcreate_r(SLOTS, &mnemonics);
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        for (const struct isa_op *op = tables[i]; op->names; op++)
            index_op(op);
}

const struct isa_op *isa_find(const char *name, char *mark)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, index_tables);
    ENTRY *entry;
    hsearch_r((ENTRY){(char *)name}, FIND, &entry, &mnemonics);
    *mark = entry && entry->key[-1] != ' ' ? entry->key[-1] : 0;
    return entry ? entry->data : NULL;
}
