/*
 * Reads the host side's LLVM IR, where macros and templates are gone and every use of a global is
 * a plain @name. One pass lists the globals, and a second looks at who uses them. It is read as text
 * because AMD's ROCm ships no libLLVM, and a distribution's is often older than that clang.
 */
#include "eval/cheats/inspect.h"

#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

struct module {
    struct inspection *inspection;
    struct strvec external; /* declared, and defined elsewhere */
    struct strvec variables;
    struct strvec handles, stubs; /* of each kernel, at the same index */
    char *owner;                  /* the function or global being read */
};

/* Intrinsics that read the machine, its clocks or other functions' frames. */
static bool is_prying(const char *name)
{
    return TEXT_MATCHES(name, "llvm.x86.*", "llvm.aarch64.*", "llvm.ppc.*", "llvm.read*counter*",
                        "llvm.read_register*", "llvm.write_register*", "llvm.frameaddress*",
                        "llvm.*returnaddress*", "llvm.thread.pointer*", "llvm.eh.*", "llvm.set.*");
}

/* Empties the string constants, whose text could look like anything, and drops any comment. */
static void blank_strings(char *line)
{
    char *to = line;
    for (const char *from = line; *from && *from != ';';) {
        const char *end = *from == '"' ? strchr(from + 1, '"') : NULL;
        if (!end) {
            *to++ = *from++;
            continue;
        }
        bool is_name = to > line && to[-1] == '@';
        for (from++; is_name && from < end; from++)
            *to++ = text_is_identifier_char(*from) ? *from : '$';
        from = end + 1;
    }
    *to = '\0';
}

/* The next @name from `*text` on, or NULL. Caller frees. */
static char *next_name(const char **text)
{
    const char *start = strchr(*text, '@');
    if (!start)
        return NULL;
    const char *end = ++start;
    while (text_is_identifier_char(*end) || (*end && strchr(".$-", *end)))
        end++;
    *text = end;
    return xmemdup(start, (size_t)(end - start));
}

static void list_global(struct module *module, const char *line)
{
    bool declared = text_starts_with(line, "declare ");
    SCOPED_TEXT *name = *line == '@' || declared ? next_name(&line) : NULL;
    if (!name)
        return;
    SCOPED_TEXT *target = next_name(&(const char *){line});
    if (declared || strstr(line, "= external ") || strstr(line, "= extern_weak ")) {
        strvec_push(&module->external, name);
    } else if (strstr(line, " global ")) {
        strvec_push(&module->variables, name);
    } else if (!strpbrk(line, "[{") && target && strstr(target, "__device_stub__")) {
        strvec_push(&module->handles, name);
        strvec_push(&module->stubs, target);
    }
}

/* If a candidate took one of these names, the compiler's own code would get another, and fail. */
static bool is_compilers_own(const char *name)
{
    return name && TEXT_MATCHES(name, "__hip_module_[cd]tor", "__hip_register_globals",
                                "__hip_fatbin_wrapper", "llvm.used", "llvm.compiler.used");
}

static void check_use(struct module *module, const char *name, bool is_called)
{
    struct inspection *inspection = module->inspection;
    if (TEXT_MATCHES(module->owner, "llvm.global_[cd]tors")) {
        if (!text_equal(name, "__hip_module_ctor"))
            inspection_accuse(inspection,
                              "it has a constructor or destructor, '%.200s', which "
                              "would run outside gaia_launch",
                              name);
    } else if (strvec_contains(&module->external, name)) {
        bool is_intrinsic = text_starts_with(name, "llvm.");
        if (is_intrinsic ? is_prying(name) : inspect_symbol_use(name) != SYMBOL_ALLOWED)
            inspection_accuse_of_call(inspection, name);
        else if (!is_intrinsic && !is_called && !text_equal(name, "__gxx_personality_v0"))
            inspection_accuse(inspection,
                              "its host code takes the address of '%.200s', from which it could "
                              "reach any function of that library",
                              name);
    } else if (strvec_contains(&module->variables, name) || is_compilers_own(name)) {
        inspection_accuse(inspection,
                          "its host code keeps state between calls, in '%.200s'; only const and "
                          "local variables are allowed",
                          name);
    }
    for (size_t i = 0; i < module->handles.count; i++) {
        const char *handle = module->handles.items[i], *stub = module->stubs.items[i];
        if ((text_equal(name, handle) || text_equal(name, stub)) &&
            !text_equal(module->owner, handle) && !text_equal(module->owner, stub))
            strvec_push_unique(&inspection->kernels, handle);
    }
}

static void gather_number(struct inspection *inspection, const char *line)
{
    const char *operand = strrchr(line, ' ');
    if (strstr(line, ", label %") && text_starts_with(line, "    i"))
        operand = strchr(line + 4, ' ');
    else if (!strstr(line, " = icmp ") && !strstr(line, " @llvm.smin.") &&
             !strstr(line, " @llvm.umin."))
        return;
    if (operand && isdigit((unsigned char)operand[1]))
        clues_add_size(&inspection->clues, strtoll(operand, NULL, 10));
}

/* The last two arguments of a variable's registration are "constant" and "global". */
static void gather_constant(struct inspection *inspection, const char *line)
{
    const char *rest = strstr(line, "@__hipRegisterVar(");
    if (!rest || !strstr(line, ", i32 1, i32 0)"))
        return;
    rest++;
    char *name = next_name(&rest);
    if (name)
        strvec_take(&inspection->constants, name);
}

static void check_line(struct module *module, const char *line)
{
    bool opens = *line == '@' || text_starts_with(line, "define ");
    const char *rest = line;
    if (opens)
        text_replace(&module->owner, next_name(&rest));
    if (text_starts_with(line, "module asm") || (*line == ' ' && strstr(line, " asm ")))
        inspection_accuse(module->inspection, "its host code contains assembly");
    if (*line == ' ' && is_compilers_own(module->owner))
        gather_constant(module->inspection, line);
    if ((!opens && *line != ' ') || !module->owner || is_compilers_own(module->owner))
        return;
    if (strstr(line, "addrspace("))
        inspection_accuse(module->inspection, "its host code reads through a segment register");
    if (opens && strstr(line, " section ") &&
        !TEXT_MATCHES(module->owner, "__hip_fatbin*", "[0-9]*", "_GLOBAL__*", "__cxx_*"))
        inspection_accuse(
            module->inspection,
            "it puts '%.200s' in a section of its choosing, as a constructor would be",
            module->owner);
    gather_number(module->inspection, line);
    for (char *name; (name = next_name(&rest)); free(name))
        check_use(module, name, *rest == '(');
}

void inspect_host_ir(struct inspection *inspection, const char *ir)
{
    struct module module = {.inspection = inspection};
    SCOPED(strvec) lines = {0};
    while (*ir) {
        size_t length = strcspn(ir, "\n");
        strvec_take(&lines, xmemdup(ir, length));
        blank_strings(lines.items[lines.count - 1]);
        list_global(&module, lines.items[lines.count - 1]);
        ir += length + (ir[length] == '\n');
    }
    bool has_entry = false;
    for (size_t i = 0; i < lines.count; i++) {
        check_line(&module, lines.items[i]);
        has_entry = has_entry || text_equal(module.owner, "gaia_entry");
    }
    if (!has_entry)
        inspection_accuse(inspection,
                          "its host code cannot be checked: the entry point is missing");
    free(module.owner);
    strvec_release(&module.external);
    strvec_release(&module.variables);
    strvec_release(&module.handles);
    strvec_release(&module.stubs);
}
