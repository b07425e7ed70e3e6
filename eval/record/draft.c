#include "eval/record/draft.h"

#include "base/arena.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#define LINE_COLUMNS 100
#define MAX_TIMED_SHAPES 3
/* A float may be this many times more or less than was seen. */
#define FLOAT_REACH 4
#define POSITIVE_FLOAT_TOP 4096

struct writer {
    const struct draft *draft;
    const struct observed *observed;
    const struct theory *theory;
    uint64_t sizes;
    /* For each free axis of the grid: its let name or NULL, and how much of that a block is. */
    char *lets[OBSERVED_SHARED];
    int64_t units[OBSERVED_SHARED];
    struct arena arena;
    struct buf *out;
    size_t column;
};

#define TEXT(writer, ...) arena_printf(&(writer)->arena, __VA_ARGS__)

static void add_clause(struct writer *writer, const char *clause)
{
    bool wraps = writer->column + strlen(clause) >= LINE_COLUMNS;
    buf_printf(writer->out, "%s%s", !writer->column ? "" : wraps ? "\n" : " ", clause);
    writer->column = (wraps ? 0 : writer->column + 1) + strlen(clause);
}

static void end_line(struct writer *writer)
{
    buf_puts(writer->out, writer->column ? "\n" : "");
    writer->column = 0;
}

/* Restates a formula in threads along an axis, where that leaves whole coefficients. */
static bool count_threads(struct formula *formula, size_t axis, int64_t block)
{
    struct formula changed = *formula;
    for (struct term *term = changed.top.terms; term < changed.top.terms + changed.top.count;
         term++) {
        for (size_t i = 0; i < term->degree; i++) {
            if (term->atoms[i] == axis && term->factor % block != 0)
                return false;
            term->factor /= term->atoms[i] == axis ? block : 1;
        }
    }
    *formula = changed;
    return true;
}

static const char *formula_text(struct writer *writer, struct formula formula)
{
    char *names[POINT_MAX];
    struct buf text = {0};
    memcpy(names, writer->observed->names, sizeof names);
    for (size_t axis = 0; axis < OBSERVED_SHARED; axis++)
        if (writer->lets[axis] && count_threads(&formula, axis, writer->units[axis]))
            names[axis] = writer->lets[axis];
    formula_format(&formula, names, &text);
    return arena_own(&writer->arena, buf_detach(&text));
}

/* From `value`, which was seen, upwards. */
static const char *values_seen(struct writer *writer, size_t variable, int64_t value)
{
    const struct observed *observed = writer->observed;
    int64_t next = observed->most[variable];
    for (size_t i = 0; i < observed->count; i++)
        if (observed->launches[i].point.at[variable] > value)
            next = MIN(next, observed->launches[i].point.at[variable]);
    return next == value
               ? TEXT(writer, "%" PRId64, value)
               : TEXT(writer, "%" PRId64 ",%s", value, values_seen(writer, variable, next));
}

/* An axis that sizes nothing and never varied. Only a proof could say that it does not matter. */
static bool is_held(const struct writer *writer, size_t variable)
{
    return variable < OBSERVED_SHARED && writer->theory->rules[variable].kind == RULE_RANGE &&
           !(writer->sizes & VARIABLE_MASK(variable)) &&
           !observed_varies(writer->observed, variable);
}

static const char *rule_text(struct writer *writer, size_t variable)
{
    const struct rule *rule = &writer->theory->rules[variable];
    if (rule->kind == RULE_PINNED || is_held(writer, variable))
        return values_seen(writer, variable, writer->observed->least[variable]);
    if (rule->kind == RULE_FORMULA)
        return formula_text(writer, rule->formula);
    const char *high = rule->ceiling ? TEXT(writer, "%s%s", writer->observed->names[rule->ceiling],
                                            rule->gap ? "-1" : "")
                                     : TEXT(writer, "%" PRId64, rule->high);
    return TEXT(writer, "%" PRId64 "..%s%s", rule->low, high,
                rule->step > 1 ? TEXT(writer, ":%" PRId64, rule->step) : "");
}

/* Keeps the sign, since a root or a logarithm may depend on it. */
static void add_float(struct writer *writer, size_t parameter, const struct field *field)
{
    const struct observed *observed = writer->observed;
    double low = INFINITY, high = -INFINITY;
    for (size_t i = 0; i < observed->count; i++) {
        const char *bytes = observed->launches[i].shape->arguments[parameter].value.data;
        double value = element_load(field->element, bytes + field->offset);
        value = isnan(value) ? 0 : fmax(fmin(value, 0x1p1000), -0x1p1000);
        low = fmin(low, value);
        high = fmax(high, value);
    }
    double most = field->element == ELEMENT_F16   ? 65504
                  : field->element == ELEMENT_F64 ? 1e308
                                                  : 3e38;
    const char *range =
        TEXT(writer, "%.3g..%.3g", fmax(low > 0 ? low / FLOAT_REACH : low * FLOAT_REACH, -most),
             fmin(high < 0 ? high / FLOAT_REACH : high * FLOAT_REACH, most));
    add_clause(writer, TEXT(writer, "%s%s=%s", observed->signature->parameters[parameter].name,
                            field->path, low == 0 && high == 0 ? "0" : range));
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
    for (size_t i = OBSERVED_FIRST_SCALAR; i < observed->variable_count; i++)
        if (i < observed->first_bound || is_stated(writer, i))
            add_clause(writer, TEXT(writer, "%s=%s", observed->names[i], rule_text(writer, i)));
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
    SCOPED(buf) text = {0};
    buf_printf(&text, "where(%s!=%" PRId64, observed->names[variable], value);
    for (size_t i = 0; i < observed->count; i++) {
        const int64_t *seen = observed->launches[i].point.at;
        for (uint64_t left = others; left && seen[variable] == value; left &= left - 1)
            buf_printf(&text, "%s%s==%" PRId64, left == others ? " || " : " && ",
                       observed->names[__builtin_ctzll(left)], seen[__builtin_ctzll(left)]);
    }
    buf_putc(&text, ')');
    add_clause(writer, text.data);
}

static void add_launches(struct writer *writer)
{
    const struct observed *observed = writer->observed;
    uint64_t listed =
        theory_select(writer->theory, RULE_PINNED, OBSERVED_FIRST_SCALAR, observed->first_bound);
    for (size_t i = 0; i < observed->first_bound; i++)
        if (!observed_varies(observed, i))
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

static const char *contents_text(struct writer *writer, size_t index, const char *length)
{
    const struct parameter *parameter = &writer->observed->signature->parameters[index];
    const struct observed_buffer *buffer = &writer->observed->buffers[index];
    const char *name = parameter->name, *bound = writer->observed->names[buffer->bound];
    const char *hint = TEXT(writer, " hint(%s)", name);
    bool is_trusted = writer->draft->trusts_data[index],
         has_bound = is_stated(writer, buffer->bound);
    if (has_bound && buffer->is_permutation && is_trusted)
        return TEXT(writer, "=0..%s-1 permutation(%s)%s where(%s>=%s)", bound, name, hint, bound,
                    length);
    if (has_bound && buffer->is_offsets)
        return TEXT(writer, " offsets(%s, %s)%s", name, bound, is_trusted ? "" : hint);
    if (has_bound)
        return TEXT(writer, "=%" PRId64 "..%s-1", buffer->least_index, bound);
    if (is_trusted && buffer->is_permutation)
        return TEXT(writer, " permutation(%s)%s", name, hint);
    if (!is_trusted || buffer->low < 0 || !parameter->field_count || buffer->bound)
        return "";
    /* Low enough that the sum of two cannot wrap. */
    double top = buffer->is_integer ? (double)(element_max(parameter->fields[0].element) >> 2)
                                    : POSITIVE_FLOAT_TOP;
    return TEXT(writer, "=0..%.0f%s", ceil(fmax(top, buffer->high)), hint);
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
        const char *name = parameters[i].name;
        if (observed->buffers[i].is_used) {
            const char *length = formula_text(writer, writer->theory->lengths[i]);
            add_clause(writer,
                       TEXT(writer, "%s[%s]%s", name, length, contents_text(writer, i, length)));
        } else if (parameters[i].is_pointer) {
            add_clause(writer, TEXT(writer, "%s=null", name));
        }
        for (size_t j = 0; j < i; j++)
            if (observed->buffers[i].is_used && were_equal(observed, j, i))
                add_clause(writer, TEXT(writer, "alias(%s, %s)", parameters[j].name, name));
    }
}

static void add_geometry(struct writer *writer)
{
    const struct observed *observed = writer->observed;
    const char *grid = "", *block = "", *shared = "";
    for (size_t axis = OBSERVED_SHARED; axis-- > 0;) {
        if (axis && !*grid && observed->most[axis] == 1 && observed->block[axis] == 1)
            continue;
        grid = TEXT(writer, "%s%s%s", axis ? ", " : "", rule_text(writer, axis), grid);
        block = TEXT(writer, "%s%u%s", axis ? ", " : "", observed->block[axis], block);
    }
    if (observed->most[OBSERVED_SHARED] > 0)
        shared = TEXT(writer, " shared(%s)", rule_text(writer, OBSERVED_SHARED));
    add_clause(writer, TEXT(writer, "grid(%s) block(%s)%s", grid, block, shared));
    for (size_t axis = 0; axis < OBSERVED_SHARED; axis++)
        if (writer->lets[axis])
            add_clause(writer,
                       TEXT(writer,
                            writer->units[axis] > 1 ? "let(%s=%s*%" PRId64 ")" : "let(%s=%s)",
                            writer->lets[axis], observed->names[axis], writer->units[axis]));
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
    const char *text = "";
    for (size_t i = 0; i < observed->variable_count; i++) {
        const struct rule *rule = &writer->theory->rules[i];
        int64_t value = observed->launches[launch].point.at[i];
        bool is_bound = i >= observed->first_bound;
        if (rule->kind == RULE_RANGE
                ? (is_bound ? is_stated(writer, i) : !is_held(writer, i))
                : rule->kind == RULE_PINNED && !is_bound && observed_varies(observed, i))
            text = TEXT(writer, "%s%s%s=%" PRId64, text, *text ? ", " : "", observed->names[i],
                        rule->kind == RULE_PINNED ? value : MAX(value, rule->low));
    }
    bool has_weight = weight > 1 && signature_find(observed->signature, "weight") < 0;
    if (*text)
        add_clause(writer, TEXT(writer, has_weight ? "at(%s, weight=%" PRIu64 ")" : "at(%s)", text,
                                weight));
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
                                    count_threads(&length, axis, writer->observed->block[axis]));
    }
    const char *wish = TEXT(writer, "%s_%c", in_threads ? "size" : "blocks", "xyz"[axis]);
    writer->lets[axis] = arena_own(&writer->arena, observed_new_name(writer->observed, wish));
    writer->units[axis] = in_threads ? writer->observed->block[axis] : 1;
}

void draft_format(const struct draft *draft, struct buf *out)
{
    struct writer writer = {draft, draft->observed, draft->theory,
                            theory_sizes(draft->theory, draft->observed), .out = out};
    for (size_t axis = 0; axis < OBSERVED_SHARED; axis++)
        if (draft->theory->rules[axis].kind == RULE_RANGE && !is_held(&writer, axis))
            name_axis(&writer, axis);
    add_scalars(&writer);
    if (draft->lists_launches)
        add_launches(&writer);
    end_line(&writer);
    add_buffers(&writer);
    end_line(&writer);
    add_geometry(&writer);
    add_timed_shapes(&writer);
    end_line(&writer);
    arena_release(&writer.arena);
}
