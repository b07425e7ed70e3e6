/* The IR parser's tokens, names and messages. */
#include "compiler/ir/parser.h"

#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

const struct ir_node *ir_parser_fail(struct ir_parser *parser, size_t token, const char *fmt, ...)
{
    if (!parser->failed) {
        const struct ir_token *at = &parser->tokens[token];
        const char *line = at->start;
        while (line > parser->source && line[-1] != '\n')
            line--;
        size_t length = strcspn(line, "\n");
        struct buf why = {0}, quote = {0};
        va_list args;
        va_start(args, fmt);
        buf_vprintf(&why, fmt, args);
        va_end(args);
        text_add_utf8(&quote, line, length < 400 ? length : 400);
        buf_puts(&why, length ? "\n    " : "");
        text_add_printable(&why, buf_str(&quote));
        error_set(parser->err, ERROR_INPUT, "line %u:%zu: %s", at->line,
                  (size_t)(at->start - line) + 1, buf_str(&why));
        buf_release(&why);
        buf_release(&quote);
    }
    parser->failed = true;
    return ir_integer(parser->pool, 1);
}

static size_t number_length(const char *text)
{
    size_t n = 0;
    while (text_is_identifier_char(text[n]) || text[n] == '.' ||
           (n && (text[n] == '-' || text[n] == '+') && tolower((unsigned char)text[n - 1]) == 'e' &&
            text[1] != 'x'))
        n++;
    return n;
}

static size_t token_length(const char *text, enum ir_token_kind *kind)
{
    static const char *const pairs[] = {"<=", ">=", "==", "!=", "&&", "||",
                                        "<<", ">>", "+=", "-=", "**"};
    size_t n = 0;
    if (isdigit((unsigned char)text[text[0] == '.'])) {
        *kind = IR_TOKEN_NUMBER;
        return number_length(text);
    }
    while (text_is_identifier_char(text[n]))
        n++;
    *kind = n ? IR_TOKEN_NAME : IR_TOKEN_SYMBOL;
    if (n)
        return n;
    for (size_t i = 0; i < ARRAY_SIZE(pairs); i++)
        if (text_starts_with(text, pairs[i]))
            return 2;
    return 1;
}

/* The length of the line up to its comment. */
static size_t code_length(const char *text)
{
    size_t n = 0;
    while (text[n] && text[n] != '\n' && text[n] != '#' && !text_starts_with(text + n, "//"))
        n++;
    return n;
}

static bool starts_contract(const struct ir_parser *parser, const char *text)
{
    const char *rest = text_after(text, "contract");
    bool first =
        !parser->token_count || parser->tokens[parser->token_count - 1].kind == IR_TOKEN_END;
    return first && rest && isspace((unsigned char)*rest) && !strchr("=[", *text_skip_space(rest));
}

static void push_token(struct ir_parser *parser, struct ir_token token, size_t length)
{
    token.text = token.kind == IR_TOKEN_END ? "the end of the line"
                                            : ir_pool_text(parser->pool, token.start, length);
    *ARRAY_PUSH(parser->tokens, parser->token_count) = token;
    if (token.kind == IR_TOKEN_SYMBOL && !isgraph((unsigned char)*token.start))
        ir_parser_fail(parser, parser->token_count - 1, "only comments may hold more than ASCII");
}

void ir_parser_scan(struct ir_parser *parser)
{
    struct buf clauses = {0};
    struct ir_token token = {.line = 1};
    const char *text = parser->source;
    for (size_t length; *text; text += length) {
        token.start = text;
        length = 1;
        if (*text == '\n' || *text == ';') {
            token.kind = IR_TOKEN_END;
            if (!token.depth)
                push_token(parser, token, 0);
            token.line += *text == '\n';
        } else if (!code_length(text)) {
            length = strcspn(text, "\n");
        } else if (starts_contract(parser, text)) {
            length = code_length(text);
            buf_add(&clauses, text + strlen("contract"), length - strlen("contract"));
        } else if (!isspace((unsigned char)*text)) {
            length = token_length(text, &token.kind);
            token.depth -= token.depth && (*text == ')' || *text == ']');
            push_token(parser, token, length);
            token.depth += *text == '(' || *text == '[';
        }
    }
    push_token(parser, (struct ir_token){.start = text, .line = token.line}, 0);
    char *trimmed = text_trimmed(buf_str(&clauses), clauses.len);
    parser->ir->clauses = ir_pool_text(parser->pool, trimmed, strlen(trimmed));
    free(trimmed);
    buf_release(&clauses);
}

const struct ir_token *ir_parser_peek(const struct ir_parser *parser, size_t ahead)
{
    size_t at = parser->at + ahead;
    return &parser->tokens[at < parser->token_count && !parser->failed ? at
                                                                       : parser->token_count - 1];
}

bool ir_parser_sees(const struct ir_parser *parser, size_t ahead, const char *text)
{
    return strcmp(ir_parser_peek(parser, ahead)->text, text) == 0;
}

bool ir_parser_accept(struct ir_parser *parser, const char *text)
{
    bool seen = ir_parser_sees(parser, 0, text);
    parser->at += seen;
    return seen;
}

void ir_parser_expect(struct ir_parser *parser, const char *text)
{
    if (!ir_parser_accept(parser, text))
        ir_parser_fail(parser, parser->at, "expected '%s' before '%s'", text,
                       ir_parser_peek(parser, 0)->text);
}

const struct ir_tensor *ir_parser_tensor(const struct ir_parser *parser, const char *name)
{
    for (size_t i = 0; i < parser->ir->tensor_count; i++)
        if (strcmp(parser->ir->tensors[i]->name, name) == 0)
            return parser->ir->tensors[i];
    return NULL;
}

bool ir_parser_knows(const struct ir_parser *parser, const char *name)
{
    for (size_t i = 0; i < parser->binding_count; i++)
        if (strcmp(parser->bindings[i].name, name) == 0)
            return true;
    return ir_parser_tensor(parser, name);
}

const char *ir_parser_new_name(struct ir_parser *parser)
{
    const struct ir_token *token = ir_parser_peek(parser, 0);
    if (token->kind != IR_TOKEN_NAME || text_equal(token->text, "for") ||
        text_equal(token->text, "if"))
        ir_parser_fail(parser, parser->at, "expected a name before '%s'", token->text);
    else if (ir_parser_knows(parser, token->text))
        ir_parser_fail(parser, parser->at, "'%s' is already in use here; choose another name",
                       token->text);
    else
        parser->at++;
    return token->text;
}

void ir_parser_bind(struct ir_parser *parser, const char *name, const struct ir_node *value)
{
    *ARRAY_PUSH(parser->bindings, parser->binding_count) = (struct ir_binding){name, value};
}

enum element ir_parser_type(const char *name)
{
    for (enum element type = 0; type < ELEMENT_COUNT; type++)
        if (strcmp(ir_type_name(type), name) == 0)
            return type;
    return element_find(name);
}
