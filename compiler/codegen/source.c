#include "compiler/codegen/source.h"

#include "base/asset.h"
#include "compiler/ir/reference.h"
#include "kernel/contract.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Leaves room for a grid's last threads, and for loops that step past their end. */
#define NARROW_LIMIT ((int64_t)INT32_MAX - (1 << 24))
enum {
    MAX_KNOBS = 12,
    SCRATCH_ALIGNMENT = 256
};

/* A size that bounds an integer which is computed in index_t. Data has 64 bits, and counts as 0. */
static const struct ir_node *magnitude(struct ir_pool *pool, const struct ir_node *node,
                                       struct ir_map *known)
{
    const struct ir_node *bound = ir_map_get(known, node);
    bool sums = node->op == IR_ADD || node->op == IR_SUB || node->op == IR_BIT_OR ||
                node->op == IR_BIT_XOR || node->op == IR_BIT_AND;
    if (bound || node->real || node->type == ELEMENT_BOOL)
        return bound ? bound : ir_integer(pool, !node->real);
    if (ir_is_size(node)) {
        bound = ir_is_natural(pool, node) ? node : ir_unary(pool, IR_ABS, node);
    } else if (node->op == IR_LOAD || node->op == IR_REDUCE || node->op == IR_CAST) {
        bound = ir_integer(pool, 0);
    } else {
        const struct ir_node *a = magnitude(pool, node->args[node->op == IR_SELECT], known),
                             *b = magnitude(pool, node->args[node->count - 1], known);
        if (node->op == IR_DIV && ir_is_size(node->args[1]))
            bound = ir_apply(pool, IR_DIV, a, ir_apply(pool, IR_MAX, b, ir_integer(pool, 1)));
        else if (node->op == IR_MOD && !node->loads)
            bound = ir_apply(pool, IR_MIN, a, b);
        else
            bound = ir_apply(pool, sums ? IR_ADD : node->op == IR_MUL ? IR_MUL : IR_MAX, a, b);
    }
    ir_map_put(known, node, bound);
    return bound;
}

static bool needs_wide_indices(struct codegen *codegen, const struct launch *launch)
{
    struct ir_pool *pool = codegen->pool;
    const struct step *step = &launch->step;
    struct ir_list nodes = step_nodes(step);
    struct ir_map magnitudes = {0};
    ir_list_push(&nodes, codegen_volume(codegen, step->indices, step->index_count));
    for (size_t i = 0; i < launch->used_count; i++)
        ir_list_push(&nodes, ir_simplify(pool, ir_length(pool, launch->used[i])));
    bool wide = false;
    for (size_t i = 0; i < nodes.count && !wide; i++)
        wide = nodes.items[i]->op != IR_INTEGER &&
               !ir_proves(pool, &codegen->facts, NULL,
                          ir_binary(pool, IR_LE, magnitude(pool, nodes.items[i], &magnitudes),
                                    ir_integer(pool, NARROW_LIMIT)));
    ir_map_release(&magnitudes);
    free(nodes.items);
    return wide;
}

static bool is_aliased(const struct contract *contract, const struct ir_tensor *tensor)
{
    for (size_t i = 0; i < contract->alias_count; i++)
        if ((size_t)contract->aliases[i].first == tensor->number ||
            (size_t)contract->aliases[i].second == tensor->number)
            return true;
    return false;
}

static void declare(const struct ir_tensor *tensor, bool written, const char *qualifier,
                    struct buf *out)
{
    bool pointer = tensor->role != IR_ROLE_SCALAR;
    buf_printf(out, "%s%s %s%s", pointer && !written ? "const " : "",
               emit_storage_type(tensor->type), pointer ? "*" : "", pointer ? qualifier : "");
    emit_tensor_name(tensor, out);
}

static void list_parameters(const struct codegen *codegen, const struct launch *launch,
                            bool restricted, struct buf *out)
{
    for (size_t i = 0; i < launch->used_count; i++) {
        const struct ir_tensor *tensor = launch->used[i];
        bool written = false;
        for (unsigned j = 0; j < launch->step.store_count; j++)
            written |= launch->step.stores[j].target->tensor->number == tensor->number;
        declare(tensor, written,
                restricted && !is_aliased(codegen->contract, tensor) ? "__restrict__ " : "", out);
        buf_puts(out, ", ");
    }
}

static void list_arguments(const struct launch *launch, struct buf *out)
{
    for (size_t i = 0; i < launch->used_count; i++) {
        emit_tensor_name(launch->used[i], out);
        buf_puts(out, ", ");
    }
}

static void write_constant(struct source *source, struct launch_constant constant, bool tunable)
{
    struct buf *out = &source->kernels;
    if (!constant.others || !tunable || source->knob_count == MAX_KNOBS) {
        buf_printf(out, "constexpr int %s = %s;\n", constant.name, constant.value);
        return;
    }
    char *knob = xasprintf("%s_%u", constant.name, source->launch_count);
    buf_printf(out, "// gaia: knob %s=%s,%s\n#define %s %s\nconstexpr int %s = %s;\n", knob,
               constant.value, constant.others, knob, constant.value, constant.name, knob);
    source->knob_count++;
    free(knob);
}

static void write_launch(struct source *source, const struct launch *launch, bool tunable,
                         struct buf *call)
{
    struct buf *out = &source->kernels, kernel = {0}, host = {0}, arguments = {0};
    bool wide = needs_wide_indices(source->codegen, launch);
    char *number = xasprintf("%u", ++source->launch_count);
    source->helpers |= launch->helpers;
    buf_printf(out, "\n// %s\nnamespace gaia_step%s {\n\n", launch->strategy, number);
    for (unsigned i = 0; i < launch->constant_count; i++)
        write_constant(source, launch->constants[i], tunable);
    if (strstr(launch->body, "unroll UNROLL"))
        write_constant(source, (struct launch_constant){"UNROLL", "4", "8,2"}, tunable);

    list_parameters(source->codegen, launch, true, &kernel);
    list_parameters(source->codegen, launch, false, &host);
    list_arguments(launch, &arguments);
    asset_expand(out, "compiler/codegen/assets/launch.hip", "NAME", source->codegen->ir->name,
                 "NUMBER", number, "INDEX", wide ? "long long" : "int", "PARAMETERS",
                 buf_str(&kernel), "HOST_PARAMETERS", buf_str(&host), "ARGUMENTS",
                 buf_str(&arguments), "TEAM_PARAMETER", launch->has_team ? ", int team" : "",
                 "TEAM", launch->has_team ? ", team" : "", "BLOCKS",
                 launch->persistent ? "blocks" : "groups", "GROUP",
                 launch->persistent ? "" : "    const index_t group = first + blockIdx.x;\n",
                 "BODY", launch->body, "SETUP", launch->setup, NULL);
    buf_printf(call, "gaia_step%s::run(%sstream)", number, buf_str(&arguments));
    buf_release(&kernel);
    buf_release(&host);
    buf_release(&arguments);
    free(number);
}

static void note_temporaries(const struct launch *launch, bool *used)
{
    for (; launch; launch = launch->then) {
        note_temporaries(launch->otherwise, used);
        for (size_t i = 0; i < launch->used_count; i++)
            used[launch->used[i]->number] |= launch->used[i]->role == IR_ROLE_TEMPORARY;
    }
}

static void allocate_temporaries(struct codegen *codegen, const struct plan *plan, struct buf *out)
{
    const struct ir *ir = codegen->ir;
    struct ir_pool *pool = codegen->pool;
    bool *used = xcalloc(ir->tensor_count, sizeof *used);
    struct emitter host;
    struct buf pointers = {0};
    const struct ir_node *bytes = ir_integer(pool, 0);
    emitter_init(&host, codegen);
    for (size_t i = 0; i < plan->count; i++)
        note_temporaries(plan->launches[i], used);
    const char *offset = "0";
    for (size_t i = 0; i < ir->tensor_count; i++) {
        const struct ir_tensor *tensor = ir->tensors[i];
        if (!used[i])
            continue;
        enum element type = tensor->type;
        buf_puts(&pointers, "    ");
        declare(tensor, true, "const ", &pointers);
        buf_printf(&pointers, " = (%s *)(scratch + %s);\n", emit_storage_type(type), offset);
        bytes =
            ir_apply(pool, IR_MAX, ir_simplify(pool, ir_length(pool, tensor)), ir_integer(pool, 1));
        const char *end = emit_text(&host, "end%zu", i);
        emit_line(&host, "const index_t %s = %s + (%s * %zu + %d) / %d * %d;", end, offset,
                  emit_value(&host, bytes), element_size(type), SCRATCH_ALIGNMENT - 1,
                  SCRATCH_ALIGNMENT, SCRATCH_ALIGNMENT);
        offset = end;
    }
    if (pointers.len) {
        emit_line(&host, "char *const scratch = (char *)gaia_scratch(%s, stream);", offset);
        emit_line(&host, "if (!scratch)");
        emit_line(&host, "    return hipErrorOutOfMemory;");
    }
    buf_printf(out, "%s%s", buf_str(&host.text), buf_str(&pointers));
    buf_release(&pointers);
    emitter_release(&host);
    free(used);
}

static void add_indented(struct buf *out, const char *text)
{
    for (const char *end; (end = strchr(text, '\n')); text = end + 1)
        buf_printf(out, "    %.*s\n", (int)(end - text), text);
}

void source_add(struct source *source, const struct plan *plan, const char *condition)
{
    const double tunable_share = 0.2;
    struct buf body = {0}, calls = {0};
    for (size_t i = 0; i < plan->count; i++) {
        for (const struct launch *launch = plan->launches[i]; launch; launch = launch->then) {
            double own = launch->seconds - (launch->then ? launch->then->seconds : 0);
            bool tunable = source->with_knobs && own >= tunable_share * plan->seconds;
            buf_puts(&calls, launch->otherwise ? "    if (!" : "    ");
            write_launch(source, launch, tunable, &calls);
            if (launch->otherwise) {
                buf_puts(&calls, ")\n        ");
                write_launch(source, launch->otherwise, false, &calls);
            }
            buf_puts(&calls, ";\n");
        }
    }
    allocate_temporaries(source->codegen, plan, &body);
    buf_printf(&body, "%s    return hipGetLastError();\n", buf_str(&calls));
    if (condition) {
        buf_printf(&source->calls, "    if (%s) {\n", condition);
        add_indented(&source->calls, body.data);
        buf_puts(&source->calls, "    }\n");
    } else {
        buf_puts(&source->calls, body.data);
    }
    buf_release(&body);
    buf_release(&calls);
}

static void unpack_field(const struct ir_tensor *tensor, const struct variable *field,
                         struct buf *out)
{
    struct buf name = {0};
    emit_tensor_name(tensor, &name);
    buf_puts(out, "    ");
    declare(tensor, false, "", out);
    buf_printf(out, ";\n    GAIA_COPY(&%s, record%d.bytes + %zu, sizeof %s);\n", name.data,
               field->parameter, field->offset, name.data);
    buf_release(&name);
}

static bool is_record(const struct parameter *parameter)
{
    return !parameter->is_pointer && (parameter->field_count != 1 || *parameter->fields[0].path);
}

/* Records and buffers of them come as plain memory, since the IR knows only their fields. */
static void write_entry(const struct source *source, struct buf *out)
{
    const struct codegen *codegen = source->codegen;
    const struct signature *signature = codegen->contract->signature;
    struct buf casts = {0};
    buf_puts(out, "\nhipError_t gaia_launch(");
    for (size_t i = 0; i < codegen->ir->parameter_count; i++) {
        const struct ir_tensor *tensor = codegen->ir->tensors[i];
        bool written = tensor->role == IR_ROLE_OUTPUT;
        int variable = ir_reference_variable(codegen->ir, codegen->contract, i);
        if (i >= signature->count && codegen->contract->variables[variable].kind != VARIABLE_LET) {
            unpack_field(tensor, &codegen->contract->variables[variable], &casts);
            continue;
        }
        if (i < signature->count && is_record(&signature->parameters[i])) {
            buf_printf(out, "gaia_record<%zu> record%zu", signature->parameters[i].size, i);
        } else if (tensor->role == IR_ROLE_SCALAR ||
                   (signature->parameters[i].size == element_size(tensor->type) &&
                    tensor->type != ELEMENT_BF16)) {
            declare(tensor, written, "", out);
        } else {
            buf_printf(out, "%svoid *memory%zu", written ? "" : "const ", i);
            buf_puts(&casts, "    ");
            declare(tensor, written, "const ", &casts);
            buf_printf(&casts, " = (%s%s *)memory%zu;\n", written ? "" : "const ",
                       emit_storage_type(tensor->type), i);
        }
        buf_puts(out, ", ");
    }
    buf_printf(out,
               "hipStream_t stream)\n{\n    typedef long long index_t;\n    typedef unsigned long "
               "long uindex_t "
               "__attribute__((unused));\n%s%s}\n",
               buf_str(&casts), buf_str(&source->calls));
    buf_release(&casts);
}

void source_finish(struct source *source, struct buf *out)
{
    static const char *const helpers[] = {"reduce", "transpose", "matrix", "product", "stream"};
    asset_expand(out, "compiler/codegen/assets/base.hip", "REAL",
                 element_spelling(source->codegen->real), NULL);
    for (size_t i = 0; i < ARRAY_SIZE(helpers); i++) {
        char *path = xasprintf("compiler/codegen/assets/%s.hip", helpers[i]);
        if (source->helpers >> i & 1)
            buf_printf(out, "\n%s", asset_text(path));
        free(path);
    }
    buf_puts(out, buf_str(&source->kernels));
    write_entry(source, out);
    buf_release(&source->kernels);
    buf_release(&source->calls);
}
