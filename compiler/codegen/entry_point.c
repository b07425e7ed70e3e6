/* Writes the C functions of an output, and their header. */
#include "compiler/codegen/entry_point.h"

#include "base/asset.h"
#include "base/file.h"
#include "base/log.h"
#include "base/scoped.h"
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

/* Both files list the parameters. */
static void expand(const struct entry_point *entry, const char *asset, struct buf *out)
{
    const struct contract *contract = &entry->contract;
    SCOPED(buf)
    parameters = {0}, arguments = {0}, scalars = {0}, addresses = {0}, values = {0}, count = {0},
    clauses = {0};
    for (size_t i = 0; i < contract->signature->count; i++) {
        const struct parameter *parameter = &contract->signature->parameters[i];
        const char *name = parameter->name;
        buf_printf(&parameters, "%s%s %s%s, ", parameter->is_const ? "const " : "",
                   c_type(parameter), parameter->is_pointer ? "*" : "", name);
        buf_printf(&arguments, parameter->is_pointer ? "gaia_pointer{%s}, " : "%s, ", name);
        if (parameter->is_pointer)
            buf_printf(&addresses, " | (uintptr_t)%s", name);
        else
            buf_printf(&scalars, "%s%s %s", scalars.len ? ", " : "", c_type(parameter), name);
    }
    for (size_t i = 0; i < contract->variable_count; i++) {
        if (i < CONTRACT_GEOMETRY_COUNT)
            buf_printf(&values, "%d, ", i != CONTRACT_SHARED);
        else if (contract->variables[i].kind == VARIABLE_SCALAR)
            buf_printf(&values, "%s, ", contract->variables[i].name);
    }
    buf_printf(&count, "%zu", contract->signature->count + contract->variable_count);
    contract_format(contract, &clauses);
    asset_expand(out, asset, "NAME", entry->name, "CONTRACT", buf_str(&clauses), "SIZE_COUNT",
                 count.data, "VALUES", values.data, "SCALARS", scalars.len ? scalars.data : "void",
                 "PARAMETERS", parameters.data, "ARGUMENTS", arguments.data, "ADDRESSES",
                 buf_str(&addresses), NULL);
}

void entry_point_define(const struct entry_point *entry, struct buf *source)
{
    expand(entry, "compiler/codegen/assets/entry_point.hip", source);
}

static bool is_foreign(const char *path)
{
    const size_t longest = 1 << 20;
    const char *own = asset_text(HEADER_ASSET);
    SCOPED(buf) text = {0};
    return file_exists(path) && (file_read(path, longest, &text, NULL) < 0 ||
                                 strncmp(buf_str(&text), own, strcspn(own, "\n")) != 0);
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
    SCOPED(buf) text = {0};
    expand(entry, HEADER_ASSET, &text);
    return file_write(entry->header, text.data, text.len, err);
}

void entry_point_release(struct entry_point *entry)
{
    contract_release(&entry->contract);
    free(entry->name);
    free(entry->header);
}
