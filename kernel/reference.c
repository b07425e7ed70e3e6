#include "kernel/reference.h"

#include "base/text.h"
#include "kernel/analysis/unit.h"
#include "kernel/mark.h"
#include "kernel/recorded.h"

#include <stdlib.h>
#include <string.h>

/* The mark of one kernel. */
struct marking {
    char *clauses; /* NULL if it has none */
    struct position start;
};

static int find_markings(const struct unit *unit, struct marking *markings, struct error *err)
{
    for (size_t i = 0; i < unit->user_files.count; i++) {
        const char *file = unit->user_files.items[i];
        SCOPED(marks) marks = {0};
        if (marks_read(&marks, file, err) < 0)
            return -1;
        for (size_t j = 0; j < marks.count; j++) {
            const struct mark *mark = &marks.items[j];
            for (size_t k = 0; k < unit->kernel_count; k++)
                if (!markings[k].clauses && unit_kernel_follows(unit, k, file, mark))
                    markings[k] = (struct marking){xstrdup(mark->clauses), {file, mark->line, 1}};
        }
    }
    return 0;
}

static int choose(const struct unit *unit, const struct marking *markings, const char *name,
                  struct error *err)
{
    bool any_marked = false;
    for (size_t i = 0; i < unit->kernel_count; i++)
        any_marked |=
            markings[i].clauses && (!name || unit_kernel_is_called(&unit->kernels[i], name));
    SCOPED(buf) list = {0};
    int chosen = -1, count = 0;
    for (size_t i = 0; i < unit->kernel_count; i++) {
        const struct unit_kernel *kernel = &unit->kernels[i];
        if ((name && !unit_kernel_is_called(kernel, name)) || (any_marked && !markings[i].clauses))
            continue;
        bool overloaded = chosen >= 0 && !strcmp(unit->kernels[chosen].name, kernel->name);
        buf_printf(&list, "%s%s", count++ ? ", " : "",
                   overloaded && kernel->symbol ? kernel->symbol : kernel->name);
        chosen = (int)i;
    }
    if (!count)
        unit_list_kernels(unit, &list);
    if (count > 1)
        chosen = error_set(err, ERROR_INPUT, "choose one kernel of '%s' with --kernel: %s",
                           unit->path, list.data);
    else if (!count && name)
        error_set(err, ERROR_INPUT, "'%s' has no kernel '%s'; its kernels: %s", unit->path, name,
                  list.data);
    else if (!count)
        error_set(err, ERROR_INPUT, "'%s' defines no __global__ kernel", unit->path);
    else if (!unit->kernels[chosen].symbol)
        chosen = error_set(err, ERROR_INPUT,
                           "'%s' is a template; give its arguments, as in --kernel '%s<float>'",
                           list.data, list.data);
    return chosen;
}

static int load_contract(const struct kernel *kernel, const struct marking *marking,
                         const char *clauses, struct contract *contract, struct error *err)
{
    contract_init(contract, &kernel->signature);
    SCOPED_TEXT *recorded = recorded_locate(kernel->unit_file);
    if (recorded && recorded_apply_file(recorded, kernel, contract, err) < 0)
        return -1;
    contract_begin_override(contract);
    /* With no mark, a missing clause is reported at the kernel. */
    struct position start =
        marking->clauses ? marking->start : (struct position){kernel->file, kernel->line, 1};
    if (contract_add(contract, marking->clauses ? marking->clauses : "", start, err) < 0)
        return -1;
    if (clauses) {
        contract_begin_override(contract);
        if (contract_add(contract, clauses, (struct position){"--contract", 1, 1}, err) < 0)
            return -1;
    }
    return contract_finish(contract, true, err);
}

static int load_from(const struct unit *unit, const char *name, const char *clauses,
                     struct kernel *kernel, struct contract *contract, struct error *err)
{
    struct marking *markings = xcalloc(unit->kernel_count + 1, sizeof(*markings));
    int index = find_markings(unit, markings, err) < 0 ? -1 : choose(unit, markings, name, err);
    int status = index < 0 ? -1 : unit_extract(unit, (size_t)index, kernel, err);
    if (status == 0 && !kernel->unsupported)
        status = load_contract(kernel, &markings[index], clauses, contract, err);
    for (size_t i = 0; i < unit->kernel_count; i++)
        free(markings[i].clauses);
    free(markings);
    return status;
}

/* Whether `name` is an instance that the file lacks, of a template that it has. */
static bool needs_instantiating(const struct unit *unit, const char *name)
{
    if (!name || !strchr(name, '<') || strpbrk(name, ";{}#\n"))
        return false;
    SCOPED_TEXT *template = xmemdup(name, strcspn(name, "<"));
    bool has_template = false, has_instance = false;
    for (size_t i = 0; i < unit->kernel_count; i++) {
        has_template |= unit_kernel_is_called(&unit->kernels[i], template);
        has_instance |= unit_kernel_is_called(&unit->kernels[i], name);
    }
    return has_template && !has_instance;
}

int reference_load(const char *path, const char *name, const char *clauses,
                   const struct toolchain *toolchain, struct kernel *kernel,
                   struct contract *contract, struct error *err)
{
    *kernel = (struct kernel){0};
    *contract = (struct contract){0};
    struct unit unit;
    int status = unit_open(&unit, path, toolchain, err);
    if (status == 0 && name)
        unit_learn_name(&unit, name);
    if (status == 0 && needs_instantiating(&unit, name)) {
        unit_close(&unit);
        status = unit_open_instance(&unit, path, name, toolchain, err);
    }
    if (status == 0)
        status = load_from(&unit, name, clauses, kernel, contract, err);
    unit_close(&unit);
    return status;
}
