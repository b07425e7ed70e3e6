/* The geometry, parameters and assumptions of a rewritten kernel, from its contract. */
#include "compiler/rewrite/facts.h"

#include "base/text.h"
#include "compiler/ir/from_contract.h"
#include "compiler/query.h"
#include "kernel/analysis/tokens.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char *const geometry_names[CONTRACT_GEOMETRY_COUNT] = {
    "gaia_grid.x",  "gaia_grid.y",  "gaia_grid.z", "gaia_block.x",
    "gaia_block.y", "gaia_block.z", "gaia_shared"};

static const char *name_of(const struct contract *contract, int index)
{
    return index < CONTRACT_GEOMETRY_COUNT ? geometry_names[index]
                                           : contract->variables[index].name;
}

enum reader {
    BY_HELPER,
    IN_PLACE, /* the geometry also goes into the original's own launcher, which has no helpers */
};

/* A member may be private, or an enumeration, so it goes by its bytes. */
static void add_value(const struct contract *contract, int index, enum reader reader,
                      struct buf *out)
{
    const struct variable *variable = &contract->variables[index];
    buf_printf(out, "(%s)", element_is_float(variable->element) ? "double" : "long long");
    if (variable->kind != VARIABLE_SCALAR ||
        element_find(contract->signature->parameters[variable->parameter].spelling) < ELEMENT_COUNT)
        buf_puts(out, name_of(contract, index));
    else
        buf_printf(out,
                   reader == BY_HELPER
                       ? "gaia_get<%s>(%s, %zu)"
                       : "([&] { %s gaia_number; __builtin_memcpy((void *)&gaia_number, "
                         "&reinterpret_cast<const char &>(%s) + %zu, sizeof gaia_number); "
                         "return gaia_number; }())",
                   element_spelling(variable->element),
                   contract->signature->parameters[variable->parameter].name, variable->offset);
}

void launch_facts_add_value(const struct contract *contract, int index, struct buf *out)
{
    add_value(contract, index, BY_HELPER, out);
}

/* A struct that is changed and also subscripted would leave the registers, so it stays as it is. */
void launch_facts_add_setting(const struct contract *contract, int index, const char *value,
                              struct buf *out)
{
    const struct variable *variable = &contract->variables[index];
    if (variable->kind != VARIABLE_SCALAR) {
        buf_printf(out, "    %s = %s;\n", name_of(contract, index), value);
        return;
    }
    const struct parameter *parameter = &contract->signature->parameters[variable->parameter];
    bool has_array = false;
    for (size_t i = 0; i < parameter->field_count; i++)
        has_array |= strchr(parameter->fields[i].path, '[') != NULL;
    if (has_array)
        buf_printf(out, "    GAIA_ASSUME(gaia_get<%s>(%s, %zu) == %s);\n",
                   element_spelling(variable->element), parameter->name, variable->offset, value);
    else
        buf_printf(out, "    gaia_set<%s>(%s, %zu, %s);\n", element_spelling(variable->element),
                   parameter->name, variable->offset, value);
}

/* Appends a formula in the names that gaia_launch has. */
static void add_formula(const struct contract *contract, const struct expr *expr,
                        enum reader reader, struct buf *out)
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
        buf_add(out, text.data + done, token->start - done);
        add_value(contract, (int)index, reader, out);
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
    add_formula(contract, let->definition, IN_PLACE, out);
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
    facts->is_picked[index] = contract_is_chosen(contract, index) && low < high;
    facts->picks_geometry |= index != CONTRACT_SHARED && facts->is_picked[index];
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
    add_formula(contract, formula, IN_PLACE, out);
    buf_puts(out, ";\n");
    return true;
}

static void add_assumptions(struct launch_facts *facts, const struct contract *contract, int index)
{
    const struct variable *variable = &contract->variables[index];
    double low, high;
    contract_bounds(contract, index, &low, &high);
    if (element_is_float(variable->element) || fmax(-low, high) > 0x1p52)
        return;
    SCOPED(buf) value = {0};
    launch_facts_add_value(contract, index, &value);
    buf_printf(&facts->known, "    GAIA_ASSUME(%s >= %.0fLL);\n", value.data, low);
    buf_printf(&facts->known, "    GAIA_ASSUME(%s <= %.0fLL);\n", value.data, high);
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
        buf_printf(&facts->known, "    GAIA_ASSUME((%s & %llu) == 0);\n", value.data,
                   (unsigned long long)(bits & -bits) - 1);
}

/* A scalar that the contract fixes, or computes from other parameters, becomes its formula. */
static const struct expr *fixed_value(const struct contract *contract, int index)
{
    const struct variable *variable = &contract->variables[index];
    if (variable->domain != DOMAIN_VALUES || variable->value_count != 1)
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
    if (contract->buffers[index].is_null)
        strvec_pushf(&facts->values, "(%s)nullptr", parameter->spelling);
    else
        strvec_push(&facts->values, parameter->name);
}

static void add_scalar(struct launch_facts *facts, const struct contract *contract, int index)
{
    const struct variable *variable = &contract->variables[index];
    const struct expr *fixed = fixed_value(contract, index);
    SCOPED(buf) value = {0};
    const char *type = contract->signature->parameters[variable->parameter].spelling;
    if (element_is_float(variable->element) && !TEXT_MATCHES(type, "float", "double"))
        return;
    if (!fixed) {
        add_assumptions(facts, contract, index);
        return;
    }
    add_formula(contract, fixed, BY_HELPER, &value);
    launch_facts_add_setting(contract, index, value.data, &facts->known);
}

/* The sizes of the grid and the block, where the contract fixes or bounds them. */
static void add_axis(struct launch_facts *facts, const struct contract *contract, int index)
{
    double low, high;
    contract_bounds(contract, index, &low, &high);
    if (low == high)
        buf_printf(&facts->known, "    %s = %.0f;\n", geometry_names[index], low);
    else if (high < INT32_MAX && contract->variables[index].domain != DOMAIN_ANY)
        buf_printf(&facts->known, "    GAIA_ASSUME(%s <= %.0f);\n", geometry_names[index], high);
    facts->has_axis[index % 3] |= high > 1;
    if (index >= CONTRACT_BLOCK_X) {
        facts->block[index % 3] = low == high ? (unsigned)low : 0;
        facts->most_threads = (unsigned)fmin(facts->most_threads * high, 1024);
    }
}

bool launch_facts_init(struct launch_facts *facts, const struct contract *contract)
{
    *facts = (struct launch_facts){.most_threads = 1};
    for (size_t i = 0; i < contract->signature->count; i++)
        add_parameter(facts, contract, (int)i);
    for (size_t i = 0; i < contract->variable_count; i++) {
        if (contract->order[i] < CONTRACT_SHARED)
            add_axis(facts, contract, contract->order[i]);
        else if (contract->variables[contract->order[i]].kind == VARIABLE_SCALAR)
            add_scalar(facts, contract, contract->order[i]);
    }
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
    buf_release(&facts->known);
    buf_release(&facts->geometry);
}
