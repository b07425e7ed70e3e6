#include "builder/selection.h"

#include "base/file.h"
#include "base/text.h"
#include "kernel/recorded.h"

#include <stdlib.h>
#include <string.h>

#define MAX_FILE_BYTES ((size_t)256 << 20)

/* CMake cannot tell a function where it was called, so the text is sought in the list file. */
static struct statement statement_of_name(const struct named_kernel *named)
{
    struct statement statement = {xstrdup(named->clauses),
                                  {named->origin ? named->origin : "GAIA_KERNELS", 1, 1}};
    SCOPED(buf) text = {0};
    if (named->origin && *named->clauses)
        (void)file_read_text(named->origin, MAX_FILE_BYTES, &text, NULL);
    for (char *c = text.data; c && (c = strchr(c, '\t'));)
        *c = ' ';
    SCOPED_TEXT *flat = xstrdup(buf_str(&text));
    for (char *c = flat; (c = strchr(c, '\n'));)
        *c = ' ';
    const char *found = strstr(flat, named->clauses);
    if (found && text.len) {
        memcpy(statement.clauses, text.data + (found - flat), strlen(named->clauses));
    } else {
        found = strstr(flat, "gaia_optimize_kernel");
        found = found && strstr(found, named->name) ? strstr(found, named->name) : found;
    }
    for (size_t i = 0; found && flat + i < found; i++) {
        statement.start.line += text.data[i] == '\n';
        statement.start.column = text.data[i] == '\n' ? 1 : statement.start.column + 1;
    }
    return statement;
}

int selection_check_syntax(const struct order *order, struct error *err)
{
    SCOPED(marks) marks = {0};
    int status = file_exists(order->source) ? marks_read(&marks, order->source, err) : 0;
    for (size_t i = 0; i < marks.count && status == 0; i++)
        status = contract_check_syntax(
            marks.items[i].clauses, (struct position){order->source, marks.items[i].line, 1}, err);
    struct named_kernel named;
    for (size_t at = 0; status == 0 && manifest_next(&order->manifest, &at, &named);) {
        struct statement statement = statement_of_name(&named);
        status = contract_check_syntax(statement.clauses, statement.start, err);
        free(statement.clauses);
    }
    return status;
}

const struct chosen_kernel *selection_find(const struct selection *selection, size_t index)
{
    for (size_t i = 0; i < selection->count; i++)
        if (selection->kernels[i].index == index)
            return &selection->kernels[i];
    return NULL;
}

static void choose(struct selection *selection, size_t index, struct statement statement)
{
    struct chosen_kernel *chosen = (struct chosen_kernel *)selection_find(selection, index);
    if (!chosen)
        (chosen = ARRAY_PUSH(selection->kernels, selection->count))->index = index;
    *ARRAY_PUSH(chosen->statements, chosen->statement_count) = statement;
}

/* Adds the function, unless its clauses are other than scratch(...), which is all that one may have. */
static bool choose_function(struct selection *selection, struct chosen_function function,
                            const char *clauses)
{
    const char *list;
    while ((list = text_after(clauses = text_skip_space(clauses), "scratch(")) &&
           strchr(list, ')')) {
        SCOPED_TEXT *names = xmemdup(list, strcspn(list, ")"));
        strvec_split(&function.scratch, names, ",");
        clauses = strchr(list, ')') + 1;
    }
    function.identifier = function.name && !*clauses ? manifest_identifier(function.name) : NULL;
    if (*clauses || (function.name && !function.identifier)) {
        strvec_release(&function.scratch);
        return false;
    }
    *ARRAY_PUSH(selection->functions, selection->function_count) = function;
    return true;
}

static bool defines_host_function(const char *file, const struct mark *mark)
{
    SCOPED(buf) text = {0};
    if (file_read(file, MAX_FILE_BYTES, &text, NULL) < 0 || mark->head_end > text.len ||
        mark->head_offset > mark->head_end)
        return false;
    SCOPED_TEXT *head =
        xmemdup(buf_str(&text) + mark->head_offset, mark->head_end - mark->head_offset);
    return buf_str(&text)[mark->head_end] == '{' && strchr(head, '(') &&
           !strstr(head, "__device__");
}

/* Whether a macro or a directive may hide what the head below a mark declares. */
static bool head_is_obscure(const char *file, const struct mark *mark)
{
    SCOPED(buf) text = {0};
    (void)file_read(file, MAX_FILE_BYTES, &text, NULL);
    for (size_t i = mark->head_offset; i < mark->head_end && i < text.len && text.data[i] != '(';
         i++) {
        size_t capitals = strspn(text.data + i, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_");
        if (text.data[i] == '#' || (capitals >= 3 && text.data[i] != '_'))
            return true;
    }
    return false;
}

static int follow_mark(struct selection *selection, const struct unit *unit, const char *file,
                       const struct mark *mark, struct strvec *messages, struct error *err)
{
    bool found = false;
    for (size_t i = 0; i < unit->kernel_count; i++) {
        bool follows = unit_kernel_follows(unit, i, file, mark);
        found = found || follows;
        if (follows && unit->kernels[i].symbol)
            choose(selection, i, (struct statement){xstrdup(mark->clauses), {file, mark->line, 1}});
    }
    if (found || mark->says_global)
        return 0;
    struct chosen_function function = {
        .start = {file, mark->line, mark->column}, mark->head_line, mark->head_end_line};
    if (defines_host_function(file, mark) && choose_function(selection, function, mark->clauses))
        return 0;
    if (!head_is_obscure(file, mark))
        return error_set(err, ERROR_INPUT,
                         "%s:%u:%u: no kernel follows this mark; put it above a __global__ "
                         "function, or, with no clause but scratch(...), above a host function "
                         "that launches kernels\n  example: " MARK_EXAMPLE,
                         file, mark->line, mark->column);
    strvec_pushf(messages, "%s:%u:%u: no kernel follows this mark in this build", file, mark->line,
                 mark->column);
    return 0;
}

int selection_make(struct selection *selection, struct unit *unit, const struct order *order,
                   struct plan *plan, struct error *err)
{
    SCOPED(strvec) said_before = {0};
    struct strvec *messages =
        order->at_link || order->chosen.count ? &said_before : &plan->messages;
    int status = 0;
    for (size_t i = 0; i < unit->user_files.count && status == 0; i++) {
        const char *file = unit->user_files.items[i];
        SCOPED(marks) marks = {0};
        status = file_exists(file) ? marks_read(&marks, file, err) : 0;
        for (size_t j = 0; j < marks.count && status == 0; j++)
            status = follow_mark(selection, unit, file, &marks.items[j], messages, err);
    }
    struct named_kernel named;
    for (size_t at = 0; manifest_next(&order->manifest, &at, &named);) {
        unit_learn_name(unit, named.name);
        bool is_kernel = false;
        for (size_t i = 0; i < unit->kernel_count; i++) {
            bool is_called = unit_kernel_is_called(&unit->kernels[i], named.name);
            is_kernel = is_kernel || is_called;
            if (unit->kernels[i].symbol && is_called) {
                choose(selection, i, statement_of_name(&named));
                strvec_push_unique(&plan->matched, named.name);
            }
        }
        struct chosen_function function = {
            named.name, .start = {named.origin ? named.origin : "GAIA_KERNELS", 1, 1}};
        if (!is_kernel && unit->kernel_count)
            choose_function(selection, function, named.clauses);
    }
    for (size_t i = 0; i < unit->kernel_count; i++)
        if (unit->kernels[i].symbol && strvec_contains(&order->chosen, unit->kernels[i].symbol))
            choose(selection, i, (struct statement){xstrdup(""), {"auto", 1, 1}});
    return status;
}

void selection_release(struct selection *selection)
{
    for (size_t i = 0; i < selection->count; i++) {
        for (size_t j = 0; j < selection->kernels[i].statement_count; j++)
            free(selection->kernels[i].statements[j].clauses);
        free(selection->kernels[i].statements);
    }
    free(selection->kernels);
    for (size_t i = 0; i < selection->function_count; i++) {
        free(selection->functions[i].identifier);
        strvec_release(&selection->functions[i].scratch);
    }
    free(selection->functions);
}

static int add_statements(const struct chosen_kernel *chosen, struct contract *contract,
                          struct error *err)
{
    for (size_t i = 0; i < chosen->statement_count; i++) {
        const struct statement *statement = &chosen->statements[i];
        contract_begin_override(contract);
        if (contract_add(contract, statement->clauses, statement->start, err) < 0)
            return -1;
    }
    return 0;
}

static int add_recording(const struct order *order, const struct kernel *kernel,
                         struct contract *contract, struct error *err)
{
    if (order->recorded)
        return recorded_apply(order->recorded, "the recorded contract", kernel, contract, err);
    return order->contracts ? recorded_apply_file(order->contracts, kernel, contract, err) : 0;
}

int selection_contract(const struct chosen_kernel *chosen, const struct order *order,
                       const struct kernel *kernel, struct contract *contract,
                       enum contract_origin *origin, struct buf *missing, struct error *err)
{
    *origin = ORIGIN_STATED;
    if (add_statements(chosen, contract, err) < 0)
        return -1;
    if (!contract_is_complete(contract, true, NULL)) {
        *origin = order->recorded ? ORIGIN_LINK : ORIGIN_FILE;
        contract_release(contract);
        contract_init(contract, &kernel->signature);
        if (add_recording(order, kernel, contract, err) < 0 ||
            add_statements(chosen, contract, err) < 0)
            return -1;
        if (!contract_is_complete(contract, true, missing))
            return 0;
    }
    return contract_finish(contract, true, err) < 0 ? -1 : 1;
}
