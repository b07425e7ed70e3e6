#include "kernel/algebra/reader.h"

#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* These bound the stack that any walk over an expression needs. */
enum {
    MAX_NESTING = 200,
    MAX_WEIGHT = 8000
};

static bool starts_name(char c)
{
    return text_is_identifier_char(c) && !isdigit((unsigned char)c);
}

static const char *name_end(const char *p)
{
    bool has_field = false;
    for (;;) {
        while (text_is_identifier_char(*p))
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

static const char *symbol_end(const char *p)
{
    static const char *const longer[] = {
        "...", "..", "||", "&&", "==", "!=", "<=", ">=", "<<", ">>", "+=", "-=", "**"};
    for (size_t i = 0; i < ARRAY_SIZE(longer); i++)
        if (text_starts_with(p, longer[i]))
            return p + strlen(longer[i]);
    for (p++; (*p & 0xc0) == 0x80;)
        p++;
    return p;
}

static const char *skip_space(const struct reader *reader, const char *p)
{
    for (;;) {
        if (reader->reads_ir && (*p == '#' || text_starts_with(p, "//")))
            p += strcspn(p, "\n");
        else if (text_starts_with(p, "\xc2\xa0")) /* a no-break space, as web pages give */
            p += 2;
        else if (isspace((unsigned char)*p) &&
                 (*p != '\n' || !reader->reads_ir || reader->brackets))
            p++;
        else
            return p;
    }
}

const char *reader_next(struct reader *reader)
{
    const char *left = reader->token, *p = skip_space(reader, reader->end);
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
        reader->kind = reader->reads_ir && strchr("\n;", *p) ? TOKEN_LINE_END : TOKEN_SYMBOL;
        reader->end = symbol_end(p);
        reader->brackets += (*p == '(' || *p == '[') - (*p == ')' || *p == ']');
    }
    reader->token = arena_own(reader->arena, xmemdup(p, reader->end - p));
    return left;
}

void reader_start(struct reader *reader, const char *text, struct position position)
{
    reader->start = reader->end = text;
    reader->position = position;
    reader_next(reader);
}

bool reader_at(const struct reader *reader, const char *token)
{
    return !strcmp(reader->token, token);
}

bool reader_before(const struct reader *reader, const char *token)
{
    struct reader after = *reader;
    reader_next(&after);
    return reader_at(&after, token);
}

bool reader_take(struct reader *reader, const char *token)
{
    return reader_at(reader, token) && reader_next(reader);
}

void reader_expect(struct reader *reader, const char *token)
{
    if (!reader_take(reader, token))
        reader_expected(reader, arena_printf(reader->arena, "'%s'", token));
}

struct expr *reader_fail(struct reader *reader, struct position position, const char *fmt, ...)
{
    if (!reader->fault) {
        struct buf fault = {0};
        va_list args;
        va_start(args, fmt);
        buf_vprintf(&fault, fmt, args);
        va_end(args);
        if (reader->example)
            buf_printf(&fault, "\n  example: %s", reader->example);
        reader->fault = arena_own(reader->arena, buf_detach(&fault));
        reader->fault_position = position;
        reader_start(reader, "", position);
    }
    return reader_literal(reader, value_of_int(1), false);
}

struct expr *reader_expected(struct reader *reader, const char *what)
{
    if (reader->kind <= TOKEN_LINE_END)
        return reader_fail(reader, reader->position, "expected %s, but %s", what,
                           reader->reads_ir ? "the line ends; only an open bracket continues one"
                                            : "the clauses end here");
    return reader_fail(reader, reader->position, "expected %s, found '%.60s'%s", what,
                       reader->token, *reader->token & 0x80 ? ", which is not ASCII" : "");
}

struct expr *reader_make(struct reader *reader, struct expr head, struct expr *const *args)
{
    head.weight = 1;
    for (size_t i = 0; i < head.count; i++)
        head.weight += args[i]->weight;
    if (head.weight > MAX_WEIGHT)
        return reader_fail(reader, head.position, "this expression is too long");
    if (head.count)
        head.args = arena_own(reader->arena, xmemdup(args, head.count * sizeof(*args)));
    struct expr *expr = arena_own(reader->arena, xmemdup(&head, sizeof(head)));
    return reader->bind ? reader->bind(reader, expr) : expr;
}

struct expr *reader_literal(struct reader *reader, struct value value, bool is_float)
{
    struct expr head = {is_float ? IR_NUMBER : IR_INTEGER, .value = value,
                        .position = reader->position, .is_float = is_float};
    return reader_make(reader, head, NULL);
}

static struct expr *read_number(struct reader *reader)
{
    char *text = arena_own(reader->arena, xstrdup(reader->token)), *to = text, *end;
    for (const char *from = text; *from; from++)
        if (*from != '\'')
            *to++ = *from;
    *to = '\0';
    errno = 0;
    struct value value = value_of_int(strtoll(text, &end, strpbrk(text, "xX") ? 16 : 10));
    bool is_float = end[strspn(end, "uUlL")] || (errno == ERANGE && reader->reads_ir);
    if (is_float)
        value = value_of_float(strtod(text, &end));
    if (end[strspn(end, is_float ? "fFlL" : "uUlL")])
        return reader_fail(reader, reader->position, "'%.60s' is not a number", text);
    if (!reader->reads_ir && (is_float ? !isfinite(value.f) : errno == ERANGE))
        return reader_fail(reader, reader->position, "'%.60s' is too large", text);
    struct expr *literal = reader_literal(reader, value, is_float);
    reader_next(reader);
    return literal;
}

static struct expr *read_name(struct reader *reader)
{
    struct expr head = {IR_SCALAR, reader->token, .position = reader->position}, **args = NULL;
    reader_next(reader);
    const char *closing = reader_take(reader, "(") ? ")" : reader_take(reader, "[") ? "]" : NULL;
    if (!closing)
        return reader_make(reader, head, NULL);
    head.op = *closing == ')' ? IR_CALL : IR_LOAD;
    for (bool more = !reader_at(reader, closing); more; more = reader_take(reader, ","))
        *ARRAY_PUSH(args, head.count) = reader_expression(reader);
    if (head.op == IR_CALL && reader_take(reader, ":")) {
        head.op = IR_REDUCE;
        *ARRAY_PUSH(args, head.count) = reader_expression(reader);
    }
    reader_expect(reader, closing);
    return reader_make(reader, head, arena_own(reader->arena, args));
}

static struct expr *read_operand(struct reader *reader)
{
    struct expr *expr = reader->read_own ? reader->read_own(reader) : NULL;
    if (expr)
        return expr;
    if (reader->kind == TOKEN_NUMBER || reader->kind == TOKEN_NAME)
        return reader->kind == TOKEN_NAME ? read_name(reader) : read_number(reader);
    struct expr head = {operator_find(reader->token, 1), .count = 1, .position = reader->position};
    if (head.op || reader_at(reader, "+")) {
        reader_next(reader);
        expr = reader_binary(reader, BINDS_UNARY);
        return head.op ? reader_make(reader, head, &expr) : expr;
    }
    if (!reader_take(reader, "("))
        return reader_expected(reader, "a number or a formula");
    expr = reader_expression(reader);
    expr->is_bracketed = true;
    reader_expect(reader, ")");
    return expr;
}

struct expr *reader_binary(struct reader *reader, int least)
{
    if (reader->depth >= MAX_NESTING)
        return reader_fail(reader, reader->position, "this expression is nested too deeply");
    reader->depth++;
    struct expr *args[3] = {read_operand(reader)};
    while (reader->kind == TOKEN_SYMBOL) {
        enum ir_op op = reader_at(reader, "?") ? IR_SELECT : operator_find(reader->token, 2);
        struct expr head = {op, .count = op_table[op].operands, .position = reader->position};
        if (reader_at(reader, "**") && reader->reads_ir)
            reader_fail(reader, reader->position, "a power is pow(x, y)");
        if (!op || op_table[op].precedence < least)
            break;
        reader_next(reader);
        args[1] = reader_binary(reader, op == IR_SELECT ? 0 : op_table[op].precedence + 1);
        if (op == IR_SELECT) {
            reader_expect(reader, ":");
            args[2] = reader_expression(reader);
        }
        args[0] = reader_make(reader, head, args);
    }
    reader->depth--;
    return args[0];
}

struct expr *reader_expression(struct reader *reader)
{
    return reader_binary(reader, BINDS_CHOICE);
}
