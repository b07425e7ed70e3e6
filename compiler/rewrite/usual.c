#include "compiler/rewrite/usual.h"

#include "base/text.h"
#include "kernel/gpu.h"
#include "kernel/shapes.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define DEFAULT_SHAPE_BYTES 0x1p28
/* With more for each SIMD, the compiler's own thrift with registers is right. */
#define FEW_WAVES 4

static struct shape heaviest_shape(const struct contract *contract)
{
    struct shape shape = {0}, other;
    double weight = 0;
    for (size_t i = 0; i < contract->at_count; i++) {
        if (contract->ats[i].weight > weight && contract_at_shape(contract, i, &other)) {
            shape = other;
            weight = contract->ats[i].weight;
        }
    }
    if (weight == 0 && contract_spread(contract, 1, &shape))
        shapes_fit(contract, &shape, DEFAULT_SHAPE_BYTES);
    return shape;
}

static bool is_integer_of_launch(const struct contract *contract, int index)
{
    const struct variable *variable = &contract->variables[index];
    return index < CONTRACT_SHARED ||
           (variable->kind == VARIABLE_SCALAR && !element_is_float(variable->element));
}

/* Whether every at(...) gives it one value, or it follows from those that they do. */
static bool is_settled(const struct contract *contract, int index, const struct shape *timed,
                       variable_set settled)
{
    const struct variable *variable = &contract->variables[index];
    if (variable->domain == DOMAIN_VALUES && variable->value_count == 1)
        return !(variable->values[0]->uses & ~settled);
    for (size_t i = 0; i < contract->at_count; i++)
        if (!contract->ats[i].values[index] ||
            contract->ats[i].values[index]->value.i != timed->values[index].i)
            return false;
    return contract->at_count > 0 && variable->domain != DOMAIN_ANY;
}

static void add_setting(struct usual *usual, const struct contract *contract, int index)
{
    SCOPED_TEXT *value = xasprintf(
        usual->settled & VARIABLE_BIT(index) ? "%" PRId64 "LL" : "gaia_unsettled(%" PRId64 "LL)",
        usual->timed.values[index].i);
    buf_puts(&usual->settings, "    ");
    launch_facts_add_setting(contract, index, value, &usual->settings);
}

/* The kernel is told only what the host has tested, or the contract fixes. */
static void settle(struct usual *usual, const struct contract *contract,
                   const struct launch_facts *facts, struct buf *test)
{
    for (size_t i = 0; i < contract->variable_count; i++) {
        int index = contract->order[i];
        double low, high;
        contract_bounds(contract, index, &low, &high);
        if (low < high && ((index < CONTRACT_GEOMETRY_COUNT && facts->is_picked[index]) ||
                           !is_settled(contract, index, &usual->timed, usual->settled)))
            continue;
        usual->settled |= VARIABLE_BIT(index);
        if (low == high || !is_integer_of_launch(contract, index))
            continue;
        buf_puts(test, test->len ? " && " : "");
        launch_facts_add_value(contract, index, test);
        buf_printf(test, " == %" PRId64 "LL", usual->timed.values[index].i);
        add_setting(usual, contract, index);
    }
}

static double product(const struct shape *shape, int first)
{
    return shape->values[first].f * shape->values[first + 1].f * shape->values[first + 2].f;
}

static bool has_axes(variable_set set, int first)
{
    return (set >> first & 7) == 7;
}

static void add_case(struct usual *usual, const char *test, bool is_usual, unsigned waves)
{
    if (!usual->count || usual->cases[usual->count - 1].test)
        usual->cases[usual->count++] =
            (struct usual_case){*test ? xstrdup(test) : NULL, is_usual, waves};
}

/* Returns whether a timed shape is left for the next case. */
static bool add_few_waves(struct usual *usual, const struct generator_input *input,
                          const char *usual_test)
{
    const struct contract *contract = input->contract;
    const struct gpu *gpu = input->gpu;
    double simds = gpu_core_count(gpu) * gpu->core->simds, most = 1, low, high;
    double each = ceil(product(&usual->timed, CONTRACT_BLOCK_X) / gpu->wave_size);
    double waves = ceil(ceil(product(&usual->timed, CONTRACT_GRID_X) / gpu_core_count(gpu)) * each /
                        gpu->core->simds);
    double blocks = floor(waves * simds / each);
    if (!(waves >= 1 && waves <= FEW_WAVES))
        return true;
    for (int axis = CONTRACT_GRID_X; axis <= CONTRACT_GRID_Z; axis++) {
        contract_bounds(contract, axis, &low, &high);
        most *= usual->settled & VARIABLE_BIT(axis) ? usual->timed.values[axis].f : high;
    }
    SCOPED(buf) test = {0};
    buf_puts(&test, usual_test);
    if (most > blocks)
        buf_printf(&test, "%s1ULL * gaia_grid.x * gaia_grid.y * gaia_grid.z <= %.0f",
                   test.len ? " && " : "", blocks);
    add_case(usual, buf_str(&test), true, (unsigned)waves);
    struct shape shape;
    for (size_t i = 0; i < contract->at_count; i++)
        if (contract_at_shape(contract, i, &shape) && product(&shape, CONTRACT_GRID_X) > blocks)
            return true;
    return false;
}

void usual_init(struct usual *usual, const struct generator_input *input,
                const struct launch_facts *facts)
{
    *usual = (struct usual){heaviest_shape(input->contract)};
    SCOPED(buf) test = {0};
    settle(usual, input->contract, facts, &test);
    /* Blocks that wait for each other must all stay resident. */
    bool can_count = input->gpu->vendor == GPU_VENDOR_AMD && !input->kernel->polls &&
                     !facts->picks_geometry && !facts->has_any_grid &&
                     has_axes(usual->settled, CONTRACT_BLOCK_X);
    if (!can_count || add_few_waves(usual, input, buf_str(&test)))
        add_case(usual, buf_str(&test), true, 0);
    add_case(usual, "", false, 0);
}

void usual_init_timed(struct usual *usual, const struct usual *real,
                      const struct contract *contract)
{
    *usual = (struct usual){real->timed, .settled = real->settled};
    for (int i = 0; i < (int)contract->variable_count; i++)
        if (is_integer_of_launch(contract, i))
            add_setting(usual, contract, i);
    add_case(usual, "", true, 0);
}

void usual_release(struct usual *usual)
{
    buf_release(&usual->settings);
    for (size_t i = 0; i < usual->count; i++)
        free(usual->cases[i].test);
}
