/* Memory as a list of writes. A read goes back through them, solving each for its subscript. */
#include "compiler/lift/internal.h"

#include <stdlib.h>

enum {
    MAX_WRITES = 2048,
    MAX_CELLS = 1 << 16
};

struct memory *memory_new(struct lifter *lifter, enum memory_kind kind, const char *name,
                          enum element type)
{
    struct memory *memory = ir_pool_alloc(lifter->pool, sizeof *memory);
    *memory = (struct memory){kind, name, type};
    *ARRAY_PUSH(lifter->memories, lifter->memory_count) = memory;
    return memory;
}

/* Whether, and with what value, a write reaches one element. */
struct hit {
    node_ref condition, value;
    bool is_solved; /* or else the value is unknown */
    bool is_clean;  /* no division or comparison of subscripts was left over */
};

static bool has_new_division(node_ref solution, node_ref subscript)
{
    FOR_EACH_NODE (node, ir_nodes(solution))
        if (ir_is_division(node) && !lift_contains(subscript, node))
            return true;
    return false;
}

/* Divides, rounding down where the remainder is a constant, and leaves the remainder. */
static node_ref take_digit(node_ref *rest, node_ref stride)
{
    int64_t constant, borrowed = 0;
    node_ref varying = ir_split_constant(*rest, &constant);
    if (constant < 0 && stride->op == IR_INTEGER && ir_is_multiple(varying, stride))
        borrowed = (stride->integer - 1 - constant) / stride->integer;
    if (stride->op == IR_INTEGER && constant >= stride->integer && ir_is_natural(varying))
        borrowed = -(constant / stride->integer);
    node_ref whole = ir_shift(*rest, borrowed * stride->integer);
    *rest = lift_binary(IR_MOD, whole, stride);
    return ir_shift(lift_binary(IR_DIV, whole, stride), -borrowed);
}

/* Whether the indices that are still unsolved stay below `stride` together, as lower digits do. */
static bool is_digit(struct lifter *lifter, const struct space *space, const node_ref *strides,
                     unsigned next)
{
    node_ref span = lifter->zero;
    for (unsigned i = 0; i < space->indices.count; i++)
        if (strides[i] && i != next)
            span = lift_affine(span, strides[i], space->indices.items[i]);
    return lift_proves(space->condition, lift_binary(IR_LT, span, strides[next]));
}

/* Finds the indices one by one, as the digits of the subscript. */
static struct hit solve(struct lifter *lifter, const struct space *space, node_ref subscript)
{
    const struct index_set *indices = &space->indices;
    node_ref zero = lifter->zero, strides[LIFT_MAX_INDICES], digits[LIFT_MAX_INDICES];
    const struct hit unsolved = {
        lifter->one, lift_unknown_because(
                         space->value, "Gaia cannot tell which write a read here finds; subscripts "
                                       "that are sums of multiples of the indices would lift")};
    struct hit hit = {unsolved.condition, .is_solved = true, .is_clean = true};
    for (unsigned i = 0; i < indices->count; i++) {
        digits[i] = zero;
        strides[i] = ir_stride(space->subscript, indices->items[i]);
        if (!strides[i] || !ir_is_size(strides[i]) || strides[i] == zero ||
            !lift_at_least(strides[i], 0))
            return unsolved;
    }
    node_ref start = lift_replace(space->subscript, indices->items, digits, indices->count);
    node_ref rest = lift_binary(IR_SUB, subscript, start);
    hit.condition = indices->count ? lift_binary(IR_LE, zero, rest) : hit.condition;

    for (unsigned solved = 0; solved < indices->count; solved++) {
        unsigned next = 0;
        while (!strides[next])
            next++;
        for (unsigned i = next + 1; i < indices->count; i++)
            if (strides[i] && !lift_at_most(strides[i], strides[next]))
                next = i;
        if (!is_digit(lifter, space, strides, next))
            return unsolved;
        digits[next] = take_digit(&rest, strides[next]);
        strides[next] = NULL;
        hit.is_clean &= !has_new_division(digits[next], subscript);
        hit.condition =
            lift_and(hit.condition, lift_within(digits[next], indices->items[next]->args[1]));
    }
    node_ref exact = lift_binary(IR_EQ, rest, zero);
    node_ref guard = lift_replace(space->condition, indices->items, digits, indices->count);
    hit.is_clean &= exact->op == IR_INTEGER;
    hit.condition = lift_and(lift_and(hit.condition, exact), guard);
    hit.value = lift_replace(space->value, indices->items, digits, indices->count);
    return hit;
}

bool memory_is_one_to_one(struct lifter *lifter, const struct space *space)
{
    return solve(lifter, space, space->subscript).is_solved;
}

static struct space own_space(const struct write *write)
{
    return (struct space){write->indices, write->condition, write->subscript, write->value};
}

/* The write as all the threads of the block make it, in indices that are not the reader's. */
static struct space block_space(struct lifter *lifter, const struct write *write)
{
    struct index_set threads = lift_thread_indices(lifter), others = lift_twins(&threads);
    struct space space = {write->indices, lift_elsewhere(write->condition),
                          lift_elsewhere(write->subscript), lift_elsewhere(write->value)};
    for (unsigned i = 0; i < others.count; i++)
        index_set_add(&space.indices, others.items[i]);
    space_replace(&space, threads.items, others.items, threads.count);
    return space;
}

/* Solves the write for the subscript, unless it is proved never to reach it on the present path. */
static struct hit reach(struct lifter *lifter, const struct space *space, node_ref subscript)
{
    struct hit hit = solve(lifter, space, subscript);
    if (hit.is_clean)
        return hit;
    /* The reader may be inside a loop whose index the write has too. */
    struct space other = {lift_twins(&space->indices), space->condition, space->subscript,
                          lifter->zero};
    space_replace(&other, space->indices.items, other.indices.items, other.indices.count);
    if (lift_apart(lift_and(lifter->path, other.condition), other.subscript, subscript,
                   &space->indices, &other.indices))
        hit.condition = lifter->zero;
    return hit;
}

/* With no barrier between, another thread's write to global memory would be a race. */
static struct hit find_hit(struct lifter *lifter, const struct memory *memory,
                           const struct write *write, node_ref subscript)
{
    struct space space = own_space(write);
    struct hit own = reach(lifter, &space, subscript);
    if (memory->kind == MEMORY_PRIVATE ||
        (memory->kind == MEMORY_GLOBAL && write->epoch == lifter->epoch) ||
        (own.is_clean && ir_is_integer(lift_resolve(own.condition, lifter->path), 1)))
        return own;
    space = block_space(lifter, write);
    space_simplify(&space);
    return reach(lifter, &space, subscript);
}

static node_ref total_of_atomics(struct lifter *lifter, struct write *write, node_ref subscript)
{
    if (write->last_read == subscript)
        return write->last_total;
    struct space space = block_space(lifter, write);
    node_ref meets = lift_and(space.condition, lift_binary(IR_EQ, space.subscript, subscript));
    write->last_read = subscript;
    write->last_total = lift_reduce(write->atomic, &space.indices, meets, space.value);
    return write->last_total;
}

static node_ref read_formula(struct lifter *lifter, struct memory *memory, size_t count,
                             node_ref subscript)
{
    if (lifter->pool->steps > LIFT_MAX_STEPS)
        lift_fail_as_too_long(lifter);
    if (!count || lifter->failure)
        return memory->tensor ? ir_load(lifter->pool, memory->tensor, &subscript)
                              : lift_undefined(lifter, memory->type);
    struct write *write = &memory->writes[count - 1];
    if (write->fence)
        return ir_load(lifter->pool, write->fence, &subscript);
    if (write->atomic && memory->kind == MEMORY_GLOBAL)
        return lift_unknown_because(lift_undefined(lifter, memory->type),
                                    "it reads a buffer that it has changed by atomics; a second "
                                    "kernel for that would lift");
    if (write->atomic)
        return lift_binary(
            write->atomic,
            lift_convert(read_formula(lifter, memory, count - 1, subscript), memory->type,
                         write->atomic != IR_MIN && write->atomic != IR_MAX ? memory->type
                                                                            : ELEMENT_COUNT),
            total_of_atomics(lifter, write, subscript));
    struct hit hit = find_hit(lifter, memory, write, subscript);
    hit.condition = lift_resolve(hit.condition, lifter->path);
    if (ir_is_integer(hit.condition, 1) || (hit.is_solved && !ir_is_integer(hit.condition, 0) &&
                                            lift_proves(lifter->path, hit.condition)))
        return hit.value;
    return lift_select(hit.condition, hit.value,
                       read_formula(lifter, memory, count - 1, subscript));
}

/* Plays the latest writes for each thread, and finds where each reader's element came from. */
static bool find_origins(struct lifter *lifter, const struct memory *memory, size_t count,
                         node_ref subscript, struct origin *origins)
{
    size_t first = count;
    while (first && memory->writes[first - 1].cell)
        first--;
    struct origin *cells = xcalloc(MAX_CELLS, sizeof *cells);
    for (const struct write *write = memory->writes + first; write < memory->writes + count;
         write++) {
        for (unsigned t = 0; t < lifter->thread_count; t++) {
            uint64_t at = (uint64_t)lift_in_thread(write->subscript, t);
            if (at < MAX_CELLS && lift_in_thread(write->writers, t))
                cells[at] = (struct origin){write->cell, t};
        }
        lifter->pool->steps += lifter->thread_count / 16;
    }
    bool any = false;
    for (unsigned t = 0; t < lifter->thread_count; t++) {
        uint64_t at = (uint64_t)lift_in_thread(subscript, t);
        origins[t] = at < MAX_CELLS ? cells[at] : (struct origin){0};
        any |= origins[t].value != NULL;
    }
    free(cells);
    return any;
}

static bool is_own_value(const struct lifter *lifter, const struct origin *origins)
{
    for (unsigned t = 0; t < lifter->thread_count; t++)
        if (origins[t].value != origins[0].value || origins[t].thread != t)
            return false;
    return true;
}

bool memory_may_alias(const struct lifter *lifter, const struct ir_tensor *a,
                      const struct ir_tensor *b)
{
    return a && b &&
           contract_may_alias(lifter->contract, ir_buffer_number(a), ir_buffer_number(b)) &&
           ir_buffer_number(a) != ir_buffer_number(b);
}

static void note_aliases(struct lifter *lifter, const struct memory *memory, node_ref subscript)
{
    for (size_t i = 0; i < lifter->memory_count; i++) {
        struct memory *other = lifter->memories[i];
        if (!other->write_count || !memory_may_alias(lifter, memory->tensor, other->tensor))
            continue;
        ir_list_push(&lifter->alias_reads,
                     read_formula(lifter, other, other->write_count, subscript));
        ir_list_push(&lifter->alias_reads, ir_load(lifter->pool, other->tensor, &subscript));
    }
}

node_ref memory_read(struct lifter *lifter, struct memory *memory, size_t count, node_ref subscript)
{
    struct origin origins[1024] = {{0}};
    if (lifter->probing)
        return lift_unknown(lifter, memory->type);
    note_aliases(lifter, memory, subscript);
    if (memory->kind != MEMORY_SHARED || !count || !lift_is_of_thread(subscript) ||
        !find_origins(lifter, memory, count, subscript, origins))
        return read_formula(lifter, memory, count, subscript);
    if (is_own_value(lifter, origins))
        return origins[0].value;
    node_ref value = exchange_gather(lifter, origins, NULL);
    if (value && exchange_needs_no_formula(value))
        return value;
    return exchange_gather(lifter, origins, read_formula(lifter, memory, count, subscript));
}

/* Parts the write's condition into what thread numbers decide and what the data does. */
static void add_cell(struct lifter *lifter, struct memory *memory, struct write *write)
{
    node_ref by_data = write->writers = lifter->one;
    FOR_EACH_NODE (part, lift_conjuncts(lift_resolve(write->condition, lifter->barrier_path))) {
        node_ref *into = lift_is_of_thread(part) ? &write->writers : &by_data;
        *into = lift_and(*into, part);
    }
    write->cell = write->value;
    if (!ir_is_integer(by_data, 1)) {
        node_ref path = lifter->path;
        lifter->path = write->writers;
        write->cell =
            lift_select(by_data, write->value,
                        memory_read(lifter, memory, memory->write_count, write->subscript));
        lifter->path = path;
    }
}

/* Joins the write to the last one of the same element, as the two sides of an `if` are. */
static bool join(struct memory *memory, const struct write *write)
{
    for (size_t i = memory->write_count; i-- > 0;) {
        struct write *old = &memory->writes[i];
        if (old->fence || old->atomic || old->indices.count || old->epoch != write->epoch)
            return false;
        if (old->subscript != write->subscript) {
            node_ref gap = lift_binary(IR_SUB, old->subscript, write->subscript);
            /* The members of a struct of arrays lie a size apart. */
            if (gap->op == IR_INTEGER || (memory->kind == MEMORY_GLOBAL && ir_is_size(gap) &&
                                          lift_proves(NULL, lift_truth(gap))))
                continue;
            return false;
        }
        if (old->cell && old->writers != write->writers)
            return false;
        old->condition = lift_or(old->condition, write->condition);
        old->value =
            lift_select(lift_resolve(write->condition, old->condition), write->value, old->value);
        old->cell = write->cell;
        return true;
    }
    return false;
}

void memory_write(struct lifter *lifter, struct memory *memory, node_ref subscript, node_ref value,
                  enum ir_op atomic)
{
    memory->written_at = ++lifter->pool->steps;
    if (lifter->probing)
        return;
    if (memory->buffer)
        memory->buffer->seen.count = 0;
    if (memory->tensor && memory->tensor->role == IR_ROLE_INPUT) {
        lift_fail(lifter, "it writes '%s', which it declares as const; a plain pointer would lift",
                  memory->name);
        return;
    }
    if (memory->write_count == MAX_WRITES) {
        lift_fail(
            lifter,
            "it writes '%s' in too many places; loops in place of so many statements would lift",
            memory->name);
        return;
    }
    const struct write *last =
        memory->write_count ? &memory->writes[memory->write_count - 1] : NULL;
    if (last && last->has_ticket && (memory->kind == MEMORY_GLOBAL || last->epoch == lifter->epoch))
        lift_fail(lifter,
                  "it takes places from '%s' by an atomic, and changes it again; one such "
                  "change in each thread would lift",
                  memory->name);
    struct write write = {{0},
                          lifter->path,
                          subscript,
                          value,
                          atomic,
                          lifter->epoch,
                          .where = lifter->where,
                          .time = memory->written_at};
    if (memory->kind == MEMORY_SHARED && !atomic && lift_is_of_thread(subscript))
        add_cell(lifter, memory, &write);
    if (atomic || !join(memory, &write))
        *ARRAY_PUSH(memory->writes, memory->write_count) = write;
}

static bool hides(struct lifter *lifter, const struct write *later, const struct write *earlier)
{
    if (later->fence || later->atomic || earlier->fence)
        return false;
    struct space space = own_space(later);
    struct hit hit = solve(lifter, &space, earlier->subscript);
    return hit.is_clean && ir_is_integer(lift_resolve(hit.condition, earlier->condition), 1);
}

void memory_drop_hidden(struct lifter *lifter, struct memory *memory, size_t first)
{
    size_t kept = first;
    for (size_t i = first; i < memory->write_count; i++) {
        bool hidden = false;
        for (size_t j = i + 1; j < memory->write_count && j < i + 64 && !hidden; j++)
            hidden = hides(lifter, &memory->writes[j], &memory->writes[i]);
        if (!hidden)
            memory->writes[kept++] = memory->writes[i];
    }
    memory->write_count = kept;
}
