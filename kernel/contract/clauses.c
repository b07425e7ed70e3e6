/* Reads the clauses of a contract into it. */
#include "base/file.h"
#include "base/text.h"
#include "kernel/contract/internal.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static bool starts_clause(const struct reader *reader);

static int state_once(struct reader *reader, struct position position, const char *what,
                      const char *name)
{
    char *subject = contract_own(reader->contract, xasprintf("%s '%s'", what, name));
    if (strvec_push_unique(&reader->contract->store->stated, subject))
        return 0;
    return contract_fail(reader->err, position, NULL, "%s is stated twice", subject);
}

/* `1e6` is a fine way to write an integer, but `1.5` is not. */
static struct expr *read_number_for(struct reader *reader, bool is_float)
{
    struct position position = reader->position;
    struct expr *expr = reader_formula(reader);
    if (!expr || is_float || !expr->is_float || !reader->contract->signature)
        return expr;
    if (expr->op == OP_LITERAL && expr->value.f == (double)expr->value.i)
        return expr_literal(reader->contract, value_of_int(expr->value.i), false);
    contract_fail(reader->err, position, reader->example, "an integer is needed here");
    return NULL;
}

static bool take_value_separator(struct reader *reader)
{
    struct reader after = *reader;
    if (!reader_take(&after, ",") || after.kind == TOKEN_END || starts_clause(&after))
        return false;
    *reader = after;
    return true;
}

static int read_domain(struct reader *reader, int index, struct position position, bool lists)
{
    struct contract *contract = reader->contract;
    struct variable domain = contract->variables[index];
    bool is_float = element_is_float(domain.element);
    if (state_once(reader, position, "the range of", domain.name) < 0)
        return -1;
    domain.position = position;
    domain.low = domain.high = domain.step = NULL;
    domain.values = NULL;
    domain.value_count = 0;
    struct expr *first = NULL;
    if (index <= CONTRACT_GRID_Z && reader_take(reader, "any")) {
        domain.domain = DOMAIN_ANY;
    } else if (!(first = read_number_for(reader, is_float))) {
        return -1;
    } else if (reader_take(reader, "..")) {
        domain.domain = DOMAIN_RANGE;
        domain.low = first;
        if (!(domain.high = read_number_for(reader, is_float)))
            return -1;
        if (!is_float && reader_take(reader, ":") &&
            !(domain.step = read_number_for(reader, false)))
            return -1;
    } else {
        domain.domain = DOMAIN_VALUES;
        *ARRAY_PUSH(domain.values, domain.value_count) = first;
        while (first && lists && take_value_separator(reader)) {
            first = read_number_for(reader, is_float);
            *ARRAY_PUSH(domain.values, domain.value_count) = first;
        }
        contract_own(contract, domain.values);
        if (!first)
            return -1;
    }
    contract->variables[index] = domain;
    return 0;
}

/* Reads a buffer's name and returns its parameter. With no signature, all names share slot 0. */
static int read_buffer(struct reader *reader)
{
    const struct signature *signature = reader->contract->signature;
    if (reader->kind != TOKEN_NAME)
        return reader_expected(reader, "a buffer's name");
    const char *name = reader_text(reader);
    int index = signature ? signature_find(signature, name) : 0;
    if (!signature || (index >= 0 && signature->parameters[index].is_pointer)) {
        reader_next(reader);
        return index;
    }
    struct buf names = {0};
    for (size_t i = 0; i < signature->count; i++)
        if (signature->parameters[i].is_pointer)
            buf_printf(&names, "%s%s", names.len ? ", " : "", signature->parameters[i].name);
    contract_fail(reader->err, reader->position, reader->example,
                  "'%s' is not a pointer parameter (the kernel has: %s)", name,
                  names.len ? names.data : "none");
    buf_release(&names);
    return -1;
}

static int read_length(struct reader *reader)
{
    struct contract *contract = reader->contract;
    struct position position = reader->position;
    const char *name = reader_text(reader);
    reader->example = "x[m*n], idx[n]=0..m-1 or mask=null";
    int index = read_buffer(reader);
    if (index < 0 || state_once(reader, position, "the length of", name) < 0)
        return -1;
    struct contract_buffer *buffer = &contract->buffers[index];
    buffer->position = position;
    buffer->length = NULL;
    buffer->is_null = reader_take(reader, "=");
    reader_next(reader);
    if (buffer->is_null)
        return 0;
    if (!(buffer->length = read_number_for(reader, false)) || reader_expect(reader, "]") < 0)
        return -1;
    if (!reader_take(reader, "="))
        return 0;
    if (!(buffer->low = reader_formula(reader)))
        return -1;
    buffer->high = reader_take(reader, "..") ? reader_formula(reader) : buffer->low;
    return buffer->high ? 0 : -1;
}

static void set_formula(struct contract *contract, int index, int64_t number)
{
    struct expr *literal = expr_literal(contract, value_of_int(number), false);
    struct variable *variable = &contract->variables[index];
    variable->domain = DOMAIN_VALUES;
    variable->values = contract_own(contract, xmemdup(&literal, sizeof(literal)));
    variable->value_count = 1;
}

static int read_geometry(struct reader *reader, int first)
{
    struct contract *contract = reader->contract;
    int axes = first == CONTRACT_SHARED ? 1 : 3, axis = 0;
    do {
        if (read_domain(reader, first + axis++, reader->position, false) < 0)
            return -1;
    } while (axis < axes && reader_take(reader, ","));
    bool any = axis == 1 && contract->variables[first].domain == DOMAIN_ANY;
    for (; axis < axes; axis++) {
        char *subject = xasprintf("the range of '%s'", contract->variables[first + axis].name);
        if (!strvec_contains(&contract->store->stated, subject)) {
            set_formula(contract, first + axis, 1);
            if (any && contract->signature && contract->signature->reads_grid_axis[axis])
                contract->variables[first + axis].domain = DOMAIN_ANY;
        }
        free(subject);
    }
    return 0;
}

static int read_let(struct reader *reader, int unused __attribute__((unused)))
{
    do {
        struct position position = reader->position;
        int index = reader_variable(reader);
        if (index < 0 || reader_expect(reader, "=") < 0)
            return -1;
        struct expr *definition = read_number_for(reader, false);
        struct variable *variable = &reader->contract->variables[index];
        if (!definition || state_once(reader, position, "the let name", variable->name) < 0)
            return -1;
        if (variable->kind < VARIABLE_LET || strpbrk(variable->name, ".:"))
            return contract_fail(reader->err, position, reader->example,
                                 "let needs a new, plain name, which '%s' is not", variable->name);
        variable->kind = VARIABLE_LET;
        variable->definition = definition;
        variable->position = position;
    } while (reader_take(reader, ","));
    return 0;
}

static int read_where(struct reader *reader, int unused __attribute__((unused)))
{
    struct contract *contract = reader->contract;
    do {
        struct expr *condition = reader_formula(reader);
        if (!condition)
            return -1;
        *ARRAY_PUSH(contract->conditions, contract->condition_count) = condition;
    } while (reader_take(reader, ","));
    return 0;
}

static int read_alias(struct reader *reader, int unused __attribute__((unused)))
{
    struct contract *contract = reader->contract;
    struct position position = reader->position;
    int first = read_buffer(reader), second = -1;
    if (first < 0 || reader_expect(reader, ",") < 0 || (second = read_buffer(reader)) < 0)
        return -1;
    if (first == second && contract->signature)
        return contract_fail(reader->err, position, reader->example, "alias needs two buffers");
    struct contract_alias alias = {first < second ? first : second,
                                   first < second ? second : first};
    for (size_t i = 0; i < contract->alias_count; i++)
        if (!memcmp(&contract->aliases[i], &alias, sizeof(alias)))
            return 0;
    *ARRAY_PUSH(contract->aliases, contract->alias_count) = alias;
    return 0;
}

static int read_constant(struct reader *reader, bool is_float, struct expr **expr)
{
    struct position position = reader->position;
    if (!(*expr = read_number_for(reader, is_float)))
        return -1;
    if ((*expr)->op != OP_LITERAL && reader->contract->signature)
        return contract_fail(reader->err, position, reader->example, "a constant is needed here");
    return 0;
}

static int read_at(struct reader *reader, int unused __attribute__((unused)))
{
    struct contract *contract = reader->contract;
    struct contract_at at = {.weight = 1, .position = reader->position};
    do {
        bool weight = contract_find(contract, "weight") < 0 && reader_take(reader, "weight");
        int index = weight ? 0 : reader_variable(reader);
        struct expr *value = NULL;
        if (index < 0 || reader_expect(reader, "=") < 0 ||
            read_constant(reader, weight || element_is_float(contract->variables[index].element),
                          &value) < 0)
            return -1;
        if (weight)
            at.weight = fmax(value->value.f, 1e-9);
        else
            at.values[index] = value;
    } while (reader_take(reader, ","));
    contract->at_count -= contract->store->inherited_ats;
    contract->store->inherited_ats = 0;
    if (contract->at_count == 64)
        return contract_fail(reader->err, at.position, NULL, "there may be at most 64 at clauses");
    *ARRAY_PUSH(contract->ats, contract->at_count) = at;
    return 0;
}

static int read_tolerance(struct reader *reader, int relative)
{
    struct contract *contract = reader->contract;
    double *tolerance = relative ? &contract->rtol : &contract->atol;
    struct reader after = *reader;
    reader_next(&after);
    if (reader->kind == TOKEN_NAME && reader_at(&after, ",")) {
        int index = read_buffer(reader);
        if (index < 0)
            return -1;
        tolerance = relative ? &contract->buffers[index].rtol : &contract->buffers[index].atol;
        reader_next(reader);
    }
    struct position position = reader->position;
    struct expr *value = NULL;
    if (read_constant(reader, true, &value) < 0)
        return -1;
    if (value->value.f < 0)
        return contract_fail(reader->err, position, reader->example, "a tolerance is not negative");
    *tolerance = value->value.f;
    return 0;
}

/* `flag` is the offset of a bool in struct contract_buffer. */
static int read_property(struct reader *reader, int flag)
{
    do {
        int index = read_buffer(reader);
        if (index < 0)
            return -1;
        *(bool *)((char *)&reader->contract->buffers[index] + flag) = true;
    } while (reader_take(reader, ","));
    return 0;
}

static int read_offsets(struct reader *reader, int unused __attribute__((unused)))
{
    int index = read_buffer(reader);
    if (index < 0 || reader_expect(reader, ",") < 0)
        return -1;
    return (reader->contract->buffers[index].offsets = read_number_for(reader, false)) ? 0 : -1;
}

static int read_inputs(struct reader *reader, int unused __attribute__((unused)))
{
    bool quoted = *reader->start == '"';
    const char *start = reader->start + quoted, *end = strchr(start, quoted ? '"' : ')');
    if (!end || end == start)
        return reader_expected(reader, "a file's name");
    char *name = text_trimmed(start, end - start);
    char *folder = path_dir(file_exists(reader->position.file) ? reader->position.file : ".");
    char *path = *name == '/' ? xstrdup(name) : path_join(folder, name);
    reader->contract->inputs = contract_own(reader->contract, path_absolute(path));
    free(path);
    free(folder);
    free(name);
    reader->end = end + quoted;
    reader_next(reader);
    return 0;
}

#define PROPERTY(name) read_property, offsetof(struct contract_buffer, name)

static const struct clause {
    const char *name, *example;
    int (*read)(struct reader *reader, int argument);
    int argument;
} clauses[] = {
    {"grid", "grid((n+255)/256) or grid(any)", read_geometry, CONTRACT_GRID_X},
    {"block", "block(16, 16)", read_geometry, CONTRACT_BLOCK_X},
    {"shared", "shared(block.x*sizeof(float))", read_geometry, CONTRACT_SHARED},
    {"let", "let(rows=grid.y*16)", read_let},
    {"where", "where(m%4==0)", read_where},
    {"alias", "alias(in, out)", read_alias},
    {"at", "at(m=512, n=512)", read_at},
    {"rtol", "rtol(1e-4) or rtol(y, 1e-3)", read_tolerance, true},
    {"atol", "atol(1e-5) or atol(y, 1e-3)", read_tolerance, false},
    {"exact", "exact(y)", PROPERTY(exact)},
    {"sorted", "sorted(x)", PROPERTY(sorted)},
    {"permutation", "permutation(p)", PROPERTY(permutation)},
    {"sum", "sum(partials)", PROPERTY(sum)},
    {"scratch", "scratch(tmp)", PROPERTY(scratch)},
    {"offsets", "offsets(rowptr, nnz)", read_offsets},
    {"hint", "offsets(rowptr, nnz) hint(rowptr)", PROPERTY(hint)},
    {"inputs", "inputs(make_graph.c)", read_inputs},
};

static const struct clause *find_clause(const struct reader *reader)
{
    for (size_t i = 0; i < ARRAY_SIZE(clauses); i++)
        if (reader_at(reader, clauses[i].name))
            return &clauses[i];
    return NULL;
}

static bool starts_clause(const struct reader *reader)
{
    struct reader after = *reader;
    reader_next(&after);
    return reader->kind == TOKEN_NAME && (reader_at(&after, "=") || reader_at(&after, "[") ||
                                          (reader_at(&after, "(") && find_clause(reader)));
}

static int unknown_clause(const struct reader *reader)
{
    const char *name = reader_text(reader);
    const struct clause *nearest = clauses;
    for (size_t i = 1; i < ARRAY_SIZE(clauses); i++)
        if (text_distance(name, clauses[i].name) < text_distance(name, nearest->name))
            nearest = &clauses[i];
    bool close = text_distance(name, nearest->name) <= 2;
    return contract_fail(reader->err, reader->position, close ? nearest->example : reader->example,
                         "there is no clause called '%.60s'", name);
}

static int read_clause(struct reader *reader)
{
    reader->example = "n=1..4096 x[n] grid((n+255)/256) block(256)";
    if (reader->kind != TOKEN_NAME)
        return reader_expected(reader, "a clause");
    struct reader after = *reader;
    reader_next(&after);
    if (reader_take(&after, "(")) {
        const struct clause *clause = find_clause(reader);
        if (!clause)
            return unknown_clause(reader);
        *reader = after;
        reader->example = clause->example;
        return clause->read(reader, clause->argument) < 0 ? -1 : reader_expect(reader, ")");
    }
    if (reader_at(&after, "["))
        return read_length(reader);
    if (!reader_take(&after, "="))
        return reader_expected(
            &after, contract_own(reader->contract,
                                 xasprintf("'=', '[' or '(' after '%.60s'", reader_text(reader))));
    if (reader_at(&after, "null") || reader_at(&after, "nullptr") || reader_at(&after, "NULL"))
        return read_length(reader);
    reader->example = "n=1..4096, n=64..4096:64, n=128,256 or lda=k";
    struct position position = reader->position;
    int index = reader_variable(reader);
    reader_next(reader);
    return index < 0 ? -1 : read_domain(reader, index, position, true);
}

/* A name that a clause defines hides a constant of the source, even in the clauses before it. */
static void declare_names(struct reader reader)
{
    const struct signature *signature = reader.contract->signature;
    while (signature && reader.kind != TOKEN_END) {
        struct reader name = reader;
        reader_next(&reader);
        if (name.kind == TOKEN_NAME && reader_at(&reader, "=") && !reader_at(&name, "weight") &&
            signature_find(signature, reader_text(&name)) < 0)
            reader_variable(&name);
    }
}

int contract_add(struct contract *contract, const char *text, struct position start,
                 struct error *err)
{
    start.file = contract_own(contract, xstrdup(start.file ? start.file : "contract"));
    if (!contract->store->start.file || !contract->store->stated.count)
        contract->store->start = start;
    if (strlen(text) > CONTRACT_MAX_TEXT)
        return contract_fail(err, start, NULL, "a contract may have at most %d bytes",
                             CONTRACT_MAX_TEXT);
    struct reader reader;
    reader_init(&reader, contract, text, start, err);
    declare_names(reader);
    while (reader.kind != TOKEN_END)
        if (!reader_take(&reader, ",") && !reader_take(&reader, ";") && read_clause(&reader) < 0)
            return -1;
    return 0;
}

void contract_begin_override(struct contract *contract)
{
    strvec_release(&contract->store->stated);
    contract->store->inherited_ats = contract->at_count;
}

int contract_check_syntax(const char *text, struct position start, struct error *err)
{
    struct contract contract;
    contract_init(&contract, NULL);
    int status = contract_add(&contract, text, start, err);
    contract_release(&contract);
    return status;
}
