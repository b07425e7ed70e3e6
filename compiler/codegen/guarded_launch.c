/* Parameter N is called aN, and variable N is vN. The let names follow the signature's parameters. */
#include "compiler/codegen/guarded_launch.h"

#include "base/asset.h"
#include "base/text.h"

#include <math.h>
#include <string.h>

struct parts {
    struct buf variables, names, checks; /* of gaia_refusal() */
    struct buf parameters, arguments, values, spans, faults;
    size_t count; /* of the parameters so far */
};

static void add_parameter(struct parts *parts)
{
    buf_printf(&parts->parameters, "gaia_parameter<%zu> a%zu, ", parts->count, parts->count);
    buf_printf(&parts->arguments, "a%zu, ", parts->count++);
}

static void add_value(const struct contract *contract, int index, struct parts *parts)
{
    const struct variable *variable = &contract->variables[index];
    const char *type = element_is_float(variable->element) ? "double" : "long long";
    bool is_narrow = variable->element == ELEMENT_F16 || variable->element == ELEMENT_BF16;
    double low, high;
    contract_bounds(contract, index, &low, &high);
    if (variable->kind == VARIABLE_LET) {
        buf_printf(&parts->values, "    const long long v%d = a%zu;\n", index, parts->count);
        buf_printf(&parts->checks, "    sizes[%zu] = v%d;\n", parts->count, index);
        buf_printf(&parts->faults, " ||\n        sizes[%zu] != v%d", parts->count, index);
        add_parameter(parts);
        return;
    }
    if (variable->kind == VARIABLE_GEOMETRY)
        buf_printf(&parts->values, "    long long v%d = %.0f;\n", index,
                   fmax(low, index != CONTRACT_SHARED));
    else
        buf_printf(&parts->values, "    const %s v%d = %s(gaia_field<%s>(&a%d, %zu));\n", type,
                   index,
                   !is_narrow                         ? ""
                   : variable->element == ELEMENT_F16 ? "gaia_widen<10>"
                                                      : "gaia_widen<7>",
                   is_narrow ? "unsigned short" : element_spelling(variable->element),
                   variable->parameter, variable->offset);
    buf_printf(&parts->variables, "%s%s v%d", index ? ", " : "", type, index);
    buf_printf(&parts->names, "%sv%d", index ? ", " : "", index);
}

/* The caller gives no geometry, so it is the one that a let name implies, or else the least. */
static void add_geometry(const struct contract *contract, int axis, struct buf *out)
{
    const struct variable *variable = &contract->variables[axis];
    for (size_t i = 0; i < contract->variable_count && contract_is_chosen(contract, axis); i++) {
        const struct expr *definition = contract->variables[i].definition;
        if (!definition || !contract_uses(definition, axis))
            continue;
        buf_printf(out, "    {\n        const auto size = [&](long long v%d) { return ", axis);
        contract_emit(definition, out);
        buf_printf(out,
                   "; };\n        const long long step = size(2) - size(1);\n"
                   "        v%d = step ? 1 + (v%zu - size(1)) / step : 1;\n    }\n",
                   axis, i);
        return;
    }
    const struct expr *least = variable->domain == DOMAIN_RANGE    ? variable->low
                               : variable->domain == DOMAIN_VALUES ? variable->values[0]
                                                                   : NULL;
    if (!least || !contract_is_visible(contract, least))
        return;
    buf_printf(out, "    v%d = ", axis);
    contract_emit(least, out);
    buf_puts(out, ";\n");
}

/* Inputs may overlap each other, since nothing writes them. */
static void add_buffer(const struct contract *contract, size_t index, struct parts *parts)
{
    const struct parameter *parameters = contract->signature->parameters;
    const struct expr *length = contract->buffers[index].length;
    if (!length) {
        buf_printf(&parts->faults, " ||\n        a%zu", index);
        return;
    }
    double least, most;
    contract_formula_bounds(contract, length, &least, &most);
    buf_printf(&parts->checks, "    sizes[%zu] = ", index);
    if (contract_is_visible(contract, length))
        contract_emit(length, &parts->checks);
    else
        buf_printf(&parts->checks, "%.0f", fmax(least, 0));
    buf_puts(&parts->checks, ";\n");
    buf_printf(&parts->spans,
               "    const gaia_span b%zu = {(uintptr_t)a%zu, (uintptr_t)sizes[%zu] * %zu};\n",
               index, index, index, parameters[index].size);
    buf_printf(&parts->faults, " ||\n        !b%zu.fits(%zu)", index, parameters[index].align);
    for (size_t i = 0; i < index; i++) {
        if (!parameters[i].is_pointer || !contract->buffers[i].length ||
            argument_map_slot(&contract->signature->map, i).is_targets ||
            (parameters[i].is_const && parameters[index].is_const))
            continue;
        buf_printf(&parts->faults, " || b%zu.meets(b%zu, %d)", index, i,
                   contract_may_alias(contract, i, index));
    }
}

static void find_parts(const struct contract *contract, struct parts *parts)
{
    const struct signature *signature = contract->signature;
    contract_emit_checks(contract, &parts->checks);
    while (parts->count < signature->count)
        add_parameter(parts);
    for (size_t i = 0; i < contract->variable_count; i++)
        if (contract->variables[i].kind != VARIABLE_FREE)
            add_value(contract, (int)i, parts);
    for (size_t i = 0; i < contract->variable_count; i++)
        if (contract->order[i] < CONTRACT_GEOMETRY_COUNT)
            add_geometry(contract, contract->order[i], &parts->values);
    for (size_t i = 0; i < signature->count; i++)
        if (signature->parameters[i].is_pointer &&
            !argument_map_slot(&signature->map, i).is_targets)
            add_buffer(contract, i, parts);
}

/* The new name follows -Dgaia_launch=NAME, so that several outputs can be linked together. */
static void rename_launch(struct buf *source)
{
    SCOPED_TEXT *old = buf_detach(source);
    const char *rest = old;
    buf_puts(source, asset_text("compiler/codegen/assets/unguarded_name.hip"));
    for (const char *at; (at = strstr(rest, "gaia_launch")); rest = at + strlen("gaia_launch")) {
        bool is_whole = !text_is_identifier_char(at[strlen("gaia_launch")]) &&
                        (at == old || !text_is_identifier_char(at[-1]));
        buf_printf(source, "%.*s%s", (int)(at - rest), rest,
                   is_whole ? "GAIA_UNGUARDED" : "gaia_launch");
    }
    buf_puts(source, rest);
}

void guarded_launch_add(const struct contract *contract, struct buf *source)
{
    struct parts parts = {0};
    SCOPED(buf) clauses = {0}, count = {0};
    find_parts(contract, &parts);
    contract_format(contract, &clauses);
    buf_printf(&count, "%zu", parts.count);
    rename_launch(source);
    asset_expand(source, "compiler/codegen/assets/guarded_launch.hip", "CONTRACT",
                 buf_str(&clauses), "VARIABLES", parts.variables.data, "NAMES", parts.names.data,
                 "CHECKS", parts.checks.data, "PARAMETERS", buf_str(&parts.parameters), "ARGUMENTS",
                 buf_str(&parts.arguments), "VALUES", parts.values.data, "SIZE_COUNT", count.data,
                 "SPANS", buf_str(&parts.spans), "FAULTS", buf_str(&parts.faults), NULL);
    struct buf *all[] = {&parts.variables, &parts.names,  &parts.checks, &parts.parameters,
                         &parts.arguments, &parts.values, &parts.spans,  &parts.faults};
    for (size_t i = 0; i < ARRAY_SIZE(all); i++)
        buf_release(all[i]);
}
