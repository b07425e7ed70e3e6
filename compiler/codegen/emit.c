/* The emitter's scopes, and C for each kind of node. */
#include "compiler/codegen/emit.h"

#include "base/text.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_LINES = 6000,
    MAX_INLINE_WEIGHT = 12,
    MAX_BOUNDED_WEIGHT = 1000,
    /* Integers from here on are data, such as a hash's multiplier, and not parts of an address. */
    LARGE_CONSTANT = 1 << 28,
};

/* A value's text starts with one of these, which says whether it has 64 bits. */
enum {
    NARROW = 'n',
    WIDE = 'w'
};

struct emitter emitter_make(struct codegen *codegen)
{
    return (struct emitter){codegen, codegen->pool, .indent = 1,
                            .scope = {.trips = 1, .overlap = 1}, .width = 4};
}

void emitter_release(struct emitter *emitter)
{
    buf_release(&emitter->text);
    ir_map_release(&emitter->values);
    ir_map_release(&emitter->spreads);
    free(emitter->used);
    ir_list_release(&emitter->inverted);
    free(emitter->named.items);
    arena_release(&emitter->strings);
}

bool emitter_is_full(const struct emitter *emitter)
{
    return emitter->lines > MAX_LINES;
}

PRINTF_LIKE(3, 0)
static void write_line(struct emitter *emitter, const char *end, const char *fmt, va_list args)
{
    buf_printf(&emitter->text, "%*s", 4 * (int)emitter->indent, "");
    buf_vprintf(&emitter->text, fmt, args);
    buf_puts(&emitter->text, end);
    emitter->lines++;
}

void emit_line(struct emitter *emitter, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    write_line(emitter, "\n", fmt, args);
    va_end(args);
}

struct scope emit_open(struct emitter *emitter, double trips, const char *fmt, ...)
{
    va_list args;
    va_start(args, fmt);
    write_line(emitter, " {\n", fmt, args);
    va_end(args);
    struct scope outer = emitter->scope;
    emitter->indent++;
    emitter->scope.named = emitter->named.count;
    emitter->scope.trips *= trips;
    emitter->cost.instructions += 2 * emitter->scope.trips;
    return outer;
}

void emit_close(struct emitter *emitter, struct scope outer, const char *tail)
{
    while (emitter->named.count > emitter->scope.named)
        ir_map_put(&emitter->values, emitter->named.items[--emitter->named.count], NULL);
    emitter->scope = outer;
    emitter->indent--;
    emit_line(emitter, "}%s", tail);
}

void emit_bind(struct emitter *emitter, node_ref node, const char *text, bool wide)
{
    ir_map_put(&emitter->values, node, emit_text(emitter, "%c%s", wide ? WIDE : NARROW, text));
    ir_list_push(&emitter->named, node);
}

const char *emit_index_name(struct emitter *emitter, node_ref index)
{
    return emit_text(emitter, "%s_%u", index->name, emitter->serial++);
}

const char *emit_index(struct emitter *emitter, node_ref index, const char *value)
{
    const char *name = emit_index_name(emitter, index);
    emit_line(emitter, "const index_t %s = %s;", name, value);
    emit_bind(emitter, index, name, false);
    return name;
}

node_ref emit_variable(struct emitter *emitter, node_ref like, const char *name)
{
    node_ref here = ir_counter("here", ir_integer(emitter->pool, 1));
    node_ref variable = ir_state(here, 0, ir_working_type(like->type));
    emit_bind(emitter, here, "0", false);
    emit_bind(emitter, variable, name, !like->real);
    return variable;
}

node_ref emit_total(struct emitter *emitter, node_ref reduction)
{
    const char *name = emit_text(emitter, "v%u", emitter->serial++);
    emit_line(emitter, "%s %s = %s;", emit_value_type(emitter, reduction), name,
              emit_value(emitter, ir_identity_for((enum ir_op)reduction->integer, reduction)));
    return emit_variable(emitter, reduction, name);
}

void emit_spread(struct emitter *emitter, node_ref index, double count, double step)
{
    struct spread spread = {count, step};
    ir_map_put(&emitter->spreads, index, pool_copy(emitter->pool, &spread));
}

bool emit_has(const struct emitter *emitter, node_ref node)
{
    return ir_map_get(&emitter->values, node);
}

bool emit_can(const struct emitter *emitter, node_ref node)
{
    for (unsigned i = 0; i < node->free_count; i++)
        if (!emit_has(emitter, node->free[i]))
            return false;
    return true;
}

/* The underscore keeps users' names apart from keywords, macros and the generator's own. */
const char *emit_tensor_name(struct ir_pool *pool, const struct ir_tensor *tensor)
{
    const char *name = tensor->name;
    if (tensor->role == IR_ROLE_TEMPORARY)
        return pool_format(pool, "tmp_%s_%zut", name + strspn(name, "_"), tensor->number);
    return tensor->role == IR_ROLE_SHARED ? pool_format(pool, "stage%zu", tensor->number)
                                          : pool_format(pool, "%s_", name);
}

const char *emit_tensor(struct emitter *emitter, const struct ir_tensor *tensor)
{
    bool known = tensor->role == IR_ROLE_SHARED;
    if (tensor->contents)
        return emit_text(emitter, "((const %s *)gaia_table%zu)", emit_storage_type(tensor->type),
                         tensor->number);
    for (size_t i = 0; i < emitter->used_count; i++)
        known |= emitter->used[i]->number == tensor->number;
    if (!known)
        *ARRAY_PUSH(emitter->used, emitter->used_count) = tensor;
    return emit_tensor_name(emitter->pool, tensor);
}

const char *emit_storage_type(enum element type)
{
    return type == ELEMENT_BF16 ? "gaia_bfloat16" : element_spelling(type);
}

const char *emit_value_type(const struct emitter *emitter, node_ref node)
{
    enum element type = ir_working_type(node->type);
    return !node->real                      ? "long long"
           : type == emitter->codegen->real ? "real_t"
                                            : element_spelling(type);
}

const char *emit_combiner(enum ir_op op)
{
    static const char *const functors[IR_OP_COUNT] = {
        [IR_ADD] = "gaia_add()",      [IR_MUL] = "gaia_multiply()", [IR_MIN] = "gaia_least()",
        [IR_MAX] = "gaia_greatest()", [IR_BIT_AND] = "gaia_and()",  [IR_BIT_OR] = "gaia_or()",
        [IR_BIT_XOR] = "gaia_xor()"};
    return functors[op];
}

const char *emit_updater(struct emitter *emitter, const struct store *store)
{
    const char *combiner = emit_combiner(store->atomic);
    return store->by_swaps ? emit_text(emitter, "gaia_by_swaps(%s)", combiner) : combiner;
}

static bool is_wide(const struct emitter *emitter, node_ref node)
{
    const char *text = ir_map_get(&emitter->values, node);
    return text && text[0] == WIDE;
}

static const char *number_text(struct emitter *emitter, node_ref node)
{
    bool doubles = node->type == ELEMENT_F64;
    double value = node->number, rounded = doubles ? value : (float)value;
    if (!isfinite(rounded))
        return emit_text(emitter, "%s(%s)", emit_value_type(emitter, node),
                         isnan(rounded) ? "NAN"
                         : rounded > 0  ? "INFINITY"
                                        : "-INFINITY");
    SCOPED(buf) digits = {0};
    format_real(rounded == 0 ? rounded : value, &digits);
    return emit_text(emitter, signbit(value) ? "(%s%s)" : "%s%s", buf_str(&digits),
                     doubles ? "" : "f");
}

static void bind_leaf(struct emitter *emitter, node_ref node)
{
    if (node->op == IR_NUMBER) {
        emit_bind(emitter, node, number_text(emitter, node), false);
    } else if (node->op == IR_INTEGER) {
        bool wide = node->integer >= LARGE_CONSTANT || node->integer <= -LARGE_CONSTANT;
        const char *text =
            emit_text(emitter, node->integer < 0 ? "(%" PRId64 "%s)" : "%" PRId64 "%s",
                      node->integer, wide ? "ll" : "");
        emit_bind(emitter, node, node->integer == INT64_MIN ? "INT64_MIN" : text, wide);
    } else {
        bool narrow = node->real && element_size(node->tensor->type) == 2;
        const char *name = emit_tensor(emitter, node->tensor);
        emit_bind(emitter, node,
                  emit_text(emitter, narrow ? "gaia_convert<%s>(%s)" : "(%s)%s",
                            node->real ? emit_value_type(emitter, node) : "index_t", name),
                  false);
    }
}

static bool may_be_extreme(node_ref node)
{
    if (node->op == IR_LOAD)
        return node->tensor->role == IR_ROLE_TEMPORARY || node->tensor->role == IR_ROLE_SHARED;
    return node->op == IR_REDUCE ? node->integer == IR_MAX : node->op == IR_MAX && node->loads;
}

bool emit_is_shift(node_ref node)
{
    return node->op == IR_SUB && node->real && may_be_extreme(node->args[1]);
}

/* A bound below a real that is no NaN, such as the constant in a softened squared distance. */
static double least_of(node_ref node)
{
    if (node->op == IR_NUMBER || node->op == IR_SCALAR)
        return node->op == IR_NUMBER ? node->number : node->tensor->low;
    if (node->op == IR_MUL && node->args[0] == node->args[1])
        return 0;
    if (node->op != IR_ADD || node->weight > MAX_BOUNDED_WEIGHT)
        return -INFINITY;
    /* Rounding could undo a small term that stands beside two which cancel. */
    double a = least_of(node->args[0]), b = least_of(node->args[1]);
    return a >= 0 && b >= 0 ? fmax(a, b) : -INFINITY;
}

static const char *call_text(struct emitter *emitter, node_ref node, const char *const *args)
{
    const struct ir_function *function = &ir_functions[node->integer];
    const char *name = function->name;
    /* Less its maximum, an exponential stands beside a 1, so it may lose the denormals. */
    bool is_shifted = emit_is_shift(node->args[0]);
    if (text_equal(name, "exp") && emitter->codegen->ir->strict && !is_shifted && !ir_is_size(node))
        name = "whole_exp";
    if (text_equal(name, "rsqrt") && !ir_is_size(node) && least_of(node->args[0]) >= FLT_MIN)
        return emit_text(emitter, "gaia_normal_rsqrt(%s)", args[0]);
    if (!function->in_c || (function->is_own && !ir_is_size(node)))
        return emit_text(emitter, "gaia_%s(%s%s%s)", name, args[0], node->count > 1 ? ", " : "",
                         node->count > 1 ? args[1] : "");
    return emit_text(emitter, "%s%s(%s%s%s)", function->in_c, node->type == ELEMENT_F64 ? "" : "f",
                     args[0], node->count > 1 ? ", " : "", node->count > 1 ? args[1] : "");
}

static const char *opaque_text(struct emitter *emitter, node_ref node, const char *const *args)
{
    const struct ir_opaque *function = ir_opaque_of(node);
    const char *result = emit_storage_type(function->result), *list = "", *name = function->name;
    for (unsigned i = 0; i < node->count; i++) {
        enum element type = function->parameters[i];
        /* Some builtins take only constants, and a plain cast leaves them so. */
        bool converts = type == ELEMENT_F16 || type == ELEMENT_BF16;
        list = emit_text(emitter, converts ? "%s%sgaia_convert<%s>(%s)" : "%s%s(%s)%s", list,
                         i ? ", " : "", emit_storage_type(type), args[i]);
    }
    if (text_equal(name, "bits"))
        name = emit_text(emitter, "gaia_bits<%s>", result);
    return emit_text(emitter, "gaia_convert<%s, %s>(%s(%s))", emit_value_type(emitter, node),
                     result, name, list);
}

static const char *cast_text(struct emitter *emitter, node_ref node, const char *value)
{
    const char *own = emit_value_type(emitter, node);
    /* As in gaia_type::narrow(). */
    if (!node->real && node->args[0]->real && node->type != ELEMENT_BOOL &&
        element_size(node->type) < sizeof(int))
        value = emit_text(emitter, "(int)%s", value);
    if (node->type != ELEMENT_F16 && node->type != ELEMENT_BF16)
        return emit_text(emitter, "(%s)%s", node->real ? own : element_spelling(node->type), value);
    return emit_text(emitter, "gaia_convert<%s>(gaia_convert<%s>(%s))", own,
                     emit_storage_type(node->type), value);
}

static size_t inverse_number(struct emitter *emitter, node_ref size)
{
    size_t number = 0;
    while (number < emitter->inverted.count && emitter->inverted.items[number] != size)
        number++;
    if (number == emitter->inverted.count)
        ir_list_push(&emitter->inverted, size);
    return number;
}

/* Both sides of a choice are computed, so a division that it guards must survive a divisor of 0. */
static const char *division_text(struct emitter *emitter, node_ref node, const char *const *args,
                                 bool wide)
{
    const char *divisor = args[1], *type = wide ? "(long long)" : "";
    if (!ir_is_positive(node->args[1]))
        divisor = emit_text(emitter, "(%s ? %s : 1)", divisor, divisor);
    bool is_natural = ir_is_natural(node->args[0]) && ir_is_natural(node->args[1]);
    if (emitter->may_invert && !ir_is_size(node) && ir_is_size(node->args[1]) &&
        node->args[1]->op != IR_INTEGER && ir_is_natural(node->args[1]))
        return emit_text(emitter, "gaia_%s<%s, %s>(%s, %s, inverses.of[%zu])",
                         node->op == IR_DIV ? "divide" : "modulo", wide ? "long long" : "index_t",
                         is_natural && !wide ? "false" : "true", args[0], args[1],
                         inverse_number(emitter, node->args[1]));
    type = is_natural && !wide ? "(uindex_t)" : type;
    const char *top = emit_text(
        emitter, node->args[1]->op == IR_INTEGER ? "%s%s" : "gaia_dividend(%s%s)", type, args[0]);
    return emit_text(emitter, "%s %s %s%s", top, op_table[node->op].text, type, divisor);
}

static const char *operation_text(struct emitter *emitter, node_ref node, const char *const *args,
                                  const char *type, bool wide)
{
    switch (node->op) {
    case IR_CAST:
        return cast_text(emitter, node, args[0]);
    case IR_CALL:
        return call_text(emitter, node, args);
    case IR_OPAQUE:
        return opaque_text(emitter, node, args);
    case IR_SELECT:
        return emit_text(emitter, "%s ? %s : %s", args[0], args[1], args[2]);
    case IR_NEG:
    case IR_NOT:
        return emit_text(emitter, "%s%s", op_table[node->op].text, args[0]);
    case IR_ABS:
        return emit_text(emitter, "gaia_abs<%s>(%s)", type, args[0]);
    case IR_MIN:
    case IR_MAX:
        return emit_text(emitter, "gaia_%s<%s>(%s, %s)", op_table[node->op].text, type, args[0],
                         args[1]);
    default:
        break;
    }
    if (emit_is_shift(node))
        return emit_text(emitter, "gaia_subtract(%s, %s)", args[0], args[1]);
    if (ir_is_division(node))
        return division_text(emitter, node, args, wide);
    /* The IR's integers wrap, and C's signed ones may not. */
    if (wide && (node->op == IR_SHL || (node->op >= IR_ADD && node->op <= IR_MUL)))
        return emit_text(emitter, "(long long)((uint64_t)%s %s %s)", args[0],
                         op_table[node->op].text, args[1]);
    return emit_text(emitter, "%s%s %s %s",
                     wide && !is_wide(emitter, node->args[0]) ? "(long long)" : "", args[0],
                     op_table[node->op].text, args[1]);
}

/* A bound on an integer that is computed from bytes and shorts, as pixels are; else infinity. */
static double magnitude(node_ref node)
{
    if (node->real)
        return INFINITY;
    if (node->op == IR_INTEGER)
        return fabs((double)node->integer);
    if (node->op == IR_LOAD || node->op == IR_CAST) {
        size_t size = element_size(node->type);
        return size <= 2 ? exp2(8 * (double)size) : INFINITY;
    }
    bool by_little = node->count == 2 && node->args[1]->op == IR_INTEGER &&
                     node->args[1]->integer > 0 &&
                     node->args[1]->integer < (node->op == IR_SHR ? 31 : LARGE_CONSTANT);
    switch (node->op) {
    case IR_NEG:
    case IR_ABS:
        return magnitude(node->args[0]);
    case IR_ADD:
    case IR_SUB:
        return magnitude(node->args[0]) + magnitude(node->args[1]);
    case IR_MUL:
        return (magnitude(node->args[0]) + 1) * (magnitude(node->args[1]) + 1);
    case IR_MIN:
    case IR_MAX:
    case IR_SELECT:
        return fmax(magnitude(node->args[node->count - 2]), magnitude(node->args[node->count - 1]));
    case IR_BIT_AND:
    case IR_BIT_OR:
    case IR_BIT_XOR:
        return 2 * fmax(magnitude(node->args[0]), magnitude(node->args[1])) + 1;
    case IR_DIV:
    case IR_MOD:
    case IR_SHR:
        return by_little ? magnitude(node->args[0]) : INFINITY;
    default:
        return INFINITY;
    }
}

bool emit_is_small(node_ref node)
{
    const unsigned most_weight = 4000;
    return node->loads && node->weight < most_weight && magnitude(node) < LARGE_CONSTANT;
}

/* `index_t` holds all that is made of sizes and indices. Data may not fit it. */
static bool needs_width(const struct emitter *emitter, node_ref node)
{
    if (node->real || operator_gives_truth(node->op) || emit_is_small(node))
        return false;
    bool wide = node->op == IR_CAST || node->op == IR_OPAQUE || node->op == IR_SHL;
    for (unsigned i = 0; i < node->free_count && node->op == IR_MUL; i++)
        wide |= node->free[i]->args[0]->loads || node->free[i]->args[1]->loads;
    for (unsigned i = 0; i < node->count; i++)
        wide |= is_wide(emitter, node->args[i]) || emit_is_small(node->args[i]);
    return wide;
}

static void compute_operation(struct emitter *emitter, node_ref node)
{
    const char *args[IR_MAX_ARGUMENTS] = {"", "", ""};
    for (unsigned i = 0; i < node->count; i++)
        args[i] = emit_value(emitter, node->args[i]);
    bool wide = needs_width(emitter, node);
    const char *type = node->real || wide ? emit_value_type(emitter, node) : "index_t";
    const char *text = operation_text(emitter, node, args, type, wide);
    cost_operation(emitter, node);
    if (!node->real && node->op >= IR_ADD && node->op <= IR_MUL &&
        node->weight <= MAX_INLINE_WEIGHT) {
        emit_bind(emitter, node, emit_text(emitter, "(%s)", text), wide);
        return;
    }
    const char *name = emit_text(emitter, "v%u", emitter->serial++);
    /* Not const: clang would try to fold it along every path to it, in exponential time. */
    emit_line(emitter, "%s %s = %s;", type, name, text);
    emit_bind(emitter, node, name, wide);
}

const char *emit_value(struct emitter *emitter, node_ref node)
{
    if (!emit_has(emitter, node) && !emitter_is_full(emitter)) {
        struct ir_list alone = {&node, 1};
        if (node->op == IR_INDEX || node->op == IR_STATE)
            BUG("the index '%s' is not bound", node->free[node->free_count - 1]->name);
        else if (node->op == IR_LOAD)
            emit_loads(emitter, &alone);
        else if (ir_is_loop(node))
            emit_prepare(emitter, &alone);
        else if (!node->count)
            bind_leaf(emitter, node);
        else
            compute_operation(emitter, node);
    }
    const char *text = ir_map_get(&emitter->values, node);
    return text ? text + 1 : "0";
}
