/* One hash index over all the instruction tables. */
#include "sim/isa/table.h"

#include <pthread.h>
#include <string.h>

#include "base/alloc.h"

static const struct isa_op *const tables[] = {
    isa_scalar_ops, isa_control_ops, isa_integer_ops, isa_float_ops,   isa_division_ops,
    isa_lane_ops,   isa_half_ops,    isa_dot_ops,     isa_convert_ops, isa_matrix_ops,
};

#define SLOTS 4096 /* several times the number of mnemonics */

static struct slot {
    const char *name; /* not terminated */
    const struct isa_op *op;
    unsigned length;
    char mark;
} slots[SLOTS];

/* The slot that holds the name, or the empty one where it belongs. */
static struct slot *find_slot(const char *name, size_t length)
{
    uint32_t hash = 0;
    for (size_t i = 0; i < length; i++)
        hash = hash * 31 + (unsigned char)name[i];
    for (;; hash++) {
        struct slot *slot = &slots[hash % SLOTS];
        if (!slot->op || (slot->length == length && memcmp(slot->name, name, length) == 0))
            return slot;
    }
}

static void index_op(const struct isa_op *op)
{
    for (const char *name = op->names; *name; name += strspn(name, " ")) {
        char mark = '\0';
        if (strchr("+~^", *name))
            mark = *name++;
        unsigned length = (unsigned)strcspn(name, " ");
        struct slot *slot = find_slot(name, length);
        if (slot->op && slot->op != op)
            BUG("the instruction '%.*s' is defined twice", (int)length, name);
        *slot = (struct slot){name, op, length, mark};
        name += length;
    }
}

static void index_tables(void)
{
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        for (const struct isa_op *op = tables[i]; op->names; op++)
            index_op(op);
}

const struct isa_op *isa_find(const char *name, char *mark)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, index_tables);
    const struct slot *slot = find_slot(name, strlen(name));
    *mark = slot->mark;
    return slot->op;
}
