/* Reads the tokens and formulas of a contract. */
#include "base/text.h"
#include "kernel/contract/internal.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_NESTING = 64,
    MAX_FORMULA_NODES = 512
};

static const char no_break_space[] = "\xc2\xa0";

static bool starts_name(char c)
{
    return text_is_identifier_char(c) && !isdigit((unsigned char)c);
}

/* A name takes in its namespaces and fields: "limits::tile", "grid.x", "filter.taps[2]". */
static const char *name_end(const char *p)
{
    bool has_field = false;
    for (;;) {
        while (text_is_identifier_char(*p) && !text_starts_with(p, no_break_space))
            p++;
        size_t digits = *p == '[' ? strspn(p + 1, "0123456789") : 0;
        if (*p == '.' && starts_name(p[1])) {
            has_field = true;
            p++;
        } else if (p[0] == ':' && p[1] == ':' && starts_name(p[2])) {
            p += 2;
        } else if (has_field && digits && p[digits + 1] == ']') {
            p += digits + 2;
        } else {
            return p;
        }
    }
}

static const char *number_end(const char *p)
{
    bool hex = p[0] == '0' && tolower((unsigned char)p[1]) == 'x';
    for (p++;; p++) {
        bool sign = (*p == '-' || *p == '+') && !hex && tolower((unsigned char)p[-1]) == 'e';
        if (!isalnum((unsigned char)*p) && *p != '\'' && !sign && (*p != '.' || p[1] == '.'))
            return p;
    }
}

static size_t symbol_length(const char *p)
{
    static const char *const pairs[] = {"..", "||", "&&", "==", "!=", "<=", ">=", "<<", ">>"};
    if (text_starts_with(p, "..."))
        return 3;
    for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
        if (text_starts_with(p, pairs[i]))
            return 2;
    size_t length = 1;
    while ((p[length] & 0xc0) == 0x80)
        length++;
    return length;
}

void reader_next(struct reader *reader)
{
    const char *p = reader->end;
    while (isspace((unsigned char)*p) || text_starts_with(p, no_break_space))
        p += *p == no_break_space[0] ? 2 : 1;
    for (const char *q = reader->start; q < p; q++) {
        reader->position.column = *q == '\n' ? 1 : reader->position.column + 1;
        reader->position.line += *q == '\n';
    }
    reader->start = reader->end = p;
    if (!*p) {
        reader->kind = TOKEN_END;
    } else if (isdigit((unsigned char)p[*p == '.'])) {
        reader->kind = TOKEN_NUMBER;
        reader->end = number_end(p);
    } else if (starts_name(*p)) {
        reader->kind = TOKEN_NAME;
        reader->end = name_end(p);
    } else {
        reader->kind = *p & 0x80 ? TOKEN_BAD : TOKEN_SYMBOL;
        reader->end = p + symbol_length(p);
    }
}

void reader_init(struct reader *reader, struct contract *contract, const char *text,
                 struct position start, struct error *err)
{
    *reader = (struct reader){
        .contract = contract, .err = err, .start = text, .end = text, .position = start};
    reader_next(reader);
}

bool reader_at(const struct reader *reader, const char *text)
{
    size_t length = reader->end - reader->start;
    return strlen(text) == length && !memcmp(reader->start, text, length);
}

bool reader_take(struct reader *reader, const char *text)
{
    if (!reader_at(reader, text))
        return false;
    reader_next(reader);
    return true;
}

char *reader_text(const struct reader *reader)
{
    return contract_own(reader->contract, xmemdup(reader->start, reader->end - reader->start));
}

int reader_expected(const struct reader *reader, const char *what)
{
    if (reader->kind == TOKEN_END)
        return contract_fail(reader->err, reader->position, reader->example,
                             "expected %s, but the clauses end here", what);
    return contract_fail(reader->err, reader->position, reader->example,
                         "expected %s, found '%.60s'%s", what, reader_text(reader),
                         reader->kind == TOKEN_BAD ? ", which is not ASCII" : "");
}

int reader_expect(struct reader *reader, const char *text)
{
    if (reader_take(reader, text))
        return 0;
    return reader_expected(reader, contract_own(reader->contract, xasprintf("'%s'", text)));
}

static struct expr *refuse(const struct reader *reader, struct position position, const char *why,
                           const char *subject)
{
    contract_fail(reader->err, position, reader->example, "'%.60s' %s", subject, why);
    return NULL;
}

static struct expr *read_number(struct reader *reader)
{
    char *text = reader_text(reader), *to = text, *end;
    for (const char *from = text; *from; from++)
        if (*from != '\'')
            *to++ = *from;
    *to = '\0';
    bool is_float = !strpbrk(text, "xX") && strpbrk(text, ".eE");
    errno = 0;
    struct value value = is_float
                             ? value_of_float(strtod(text, &end))
                             : value_of_int(strtoll(text, &end, strpbrk(text, "xX") ? 16 : 10));
    if (end[strspn(end, is_float ? "fFlL" : "uUlL")])
        return refuse(reader, reader->position, "is not a number", text);
    if (is_float ? !isfinite(value.f) : errno == ERANGE)
        return refuse(reader, reader->position, "is too large", text);
    reader_next(reader);
    return expr_literal(reader->contract, value, is_float);
}

static const char *find_constant(const struct contract *contract, const char *name)
{
    const struct signature *signature = contract->signature;
    for (size_t i = 0; signature && i < signature->constant_count; i++)
        if (!strcmp(signature->constants[i].name, name))
            return signature->constants[i].formula;
    return NULL;
}

static struct expr *expand_constant(const struct reader *reader, struct position position,
                                    const char *name, const char *formula)
{
    struct reader inner;
    reader_init(&inner, reader->contract, formula, position, NULL);
    inner.depth = reader->depth + 4;
    inner.in_constant = true;
    struct expr *expr = reader_formula(&inner);
    if (expr && inner.kind == TOKEN_END && expr->op == OP_LITERAL)
        return expr;
    return refuse(reader, position, "has no value that Gaia can compute; write the number", name);
}

int reader_variable(struct reader *reader)
{
    struct contract *contract = reader->contract;
    if (reader->kind != TOKEN_NAME)
        return reader_expected(reader, "a name");
    const char *name = reader_text(reader);
    struct position position = reader->position;
    reader_next(reader);
    int variable = contract_find(contract, name);
    if (variable >= 0)
        return variable;
    int index = contract->signature ? signature_find(contract->signature, name) : -1;
    const struct parameter *parameter = index < 0 ? NULL : &contract->signature->parameters[index];
    if (parameter && parameter->is_pointer)
        return contract_fail(reader->err, position, "x[n] for a length, x[n]=0..1 for its values",
                             "'%s' is a pointer, not a number", name);
    if (parameter)
        return contract_fail(reader->err, position, "size.x=1..64",
                             "'%s' is a struct, and each field has its own range", name);
    variable = contract_add_variable(contract, name, VARIABLE_FREE, position);
    if (variable < 0)
        return contract_fail(reader->err, position, NULL, "a contract may have at most %d names",
                             CONTRACT_MAX_VARIABLES);
    return variable;
}

/* Reads the words of a type, up to `close`. Returns NULL if they are not just words. */
static char *read_type(struct reader *reader, const char *close)
{
    struct buf type = {0};
    for (; reader->kind == TOKEN_NAME || (!type.len && reader_at(reader, "*"));
         reader_next(reader)) {
        const char *word = reader_text(reader);
        if (text_starts_with(word, "std::"))
            word += strlen("std::");
        buf_printf(&type, "%s%s", type.len && type.data[type.len - 1] != '*' ? " " : "", word);
    }
    char *text = contract_own(reader->contract, buf_detach(&type));
    return *text && reader_take(reader, close) ? text : NULL;
}

static struct expr *read_sizeof(struct reader *reader, struct position position)
{
    struct contract *contract = reader->contract;
    const char *type = reader_take(reader, "(") ? read_type(reader, ")") : NULL;
    if (!type) {
        reader_expected(reader, "a type in brackets");
        return NULL;
    }
    const char *name = contract_own(contract, xasprintf("sizeof(%s)", type));
    const char *formula = find_constant(contract, name);
    if (formula)
        return expand_constant(reader, position, name, formula);
    enum element element = element_find(type);
    if (element == ELEMENT_COUNT && contract->signature)
        return refuse(reader, position, "is not known; write the number, or sizeof(*BUFFER)", name);
    int64_t size = element == ELEMENT_COUNT ? 1 : (int64_t)element_size(element);
    return expr_literal(contract, value_of_int(size), false);
}

static struct expr *read_call(struct reader *reader, const char *name)
{
    struct contract *contract = reader->contract;
    struct expr *a = reader_formula(reader), *b = NULL;
    if (!a || reader_expect(reader, ",") < 0 || !(b = reader_formula(reader)) ||
        reader_expect(reader, ")") < 0)
        return NULL;
    if (strcmp(name, "ceil_div"))
        return expr_make(contract, strcmp(name, "min") ? OP_MAX : OP_MIN, a, b, NULL);
    struct expr *one = expr_literal(contract, value_of_int(1), false);
    struct expr *less = expr_make(contract, OP_SUB, b, one, NULL);
    return expr_make(contract, OP_DIV, expr_make(contract, OP_ADD, a, less, NULL), b, NULL);
}

static struct expr *read_name(struct reader *reader)
{
    struct contract *contract = reader->contract;
    struct position position = reader->position;
    const char *name = reader_text(reader), *formula = find_constant(contract, name);
    const char *bare = text_starts_with(name, "std::") ? name + strlen("std::") : name;
    struct reader after = *reader;
    reader_next(&after);
    if ((!strcmp(bare, "min") || !strcmp(bare, "max") || !strcmp(bare, "ceil_div")) &&
        reader_take(&after, "(")) {
        *reader = after;
        return read_call(reader, bare);
    }
    bool is_variable = !reader->in_constant && contract_find(contract, name) >= 0;
    if (!strcmp(name, "true") || !strcmp(name, "false"))
        formula = *name == 't' ? "1" : "0";
    if (!strcmp(name, "sizeof") || (formula && !is_variable)) {
        *reader = after;
        return formula ? expand_constant(reader, position, name, formula)
                       : read_sizeof(reader, position);
    }
    if (reader_at(&after, "(") && after.start == reader->end)
        return refuse(reader, position, "is no function; there are min, max and ceil_div", name);
    int variable = reader->in_constant ? -1 : reader_variable(reader);
    return variable < 0 ? NULL : expr_variable(contract, variable);
}

/* Takes "(TYPE)" or "static_cast<TYPE>" if it is next, and returns the type's element. */
static enum element take_cast(struct reader *reader)
{
    struct reader after = *reader;
    const char *type = NULL;
    if (reader_take(&after, "("))
        type = read_type(&after, ")");
    else if (reader_take(&after, "static_cast") && reader_take(&after, "<"))
        type = read_type(&after, ">");
    if (!type || contract_find(reader->contract, type) >= 0 || element_find(type) == ELEMENT_COUNT)
        return ELEMENT_COUNT;
    *reader = after;
    return element_find(type);
}

static struct expr *combine(struct reader *reader, struct position position, enum op op,
                            struct expr *a, struct expr *b, struct expr *c)
{
    bool wants_ints = op == OP_MOD || op == OP_SHL || op == OP_SHR || op == OP_COMPLEMENT ||
                      (op >= OP_BIT_OR && op <= OP_BIT_AND);
    if (wants_ints && (a->is_float || (b && b->is_float)))
        return refuse(reader, position, "needs integers", operators[op].text);
    struct expr *expr = expr_make(reader->contract, op, a, b, c);
    if (!expr->uses && expr->op != OP_LITERAL)
        return refuse(reader, position, "divides by zero or overflows", operators[op].text);
    return expr;
}

static struct expr *read_operand(struct reader *reader);

static struct expr *read_unary(struct reader *reader)
{
    struct position position = reader->position;
    enum element cast = take_cast(reader);
    enum op op = cast == ELEMENT_COUNT    ? OP_LITERAL
                 : element_is_float(cast) ? OP_TO_FLOAT
                                          : OP_TO_INT;
    for (enum op unary = OP_NEGATE; unary <= OP_COMPLEMENT && op == OP_LITERAL; unary++)
        if (reader_take(reader, operators[unary].text))
            op = unary;
    if (op != OP_LITERAL || reader_take(reader, "+")) {
        struct expr *a = read_operand(reader);
        return a && op != OP_LITERAL ? combine(reader, position, op, a, NULL, NULL) : a;
    }
    if (reader_take(reader, "(")) {
        struct expr *inner = reader_formula(reader);
        return inner && reader_expect(reader, ")") == 0 ? inner : NULL;
    }
    if (reader->kind == TOKEN_NUMBER || reader->kind == TOKEN_NAME)
        return reader->kind == TOKEN_NAME ? read_name(reader) : read_number(reader);
    reader_expected(reader, "a number or a formula");
    return NULL;
}

/* All recursion passes through here or reader_formula(), so both keep the limits. */
static struct expr *within_limits(struct reader *reader, struct expr *(*read)(struct reader *))
{
    struct position position = reader->position;
    bool room = reader->depth < MAX_NESTING &&
                reader->contract->store->block_count < (size_t)4 * CONTRACT_MAX_TEXT;
    reader->depth++;
    struct expr *expr = room ? read(reader) : NULL;
    reader->depth--;
    if (room && (!expr || expr->weight <= MAX_FORMULA_NODES))
        return expr;
    contract_fail(reader->err, position, NULL, "this formula is too long or too deeply nested");
    return NULL;
}

static struct expr *read_operand(struct reader *reader)
{
    return within_limits(reader, read_unary);
}

static struct expr *read_binary(struct reader *reader, int least_precedence)
{
    struct expr *left = read_operand(reader);
    while (left && left->weight <= MAX_FORMULA_NODES) {
        enum op op = OP_OR;
        while (op <= OP_MOD && !reader_at(reader, operators[op].text))
            op++;
        if (op > OP_MOD || operators[op].precedence < least_precedence)
            break;
        struct position position = reader->position;
        reader_next(reader);
        struct expr *right = read_binary(reader, operators[op].precedence + 1);
        left = right ? combine(reader, position, op, left, right, NULL) : NULL;
    }
    return left;
}

static struct expr *read_conditional(struct reader *reader)
{
    struct expr *a = read_binary(reader, 1), *b = NULL, *c = NULL;
    struct position position = reader->position;
    if (!a || !reader_take(reader, "?"))
        return a;
    if (!(b = reader_formula(reader)) || reader_expect(reader, ":") < 0 ||
        !(c = reader_formula(reader)))
        return NULL;
    return combine(reader, position, OP_CHOOSE, a, b, c);
}

struct expr *reader_formula(struct reader *reader)
{
    return within_limits(reader, read_conditional);
}
