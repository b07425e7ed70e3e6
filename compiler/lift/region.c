/*
 * A recorded contract is as wide as experiments allow, and so may hold launches that no program makes,
 * such as rows that are longer than their stride. If those keep a kernel from lifting, it is lifted under
 * all the simple things that the timed shapes have in common, and then as few of them as will do.
 */
#include "compiler/lift/region.h"

#include "base/log.h"
#include "base/text.h"
#include "compiler/generator.h"
#include "compiler/lift/lift.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MOST_RELATIONS = 20, /* the prover keeps few facts in mind */
    MOST_TRIALS = 32,
    MOST_EFFORT = 6
};

/* `name == value`, or `name <= other`. */
struct premise {
    const char *name, *other;
    int64_t value;
    bool is_dropped;
};

struct finder {
    const struct kernel *kernel;
    const struct contract *whole;
    const struct gpu *gpu;
    unsigned trials;
    double effort;
    struct shape *shapes;
    struct premise *premises;
    size_t count;
    struct lifted_region *best;
};

static bool is_free_integer(const struct contract *contract, int index)
{
    const struct variable *variable = &contract->variables[index];
    return contract_is_chosen(contract, index) && !element_is_float(variable->element) &&
           variable->kind != VARIABLE_FREE;
}

static bool is_varying_scalar(const struct contract *contract, int index)
{
    double low, high;
    contract_bounds(contract, index, &low, &high);
    return contract->variables[index].kind == VARIABLE_SCALAR && is_free_integer(contract, index) &&
           low < high;
}

static void list_premises(struct finder *finder)
{
    const struct contract *whole = finder->whole;
    int count = (int)whole->variable_count;
    for (int i = 0; i < count; i++) {
        int64_t value = finder->shapes[0].values[i].i;
        bool holds = is_free_integer(whole, i);
        for (size_t at = 1; at < whole->at_count; at++)
            holds &= finder->shapes[at].values[i].i == value;
        if (holds)
            *ARRAY_PUSH(finder->premises, finder->count) =
                (struct premise){whole->variables[i].name, NULL, value};
    }
    /* A stride is usually near its row's length, so the closest pairs come first. */
    size_t most = finder->count + MOST_RELATIONS;
    for (int64_t ratio = 1; ratio <= 1 << 16; ratio *= 2) {
        for (int i = 0; i < count * count && finder->count < most; i++) {
            int a = i / count, b = i % count;
            const struct value *first = finder->shapes[0].values;
            bool holds = a != b && is_varying_scalar(whole, a) && is_varying_scalar(whole, b) &&
                         first[a].i > 0 && first[b].i / first[a].i >= ratio &&
                         first[b].i / first[a].i < 2 * ratio;
            for (size_t at = 1; at < whole->at_count; at++)
                holds &= finder->shapes[at].values[a].i <= finder->shapes[at].values[b].i;
            if (holds)
                *ARRAY_PUSH(finder->premises, finder->count) =
                    (struct premise){whole->variables[a].name, whole->variables[b].name};
        }
    }
}

/* A value is stated in place of its range, so that the lifter takes it for a constant. */
static bool narrow(const struct finder *finder, struct lifted_region *region)
{
    SCOPED(buf) condition = {0}, values = {0}, relations = {0};
    for (const struct premise *one = finder->premises; one < finder->premises + finder->count;
         one++) {
        if (one->is_dropped)
            continue;
        buf_printf(&condition, "%s%s", condition.len ? " && " : "", one->name);
        if (one->other) {
            buf_printf(&condition, " <= %s", one->other);
            buf_printf(&relations, "%s%s <= %s", relations.len ? " && " : "", one->name,
                       one->other);
        } else {
            buf_printf(&condition, " == %" PRId64, one->value);
            buf_printf(&values, " %s=%" PRId64, one->name, one->value);
        }
    }
    struct error ignored;
    region->condition = xstrdup(buf_str(&condition));
    contract_copy(&region->contract, finder->whole);
    contract_begin_override(&region->contract);
    return condition.len &&
           contract_add(&region->contract, buf_str(&values), (struct position){"a region", 1, 1},
                        &ignored) == 0 &&
           contract_finish(&region->contract, true, &ignored) == 0 &&
           (!relations.len || contract_narrow(&region->contract, relations.data, &ignored) == 0);
}

static bool try_lifting(struct finder *finder)
{
    struct lifted_region trial = {0};
    if (finder->trials++ < MOST_TRIALS && finder->effort < MOST_EFFORT && narrow(finder, &trial))
        trial.ir_text =
            lift_with_effort(finder->kernel, &trial.contract, finder->gpu, &finder->effort, NULL);
    bool lifts = trial.ir_text;
    lifted_region_release(lifts ? finder->best : &trial);
    if (lifts)
        *finder->best = trial;
    return lifts;
}

/* Drops all these premises, or else tries each half. */
static void drop_needless(struct finder *finder, struct premise *first, size_t count)
{
    for (size_t i = 0; i < count; i++)
        first[i].is_dropped = true;
    if (!count || try_lifting(finder))
        return;
    for (size_t i = 0; i < count; i++)
        first[i].is_dropped = false;
    if (count == 1)
        return;
    drop_needless(finder, first, count / 2);
    drop_needless(finder, first + count / 2, count - count / 2);
}

bool lifted_region_find(struct lifted_region *region, const struct kernel *kernel,
                        const struct contract *contract, const struct gpu *gpu)
{
    struct finder finder = {kernel, contract, gpu, .best = region};
    *region = (struct lifted_region){0};
    finder.shapes = xcalloc(contract->at_count + 1, sizeof *finder.shapes);
    bool has_shapes = contract->at_count;
    for (size_t i = 0; i < contract->at_count; i++)
        has_shapes &= contract_at_shape(contract, i, &finder.shapes[i]);
    if (has_shapes)
        list_premises(&finder);
    if (has_shapes && try_lifting(&finder)) {
        /* A fixed value leaves out more launches than a relation does, so those go first. */
        size_t values = 0;
        while (values < finder.count && !finder.premises[values].other)
            values++;
        drop_needless(&finder, finder.premises, values);
        drop_needless(&finder, finder.premises + values, finder.count - values);
    }
    free(finder.shapes);
    free(finder.premises);
    return region->ir_text;
}

void lifted_region_release(struct lifted_region *region)
{
    free(region->condition);
    free(region->ir_text);
    contract_release(&region->contract);
    *region = (struct lifted_region){0};
}

static int propose(const struct generator_input *input, struct proposals *out, struct error *err)
{
    struct kernel kernel = *input->kernel;
    SCOPED(lifted_region) region = {0};
    /* The trial of a kernel that prints needs the kernel's own text. */
    if (!kernel.why_opaque || kernel.prints ||
        !lifted_region_find(&region, input->kernel, input->contract, input->gpu))
        return 0;
    log_debug("'%s' lifts where %s", kernel.name, region.condition);
    kernel.ir_text = region.ir_text;
    struct generator_input narrower = *input;
    narrower.kernel = &kernel;
    narrower.contract = &region.contract;
    int status = codegen_generator.propose(&narrower, out, err);
    for (size_t i = 0; i < out->count; i++)
        out->items[i].region = xstrdup(region.condition);
    return status;
}

const struct generator region_generator = {"ir-region", 1, propose};
