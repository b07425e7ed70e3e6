/* Writes plans as a candidate: the helpers, a kernel for each launch, and gaia_launch(). */
#include "compiler/codegen/passes.h"

#include "base/asset.h"
#include "base/strvec.h"
#include "compiler/ir/reference.h"
#include "kernel/contract.h"

#include <stdlib.h>

/* Leaves room for a grid's last threads, and for loops that step past their end. */
#define NARROW_LIMIT ((int64_t)INT32_MAX - (1 << 24))
enum {
    MAX_KNOBS = 12,
    SCRATCH_ALIGNMENT = 256
};

struct source {
    struct codegen *codegen; /* of the plan that is being added */
    struct buf kernels;
    unsigned helpers, launch_count, knob_count;
};

/* A size that bounds an integer which is computed in index_t. Data has 64 bits, and counts as 0. */
static node_ref magnitude(node_ref node, struct ir_map *known)
{
    node_ref bound = ir_map_get(known, node);
    bool sums = node->op == IR_ADD || node->op == IR_SUB || node->op == IR_BIT_OR ||
                node->op == IR_BIT_XOR || node->op == IR_BIT_AND;
    if (bound || node->real || node->type == ELEMENT_BOOL)
        return bound ? bound : ir_integer(node->pool, !node->real);
    if (ir_is_size(node)) {
        bound = ir_is_natural(node) ? node : ir_unary(IR_ABS, node);
    } else if ((node->op >= IR_LOAD && node->op <= IR_CAST) || node->op == IR_OPAQUE) {
        bound = ir_integer(node->pool, 0);
    } else {
        node_ref a = magnitude(node->args[node->op == IR_SELECT], known),
                 b = magnitude(node->args[node->count - 1], known);
        if (node->op == IR_DIV && ir_is_size(node->args[1]))
            bound = ir_apply(IR_DIV, a, ir_by(IR_MAX, b, 1));
        else if (node->op == IR_MOD && !node->loads)
            bound = ir_apply(IR_MIN, a, b);
        else
            bound = ir_apply(sums ? IR_ADD : node->op == IR_MUL ? IR_MUL : IR_MAX, a, b);
    }
    ir_map_put(known, node, bound);
    return bound;
}

static bool needs_wide_indices(struct codegen *codegen, const struct launch *launch)
{
    struct ir_pool *pool = codegen->pool;
    const struct step *step = &launch->step;
    SCOPED(ir_list) nodes = step_nodes(step);
    SCOPED(ir_map) magnitudes = {0};
    /* A segment's positions are never counted together with the segments. */
    struct step boxes = *step;
    for (unsigned i = 0; i < step->index_count; i++)
        if (!codegen_is_box(step->indices[i]))
            step_drop_index(&boxes, step->indices[i]);
    ir_list_push(&nodes, step_volume(&boxes));
    for (size_t i = 0; i < launch->used_count; i++)
        ir_list_push(&nodes, ir_simplify(ir_length(pool, launch->used[i])));
    bool wide = false;
    for (size_t i = 0; i < nodes.count && !wide; i++)
        wide = nodes.items[i]->op != IR_INTEGER &&
               !ir_proves(&codegen->facts, NULL,
                          ir_binary(IR_LE, magnitude(nodes.items[i], &magnitudes),
                                    ir_integer(pool, NARROW_LIMIT)));
    return wide;
}

static const char *declaration(struct ir_pool *pool, const struct ir_tensor *tensor, bool written,
                               const char *qualifier)
{
    bool pointer = tensor->role != IR_ROLE_SCALAR;
    return pool_format(pool, "%s%s %s%s%s", pointer && !written ? "const " : "",
                       emit_storage_type(tensor->type), pointer ? "*" : "",
                       pointer ? qualifier : "", emit_tensor_name(pool, tensor));
}

static void write_constant(struct source *source, struct launch_constant constant, bool tunable)
{
    const char *value = constant.value;
    if (*constant.others && tunable && source->knob_count++ < MAX_KNOBS) {
        value = pool_format(source->codegen->pool, "%s_%u", constant.name, source->launch_count);
        buf_printf(&source->kernels, "// gaia: knob %s=%s%s\n#define %s %s\n", value,
                   constant.value, constant.others, value, constant.value);
    }
    buf_printf(&source->kernels, "constexpr int %s = %s;\n", constant.name, value);
}

/* Returns the call that starts it. */
static const char *write_launch(struct source *source, const struct launch *launch, bool tunable)
{
    struct codegen *codegen = source->codegen;
    struct ir_pool *pool = codegen->pool;
    SCOPED(buf) kernel = {0}, host = {0}, arguments = {0};
    const char *number = pool_format(pool, "%u", ++source->launch_count);
    source->helpers |= launch->helpers;
    buf_printf(&source->kernels, "\n// %s\nnamespace gaia_step%s {\n\n", launch->strategy, number);
    for (unsigned i = 0; i < launch->constant_count; i++)
        write_constant(source, launch->constants[i], tunable);
    for (size_t i = 0; i < launch->used_count; i++) {
        const struct ir_tensor *tensor = launch->used[i];
        bool written = false,
             is_alone = !contract_is_aliased(codegen->contract, ir_buffer_number(tensor));
        for (unsigned j = 0; j < launch->step.store_count; j++)
            written |= launch->step.stores[j].target->tensor->number == tensor->number;
        /* A kernel reads integers as index_t anyway, and only its first words are preloaded. */
        if (tensor->role == IR_ROLE_SCALAR && tensor->type == ELEMENT_I64)
            buf_printf(&kernel, "index_t %s, ", emit_tensor_name(pool, tensor));
        else
            buf_printf(&kernel, "%s, ",
                       declaration(pool, tensor, written, is_alone ? "__restrict__ " : ""));
        buf_printf(&host, "%s, ", declaration(pool, tensor, written, ""));
        buf_printf(&arguments, "%s, ", emit_tensor_name(pool, tensor));
    }
    const char *more = launch->has_team     ? ", int team"
                       : launch->parameters ? launch->parameters
                                            : "";
    const char *passed = launch->has_team ? ", team" : launch->arguments ? launch->arguments : "";
    if (launch->inverses) {
        more = pool_format(pool, "%s, gaia_inverses<%zu> inverses", more, launch->inverses);
        passed = pool_format(pool, "%s, inverses", passed);
    }
    asset_expand(
        &source->kernels, "compiler/codegen/assets/launch.hip", "NAME", codegen->ir->name, "NUMBER",
        number, "INDEX", needs_wide_indices(codegen, launch) ? "long long" : "int", "PARAMETERS",
        buf_str(&kernel), "HOST_PARAMETERS", buf_str(&host), "ARGUMENTS", buf_str(&arguments),
        "MORE_PARAMETERS", more, "MORE_ARGUMENTS", passed, "BLOCKS",
        launch->persistent ? "blocks" : "groups", "GROUP",
        launch->persistent ? "" : "    const index_t group = first + blockIdx.x;\n", "WAVES",
        launch->is_paired ? ", 2" : "", "BODY", launch->body, "SETUP", launch->setup, NULL);
    return pool_format(pool, "gaia_step%s::run(%sstream)", number, buf_str(&arguments));
}

static void note_temporaries(const struct launch *launch, bool *used)
{
    for (; launch; launch = launch->then) {
        note_temporaries(launch->otherwise, used);
        for (size_t i = 0; i < launch->used_count; i++)
            used[launch->used[i]->number] |= launch->used[i]->role == IR_ROLE_TEMPORARY;
    }
}

static void allocate_temporaries(const struct plan *plan, struct emitter *host)
{
    const struct ir *ir = plan->codegen->ir;
    struct ir_pool *pool = ir->pool;
    bool *used = ir_pool_alloc(pool, ir->tensor_count * sizeof *used);
    SCOPED(strvec) pointers = {0};
    for (size_t i = 0; i < plan->steps.count; i++)
        note_temporaries(plan->launches[i], used);
    const char *offset = "0";
    for (size_t i = 0; i < ir->tensor_count; i++) {
        const struct ir_tensor *tensor = ir->tensors[i];
        if (!used[i])
            continue;
        strvec_take(&pointers, xasprintf("%s = (%s *)(scratch + %s);",
                                         declaration(pool, tensor, true, "const "),
                                         emit_storage_type(tensor->type), offset));
        node_ref length = ir_by(IR_MAX, ir_simplify(ir_length(pool, tensor)), 1);
        emit_line(host, "const index_t end%zu = %s + (%s * %zu + %d) / %d * %d;", i, offset,
                  emit_value(host, length), element_size(tensor->type), SCRATCH_ALIGNMENT - 1,
                  SCRATCH_ALIGNMENT, SCRATCH_ALIGNMENT);
        offset = emit_text(host, "end%zu", i);
    }
    if (pointers.count) {
        emit_line(host, "char *const scratch = (char *)gaia_scratch(%s, stream);", offset);
        emit_line(host, "if (!scratch)");
        emit_line(host, "    return hipErrorOutOfMemory;");
    }
    for (size_t i = 0; i < pointers.count; i++)
        emit_line(host, "%s", pointers.items[i]);
}

static void add_plan(struct source *source, const struct plan *plan, bool with_knobs,
                     struct buf *out)
{
    const double tunable_share = 0.2;
    SCOPED(emitter) host = emitter_make(source->codegen = plan->codegen);
    const char *condition = plan->condition;
    /* The names that the test needs must not meet those of the next plan. */
    struct scope whole = plan->stays_small
                             ? emit_open(&host, 1, "if (%s)", condition ? condition : "true")
                             : host.scope;
    if (plan->stays_small)
        condition = emit_value(&host, plan->stays_small);
    struct scope outer = condition ? emit_open(&host, 1, "if (%s)", condition) : host.scope;
    allocate_temporaries(plan, &host);
    for (size_t i = 0; i < plan->steps.count;) {
        for (const struct launch *launch = plan_next_launch(plan, &i); launch;
             launch = launch->then) {
            double own = launch->seconds - (launch->then ? launch->then->seconds : 0);
            const char *call =
                write_launch(source, launch, with_knobs && own >= tunable_share * plan->seconds);
            emit_line(&host, launch->otherwise ? "if (!%s)" : "%s;", call);
            if (launch->otherwise)
                emit_line(&host, "    %s;", write_launch(source, launch->otherwise, false));
        }
    }
    emit_line(&host, "return hipGetLastError();");
    if (condition)
        emit_close(&host, outer, "");
    if (plan->stays_small)
        emit_close(&host, whole, "");
    buf_puts(out, host.text.data);
}

static bool is_record(const struct parameter *parameter)
{
    return !parameter->is_pointer && (parameter->field_count != 1 || *parameter->fields[0].path);
}

/* Records and buffers of them come as plain memory, since the IR knows only their fields. */
static void write_entry(const struct codegen *codegen, const char *calls, struct buf *out)
{
    const struct signature *signature = codegen->contract->signature;
    struct ir_pool *pool = codegen->pool;
    SCOPED(buf) casts = {0};
    buf_puts(out, "\nhipError_t gaia_launch(");
    for (size_t i = 0; i < codegen->ir->parameter_count; i++) {
        const struct ir_tensor *tensor = codegen->ir->tensors[i];
        const char *constness = tensor->role == IR_ROLE_OUTPUT ? "" : "const ",
                   *name = emit_tensor_name(pool, tensor);
        if (tensor->contents)
            continue;
        if (tensor->viewed) {
            buf_printf(&casts, "    %s = (%s%s *)%s;\n",
                       declaration(pool, tensor, !*constness, "const "), constness,
                       emit_storage_type(tensor->type), emit_tensor_name(pool, tensor->viewed));
            continue;
        }
        const struct variable *field =
            i < signature->count
                ? NULL
                : &codegen->contract
                       ->variables[ir_reference_variable(codegen->ir, codegen->contract, i)];
        if (field && field->kind != VARIABLE_LET) {
            buf_printf(&casts, "    %s;\n    GAIA_COPY(&%s, record%d.bytes + %zu, sizeof %s);\n",
                       declaration(pool, tensor, false, ""), name, field->parameter, field->offset,
                       name);
        } else if (!field && is_record(&signature->parameters[i])) {
            buf_printf(out, "gaia_record<%zu> record%zu, ", signature->parameters[i].size, i);
        } else if (tensor->role == IR_ROLE_SCALAR ||
                   (signature->parameters[i].size == element_size(tensor->type) &&
                    tensor->type != ELEMENT_BF16)) {
            buf_printf(out, "%s, ", declaration(pool, tensor, !*constness, ""));
        } else {
            buf_printf(out, "%svoid *memory%zu, ", constness, i);
            buf_printf(&casts, "    %s = (%s%s *)memory%zu;\n",
                       declaration(pool, tensor, !*constness, "const "), constness,
                       emit_storage_type(tensor->type), i);
        }
    }
    buf_printf(out,
               "hipStream_t stream)\n{\n    typedef long long index_t;\n"
               "    typedef unsigned long long uindex_t __attribute__((unused));\n%s%s}\n",
               buf_str(&casts), calls);
}

static void write_stop(const struct ir_tensor *stop, struct buf *out)
{
    buf_printf(out, "\nGAIA_DEVICE void gaia_stop%zu() { ", stop->number);
    for (const char *at = stop->contents; *at; at += 2)
        buf_putc(out, (char)strtol((char[]){at[0], at[1], '\0'}, NULL, 16));
    buf_puts(out, "; }\n");
}

static void write_tables(const struct ir *ir, struct buf *out)
{
    for (size_t i = 0; i < ir->parameter_count; i++) {
        const char *digits = ir->tensors[i]->contents;
        if (ir_is_stop(ir->tensors[i]))
            write_stop(ir->tensors[i], out);
        if (!digits || ir_is_stop(ir->tensors[i]))
            continue;
        buf_printf(out, "\nalignas(16) static __device__ const unsigned char gaia_table%zu[] = {",
                   i);
        for (size_t at = 0; digits[at]; at += 2)
            buf_printf(out, "%s0x%.2s,", at % 32 ? " " : "\n    ", digits + at);
        buf_puts(out, "\n};\n");
    }
}

void source_write(const struct plan *plan, const struct plan *otherwise, struct buf *out)
{
    static const char *const helpers[] = {"reduce",  "writer", "transpose", "matrix", "stage",
                                          "product", "stream", "atomic",    "divide"};
    struct source source = {0};
    SCOPED(buf) calls = {0};
    add_plan(&source, plan, !plan->codegen->baseline, &calls);
    if (otherwise)
        add_plan(&source, otherwise, false, &calls);
    const struct codegen *codegen = source.codegen;
    asset_expand(out, "compiler/codegen/assets/base.hip", "MATHS",
                 asset_text("compiler/codegen/assets/maths.hip"), "REAL",
                 element_spelling(codegen->real), NULL);
    for (size_t i = 0; i < ARRAY_SIZE(helpers); i++)
        if (source.helpers >> i & 1)
            buf_printf(out, "\n%s",
                       asset_text(pool_format(codegen->pool, "compiler/codegen/assets/%s.hip",
                                              helpers[i])));
    write_tables(codegen->ir, out);
    buf_puts(out, buf_str(&source.kernels));
    write_entry(codegen, calls.data, out);
    buf_release(&source.kernels);
}
