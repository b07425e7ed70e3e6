/* Runs the device pass of the preprocessor, and keeps what the user wrote. */
#include "base/file.h"
#include "base/text.h"
#include "kernel/analysis/internal.h"
#include "kernel/mark.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define MAX_FILE_BYTES (1 << 30)

struct scanner {
    struct unit *unit;
    json_t *adopted;  /* by a marker's name: the toolchain's headers that count as the user's */
    json_t *known;    /* by a marker's name: [index in unit->files, is the user's] */
    const char *file; /* NULL in the compiler's own "<built-in>" and "<command line>" */
    bool is_users, is_command_line;
    unsigned line;
    char *directive; /* the user's last #include, until a header is entered */
};

static char *unquote(const char *p, const char **end)
{
    struct buf name = {0};
    for (p++; *p && *p != '"'; p++) {
        char c = *p;
        if (c == '\\' && strspn(p + 1, "01234567") >= 3) {
            c = (char)((p[1] - '0') * 64 + (p[2] - '0') * 8 + (p[3] - '0'));
            p += 3;
        } else if (c == '\\' && p[1]) {
            p++;
            c = *p == 't' ? '\t' : *p == 'n' ? '\n' : *p;
        }
        buf_putc(&name, c);
    }
    *end = p + (*p == '"');
    return buf_detach(&name);
}

static void enter_file(struct scanner *scanner, const char *name, bool included)
{
    struct unit *unit = scanner->unit;
    json_t *entry = json_object_get(scanner->known, name);
    if (!entry && !included && !file_exists(name))
        return; /* a #line directive, which changes nothing about whose text this is */
    if (!entry) {
        char *path = path_absolute(name);
        bool is_users = !strcmp(path, unit->path) || json_object_get(scanner->adopted, name) ||
                        !toolchain_owns_header(unit->state->toolchain, path);
        if (is_users)
            strvec_push_unique(&unit->user_files, path);
        entry = json_pack("[Ib]", (json_int_t)unit->files.count, is_users);
        strvec_take(&unit->files, path);
        json_object_set_new_nocheck(scanner->known, name, entry);
    }
    scanner->file = unit->files.items[json_integer_value(json_array_get(entry, 0))];
    scanner->is_users = json_is_true(json_array_get(entry, 1));
}

static void read_marker(struct scanner *scanner, const char *line)
{
    char *quote;
    const char *flags;
    scanner->line = (unsigned)strtoul(line + 2, &quote, 10);
    SCOPED_TEXT *name = unquote(text_skip_space(quote), &flags);
    bool included = text_starts_with(flags, " 1");
    scanner->is_command_line = !strcmp(name, "<command line>");
    if (*name == '<') {
        scanner->file = NULL;
        scanner->is_users = false;
    } else {
        enter_file(scanner, name, included);
    }
    if (included && scanner->directive) {
        if (!scanner->is_users && !strstr(name, "__clang_hip_runtime_wrapper.h"))
            strvec_push(&scanner->unit->state->includes, scanner->directive);
        text_replace(&scanner->directive, NULL);
    }
}

static void read_definition(struct scanner *scanner, const char *line, const char *name)
{
    struct unit_state *state = scanner->unit->state;
    size_t length = strcspn(name, " (");
    if (name[length] == '(')
        return;
    SCOPED_TEXT *word = xmemdup(name, length);
    const char *value = text_skip_space(name + length);
    if (*value)
        json_object_set_new_nocheck(state->macros, word, json_string_nocheck(value));
    /* Macros with such names configure the system's headers, so they go wherever those go. */
    bool configures =
        TEXT_MATCHES(word, "_*", "HIP_*", "ROCPRIM_*", "HIPCUB_*", "THRUST_*", "NDEBUG*");
    if (scanner->is_users && configures &&
        (!TEXT_MATCHES(word, "*_", "*_H") || strstr(word, "HIP")))
        strvec_push(&state->includes, line);
}

static void read_line(struct scanner *scanner, const char *line)
{
    struct unit_state *state = scanner->unit->state;
    if (text_starts_with(line, "# ") && isdigit((unsigned char)line[2])) {
        read_marker(scanner, line);
        return;
    }
    const char *name = text_after(line, "#define "), *note = NULL;
    if (name && (scanner->is_users || scanner->is_command_line)) {
        read_definition(scanner, line, name);
    } else if (text_starts_with(line, "#include") && (note = strstr(line, " /* clang -E -dI */"))) {
        text_replace(&scanner->directive,
                     scanner->is_users || !scanner->file ? xmemdup(line, note - line) : NULL);
    } else if (scanner->is_users && *text_skip_space(line) && !text_starts_with(line, "#undef ")) {
        *ARRAY_PUSH(state->lines, state->line_count) =
            (struct source_line){state->text.len, scanner->file, scanner->line};
        buf_printf(&state->text, "%s\n", line);
    } else if (!scanner->is_users) {
        buf_add(&state->system_text, line, strlen(line) + 1);
    }
    scanner->line++;
}

/* A library may be installed among the system's headers. One of its files that has a mark counts as
 * the user's, and so must those that lead to it, or the precompiled header would hold it too. */
static json_t *adopt_marked_headers(const char *output)
{
    json_t *adopted = json_object();
    json_auto_t *seen = json_object();
    SCOPED(strvec) stack = {0};
    for (const char *line = output, *flags; (line = strstr(line, "\n# ")); line++) {
        const char *quote = line + 3 + strspn(line + 3, "0123456789 ");
        SCOPED_TEXT *name = *quote == '"' ? unquote(quote, &flags) : NULL;
        if (name && text_starts_with(flags, " 2") && stack.count) {
            text_replace(&stack.items[--stack.count], NULL);
        } else if (name && text_starts_with(flags, " 1")) {
            strvec_push(&stack, name);
            SCOPED(marks) marks = {0};
            if (!json_object_get(seen, name) && marks_read(&marks, name, NULL) == 0)
                for (size_t i = 0; marks.count && i < stack.count; i++)
                    json_object_set_new_nocheck(adopted, stack.items[i], json_true());
            json_object_set_new_nocheck(seen, name, json_true());
        }
    }
    return adopted;
}

int unit_check_features(const struct unit *unit, struct error *err)
{
    for (size_t i = 0; i < unit->user_files.count; i++) {
        SCOPED(buf) text = {0};
        (void)file_read(unit->user_files.items[i], MAX_FILE_BYTES, &text, NULL);
        if (strstr(buf_str(&text), "__amdgcn_feature_") ||
            strstr(buf_str(&text), "__amdgcn_target_id__"))
            return error_set(err, ERROR_UNSUPPORTED,
                             "'%s' asks for the target's features, and the build has several",
                             unit->user_files.items[i]);
    }
    return 0;
}

int unit_preprocess(struct unit *unit, struct error *err)
{
    SCOPED(strvec) argv = {0};
    SCOPED(buf) output = {0};
    strvec_extend(&argv, &unit->state->toolchain->user_argv);
    strvec_pushl(&argv, "--cuda-device-only", "-E", "-dI", "-dD", unit->path, NULL);
    int status = toolchain_run(&argv, NULL, ERROR_INPUT, &output, err);
    unit->state->macros = json_object();
    struct scanner scanner = {unit, adopt_marked_headers(buf_str(&output)), json_object()};
    unit->state->preprocessed = hash_bytes(buf_str(&output), output.len);
    for (char *rest = output.data; rest && *rest;)
        read_line(&scanner, strsep(&rest, "\n"));
    free(scanner.directive);
    json_decref(scanner.known);
    json_decref(scanner.adopted);
    return status;
}
