#include "eval/record/draft.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#define LINE_COLUMNS 100
#define MAX_TIMED_SHAPES 3
/* A float may be this many times more or less than was seen. */
#define FLOAT_REACH 4
#define POSITIVE_FLOAT_TOP 4096

struct writer {
    const struct draft *draft;
    const struct observed *observed;
    const struct theory *theory;
    const uint32_t *block;
    uint64_t sizes;
    /* For each free axis of the grid: its let name or NULL, and how much of that a block is. */
    char *lets[OBSERVED_SHARED];
    int64_t units[OBSERVED_SHARED];
    struct strvec clauses;
    struct buf clause; /* the one being written */
};

static void end_clause(struct writer *writer)
{
    if (writer->clause.len)
        strvec_take(&writer->clauses, buf_detach(&writer->clause));
}

static void end_line(struct writer *writer, struct buf *out)
{
    end_clause(writer);
    for (size_t i = 0, column = 0; i < writer->clauses.count; i++) {
        struct buf word = {0};
        buf_puts(&word, writer->clauses.items[i]);
        bool wraps = column + word.len >= LINE_COLUMNS;
        buf_printf(out, "%s%s", !i ? "" : wraps ? "\n" : " ", word.data);
        column = (wraps ? 0 : column + 1) + word.len;
        buf_release(&word);
    }
    buf_puts(out, writer->clauses.count ? "\n" : "");
    strvec_release(&writer->clauses);
}

/* Restates a formula in threads along an axis, where that leaves whole coefficients. */
static bool count_threads(struct formula *formula, size_t axis, int64_t block)
{
    struct formula changed = *formula;
    for (struct term *term = changed.terms; term < changed.terms + changed.count; term++) {
        for (size_t i = 0; i < term->count; i++) {
            if (term->factors[i] == axis && term->coefficient % block != 0)
                return false;
            term->coefficient /= term->factors[i] == axis ? block : 1;
        }
    }
    *formula = changed;
    return true;
}

static void add_formula(struct writer *writer, struct formula formula)
{
    char *names[POINT_MAX];
    for (size_t i = 0; i < POINT_MAX; i++)
        names[i] =
            i < OBSERVED_SHARED && writer->lets[i] && count_threads(&formula, i, writer->units[i])
                ? writer->lets[i]
                : writer->observed->names[i];
    formula_format(&formula, names, &writer->clause);
}

static void add_values_seen(struct writer *writer, size_t variable)
{
    const struct observed *observed = writer->observed;
    int64_t value = observed_least(observed, variable), most = observed_most(observed, variable);
    buf_printf(&writer->clause, "%" PRId64, value);
    while (value < most) {
        int64_t next = most;
        for (size_t i = 0; i < observed->count; i++) {
            int64_t seen = observed->launches[i].point.at[variable];
            next = seen > value && seen < next ? seen : next;
        }
        buf_printf(&writer->clause, ",%" PRId64, value = next);
    }
}

static void add_rule(struct writer *writer, size_t variable)
{
    const struct rule *rule = &writer->theory->rules[variable];
    struct buf *out = &writer->clause;
    if (rule->kind == RULE_PINNED) {
        add_values_seen(writer, variable);
    } else if (rule->kind == RULE_FORMULA) {
        add_formula(writer, rule->formula);
    } else {
        buf_printf(out, "%" PRId64 "..", rule->low);
        if (rule->ceiling)
            buf_printf(out, "%s%s", writer->observed->names[rule->ceiling], rule->gap ? "-1" : "");
        else
            buf_printf(out, "%" PRId64, rule->high);
        if (rule->step > 1)
            buf_printf(out, ":%" PRId64, rule->step);
    }
}

static double float_seen(const struct observed *observed, size_t launch, size_t parameter,
                         const struct field *field)
{
    const char *bytes = observed->launches[launch].shape->arguments[parameter].value.data;
    double value = element_load(field->element, bytes + field->offset);
    return isnan(value) ? 0 : fmax(fmin(value, 0x1p1000), -0x1p1000);
}

/* Keeps the sign, since a root or a logarithm may depend on it. */
static void add_float(struct writer *writer, size_t parameter, const struct field *field)
{
    const struct observed *observed = writer->observed;
    double low = INFINITY, high = -INFINITY;
    for (size_t i = 0; i < observed->count; i++) {
        low = fmin(low, float_seen(observed, i, parameter, field));
        high = fmax(high, float_seen(observed, i, parameter, field));
    }
    double most = field->element == ELEMENT_F16   ? 65504
                  : field->element == ELEMENT_F64 ? 1e308
                                                  : 3e38;
    buf_printf(&writer->clause, "%s%s=", observed->signature->parameters[parameter].name,
               field->path);
    if (low == 0 && high == 0)
        buf_puts(&writer->clause, "0");
    else
        buf_printf(&writer->clause, "%.3g..%.3g",
                   fmax(low > 0 ? low / FLOAT_REACH : low * FLOAT_REACH, -most),
                   fmin(high < 0 ? high / FLOAT_REACH : high * FLOAT_REACH, most));
    end_clause(writer);
}

/* Whether the contract mentions a bound: one that sizes nothing only counts a loop's turns. */
static bool is_stated(const struct writer *writer, size_t bound)
{
    const struct rule *rule = &writer->theory->rules[bound];
    uint64_t mask =
        rule->kind == RULE_FORMULA ? formula_variables(&rule->formula) : VARIABLE_MASK(bound);
    return bound && (writer->sizes & mask);
}

static void add_scalars(struct writer *writer)
{
    const struct observed *observed = writer->observed;
    for (size_t i = OBSERVED_FIRST_SCALAR; i < observed->variable_count; i++) {
        if (i >= observed->first_bound && !is_stated(writer, i))
            continue;
        buf_printf(&writer->clause, "%s=", observed->names[i]);
        add_rule(writer, i);
        end_clause(writer);
    }
    for (size_t i = 0; i < observed->signature->count; i++) {
        const struct parameter *parameter = &observed->signature->parameters[i];
        for (size_t j = 0; j < parameter->field_count && !parameter->is_pointer; j++)
            if (element_is_float(parameter->fields[j].element))
                add_float(writer, i, &parameter->fields[j]);
    }
}

/* The values that the mask of `others` had while one variable had this value. */
static void add_companions(struct writer *writer, size_t variable, int64_t value, uint64_t others)
{
    const struct observed *observed = writer->observed;
    buf_printf(&writer->clause, "where(%s!=%" PRId64, observed->names[variable], value);
    for (size_t i = 0; i < observed->count; i++) {
        const int64_t *seen = observed->launches[i].point.at;
        for (uint64_t left = others; left && seen[variable] == value; left &= left - 1)
            buf_printf(&writer->clause, "%s%s==%" PRId64, left == others ? " || " : " && ",
                       observed->names[__builtin_ctzll(left)], seen[__builtin_ctzll(left)]);
    }
    buf_putc(&writer->clause, ')');
    end_clause(writer);
}

static void add_launches(struct writer *writer)
{
    const struct observed *observed = writer->observed;
    uint64_t listed =
        theory_select(writer->theory, RULE_PINNED, OBSERVED_FIRST_SCALAR, observed->first_bound);
    for (size_t i = 0; i < observed->first_bound; i++)
        if (observed_least(observed, i) == observed_most(observed, i))
            listed &= ~VARIABLE_MASK(i);
    if (__builtin_popcountll(listed) < 2)
        return;
    size_t first = (size_t)__builtin_ctzll(listed);
    for (size_t i = 0; i < observed->count; i++) {
        size_t earliest = 0;
        while (observed->launches[earliest].point.at[first] !=
               observed->launches[i].point.at[first])
            earliest++;
        if (earliest == i)
            add_companions(writer, first, observed->launches[i].point.at[first],
                           listed & (listed - 1));
    }
}

static void add_contents(struct writer *writer, size_t index)
{
    const struct parameter *parameter = &writer->observed->signature->parameters[index];
    const struct observed_buffer *buffer = &writer->observed->buffers[index];
    const char *name = parameter->name, *bound = writer->observed->names[buffer->bound];
    bool is_trusted = writer->draft->trusts_data[index],
         has_bound = is_stated(writer, buffer->bound);
    struct buf *out = &writer->clause;
    if (has_bound && buffer->is_permutation && is_trusted) {
        buf_printf(out, "=0..%s-1 permutation(%s) hint(%s) where(%s>=", bound, name, name, bound);
        add_formula(writer, writer->theory->lengths[index]);
        buf_putc(out, ')');
    } else if (has_bound && buffer->is_offsets) {
        buf_printf(out, " offsets(%s, %s)", name, bound);
        if (!is_trusted)
            buf_printf(out, " hint(%s)", name);
    } else if (has_bound) {
        buf_printf(out, "=%" PRId64 "..%s-1", buffer->least_index, bound);
    } else if (is_trusted && buffer->is_permutation) {
        buf_printf(out, " permutation(%s) hint(%s)", name, name);
    } else if (is_trusted && buffer->low >= 0 && parameter->field_count && !buffer->bound) {
        /* Low enough that the sum of two cannot wrap. */
        double top = buffer->is_integer ? (double)(element_max(parameter->fields[0].element) >> 2)
                                        : POSITIVE_FLOAT_TOP;
        buf_printf(out, "=0..%.0f hint(%s)", ceil(fmax(top, buffer->high)), name);
    }
}

static bool were_equal(const struct observed *observed, size_t first, size_t second)
{
    for (size_t i = 0; i < observed->count; i++) {
        const struct captured_argument *arguments = observed->launches[i].shape->arguments;
        if (captured_address(&arguments[first]) == captured_address(&arguments[second]))
            return true;
    }
    return false;
}

static void add_buffers(struct writer *writer)
{
    const struct observed *observed = writer->observed;
    const struct parameter *parameters = observed->signature->parameters;
    for (size_t i = 0; i < observed->signature->count; i++) {
        if (observed->buffers[i].is_used) {
            buf_printf(&writer->clause, "%s[", parameters[i].name);
            add_formula(writer, writer->theory->lengths[i]);
            buf_putc(&writer->clause, ']');
            add_contents(writer, i);
        } else if (parameters[i].is_pointer) {
            buf_printf(&writer->clause, "%s=null", parameters[i].name);
        }
        end_clause(writer);
        for (size_t j = 0; j < i; j++)
            if (observed->buffers[i].is_used && were_equal(observed, j, i))
                strvec_pushf(&writer->clauses, "alias(%s, %s)", parameters[j].name,
                             parameters[i].name);
    }
}

/* An axis that sizes nothing and never varied. Only a proof could say that it does not matter. */
static bool is_held(const struct writer *writer, size_t variable)
{
    return variable < OBSERVED_SHARED && writer->theory->rules[variable].kind == RULE_RANGE &&
           !(writer->sizes & VARIABLE_MASK(variable)) &&
           observed_least(writer->observed, variable) == observed_most(writer->observed, variable);
}

static void add_geometry(struct writer *writer)
{
    const struct observed *observed = writer->observed;
    struct buf *out = &writer->clause;
    size_t axes = 1;
    for (size_t axis = 1; axis < OBSERVED_SHARED; axis++)
        if (observed_most(observed, axis) > 1 || writer->block[axis] > 1)
            axes = axis + 1;
    for (size_t axis = 0; axis < axes; axis++) {
        buf_puts(out, axis ? ", " : "grid(");
        if (is_held(writer, axis))
            add_values_seen(writer, axis);
        else
            add_rule(writer, axis);
    }
    for (size_t axis = 0; axis < axes; axis++)
        buf_printf(out, "%s%u", axis ? ", " : ") block(", writer->block[axis]);
    buf_putc(out, ')');
    if (observed_most(observed, OBSERVED_SHARED) > 0) {
        buf_puts(out, " shared(");
        add_rule(writer, OBSERVED_SHARED);
        buf_putc(out, ')');
    }
    end_clause(writer);
    for (size_t axis = 0; axis < OBSERVED_SHARED; axis++)
        if (writer->lets[axis])
            strvec_pushf(&writer->clauses,
                         writer->units[axis] > 1 ? "let(%s=%s*%" PRId64 ")" : "let(%s=%s)",
                         writer->lets[axis], observed->names[axis], writer->units[axis]);
}

/* Launches that differ only in scalars that size nothing are one shape to time. */
static bool is_same_size(const struct writer *writer, size_t first, size_t second)
{
    const struct observed_launch *launches = writer->observed->launches;
    for (size_t i = 0; i < writer->observed->first_bound; i++)
        if ((i < OBSERVED_FIRST_SCALAR || (writer->sizes & VARIABLE_MASK(i))) &&
            launches[first].point.at[i] != launches[second].point.at[i])
            return false;
    return true;
}

static void add_timed_shape(struct writer *writer, size_t launch, uint64_t weight)
{
    const struct observed *observed = writer->observed;
    struct buf *out = &writer->clause;
    for (size_t i = 0; i < observed->variable_count; i++) {
        const struct rule *rule = &writer->theory->rules[i];
        int64_t value = observed->launches[launch].point.at[i];
        if (i >= observed->first_bound
                ? rule->kind == RULE_RANGE && is_stated(writer, i)
                : (rule->kind == RULE_RANGE && !is_held(writer, i)) ||
                      (rule->kind == RULE_PINNED &&
                       observed_least(observed, i) < observed_most(observed, i)))
            buf_printf(out, "%s%s=%" PRId64, out->len ? ", " : "at(", observed->names[i],
                       value > rule->low || rule->kind == RULE_PINNED ? value : rule->low);
    }
    if (out->len && weight > 1 && signature_find(observed->signature, "weight") < 0)
        buf_printf(out, ", weight=%" PRIu64, weight);
    if (out->len)
        buf_putc(out, ')');
    end_clause(writer);
}

static void add_timed_shapes(struct writer *writer)
{
    const struct observed *observed = writer->observed;
    size_t chosen[MAX_TIMED_SHAPES], count = 0;
    uint64_t weights[MAX_TIMED_SHAPES] = {0};
    for (size_t i = 0; i < observed->count; i++) {
        size_t at = 0;
        while (at < count && !is_same_size(writer, chosen[at], i))
            at++;
        if (at == count && count < MAX_TIMED_SHAPES)
            chosen[count++] = i;
        if (at < count)
            weights[at] += observed->launches[i].shape->launches;
    }
    for (size_t i = 0; i < count; i++)
        add_timed_shape(writer, chosen[i], count > 1 ? weights[i] : 1);
}

static void name_axis(struct writer *writer, size_t axis)
{
    bool in_threads = true;
    for (size_t i = 0; i < writer->observed->signature->count; i++) {
        struct formula length = writer->theory->lengths[i];
        in_threads = in_threads && (!writer->observed->buffers[i].is_used ||
                                    count_threads(&length, axis, writer->block[axis]));
    }
    char *wish = xasprintf("%s_%c", in_threads ? "size" : "blocks", "xyz"[axis]);
    writer->lets[axis] = observed_new_name(writer->observed, wish);
    writer->units[axis] = in_threads ? writer->block[axis] : 1;
    free(wish);
}

void draft_format(const struct draft *draft, struct buf *out)
{
    struct writer writer = {draft, draft->observed, draft->theory,
                            draft->observed->launches[0].shape->geometry.block,
                            theory_sizes(draft->theory, draft->observed)};
    for (size_t axis = 0; axis < OBSERVED_SHARED; axis++)
        if (draft->theory->rules[axis].kind == RULE_RANGE && !is_held(&writer, axis))
            name_axis(&writer, axis);
    add_scalars(&writer);
    if (draft->lists_launches)
        add_launches(&writer);
    end_line(&writer, out);
    add_buffers(&writer);
    end_line(&writer, out);
    add_geometry(&writer);
    add_timed_shapes(&writer);
    end_line(&writer, out);
    for (size_t axis = 0; axis < OBSERVED_SHARED; axis++)
        free(writer.lets[axis]);
}
