#include "compiler/codegen/entry_point.h"

#include "base/asset.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define HEADER_ASSET "compiler/codegen/assets/entry_point.h.in"

static char *make_name(const char *stem, size_t length)
{
    struct buf name = {0};
    if (!length || isdigit((unsigned char)*stem))
        buf_puts(&name, "kernel_");
    for (size_t i = 0; i < length; i++)
        buf_putc(&name,
                 (char)(isascii(stem[i]) && text_is_identifier_char(stem[i]) ? stem[i] : '_'));
    if (text_equal(name.data, "gaia"))
        buf_puts(&name, "_kernel");
    return buf_detach(&name);
}

int entry_point_open(struct entry_point *entry, const struct kernel *kernel, const char *clauses,
                     const char *output, struct error *err)
{
    const char *extension = path_extension(output), *stem = path_base(output);
    bool is_file = !text_starts_with(output, "/dev/");
    *entry = (struct entry_point){kernel};
    entry->name = is_file ? make_name(stem, strlen(stem) - strlen(extension))
                          : make_name(kernel->name, strlen(kernel->name));
    if (is_file && !text_equal(extension, ".h"))
        entry->header = xasprintf("%.*s.h", (int)(strlen(output) - strlen(extension)), output);
    return contract_parse(&entry->contract, &kernel->signature, clauses, false, err);
}

/* C has no name for the 16-bit floats. */
static const char *c_type(const struct parameter *parameter)
{
    enum element type = parameter->fields[0].element;
    if (type == ELEMENT_F16 || type == ELEMENT_BF16)
        return parameter->is_pointer ? "void" : "float";
    return element_spelling(type);
}

struct lists {
    struct buf parameters, arguments; /* each followed by a comma */
    struct buf scalars, addresses;
};

static struct lists make_lists(const struct signature *signature)
{
    struct lists lists = {0};
    for (size_t i = 0; i < signature->count; i++) {
        const struct parameter *parameter = &signature->parameters[i];
        const char *name = parameter->name, *comma = lists.scalars.len ? ", " : "";
        buf_printf(&lists.parameters, "%s%s %s%s, ", parameter->is_const ? "const " : "",
                   c_type(parameter), parameter->is_pointer ? "*" : "", name);
        buf_printf(&lists.arguments, parameter->is_pointer ? "gaia_pointer{%s}, " : "%s, ", name);
        if (parameter->is_pointer) {
            buf_printf(&lists.addresses, " | (uintptr_t)%s", name);
            continue;
        }
        buf_printf(&lists.scalars, "%s%s %s", comma, c_type(parameter), name);
    }
    if (!lists.scalars.len)
        buf_puts(&lists.scalars, "void");
    return lists;
}

static void release_lists(struct lists *lists)
{
    struct buf *all[] = {&lists->parameters, &lists->arguments, &lists->scalars, &lists->addresses};
    for (size_t i = 0; i < ARRAY_SIZE(all); i++)
        buf_release(all[i]);
}

void entry_point_define(const struct entry_point *entry, struct buf *source)
{
    const struct contract *contract = &entry->contract;
    struct lists lists = make_lists(contract->signature);
    struct buf values = {0};
    for (size_t i = 0; i < contract->variable_count; i++) {
        const struct variable *variable = &contract->variables[i];
        if (variable->kind != VARIABLE_SCALAR && variable->kind != VARIABLE_GEOMETRY)
            continue;

        buf_printf(&values, "%s%s", i ? ", " : "",
                   variable->kind == VARIABLE_SCALAR ? variable->name
                   : i == CONTRACT_SHARED            ? "0"
                                                     : "1");
    }
    char *count = xasprintf("%zu", contract->signature->count + contract->variable_count);
    asset_expand(source, "compiler/codegen/assets/entry_point.hip", "NAME", entry->name,
                 "SIZE_COUNT", count, "VALUES", values.data, "SCALARS", lists.scalars.data,
                 "PARAMETERS", lists.parameters.data, "ARGUMENTS", lists.arguments.data,
                 "ADDRESSES", buf_str(&lists.addresses), NULL);
    free(count);
    buf_release(&values);

    release_lists(&lists);
}

static bool is_foreign(const char *path)
{
    enum {
        LONGEST = 1 << 20
    };
    struct buf text = {0};
    const char *own = asset_text(HEADER_ASSET);
    bool foreign = file_exists(path) && (file_read(path, LONGEST, &text, NULL) < 0 ||
                                         strncmp(buf_str(&text), own, strcspn(own, "\n")) != 0);
    buf_release(&text);
    return foreign;
}

int entry_point_write_header(const struct entry_point *entry, struct error *err)
{
    if (!entry->header)
        return 0;
    if (is_foreign(entry->header)) {
        log_warning(
            "'%s' is not Gaia's, so the header was not written; choose another name for the output",
            entry->header);
        return 0;
    }
    struct lists lists = make_lists(entry->contract.signature);
    struct buf clauses = {0}, text = {0};
    contract_format(&entry->contract, &clauses);
    asset_expand(&text, HEADER_ASSET, "NAME", entry->name, "CONTRACT", buf_str(&clauses), "SCALARS",
                 lists.scalars.data, "PARAMETERS", lists.parameters.data, NULL);
    int status = file_write(entry->header, text.data, text.len, err);
    buf_release(&clauses);
    buf_release(&text);
    release_lists(&lists);
    return status;
}

void entry_point_release(struct entry_point *entry)
{
    contract_release(&entry->contract);
    free(entry->name);
    free(entry->header);
}
