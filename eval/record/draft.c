#include "eval/record/draft.h"

#include "base/arena.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define LINE_COLUMNS 100
#define LARGER_WEIGHT 0.25 /* of a shape that was not seen, beside those that were */
#define POSITIVE_FLOAT_TOP 4096

struct writer {
    const struct draft *draft;
    const struct observed *observed;
    const struct theory *theory; /* the draft's, with its axes freed */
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

static const char *rule_text(struct writer *writer, size_t variable)
{
    const struct rule *rules = writer->theory->rules, *rule = &rules[variable];
    if (rule->kind == RULE_PINNED)
        return values_seen(writer, variable, writer->observed->least[variable]);
    if (rule->kind == RULE_FORMULA)
        return formula_text(writer, rule->formula);
    const char *high = TEXT(writer, "%" PRId64, rule->high);
    if (rule->ceiling) {
        const char *ceiling =
            TEXT(writer, "%s%s", writer->observed->names[rule->ceiling], rule->gap ? "-1" : "");
        bool ends_sooner = rule->high < rules[rule->ceiling].high / 2;
        high = ends_sooner ? TEXT(writer, "min(%s, %s)", ceiling, high) : ceiling;
    }
    return TEXT(writer, "%" PRId64 "..%s%s", rule->low, high,
                rule->step > 1 ? TEXT(writer, ":%" PRId64, rule->step) : "");
}

static double round_to(enum element element, double value)
{
    double stored;
    element_store(element, &stored, value);
    return element_load(element, &stored);
}

/* It keeps the sign, since a root or a logarithm may depend on it, and the value a normal number. */
double draft_float_end(const struct draft *draft, size_t index, int side)
{
    enum element element = draft->observed->floats[index].field->element;
    double most = element == ELEMENT_F16 ? 65504 : element == ELEMENT_F64 ? 1e308 : 3e38;
    double least = element == ELEMENT_F16 ? 1e-4 : element == ELEMENT_F64 ? 1e-307 : 1e-37;
    double seen = observed_float_at(draft->observed, index, 0), reach = draft->reach[index][side];
    for (size_t i = 1; i < draft->observed->count; i++)
        seen = (side ? fmax : fmin)(seen, observed_float_at(draft->observed, index, i));
    double size = fmin(fabs(seen), most);
    if (reach > 1 && seen != 0) {
        bool grows = (seen > 0) == side;
        SCOPED_TEXT *text = xasprintf("%.3g", grows ? fmin(size * reach, most) : size / reach);
        double far = strtod(text, NULL);
        size = grows ? fmax(size, far) : fmin(size, fmax(far, least));
    }
    return round_to(element, copysign(size, seen));
}

/* The shortest text that gives this value of the float. */
static const char *float_text(struct writer *writer, size_t index, double value)
{
    enum element element = writer->observed->floats[index].field->element;
    for (int digits = 6;; digits++) {
        const char *text = TEXT(writer, "%.*g", digits, value + 0.0);
        if (round_to(element, strtod(text, NULL)) == value)
            return text;
    }
}

static const char *float_name(struct writer *writer, size_t index)
{
    const struct observed_float *scalar = &writer->observed->floats[index];
    return TEXT(writer, "%s%s", writer->observed->signature->parameters[scalar->parameter].name,
                scalar->field->path);
}

static void add_float(struct writer *writer, size_t index)
{
    double low = draft_float_end(writer->draft, index, 0);
    double high = draft_float_end(writer->draft, index, 1);
    add_clause(writer, TEXT(writer, low < high ? "%s=%s..%s" : "%s=%s", float_name(writer, index),
                            float_text(writer, index, low), float_text(writer, index, high)));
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
    for (size_t i = 0; i < observed->float_count; i++)
        add_float(writer, i);
}

/* The values that the mask of `others` had while one variable had this value. */
static void add_companions(struct writer *writer, size_t variable, int64_t value, uint64_t others)
{
    const struct observed *observed = writer->observed;
    SCOPED(buf) text = {0};
    buf_printf(&text, "where(%s!=%" PRId64 " ", observed->names[variable], value);
    for (size_t i = 0; i < observed->count; i++) {
        const int64_t *seen = observed->launches[i].point.at;
        SCOPED(buf) one = {0};
        for (uint64_t left = others; left && seen[variable] == value; left &= left - 1)
            buf_printf(&one, "%s%s==%" PRId64, left == others ? "|| " : " && ",
                       observed->names[__builtin_ctzll(left)], seen[__builtin_ctzll(left)]);
        buf_putc(&one, ' ');
        if (!strstr(text.data, one.data))
            buf_puts(&text, one.data);
    }
    text.data[text.len - 1] = ')';
    add_clause(writer, text.data);
}

/* Of the pinned variables from the block's to before `end`: they go together only as they were seen to. */
static void add_launches(struct writer *writer, size_t end)
{
    const struct observed *observed = writer->observed;
    uint64_t listed = theory_select(writer->theory, RULE_PINNED, OBSERVED_BLOCK, end);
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
    const struct observed_values *values = &writer->observed->buffers[index].whole;
    const char *name = parameter->name, *bound = writer->observed->names[values->bound];
    const char *hint = TEXT(writer, " hint(%s)", name);
    bool is_trusted = writer->draft->trusts_data[index],
         has_bound = is_stated(writer, values->bound);
    if (has_bound && is_trusted &&
        (values->is_permutation || (values->are_distinct && values->least_index == 0)))
        return TEXT(writer, "=0..%s-1 permutation(%s)%s where(%s>=%s)", bound, name, hint, bound,
                    length);
    if (has_bound && values->is_offsets)
        return TEXT(writer, " offsets(%s, %s)%s", name, bound, is_trusted ? "" : hint);
    if (has_bound)
        return TEXT(writer, "=%" PRId64 "..%s-1", values->least_index, bound);
    if (is_trusted && values->is_permutation)
        return TEXT(writer, " permutation(%s)%s", name, hint);
    if (!is_trusted || values->low < 0 || !parameter->field_count || values->bound)
        return "";
    /* Low enough that the sum of two cannot wrap. */
    double top = values->is_integer ? (double)(element_max(parameter->fields[0].element) >> 2)
                                    : POSITIVE_FLOAT_TOP;
    return TEXT(writer, "=0..%.0f%s", ceil(fmax(top, values->high)), hint);
}

static void add_members(struct writer *writer, size_t index)
{
    const struct observed *observed = writer->observed;
    const struct observed_buffer *buffer = &observed->buffers[index];
    for (const struct observed_values *values = buffer->members;
         values < buffer->members + buffer->member_count; values++) {
        SCOPED_TEXT *path = field_member_path(values->member);
        if (is_stated(writer, values->bound))
            add_clause(writer, TEXT(writer, "%s[]%s=%" PRId64 "..%s-1",
                                    observed->signature->parameters[index].name, path,
                                    values->least_index, observed->names[values->bound]));
    }
}

/* A bound leaves a length open as it is. No launch shows a target's, and a variable's is its type's. */
static bool is_open(const struct writer *writer, size_t index)
{
    const struct signature *signature = writer->observed->signature;
    return writer->theory->is_open[index] &&
           !(formula_variables(&writer->theory->lengths[index]) >> writer->observed->first_bound) &&
           argument_map_slot(&signature->map, index).argument < signature_argument_count(signature);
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

/* A bound goes as far as an int does, so the tests must keep a multiple of it within reach. */
static bool multiplies_bound(const struct observed *observed, const struct formula *length)
{
    const struct term *term = length->top.terms;
    return formula_variables(length) >> observed->first_bound &&
           (length->top.count > 1 || term->degree > 1 || term->factor > 1);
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
                       TEXT(writer, "%s[%s%s]%s", name, length, is_open(writer, i) ? ".." : "",
                            contents_text(writer, i, length)));
            add_members(writer, i);
            if (observed->buffers[i].is_unordered)
                add_clause(writer, TEXT(writer, "unordered(%s)", name));
            if (multiplies_bound(observed, &writer->theory->lengths[i]))
                add_clause(writer,
                           TEXT(writer, "where(%s<=%" PRId64 ")", length, THEORY_GREATEST_LENGTH));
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
    bool is_listed = observed_varying_block(observed);
    for (size_t axis = OBSERVED_SHARED; axis-- > 0;) {
        if (axis && !*grid && observed->most[axis] == 1 && observed->block[axis] == 1)
            continue;
        grid = TEXT(writer, "%s%s%s", axis ? ", " : "", rule_text(writer, axis), grid);
        const char *sizes = rule_text(writer, OBSERVED_BLOCK + axis);
        block = is_listed ? TEXT(writer, " block.%c=%s%s", "xyz"[axis], sizes, block)
                          : TEXT(writer, "%s%s%s", axis ? ", " : "", sizes, block);
    }
    if (observed->most[OBSERVED_SHARED] > 0)
        shared = TEXT(writer, " shared(%s)", rule_text(writer, OBSERVED_SHARED));
    add_clause(writer, TEXT(writer, is_listed ? "grid(%s)%s%s" : "grid(%s) block(%s)%s", grid,
                            block, shared));
    for (size_t axis = 0; axis < OBSERVED_SHARED; axis++) {
        if (!observed_varies(observed, OBSERVED_BLOCK + axis))
            continue;
        SCOPED_TEXT *name = observed_new_name(observed, TEXT(writer, "threads_%c", "xyz"[axis]));
        add_clause(writer, TEXT(writer, "let(%s=block.%c)", name, "xyz"[axis]));
    }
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

/* Without a launch's data, the allocation of a buffer that is as long as a bound tells that. */
static int64_t timed_value(const struct writer *writer, size_t launch, size_t variable)
{
    const struct observed *observed = writer->observed;
    struct formula itself = formula_variable(variable);
    bool is_guess =
        variable >= observed->first_bound && !captured_has_data(observed->launches[launch].shape);
    for (size_t i = 0; i < observed->signature->count && is_guess; i++)
        if (observed_room(observed, launch, i) &&
            formula_equal(&writer->theory->lengths[i], &itself))
            return MIN(observed_room(observed, launch, i), writer->theory->rules[variable].high);
    return observed->launches[launch].point.at[variable];
}

static void add_timed_shape(struct writer *writer, size_t launch, const struct point *instead,
                            double weight)
{
    const struct observed *observed = writer->observed;
    const char *text = "";
    for (size_t i = 0; i < observed->variable_count; i++) {
        const struct rule *rule = &writer->theory->rules[i];
        int64_t value = instead ? instead->at[i] : timed_value(writer, launch, i);
        bool is_bound = i >= observed->first_bound;
        if (rule->kind == RULE_RANGE
                ? !is_bound || is_stated(writer, i)
                : rule->kind == RULE_PINNED && !is_bound && observed_varies(observed, i))
            text = TEXT(writer, "%s%s%s=%" PRId64, text, *text ? ", " : "", observed->names[i],
                        rule->kind == RULE_PINNED ? value : MAX(value, rule->low));
    }
    /* The tests take these for the usual values. */
    for (size_t i = 0; i < observed->float_count; i++) {
        double low = draft_float_end(writer->draft, i, 0),
               high = draft_float_end(writer->draft, i, 1);
        double value = fmin(fmax(observed_float_at(observed, i, launch), low), high);
        if (low < high)
            text = TEXT(writer, "%s%s%s=%s", text, *text ? ", " : "", float_name(writer, i),
                        float_text(writer, i, value));
    }
    bool has_weight = weight != 1 && signature_find(observed->signature, "weight") < 0;
    if (*text)
        add_clause(writer,
                   TEXT(writer, has_weight ? "at(%s, weight=%.15g)" : "at(%s)", text, weight));
}

/* The launch with the most work that is no shape among the `count` chosen; or observed->count. */
static size_t next_timed(const struct writer *writer, const size_t *chosen, size_t count)
{
    const struct observed *observed = writer->observed;
    size_t next = observed->count;
    for (size_t i = 0; i < observed->count; i++) {
        bool wins =
            next == observed->count || observed->launches[i].work > observed->launches[next].work;
        for (size_t at = 0; at < count && wins; at++)
            wins = !is_same_size(writer, chosen[at], i);
        next = wins ? i : next;
    }
    return next;
}

static void add_timed_shapes(struct writer *writer)
{
    const struct observed *observed = writer->observed;
    size_t chosen[DRAFT_TIMED_SHAPES], count = 0;
    uint64_t weights[DRAFT_TIMED_SHAPES] = {0};
    for (; count < DRAFT_TIMED_SHAPES &&
           (chosen[count] = next_timed(writer, chosen, count)) < observed->count;
         count++)
        for (size_t i = 0; i < observed->count; i++)
            if (is_same_size(writer, chosen[count], i))
                weights[count] += observed->launches[i].shape->launches;
    double total = 0;
    for (size_t i = 0; i < count; i++) {
        double weight = count > 1 ? fmax((double)weights[i], 1) : 1;
        add_timed_shape(writer, chosen[i], NULL, weight);
        total += weight;
    }
    if (writer->draft->larger)
        add_timed_shape(writer, 0, writer->draft->larger, LARGER_WEIGHT * total);
}

static void name_axis(struct writer *writer, size_t axis)
{
    bool in_threads = (writer->sizes & VARIABLE_MASK(axis)) &&
                      !observed_varies(writer->observed, OBSERVED_BLOCK + axis);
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
    struct theory *theory = xmalloc(sizeof *theory);
    *theory = *draft->theory;
    struct writer writer = {draft, draft->observed, theory, theory_sizes(theory, draft->observed),
                            .out = out};
    for (size_t axis = 0; axis < OBSERVED_SHARED; axis++) {
        if (draft->frees_axis[axis])
            theory->rules[axis] = theory_idle_axis(draft->observed, axis);
        if (theory->rules[axis].kind == RULE_RANGE &&
            !(draft->frees_axis[axis] && draft->hides_grid))
            name_axis(&writer, axis);
    }
    add_scalars(&writer);
    add_launches(&writer,
                 draft->lists_launches ? draft->observed->first_bound : OBSERVED_FIRST_SCALAR);
    end_line(&writer);
    add_buffers(&writer);
    end_line(&writer);
    add_geometry(&writer);
    add_timed_shapes(&writer);
    end_line(&writer);
    arena_release(&writer.arena);
    free(theory);
}
