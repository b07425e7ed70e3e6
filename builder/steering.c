/*
 * Follows what is read from memory through the optimised LLVM IR of a slice. An access is steered where
 * that reaches its address, or a branch that decides whether it happens. What is not understood steers all.
 */
#include "builder/steering.h"

#include "base/text.h"
#include "builder/sequence/listing.h"
#include "kernel/analysis/listing.h"
#include "kernel/analysis/unit.h"

#include <stdlib.h>
#include <string.h>

#define EVERY_ARGUMENT UINT64_MAX
#define MOST_BLOCKS 2048

/* What a value is made from. */
struct source {
    uint64_t arguments;
    bool is_steered;
    bool is_in_launch; /* it points into the arguments or the geometry, and so at no data */
};

struct block {
    size_t *next, next_count;
    bool *must_pass; /* by block: every way from here to a return goes through that one */
    bool returns;
    bool has_steered_end; /* data choose among `next` */
    bool is_steered;      /* data decide whether it runs, or how often */
    bool is_meeting;      /* data decide from which block it is entered */
};

struct flow {
    struct host_function function;
    json_t *arguments;      /* their places, by name */
    struct source *sources; /* by instruction, and then by argument */
    size_t *homes;          /* by instruction: its block */
    struct block *blocks;
    size_t block_count;
    uint64_t steered;
    bool has_changed;
};

static void flow_release(struct flow *flow)
{
    for (size_t i = 0; i < flow->block_count; i++) {
        free(flow->blocks[i].next);
        free(flow->blocks[i].must_pass);
    }
    free(flow->blocks);
    free(flow->homes);
    free(flow->sources);
    json_decref(flow->arguments);
    host_function_release(&flow->function);
}

/* The place in `sources` of the name at this '%'; -1 for a type's. */
static int64_t find_name(const struct flow *flow, const char *at)
{
    SCOPED_TEXT *name = xmemdup(at, 1 + listing_name_length(at + 1));
    return json_get_int(flow->function.indexes, name, json_get_int(flow->arguments, name, -1));
}

/* Where a compiler keeps the source's names, one may have quotes or a dollar, and would be lost. */
static void check_name(struct flow *flow, const char *name)
{
    if (*name == '%' && name[1 + listing_name_length(name + 1)])
        flow->steered = EVERY_ARGUMENT;
}

static void read_arguments(struct flow *flow)
{
    const struct host_function *function = &flow->function;
    flow->arguments = json_object();
    flow->sources = xcalloc(function->count + function->parameters.count, sizeof(struct source));
    for (size_t i = 0; i < function->parameters.count; i++) {
        const char *text = function->parameters.items[i], *name = strrchr(text, '%');
        check_name(flow, name ? name : "");
        json_put_int(flow->arguments, name ? name : "", (int64_t)(function->count + i));
        flow->sources[function->count + i] =
            (struct source){UINT64_C(1) << i, .is_in_launch = strstr(text, " byref(") != NULL};
    }
}

static void read_blocks(struct flow *flow)
{
    const struct host_function *function = &flow->function;
    flow->homes = xcalloc(function->count, sizeof(size_t));
    for (size_t i = 0; i < function->count; i++) {
        if (i == 0 || text_equal(function->instructions[i].operation, "label"))
            *ARRAY_PUSH(flow->blocks, flow->block_count) = (struct block){0};
        flow->homes[i] = flow->block_count - 1;
    }
    for (size_t i = 0; i < function->count; i++) {
        const struct instruction *own = &function->instructions[i];
        struct block *block = &flow->blocks[flow->homes[i]];
        check_name(flow, *own->result ? own->result : own->operation);
        block->returns |= text_equal(own->operation, "ret") || strstr(own->callee, "endpgm");
        for (const char *at = own->text; (at = strstr(at, "label %")); at++) {
            int64_t target = find_name(flow, strchr(at, '%'));
            if (target < 0)
                flow->steered = EVERY_ARGUMENT;
            else
                *ARRAY_PUSH(block->next, block->next_count) = flow->homes[target];
        }
    }
}

static void find_passes(struct flow *flow)
{
    size_t count = flow->block_count;
    for (size_t i = 0; i < count; i++)
        flow->blocks[i].must_pass = memset(xmalloc(count), true, count);
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        for (size_t i = count; i-- > 0;) {
            const struct block *block = &flow->blocks[i];
            for (size_t other = 0; other < count; other++) {
                bool passes = !block->returns;
                for (size_t j = 0; j < block->next_count; j++)
                    passes &= flow->blocks[block->next[j]].must_pass[other];
                passes |= other == i;
                has_changed |= passes != block->must_pass[other];
                block->must_pass[other] = passes;
            }
        }
    }
}

/* Marks all between a steered branch and the place where its ways meet again. */
static void steer_onward(struct flow *flow, const struct block *branch, const struct block *from,
                         bool *seen)
{
    for (size_t i = 0; i < from->next_count; i++) {
        size_t index = from->next[i];
        struct block *block = &flow->blocks[index];
        block->is_meeting = true;
        /* Where no way leads to a return, `must_pass` holds every block and says nothing. */
        if (seen[index] || (block != branch && branch->must_pass[index] &&
                            memchr(branch->must_pass, false, flow->block_count)))
            continue;
        seen[index] = block->is_steered = true;
        steer_onward(flow, branch, block, seen);
    }
}

static void steer_end(struct flow *flow, struct block *block)
{
    if (block->has_steered_end)
        return;
    bool *seen = xcalloc(flow->block_count, sizeof(bool));
    block->has_steered_end = flow->has_changed = true;
    steer_onward(flow, block, block, seen);
    free(seen);
}

static struct source source_of(const struct flow *flow, const char *text)
{
    struct source sum = {0};
    for (const char *at = text; (at = strchr(at, '%')); at++) {
        int64_t index = find_name(flow, at);
        if (index < 0)
            continue;
        sum.arguments |= flow->sources[index].arguments;
        sum.is_steered |= flow->sources[index].is_steered;
        sum.is_in_launch |= flow->sources[index].is_in_launch;
    }
    return sum;
}

static struct source source_of_operand(const struct flow *flow, const struct instruction *own,
                                       size_t index)
{
    return source_of(flow, index < own->operands.count ? own->operands.items[index] : own->text);
}

static void reach(struct flow *flow, const struct block *block, struct source address)
{
    if (!address.is_in_launch && (address.is_steered || block->is_steered))
        flow->steered |= address.arguments;
}

static bool may_hold_pointer(const char *type)
{
    return strstr(type, "ptr") || strpbrk(type, "*%");
}

/* `type` is the text of what it gives. A pointer from memory may be a copy of any argument. */
static struct source data_of(const char *type)
{
    return (struct source){may_hold_pointer(type) ? EVERY_ARGUMENT : 0, .is_steered = true};
}

static struct source follow_call(struct flow *flow, const struct block *block,
                                 const struct instruction *own)
{
    if (TEXT_MATCHES(own->callee, "llvm.amdgcn.dispatch.ptr", "llvm.amdgcn.implicitarg.ptr"))
        return (struct source){.is_in_launch = true};
    if (TEXT_MATCHES(own->callee, "llvm.dbg.*", "llvm.lifetime.*", "llvm.assume", "__assert_fail",
                     "_Z*13__assert_fail*"))
        return (struct source){0};
    if (!TEXT_MATCHES(own->callee, "llvm.*", "__ocml_*", "__ockl_*") ||
        TEXT_MATCHES(own->callee, "*buffer*", "*kernarg*"))
        flow->steered = EVERY_ARGUMENT;
    /* What lanes exchange depends on which of them take part. */
    struct source result = source_of(flow, own->text);
    result.is_steered |= block->is_steered;
    result.is_in_launch = false;
    bool reads = !text_starts_with(own->callee, "llvm.");
    for (size_t i = 0; i < own->operands.count; i++) {
        const char *operand = own->operands.items[i];
        SCOPED_TEXT *type =
            xmemdup(operand, strlen(operand) - strlen(host_operand(&flow->function, own, i)));
        struct source address = source_of_operand(flow, own, i);
        address.is_steered = result.is_steered;
        if (may_hold_pointer(type)) {
            reach(flow, block, address);
            reads = true;
        }
    }
    result.is_steered |= reads;
    return result;
}

static struct source follow(struct flow *flow, struct block *block, const struct instruction *own)
{
    const char *operation = own->operation;
    if (text_equal(operation, "call"))
        return follow_call(flow, block, own);
    if (TEXT_MATCHES(operation, "load", "store", "atomicrmw", "cmpxchg")) {
        bool is_plain = TEXT_MATCHES(operation, "load", "store");
        struct source address = source_of_operand(flow, own, is_plain);
        reach(flow, block, address);
        if (address.is_in_launch)
            return (struct source){address.arguments, address.is_steered};
        const char *given = own->operands.count > 1 ? own->operands.items[!is_plain] : "*";
        SCOPED_TEXT *type = xmemdup(given, is_plain ? strlen(given) : strcspn(given, " "));
        return data_of(type);
    }
    struct source result = source_of(flow, own->text);
    /* An index may come from a struct of other buffers, and a type may have a number as a value does. */
    if (text_equal(operation, "getelementptr"))
        result.arguments = source_of_operand(flow, own, 1).arguments;
    if (TEXT_MATCHES(operation, "br", "switch") && result.is_steered)
        steer_end(flow, block);
    if (text_equal(operation, "inttoptr") && result.is_steered)
        result.arguments = EVERY_ARGUMENT;
    if (text_equal(operation, "icmp"))
        result.arguments = 0;
    result.is_steered |= block->is_meeting && text_equal(operation, "phi");
    /* One that is chosen among others may be a buffer's after all. */
    result.is_in_launch &= TEXT_MATCHES(operation, "getelementptr", "bitcast", "addrspacecast");
    return result;
}

static void propagate(struct flow *flow)
{
    do {
        flow->has_changed = false;
        for (size_t i = 0; i < flow->function.count; i++) {
            const struct instruction *own = &flow->function.instructions[i];
            if (text_equal(own->operation, "label"))
                continue;
            struct source *known = &flow->sources[i],
                          found = follow(flow, &flow->blocks[flow->homes[i]], own);
            flow->has_changed |= (found.arguments & ~known->arguments) ||
                                 found.is_steered > known->is_steered ||
                                 found.is_in_launch != known->is_in_launch;
            known->arguments |= found.arguments;
            known->is_steered |= found.is_steered;
            known->is_in_launch = found.is_in_launch;
        }
    } while (flow->has_changed);
}

uint64_t steering_find(const struct kernel *kernel, const struct toolchain *toolchain)
{
    SCOPED(buf) module = {0};
    if (!kernel->symbol ||
        unit_optimise_slice(toolchain, kernel->source, &module, &(struct error){0}) < 0)
        return EVERY_ARGUMENT;
    const char *line = buf_str(&module);
    while (line && !listing_defines(line, kernel->symbol))
        line = text_after(strchrnul(line, '\n'), "\n");
    if (!line)
        return EVERY_ARGUMENT;
    SCOPED(arena) arena = {0};
    SCOPED(flow) flow = {0};
    host_function_read(&flow.function, line, &arena);
    size_t count = flow.function.parameters.count;
    if (count != signature_argument_count(&kernel->signature) || count > 64)
        return EVERY_ARGUMENT;
    read_arguments(&flow);
    read_blocks(&flow);
    if (flow.block_count > MOST_BLOCKS)
        return EVERY_ARGUMENT;
    find_passes(&flow);
    propagate(&flow);
    return flow.steered;
}
