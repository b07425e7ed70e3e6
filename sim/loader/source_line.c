/* Finds the source line of an instruction, through libdw. */
#include "sim/loader/code_object.h"

#include "base/text.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <stdlib.h>

#define MAX_SCOPE_DEPTH 256

struct position {
    const char *file;
    unsigned long line;
};

static bool is_users(struct position position)
{
    return position.file && position.line != 0 && !strstr(position.file, "/include/hip/") &&
           !strstr(position.file, "/lib/clang/") && !strstr(position.file, "/include/c++/");
}

static struct position call_site(Dwarf_Die *unit, Dwarf_Die *inlined)
{
    Dwarf_Attribute attribute;
    Dwarf_Word file, line;
    Dwarf_Files *files;
    if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &file) != 0 ||
        dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &line) != 0 ||
        dwarf_getsrcfiles(unit, &files, NULL) != 0)
        return (struct position){0};
    return (struct position){dwarf_filesrc(files, file, NULL, NULL), line};
}

/* Leaves in `found` the innermost place in the user's files from which `pc` was inlined. */
static void find_users_call(Dwarf_Die *unit, Dwarf_Die *scope, uint64_t pc, unsigned depth,
                            struct position *found)
{
    Dwarf_Die child;
    if (depth > MAX_SCOPE_DEPTH || dwarf_child(scope, &child) != 0)
        return;
    do {
        int tag = dwarf_tag(&child);
        if (tag != DW_TAG_namespace && dwarf_haspc(&child, pc) <= 0)
            continue;
        if (tag == DW_TAG_inlined_subroutine && is_users(call_site(unit, &child)))
            *found = call_site(unit, &child);
        find_users_call(unit, &child, pc, depth + 1, found);
    } while (dwarf_siblingof(&child, &child) == 0);
}

static struct position find_position(Dwarf *dwarf, uint64_t pc)
{
    Dwarf_CU *next = NULL;
    Dwarf_Die unit;
    while (dwarf_get_units(dwarf, next, &next, NULL, NULL, &unit, NULL) == 0) {
        Dwarf_Line *row = dwarf_getsrc_die(&unit, pc);
        int line;
        if (!row || dwarf_lineno(row, &line) != 0)
            continue;
        struct position position = {dwarf_linesrc(row, NULL, NULL), (unsigned long)line};
        /* The line inside atomicAdd() helps nobody; the line that calls it does. */
        if (!is_users(position))
            find_users_call(&unit, &unit, pc, 0, &position);
        return position;
    }
    return (struct position){0};
}

struct phrase sim_module_source_line(const struct sim_module *module, const uint64_t *offsets,
                                     size_t count)
{
    /* libelf writes into the image when it inflates compressed sections. */
    SCOPED_TEXT *file = xmemdup(module->object.file, module->object.file_size);
    Elf *elf = elf_memory(file, module->object.file_size);
    Dwarf *dwarf = dwarf_begin_elf(elf, DWARF_C_READ, NULL);
    struct position position = dwarf ? find_position(dwarf, offsets[0]) : (struct position){0};
    for (size_t i = 1; dwarf && i < count && offsets[i] && !is_users(position); i++) {
        struct position caller = find_position(dwarf, offsets[i]);
        position = is_users(caller) ? caller : position;
    }
    struct phrase found = position.file && position.line
                              ? phrase("%s:%lu", position.file, position.line)
                              : (struct phrase){""};
    dwarf_end(dwarf);
    elf_end(elf);
    return found;
}
