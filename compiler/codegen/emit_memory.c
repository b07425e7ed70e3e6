/* Loads and stores. Those whose offsets differ by a constant are made as packs of up to 16 bytes. */
#include "compiler/codegen/emit.h"

#include "compiler/codegen/forks.h"
#include "kernel/contract.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

struct access {
    node_ref node, base;
    int64_t constant;
    const struct store *store; /* NULL for a load */
    node_ref guard;            /* of a load: elsewhere it reads element 0; or NULL */
};

static struct access access_of(node_ref node, const struct store *store)
{
    struct access access = {node, .store = store};
    node_ref offset = store ? node->args[0] : codegen_unguarded(node->args[0], &access.guard);
    access.base = ir_split_constant(offset, &access.constant);
    return access;
}

static bool is_gather(const struct access *access)
{
    return access->node->args[0]->loads;
}

/* Gathers sort last, so that the loads of their subscripts have been made by then. */
static int compare_accesses(const void *left, const void *right)
{
    const struct access *a = left, *b = right;
    if (is_gather(a) != is_gather(b))
        return is_gather(a) ? 1 : -1;
    if (a->node->tensor != b->node->tensor)
        return a->node->tensor->number < b->node->tensor->number ? -1 : 1;
    if (a->base != b->base)
        return a->base->id < b->base->id ? -1 : 1;
    if (a->guard != b->guard)
        return !a->guard || (b->guard && a->guard->id < b->guard->id) ? -1 : 1;
    if (a->constant != b->constant)
        return a->constant < b->constant ? -1 : 1;
    return (a->store > b->store) - (a->store < b->store);
}

static unsigned pack_length(const struct access *run, size_t left)
{
    size_t most = PACK_BYTES / element_size(run->node->type);
    unsigned length = 1;
    while (length < left && length < most && run[length].node->tensor == run->node->tensor &&
           run[length].base == run->base && run[length].guard == run->guard &&
           run[length].constant == run->constant + length)
        length++;
    while (length & (length - 1))
        length--;
    return length;
}

node_ref emit_terms(node_ref sum, node_ref index, bool depend)
{
    if (sum->op == IR_ADD || sum->op == IR_SUB)
        return ir_binary(sum->op, emit_terms(sum->args[0], index, depend),
                         emit_terms(sum->args[1], index, depend));
    return ir_depends(sum, index) == depend ? sum : ir_integer(sum->pool, 0);
}

static const char *offset_text(struct emitter *emitter, const struct access *access)
{
    if (ir_is_integer(access->base, 0))
        return emit_text(emitter, "%" PRId64, access->constant);
    node_ref sum = access->base, index = emitter->scope.apart;
    if (index && !sum->loads)
        sum = ir_binary(IR_ADD, emit_terms(sum, index, false), emit_terms(sum, index, true));
    const char *base = emit_value(emitter, sum);
    if (!access->constant)
        return base;
    return emit_text(emitter, "%s %c %" PRIu64, base, access->constant < 0 ? '-' : '+',
                     access->constant < 0 ? -(uint64_t)access->constant
                                          : (uint64_t)access->constant);
}

/* A buffer is aligned only to its own type, which for a wider view may not suit a scalar load. */
static const char *array_to_load(struct emitter *emitter, const struct ir_tensor *tensor)
{
    const struct signature *signature = emitter->codegen->contract->signature;
    const char *name = emit_tensor(emitter, tensor);
    size_t buffer = ir_buffer_number(tensor), size = element_size(tensor->type);
    if (!tensor->viewed || buffer >= signature->count ||
        signature->parameters[buffer].align >= (size < 4 ? size : 4))
        return name;
    return emit_text(emitter, "((const gaia_unaligned<%s> *)%s)", emit_storage_type(tensor->type),
                     name);
}

static void load_pack(struct emitter *emitter, const struct access *run, unsigned length)
{
    const char *tensor = array_to_load(emitter, run->node->tensor);
    const char *offset = run->guard && length == 1 ? emit_value(emitter, run->node->args[0])
                                                   : offset_text(emitter, run);
    const char *name = emit_text(emitter, "v%u", emitter->serial++);
    bool is_small = emit_is_small(run->node);
    const char *type = is_small ? "int" : emit_value_type(emitter, run->node);
    if (length == 1)
        emit_line(emitter, "const %s %s = gaia_convert<%s>(%s[%s]);", type, name, type, tensor,
                  offset);
    else if (run->guard)
        emit_line(emitter, "const auto %s = gaia_load_if<%s, %u>(%s, %s, %s);", name, type, length,
                  emit_value(emitter, run->guard), tensor, offset);
    else
        emit_line(emitter, "const auto %s = gaia_load<%s, %u>(&%s[%s]);", name, type, length,
                  tensor, offset);
    for (unsigned i = 0; i < length; i++)
        emit_bind(emitter, run[i].node, length == 1 ? name : emit_text(emitter, "%s[%u]", name, i),
                  !run->node->real && !is_small);
    cost_access(emitter, run->node, length);
}

node_ref emit_shared_array(struct emitter *emitter, node_ref value, node_ref cell)
{
    bool is_short = !value->real && (value->type == ELEMENT_BOOL || emit_is_small(value) ||
                                     (value->op == IR_LOAD && value->type == ELEMENT_I32));
    struct ir_tensor array = {"",
                              IR_ROLE_SHARED,
                              is_short ? ELEMENT_I32 : ir_working_type(value->type),
                              emitter->codegen->ir->tensor_count + emitter->serial++,
                              1,
                              {cell->args[1]}};
    return ir_load(emitter->pool, pool_copy(emitter->pool, &array), &cell);
}

void emit_loads(struct emitter *emitter, const struct ir_list *loads)
{
    struct access *accesses = xcalloc(loads->count + 1, sizeof *accesses);
    double waits = 0;
    for (size_t i = 0; i < loads->count; i++) {
        accesses[i] = access_of(loads->items[i], NULL);
        if (loads->items[i]->tensor->role != IR_ROLE_SHARED)
            waits = fmax(waits, is_gather(&accesses[i]) ? 2 : 1);
    }
    qsort(accesses, loads->count, sizeof *accesses, compare_accesses);
    for (size_t i = 0, length; i < loads->count; i += length) {
        length = pack_length(&accesses[i], loads->count - i);
        if (length > 1 || !emit_has(emitter, accesses[i].node))
            load_pack(emitter, &accesses[i], (unsigned)length);
    }
    emitter->cost.waits += waits * emitter->scope.trips / emitter->scope.overlap;
    free(accesses);
}

static void store_one(struct emitter *emitter, const struct access *access)
{
    const struct store *store = access->store;
    const char *value = emit_value(emitter, store->value);
    const char *guard = "";
    if (store->condition)
        guard = emit_text(emitter, "if (%s) ", emit_value(emitter, store->condition));
    const char *tensor = emit_tensor(emitter, store->target->tensor);
    if (ir_is_stop(store->target->tensor)) {
        emit_line(emitter, "%sgaia_stop%zu();", guard, store->target->tensor->number);
        return;
    }
    if (store->total) {
        emit_line(emitter, "%stotal_%s = %s(total_%s, (%s)%s);", guard, tensor,
                  emit_combiner(store->total), tensor, emit_value_type(emitter, store->value),
                  value);
        emitter->cost.instructions += emitter->scope.trips;
        return;
    }
    const char *offset = offset_text(emitter, access);
    if (!store->atomic)
        emit_line(emitter, "%sgaia_store(&%s[%s], %s);", guard, tensor, offset, value);
    else if (emitter->bins && codegen_may_overrun(codegen_of(store->target), store->target->tensor))
        emit_line(emitter, "%sgaia_bin(bins, %s, %s, %s, %s, %s, %s);", guard,
                  emit_value(emitter, store->target->tensor->extents[0]), tensor, offset, value,
                  emit_combiner(store->atomic), emit_updater(emitter, store));
    else if (emitter->bins)
        emit_line(emitter, "%sgaia_atomic(&bins[%s], %s, %s);", guard, offset, value,
                  emit_combiner(store->atomic));
    else if (emitter->cached == store->target->tensor)
        emit_line(emitter, "%scache.scatter(%s, %s, %s, %s, %s);", guard, tensor, offset, value,
                  emit_combiner(store->atomic), emit_updater(emitter, store));
    else
        emit_line(emitter, "%sgaia_scatter(%s, %s, %s, %s);", guard, tensor, offset, value,
                  emit_updater(emitter, store));
}

static void store_pack(struct emitter *emitter, const struct access *run, unsigned length)
{
    SCOPED(buf) values = {0}, conditions = {0};
    for (unsigned i = 0; i < length; i++) {
        buf_printf(&values, ", %s", emit_value(emitter, run[i].store->value));
        if (run[i].store->condition)
            buf_printf(&conditions, "%s%s", conditions.len ? " && " : "",
                       emit_value(emitter, run[i].store->condition));
    }
    const char *store =
        emit_text(emitter, "gaia_store(&%s[%s]%s);", emit_tensor(emitter, run->node->tensor),
                  offset_text(emitter, run), buf_str(&values));
    if (conditions.len) {
        emit_line(emitter, "if (%s) %s", buf_str(&conditions), store);
        struct scope outer = emit_open(emitter, 1, "else");
        for (unsigned i = 0; i < length; i++)
            store_one(emitter, &run[i]);
        emit_close(emitter, outer, "");
    } else {
        emit_line(emitter, "%s", store);
    }
}

void emit_stores(struct emitter *emitter, const struct step *step, const char *guard)
{
    struct scope outer = guard ? emit_open(emitter, 1, "if (%s)", guard) : emitter->scope;
    struct step guarded = forks_guard_stores(emitter, step);
    step = &guarded;
    SCOPED(ir_list) roots = step_roots(step);
    emitter->scope.together = false;
    emit_prepare(emitter, &roots);
    struct access *accesses = xcalloc(step->store_count + 1, sizeof *accesses);
    for (unsigned i = 0; i < step->store_count; i++)
        accesses[i] = access_of(step->stores[i].target, &step->stores[i]);
    qsort(accesses, step->store_count, sizeof *accesses, compare_accesses);
    for (unsigned i = 0, length; i < step->store_count; i += length) {
        const struct store *store = accesses[i].store;
        bool plain = !store->total && !store->atomic;
        length = plain ? pack_length(&accesses[i], step->store_count - i) : 1;
        if (length > 1)
            store_pack(emitter, &accesses[i], length);
        else
            store_one(emitter, &accesses[i]);
        if (plain)
            cost_access(emitter, accesses[i].node, length);
        else if (!store->total)
            cost_atomic(emitter, store->target);
    }
    if (guard)
        emit_close(emitter, outer, "");
    emitter->scope = outer;
    free(accesses);
}
