/* Reads just enough of C's tokens to see a constant, and the operator and name before it. */
#include "eval/data/clues.h"

#include "base/text.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_SIZES = 48,
    MAX_VALUES = 16,
    MAX_PINS = 256,
};
/* Larger constants usually stand for infinity, as in a running maximum that starts at -1e30. */
#define LARGEST_ORDINARY 1e8

struct scanner {
    struct clues *clues;
    const char *name; /* the identifier before the operator, or NULL */
    size_t name_length;
    char sign[4]; /* the punctuation since the last word, without brackets */
    unsigned statement;
    struct clues before; /* each source has room of its own, so only the counts matter */
};

static void add_size(struct clues *clues, int64_t size, size_t most)
{
    for (size_t i = 0; i < clues->size_count; i++)
        if (clues->sizes[i] == size)
            return;
    if (size > 2 && size < INT64_MAX && clues->size_count < most)
        *ARRAY_PUSH(clues->sizes, clues->size_count) = size;
}

void clues_add_size(struct clues *clues, int64_t size)
{
    add_size(clues, size, MAX_SIZES);
}

static void add_value(struct clues *clues, double value, size_t most)
{
    for (size_t i = 0; i < clues->value_count; i++)
        if (clues->values[i] == value)
            return;
    if (value != 0 && value != 1 && value != 2 && isfinite(value) && clues->value_count < most)
        *ARRAY_PUSH(clues->values, clues->value_count) = value;
}

/* Reads a constant such as 4096, 1e6, 1 << 20 or 512 * 1024, and returns what follows it. */
static const char *read_constant(const char *text, double *value)
{
    char *end;
    *value = strtod(text, &end);
    for (;;) {
        end += strspn(end, "uUlLfF");
        const char *next = text_skip_space(end);
        bool shift = text_starts_with(next, "<<");
        const char *operand = text_skip_space(next + (shift ? 2 : *next == '*'));
        if (operand == next || !isdigit((unsigned char)*operand))
            return end;
        double factor = strtod(operand, &end);
        *value *= shift ? exp2(fmin(factor, 63)) : factor;
    }
}

static void add_pin(struct scanner *scanner, const char *relation, double value, bool is_float)
{
    double step = is_float ? fmax(fabs(value) / 64, 0x1p-20) : 1;
    if (!scanner->name || text_equal(relation, "%") ||
        scanner->clues->pin_count == scanner->before.pin_count + MAX_PINS)
        return;
    value += text_equal(relation, ">") ? step : text_equal(relation, "<") ? -step : 0;
    *ARRAY_PUSH(scanner->clues->pins, scanner->clues->pin_count) =
        (struct clue_pin){xmemdup(scanner->name, scanner->name_length), value, scanner->statement};
}

static const char *take_constant(struct scanner *scanner, const char *text)
{
    double value;
    const char *end = read_constant(text, &value);
    bool is_float = !text_starts_with(text, "0x") && strcspn(text, ".e") < (size_t)(end - text);
    bool negated = text_ends_with(scanner->sign, "-");
    if (negated)
        scanner->sign[strlen(scanner->sign) - 1] = '\0';
    bool compared = TEXT_MATCHES(scanner->sign, "[=<>!]=", "[<>%]");

    /* A large constant that is only named may still be a threshold. */
    if ((compared || value > 100) && value < 0x1p62 && value == floor(value))
        add_size(scanner->clues, (int64_t)value, scanner->before.size_count + MAX_SIZES);
    bool is_limit = compared && !negated && scanner->sign[0] != '<' && value < 1e30;
    if ((is_float || (compared && value > 8)) && (value <= LARGEST_ORDINARY || is_limit))
        add_value(scanner->clues, value, scanner->before.value_count + MAX_VALUES);
    if (compared)
        add_pin(scanner, scanner->sign, negated ? -value : value, is_float);
    scanner->name = NULL;
    return end;
}

const char *clues_skip_comments(const char *text)
{
    for (const char *end;; text = end) {
        text = text_skip_space(text);
        if (text_starts_with(text, "//"))
            end = strchrnul(text, '\n');
        else if (text_starts_with(text, "/*"))
            end = (end = strstr(text + 2, "*/")) ? end + 2 : strchr(text, '\0');
        else
            return text;
    }
}

void clues_read_source(struct clues *clues, const char *source)
{
    struct scanner scanner = {clues, .before = *clues};
    for (const char *at = source; *(at = clues_skip_comments(at));) {
        if (isdigit((unsigned char)at[*at == '.'])) {
            at = take_constant(&scanner, at);
        } else if (text_is_identifier_char(*at)) {
            for (scanner.name = at; text_is_identifier_char(*at);)
                at++;
            scanner.name_length = (size_t)(at - scanner.name);
        } else {
            scanner.statement += strchr(";{}", *at) != NULL;
            if (!strchr("()", *at) && strlen(scanner.sign) + 1 < sizeof(scanner.sign))
                scanner.sign[strlen(scanner.sign)] = *at;
            at++;
            continue;
        }
        memset(scanner.sign, 0, sizeof(scanner.sign));
    }
}

int clues_pin(const struct clues *clues, size_t first, size_t end, const struct contract *contract,
              double pins[CONTRACT_MAX_VARIABLES])
{
    int weight = 0;
    for (size_t i = 0; i < CONTRACT_MAX_VARIABLES; i++)
        pins[i] = NAN;
    for (size_t i = first; i < end; i++) {
        int variable = contract_find(contract, clues->pins[i].name);
        if (variable < 0)
            continue;
        weight += element_is_float(contract->variables[variable].element) ? 2 : 1;
        pins[variable] = clues->pins[i].value;
    }
    return weight;
}

void clues_release(struct clues *clues)
{
    for (size_t i = 0; i < clues->pin_count; i++)
        free(clues->pins[i].name);
    free(clues->pins);
    free(clues->sizes);
    free(clues->values);
    *clues = (struct clues){0};
}
