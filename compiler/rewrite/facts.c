/* The geometry, parameters and assumptions of a rewritten kernel, from its contract. */
#include "compiler/rewrite/facts.h"

#include "compiler/ir/from_contract.h"
#include "compiler/query.h"
#include "kernel/analysis/tokens.h"

#include <math.h>
#include <stdlib.h>

static const char *const geometry_names[CONTRACT_GEOMETRY_COUNT] = {
    "gaia_grid.x",  "gaia_grid.y",  "gaia_grid.z", "gaia_block.x",
    "gaia_block.y", "gaia_block.z", "gaia_shared"};

/* Appends a formula in the names that gaia_launch has. */
static void add_formula(const struct contract *contract, const struct expr *expr, struct buf *out)
{
    SCOPED(buf) text = {0};
    SCOPED(tokens) tokens;
    contract_emit(expr, &text);
    tokens_split(&tokens, text.data);
    size_t done = 0;
    for (size_t i = 0; i < tokens.count; i++) {
        const struct cxx_token *token = &tokens.items[i];
        if (token->kind != CXX_NAME || text.data[token->start] != 'v')
            continue;
        size_t index = strtoul(text.data + token->start + 1, NULL, 10);
        const struct variable *variable = &contract->variables[index];
        buf_add(out, text.data + done, token->start - done);
        buf_printf(out, "(%s)%s", element_is_float(variable->element) ? "double" : "long long",
                   index < CONTRACT_GEOMETRY_COUNT ? geometry_names[index] : variable->name);
        done = token->end;
    }
    buf_puts(out, text.data + done);
}

static const struct variable *let_that_uses(const struct contract *contract, int index)
{
    for (size_t i = 0; i < contract->variable_count; i++)
        if (contract->variables[i].definition &&
            contract_uses(contract->variables[i].definition, index))
            return &contract->variables[i];
    return NULL;
}

/* Whether the let is a * axis + b, where no other open size of the launch is in `a` or `b`. */
static bool is_linear(const struct contract *contract, const struct variable *let, int index)
{
    struct ir_pool *pool = ir_pool_new();
    node_ref variables[CONTRACT_MAX_VARIABLES] = {0};
    for (int i = 0; i < (int)contract->variable_count; i++)
        if (i == index || i >= CONTRACT_GEOMETRY_COUNT || !contract_is_chosen(contract, i))
            variables[i] = ir_counter("", ir_integer(pool, INT64_MAX));
    node_ref size = contract_to_ir(let->definition, pool, variables);
    bool linear = size && ir_stride(size, variables[index]);
    ir_pool_free(pool);
    return linear;
}

/* Solves let = a * axis + b for the axis. */
static void add_solution(const struct contract *contract, const struct variable *let, int index,
                         struct buf *out)
{
    const char *axis = geometry_names[index];
    buf_printf(out, "    {\n        auto gaia_size = [&](unsigned gaia_n) { %s = gaia_n; return ",
               axis);
    add_formula(contract, let->definition, out);
    buf_printf(out,
               "; };\n        const long long gaia_one = gaia_size(1), gaia_step = gaia_size(2) - "
               "gaia_one;\n        %s = gaia_step ? 1 + (%s - gaia_one) / gaia_step : 1;\n    }\n",
               axis, let->name);
}

static bool add_geometry(struct launch_facts *facts, const struct contract *contract, int index)
{
    const struct variable *variable = &contract->variables[index];
    const struct variable *let = let_that_uses(contract, index);
    struct buf *out = &facts->geometry;
    double low, high;
    contract_bounds(contract, index, &low, &high);
    if (let && contract_is_chosen(contract, index)) {
        add_solution(contract, let, index, out);
        return is_linear(contract, let, index);
    }
    facts->picks_geometry |=
        index != CONTRACT_SHARED && contract_is_chosen(contract, index) && low < high;
    buf_printf(out, "    %s = ", geometry_names[index]);
    if (variable->domain == DOMAIN_ANY) {
        facts->has_any_grid = true;
        buf_puts(out, index == CONTRACT_GRID_X &&
                              contract->variables[CONTRACT_GRID_Y].domain != DOMAIN_ANY
                          ? "GAIA_BLOCKS;\n"
                      : index == CONTRACT_GRID_X ? "GAIA_BLOCKS / 32;\n"
                      : index == CONTRACT_GRID_Y ? "32;\n"
                                                 : "1;\n");
        return true;
    }

    const struct expr *formula = variable->domain == DOMAIN_RANGE
                                     ? variable->low
                                     : variable->values[variable->value_count - 1];
    if (variable->domain == DOMAIN_RANGE && !variable->step)
        formula = variable->high;
    if (!contract_is_visible(contract, formula))
        return false;
    add_formula(contract, formula, out);
    buf_puts(out, ";\n");
    return true;
}

static void add_assumptions(struct launch_facts *facts, const struct contract *contract, int index)
{
    const struct variable *variable = &contract->variables[index];
    double low, high;
    contract_bounds(contract, index, &low, &high);
    if (element_is_float(variable->element) || low == high || fmax(-low, high) > 0x1p52 ||
        element_find(contract->signature->parameters[variable->parameter].spelling) ==
            ELEMENT_COUNT)
        return;
    buf_printf(&facts->assumptions, "    __builtin_assume((long long)%s >= %.0fLL);\n",
               variable->name, low);
    buf_printf(&facts->assumptions, "    __builtin_assume((long long)%s <= %.0fLL);\n",
               variable->name, high);
    struct shape shape;
    if (variable->domain != DOMAIN_RANGE || !variable->step ||
        !contract_spread(contract, 0, &shape))
        return;
    for (int i = 0; i < (int)contract->variable_count; i++)
        if (contract_uses(variable->step, i) || contract_uses(variable->low, i))
            return;
    /* Only powers of two help: they are what the optimiser can know of a number's low bits. */
    uint64_t bits = (uint64_t)(contract_evaluate(variable->step, &shape).i | (int64_t)low);
    if (!(bits & 1))
        buf_printf(&facts->assumptions, "    __builtin_assume((%s & %llu) == 0);\n", variable->name,
                   (unsigned long long)(bits & -bits) - 1);
}

/* A scalar that the contract fixes, or computes from other parameters, is passed as its formula. */
static const struct expr *fixed_value(const struct contract *contract, int index)
{
    const struct variable *variable = &contract->variables[index];
    if (contract_is_chosen(contract, index))
        return NULL;
    for (int i = 0; i < (int)contract->variable_count; i++)
        if (contract_uses(variable->values[0], i) && contract->variables[i].kind != VARIABLE_SCALAR)
            return NULL;
    return variable->values[0];
}

static void add_parameter(struct launch_facts *facts, const struct contract *contract, int index)
{
    const struct parameter *parameter = &contract->signature->parameters[index];
    /* No guard sees where a table's entries point. */
    bool restricted = parameter->is_pointer && !contract_is_aliased(contract, (size_t)index) &&
                      !argument_map_has_tables(&contract->signature->map);
    buf_printf(&facts->parameters, "%s%s%s, ", parameter->spelling,
               restricted              ? "__restrict__ "
               : parameter->is_pointer ? ""
                                       : " ",
               parameter->name);
    buf_printf(&facts->arguments, "%s, ", parameter->name);
    int variable = parameter->is_pointer ? -1 : contract_find(contract, parameter->name);
    const struct expr *fixed = variable < 0 ? NULL : fixed_value(contract, variable);
    struct buf value = {0};
    if (fixed || contract->buffers[index].is_null)
        buf_printf(&value, "(%s)", parameter->spelling);
    if (fixed)
        add_formula(contract, fixed, &value);
    else
        buf_puts(&value, contract->buffers[index].is_null ? "nullptr" : parameter->name);
    strvec_take(&facts->values, value.data);
    if (variable >= 0)
        add_assumptions(facts, contract, variable);
}

bool launch_facts_init(struct launch_facts *facts, const struct contract *contract)
{
    *facts = (struct launch_facts){0};
    for (size_t i = 0; i < contract->signature->count; i++)
        add_parameter(facts, contract, (int)i);
    double threads = 1;
    for (int axis = 0; axis < 3; axis++) {
        double low, high, least_blocks, most_blocks;
        contract_bounds(contract, CONTRACT_BLOCK_X + axis, &low, &high);
        contract_bounds(contract, CONTRACT_GRID_X + axis, &least_blocks, &most_blocks);
        threads *= high;
        facts->has_axis[axis] = high > 1 || most_blocks > 1;
        buf_puts(&facts->block, axis ? ", " : "");
        if (low == high)
            buf_printf(&facts->block, "%.0f", low);
        else
            buf_puts(&facts->block, geometry_names[CONTRACT_BLOCK_X + axis]);
    }
    facts->most_threads = (unsigned)fmin(threads, 1024);
    buf_puts(&facts->geometry, "    dim3 gaia_grid, gaia_block;\n    size_t gaia_shared = 0;\n");
    for (size_t i = 0; i < contract->variable_count; i++)
        if (contract->order[i] < CONTRACT_GEOMETRY_COUNT &&
            !add_geometry(facts, contract, contract->order[i]))
            return false;
    return true;
}

void launch_facts_release(struct launch_facts *facts)
{
    buf_release(&facts->parameters);
    buf_release(&facts->arguments);
    strvec_release(&facts->values);
    buf_release(&facts->assumptions);
    buf_release(&facts->geometry);
    buf_release(&facts->block);
}
